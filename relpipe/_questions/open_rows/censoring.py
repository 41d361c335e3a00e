"""Whether some values are durations that are right-censored at the end of the data, and in which unit.

Two things must hold. Recent rows lack the long values, which would lie past the end of the data. And the rows are
blank about as often as durations outlast their age.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Mask
from relpipe._core.evidence.survival_curve import SurvivalCurve
from relpipe._core.names import words
from relpipe._questions.open_rows.waiting import end_of_data

UNITS = {
    "days": 1.0,
    "seconds": 1 / 86_400,
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "working days": 7 / 5,
    "weeks": 7.0,
    "months": 365.25 / 12,
    "years": 365.25,
}

_FEWEST_ENDED = 30
_FEWEST_OPEN = 3
_MOST_NEGATIVE = 0.02  # of the durations
_FEWEST_CUT_OFF = 4.0  # known rows that would lie past the end by chance, from which it is no chance that none does
_FEWEST_IF_NAMED = 1.0  # the same, where the column is named after that very unit
_COST_OF_A_STRAY = 3.0  # in such rows
_LEAST_GAIN = 5.0  # in log-likelihood, of the blanks given their ages
_SHARE_OF_BEST_GAIN = 0.6  # which any rate of blanks that falls with age could have
_GAIN_BY_CHANCE = 3.0  # of that best rate
_MOST_PAIRED = 800  # rows
_STEEPEST_FALL = 4.0  # of the logarithm of the values, from the oldest row to the newest
_HALVINGS = 10
_SUREST = 1e-3  # no row is surer than this to be open or not


class Censoring(NamedTuple):
    """A reading of some values as censored durations."""

    unit: str
    end: float
    has_whole_days: bool
    gain: float


def find_censoring(starts: Floats, values: Floats, name: str | None) -> Censoring | None:
    """Return the likeliest reading, if any holds. Without a column's `name`, the values are days between two dates."""
    is_open = np.isnan(values)
    known = values[~is_open]
    if len(known) < _FEWEST_ENDED or is_open.sum() < _FEWEST_OPEN or np.mean(known < 0) > _MOST_NEGATIVE:
        return None
    if starts[is_open].mean() <= starts[~is_open].mean():
        return None
    is_sure = name is None
    if (
        not is_sure and starts[is_open].min() >= starts[~is_open].max()
    ):  # all of the latest rows are blank, and no other
        return None
    readings = [_read_in(unit, starts, values, is_open) for unit in (["days"] if is_sure else UNITS)]
    for reading in sorted(readings, key=lambda reading: -reading.gain):
        if (
            reading.gain < _LEAST_GAIN
            or reading.gain < _SHARE_OF_BEST_GAIN * _best_gain(starts, is_open) - _GAIN_BY_CHANCE
        ):
            return None
        limits = (reading.end - starts[~is_open]) / UNITS[reading.unit]
        fewest = _FEWEST_IF_NAMED if {reading.unit, reading.unit[:-1]} & set(words(name or "")) else _FEWEST_CUT_OFF
        if is_sure or all(_cut_off(*pair) >= fewest for pair in _with_and_without_trend(known, limits)):
            return reading
    return None


def _read_in(unit: str, starts: Floats, values: Floats, is_open: Mask) -> Censoring:
    days = UNITS[unit]
    known = values[~is_open]
    ends = starts[~is_open] + known * days
    end = end_of_data(np.r_[starts, ends], len(starts) + len(ends))
    has_whole_days = days == 1 and not np.any(starts % 1) and not np.any(known % 1)
    earliest = (end - starts) / days + has_whole_days
    chances = SurvivalCurve.of(np.where(is_open, earliest, values), is_open).reaching(earliest)
    return Censoring(unit, end, has_whole_days, _gain(chances, is_open))


def _cut_off(values: Floats, limits: Floats) -> float:
    """Return how many rows would pass their limits, if their values had nothing to do with those."""
    longer = len(values) - np.searchsorted(np.sort(values), limits, side="right")
    return float(longer.sum() / len(values) - _COST_OF_A_STRAY * np.count_nonzero(values > limits * (1 + 1e-9)))


def _with_and_without_trend(values: Floats, limits: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield some values with their limits, and then both without any fall over time, which would also look like one.

    That fall is the one which leaves no rank correlation among the pairs that could have had each other's values
    (Tsai, "Testing the assumption of independence of truncation time and failure time").
    """
    yield values, limits
    ages = (limits - limits.min()) / np.ptp(limits)
    rows = np.linspace(0, len(values) - 1, min(len(values), _MOST_PAIRED)).astype(int)
    is_older = ages[rows, None] > ages[rows]
    low, high = 0.0, _STEEPEST_FALL
    for _ in range(_HALVINGS):
        fall = (low + high) / 2
        sizes, bounds = (each[rows] * np.exp(-fall * ages[rows]) for each in (values, limits))
        are_comparable = is_older & (sizes[:, None] <= bounds) & (sizes <= bounds[:, None])
        low, high = (fall, high) if np.sign(sizes[:, None] - sizes)[are_comparable].sum() > 0 else (low, fall)
    yield values * np.exp(-low * ages), limits * np.exp(-low * ages)


def _best_gain(starts: Floats, is_open: Mask) -> float:
    from sklearn.isotonic import IsotonicRegression

    return _gain(IsotonicRegression().fit_transform(starts, is_open.astype(float)), is_open)


def _gain(chances: Floats, is_open: Mask) -> float:
    """Return how much likelier the blanks are with these chances than with the same one for all rows."""

    def log_likelihood(of_open: Floats) -> float:
        return float(np.log(np.clip(np.where(is_open, of_open, 1 - of_open), _SUREST, 1)).sum())

    return log_likelihood(chances) - log_likelihood(np.full(len(is_open), is_open.mean()))
