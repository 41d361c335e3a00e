"""The options of one call, checked once against the table and grouped by the stage that reads them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from relpipe._core.durations import Duration
from relpipe._core.errors import UsageError
from relpipe._core.names import on_command_line, option, quoted, suggestion
from relpipe._core.option_table import DEFAULTS, Option, keywords_of

if TYPE_CHECKING:
    from relpipe._core.evidence.combinations import Operands

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class SourceOptions:
    """How a source is read, and with how much of the machine. Sizes are in bytes."""

    schema: FilePath | None = None
    ignore: Sequence[str] = ()
    encoding: str | None = None
    engine: str = DEFAULTS["engine"]
    threads: int | None = None
    memory_limit: int | None = None
    master: str | None = None
    max_collect: int | None = None

    def overridden_by(self, other: "SourceOptions") -> "SourceOptions":
        """Return these options with those that `other` sets. What either ignores is ignored."""
        changed = {name: value for name, value in vars(other).items() if value and value != DEFAULTS[name]}
        return replace(self, **changed | {"ignore": tuple(dict.fromkeys([*self.ignore, *other.ignore]))})


@dataclass(frozen=True)
class TaskOptions:
    """Which labels, paths and features a task takes from the source. docs/limits.md explains the limits."""

    missing: Sequence[str] | None = None
    time: str | None = None
    transform: str | None = None
    depth: int = DEFAULTS["depth"]
    max_paths: int = DEFAULTS["max_paths"]
    max_features: int = DEFAULTS["max_features"]
    max_classes: int = DEFAULTS["max_classes"]
    max_cells: int | None = None
    embed: FilePath | None = None
    task: str | None = None  # "classify" or "regress"; None leaves it to the target
    where: str | None = None
    positive: str | None = None
    outcome: str | None = None
    events: str | None = None  # with this and the next four, the task is a forecast
    within: Duration | None = None
    steps: int | None = None
    active: Duration | None = None
    at: datetime | None = None
    items: str | None = None  # with this and the next two, the question is one of pairs
    items_where: str | None = None
    new: bool = False
    sql: FilePath | None = None  # with this, the features must be ones that a query can compute
    finds_open_rows: bool = False  # whether blanks that mean "not yet" are looked for
    obstacle_to_open_rows: str | None = None  # the option of the call with which they cannot be modeled
    # No flag sets these two. They hold what was found to be today's state, which past rows must not see.
    overwritten_columns: frozenset[tuple[str, str]] = frozenset()  # each with its table
    overwritten_tables: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SeriesFeatures:
    """The names of the features that a forecast makes from each row's own series of outcomes."""

    rules: Mapping[str, str]  # the feature that each rule of thumb repeats, by the rule's name
    smoothed: str | None = None  # the forecast by smoothing. Only numbers have this and the following
    spread: str = ""  # its typical error
    level: str = ""
    effects: Sequence[str] = ()  # which add up to the way from `level` to `smoothed`
    outcomes: Sequence[str] = ()  # earlier ones and their means, in the unit of the target
    shapes: Sequence[str] = ()  # without a unit, and telling of how hard a series is to forecast
    step: str | None = None
    is_presumed: bool = False  # whether seasons, plans or steps speak for `smoothed` before any trial
    is_enough: bool = False  # whether it explains so much that no scale common to all rows is worth a trial

    @property
    def of_smoothing(self) -> set[str]:
        """The features that smoothing has made or gathered."""
        return {str(self.smoothed), self.spread, self.level, *self.effects, *self.shapes, *self.rules.values()}


@dataclass(frozen=True)
class MethodOptions:
    """How a method learns and infers. None leaves the choice to the method."""

    learner: Any = None
    seed: int = DEFAULTS["seed"]
    aggregate: str | None = None
    hops: int = DEFAULTS["hops"]
    exact_hops: bool = False
    iterations: int | None = None
    burn_in: int = DEFAULTS["burn_in"]
    samples: int = DEFAULTS["samples"]
    rules: FilePath | None = None
    weight_learning: str = DEFAULTS["weight_learning"]
    inference: str = DEFAULTS["inference"]
    max_groundings: int = DEFAULTS["max_groundings"]
    features: int | str | None = None  # a count, a percentage such as "10%", or "auto"
    selection: str = DEFAULTS["selection"]
    select_links: bool = False
    balance: bool = False
    metric: str = "accuracy"
    coverage: float = DEFAULTS["coverage"]
    precision: float | None = None  # of the rows to accept
    stacks: bool = True  # whether auto may choose a stack
    medians: bool = False  # whether the numbers that are learned are to become medians
    boosts: bool = True  # whether a stack tries boosted corrections
    series: SeriesFeatures | None = None  # of a forecast
    in_unit: Callable[[Any], Any] | None = None  # brings held-out numbers back from the scale that they are learned on
    operands: "Operands | None" = None  # the features that may be combined

    @property
    def selects(self) -> bool:
        """Whether features or paths are selected before the method is fitted."""
        return self.features is not None or self.select_links


@dataclass(frozen=True)
class EvaluationOptions:
    """Which known rows are held out, and how an evaluation compares methods."""

    split: str = DEFAULTS["split"]
    split_by: str | None = None
    folds: int = DEFAULTS["folds"]
    repeats: int = DEFAULTS["repeats"]
    known: Sequence[float] = ()  # percentages; with any, the test rows form their own graph
    test: str = DEFAULTS["test"]
    by_table: bool = False

    def __post_init__(self) -> None:
        if (self.split_by is None) == (self.split in ("temporal", "group")):
            temporal, group = option("split", "temporal"), option("split", "group")
            raise UsageError(f"{option('split_by', 'COLUMN')} goes with {temporal} or {group}, and they need it.")


@dataclass(frozen=True)
class OutputOptions:
    """What a call writes, and where."""

    output: FilePath | None = None
    into: str | None = None
    replace: bool = False
    append: bool = False
    explain: bool = False
    top: int | None = None
    flag: str | None = None  # a count, or a share such as "5%"
    workspace: FilePath | None = None
    sql: FilePath | None = None


_TASKS = {"classify": "classify", "estimator": "classify", "regress": "regress", "regressor": "regress"}  # by command
_Group = TypeVar("_Group", SourceOptions, TaskOptions, MethodOptions, EvaluationOptions, OutputOptions)


class Options:
    """All options of one call. `values` has each by name, and the other attributes have them by stage."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        """`arguments` are a function's own, as `locals()` gives them: its `**options` are under "options"."""
        table, extra = keywords_of(command), arguments.get("options") or {}
        for name in (name for name in extra if name not in table):
            raise TypeError(f"unexpected keyword argument {quoted(name)}. {suggestion(name, list(table))}")
        given = {**arguments, **extra}
        self.values = {name: row.checked(given.get(name, row.default)) for name, row in table.items()}
        if self.values.get("master") is not None:
            self.values["engine"] = "spark"
        if self.values.get("known") and self.values["split"] == "auto":
            self.values["split"] = "kfold"  # test rows that form their own graph cannot look like the rows to predict
        self.values.setdefault("task", _TASKS.get(command))
        if self.values.get("model") is not None:
            _check_no_question(self.values)
        elif self.values.get("items") or command == "recommend":
            _check_pairs(command, self.values, table)
        elif "events" in table:
            for name in (name for name in ("top", "new", "items_where") if "items" in table and self.values[name]):
                raise UsageError(f"{option(name)} goes with {option('items', 'TABLE')}. Add that, or leave it out.")
            _check_forecast(self.values, given.get("table") or given.get("target"), needed=command == "forecast")
        self.source = self._group(SourceOptions)
        self.task = self._group(TaskOptions)
        self.learning = self._group(MethodOptions)
        self.evaluation = self._group(EvaluationOptions)
        self.outputs = self._group(OutputOptions)

    def _group(self, group: type[_Group]) -> _Group:
        names = (field.name for field in fields(group))
        return group(**{name: self.values[name] for name in names if self.values.get(name) is not None})


def _check_no_question(values: Mapping[str, Any]) -> None:
    """Refuse the options of a question beside a model, which has its own."""
    of_question = ("target", "task", "time", "transform", *_QuestionKeywords.__annotations__)
    for name in (name for name in of_question if name != "at" and values.get(name) not in (None, False)):
        raise UsageError(f"{option('model')} has its own question. Leave out {option(name)}, or the model.")


def _check_pairs(command: str, values: Mapping[str, Any], table: Mapping[str, Option]) -> None:
    """Refuse what has no meaning where items are recommended."""
    if not values["items"]:
        raise UsageError(f"say what to recommend, as in {option('items', 'product')}.")
    if command == "diagnose":
        raise UsageError(
            f"diagnose gives no verdict on {option('items')}. Run evaluate with the same options, and again with "
            f"{option('ignore')} and the table of links."
        )
    if "target" in values and values["target"] is None:
        raise UsageError(f"{option('items')} also needs the table of the rows, as in {option('target', 'customer')}.")
    for name in (name for name in ("at", "active") if values[name] and not values["within"]):
        raise UsageError(
            f"{option(name)} is for a forecast. Add {option('within', '30d')} or the like, or leave it out."
        )
    own = {*keywords_of("recommend"), "target", "model", "strict", "min_score"}
    for name, row in table.items():
        if name not in own and values[name] not in (None, row.checked(row.default)):
            raise UsageError(f"{option(name)} is not for lists of items. Leave it out.")


def _check_forecast(values: Mapping[str, Any], table: object, *, needed: bool) -> None:
    """Refuse a part of a forecast's question without the rest, and options that only a column's prediction has."""
    if not (needed or any(values[name] for name in ("events", "within", "steps", "active", "at"))):
        return
    examples = {
        "events": "invoice",
        "outcome": '"count(*) = 0"' if on_command_line.get() else "count(*) = 0",
        "within": "60d",
    }
    if "." in str(table):  # the distinct values of a column, whose table has their events
        del examples["events"]
    if lacking := [option(name, example) for name, example in examples.items() if not values[name]]:
        lacks_only_events = len(lacking) == 1 and "events" in examples and not values["events"]
        flat = (
            f" If {table} holds the events, name the column that says whose each is, as in {table}.product. For one "
            "series, add a column with the same value in every row."
        )
        raise UsageError(
            f"a forecast also needs {' and '.join(lacking)}, or the like.{flat if lacks_only_events else ''}"
        )
    for name in ("time", "missing", "transform", "rules"):
        if values.get(name) is not None:
            raise UsageError(f"{option(name)} is not for a forecast. Leave it out.")
    if "target" in values and values["target"] is None:
        raise UsageError(f"a forecast also needs its table, as in {option('target', 'customer')}.")


# The types of the public functions' `**options`. A test holds them to the table.
class TaskKeywords(TypedDict, total=False):
    missing: str | Sequence[str] | None
    time: str | None
    transform: str | None
    depth: int
    max_paths: int
    max_features: int
    max_classes: int
    max_cells: int | None


class _QuestionKeywords(TypedDict, total=False):
    where: str | None
    positive: str | int | bool | None
    events: str | None
    outcome: str | None
    within: str | None
    steps: int | None
    active: str | None
    at: str | date | None
    items: str | None
    top: int | None
    new: bool
    items_where: str | None


class QueryKeywords(TaskKeywords, _QuestionKeywords, total=False):
    pass


class _LinkKeywords(TaskKeywords, total=False):
    embed: FilePath | None
    aggregate: str | None
    selection: str
    select_links: bool


class _SplitKeywords(TypedDict, total=False):
    split: str
    split_by: str | None


class SelectionKeywords(_LinkKeywords, _SplitKeywords, total=False):
    pass


class DiagnosisKeywords(SelectionKeywords, _QuestionKeywords, total=False):
    pass


class ForecastKeywords(_SplitKeywords, total=False):
    embed: FilePath | None
    depth: int
    max_paths: int
    max_features: int
    max_classes: int
    max_cells: int | None


class RegressionKeywords(TaskKeywords, _SplitKeywords, total=False):
    embed: FilePath | None
    selection: str
    select_links: bool
    features: int | str | None
    iterations: int | None


class _MethodKeywords(_LinkKeywords, total=False):
    hops: int
    exact_hops: bool
    iterations: int | None
    burn_in: int
    samples: int
    rules: FilePath | None
    weight_learning: str
    inference: str
    max_groundings: int
    features: int | str | None
    balance: bool


class EvaluationKeywords(_MethodKeywords, _QuestionKeywords, total=False):
    pass


class LearningKeywords(_MethodKeywords, _SplitKeywords, total=False):
    pass


class FitKeywords(LearningKeywords, _QuestionKeywords, total=False):
    pass
