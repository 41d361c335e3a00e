"""The temporary tables of the SQL backend."""

import itertools
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from relpipe._engines import sql
from relpipe._engines.base import BlockWork, Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql

_TYPES = {"b": "boolean", "i": "integer", "f": "double"}


class Scratch:
    """Creates temporary tables. No name is used twice, so an export can still find what made a dropped table."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._views = Namespace(engine, "_rounds")
        self._serial = itertools.count(1)
        self._held: dict[Sql, str] = {}
        self._constants: dict[Sql, pd.DataFrame] = {}
        self._unused: list[Sql] = []

    def table(self, name: str, select: Sql) -> Sql:
        """Store a result, so that what reads it does not repeat the work before it."""
        table = self.lasting(name, select)
        self._held[table] = name
        return table

    def lasting(self, name: str, select: Sql) -> Sql:
        """Store a result that no `temporary` block drops."""
        return self._views.table(f"{name}_{next(self._serial)}", select)

    def owned(self, name: str, select: Sql) -> "Owned":
        """Store a result for `Engine.map_blocks` to read."""
        return self.each_owned(name, [select], are_small=False)[0]

    def each_owned(self, name: str, selects: Sequence[Sql], *, are_small: bool) -> list["Owned"]:
        """Store several such results, which do not read each other."""
        self._drop_unused()
        named = {f"{name}_{next(self._serial)}": self.engine.for_blocks(select) for select in selects}
        return [self._own(table) for table in self._views.tables(named, are_small=are_small)]

    def mapped(self, inputs: Sequence[Sql], work: BlockWork) -> "Owned":
        """Store what Python makes of each block of some tables."""
        self._drop_unused()
        self.engine.map_blocks(table := self._views[f"blocks_{next(self._serial)}"], inputs, work)
        return self._own(table)

    def view(self, name: str, select: Sql) -> Sql:
        return self._views.view(f"{name}_{next(self._serial)}", select)

    def constants(self, name: str, frame: pd.DataFrame) -> Sql:
        """Store a DataFrame as a table."""
        with self.engine.registered(frame) as relation:
            table = self.table(name, sql.text("select {them} from {it}", them=_typed(frame), it=relation))
        self._constants[table] = frame
        return table

    def drop(self, table: Sql) -> None:
        self.engine.run(sql.text("drop table {it}", it=table))
        del self._held[table]

    @contextmanager
    def temporary(self, kept: str | None = None) -> Iterator[None]:
        """Drop the tables that the block makes, except those named `kept`."""
        before = set(self._held)
        yield
        for table in [it for it, name in self._held.items() if it not in before and name != kept]:
            self.drop(table)

    def definitions(self) -> Iterator[tuple[Sql, Sql]]:
        """Yield every table and view with its SELECT, in which constants are written out."""
        for relation, select in self._views.selects.items():
            yield relation, _written_out(self._constants[relation]) if relation in self._constants else select

    def close(self) -> None:
        self.engine.run(sql.text("drop schema {it} cascade", it=sql.name(self._views.name)))

    def _own(self, table: Sql) -> "Owned":
        weakref.finalize(owned := Owned(table), self._unused.append, table)
        return owned

    def _drop_unused(self) -> None:
        while self._unused:
            self.engine.run(sql.text("drop table {it}", it=self._unused.pop()))


@dataclass(frozen=True)
class Owned:
    """A table that is dropped once nothing refers to this object."""

    table: Sql


def _typed(frame: pd.DataFrame) -> Sql:
    types = {str(name): Sql(_TYPES.get(kind.kind, "varchar")) for name, kind in frame.dtypes.items()}
    return sql.commas(sql.text("cast({it} as {to}) as {it}", it=sql.name(it), to=to) for it, to in types.items())


def _written_out(frame: pd.DataFrame) -> Sql:
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return sql.text(
        "select {them}\nfrom {rows} as constants ({names})\nwhere {any}",
        them=_typed(frame),
        rows=sql.values(rows or [[None] * frame.shape[1]], ",\n    "),
        names=sql.commas(map(sql.name, frame.columns)),
        any=bool(rows),
    )
