"""Ground clauses of Markov logic, as arrays. Each literal says that a row has, or does not have, a class."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
ABSENT = -1


@dataclass(frozen=True)
class Rules:
    """The rules and limits that, together with the data, decide how a task is grounded."""

    text: str | None  # None generates the rules from the schema
    file: str
    bins: Sequence[tuple[str, str, float]]  # each range of a number: its feature, its own name and its lowest value
    hops: int
    max_groundings: int
    selects: bool  # whether some features will be dropped


class Template(NamedTuple):
    """A formula, with one weight for each combination of values of its + variables."""

    text: str  # with a numbered placeholder for each + variable
    constants: Sequence[tuple[str, ...]]
    weight: float | None  # None is learned; infinity makes the formula a hard constraint
    paths: frozenset[str] = frozenset()  # those that it names with `linked`
    features: Sequence[str | None] = ()  # for each weight, the one that it reads with `has_feature`


@dataclass(frozen=True)
class Clauses:
    """Ground clauses as arrays of (clauses, literals). A shorter clause is padded with the row ABSENT."""

    rows: Array
    classes: Array
    positive: Array
    weight: Array  # the number of each clause's weight
    count: Array  # how many times that weight it carries

    @classmethod
    def stack(cls, blocks: Sequence[Clauses]) -> Clauses:
        """Concatenate blocks of clauses, padding them to the same width."""
        width = max((block.rows.shape[1] for block in blocks), default=1)

        def joined(name: str, dtype: type, fill: int) -> Array:
            parts = [getattr(block, name).astype(dtype) for block in blocks]
            padded = (np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=fill) for part in parts)
            return np.vstack([np.zeros((0, width), dtype), *padded])

        return cls(
            joined("rows", np.int32, ABSENT),
            joined("classes", np.int32, 0),
            joined("positive", np.bool_, 0),
            np.concatenate([np.zeros(0, np.int32), *(block.weight for block in blocks)], dtype=np.int32),
            np.concatenate([np.zeros(0), *(block.count for block in blocks)]),
        )

    def take(self, which: Array) -> Clauses:
        return Clauses(*(array[which] for array in vars(self).values()))

    def true_literals(self, labels: Array) -> Array:
        """Return a (clauses, literals) mask of the literals that these labels make true."""
        return np.asarray((self.rows != ABSENT) & ((labels[self.rows] == self.classes) == self.positive))

    def simplified(self) -> Clauses:
        """Drop tautologies and redundant literals, using the fact that a row has exactly one class.

        Afterward a row has, in any clause, either one negative literal or only positive ones.
        """
        rows, always = self.rows.copy(), np.zeros(len(self.rows), bool)
        for a, b in itertools.permutations(range(rows.shape[1]), 2):
            together = (rows[:, a] == rows[:, b]) & (rows[:, a] != ABSENT)
            same, first, second = self.classes[:, a] == self.classes[:, b], self.positive[:, a], self.positive[:, b]
            always |= together & ~first & (same == second)
            rows[together & np.where(same, first == second, ~first & second), b] = ABSENT
        return replace(self, rows=rows).take(~always)

    def renumbered(self, places: Array) -> Clauses:
        """Renumber the rows. `places` has each row's new number, or ABSENT to drop its literals."""
        return replace(self, rows=np.where(self.rows == ABSENT, ABSENT, places[self.rows]).astype(np.int32))


def places_of(rows: Array, among: int) -> Array:
    """Return, for each of `among` rows, its position in `rows`, or ABSENT."""
    places = np.full(among, ABSENT, dtype=np.int32)
    places[rows] = np.arange(len(rows))
    return places


@dataclass(frozen=True)
class Logic:
    """A task's formulas and their ground clauses."""

    templates: Sequence[Template]
    listed: Clauses
    # By the place of a relation: clauses of two literals, without rows, that hold for every pair that shares an entity.
    lifted: Mapping[int, Clauses]
    generated: bool  # whether the rules came from the schema

    def among(self, rows: Array, of: int) -> Logic:
        """Keep the clauses that mention only these rows, renumbered. `of` is the present number of rows."""
        listed = self.listed.renumbered(places_of(rows, of))
        return replace(self, listed=listed.take(((listed.rows == ABSENT) == (self.listed.rows == ABSENT)).all(axis=1)))

    def only(self, features: Sequence[str], paths: Sequence[str], places: Sequence[int]) -> Logic:
        """Drop the clauses that read other features or paths. `places` has the kept relations' old positions."""
        readable = {None, *features}
        kept = [
            template.paths.issubset(paths) and feature in readable
            for template in self.templates
            for feature in template.features or [None] * len(template.constants)
        ]
        lifted = {new: self.lifted[old] for new, old in enumerate(places) if old in self.lifted}
        return replace(self, listed=self.listed.take(np.array(kept, bool)[self.listed.weight]), lifted=lifted)
