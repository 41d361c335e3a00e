"""What every kind of target gives: its labels as SQL, its scoring, and its output columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats, Objective, TargetType, Values
from relpipe._core.names import in_figures, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._schema import schema_file
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable
from relpipe._targets.written import row_id


class OtherKindOfTarget(DataError):
    """The column does not suit this kind of target, though it may suit another."""


class LabelSelect(Sql):
    """A SELECT of "row", label and value for every row. It keeps those two as SQL over the table `with_written`."""

    text: Sql
    value: Sql


class OutputColumn(NamedTuple):
    """One column of the predictions."""

    name: str  # before any number is added to tell it from a column of the key
    value: Sql  # over the relation of its `Output`
    classes: pd.Series[Any] | None = None  # if the value is a class's number: each class in the target's own type
    dtype: str | None = None  # of pandas, where the engines would not agree on one


class Output(NamedTuple):
    """The columns that follow the key, and the SELECT that they read, which has each row's `position`."""

    relation: Sql
    columns: Sequence[OutputColumn]


@dataclass(frozen=True)
class Target(ABC):
    """The column to predict. A subclass is one kind of target."""

    kind_name: ClassVar[str]  # in a model file and in messages, as in "not for numbers"
    one_label: ClassVar[str]  # as in "the outcome is a number"
    command: ClassVar[str]  # that predicts it: "classify" or "regress"
    objective: ClassVar[Objective]  # what methods learn for it
    default_metric: ClassVar[str]
    own_options: ClassVar[tuple[str, ...]]  # that a kind without them refuses
    outcome_families: ClassVar[tuple[str, ...]] = ()  # the SQL types of a computed outcome that are read as this kind

    table: StagedTable
    column: str
    labels: LabelSelect  # each as text, and in its own type
    classes: pd.DataFrame  # the label and the value of each class, in order, and perhaps its members and its name
    type: TargetType  # how predictions of it are judged
    given: bool  # whether the classes are a model's or a caller's, and not those of the labels

    @classmethod
    @abstractmethod
    def read(cls, database: StagedDatabase, table: str, column: str, options: TaskOptions) -> Self:
        """Read a column's labels for a fit. Raise `OtherKindOfTarget` if it does not suit this kind."""

    @classmethod
    @abstractmethod
    def read_for_model(
        cls, database: StagedDatabase, table: str, column: str, options: TaskOptions, classes: pd.DataFrame | None
    ) -> Self:
        """Read today's labels for a saved model, given its `saved_classes`. Perhaps none is known."""

    @classmethod
    @abstractmethod
    def of_caller(cls, database: StagedDatabase, table: str, column: str, labels: Values) -> Self:
        """Return a target for labels that a caller holds, such as scikit-learn's `y`. None is read from the source."""

    @classmethod
    @abstractmethod
    def computed(cls, engine: Engine, table: StagedTable, column: str, label: Sql, about: Computed) -> Self:
        """Return a target for labels that a question computes, so that no spelling is in doubt.

        `label` is their SQL, in which the table is `typed`. `column` is the one that they are made from.
        """

    @abstractmethod
    def only_value(self) -> str | None:
        """Return the label in words if all known rows have the same one, and otherwise None."""

    def check_computed(self, subject: str, options: TaskOptions) -> None:  # noqa: B027  (most kinds have no limit)
        """Raise if computed labels that vary still cannot be learned. `subject` is what a message calls them."""

    def with_positive(self, label: str) -> Self:
        """Return the target with the class that the user is interested in. Only a target of classes has any."""
        return self

    @abstractmethod
    def create_views(self, views: Namespace) -> None:
        """Create `known` with the known labels, `_known_classes` with the class of each, and `_classes`."""

    @abstractmethod
    def select_known(self, views: Namespace) -> Sql:
        """Return a SELECT of each known row's position, its class's number as `class`, and any number as `value`."""

    @abstractmethod
    def numbers_to_learn(self, values: Floats) -> Floats | None:
        """Return some rows' values if methods learn those, or None if they learn the classes."""

    @abstractmethod
    def output(self, inferred: Sql, *, top: int | None = None, with_truth: bool = False) -> Output:
        """Return the output columns, from a SELECT of each row's position and of what was inferred as c0, c1, ...

        `top` asks for so many of the likeliest classes. `with_truth`, the SELECT has each row's label as `truth` too.
        """

    @abstractmethod
    def audit_finding(self, truth: Values, predictions: Floats) -> str:
        """Say how many labels their held-out predictions speak against, and warn if that means little."""

    @property
    def saved_classes(self) -> pd.DataFrame | None:
        """The classes that a model must keep to read later labels by, if any."""
        return None

    @property
    def label_column(self) -> str:
        """What the views call its labels."""
        return self.column

    @property
    def origin(self) -> str | None:
        """The date of each row from which its labels count the days, if they do."""
        return None

    def counted_from(self, engine: Engine, origin: str | None) -> Self:
        """Return the target with the `origin` that it had at a fit."""
        return self

    @property
    def offsets(self) -> Sql | None:
        """A SELECT of each "row" with the `amount` that its output adds to what methods predict, if there is one."""
        return None

    @property
    def known_label(self) -> Sql:
        """The SQL of a row's label as the view `known` has it, or NULL. It reads the table `with_written`."""
        return self.labels.value

    @property
    def origin_of_label(self) -> Sql:
        """The SQL of a row's amount in `offsets`."""
        return sql.literal(0.0)

    @classmethod
    def as_number(cls, output: Sql) -> Sql:
        """Return a value of its output as the number that methods predict, with its offset."""
        return sql.text("cast({it} as double)", it=output)

    @classmethod
    def positive_among(cls, classes: pd.DataFrame) -> int | None:
        """Return the class that a ranking looks for, of a model's `saved_classes`."""
        return None

    def unrounded(self) -> Self:
        """Return the target whose output has all the digits that its predictions were scored with."""
        return self

    @property
    def names(self) -> dict[str, str]:
        """The name of each class that is a key to a row with a name, by its label."""
        return {}

    @property
    def positive_name(self) -> str:
        """What a sentence calls the positive class, in quotes. It is empty if there is none."""
        if self.type.positive is None:
            return ""
        label = self.type.classes[self.type.positive]
        return quoted(self.names.get(label, label))

    @property
    def spells_booleans_as_sql(self) -> bool:
        """Whether its classes are booleans that a text gives as true and false, where Python has True and False."""
        return False

    def spell(self, value: float) -> str:
        """Write one of its values for a person, if its values lie on a scale."""
        return in_figures(value)

    def saved_column(self, column: Column) -> Column:
        """Return the target's column as a model is to read it from later data."""
        return column


class Computed(NamedTuple):
    """What is known of computed labels besides their values."""

    is_model: bool = False  # whether they are for a model that is fitted already
    classes: pd.DataFrame | None = None  # that model's `saved_classes`
    are_booleans: bool = False  # whether they were true or false before they became text


def find_column(database: StagedDatabase, table_name: str, column_name: str) -> tuple[StagedTable, str]:
    """Return the table and the column that a user named, or raise if that column cannot be a target of any kind."""
    if table_name in database.passed_over:
        raise database.passed_over[table_name]
    table = database.tables[table_name]
    column = table.find(column_name)
    name = full_name(table, column)
    if column in table.primary_key:
        raise DataError(f"the target {name} is an id: it is the table's key. Choose a column whose values repeat.")
    if column in table.disputed:
        raise DataError(
            f"in table {quoted(table.name)}, {table.disputed[column]}, and those rows disagree on the target {name}. "
            f"Correct them, or set `primary_key` under [tables.{schema_file.key(table.name)}] in "
            f"{schema_file.FILE_NAME}."
        )
    profile = table.profiles[column]
    if profile.family in ("list", "other"):
        advice = "Choose a column of plain values"
        if profile.family == "list":
            advice += f", or add one such as list_contains({sql.name(column)}, 'ITEM') to ask about one item"
            advice += f". `relpipe recommend` with {option('items', f'{table.name}.{column}')} finds the missing ones"
        raise DataError(f"the target {name} is of type {profile.type}. {advice}.")
    return table, column


def full_name(table: StagedTable, column: str) -> str:
    """Return a column with its table, as a message names it."""
    return quoted(f"{table.name}.{column}")


def select_labels(table: StagedTable, text: Sql, value: Sql) -> LabelSelect:
    """Return a SELECT of each row's id, label and value."""
    select = table.select_asked({"row": row_id(table, "typed"), "label": text, "value": value}, as_written=True)
    labels = LabelSelect(select)
    labels.pieces, labels.text, labels.value = select.pieces, text, value
    return labels


def listed_classes(labels: Sequence[str]) -> Sql:
    """Return a SELECT for `_classes` of classes that are not counted from the labels."""
    rows = sql.values((label, number, 0) for number, label in enumerate(labels))
    return sql.text("select * from {rows} as classes (label, value, members)", rows=rows)
