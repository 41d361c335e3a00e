"""Discretize features as the view `contingency` does, and compute their mutual information."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from relpipe._core.evidence import Floats, Ints
from relpipe._learners.base import column_support

_MOST_VALUES, _BINS = 10, 5


@dataclass(frozen=True)
class Levels:
    """Discretized features as a one-hot matrix (rows, levels).

    The level that holds a feature's zeros is left out, so sparse features stay sparse.
    """

    matrix: sparse.csr_array
    feature: Ints  # of each level, in rising order
    features: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Levels:
        """Discretize a matrix. A feature with more than ten values is cut at its quintiles; NaN is its own level."""
        rows, features = matrix.shape
        if (matrix.data == 1).all():
            return cls(matrix, np.arange(features), features)
        cells = matrix.tocoo()
        stored = cells.data != 0
        row, count = cells.row[stored], np.count_nonzero(stored)
        zeros = rows - np.bincount(cells.col[stored], minlength=features)
        column = np.concatenate([cells.col[stored], np.flatnonzero(zeros)]).astype(np.int64)
        value = np.concatenate([cells.data[stored], np.zeros(np.count_nonzero(zeros))])
        order = np.lexsort((value, column))
        weight = np.concatenate([np.ones(count, int), zeros[zeros > 0]])[order]
        column, value = column[order], value[order]

        unknown = np.isnan(value)
        new_column = np.diff(column, prepend=-1) > 0
        new_value = new_column | ((value != np.roll(value, 1)) & ~(unknown & np.roll(unknown, 1)))
        step = np.cumsum(new_value) - 1
        below = (np.cumsum(weight) - weight)[new_value][step] - column * rows
        few = np.bincount(column, new_value & ~unknown)[column] <= _MOST_VALUES
        quintile = _BINS * below // np.maximum(np.bincount(column, weight * ~unknown)[column], 1)
        new_level = new_column | (np.diff(np.where(unknown, -1, np.where(few, step, quintile)), prepend=0) != 0)
        level = np.empty(len(order), np.int64)
        level[order] = np.cumsum(new_level) - 1
        kept = ~np.isin(level[:count], level[count:])
        shape = (rows, np.count_nonzero(new_level))
        one_hot = sparse.csr_array((np.ones(kept.sum(), np.int8), (row[kept], level[:count][kept])), shape)
        return cls(one_hot, column[new_level], features)

    @cached_property
    def entropy(self) -> Floats:
        rows = self.matrix.shape[0]
        return np.asarray((self._n_log_n[rows] - self._concentration(self._sizes, rows)) / rows)

    def information(self, groups: Sequence[Ints]) -> Floats:
        """Return each feature's mutual information with a discrete variable, in nats.

        `groups` lists the rows that have each of the variable's values, with one value left out.
        """
        rows, n_log_n = self.matrix.shape[0], self._n_log_n
        rest, size, within = self._sizes, rows, np.zeros(self.features)
        for group in groups:
            counts = np.bincount(self._levels_in(group), minlength=len(rest))
            within += n_log_n[len(group)] - self._concentration(counts, len(group))
            rest, size = rest - counts, size - len(group)
        within += n_log_n[size] - self._concentration(rest, size)
        return np.asarray(np.maximum(self.entropy - within / rows, 0))

    def groups(self, feature: int) -> list[Ints]:
        """Return the rows at each level of a feature, in the form that `information` takes."""
        starts = self._by_level.indptr
        levels = range(*np.searchsorted(self.feature, [feature, feature + 1]))
        return [self._by_level.indices[starts[level] : starts[level + 1]] for level in levels]

    def _levels_in(self, rows: Ints) -> Ints:
        starts, ends = self.matrix.indptr[rows], self.matrix.indptr[rows + 1]
        lengths = ends - starts
        return np.asarray(self.matrix.indices[np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())])

    def _concentration(self, counts: Ints, rows: int) -> Floats:
        """Return, for each feature, the sum of n log n over its levels, including the one that is left out."""
        n_log_n = self._n_log_n
        if self._binary:
            return n_log_n[counts] + n_log_n[rows - counts]
        listed = np.bincount(self.feature, counts, self.features).astype(int)
        return np.asarray(np.bincount(self.feature, n_log_n[counts], self.features) + n_log_n[rows - listed])

    @cached_property
    def _binary(self) -> bool:
        return len(self.feature) == self.features

    @cached_property
    def _by_level(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    @cached_property
    def _sizes(self) -> Ints:
        return column_support(self.matrix)

    @cached_property
    def _n_log_n(self) -> Floats:
        counts = np.arange(self.matrix.shape[0] + 1)
        return np.asarray(xlogy(counts, counts))
