"""A question, and the task that it becomes on one database: examples, their target, and the paths to other tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, NamedTuple

import pandas as pd

from relpipe._core.evidence import Floats, Ints, Values
from relpipe._core.evidence.clock import Dial
from relpipe._core.options import SeriesFeatures, TaskOptions
from relpipe._core.schema import Column
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on
from relpipe._paths.paths import Hop, JoinPath, Paths
from relpipe._paths.timing import Timing
from relpipe._questions.examples import ExampleTable
from relpipe._questions.outcomes import Outcomes
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._targets.base import Target


@dataclass(frozen=True)
class Task:
    """What is to be predicted, and from where. It holds no features."""

    database: StagedDatabase
    target: Target  # a column of the table of the examples
    rows: ExampleTable
    paths: Paths
    timing: Timing
    question: Question

    @property
    def name(self) -> str:
        return self.question.name

    @property
    def command(self) -> str:
        """The command that predicts it."""
        return self.question.command or self.target.command

    @property
    def tables(self) -> list[str]:
        """All tables that it reads."""
        return list(dict.fromkeys([*self.paths.tables, *self.question.reads]))

    @property
    def label_column(self) -> str:
        """What the views call the labels."""
        return self.question.label_column or self.target.label_column

    @property
    def shown_columns(self) -> list[str]:
        """The columns of the examples in the views, with the labels in the place of the target."""
        return [self.label_column if name == self.target.column else name for name in self.target.table.profiles]

    @property
    def is_dated(self) -> bool:
        """Whether the task has a time, and that holds dates."""
        home = self.target.table.name
        return home in self.timing.columns and self.timing.is_date(home, self.timing.columns[home])

    def joined_on(self, hop: Hop, near_alias: str | None = None, far_alias: str | None = None) -> tuple[Sql, Sql]:
        """Return the two values that are equal across a hop."""
        return joined_on(self.database, hop, near_alias, far_alias)


class Events(NamedTuple):
    """The events that a question's labels sum up. Their history is the first thing to learn from."""

    path: JoinPath
    columns: Sequence[str]  # of the events' table, that the labels read
    terms: Mapping[str, Sql]  # the numbers that the labels sum up, over one event, by their text
    horizon: float  # the days that one label covers
    are_smoothed: bool = (
        False  # whether smoothing explains the labels so well that the history of the terms adds nothing
    )


class Headline(NamedTuple):
    """How a report opens, where the verdict on links is not what a reader comes for."""

    title: str  # after the task's name, in the browser's tab
    lead_in: str  # before the task's name
    heading: str
    backtest: str  # what a method did at each earlier cutoff


class Windows(NamedTuple):
    """The columns that place each example in its row's series."""

    series: Sequence[str]  # the key of the row
    start: str  # of the window that its label covers
    step: str | None  # that window's number after the cutoff, from 1
    spread: str | None  # how large an error is to be expected
    cycle: float  # the days of the longest season, or 0


class History(NamedTuple):
    """Some outcomes, window after window."""

    starts: Sequence[datetime]  # of these windows, and then of those to forecast
    total: Floats  # of all rows
    of_rows: Floats  # (windows, rows), NaN where there is none


class ClockView(NamedTuple):
    """What it takes to fetch a `Clock`."""

    select: Sql  # of each "row" with its `duration`, and with the clock's facts as c0, c1, ...
    dial: Dial


class Question(ABC):
    """A question that has been put to one database. A subclass is one kind of question.

    The defaults are those of a question whose examples are a table's own rows, with labels that people filled in.
    """

    command: ClassVar[str | None] = None  # that answers it. None leaves that to the target
    made_by_rule: ClassVar[bool] = False  # whether one rule made all examples, so that none lacks what others have

    @classmethod
    @abstractmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        """Return whether a command's TARGET or TABLE and its options put this kind of question."""

    @classmethod
    @abstractmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        """Read the tables, and make the examples. With a caller's own `labels`, the source's are not read."""

    @classmethod
    @abstractmethod
    def read_outcomes(cls, catalog: Catalog, name: str, options: TaskOptions) -> Outcomes:
        """Read the tables, and return the labels that are known by now. No example is made."""

    @property
    @abstractmethod
    def name(self) -> str:
        """What results and messages call it."""

    @abstractmethod
    def open_views(self, engine: Engine) -> Namespace:
        """Return the schema that is to hold the task's views."""

    @abstractmethod
    def saved(self) -> SavedQuestion:
        """Return what a model file keeps of it."""

    @abstractmethod
    def why_nothing_to_predict(self) -> str:
        """Say why no example lacks a label."""

    @property
    def fingerprint(self) -> str | None:
        """A digest of what it asks, if its name does not say all of that."""
        return None

    @property
    def default_methods(self) -> Sequence[str]:
        """The methods that `evaluate` and `report` compare."""
        return ("ic", "drn", "ica") if self.links_examples else ("ic", "auto")

    @property
    def links_examples(self) -> bool:
        """Whether examples that share an entity are neighbors, and see its labels."""
        return True

    @property
    def label_column(self) -> str | None:
        """What the views call the labels, if those are no column of the examples."""
        return None

    @property
    def withheld(self) -> Collection[str]:
        """The columns of the examples that give their labels away."""
        return ()

    def clock(self, task: Task) -> ClockView | None:
        """Return how long each example has waited, if its blanks mean "not yet"."""
        return None

    def saved_column(self, target: Target, column: Column) -> Column:
        """Return the target's column as a model is to read it from later data."""
        return target.saved_column(column)

    @property
    def events(self) -> Events | None:
        """The events that its labels sum up, if they do."""
        return None

    @property
    def cutoff_column(self) -> str | None:
        """The column of the examples' key that holds their cutoff, if they have one."""
        return None

    @property
    def reads(self) -> Mapping[str, Collection[str]]:
        """The columns that it reads by itself, to make its examples, by table."""
        return {}

    @property
    def known_ahead(self) -> Mapping[str, Collection[str]]:
        """The columns that hold plans, by table."""
        return {}

    @property
    def windows(self) -> Windows | None:
        """How its examples follow each other, if their steps or seasons call for more than holding out the latest."""
        return None

    @property
    def series_features(self) -> SeriesFeatures | None:
        """The features that it made from each row's earlier outcomes, if it did."""
        return None

    def history(self, rows: Ints) -> History | None:
        """Return the past of some of the rows that it asks about, by their places among those, if that is numbers."""
        return None

    @property
    def ends_rows(self) -> bool:
        """Whether a row stops being an example once it has had its event."""
        return False

    @property
    def doubts(self) -> Sequence[str]:
        """Sentences on why today's data may be too incomplete to put a model's question to."""
        return ()

    @property
    def reaches_end_of_data(self) -> bool:
        """Whether it sees its tables up to their end, as a backtest does not."""
        return True

    @property
    def label_noun(self) -> str | None:
        """What a reason calls the label. None stands for the name of its column."""
        return None

    @property
    def headline(self) -> Headline | None:
        """How a report opens. None stands for the verdict on links."""
        return None

    @property
    def flags(self) -> Mapping[str, str]:
        """The options that put it again on the command line, by their names."""
        return {}

    def source_of_labels(self, known: int) -> str:
        """Return the words that follow "Predicted 12 rows", given how many labels were learned from."""
        return f" from {known:,} known"

    def feature_in_words(self, description: str) -> str:
        """Reword the description of a feature, which may be of a column that the question made."""
        return description

    def examples_on_any_day(self) -> Sql | None:
        """Return a SELECT by which an exported query makes its own examples, or None if it reads a table's rows."""
        return None


class SavedTask(NamedTuple):
    """What a model keeps of a task besides its question, with today's tables in `timing`."""

    kind: type[Target]
    classes: pd.DataFrame | None  # the target's `saved_classes`
    paths: Paths
    timing: Timing


class SavedQuestion(ABC):
    """What a model file keeps of a question. Each subclass is a part of `model_format.toml`."""

    table: str  # whose rows are asked about

    @property
    def source_table(self) -> str:
        """The table of the source that those rows come from."""
        return self.table

    def check_options(self, today: TaskOptions) -> None:  # noqa: B027  (most questions refuse nothing)
        """Raise a UsageError if `predict` was given an option that this question cannot take."""

    @abstractmethod
    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        """Put the question to today's tables."""

    @abstractmethod
    def outcomes_for_model(self, saved: SavedTask, options: TaskOptions) -> Outcomes:
        """Return the labels that today's tables hold."""

    @property
    def columns_of_labels(self) -> Collection[str] | None:
        """The columns that its labels are made from, if all of them are in `table`."""
        return None
