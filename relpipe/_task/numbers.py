"""The target type of regression. A prediction is a row that starts with the number, and may go on with its bounds."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relpipe._core.evidence import HIDDEN, Floats, Ints, Values
from relpipe._core.names import in_figures
from relpipe._task.metrics import METRICS, weighted_quantile

_RANGES = 5


@dataclass(frozen=True)
class NumberTarget:
    """The `TargetType` of numbers.

    Whatever needs classes, such as a stratified fold or a contingency table, takes the quintiles of the known values.
    """

    classes: tuple[str, ...]  # the ranges, in words
    starts: tuple[float, ...]  # the lowest known value of each

    @classmethod
    def of(cls, values: Floats) -> NumberTarget:
        """Cut known values into ranges of about equal size. Equal values are never parted."""
        if not len(values):
            return cls(("any",), (0.0,))
        distinct, counts = np.unique(values, return_counts=True)
        quintile = _RANGES * (np.cumsum(counts) - counts / 2) // len(values)
        firsts = np.flatnonzero(np.diff(quintile, prepend=-1)).tolist()
        ends = [(distinct[first], distinct[after - 1]) for first, after in itertools.pairwise([*firsts, len(distinct)])]
        for digits in range(4, 18):
            names = [
                " to ".join(dict.fromkeys(f"{end:.{max(digits, len(f'{end:.0f}'))}g}" for end in it)) for it in ends
            ]
            if len(set(names)) == len(names):
                break
        return cls(tuple(names), tuple(float(low) for low, _ in ends))

    def ranges_of(self, values: Floats) -> Ints:
        """Return the number of each value's range, or HIDDEN for NaN."""
        return np.where(np.isnan(values), HIDDEN, np.searchsorted(self.starts[1:], values, side="right"))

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
        return np.array([value]), in_figures(float(value))

    def column_names(self) -> list[str]:
        return ["prediction", "low", "high"]

    def columns(self, predictions: Floats) -> list[pd.Series[Any]]:
        return [pd.Series(column) for column in predictions.reshape(-1, 3).T]
