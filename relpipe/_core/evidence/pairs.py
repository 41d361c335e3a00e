"""What a recommender sees: which rows have had which items, and what else is known of both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.evidence.arrays import Floats, Ints, Mask
from relpipe._core.names import quoted

ALWAYS = float("-inf")  # the time of what has none
TODAY = float("inf")  # the cutoff of a question without time


@dataclass(frozen=True)
class TimedPairs:
    """Pairs of positions, in order, each with the time from which it is known. A pair may repeat."""

    name: str
    first: Ints
    second: Ints
    moments: Floats

    @cached_property
    def memo(self) -> dict[object, object]:
        """What has been computed from these pairs alone, which most cutoffs share."""
        return {}

    def known_by(self, cutoff: float) -> int:
        """Count those before a cutoff. Two cutoffs with the same count know the same ones."""
        return int(np.count_nonzero(self.moments < cutoff))

    def matrix(self, kept: Mask, shape: tuple[int, int]) -> sparse.csr_array:
        """Return some of the pairs as a matrix of ones."""
        ones = np.ones(np.count_nonzero(kept), np.float32)
        matrix = sparse.csr_array((ones, (self.first[kept], self.second[kept])), shape)
        matrix.data[:] = 1
        return matrix


class TimedNumbers(NamedTuple):
    """The values of one column that each position reaches."""

    positions: Ints
    values: Floats
    moments: Floats


class Token(NamedTuple):
    """One category or word of a column."""

    attribute: str
    value: str
    is_part: bool = False  # of a text or a list

    def __str__(self) -> str:
        return f"{quoted(self.value)} in {self.attribute}" if self.is_part else f"{self.attribute} {quoted(self.value)}"


@dataclass(frozen=True)
class Side:
    """The rows or the items, in the order of their keys."""

    since: Floats  # NaN for one that has no time of its own
    tokens: TimedPairs  # each position with a place in `vocabulary`
    vocabulary: Sequence[Token] = ()
    numbers: Mapping[str, TimedNumbers] = field(default_factory=dict)
    links: Sequence[TimedPairs] = ()  # among themselves, each in both directions

    @property
    def count(self) -> int:
        return len(self.since)


@dataclass(frozen=True)
class PairEvidence:
    """All that a recommender may learn from. Nothing in it is from its first cutoff on."""

    rows: Side
    items: Side
    events: TimedPairs  # each row with an item
    occasions: Ints  # of each event: the number of its time among those of its row, from 1
    amounts: Mapping[str, Floats]  # of each event, by column
    others: Sequence[TimedPairs]  # further ways in which rows meet items
    is_offered: Mask  # of each item
    cutoffs: Sequence[float]  # that of the question, and then earlier ones, the latest first
    ends: Sequence[float]  # of the window after each
    is_active: Sequence[Mask]  # at each, of each row. These are learned from
    is_asked: Sequence[Mask]  # those of them that meet any filter
    only_new: bool  # whether a pair that exists is never listed
    are_rows: bool  # whether the items are the rows themselves
    is_mutual: bool  # whether each pair then counts for both of its ends
    is_own: Mask  # of each row. The others are here only as their neighbors, and may lack events
    parts: int  # into which all rows are divided, of which this is one

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.count, self.items.count

    @property
    def asked_in_all(self) -> int:
        """About how many rows of all parts are asked about."""
        return self.parts * int(np.count_nonzero(self.is_asked[0]))

    @property
    def has_time(self) -> bool:
        return self.cutoffs[0] != TODAY

    @property
    def window(self) -> float:
        """The days that a forecast covers."""
        return self.ends[0] - self.cutoffs[0]
