"""The split `auto`: holding out known rows that look like the rows to predict. That takes no hidden label.

Rows to predict that are later than the known ones get folds of periods, and the others random folds. Either kind then
hides whole groups or regions where the rows to predict have fewer known neighbors. Weights make up what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relpipe._core.differences import LEAST_DIFFERENCE
from relpipe._core.evidence import Evidence, Ints, Mask
from relpipe._core.evidence.folds import Fold, Holdout, Order, effective_size
from relpipe._validation.folds import random_folds
from relpipe._validation.planning import wording
from relpipe._validation.planning.isolation import Isolation, Isolator, with_isolations
from relpipe._validation.planning.matching import FoldMatcher, MatchedFolds
from relpipe._validation.planning.neighbors import Adjacency
from relpipe._validation.planning.orders import LaterRows, find_later_rows
from relpipe._validation.planning.periods import period_folds
from relpipe._validation.planning.weights import Covariate, raked_folds, shifted_covariates


class _Stratum(NamedTuple):
    """The folds that stand for one kind of row to predict: the later rows, or the others."""

    matched: MatchedFolds
    share: float  # of all rows to predict
    later: LaterRows | None = None

    @property
    def splits(self) -> set[str]:
        """The names of the splits that its folds are made of."""
        remedies = self.matched.remedies
        splits = {"group" if remedy.isolation.adjacency.is_partition else "snowball" for remedy in remedies}
        if self.later:
            return splits | {"temporal"}
        has_other_rows = all(1 - remedy.shortfall.share_to_predict > LEAST_DIFFERENCE for remedy in remedies)
        if has_other_rows and "snowball" not in splits:  # random rows stand for those outside the isolated groups
            splits.add("kfold")
        return splits

    @property
    def clauses(self) -> list[str]:
        """The parts of a sentence that say which rows its folds hold out, and why. Random folds have none."""
        clauses = [wording.of_later_rows(self.later, self.share)] if self.later else []
        return clauses + [wording.of_shortfall(remedy.shortfall, self.share) for remedy in self.matched.remedies]


@dataclass(frozen=True)
class AutomaticSplit:
    """Plans the holdout of some evidence for some rows to predict."""

    evidence: Evidence
    to_predict: Ints
    fold_count: int  # the number of parts that the known rows are dealt to
    most_folds: int  # that are run, of each kind
    seed: int
    copies: Adjacency | None = None  # of known rows, which the rows to predict have less often

    def holdout_of_copies(self) -> Holdout:
        """Keep each set of copies in one fold, where there are no rows to predict that could say otherwise."""
        assert self.copies is not None
        isolator = Isolator(self.evidence, self.fold_count, np.random.default_rng(self.seed))
        isolation = next(isolator.candidates(self.copies, share=1.0, exposures=np.zeros(1)))
        folds = with_isolations(self._random_folds(), [isolation], self.evidence.known)
        folds = _with_total_weight(_weighing_copies_once(folds, isolation), sum(len(fold.tested) for fold in folds))
        return Holdout("group", wording.OF_COPIES_ALONE, tuple(folds), clusters=self.copies.groups)

    def holdout(self, time: Order | None, blanked_names: Sequence[str], blanked_rows: Mask | None) -> Holdout:
        """Make folds for the later rows to predict and for the others, and weight each kind by its share.

        The arguments are the fields of `Planner` of the same names.
        """
        later = find_later_rows(self.evidence, self.to_predict, time)
        strata, unmatched = self._strata(later)
        folds: list[Fold] = []
        covariates: list[Covariate] = []
        for stratum in strata:
            matched = stratum.matched
            if blanked_rows is not None:
                matched = matched.weighted_by([Covariate("", blanked_rows[matched.tested], 1.0)])
            raked, mismatch = raked_folds(matched.folds, matched.covariates)
            folds += _with_total_weight(raked, stratum.share)
            covariates += matched.covariates
            unmatched += stratum.share * mismatch
        unmatched = min(unmatched, 1) if unmatched >= LEAST_DIFFERENCE else 0.0

        clauses = [clause for stratum in strata for clause in stratum.clauses]
        splits = {split for stratum in strata for split in stratum.splits}
        weighted_names = [covariate.name for covariate in covariates if covariate.name]
        reason = wording.of_automatic_split(
            clauses, weighted_names, blanked_names, has_random_rows="kfold" in splits, is_unmatched=unmatched > 0
        )
        count = len(self.to_predict)
        holdout = Holdout(reason=reason, asked=count, asked_clusters=count, unmatched=unmatched)
        if not clauses and not covariates:  # plain random folds will do
            return holdout
        clusters = next((stratum.matched.clusters for stratum in strata if stratum.matched.clusters is not None), None)
        return replace(
            holdout,
            split=next(iter(splits)) if len(splits) == 1 else "mixed",
            folds=tuple(_with_total_weight(folds, sum(len(fold.tested) for fold in folds))),
            clusters=clusters,
            asked_clusters=count if clusters is None else effective_size(np.bincount(clusters[self.to_predict])),
            by_fold=bool(splits & {"temporal", "snowball"}),
            order=later.order if later else None,
        )

    def _strata(self, later: LaterRows | None) -> tuple[list[_Stratum], float]:
        """Return the strata, and the share of the rows to predict that lie farther ahead than any fold reaches."""
        if later is None:
            return [self._only_stratum()], 0.0
        share = len(later.rows) / len(self.to_predict)
        periods, shortened_by = period_folds(later, self.evidence.known, self.most_folds)
        if not periods:
            return [self._only_stratum()], share
        of_periods = self._match(later.rows, periods)
        if share >= 1 - LEAST_DIFFERENCE:
            return [_Stratum(of_periods, 1.0, later)], shortened_by
        of_others = self._match(np.setdiff1d(self.to_predict, later.rows), self._random_folds())
        return [_Stratum(of_periods, share, later), _Stratum(of_others, 1 - share)], share * shortened_by

    def _only_stratum(self) -> _Stratum:
        """Match random folds to all rows to predict. If no rows need isolating, weight by the features that differ."""
        matched = self._match(self.to_predict, self._random_folds())
        if not matched.remedies:
            matched = matched.weighted_by(shifted_covariates(self.evidence, matched.tested, self.to_predict))
        return _Stratum(matched, 1.0)

    def _random_folds(self) -> list[Fold]:
        """Deal the known rows at random. Copies go to different folds, to stand for rows that have known copies."""
        if self.copies is None:
            return random_folds(self.evidence, self.fold_count, self.seed)[: self.most_folds]
        shuffled = np.random.default_rng(self.seed).permutation(self.evidence.known)
        by_set = shuffled[np.argsort(self.copies.groups[shuffled], kind="stable")]
        parts = [np.sort(by_set[first :: self.fold_count]) for first in range(min(self.fold_count, len(by_set)))]
        return [Fold.of(part) for part in parts[: self.most_folds]]

    def _match(self, to_predict: Ints, plain: Sequence[Fold]) -> MatchedFolds:
        isolator = Isolator(self.evidence, self.fold_count, np.random.default_rng(self.seed))
        matched = FoldMatcher(self.evidence, to_predict, plain, isolator, self.copies).match()
        for remedy in matched.remedies:
            if remedy.isolation.adjacency.are_copies:
                matched = replace(matched, folds=_weighing_copies_once(matched.folds, remedy.isolation))
        return matched


def _weighing_copies_once(folds: Sequence[Fold], isolation: Isolation) -> list[Fold]:
    """Weigh the isolated copies of a row as one row, since a class that was oversampled is not that common."""
    sets = isolation.adjacency.groups
    isolated_in_set = np.bincount(sets, isolation.covers)[sets]
    weights = np.where(isolation.covers, 1 / np.maximum(isolated_in_set, 1), 1)
    return [replace(fold, weights=fold.weights * weights[fold.tested]) for fold in folds]


def _with_total_weight(folds: Sequence[Fold], total: float) -> list[Fold]:
    """Scale the weights of some folds so that they add up to a total."""
    factor = total / sum(fold.weights.sum() for fold in folds)
    return [replace(fold, weights=factor * fold.weights) for fold in folds]
