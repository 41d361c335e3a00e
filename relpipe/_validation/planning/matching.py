"""Changing folds until their tested rows have as few known neighbors as the rows to predict.

The two are compared by their exposures, which `Adjacency` defines.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relpipe._core.differences import LEAST_DIFFERENCE, sampled, shares_differ
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold, effective_size
from relpipe._validation.planning.isolation import Isolation, Isolator, usable_folds, with_isolations
from relpipe._validation.planning.neighbors import Adjacency, adjacencies_of_paths, adjacencies_of_values
from relpipe._validation.planning.weights import Covariate

_MOST_ISOLATIONS = 3  # in one plan, since each leaves fewer labels to learn from
_MOST_TRIED = 6  # shortfalls that get weights, or isolations in one round, which bounds the time
_MOST_COMPARED = 2 * _MOST_TRIED  # adjacencies by which those isolations are judged
_MANY_KNOWN = 5000  # rows, from which one random fold is enough to show the tested rows' exposures
_LEAST_SURPLUS = 0.15  # of the tested rows. Hiding a fifth of the labels leaves up to .08 more without one by itself
_WEIGHTS_SUFFICE = 0.3  # of the wanted share of rows with few labels. Periods that have so many only need weights
_NEARLY_ALL = 0.9  # a share that counts as the whole
_LEAST_ISOLATED = 0.3  # of the known rows, so that enough isolated rows are tested. Weights then set their share
_DECIMALS = 9  # to which differences are rounded, so that rounding errors break no tie


class NeighborShortfall(NamedTuple):
    """Rows to predict have an exposure of at most `level` more often than tested rows do."""

    adjacency: Adjacency
    level: float
    share_to_predict: float  # of the rows to predict that have so low an exposure
    share_tested: float  # the same of the tested rows


class Remedy(NamedTuple):
    """An isolation, and the shortfall that it is to make up."""

    shortfall: NeighborShortfall
    isolation: Isolation


@dataclass(frozen=True)
class MatchedFolds:
    """Folds for some of the rows to predict, and the covariates by which their tested rows are still to be weighted."""

    folds: Sequence[Fold]
    remedies: Sequence[Remedy] = ()
    covariates: Sequence[Covariate] = ()
    clusters: Ints | None = None  # as in `Holdout`

    @property
    def tested(self) -> Ints:
        """The tested rows, fold after fold."""
        return np.concatenate([fold.tested for fold in self.folds])

    @property
    def remedied(self) -> list[Adjacency]:
        """The adjacencies whose shortfall has a remedy."""
        return [remedy.shortfall.adjacency for remedy in self.remedies]

    def weighted_by(self, covariates: Sequence[Covariate]) -> "MatchedFolds":
        """Return the same folds with further covariates."""
        return replace(self, covariates=[*self.covariates, *covariates])


class FoldMatcher:
    """Matches plain folds, which are random or of periods, to the known neighbors of some rows to predict."""

    def __init__(
        self, evidence: Evidence, to_predict: Ints, plain: Sequence[Fold], isolator: Isolator, copies: Adjacency | None
    ) -> None:
        self._evidence = evidence
        self._to_predict = sampled(to_predict)
        self._plain = plain
        self._isolator = isolator
        self._are_periods = plain[0].after is not None
        self._is_known = evidence.labels != HIDDEN
        adjacencies = [*adjacencies_of_paths(evidence), *adjacencies_of_values(evidence, to_predict)]
        if copies is not None:
            adjacencies.append(copies)
        self._exposures_to_predict = {
            adjacency: adjacency.exposures(self._is_known, self._to_predict) for adjacency in adjacencies
        }

    def match(self) -> MatchedFolds:
        """Add one isolation after another while that brings the tested rows closer, and then choose covariates."""
        matched = MatchedFolds(usable_folds(self._plain, self._evidence.known))
        one_fold_is_enough = not self._are_periods and len(self._evidence.known) >= _MANY_KNOWN
        screened = matched.folds[:1] if one_fold_is_enough else matched.folds
        plain_exposures = self._tested_exposures(list(self._exposures_to_predict), screened)
        first_shortfalls = self._shortfalls(plain_exposures, len(self._to_predict))
        compared = [shortfall.adjacency for shortfall in first_shortfalls[:_MOST_COMPARED]]

        shortfalls = first_shortfalls
        while len(matched.remedies) < _MOST_ISOLATIONS:
            shortfalls = [shortfall for shortfall in shortfalls if self._needs_isolation(shortfall)]
            closer = self._with_best_remedy(matched, shortfalls[:_MOST_TRIED], compared)
            if closer is None:
                break
            matched = closer
            remaining = [adjacency for adjacency in compared if adjacency not in matched.remedied]
            exposures = self._tested_exposures(remaining, matched.folds)
            shortfalls = self._shortfalls(exposures, self._independent_rows_to_predict(matched))

        levels = _levels_to_weight(matched, first_shortfalls, self._largest_surplus(plain_exposures))
        if matched.remedies:  # a shortfall among links may have gone with the isolation of another
            still_short = [*matched.remedied, *(shortfall.adjacency for shortfall in shortfalls)]
            levels = [
                (adjacency, level) for adjacency, level in levels if adjacency.is_partition or adjacency in still_short
            ]
        return matched.weighted_by([self._covariate(adjacency, level, matched.folds) for adjacency, level in levels])

    def _tested_exposures(self, adjacencies: Sequence[Adjacency], folds: Sequence[Fold]) -> dict[Adjacency, Floats]:
        return {adjacency: adjacency.tested_exposures(self._is_known, folds) for adjacency in adjacencies}

    def _shortfalls(
        self, tested_exposures: Mapping[Adjacency, Floats], count_to_predict: float
    ) -> list[NeighborShortfall]:
        """Return where the rows to predict clearly see fewer labels than tested rows, the largest difference first."""
        shortfalls = []
        for adjacency, exposures in tested_exposures.items():
            to_predict = adjacency.shares_up_to_levels(self._exposures_to_predict[adjacency])
            tested = adjacency.shares_up_to_levels(exposures)
            tests = len(tested_exposures) * len(adjacency.levels)
            is_clear = shares_differ(to_predict, count_to_predict, tested, len(exposures), tests)
            differences = np.where(is_clear, to_predict - tested, 0)
            if differences.max() >= LEAST_DIFFERENCE:
                # The lowest level that shows nearly all of the difference describes it best.
                lowest = np.argmax(differences >= _NEARLY_ALL * differences.max())
                level = float(adjacency.levels[lowest])
                shortfalls.append(NeighborShortfall(adjacency, level, float(to_predict[lowest]), float(tested[lowest])))
        return sorted(
            shortfalls, key=lambda shortfall: round(shortfall.share_tested - shortfall.share_to_predict, _DECIMALS)
        )

    def _needs_isolation(self, shortfall: NeighborShortfall) -> bool:
        """Return whether weights alone cannot make up a shortfall, as they can in periods with enough such rows."""
        return not self._are_periods or shortfall.share_tested < _WEIGHTS_SUFFICE * shortfall.share_to_predict

    def _with_best_remedy(
        self, matched: MatchedFolds, shortfalls: Sequence[NeighborShortfall], compared: Sequence[Adjacency]
    ) -> MatchedFolds | None:
        """Try isolations for some shortfalls, and add the one that leaves the least distance. None if none helps."""
        best = None
        least_distance = self._distance(matched.folds, compared)
        for shortfall in shortfalls:
            for isolation in self._isolations_for(shortfall):
                isolations = [*(remedy.isolation for remedy in matched.remedies), isolation]
                folds = with_isolations(self._plain, isolations, self._evidence.known)
                distance = self._distance(folds, compared)
                if distance < least_distance:
                    least_distance = distance
                    best = MatchedFolds(folds, [*matched.remedies, Remedy(shortfall, isolation)])
        if best is None:
            return None
        return replace(best, clusters=self._larger_clusters(matched.clusters, best.remedies[-1].isolation))

    def _isolations_for(self, shortfall: NeighborShortfall) -> list[Isolation]:
        """Draw isolations of as many known rows as it takes to make up a shortfall."""
        share = 1.0
        if not self._are_periods:
            needed = (shortfall.share_to_predict - shortfall.share_tested) / (1 - shortfall.share_tested)
            share = 1.0 if needed > _NEARLY_ALL else max(needed, _LEAST_ISOLATED)
        exposures = self._exposures_to_predict[shortfall.adjacency]
        return list(self._isolator.candidates(shortfall.adjacency, share, exposures[exposures <= shortfall.level]))

    def _distance(self, folds: Sequence[Fold], adjacencies: Sequence[Adjacency]) -> float:
        """Sum the Kolmogorov distances between the exposures of the tested rows and those of the rows to predict."""
        if len(folds) < 2:  # too few to validate on
            return np.inf
        total = 0.0
        for adjacency, exposures in self._tested_exposures(adjacencies, folds).items():
            to_predict = adjacency.shares_up_to_levels(self._exposures_to_predict[adjacency])
            total += np.abs(adjacency.shares_up_to_levels(exposures) - to_predict).max()
        return float(np.round(total, _DECIMALS))

    def _larger_clusters(self, clusters: Ints | None, isolation: Isolation) -> Ints | None:
        """Return the groups of an isolation as clusters, unless the `clusters` so far are larger.

        A row is in one cluster with its group only if it sees few labels there. Any other row is a cluster by itself.
        """
        adjacency = isolation.adjacency
        if not adjacency.is_partition:
            return clusters
        rows = np.arange(len(self._is_known))
        sees_few_labels = adjacency.exposures(self._is_known, rows) <= isolation.most_exposure
        goes_with_group = np.where(self._is_known, isolation.covers, sees_few_labels)
        _, groups = np.unique(np.where(goes_with_group, adjacency.groups, -1 - rows), return_inverse=True)
        return groups if clusters is None or groups.max() < clusters.max() else clusters

    def _independent_rows_to_predict(self, matched: MatchedFolds) -> float:
        """Return how many independent rows the rows to predict are worth, given any clusters."""
        if matched.clusters is None:
            return len(self._to_predict)
        return effective_size(np.bincount(matched.clusters[self._to_predict]))

    def _largest_surplus(self, tested_exposures: Mapping[Adjacency, Floats]) -> Adjacency | None:
        """Return the path on which tested rows, far more often than the rows to predict, see no label at all."""
        surpluses = {}
        for adjacency, exposures in tested_exposures.items():
            tested = np.mean(exposures == 0)
            to_predict = np.mean(self._exposures_to_predict[adjacency] == 0)
            is_clear = shares_differ(tested, len(exposures), to_predict, len(self._to_predict), len(tested_exposures))
            if adjacency.name in self._evidence.paths and is_clear and tested - to_predict >= _LEAST_SURPLUS:
                surpluses[adjacency] = tested - to_predict
        return max(surpluses, key=lambda adjacency: surpluses[adjacency], default=None)

    def _covariate(self, adjacency: Adjacency, level: float, folds: Sequence[Fold]) -> Covariate:
        """Return the covariate of having an exposure of at most `level`."""
        in_tested = adjacency.tested_exposures(self._is_known, folds) <= level
        return Covariate(adjacency.name, in_tested, float(np.mean(self._exposures_to_predict[adjacency] <= level)))


def _levels_to_weight(
    matched: MatchedFolds, first_shortfalls: Sequence[NeighborShortfall], surplus: Adjacency | None
) -> list[tuple[Adjacency, float]]:
    """Return the exposures up to which weights are to match the shares of the tested rows and the rows to predict."""
    remedied = [remedy.shortfall for remedy in matched.remedies]
    levels = [(shortfall.adjacency, shortfall.level) for shortfall in remedied]
    for shortfall in first_shortfalls[:_MOST_TRIED]:
        # After an isolation, what still matters of a group is whether it has any label at all.
        only_empty_groups = shortfall.adjacency.is_partition and bool(remedied)
        levels.append((shortfall.adjacency, 0.0 if only_empty_groups else shortfall.level))
    if surplus is not None:
        levels.append((surplus, 0.0))
    for shortfall in remedied:
        levels += [(shortfall.adjacency, level) for level in shortfall.adjacency.levels if level < shortfall.level]
    return list(dict.fromkeys(levels))
