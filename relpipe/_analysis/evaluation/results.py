"""What `relpipe.evaluate` returns."""

from dataclasses import dataclass
from typing import Any

from relpipe._core.results import Shown, as_dict


@dataclass(frozen=True)
class MethodScores:
    """One method's scores, each a mean over the folds. The ranking scores are None unless there are two classes."""

    method: str
    chosen: str | None  # what auto picked most often
    known: float  # the percentage of the labels that the method saw
    accuracy: float
    macro_f1: float
    log_loss: float
    seconds: float  # to fit and infer one fold
    roc_auc: float | None
    average_precision: float | None
    standard_error: float | None  # of the accuracy


@dataclass(frozen=True)
class Comparison:
    """The accuracy of `method` less that of `against`, on the same hidden rows."""

    method: str
    against: str
    known: float
    difference: float
    p_value: float | None
    low: float | None  # the 95% interval of the difference
    high: float | None


@dataclass(frozen=True)
class Point:
    """One method's accuracy on the labeled rows that were hidden, so that `known` percent of them were left."""

    method: str
    known: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation(Shown):
    target: str
    rows: int  # those with a label
    folds: int
    positive_class: str | None  # the rarer of two classes, for ROC AUC and average precision
    results: tuple[MethodScores, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]
    split: str
    repeats: int
    test: str
    own_graph: bool  # whether the test rows formed their own graph, and `known` is of their labels

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe evaluate --format json`."""
        return as_dict(self)
