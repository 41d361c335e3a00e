"""The target type of classification. A prediction is a row of class probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Ints

F1_PREFIX = "f1 of "  # before the number of each class that a fold holds or predicts
_LEAST_PROBABILITY = 1e-15  # a class that a fold never saw gets none, and its loss must stay finite


class ClassTarget:
    """The `TargetType` of classes."""

    def __init__(self, table: pd.DataFrame) -> None:
        """`table` has a row for each class: its `label` as text, its typed `value`, and its number of `members`."""
        self._table, self.classes = table, tuple(table["label"])

    def errors(self, truth: Ints, predictions: Floats) -> Floats:
        """Return 1 where the likeliest class is wrong, and 0 elsewhere."""
        return np.asarray(predictions.argmax(axis=1) != truth, dtype=float)

    def losses(self, truth: Ints, predictions: Floats) -> Floats:
        """Return the Brier score of each row."""
        return np.asarray(np.square(predictions - np.eye(len(self.classes))[truth]).sum(axis=1))

    def scores(self, truth: Ints, predictions: Floats) -> dict[str, float]:
        """Return accuracy, log loss and each class's F1. A fold with both of two classes also gets ranking scores."""
        from sklearn import metrics

        predicted, of_truth = predictions.argmax(axis=1), predictions[np.arange(len(truth)), truth]
        scores = {
            "accuracy": np.mean(predicted == truth),
            "log_loss": -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean(),
        }
        f1 = metrics.f1_score(truth, predicted, average=None, zero_division=0)
        scores |= {f"{F1_PREFIX}{label}": value for label, value in zip(np.union1d(truth, predicted), f1, strict=True)}
        positive = positive_class(self._table["members"].to_numpy())
        if positive is not None and len(np.unique(truth)) == 2:
            scores["roc_auc"] = metrics.roc_auc_score(truth == positive, predictions[:, positive])
            scores["average_precision"] = metrics.average_precision_score(truth == positive, predictions[:, positive])
        return {name: float(value) for name, value in scores.items()}

    def column_names(self) -> list[str]:
        return ["prediction", "probability", *(f"p_{name}" for name in self._table["value"].astype("str"))]

    def columns(self, predictions: Floats) -> list[pd.Series[Any]]:
        likeliest = self._table["value"].iloc[predictions.argmax(axis=1)].reset_index(drop=True)
        return [likeliest, *map(pd.Series, [predictions.max(axis=1), *predictions.T])]


def positive_class(sizes: Ints) -> int | None:
    """Return the number of the rarer of two classes, or None if there are more."""
    return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None
