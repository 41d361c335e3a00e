"""A forecast's backtest: its score at each cutoff that was held out."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe import _methods
from relpipe._core.durations import from_day, spelled
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.holdout import Validated
from relpipe._core.options import MethodOptions
from relpipe._task.expectation import score
from relpipe._task.folds import validation_folds

_MOST_CUTOFFS = 12


@dataclass(frozen=True)
class Cutoff:
    """How a method did on the examples of one date. A score that they do not define is NaN."""

    as_of: str
    rows: int
    score: float
    baseline: float


def backtest(
    evidence: Evidence, times: Floats, method: str, fitted: _methods.Fitted, options: MethodOptions
) -> list[Cutoff]:
    """Score the held-out examples that the stated estimate rests on, by their `times`, in order."""
    found = _methods.validated(fitted)
    if found is None:
        folds = validation_folds(evidence, options.seed)
        predictions = [
            np.zeros((0, len(evidence.classes))),
            *(_methods.held_out(method, evidence, it, options) for it in folds),
        ]
        found = Validated.of(evidence, folds, np.concatenate(predictions))
    if not len(found.truth):
        return []
    days, target = times[np.concatenate([fold.tested for fold in found.folds])], evidence.target
    constant = target.best_constant(options.metric, found.truth, found.weights)[0]
    plain = replace(found, predictions=np.tile(constant, (len(days), 1)))
    return [
        Cutoff(
            spelled(from_day(day)),
            int(np.sum(days == day)),
            *(score(target, options.metric, it, days == day) for it in (found, plain)),
        )
        for day in np.unique(days[found.weights > 0])[-_MOST_CUTOFFS:].tolist()
    ]
