"""The protocol that both backends implement, and what passes through it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from relpipe._core.evidence import Evidence, Floats, Ints, Objective, RelationKind, TargetType, Values
from relpipe._core.options import EvaluationOptions, MethodOptions, Options
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted, MethodSpec
from relpipe._methods.validating import Run
from relpipe._predictions.inferred import Inferred
from relpipe._validation.planning.planner import Planner
from relpipe._validation.planning.replays import Replay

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
    objective: Objective = "classes"  # what is learned
    has_open_rows: bool = False  # whether a blank means "not yet"
    fetches: bool = True  # whether predictions are needed in this process, or only where the engine writes them
    when_fetched: Callable[[], None] = lambda: None  # is called as soon as a backend has no more use for the engine


class HeldOut(NamedTuple):
    """Known rows whose labels are hidden, on which a fitted method is scored."""

    known: float  # the percentage of the labels that stay visible
    truth: Values
    predict: Callable[[Fitted], Floats]
    weights: Floats | None = None  # of the rows, where they are weighted to look like the rows to predict
    steps: Ints | None = None  # of the rows, in a forecast that has them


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

    @property
    def positions(self) -> Ints:
        """The position in the task of each row of `evidence`."""

    def fit(self, method: str, options: MethodOptions) -> Fitted:
        """Fit a method on the known rows."""

    def held_out(self, names: Sequence[str], options: MethodOptions) -> dict[str, Run]:
        """Return what some methods predict for the same held-out known rows."""

    def predict(self, fitted: Fitted, explain: Explain | None) -> Inferred:
        """Predict the rows that have no label."""

    def validate(self, options: EvaluationOptions, learning: MethodOptions) -> Validation:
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
    made_alike = dataset.plan.question.made_by_rule
    return Planner(
        splits, job.options.learning.seed, dataset.time_order(index), by, made_alike, _replay(dataset, index)
    )


def _replay(dataset: Dataset, index: Sql) -> Replay | None:
    """Fetch where the rows of `index` lie in their series, if a forecast has steps or seasons."""
    plan = dataset.plan
    if not (windows := plan.question.windows):
        return None
    table = plan.target.table.name
    keys = [f"key_{number}" for number in range(len(windows.series))]
    select = dataset.views.step(
        "task/windows",
        index=index,
        id=sql.name(plan.rows.id_column),
        cutoff=plan.timing.of_target(table),
        start=plan.timing.day(table, windows.start),
        step=sql.name(windows.step) if windows.step else sql.literal(1),
        spread=sql.name(windows.spread) if windows.spread else sql.NULL,
        keys=sql.commas(map(sql.aliased, map(sql.name, windows.series), keys)),
        series=sql.commas(map(sql.name, keys)),
    )
    found = dataset.views.engine.arrays(select)
    return Replay(found["cutoff"], found["start"], found["step"], found["series"], found["spread"], windows.cycle)
