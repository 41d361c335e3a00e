"""What `relpipe.report` returns."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._analysis.evaluation.results import Evaluation, Point
from relpipe._core.files import write_text_file
from relpipe._core.options import FilePath
from relpipe._core.results import Result, Section, as_dict
from relpipe._validation.expectation import Expected


@dataclass(frozen=True)
class TopFeature:
    """One of the features that say the most about the class."""

    name: str
    relevance: float  # its mutual information with the class, in nats


@dataclass(frozen=True)
class Uncertain:
    """One of the predictions with the lowest probability, or for numbers the widest interval."""

    key: str
    prediction: str
    probability: float | None
    runner_up: str | None
    runner_up_probability: float | None
    reasons: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Report(Result):
    """All findings about a target. `relpipe.report` returns one, and docs/reference.md lists its fields."""

    target: str
    method: str  # behind the confusion matrix and the predictions
    rows: int
    classes: dict[str, int]  # the known rows of each; those of a number are its quintiles
    diagnosis: Diagnosis | None  # None for lists of items
    evaluation: Evaluation
    curve: tuple[Point, ...]
    confusion: dict[str, dict[str, int]]  # by true and predicted class
    features: tuple[TopFeature, ...]
    least_certain: tuple[Uncertain, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    sql: dict[str, str]  # by what it gives; each runs with `query(source, sql, target=target)`
    html: str = field(default="", repr=False)
    expected: Expected | None = None  # of `method`, as `classify` states it

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe report --format json`."""
        found = {name: value for name, value in as_dict(self).items() if name != "html"}
        return found | {"expected": self.expected and dict(self.expected)}

    def save(self, path: FilePath) -> None:
        """Write the page to `path`, whole or not at all."""
        write_text_file(Path(path).expanduser(), self.html)

    def _main_table(self) -> pd.DataFrame:
        return self.evaluation._main_table()

    def _sections(self) -> list[Section]:
        return (self.diagnosis._sections() if self.diagnosis else []) + self.evaluation._sections()

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width: 100%; height: 80vh; border: 0"></iframe>'
