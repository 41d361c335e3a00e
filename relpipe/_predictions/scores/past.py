"""Reading back predictions that relpipe wrote, from a file or a table that may have lost their types."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.names import counted, distinct_names, listed, match_name, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine, select_columns
from relpipe._engines.sql import Sql
from relpipe._io.source import Layout, SourceTable
from relpipe._io.writers.formulas import as_before_writing
from relpipe._questions.outcomes import Outcomes, of_another_question
from relpipe._schema import retyping
from relpipe._schema.conversion import Conversion
from relpipe._schema.schema_file import ColumnRules
from relpipe._targets.base import Target
from relpipe._targets.registry import kind_of_outcome

_TIMES = ("as_of", "start", "run_at")
_DECISIONS = ("accepted", "flagged")
_NAMES = ("as_of", "start", "prediction", "probability", "low", "high", *_DECISIONS, "run_at", "model_id")
_ESTIMATES = ("prediction", "low", "high", "probability")  # that are numbers. Of a list, `prediction` is the rank
_ROUNDING = 0.005  # of a probability that a spreadsheet saved with two decimals
_NO_TIME = sql.text("cast(null as timestamp)")


class PastRun(NamedTuple):
    """The rows that one call predicted. What the predictions do not say is None."""

    as_of: pd.Timestamp | None
    run_at: pd.Timestamp | None
    model_id: str | None
    rows: int


@dataclass(frozen=True)
class Past:
    """Some past predictions, in the engine."""

    engine: Engine
    select: Sql  # of key_0, key_1, ..., of each of `_NAMES` that its kind has, and of p0, p1, ...
    key: Sequence[str]
    kind: type[Target]
    runs: Sequence[PastRun]  # the oldest first
    spellings: Sequence[str]  # of the classes of p0, p1, ..., or none if those leave some probability out
    decisions: Sequence[str]  # those of `accepted` and `flagged` that they have

    def numbered(self) -> Sql:
        """Return the rows of its `runs` as a relation, with each one's place among them as `run`."""
        listed_runs = sql.values(
            (number, *(None if value is None else str(value) for value in run[:3]))
            for number, run in enumerate(self.runs)
        )
        return sql.subquery(sql.step("scores/numbered", past=self.select, runs=listed_runs))

    def predicted_classes(self) -> list[str]:
        """Return the classes that occur as a `prediction`, as text."""
        select = "select cast(prediction as varchar) from (select distinct prediction from ({past}) as past) as classes"
        return sorted(text for (text,) in self.engine.rows(sql.text(select, past=self.select)))

    def only(self, runs: Sequence[PastRun]) -> "Past":
        return replace(self, runs=runs)


@contextmanager
def read_past(table: SourceTable, layout: Layout, outcomes: Outcomes) -> Iterator[Past]:
    """Copy some predictions into the engine of their outcomes, for the length of a block."""
    engine = outcomes.engine
    copy = sql.table(f"{table.name} as written")
    try:
        table.copy(engine, copy, layout)
        yield _Reader(engine, table, copy, outcomes).read()
    finally:
        engine.run(sql.text("drop table if exists {it}", it=copy))


class _Reader:
    def __init__(self, engine: Engine, table: SourceTable, copy: Sql, outcomes: Outcomes) -> None:
        self._engine, self._table, self._copy, self._outcomes = engine, table, copy, outcomes
        self._types = engine.columns(copy)
        header = list(self._types)
        self._key = outcomes.key_in(header)
        # A name that the key has too was written with a number.
        self._items = outcomes.item_key
        names = ["rank" if name == "prediction" and self._items else name for name in _NAMES]
        written = distinct_names([*self._key, *self._items, *names])[-len(names) :]
        found = {name: match_name(it, header) for name, it in zip(_NAMES, written, strict=True)}
        self._columns = {name: column for name, column in found.items() if column}
        self._of_classes = [name for name in header if name[:2].lower() == "p_" and not match_name(name, self._key)]

    def read(self) -> Past:
        self._check_header()
        columns = self._columns
        has_classes = "probability" in columns and not self._items
        numbers = [columns["probability"], *self._of_classes] if has_classes else []
        rules = dict.fromkeys(numbers, ColumnRules("number"))
        rules |= {columns[name]: ColumnRules("date") for name in _TIMES if name in columns}
        estimates = [] if has_classes else [name for name in _ESTIMATES if name in columns]
        kind = kind_of_outcome(
            "text" if has_classes else "date" if self._holds_dates(columns["prediction"]) else "real"
        )
        rules |= {
            columns[name]: ColumnRules("date" if "date" in kind.outcome_families else "number") for name in estimates
        }
        typed = self._typed(rules)

        values = {f"key_{number}": self._text(self._in_header(name)) for number, name in enumerate(self._key)}
        values |= {f"item_{number}": self._text(self._in_header(name)) for number, name in enumerate(self._items)}
        for name in _TIMES:
            values[name] = sql.text("cast({it} as timestamp)", it=typed[columns[name]]) if name in columns else _NO_TIME
        values["model_id"] = sql.text("cast({it} as varchar)", it=self._or_null("model_id"))
        if has_classes:
            values["prediction"] = self._text(columns["prediction"])
            names = ["probability", *(f"p{number}" for number in range(len(self._of_classes)))]
            values |= {
                name: sql.text("cast({it} as double)", it=typed[it]) for name, it in zip(names, numbers, strict=True)
            }
            values |= {name: sql.text("try_cast({it} as boolean)", it=self._or_null(name)) for name in _DECISIONS}
        else:
            values |= dict.fromkeys(["probability", "low", "high"], sql.text("cast(null as double)"))
            values |= dict.fromkeys(_DECISIONS, sql.text("cast(null as boolean)"))
            values |= {name: kind.as_number(typed[columns[name]]) for name in estimates}
        select = select_columns(self._copy, values, values)
        spellings = [name[2:] for name in self._of_classes] if has_classes else []
        decisions = [name for name in _DECISIONS if has_classes and name in columns]
        total = sql.joined(" + ", [sql.literal(0), *(sql.name(f"p{number}") for number in range(len(spellings)))])
        counts = self._engine.frame(
            sql.step("scores/runs", past=select, total=total, rounding=_ROUNDING * len(spellings))
        )
        runs = self._runs(counts, ["probability", *decisions] if has_classes else [])
        if (counts["with_every_class"] < counts["size"]).any():
            spellings = []
        self._check_key(select)
        return Past(self._engine, select, self._key, kind, runs, spellings, decisions)

    def _check_header(self) -> None:
        header, columns = list(self._types), self._columns
        if self._items and match_name("prediction", header) and "prediction" not in columns:
            raise of_another_question("they are no lists of items")
        if not self._items and match_name("rank", header) and "prediction" not in columns:
            raise of_another_question(f"they are lists, so their question has {option('items')}")
        if "prediction" not in columns or not ("probability" in columns or "low" in columns):
            raise DataError(
                f"{quoted(self._table.name)} holds no predictions of relpipe's: its columns are {listed(header, 8)}, "
                'and not "prediction" with "probability" or "low". Name the output of a command that predicts.'
            )
        if "label" in self._leading:
            raise DataError(
                f"{quoted(self._table.name)} holds rows whose labels were known when they were predicted, as those of "
                "an audit or of held_out were. They say nothing new. Name predictions for rows that had no label."
            )
        if not all(match_name(name, header) for name in self._key):
            raise of_another_question(
                f"they begin with {listed(header[:1])}, and a row of {quoted(self._outcomes.name)} goes by "
                f"{listed(self._key)}"
            )
        if not all(match_name(name, header) for name in self._items):
            raise of_another_question(f"they have no item {listed(self._items)}")
        if ("as_of" in columns) != self._outcomes.has_cutoffs:
            raise of_another_question(
                'they have no "as_of", as a forecast has' if self._outcomes.has_cutoffs else "they are a forecast"
            )

    @property
    def _leading(self) -> list[str]:
        """The columns before `prediction` that are not of the key."""
        known = {*self._columns.values(), *map(self._in_header, self._key)}
        leading = itertools.takewhile(lambda name: name != self._columns["prediction"], self._types)
        return [name for name in leading if name not in known]

    def _check_key(self, select: Sql) -> None:
        """Refuse a row that is twice in one run. An appended table has a key that prevents it."""
        if "run_at" in self._columns and not self._leading:
            return
        key = sql.commas(sql.name(f"key_{number}") for number in range(len(self._key)))
        key = sql.commas([key, sql.name("prediction")]) if self._items else key
        repeats = "(select 1 from ({past}) as past group by {key}, as_of, start, run_at having count(*) > 1) as repeats"
        if not (count := self._engine.count(sql.text(repeats, past=select, key=key))):
            return
        if self._leading:
            raise of_another_question(
                f"their rows go by {listed(self._leading)} too, and not by {listed(self._key)} alone"
            )
        raise DataError(
            f"{quoted(self._table.name)} predicts {counted(count, 'row')} more than once, as if several runs were put "
            'together. Score each by itself, or give them a column "run_at" that tells them apart.'
        )

    def _runs(self, found: pd.DataFrame, needed: Sequence[str]) -> list[PastRun]:
        """Return the runs from their counts. Every row must have its prediction, its times and the `needed` values."""
        for name in (name for name in ("prediction", *_TIMES, *needed) if name in self._columns):
            if unread := int((found["size"] - found[f"with_{name}"]).sum()):
                raise DataError(
                    f"{quoted(f'{self._table.name}.{self._columns[name]}')} is blank or cannot be read in "
                    f"{counted(unread, 'row')}. Spell those as relpipe wrote them, or leave them out."
                )
        described = found[["as_of", "run_at", "model_id"]].astype(object)
        described = described.where(described.notna(), None)
        return [PastRun._make([*row, int(size)]) for row, size in zip(described.to_numpy(), found["size"], strict=True)]

    def _in_header(self, name: str) -> str:
        return str(match_name(name, list(self._types)))

    def _or_null(self, name: str) -> Sql:
        return sql.name(self._columns[name]) if name in self._columns else sql.NULL

    def _text(self, column: str) -> Sql:
        """Return a column of keys or classes as it was before it was written."""
        is_escaped = self._types[column] == "VARCHAR" and not self._table.typed
        return as_before_writing(sql.name(column)) if is_escaped else sql.name(column)

    def _holds_dates(self, column: str) -> bool:
        conversion = self._conversions({column: ColumnRules()}).get(column)
        typed = select_columns(self._copy, [column], {column: conversion.value} if conversion else {})
        return self._engine.columns(sql.subquery(typed))[column].startswith(("DATE", "TIMESTAMP"))

    def _typed(self, rules: Mapping[str, ColumnRules]) -> dict[str, Sql]:
        """Return some columns as numbers or dates, read as those of any table are."""
        typed = {column: sql.name(column) for column in rules}
        for column, conversion in self._conversions(rules).items():
            if conversion.doubt:
                name = quoted(f"{self._table.name}.{column}")
                raise DataError(f"{name} cannot be read: {conversion.doubt}. Spell it as relpipe wrote it.")
            typed[column] = sql.text("{it} / 100", it=conversion.value) if conversion.percent else conversion.value
        return typed

    def _conversions(self, rules: Mapping[str, ColumnRules]) -> dict[str, Conversion]:
        if not (texts := {column: rule for column, rule in rules.items() if self._types[column] == "VARCHAR"}):
            return {}
        name = f"{self._table.name} as text"
        self._engine.view(sql.table(name), select_columns(self._copy, texts, {}))
        try:
            rows = self._engine.count(self._copy)
            return retyping.conversions(
                self._engine, name, texts, frozenset(), typed=False, rows=rows, from_model=False
            )
        finally:
            self._engine.run(sql.text("drop view {it}", it=sql.table(name)))
