"""Hiding whole groups or regions, so that tested rows have as few known neighbors as the rows to predict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from relpipe._core.differences import sampled
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._validation.planning.neighbors import Adjacency
from relpipe._validation.planning.periods import LEAST_VISIBLE

_MOST_TESTED = 10_000  # rows of one fold. More would hardly narrow the interval
_NO_FOLD = -1
_SMALL_REGIONS = (2, 20)  # known rows. Regions of these sizes are tried, besides one region for a whole fold
_SMALLER_SHARE = 0.5  # of the known rows, for regions that leave the others to be hidden at random
_DIFFUSION_STEPS = 12  # links, the farthest that a region reaches from where it starts
_DAMPING = 0.9  # the share of the diffusion that goes on at each step, as in PageRank
_START_DECAY = 12.0  # an exponent so steep that a further start counts only once the earlier ones run dry
_MOST_OF_A_CLASS = 0.7  # of its known rows, in one fold's regions, so that the class can still be learned


@dataclass(frozen=True, eq=False)
class Isolation:
    """The rows that each fold hides together, because they are neighbors in one adjacency."""

    adjacency: Adjacency
    hides: Mask  # (folds, rows)
    covers: Mask  # the rows that this isolation takes care of, and that are no longer hidden at random
    most_exposure: float  # that the hidden rows are meant to have


@dataclass(frozen=True)
class Isolator:
    """Draws isolations of the known rows for so many folds."""

    evidence: Evidence
    fold_count: int
    random: np.random.Generator

    def candidates(self, adjacency: Adjacency, share: float, exposures: Floats) -> Iterator[Isolation]:
        """Yield isolations that might give a `share` of the tested rows exposures like these."""
        if adjacency.is_partition:
            yield self._whole_groups(adjacency, share, visible_counts=exposures)
            return
        if not adjacency.is_shared:
            _, component_of_row = connected_components(adjacency.matrix, directed=False)
            components = Adjacency.of_groups(adjacency.name, component_of_row)
            yield self._whole_groups(components, share, visible_counts=np.zeros(1))
        fold_size = len(self.evidence.known) / self.fold_count
        region_counts = {1.0, *(max(fold_size / region_size, 1.0) for region_size in _SMALL_REGIONS)}
        for region_count in sorted(region_counts):
            yield self.regions(adjacency, region_count=region_count)
        yield self.regions(adjacency, share=_SMALLER_SHARE)

    def _whole_groups(self, partition: Adjacency, share: float, visible_counts: Floats) -> Isolation:
        """Deal random groups that hold a `share` of the known rows to the folds.

        Each group keeps as many labels visible as a draw from `visible_counts`, but hides at least one.
        """
        known = self.random.permutation(self.evidence.known)
        _, group_of_row, sizes = np.unique(partition.groups[known], return_inverse=True, return_counts=True)
        fold_of_row = self._deal_groups(sizes, share)[group_of_row]
        visible_in_group = np.minimum(self.random.choice(visible_counts, len(sizes)), sizes - 1)
        is_hidden = _rank_within_group(group_of_row, sizes) >= visible_in_group[group_of_row]

        hides = np.zeros((self.fold_count, len(partition.groups)), bool)
        hides[:, known] = (fold_of_row == np.arange(self.fold_count)[:, None]) & is_hidden
        covers = np.zeros(len(partition.groups), bool)
        covers[known] = fold_of_row != _NO_FOLD
        return Isolation(partition, hides, covers, float(visible_counts.max()))

    def _deal_groups(self, sizes: Ints, share: float) -> Ints:
        """Return the fold of each group. Random groups get one, until they hold a `share` and every fold has one."""
        shuffled = self.random.permutation(len(sizes))
        rows_before = np.cumsum(sizes[shuffled]) - sizes[shuffled]
        dealt = shuffled[(rows_before < share * sizes.sum()) | (np.arange(len(sizes)) < self.fold_count)]
        largest_first = dealt[np.argsort(-sizes[dealt], kind="stable")]
        # Dealing goes back and forth over the folds, so that their sizes even out.
        lap, seat = np.divmod(np.arange(len(dealt)), self.fold_count)
        fold_of_group = np.full(len(sizes), _NO_FOLD)
        fold_of_group[largest_first] = np.where(lap % 2 == 0, seat, self.fold_count - 1 - seat)
        return fold_of_group

    def regions(self, adjacency: Adjacency, share: float = 1.0, region_count: float = 1.0) -> Isolation:
        """Give each fold the known rows nearest to about `region_count` random ones. All folds hide a `share`."""
        known = self.evidence.known
        row_count = len(self.evidence.labels)
        fold_size = max(round(share * len(known) / self.fold_count), 1)
        degrees = adjacency.degrees()
        hides = np.zeros((self.fold_count, row_count), bool)
        for fold in range(self.fold_count):
            starts = self.random.permutation(known[~hides[:, known].any(axis=0)])
            start_weights = np.zeros(row_count)
            start_weights[starts] = (1 + np.arange(len(starts)) / region_count) ** -_START_DECAY
            closeness = _diffuse(adjacency, degrees, start_weights)
            nearest_first = known[np.argsort(-closeness[known], kind="stable")]
            hides[fold, self._sparing_each_class(nearest_first)[:fold_size]] = True
        covers = np.ones(row_count, bool) if share == 1 else np.asarray(hides.any(axis=0))
        return Isolation(adjacency, hides, covers, most_exposure=1.0)

    def _sparing_each_class(self, rows: Ints) -> Ints:
        """Drop the last rows of each class from an ordering of all known rows, so that no fold can hide them."""
        limits = np.ceil(_MOST_OF_A_CLASS * self.evidence.prior * len(self.evidence.known))
        for label, limit in enumerate(limits):
            rows = np.delete(rows, np.flatnonzero(self.evidence.labels[rows] == label)[int(limit) :])
        return rows


def _rank_within_group(group_of_row: Ints, sizes: Ints) -> Ints:
    """Number the rows of each group from 0, in their order."""
    group_starts = np.cumsum(sizes) - sizes
    ranks = np.empty(len(group_of_row), int)
    ranks[np.argsort(group_of_row, kind="stable")] = np.arange(len(group_of_row)) - np.repeat(group_starts, sizes)
    return ranks


def _diffuse(adjacency: Adjacency, degrees: Floats, start_weights: Floats) -> Floats:
    """Spread weights over the neighbors. Each step averages a row with its neighbors, and adds some of the start."""
    weights = start_weights
    for _ in range(_DIFFUSION_STEPS):
        spread = _DAMPING * (adjacency.neighbor_sums(weights) + weights) / (degrees + 1)
        weights = spread + (1 - _DAMPING) * start_weights
    return weights


def with_isolations(folds: Sequence[Fold], isolations: Sequence[Isolation], known: Ints) -> list[Fold]:
    """Return random folds, or folds of periods, that also hide the rows of some isolations."""
    isolating = [_hide_isolated_rows(fold, number, isolations) for number, fold in enumerate(folds)]
    are_periods = folds[0].after is not None  # those have left enough labels already
    return usable_folds(isolating, known, least_visible=0 if are_periods else LEAST_VISIBLE)


def _hide_isolated_rows(fold: Fold, number: int, isolations: Sequence[Isolation]) -> Fold:
    """Add what each isolation hides in the fold of this number.

    A fold of a period still tests that period. A random fold tests the isolated rows, and those of its own that no
    isolation covers.
    """
    hidden_by_each = [isolation.hides[number % len(isolation.hides)] for isolation in isolations]
    isolated = np.flatnonzero(np.any(hidden_by_each, axis=0))
    if fold.after is None:
        is_covered = np.any([isolation.covers[fold.hidden] for isolation in isolations], axis=0)
        hidden = np.union1d(isolated, fold.hidden[~is_covered])
        tested = hidden
    else:
        hidden = np.union1d(isolated, fold.hidden)
        tested = fold.tested
    by_path = {
        isolation.adjacency.name: np.flatnonzero(is_hidden)
        for isolation, is_hidden in zip(isolations, hidden_by_each, strict=True)
    }
    return Fold(hidden, tested, np.full(len(tested), fold.weights[0]), fold.after, by_path)


def usable_folds(folds: Sequence[Fold], known: Ints, least_visible: float = 0) -> list[Fold]:
    """Keep the folds that test a row, and leave at least one label and this share of all. Large ones test a sample.

    The rows of one fold must have equal weights.
    """
    usable = []
    for fold in folds:
        visible_count = len(known) - len(fold.hidden)
        if len(fold.tested) and visible_count >= max(least_visible * len(known), 1):
            tested = sampled(fold.tested, _MOST_TESTED)
            usable.append(replace(fold, tested=tested, weights=fold.weights[: len(tested)]))
    return usable
