"""What a method sees: features, the relations between rows, and the visible labels. No connection, no truth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import sparse

from relpipe._logic import Logic

Floats = npt.NDArray[np.floating[Any]]
Ints = npt.NDArray[np.integer[Any]]

HIDDEN = -1
# A total is a difference of sums, so "nothing" can come out as a few units in the last place.
NOTHING = 1e-9


class Feature(NamedTuple):
    name: str
    path: str
    attribute: str  # the column that it was made from, with its path
    aggregate: str  # value, equals, null, rows, exists, count, mode, sum, avg, min or max
    category: str | None = None
    own: bool = True  # whether the column is in the target table


@dataclass(frozen=True)
class Features:
    """Content, in two blocks: dense numbers, NaN where unknown, and sparse indicators and counts."""

    numbers: Floats
    number_names: tuple[Feature, ...]
    marks: sparse.csr_array
    mark_names: tuple[Feature, ...]

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints) -> Features:
        return replace(self, numbers=self.numbers[rows], marks=self.marks[rows])


@dataclass(frozen=True)
class Links:
    """A direct path whose pairs are listed. Row i of the matrix holds the weights of the neighbors of i."""

    name: str
    matrix: sparse.csr_array
    direction: Literal["forward", "backward", "both"] = "both"
    direct: bool = True

    def totals(self, beliefs: Floats) -> Floats:
        """For each row, the weighted sum of its neighbors' beliefs."""
        return np.asarray(self.matrix @ beliefs)

    def among(self, rows: Ints) -> Links:
        return replace(self, matrix=self.matrix[rows][:, rows])


class Slots(NamedTuple):
    """The distinct times of each entity's members, numbered in one run for each entity."""

    of_membership: Ints
    first_of_entity: Ints  # with a last entry for the number of slots


@dataclass(frozen=True)
class Memberships:
    """Rows linked through shared entities, as a rows by entities matrix, so that no pair is ever listed.

    Two rows are linked once for each entity that they share, with the product of their weights.
    With `times`, a row sees only strictly earlier members.
    """

    name: str
    matrix: sparse.csr_array
    direct: bool = False
    times: Floats | None = None

    def totals(self, beliefs: Floats) -> Floats:
        """For each row, the weighted sum of its neighbors' beliefs."""
        if self.times is None:
            totals = self.matrix @ (self.matrix.T @ beliefs) - self._own_weight[:, None] * beliefs
        else:
            slot, first = self.slots
            by_slot = sparse.csr_array((self.matrix.data, slot, self.matrix.indptr), (len(beliefs), first[-1]))
            at_slot = by_slot.T @ beliefs
            before = np.cumsum(at_slot, axis=0) - at_slot
            totals = by_slot @ (before - before[np.repeat(first[:-1], np.diff(first))])
        return np.where(totals > NOTHING, totals, 0.0)

    def among(self, rows: Ints) -> Memberships:
        return replace(self, matrix=self.matrix[rows], times=None if self.times is None else self.times[rows])

    @cached_property
    def slots(self) -> Slots:
        rows, entities = self.matrix.shape
        if self.times is None:
            return Slots(self.matrix.indices, np.arange(entities + 1))
        rank = np.unique(self.times, return_inverse=True)[1]
        codes = self.matrix.indices.astype(np.int64) * rows + np.repeat(rank, np.diff(self.matrix.indptr))
        used, slot = np.unique(codes, return_inverse=True)
        return Slots(slot, np.searchsorted(used, np.arange(entities + 1) * rows))

    @cached_property
    def _own_weight(self) -> Floats:
        return np.asarray(self.matrix.power(2).sum(axis=1))


Relation = Links | Memberships


@dataclass(frozen=True)
class Evidence:
    """Rows are in key order. `labels` holds a class number, or HIDDEN."""

    features: Features
    relations: tuple[Relation, ...]
    labels: Ints
    classes: tuple[str, ...]
    logic: Logic | None = None  # grounded only for mln

    @cached_property
    def known(self) -> Ints:
        return np.flatnonzero(self.labels != HIDDEN)

    @cached_property
    def hidden(self) -> Ints:
        return np.flatnonzero(self.labels == HIDDEN)

    @cached_property
    def prior(self) -> Floats:
        """The share of each class among the known rows."""
        return np.bincount(self.labels[self.known], minlength=len(self.classes)) / len(self.known)

    def one_hot(self, labels: Ints | None = None) -> Floats:
        """A row for each label, all zeros where it is hidden."""
        labels = self.labels if labels is None else labels
        return np.asarray(labels[:, None] == np.arange(len(self.classes)), dtype=np.float64)

    def hiding(self, rows: Ints) -> Evidence:
        labels = self.labels.copy()
        labels[rows] = HIDDEN
        return replace(self, labels=labels)
