"""The ways in which rows belong together, and how many labels a row can see along each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from relpipe._core.differences import sampled
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._validation.planning.periods import new_categories

_COUNTS = np.array([0, 1, 2, 4, 8])  # past which a further known member of a group says little
_SHARES = np.array([0, 0.1, 0.25, 0.5, 0.75])


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A path, a category or a date that makes some rows neighbors. Weights and times are ignored."""

    name: str
    matrix: sparse.csr_array  # of ones: rows by entities if `shared`, and else rows by rows
    shared: bool

    @classmethod
    def of_groups(cls, name: str, values: Floats | Ints) -> "Adjacency":
        """Make neighbors of the rows that have the same value. NaN is no value."""
        rows = np.flatnonzero(~np.isnan(values))
        distinct, group = np.unique(values[rows], return_inverse=True)
        return cls(name, sparse.csr_array((np.ones(len(rows)), (rows, group)), (len(values), len(distinct) + 1)), True)

    @cached_property
    def is_partition(self) -> bool:
        """Whether no row is in two groups."""
        return self.shared and bool(np.diff(self.matrix.indptr).max() <= 1)

    @cached_property
    def groups(self) -> Ints:
        """Each row's group in a partition. A row that is in none is a group of its own."""
        rows, entities = self.matrix.shape
        groups = np.arange(entities, entities + rows)
        groups[np.diff(self.matrix.indptr) > 0] = self.matrix.indices
        return groups

    @property
    def levels(self) -> Floats:
        """The values of `exposure` at which rows are compared."""
        return _COUNTS if self.is_partition else _SHARES

    def sums(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Return the sum of the neighbors' values, for all rows or for some."""
        matrix = self.matrix if rows is None else self.matrix[rows]
        if not self.shared:
            return np.asarray(matrix @ values)
        own = np.diff(matrix.indptr) * (values if rows is None else values[rows])
        return np.asarray(np.maximum(matrix @ (self.matrix.T @ values) - own, 0))

    def degrees(self, rows: Ints | None = None) -> Floats:
        return self.sums(np.ones(self.matrix.shape[0], np.float32), rows)

    def exposure(self, visible: Mask, rows: Ints) -> Floats:
        """Return how many of each row's group are visible or, without groups, which share of its neighbors."""
        seen = self.sums(visible.astype(np.float32), rows)
        if self.is_partition:
            return seen
        degrees = self.degrees(rows)
        return np.where(degrees > 0, seen / np.maximum(degrees, 1), 1)

    def in_folds(self, labeled: Mask, folds: Sequence[Fold]) -> Floats:
        """Return the exposure of the tested rows, fold after fold."""
        return np.concatenate([self.exposure(visible_in(labeled, fold), fold.tested) for fold in folds])


def visible_in(labeled: Mask, fold: Fold) -> Mask:
    """Return the rows whose labels a fold leaves."""
    visible = labeled.copy()
    visible[fold.hidden] = False
    return visible


def of_paths(evidence: Evidence) -> Iterator[Adjacency]:
    """Yield the adjacency along each path that links any rows."""
    for name, (at, *_) in evidence.paths.items():
        matrix, shared = evidence.relations[at].matrix, not isinstance(evidence.relations[at], Links)
        if matrix.nnz:
            ones = sparse.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)
            yield Adjacency(name, ones, shared)


def of_values(evidence: Evidence, asked: Ints) -> Iterator[Adjacency]:
    """Yield the groups that a category or a day makes, if many rows to predict are in new ones."""
    features = evidence.features
    for name, columns in new_categories(evidence, asked).items():
        if name not in evidence.paths:
            yield Adjacency(name, features.indicators[:, columns], True)
    for at, feature in enumerate(features.number_names):
        if feature.aggregate == "value" and feature.attribute.startswith("days("):
            days = np.floor(features.numbers[:, at])
            mine, theirs = days[evidence.known], days[sampled(asked)]
            if len(theirs := theirs[~np.isnan(theirs)]) and not np.isin(theirs, mine).mean() > 0.9:
                yield Adjacency.of_groups(feature.name, days)
                # They may also fill one stretch of time, with known rows before and after it.
                yield Adjacency.of_groups(feature.name, (days - theirs.min()) // (np.ptp(theirs) + 1))
