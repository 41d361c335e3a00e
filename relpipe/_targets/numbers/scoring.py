"""The scoring of numbers. A prediction is a row that starts with the number, and may go on with its bounds."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import HIDDEN, Answer, Floats, Ints, Objective, Values
from relpipe._core.names import in_figures
from relpipe._targets.metrics import METRICS, weighted_quantile

_RANGES = 5
_FEWEST_DIGITS = 4  # in the name of a range
_DIGITS_OF_A_DOUBLE = 17
_WIDTH_OF_AN_INTERVAL = 3.3  # in standard deviations, at the usual coverage of nine tenths
_LEAST_REACH = 1e-12  # of an interval, so that one without any width divides nothing by zero


@dataclass(frozen=True)
class NumberScoring:
    """The `TargetType` of numbers.

    Whatever needs classes, such as a stratified fold or a contingency table, takes the quintiles of the known values.
    """

    classes: tuple[str, ...]  # the ranges, in words
    starts: tuple[float, ...]  # the lowest known value of each
    is_continuous = True
    plain_metric = "r2"
    positive = None
    is_positive_named = False
    shares = None

    @classmethod
    def of(cls, values: Floats) -> NumberScoring:
        """Cut known values into ranges of about equal size. Equal values are never parted."""
        if not len(values):
            return cls(("any",), (0.0,))
        distinct, counts = np.unique(values, return_counts=True)
        quintile = _RANGES * (np.cumsum(counts) - counts / 2) // len(values)
        firsts = np.flatnonzero(np.diff(quintile, prepend=-1)).tolist()
        bounds = [
            (distinct[first], distinct[after - 1]) for first, after in itertools.pairwise([*firsts, len(distinct)])
        ]
        return cls(cls.name_ranges(bounds), tuple(float(low) for low, _ in bounds))

    @classmethod
    def spell(cls, value: float, digits: int = 3) -> str:
        """Write a value for a person, in about so many digits."""
        return in_figures(value, digits)

    @classmethod
    def name_ranges(cls, bounds: list[tuple[float, float]]) -> tuple[str, ...]:
        """Name each range by its bounds, in the fewest digits that tell all ranges apart."""
        for digits in range(_FEWEST_DIGITS, _DIGITS_OF_A_DOUBLE + 1):
            names = tuple(_name_of_range(low, high, digits) for low, high in bounds)
            if len(set(names)) == len(names):
                break
        return names

    @property
    def objective(self) -> Objective:
        return "numbers"

    @property
    def output_count(self) -> int:
        return 1

    @property
    def prediction_width(self) -> int:
        return 3

    def metric_of_gains(self, metric: str) -> str:
        return "r2"

    def classes_of(self, truth: Values) -> Ints:
        """Return the number of each value's range, or HIDDEN for NaN."""
        return np.where(np.isnan(truth), HIDDEN, np.searchsorted(self.starts[1:], truth, side="right"))

    def predicted_classes(self, predictions: Floats) -> Ints:
        return self.classes_of(predictions[:, 0])

    def drawn_classes(self, predictions: Floats, random: np.random.Generator) -> Ints:
        middle, low, high = predictions.T
        return self.classes_of(random.normal(middle, (high - low) / _WIDTH_OF_AN_INTERVAL))

    def errors(self, truth: Values, predictions: Floats) -> Floats:
        return np.asarray(np.abs(predictions[:, 0] - truth))

    def losses(self, truth: Values, predictions: Floats) -> Floats:
        return np.square(self.errors(truth, predictions))

    def score(self, metric: str, truth: Values, predictions: Floats, weights: Floats) -> float:
        return METRICS[metric].score(truth, predictions, weights, None)

    def scores(self, truth: Values, predictions: Floats, weights: Floats) -> dict[str, float]:
        """Return the three metrics, and the share of the rows whose interval holds the truth."""
        held = (predictions[:, 1] <= truth) & (truth <= predictions[:, 2])
        scores = {name: self.score(name, truth, predictions, weights) for name in ("rmse", "mae", "r2")}
        return scores | {"coverage": float(np.average(held, weights=weights))}

    def best_constant(self, metric: str, truth: Values, weights: Floats) -> tuple[Floats, str]:
        value = weighted_quantile(truth, weights, 0.5) if metric == "mae" else np.average(truth, weights=weights)
        return np.array([value]), self.spell(float(value))

    def calibrated_apart(self, truth: Values, predictions: Floats, weights: Floats, parts: Ints) -> Floats:
        """Stretch the intervals of each part anew, until those of the other parts hold as many rows as all did."""
        if len(np.unique(parts)) < 2:
            return predictions
        needed = np.abs(truth - predictions[:, 0]) / np.maximum(_reach_toward(truth, predictions), _LEAST_REACH)
        coverage = float(np.average(needed <= 1, weights=weights))
        stretched = predictions.astype(np.float64)
        for part in np.unique(parts):
            inside = parts == part
            stretch = weighted_quantile(needed[~inside], weights[~inside], coverage)
            stretched[inside, 1:] += (stretch - 1) * (stretched[inside, 1:] - predictions[inside, :1])
        return stretched

    def certainty(self, predictions: Floats) -> Floats:
        """Return the width of each interval, negated."""
        return np.asarray(predictions[:, 1] - predictions[:, 2])

    def plausibility(self, truth: Values, predictions: Floats) -> Floats:
        """Return how many times its interval's reach each value lies from its prediction, negated."""
        # A hundredth of a usual width keeps an interval without any from making every error infinite.
        least_reach = 0.01 * np.median(predictions[:, 2] - predictions[:, 1]) + 1e-300
        return np.asarray(-np.abs(truth - predictions[:, 0]) / (_reach_toward(truth, predictions) + least_reach))

    def answer(self, prediction: Floats) -> Answer:
        middle, low, high = prediction.tolist()
        return Answer(self.spell(middle, 4), low=low, high=high)


def _name_of_range(low: float, high: float, digits: int) -> str:
    """Return "1.5 to 20", or one number if both bounds read the same. No digit before the point is rounded away."""
    spelled = (f"{bound:.{max(digits, len(f'{bound:.0f}'))}g}" for bound in (low, high))
    return " to ".join(dict.fromkeys(spelled))


def _reach_toward(truth: Values, predictions: Floats) -> Floats:
    """Return how far each interval reaches from its prediction, on the side where the truth lies."""
    middle, low, high = predictions.T
    return np.asarray(np.where(truth > middle, high - middle, middle - low))
