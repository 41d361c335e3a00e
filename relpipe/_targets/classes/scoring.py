"""The scoring of classes. A prediction is a row of class probabilities."""

from __future__ import annotations

import numpy as np
import pandas as pd

from relpipe._core.evidence import Answer, Floats, Ints, Objective, Values
from relpipe._core.names import quoted
from relpipe._targets.metrics import F1_PREFIX, METRICS, f1_by_class


class ClassScoring:
    """The `TargetType` of classes."""

    is_continuous = False
    plain_metric = "accuracy"

    def __init__(self, table: pd.DataFrame) -> None:
        """`table` has a row for each class, with its `label` as text.

        It may also have each one's `name`, its number of `members`, and whether the user said that it `is_positive`.
        """
        self.classes = tuple(table["label"])
        self._names = tuple(table.get("name", table["label"]))
        sizes = np.asarray(table.get("members", np.zeros(len(table))), float)  # a caller's classes have none
        self.shares: Floats | None = sizes / sizes.sum() if sizes.any() else None
        self.is_positive_named = "is_positive" in table
        self.positive = int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None
        if self.is_positive_named:
            self.positive = int(np.argmax(table["is_positive"]))

    @property
    def objective(self) -> Objective:
        return "classes"

    @property
    def output_count(self) -> int:
        return len(self.classes)

    @property
    def prediction_width(self) -> int:
        return len(self.classes)

    def metric_of_gains(self, metric: str) -> str:
        return metric

    def classes_of(self, truth: Values) -> Ints:
        return truth

    def predicted_classes(self, predictions: Floats) -> Ints:
        return np.asarray(predictions.argmax(axis=1))

    def drawn_classes(self, predictions: Floats, random: np.random.Generator) -> Ints:
        draws = random.random((len(predictions), 1))
        return np.asarray((predictions.cumsum(axis=1)[:, :-1] < draws).sum(axis=1))

    def errors(self, truth: Values, predictions: Floats) -> Floats:
        """Return 1 where the likeliest class is wrong, and 0 elsewhere."""
        return np.asarray(predictions.argmax(axis=1) != truth, dtype=float)

    def losses(self, truth: Values, predictions: Floats) -> Floats:
        """Return the Brier score of each row."""
        return np.asarray(np.square(predictions - np.eye(len(self.classes))[truth]).sum(axis=1))

    def score(self, metric: str, truth: Values, predictions: Floats, weights: Floats) -> float:
        return METRICS[metric].score(truth, predictions, weights, self.positive)

    def scores(self, truth: Values, predictions: Floats, weights: Floats) -> dict[str, float]:
        """Return accuracy, log loss and each class's F1. A fold with the positive class and another is also ranked."""
        metrics = ["accuracy", "log-loss"]
        if self.positive is not None and 0 < np.mean(truth == self.positive) < 1:
            metrics += ["roc-auc", "average-precision"]
        scores = {metric.replace("-", "_"): self.score(metric, truth, predictions, weights) for metric in metrics}
        return scores | {f"{F1_PREFIX}{number}": f1 for number, f1 in f1_by_class(truth, predictions, weights).items()}

    def best_constant(self, metric: str, truth: Values, weights: Floats) -> tuple[Floats, str]:
        shares = np.bincount(truth, weights, len(self.classes)) / weights.sum()
        return shares, quoted(self._names[int(shares.argmax())])

    def calibrated_apart(self, truth: Values, predictions: Floats, weights: Floats, parts: Ints) -> Floats:
        return predictions

    def certainty(self, predictions: Floats) -> Floats:
        return np.asarray(predictions.max(axis=1))

    def plausibility(self, truth: Values, predictions: Floats) -> Floats:
        """Return the probability of each row's own class."""
        return predictions[np.arange(len(truth)), truth]

    def answer(self, prediction: Floats) -> Answer:
        first, second = np.argsort(-prediction, kind="stable")[:2]
        return Answer(self.classes[first], float(prediction[first]), self.classes[second], float(prediction[second]))
