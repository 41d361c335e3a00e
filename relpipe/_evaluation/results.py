"""What `relpipe.evaluate` returns."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    """One method's scores, each a mean over the folds. The last two are None unless there are two classes."""

    method: str
    chosen: str | None  # what auto picked most often
    known: float  # the percentage of the labels that the method saw
    accuracy: float
    macro_f1: float
    log_loss: float
    seconds: float  # to fit and infer one fold
    roc_auc: float | None
    average_precision: float | None


@dataclass(frozen=True)
class Comparison:
    """The accuracy of `method` less that of `against`, on the same hidden rows."""

    method: str
    against: str
    known: float
    difference: float
    p_value: float | None


@dataclass(frozen=True)
class Evaluation:
    target: str
    rows: int  # those with a label, each of which is hidden once
    folds: int
    positive_class: str | None  # the rarer of two classes, for ROC AUC and average precision
    results: tuple[Result, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe evaluate --format json`."""
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
