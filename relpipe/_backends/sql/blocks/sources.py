"""Where the values of a `Deferred` array come from: a table, or the views of features."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from relpipe._backends.sql.scratch import Owned, Scratch
from relpipe._core.evidence import Features, Floats, Ints
from relpipe._engines import columns, sql
from relpipe._engines.base import Arrays
from relpipe._engines.sql import Sql
from relpipe._features import matrices
from relpipe._graph.dataset import Dataset
from relpipe._graph.deferred import Deferred

_TEXT_BYTES = 1000  # that a row is taken to have in each text
_MOST_ROWS = 100_000  # in a block

Reader = Callable[[Sequence[Arrays], int], Any]  # of each table's rows, numbered from 0, and the count of all rows


@dataclass(eq=False)
class Subset:
    """Some of the rows. The values of a sample, which has `positions`, are fetched and remembered."""

    table: Sql
    count: int
    positions: Ints | None = None
    fetched: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)  # by source


class ArraySource(Protocol):
    """Gives values for any row."""

    @property
    def row_bytes(self) -> float: ...

    @property
    def reader(self) -> Reader: ...

    def tables(self, rows: Subset | None) -> Sequence[Sql]:
        """Return relations that hold at least these rows, or all, by position."""


@dataclass(frozen=True, eq=False)
class StoredColumns:
    """The columns c0, c1, ... of a table, from `first` on. A row that it lacks has zeros."""

    holder: Owned
    example: Floats
    first: int = 0

    @property
    def row_bytes(self) -> float:
        return 8 * self.example.size

    @property
    def reader(self) -> Reader:
        return partial(read_columns, self.example)

    def tables(self, rows: Subset | None) -> Sequence[Sql]:
        return [self.part(slice(0, self.example.size))]

    def part(self, wanted: slice) -> Sql:
        """Return a relation of some of the columns, numbered from 0."""
        names = (sql.name(columns.column(self.first + at)) for at in range(wanted.start, wanted.stop))
        return sql.subquery(columns.beside_position(columns.named(names), self.holder.table))


def stored(table: Owned, width: int = 1) -> Floats:
    """Return the first columns of a table as an array of all rows."""
    example = np.zeros((1, width))
    return Deferred(example, StoredColumns(table, example))  # type: ignore[return-value]


def read_columns(example: Floats, found: Sequence[Arrays], count: int) -> Floats:
    """Join the columns of some tables side by side."""
    values = np.zeros((example.size, count), example.dtype)
    in_tables = [(table["position"], table[columns.column(at)]) for table in found for at in range(len(table) - 1)]
    for column, (positions, given) in zip(values, in_tables, strict=False):  # a table may have further columns
        column[positions] = given
    return np.ascontiguousarray(values.T).reshape(count, *example.shape[1:])


class FeatureTables:
    """The features of any rows. They are stored by position, for all rows or for those that are asked for."""

    def __init__(self, dataset: Dataset, scratch: Scratch) -> None:
        self._dataset, self._scratch = dataset, scratch
        self._stored: dict[Subset | None, list[Owned]] = {}

    @cached_property
    def row_bytes(self) -> float:
        plan = self._dataset.plan
        return self._dataset.feature_size / plan.rows.count + _TEXT_BYTES * sum(
            it.form == "text" for it in plan.attributes
        )

    @property
    def reader(self) -> Reader:
        return self._of_all[1].features

    @cached_property
    def values(self) -> Features:
        """The features of all rows, in the columns of today's views."""
        return Deferred(self._of_all[1].blank(), self)  # type: ignore[return-value]

    def tables(self, rows: Subset | None) -> Sequence[Sql]:
        rows = rows_to_store(rows, self._stored, self._dataset)
        if rows not in self._stored:
            selects = (self._queries(rows) if rows else self._of_all)[0]
            self._stored[rows] = [self._scratch.owned("features", it) for it in selects]
        return [it.table for it in self._stored[rows]]

    @cached_property
    def _of_all(self) -> tuple[list[Sql], matrices.Assembler]:
        return self._queries(None)

    def _queries(self, rows: Subset | None) -> tuple[list[Sql], matrices.Assembler]:
        views = self._dataset.views
        index = sql.subquery(columns.rows_among(views["_index"], rows.table)) if rows else views["_index"]
        return matrices.feature_queries(views, self._dataset.plan, index, _MOST_ROWS // 4)


def rows_to_store(rows: Subset | None, already: Container[Subset | None], dataset: Dataset) -> Subset | None:
    """Return the rows that were asked for, or None for all: if all are stored already, or most were asked for."""
    return None if rows is None or None in already or 2 * rows.count > dataset.plan.rows.count else rows
