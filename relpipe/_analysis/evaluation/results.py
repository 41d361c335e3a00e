"""What `relpipe.evaluate` returns."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from relpipe._core.names import counted
from relpipe._core.results import Result, Section, as_dict
from relpipe._targets.metrics import METRICS, titled

_LEVEL = 0.05
_HEADERS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "macro_f1": "macro F1",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "average_precision": "avg. precision",
}


@dataclass(frozen=True)
class MethodScores:
    """One method's scores, each a mean over the folds. Those that do not apply to the target are None."""

    method: str
    chosen: str | None  # what auto picked most often
    known: float  # the percentage of the labels that the method saw
    accuracy: float | None
    macro_f1: float | None
    log_loss: float | None
    seconds: float  # to fit and infer one fold
    roc_auc: float | None
    average_precision: float | None
    standard_error: float | None  # of the accuracy, or for numbers of the score
    score: float  # in the evaluation's metric
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    coverage: float | None = None  # the share of the rows whose interval held the truth


@dataclass(frozen=True)
class Comparison:
    """The score of `method` less that of `against`, on the same hidden rows."""

    method: str
    against: str
    known: float
    difference: float
    p_value: float | None
    low: float | None  # the 95% interval of the difference
    high: float | None


@dataclass(frozen=True)
class TableLoss:
    """How much worse the score is without a table, and without all that is reached only through it."""

    name: str
    loss: float
    low: float  # of its 95% interval
    high: float


@dataclass(frozen=True)
class StepScore:
    """One method's score at one step of a forecast, over all folds."""

    method: str
    step: int
    score: float | None  # in the evaluation's metric. None where the rows do not define it
    coverage: float | None  # of numbers


@dataclass(frozen=True)
class Point:
    """One method's accuracy on the labeled rows that were hidden, so that `known` percent of them were left."""

    method: str
    known: float
    accuracy: float | None
    r2: float | None = None  # for numbers, in its place


@dataclass(frozen=True)
class Evaluation(Result):
    """The scores of several methods. `relpipe.evaluate` returns one, and docs/reference.md lists its fields."""

    target: str
    rows: int  # those with a label
    folds: int
    positive_class: str | None  # the class of interest or the rarer of two, for ROC AUC and average precision
    results: tuple[MethodScores, ...]
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]
    split: str
    repeats: int
    test: str
    own_graph: bool  # whether the test rows formed their own graph, and `known` is of their labels
    metric: str = "accuracy"  # of each `score`, and of the comparisons
    tables: tuple[TableLoss, ...] = ()  # with `by_table`
    steps: tuple[StepScore, ...] = ()  # of a forecast that has several
    _by: str | None = field(default=None, repr=False)  # the method behind those
    _free: tuple[str, ...] = field(default=(), repr=False)  # the tables that can all be left out at no cost
    _names: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)  # of classes that are keys

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe evaluate --format json`."""
        return as_dict(self)

    def _main_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.to_dict()["results"])

    def _sections(self) -> list[Section]:
        sections = [self._scores()]
        if self.comparisons:
            sections.append(self._differences())
        if self.steps:
            sections.append(self._by_step())
        if self._by:
            sections.append(self._by_table())
        return sections

    def _scores(self) -> Section:
        table = self._main_table().dropna(axis="columns", how="all")
        score = table.pop("score")
        headline = "accuracy" if "accuracy" in table else self.metric  # the column that has a standard error
        if headline not in table:
            headline = METRICS[self.metric].words
            table[headline] = score
        elif self.metric.replace("-", "_") not in table:
            table.insert(list(table).index(headline), METRICS[self.metric].words, score)
        if "accuracy" not in table:
            table["seconds"] = table.pop("seconds")  # after the scores, which then come last in a result's fields
        if "standard_error" in table:
            errors = table.pop("standard_error")
            table.insert(list(table).index(headline) + 1, "±", errors)
        if self.own_graph:
            table["known"] = table["known"].map("{:g}%".format)
        else:
            del table["known"]
        positive = self.positive_class
        remark = f"The positive class is {self._names.get(positive, positive)}." if positive else ""
        return Section(table.rename(columns=_HEADERS), self._title(), remark)

    def _title(self) -> str:
        splits = counted(self.folds, "fold" if self.split == "kfold" else f"{self.split} split")
        if self.repeats > 1:
            splits += f" {self.repeats} times"
        known = "test rows as their own graph" if self.own_graph else f"{self.results[0].known:g}% known"
        return f"{self.target}: {self.rows:,} labeled rows, {splits}, {known}"

    def _differences(self) -> Section:
        table = pd.DataFrame(
            {
                "method": pair.method,
                "against": pair.against,
                "known": f"{pair.known:g}%",
                "difference": round(pair.difference, 3),
                "95% interval": "" if pair.low is None else f"{pair.low:z.3f} to {pair.high:z.3f}",
                "p-value": pair.p_value,
                "": self._finding(pair),
            }
            for pair in self.comparisons
        )
        if not self.own_graph:
            del table["known"]
        return Section(table, f"Differences in {METRICS[self.metric].words}")

    def _finding(self, pair: Comparison) -> str:
        if pair.p_value is None or pair.p_value >= _LEVEL:
            return ""
        return "better" if METRICS[self.metric].gain(pair.difference, 0) > 0 else "worse"

    def _by_step(self) -> Section:
        scores = pd.DataFrame(self.to_dict()["steps"])
        methods = list(dict.fromkeys(scores["method"]))
        table = scores.pivot(index="step", columns="method", values="score")[methods].astype(float)
        if scores["coverage"].notna().any():
            table[f"coverage of {methods[-1]}"] = scores[scores["method"] == methods[-1]].set_index("step")["coverage"]
        return Section(table.reset_index().rename_axis(columns=None), f"{titled(self.metric)} by step")

    def _by_table(self) -> Section:
        losses = pd.DataFrame(
            {"table": it.name, "loss": round(it.loss, 3), "95% interval": f"{it.low:z.3f} to {it.high:z.3f}"}
            for it in self.tables
        )
        flags = shlex.join(word for name in self._free for word in ("--ignore", name))
        advice = (
            f"These cost nothing that shows, even all together: {flags}"
            if flags
            else "Each table seems to add something, so keep them all."
        )
        return Section(losses, f"The {METRICS[self.metric].words} that {self._by} loses without each table", advice)
