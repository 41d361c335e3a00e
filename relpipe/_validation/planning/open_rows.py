"""The holdout of rows that wait: some earlier dates are replayed, each with the rows that were open then."""

import math

import numpy as np

from relpipe._core.durations import from_day, spelled
from relpipe._core.evidence import Floats
from relpipe._core.evidence.clock import Clock
from relpipe._core.evidence.folds import Fold, Holdout
from relpipe._core.names import counted

_SETBACKS = (1.0, 1.5, 2.0)  # how far back each date lies, as times the first
_MOSTLY_ENDED = 0.9  # the quantile of the known durations that the first date lies back
_FURTHEST = 0.2  # of the time that the data covers, for the same
_FEWEST_ENDED = 15  # rows to learn from at a date
_AGE_RANGES = 4
_MOST_WEIGHT = 4.0


def replayed_holdout(clock: Clock) -> Holdout:
    """Return a fold for each date, whose `after` says how far back it lies. It tests rows that may be open still."""
    still_open = clock.earliest[clock.is_open]
    mostly_ended = float(np.quantile(clock.durations[~clock.is_open], _MOSTLY_ENDED))
    first = min(mostly_ended, _FURTHEST * float(np.ptp(clock.earliest)))
    folds = []
    dates = []
    oldest = 0.0
    for setback in dict.fromkeys(math.ceil(first * it) if clock.dial.step else first * it for it in _SETBACKS):
        rows, then = clock.earlier(setback)
        if not then.is_open.any() or np.count_nonzero(~then.is_open) < _FEWEST_ENDED:
            continue
        hidden = np.setdiff1d(np.flatnonzero(~clock.is_open), rows[~then.is_open])
        weights = _weights_by_age(then.earliest[then.is_open], still_open)
        folds.append(Fold(hidden, rows[then.is_open], weights, after=float(setback)))
        dates.append(spelled(from_day(math.floor(then.dial.end))))
        oldest = max(oldest, then.earliest[then.is_open].max())
    if not folds:
        return Holdout()
    is_unseen = np.concatenate([clock.is_open[fold.tested] for fold in folds])
    reason = (
        f"Checked by replaying {counted(len(folds), 'earlier date')}, back to {dates[-1]}, with the rows open then."
    )
    if is_unseen.mean() >= 0.005:
        reason += f" {is_unseen.mean():.0%} of those are open still, and count as the model expects them to end."
    asked = len(still_open)
    # Nothing is known of rows that are older than any was then, and little of those that have not ended since.
    unmatched = float(max(np.mean(still_open > oldest) if asked else 0, is_unseen.mean()))
    return Holdout(
        "temporal",
        reason,
        tuple(folds),
        None,
        asked,
        asked or math.inf,
        unmatched,
        by_fold=True,
        unfinished=float(is_unseen.mean()),
    )


def _weights_by_age(then: Floats, today: Floats) -> Floats:
    """Weight the rows that were open then, so that they have waited about as long as today's."""
    if len(today) < 10 * _AGE_RANGES:
        return np.ones(len(then))
    edges = np.quantile(today, np.arange(1, _AGE_RANGES) / _AGE_RANGES)
    ranges = np.searchsorted(edges, then)
    wanted = np.bincount(np.searchsorted(edges, today), minlength=_AGE_RANGES) / len(today)
    found = np.bincount(ranges, minlength=_AGE_RANGES) / len(then)
    weights = np.clip(wanted[ranges] / found[ranges], 1 / _MOST_WEIGHT, _MOST_WEIGHT)
    return np.asarray(weights / weights.mean())
