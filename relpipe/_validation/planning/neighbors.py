"""What makes rows neighbors, and how many labels a row can see among its neighbors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from relpipe._core.differences import LEAST_DIFFERENCE, sampled
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._validation.planning.columns import counts_days, with_new_categories

_COUNT_LEVELS = np.array([0, 1, 2, 4, 8])  # known members of a group. Past the last, a further one says little
_SHARE_LEVELS = np.array([0, 0.1, 0.25, 0.5, 0.75])  # of a row's neighbors that are known


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A path, a category or a date that makes some rows neighbors. Weights and times of links are ignored.

    A row's *exposure* says how many labels it sees among these neighbors. In a partition it is the number of visible
    labels in the row's group. Otherwise it is the share of the row's neighbors whose label is visible.
    """

    name: str
    matrix: sparse.csr_array  # of ones: rows by entities if `is_shared`, and else rows by rows
    is_shared: bool  # whether rows are neighbors by sharing an entity, rather than by a link
    are_copies: bool = False  # whether the neighbors are copies of one row

    @classmethod
    def of_groups(cls, name: str, values: Floats | Ints) -> "Adjacency":
        """Make neighbors of the rows that have the same value. NaN is no value."""
        rows = np.flatnonzero(~np.isnan(values))
        distinct, group_of_row = np.unique(values[rows], return_inverse=True)
        shape = (len(values), len(distinct) + 1)  # a spare column, so that there is one even without any value
        return cls(name, sparse.csr_array((np.ones(len(rows)), (rows, group_of_row)), shape), is_shared=True)

    @cached_property
    def is_partition(self) -> bool:
        """Whether the neighbors form groups, and no row is in two of them."""
        return self.is_shared and bool(np.diff(self.matrix.indptr).max() <= 1)

    @cached_property
    def groups(self) -> Ints:
        """Each row's group in a partition. A row that is in none is a group of its own."""
        rows, entities = self.matrix.shape
        groups = np.arange(entities, entities + rows)
        groups[np.diff(self.matrix.indptr) > 0] = self.matrix.indices
        return groups

    @property
    def levels(self) -> Floats:
        """The exposures at which two sets of rows are compared."""
        return _COUNT_LEVELS if self.is_partition else _SHARE_LEVELS

    def neighbor_sums(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Return the sum of the neighbors' values, for all rows or for some."""
        matrix = self.matrix if rows is None else self.matrix[rows]
        if not self.is_shared:
            return np.asarray(matrix @ values)
        entity_totals = self.matrix.T @ values
        own_part = np.diff(matrix.indptr) * (values if rows is None else values[rows])
        return np.asarray(np.maximum(matrix @ entity_totals - own_part, 0))

    def degrees(self, rows: Ints | None = None) -> Floats:
        """Return the number of neighbors, for all rows or for some."""
        return self.neighbor_sums(np.ones(self.matrix.shape[0], np.float32), rows)

    def exposures(self, is_visible: Mask, rows: Ints) -> Floats:
        """Return how much of its neighbors' labels each of some rows can see, given the rows whose label is visible.

        Where the rows fall into separate groups, that is the count of the visible labels in a row's group. Otherwise it
        is the share of its neighbors that are visible, and 1 for a row without any, which misses none.
        """
        visible_neighbors = self.neighbor_sums(is_visible.astype(np.float32), rows)
        if self.is_partition:
            return visible_neighbors
        degrees = self.degrees(rows)
        return np.where(degrees > 0, visible_neighbors / np.maximum(degrees, 1), 1)

    def tested_exposures(self, is_known: Mask, folds: Sequence[Fold]) -> Floats:
        """Return the exposure of each tested row while its fold is hidden, fold after fold."""
        exposures = []
        for fold in folds:
            is_visible = is_known.copy()
            is_visible[fold.hidden] = False
            exposures.append(self.exposures(is_visible, fold.tested))
        return np.concatenate(exposures)

    def shares_up_to_levels(self, exposures: Floats) -> Floats:
        """Return for each of the `levels` the share of some exposures that do not exceed it."""
        return np.asarray((exposures[:, None] <= self.levels).mean(axis=0))


def adjacencies_of_paths(evidence: Evidence) -> Iterator[Adjacency]:
    """Yield the adjacency of each path that links any rows."""
    for name, positions in evidence.paths.items():
        relation = evidence.relations[positions[0]]
        matrix = relation.matrix
        if matrix.nnz:
            ones = sparse.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)
            yield Adjacency(name, ones, is_shared=not isinstance(relation, Links))


def adjacencies_of_values(evidence: Evidence, to_predict: Ints) -> Iterator[Adjacency]:
    """Yield the groups that a category or a date makes, if many rows to predict are in groups with no known row."""
    features = evidence.features
    for name, columns in with_new_categories(evidence, to_predict).items():
        if name not in evidence.paths:
            yield Adjacency(name, features.indicators[:, columns], is_shared=True)
    for column, feature in enumerate(features.number_names):
        if feature.aggregate != "value" or not counts_days(feature.attribute):
            continue
        days = np.floor(features.numbers[:, column])
        days_to_predict = days[sampled(to_predict)]
        days_to_predict = days_to_predict[~np.isnan(days_to_predict)]
        is_new_day = ~np.isin(days_to_predict, days[evidence.known])
        if len(days_to_predict) and is_new_day.mean() >= LEAST_DIFFERENCE:
            yield Adjacency.of_groups(feature.name, days)
            # The rows to predict may also fill one stretch of time, with known rows before and after it.
            stretch_length = np.ptp(days_to_predict) + 1
            yield Adjacency.of_groups(feature.name, (days - days_to_predict.min()) // stretch_length)
