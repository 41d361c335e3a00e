"""What a method inferred, as a relation: in this process's memory, or in the engine that holds the rows."""

from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Values
from relpipe._engines import columns, sql
from relpipe._engines.duckdb import DuckDB, calculator
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset

_IN_MEMORY = sql.name("inferred_in_memory")
_FEW_ROWS = 50_000  # up to which one thread is as quick as a database of their own


class Inferred(Protocol):
    """The rows that were predicted, and their keys."""

    @property
    def count(self) -> int: ...

    @property
    def select(self) -> Sql:
        """A SELECT of each row's `position`, of what was inferred as c0, c1, ..., and of any `reasons` and `truth`."""

    @property
    def keys(self) -> Sql | None:
        """A SELECT of each row's position and its key as key_0, key_1, ..., or None if the engine lacks the keys."""

    def fetch(self, select: Sql) -> pd.DataFrame:
        """Run a SELECT that reads `select`."""

    def fetch_keys(self, *, empty: bool) -> pd.DataFrame:
        """Return the rows' keys in the order of their positions or, if `empty`, only their columns."""


class InferredInMemory:
    """Arrays that SQL can read. The source's engine is closed by now, so each query runs in another."""

    select = sql.select_all(_IN_MEMORY)
    keys = None

    def __init__(
        self, keys: pd.DataFrame, inferred: Floats, reasons: list[str] | None = None, **further: Values
    ) -> None:
        """Every argument has an entry for each row, in the order in which the rows are to be written.

        `further` values, such as the `truth`, become columns of those names.
        """
        self.count = len(keys)
        self._keys = keys
        values = {columns.column(number): column for number, column in enumerate(inferred.T)}
        self._table = pd.DataFrame({"position": np.arange(len(keys)), **values, **further})
        if reasons is not None:
            self._table["reasons"] = pd.Series(reasons, dtype="str")

    def fetch(self, select: Sql) -> pd.DataFrame:
        opened = calculator() if self.count <= _FEW_ROWS else closing(DuckDB())
        with opened as engine, engine.registered(self._table) as table:
            return engine.frame(
                sql.text("with {name} as (from {table}) from ({select})", name=_IN_MEMORY, table=table, select=select)
            )

    def fetch_keys(self, *, empty: bool) -> pd.DataFrame:
        return self._keys.head(0) if empty else self._keys


@dataclass(frozen=True)
class InferredInEngine:
    """A relation of a dataset's rows to predict, in its engine."""

    dataset: Dataset
    select: Sql

    @property
    def count(self) -> int:
        return self.dataset.missing

    @property
    def keys(self) -> Sql:
        return self.dataset.keys

    def fetch(self, select: Sql) -> pd.DataFrame:
        return self.dataset.views.engine.frame(select)

    def fetch_keys(self, *, empty: bool) -> pd.DataFrame:
        return self.dataset.hidden_keys(empty=empty)


def nothing_inferred(dataset: Dataset) -> InferredInMemory:
    """Return no rows, in the columns that a dataset's predictions can have."""
    no_values = np.zeros((0, dataset.plan.target.type.prediction_width))
    return InferredInMemory(dataset.hidden_keys(empty=True), no_values, reasons=[], truth=np.zeros(0))


def means_of(inferred: Inferred, count: int) -> Floats:
    """Return the mean of each of the first so many values that were inferred."""
    means = sql.commas(sql.text("avg({value})", value=sql.name(columns.column(number))) for number in range(count))
    select = sql.text("select {means} from ({inferred}) as inferred", means=means, inferred=inferred.select)
    return np.asarray(inferred.fetch(select).to_numpy(float)[0])
