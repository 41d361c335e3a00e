"""The table of predictions: the key, the target's columns, and then any reasons and decisions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._predictions.inferred import Inferred
from relpipe._questions.task import Task
from relpipe._targets.base import OutputColumn


@dataclass(frozen=True)
class Predictions:
    """Columns as SQL over what a method inferred. Nothing is computed until they are fetched or written."""

    inferred: Inferred
    key_names: Sequence[str]
    relation: Sql  # the SELECT that the columns read
    columns: tuple[OutputColumn, ...]

    @classmethod
    def of(
        cls, task: Task, inferred: Inferred, *, top: int | None = None, reasons: bool = False, truth: bool = False
    ) -> Predictions:
        """Give what was inferred the columns of a task's target, and its `reasons` and `truth` if it has those."""
        output = task.target.output(inferred.select, top=top, with_truth=truth)
        predictions = cls(inferred, task.rows.key_names, output.relation, tuple(output.columns))
        return predictions.adding(OutputColumn("reasons", sql.name("reasons"), dtype="str")) if reasons else predictions

    @property
    def header(self) -> list[str]:
        """The names of all columns. One that repeats a name of the key gets a number."""
        return distinct_names([*self.key_names, *(column.name for column in self.columns)])

    @property
    def by_header(self) -> dict[str, OutputColumn]:
        """The columns after the key, by their names in the header."""
        return dict(zip(self.header[len(self.key_names) :], self.columns, strict=True))

    def adding(self, *columns: OutputColumn) -> Predictions:
        """Return the same rows with more columns at the end."""
        return replace(self, columns=(*self.columns, *columns))

    def value_of(self, name: str) -> Sql:
        """Return the SQL of the column with this `OutputColumn.name`."""
        return next(column.value for column in self.columns if column.name == name)

    def header_of(self, name: str) -> str:
        """Return what the header calls the column with this `OutputColumn.name`."""
        return next(in_header for in_header, column in self.by_header.items() if column.name == name)

    def count_where(self, condition: Sql) -> int:
        """Count the rows that meet a condition on the columns' values."""
        select = "select count(*) as matching from ({relation}) as predicted where {condition}"
        return int(self.inferred.fetch(sql.text(select, relation=self.relation, condition=condition))["matching"][0])

    def select(self) -> Sql | None:
        """Return a SELECT of the whole table, for the engine to write, or None if the rows are not in the engine."""
        if self.inferred.keys is None:
            return None
        keys = [key_column(number) for number in range(len(self.key_names))]
        values = [*keys, *(_in_own_type(column) for column in self.columns)]
        named = sql.commas(map(sql.aliased, values, self.header))
        return sql.step("predictions/with_keys", keys=self.inferred.keys, predicted=self.relation, columns=named)

    def fetch(self, *, empty: bool = False) -> pd.DataFrame:
        """Return the whole table in key order or, if `empty`, only its columns."""
        values = sql.commas(sql.aliased(column.value, f"column_{n}") for n, column in enumerate(self.columns))
        select = "select position, {values} from ({relation}) as predicted where {wanted}"
        fetched = self.inferred.fetch(sql.text(select, values=values, relation=self.relation, wanted=not empty))
        fetched = fetched.set_index("position").sort_index().reset_index(drop=True)
        keys = self.inferred.fetch_keys(empty=empty).reset_index(drop=True)
        table = [key for _, key in keys.items()]
        table += [_as_series(column, fetched[f"column_{n}"]) for n, column in enumerate(self.columns)]
        return pd.DataFrame(dict(zip(self.header, table, strict=True)))


def key_column(number: int) -> Sql:
    """Return the name by which `Predictions.select` reads a column of the key."""
    return sql.name("keyed", f"key_{number}")


def _as_series(column: OutputColumn, fetched: pd.Series[Any]) -> pd.Series[Any]:
    """Give a fetched column its type in pandas. A class's number becomes that class."""
    if column.classes is not None:
        return column.classes.iloc[fetched.to_numpy(int)].reset_index(drop=True)
    return fetched.astype(pd.api.types.pandas_dtype(column.dtype)) if column.dtype else fetched


def _in_own_type(column: OutputColumn) -> Sql:
    """Return the SQL of a column as the engine writes it. A class's number becomes that class."""
    if column.classes is None:
        return column.value
    cases = (
        sql.text("when {number} then {value}", number=number, value=_constant(value))
        for number, value in enumerate(column.classes.tolist())
    )
    return sql.text("case {number} {cases} end", number=column.value, cases=sql.joined(" ", cases))


def _constant(value: object) -> Sql:
    if isinstance(value, bool | float):
        return sql.literal(value)
    if isinstance(value, int):
        return sql.text("cast({value} as bigint)", value=value)
    text = sql.literal(str(value))
    return sql.text("cast({text} as timestamp)", text=text) if isinstance(value, pd.Timestamp) else text
