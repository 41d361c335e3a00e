"""Holding out known rows so that they look like the rows to predict. No hidden label is needed to see how they differ.

Rows to predict that are later than the known ones get folds of periods, and the others random folds. Either kind then
hides whole groups or regions where the rows to predict have fewer known neighbors. Weights make up what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold, Holdout, Order, effective_size
from relpipe._core.names import listed, option, quoted
from relpipe._core.options import EvaluationOptions
from relpipe._validation.folds import can_validate, random_folds
from relpipe._validation.planning import isolation, neighbors, periods, weights
from relpipe._validation.planning.blanks import Blanks, find_blanks
from relpipe._validation.planning.matching import MatchedFolds, Matcher
from relpipe._validation.planning.periods import plain_names
from relpipe._validation.planning.weights import Trait

_MOST_CELLS = 10_000_000  # rows times folds times classes, which stacking holds for each view
_FOLDS_WITH_HISTORY = 3  # periods. Each costs a large fit, and older ones say less of the rows to predict
_NEGLIGIBLE = 0.05  # of the rows to predict
_NOTABLE = 0.1


@dataclass(frozen=True)
class Splitter:
    """Plans the holdout that the options ask for, for any labels on the same rows."""

    options: EvaluationOptions
    seed: int = 0
    time: Order | None = None  # that of the option `time`
    by: Floats | None = None  # each row's value of the option `split_by`, as a number or NaN
    blanked: tuple[str, ...] = ()  # what was made as blank as in the rows to predict
    alike: Mask | None = None  # the rows that were, if only some
    made_alike: bool = False  # whether all rows were made by one rule, so that none can lack what the others have

    def among(self, rows: Ints) -> "Splitter":
        time = self.time and replace(self.time, values=self.time.values[rows])
        by = None if self.by is None else self.by[rows]
        return replace(self, time=time, by=by, alike=None if self.alike is None else self.alike[rows])

    def find_blanks(self, evidence: Evidence, asked: Ints, *, can_blank: bool = True) -> tuple[Blanks, "Splitter"]:
        """Return what the rows to predict lack, and a splitter that says so. Asking for kfold turns the search off."""
        compared = asked[:0] if self.options.split == "kfold" or self.made_alike else asked
        blanks = find_blanks(evidence, compared, self.seed, self.time, can_blank=can_blank)
        return blanks, replace(self, blanked=blanks.names, alike=blanks.alike)

    def applied(self, evidence: Evidence, asked: Ints, most: int | None = None) -> Evidence:
        """Return the evidence with a holdout for these rows to predict, of at most so many folds."""
        cells = len(evidence.labels) * len(evidence.classes)
        enough = _FOLDS_WITH_HISTORY if evidence.features.has_history else self.options.folds
        most = most or int(np.clip(_MOST_CELLS // cells, 2, enough))
        holdout = Holdout(asked=len(asked), asked_clusters=len(asked) or np.inf)
        if self.options.split != "auto":
            holdout = self._as_asked(evidence, asked, holdout, most)
        elif not len(asked):
            holdout = replace(holdout, reason="Checked on known rows held out at random, because no label is missing.")
        elif can_validate(evidence):
            holdout = self._like(evidence, asked, holdout, most)
        return replace(evidence, holdout=holdout)

    def _random_folds(self, evidence: Evidence) -> list[Fold]:
        return random_folds(evidence, self.options.folds, self.seed)

    def _like(self, evidence: Evidence, asked: Ints, holdout: Holdout, most: int) -> Holdout:
        """Make folds for the later rows to predict and for the others, and weight each kind by its share."""
        later = periods.find_later(evidence, asked, self.time)
        plain, short = periods.period_folds(later, evidence.known, most) if later else ([], 0.0)
        share = len(later.rows) / len(asked) if later else 0.0
        kinds: list[tuple[MatchedFolds, float]] = []
        said, splits, rest = [], set(), asked
        if later and plain:
            share = share if share < 1 - _NEGLIGIBLE else 1.0
            kinds.append((self._match(evidence, later.rows, plain), share))
            said, splits, rest = [later.in_words(share)], {"temporal"}, np.setdiff1d(asked, later.rows)
        if not kinds or share < 1:
            found = self._match(evidence, rest, self._random_folds(evidence), most)
            kinds.append((found, 1 - share if kinds else 1.0))
            if not found.ways:
                tested = np.concatenate([fold.tested for fold in found.folds])
                found.traits += weights.shifted_traits(evidence, tested, rest) if len(kinds) == 1 else []
            if not found.ways or min(1 - lack.in_asked for lack in found.lacks) > _NOTABLE:
                splits |= {"kfold"} if all(way.along.is_partition for way in found.ways) else set()

        folds, unmatched = [], share * short
        for found, its_share in kinds:
            said += found.in_words(its_share)
            if self.alike is not None:
                found.traits.append(Trait("", self.alike[np.concatenate([it.tested for it in found.folds])], 1.0))
            splits |= {"group" if way.along.is_partition else "snowball" for way in found.ways}
            raked, off = weights.rake(found.traits, np.concatenate([fold.weights for fold in found.folds]))
            folds += weights.weighted(found.folds, raked * its_share / raked.sum())
            unmatched += its_share * off
        traits = [trait for found, _ in kinds for trait in found.traits]
        unmatched = unmatched if unmatched >= _NEGLIGIBLE else 0.0
        holdout = replace(holdout, reason=self._reason(said, splits, traits, unmatched), unmatched=min(unmatched, 1))
        if not said and not traits:
            return holdout
        scale = sum(len(fold.tested) for fold in folds)
        clusters = next((found.clusters for found, _ in kinds if found.clusters is not None), None)
        return replace(
            holdout,
            split=next(iter(splits)) if len(splits) == 1 else "mixed",
            folds=tuple(replace(fold, weights=scale * fold.weights) for fold in folds),
            clusters=clusters,
            asked_clusters=len(asked) if clusters is None else effective_size(np.bincount(clusters[asked])),
            by_fold=bool(splits & {"temporal", "snowball"}),
            order=later.order if later else None,
        )

    def _match(self, evidence: Evidence, asked: Ints, plain: Sequence[Fold], most: int | None = None) -> MatchedFolds:
        return Matcher(evidence, asked, self.options.folds, self.seed).match(plain[:most])

    def _reason(self, said: list[tuple[str, str]], splits: set[str], traits: list[Trait], unmatched: float) -> str:
        if said:
            reason = f"Checked by holding out {'; and '.join(f'{what}, because {why}' for what, why in said)}."
            reason += " Random rows stand for the rest." * ("kfold" in splits)
        elif any(trait.name for trait in traits):
            names = listed(plain_names([trait.name for trait in traits if trait.name]), 3)
            reason = f"Checked on known rows weighted to be like the rows to predict, which differ in {names}."
        elif unmatched:
            reason = "Checked on known rows held out at random."
        elif self.blanked:
            names = listed(plain_names(self.blanked), 3)
            return (
                f"Checked on known rows held out at random, which were made to lack {names} as the rows to predict do."
            )
        else:
            reason = "Checked on known rows held out at random, because the rows to predict look like them."
        widened = " No known rows differ quite as the rows to predict do, so the range is widened."
        return reason + widened if unmatched else reason

    def _as_asked(self, evidence: Evidence, asked: Ints, holdout: Holdout, most: int) -> Holdout:
        """Make the split that the user named."""
        split, known, name = self.options.split, evidence.known, quoted(self.options.split_by)
        because = f"because {option('split', split)} asks for that"
        if split == "kfold" or not can_validate(evidence):
            caveat = " That holds only if the rows to predict look like them." * bool(len(asked))
            return replace(holdout, reason=f"Checked on known rows held out at random, {because}.{caveat}")
        plain, random, ways = self._random_folds(evidence), np.random.default_rng(self.seed), []
        if self.by is None:
            paths = sorted(neighbors.of_paths(evidence), key=lambda it: it.shared)
            ways = [isolation.regions(it, evidence, len(plain), random, 1.0, 1.0) for it in paths[:1]]
            held = "whole regions of linked rows" if ways else "random rows, since no path links them"
        elif len(np.unique(self.by[known][~np.isnan(self.by[known])])) < 2:
            raise DataError(f"{name} has fewer than two values among labeled rows. Split by another column.")
        elif split == "group":
            along = neighbors.Adjacency.of_groups(str(self.options.split_by), self.by)
            ways = [isolation.whole_groups(along, known, len(plain), random, 1.0, np.zeros(1))]
            held, sizes = f"whole groups of {name}", np.bincount(along.groups[asked])
            holdout = replace(holdout, clusters=along.groups, asked_clusters=effective_size(sizes) or np.inf)
        else:
            order = Order(str(self.options.split_by), "time", self.by)
            later = periods.beyond(order, known, asked, float(np.nanmax(self.by[known])))
            plain, held = periods.period_folds(later, known, most)[0], f"the latest known rows by {name}"
        if not (folds := isolation.isolating(plain, ways, known)[:most]):
            raise DataError(f"{name} leaves too few labeled rows on one side of any split. Split by another column.")
        folds = weights.weighted(folds, weights.rake([], np.concatenate([fold.weights for fold in folds]))[0])
        reason = f"Checked by holding out {held}, {because}."
        return replace(holdout, split=split, reason=reason, folds=tuple(folds), by_fold=split != "group")
