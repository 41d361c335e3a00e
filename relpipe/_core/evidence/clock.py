"""What is known of rows whose blank means "not yet": how long each took, or how long it has waited so far."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence.arrays import Cached, Floats, Ints, Mask

# The columns of a clock's facts.
EARLIEST = 0  # the least duration that a row can have if it is still open at the end of the data
ANCHOR = 1  # the duration from which an outcome counts, such as that until a promised date
START = 2  # in days since 1970
FACT_COUNT = 3


@dataclass(frozen=True)
class Readout:
    """An outcome as a function of how far a row's duration goes past its anchor.

    A number is interpolated between the knots. A class changes at each of them, so there is one more of the `values`.
    """

    knots: Floats
    values: Floats

    @property
    def gives_classes(self) -> bool:
        return len(self.values) > len(self.knots)

    def of(self, excess: Floats) -> Floats:
        if self.gives_classes:
            return np.asarray(self.values[np.searchsorted(self.knots, excess)].astype(int))
        middle = len(self.knots) // 2
        slope = (self.values[-1] - self.values[middle - 1]) / (self.knots[-1] - self.knots[middle - 1])
        return np.asarray(np.interp(excess, self.knots, self.values) + slope * np.maximum(excess - self.knots[-1], 0))


@dataclass(frozen=True)
class Dial:
    """How the durations of all rows are read."""

    step: float = 0.0  # between possible durations, which is 1 for whole numbers and else 0
    unit: float = 1.0  # of the durations, in days
    end: float = 0.0  # of the data, in days since 1970
    readout: Readout | None = None  # None where the duration itself is the target


@dataclass(frozen=True)
class Clock(Cached):
    """The durations of some rows, of which the open ones are right-censored."""

    durations: Floats  # NaN for an open row
    facts: Floats  # (rows, FACT_COUNT)
    dial: Dial

    @property
    def is_open(self) -> Mask:
        return np.isnan(self.durations)

    @property
    def earliest(self) -> Floats:
        return self.facts[:, EARLIEST]

    def among(self, rows: Ints) -> Clock:
        return Clock(self.durations[rows], self.facts[rows], self.dial)

    def earlier(self, by: float) -> tuple[Ints, Clock]:
        """Return the rows that had begun some time before the end of the data, and their clock as it was then."""
        rows = np.flatnonzero(self.earliest > by)
        facts = self.facts[rows]
        facts[:, EARLIEST] -= by
        durations = np.where(self.durations[rows] < facts[:, EARLIEST], self.durations[rows], np.nan)
        return rows, Clock(durations, facts, replace(self.dial, end=self.dial.end - by * self.dial.unit))
