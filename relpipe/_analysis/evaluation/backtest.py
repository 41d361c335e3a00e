"""A forecast's backtest: its score at each cutoff that was held out."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.durations import from_day, spelled
from relpipe._core.evidence import Floats, TargetType
from relpipe._validation.validated import Validated, score, with_best_constant

_MOST_CUTOFFS = 12


@dataclass(frozen=True)
class Cutoff:
    """How a method did on the examples of one date. A score that they do not define is NaN."""

    as_of: str
    rows: int
    score: float
    baseline: float


def backtest(target: TargetType, metric: str, held_out: Validated, times: Floats) -> list[Cutoff]:
    """Score the held-out examples of each of the latest dates. `times` has the day of every row of the evidence."""
    if not len(held_out.truth):
        return []
    days = times[held_out.rows]
    baseline, _ = with_best_constant(target, metric, held_out)
    cutoffs = []
    for day in np.unique(days)[-_MOST_CUTOFFS:].tolist():
        rows = days == day
        scores = score(target, metric, held_out, rows), score(target, metric, baseline, rows)
        cutoffs.append(Cutoff(spelled(from_day(day)), int(rows.sum()), *scores))
    return cutoffs
