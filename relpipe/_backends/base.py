"""The protocol that both backends implement, and what passes through it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import pandas as pd

from relpipe._core.evidence import Evidence, Floats, Ints, RelationKind, TargetType, Values
from relpipe._core.names import distinct_names
from relpipe._core.options import EvaluationOptions, MethodOptions, Options
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted, MethodSpec
from relpipe._methods.validating import Run
from relpipe._targets.classes.scoring import SPELLED_AS_SQL, ClassTarget
from relpipe._validation.planning.planner import Planner

# The last three need all rows in memory, and "model", "statistics" and "report" go on reading the views.
Goal = Literal["predictions", "model", "scores", "statistics", "report", "estimator", "audit"]
Explain = Callable[[Evidence, Floats], list[str]]  # gives the reasons for the hidden rows' probabilities


@dataclass(frozen=True)
class Job:
    """What a command is going to ask of its backend. The backend is chosen from this."""

    goal: Goal
    options: Options
    methods: Sequence[MethodSpec] = ()
    method: str = ""  # the one that is to be fitted or to predict, if there is one
    fitted: Fitted | None = None  # of a saved model
    numbers: bool = False  # whether the target is a number
    fetches: bool = True  # whether predictions are needed in this process, or only where the engine writes them


class Predictions(NamedTuple):
    """The table of predictions. With `select` the engine can write it, and `frame` may be only the header."""

    frame: pd.DataFrame
    rows: int
    select: Sql | None = None


class HeldOut(NamedTuple):
    """Known rows whose labels are hidden, on which a fitted method is scored."""

    known: float  # the percentage of the labels that stay visible
    truth: Values
    predict: Callable[[Fitted], Floats]
    weights: Floats | None = None  # of the rows, where they are weighted to look like the rows to predict


class Trial(NamedTuple):
    """One split: how to fit on its training rows, and its test rows for each share of known labels."""

    fit: Callable[[str, MethodOptions], Fitted]
    tests: Sequence[HeldOut]


class Validation(NamedTuple):
    """The folds of an evaluation. Each is made when it is reached, and is valid until the next one is."""

    target: TargetType
    class_sizes: Ints
    folds: Iterator[Trial]
    fold_count: int  # over all repeats
    repeats: int
    test_to_train: float  # the ratio of their numbers of labeled rows
    split: str = "kfold"


class Coverage(NamedTuple):
    """How a direct path spreads over the rows."""

    is_partition: bool  # whether it is made of groups, with no row in two of them
    linked_share: float


class Backend(Protocol):
    """Fits, predicts and validates on one dataset."""

    name: str  # "memory" or "sql"
    uses_engine: bool  # whether it runs SQL. If not, the engine may be closed, or busy with other work

    @property
    def evidence(self) -> Evidence:
        """What is in memory to learn from, with its holdout: everything, or a sample of the known rows."""

    @property
    def kinds(self) -> Sequence[RelationKind]:
        """The relations between the rows."""

    @property
    def known(self) -> int:
        """The number of rows whose label is used."""

    def fit(self, method: str, options: MethodOptions) -> Fitted:
        """Fit a method on the known rows."""

    def held_out(self, names: Sequence[str], options: MethodOptions) -> dict[str, Run]:
        """Return what some methods predict for the same held-out known rows."""

    def predict(self, fitted: Fitted, explain: Explain | None) -> Predictions:
        """Predict the rows that have no label."""

    def validate(self, options: EvaluationOptions) -> Validation:
        """Split the known rows for an evaluation."""

    def coverage(self) -> dict[str, Coverage]:
        """Describe each direct path."""

    def linkage(self) -> float | None:
        """Return the linkage of the direct paths, if it can be computed here."""


def make_planner(dataset: Dataset, job: Job, index: Sql, rows: Sql | None = None) -> Planner:
    """Fetch what it takes to split the rows of `index`, which are all rows or those at some positions."""
    splits, by = job.options.evaluation, None
    if splits.split_by is not None:
        by = dataset.split_values(splits.split_by, ordered=splits.split == "temporal", rows=rows)
    return Planner(
        splits, job.options.learning.seed, dataset.time_order(index), by, made_alike=bool(dataset.plan.forecast)
    )


def column_names(keys: Sequence[str], target: TargetType, *extra: str) -> list[str]:
    """Return the header of the predictions, in which no name repeats."""
    return distinct_names([*keys, *target.column_names(), *extra])


def as_frame(keys: pd.DataFrame, target: TargetType, predicted: Floats, reasons: list[str] | None) -> pd.DataFrame:
    """Build the table of predictions from the rows' keys and what a method inferred for them."""
    extra = {} if reasons is None else {"reasons": pd.Series(reasons, dtype="str")}
    columns = [*(key for _, key in keys.reset_index(drop=True).items()), *target.columns(predicted), *extra.values()]
    frame = pd.DataFrame(dict(zip(column_names(list(keys.columns), target, *extra), columns, strict=True)))
    if isinstance(target, ClassTarget) and target.is_spelled_as_sql:
        frame.attrs[SPELLED_AS_SQL] = True
    return frame
