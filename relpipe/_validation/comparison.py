"""Whether one way of predicting is better than another by more than luck, and by how much."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Mask, TargetType, Values
from relpipe._targets.metrics import METRICS
from relpipe._validation.validated import Validated, jackknife, on_common_rows, score

# How many standard errors a gain must reach. The more candidates luck can pick from, the more it takes.
LIKELY = 1.0  # for one candidate that is expected to help, and does little harm if it does not
CLEAR = 2.0  # for a candidate against one that is simpler or safer
SURE = 3.0  # for one of many, such as every path of a schema

_ERRORS_OF_95_PERCENT = 1.96
_ROUNDING = 1e-9


def beats_luck(gains: Floats, standard_errors: float) -> bool:
    """Return whether independent gains add up to more than so many standard errors.

    By luck alone each gain would as likely be a loss, so the standard error of their sum is their Euclidean norm.
    """
    return bool(gains.sum() > standard_errors * np.linalg.norm(gains) + _ROUNDING)


def has_lower_loss(
    losses: Callable[[Values, Floats], Floats], challenger: Validated, incumbent: Validated, standard_errors: float
) -> bool:
    """Return whether the challenger's predictions of the same rows have lower losses, by more than luck."""
    gains = losses(incumbent.truth, incumbent.predictions) - losses(challenger.truth, challenger.predictions)
    return beats_luck(incumbent.by_cluster(gains), standard_errors)


class ScoreGain(NamedTuple):
    """How much better one run scores than another. It is positive if it is better, also in a loss."""

    estimate: float
    low: float  # of the 95% interval
    high: float
    before: float  # the two scores
    after: float

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / (2 * _ERRORS_OF_95_PERCENT)


def score_gain(target: TargetType, metric: str, before: Validated, after: Validated) -> ScoreGain | None:
    """Compare two runs on the same folds. Return None if their rows do not define the metric."""
    before, after = on_common_rows(before, after)
    if not len(before.truth) or np.isnan(score(target, metric, before)):
        return None

    def gain(rows: Mask | None = None) -> float:
        return METRICS[metric].gain(score(target, metric, after, rows), score(target, metric, before, rows))

    estimate = gain()
    if metric == "accuracy":
        changes = target.errors(before.truth, before.predictions) - target.errors(after.truth, after.predictions)
        low, high = _paired_proportions(before, changes)
    else:
        margin = _ERRORS_OF_95_PERCENT * float(np.sqrt(jackknife(before, gain)))
        low = estimate - margin
        high = estimate + margin
    return ScoreGain(estimate, low, high, score(target, metric, before), score(target, metric, after))


def _paired_proportions(held_out: Validated, changes: Floats) -> tuple[float, float]:
    """Return Agresti and Min's 95% interval of a gain in accuracy, which stays honest when few rows differ.

    `changes` is 1 for a row that became right, -1 for one that became wrong, and 0 for the others.
    """
    deviations = changes - held_out.mean(changes)
    rows = float(len(changes))
    if variance_of_a_row := held_out.mean(np.square(deviations)):  # weights and clusters make the rows worth fewer
        variance_of_the_sum = max(np.square(held_out.by_cluster(deviations)).sum(), _ROUNDING)
        rows = min(variance_of_a_row * held_out.weights.sum() ** 2 / variance_of_the_sum, rows)
    wins = rows * held_out.mean(changes > 0) + 0.5
    losses = rows * held_out.mean(changes < 0) + 0.5
    center = (wins - losses) / (rows + 2)
    margin = _ERRORS_OF_95_PERCENT * np.sqrt(wins + losses - (wins - losses) ** 2 / (rows + 2)) / (rows + 2)
    return float(max(center - margin, -1)), float(min(center + margin, 1))
