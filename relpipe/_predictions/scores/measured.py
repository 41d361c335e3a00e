"""What the known labels say of one run, whatever the kind of its target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_LEAST_SHIFT = 0.15  # in standard deviations, from which scored rows are unlike the run's
CLEARLY = 3.5  # standard errors, which chance seldom gives in any of the several things that are compared


class Tally(NamedTuple):
    """Some rows that a decision picked, of those that have a label."""

    rows: int
    hits: int
    by_chance: float  # the hits of as many rows that are picked at random


class Bin(NamedTuple):
    """Scored rows with similar probabilities."""

    probability: float
    right: float  # the share of them
    rows: int


@dataclass(frozen=True)
class Measured:
    """The scores of one run. One that its labels do not define is NaN."""

    found: int  # the rows that are still in their table
    due: int  # those whose label can be known by now
    scored: int
    score: float = math.nan
    baseline: float = math.nan
    standard_error: float = 0.0  # of a loss
    rows_worth: float = math.inf  # of a share: the number of rows whose plain share would vary as much
    coverage: float = math.nan
    bias: str | None = None  # how the scored rows differ from the others, if they clearly do
    accepted: Tally | None = None
    flagged: Tally | None = None
    bins: Sequence[Bin] = ()


def is_selected(scored: int, due: int, mean_of_scored: float, mean: float, variance: float) -> bool:
    """Return whether a value of the predictions is clearly another in the scored rows than in all that are due."""
    if not (0 < scored < due and variance > 0):
        return False
    shift = abs(mean_of_scored - mean) / math.sqrt(variance)
    return shift >= _LEAST_SHIFT and shift * math.sqrt(scored / (1 - scored / due)) >= CLEARLY
