"""The target type of classification. A prediction is a row of class probabilities."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from relpipe._core.evidence import Answer, Floats, Ints, Objective, Values
from relpipe._core.names import quoted
from relpipe._targets.metrics import METRICS, f1_by_class

F1_PREFIX = "f1 of "  # before the number of each class that a fold holds or predicts
SPELLED_AS_SQL = "_spelled_as_sql"  # in the `attrs` of predictions whose booleans are true and false in a text


class ClassTarget:
    """The `TargetType` of classes."""

    is_continuous = False
    plain_metric = "accuracy"

    def __init__(self, table: pd.DataFrame) -> None:
        """`table` has a row for each class: its `label` as text, its typed `value`, and its number of `members`.

        It may have a `spelling`, which then stands for the value in the names of columns.
        """
        self._table, self.classes = table, tuple(table["label"])
        # Classes that were given, and not read, have no members.
        self._positive = self.positive_class(np.asarray(table.get("members", np.zeros(len(table), int))))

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

    def positive_class(self, sizes: Ints) -> int | None:
        """Return the rarer of two classes."""
        return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None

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
        return METRICS[metric].score(truth, predictions, weights, self._positive)

    def scores(self, truth: Values, predictions: Floats, weights: Floats) -> dict[str, float]:
        """Return accuracy, log loss and each class's F1. A fold with both of two classes also gets ranking scores."""
        ranked = self._positive is not None and len(np.unique(truth)) == 2
        names = ["accuracy", "log-loss", *(["roc-auc", "average-precision"] if ranked else [])]
        scores = {name.replace("-", "_"): self.score(name, truth, predictions, weights) for name in names}
        return scores | {f"{F1_PREFIX}{at}": f1 for at, f1 in f1_by_class(truth, predictions, weights).items()}

    def best_constant(self, metric: str, truth: Values, weights: Floats) -> tuple[Floats, str]:
        shares = np.bincount(truth, weights, len(self.classes)) / weights.sum()
        return shares, quoted(self._table.get("name", self._table["label"]).iloc[int(shares.argmax())])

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

    def column_names(self) -> list[str]:
        spellings = self._table.get("spelling", self._table["value"]).astype("str")
        return ["prediction", "probability", *(f"p_{spelling}" for spelling in spellings)]

    @property
    def is_spelled_as_sql(self) -> bool:
        """Whether the classes are booleans that a text gives as true and false, where Python has True and False."""
        return "spelling" in self._table

    def columns(self, predictions: Floats) -> list[pd.Series[Any]]:
        return [*self.ranked_columns(predictions, 1).values(), *map(pd.Series, predictions.T)]

    def values_of(self, numbers: Values) -> pd.Series[Any]:
        """Return classes, given by their numbers, in the target's own type."""
        return self._table["value"].iloc[numbers.astype(int)].reset_index(drop=True)

    def ranked_columns(self, predictions: Floats, most: int) -> dict[str, pd.Series[Any]]:
        """Return the likeliest classes and their probabilities: prediction, probability, prediction_2, and so on."""
        order = np.argsort(-predictions, axis=1, kind="stable") if most > 1 else predictions.argmax(axis=1)[:, None]
        columns = {}
        for at, numbers in enumerate(order.T[:most]):
            ending = f"_{at + 1}" * bool(at)
            columns[f"prediction{ending}"] = self.values_of(numbers)
            columns[f"probability{ending}"] = pd.Series(predictions[np.arange(len(numbers)), numbers])
        return columns


def as_booleans(classes: pd.DataFrame) -> pd.DataFrame:
    """Return the classes true and false with boolean values. Their names and their text stay as SQL spells them."""
    return classes.assign(value=classes["label"] == "true", spelling=classes["label"])


def spelled_for_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table as a CSV file or a terminal is to show it. Only predictions that are `SPELLED_AS_SQL` change."""
    if not frame.attrs.get(SPELLED_AS_SQL):
        return frame
    predicted = [name for name in frame.select_dtypes(bool) if re.fullmatch(r"prediction(_\d+)*", str(name))]
    return frame.assign(**{str(name): frame[name].map({True: "true", False: "false"}) for name in predicted})
