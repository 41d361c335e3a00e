"""The SQL schema that holds one task's views and tables, and remembers how to make each of them again."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import LiteralString

import pandas as pd

from relpipe._core import log, parallel
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql


@dataclass
class Namespace:
    """A SQL schema. Its relations whose names start with an underscore are private, and may change in any release."""

    engine: Engine
    name: str
    made: dict[str, Sql | None] = field(default_factory=dict)  # in order of creation: a view's SELECT, None for a table
    selects: dict[Sql, Sql] = field(default_factory=dict)  # of both, by qualified name

    def __post_init__(self) -> None:
        self.engine.run(sql.text("drop schema if exists {it} cascade; create schema {it}", it=sql.name(self.name)))
        self.engine.schemas[self.name.casefold()] = self._token = object()

    @property
    def is_intact(self) -> bool:
        """Whether no later task has taken its name, and so dropped all that it held."""
        return self.engine.schemas[self.name.casefold()] is self._token

    def __getitem__(self, relation: str) -> Sql:
        return sql.name(self.name, relation)

    def step(self, path: LiteralString, /, **parts: Sql | sql.Value) -> Sql:
        """Return `sql.step`, where any other placeholder, such as {known}, is the relation of that name here."""
        return sql.step(path, self.__getitem__, **parts)

    def view(self, relation: str, select: Sql) -> Sql:
        """Create a view, and return its qualified name."""
        self.engine.view(self[relation], select)
        self.made[relation] = self.selects[self[relation]] = select
        return self[relation]

    def drop(self, prefix: str) -> None:
        """Drop the tables whose names start with this. Nothing that is still to run may read them."""
        for relation in [name for name in self.made if name.startswith(prefix)]:
            self.engine.run(sql.text("drop table {table}", table=self[relation]))
            del self.made[relation], self.selects[self[relation]]

    def table(self, relation: str, select: Sql) -> Sql:
        """Create a table, and return its qualified name."""
        self.engine.materialize(self[relation], select)
        self.made[relation], self.selects[self[relation]] = None, select
        return self[relation]

    def tables(self, selects: Mapping[str, Sql], *, are_small: bool, progress: str | None = None) -> list[Sql]:
        """Create some tables that do not read each other, and return their qualified names. `progress` names a bar.

        DuckDB runs a statement over few rows on one core, so those that `are_small` run side by side.
        """
        if not are_small or self.engine.distributed or len(selects) < 2:
            relations = log.track(list(selects), progress) if progress else selects
            return [self.table(relation, selects[relation]) for relation in relations]

        def create(relation: str) -> None:
            with self.engine.in_thread() as own:
                own.materialize(self[relation], selects[relation])

        with log.working(progress) if progress else nullcontext():
            parallel.each(create, selects)
        for relation, select in selects.items():
            self.made[relation], self.selects[self[relation]] = None, select
        return [self[relation] for relation in selects]

    def add_rows(self, relation: str, frame: pd.DataFrame) -> None:
        """Add a DataFrame to a table, which the first one creates."""
        if relation in self.made:
            self.engine.append(self[relation], frame)
        else:
            self.engine.store(self[relation], frame)
            self.made[relation] = None
