"""Whether some values are durations that are right-censored at the end of the data, and in which unit.

Two things must hold. Recent rows lack the long values, which would lie past the end of the data. And the rows are
blank about as often as durations outlast their age.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Mask
from relpipe._core.evidence.survival_curve import SurvivalCurve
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
_COST_OF_A_STRAY = 3.0  # in such rows
_LEAST_GAIN = 5.0  # in log-likelihood, of the blanks given their ages
_SHARE_OF_BEST_GAIN = 0.6  # which any rate of blanks that falls with age could have
_GAIN_BY_CHANCE = 3.0  # of that best rate
_SUREST = 1e-3  # no row is surer than this to be open or not


class Censoring(NamedTuple):
    """A reading of some values as censored durations."""

    unit: str
    end: float
    has_whole_days: bool
    cut_off: float  # the known rows that would have lain past the end, had their values nothing to do with it
    gain: float


def find_censoring(starts: Floats, values: Floats, units: Sequence[str]) -> Censoring | None:
    """Return the likeliest reading, if any holds. With one unit, the values are known to be durations."""
    is_open = np.isnan(values)
    known = values[~is_open]
    if len(known) < _FEWEST_ENDED or is_open.sum() < _FEWEST_OPEN or np.mean(known < 0) > _MOST_NEGATIVE:
        return None
    if starts[is_open].mean() <= starts[~is_open].mean():
        return None
    readings = [_read_in(unit, starts, values, is_open) for unit in units]
    if len(units) > 1:
        readings = [reading for reading in readings if reading.cut_off >= _FEWEST_CUT_OFF]
    readings = [reading for reading in readings if reading.gain >= _LEAST_GAIN]
    if not readings:
        return None
    best = max(readings, key=lambda reading: reading.gain)
    return best if best.gain >= _SHARE_OF_BEST_GAIN * _best_gain(starts, is_open) - _GAIN_BY_CHANCE else None


def _read_in(unit: str, starts: Floats, values: Floats, is_open: Mask) -> Censoring:
    days = UNITS[unit]
    known = values[~is_open]
    ends = starts[~is_open] + known * days
    end = end_of_data(np.r_[starts, ends], len(starts) + len(ends))
    has_whole_days = days == 1 and not np.any(starts % 1) and not np.any(known % 1)
    earliest = (end - starts) / days + has_whole_days
    longer = len(known) - np.searchsorted(np.sort(known), (end - starts[~is_open]) / days, side="right")
    cut_off = longer.sum() / len(known) - _COST_OF_A_STRAY * np.count_nonzero(ends > end)
    chances = SurvivalCurve.of(np.where(is_open, earliest, values), is_open).reaching(earliest)
    return Censoring(unit, end, has_whole_days, float(cut_off), _gain(chances, is_open))


def _best_gain(starts: Floats, is_open: Mask) -> float:
    from sklearn.isotonic import IsotonicRegression

    return _gain(IsotonicRegression().fit_transform(starts, is_open.astype(float)), is_open)


def _gain(chances: Floats, is_open: Mask) -> float:
    """Return how much likelier the blanks are with these chances than with the same one for all rows."""

    def log_likelihood(of_open: Floats) -> float:
        return float(np.log(np.clip(np.where(is_open, of_open, 1 - of_open), _SUREST, 1)).sum())

    return log_likelihood(chances) - log_likelihood(np.full(len(is_open), is_open.mean()))
