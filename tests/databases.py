"""The same tables in each kind of database that takes --into, read and written without relpipe."""

from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa

import servers

KINDS = ("duckdb", "sqlite", "postgresql", "mariadb", "mysql")


@dataclass
class Store:
    kind: str
    source: str
    engine: sa.Engine | None = None

    @property
    def is_mysql(self):
        return self.kind in ("mariadb", "mysql")

    def run(self, statement):
        """The result as a DataFrame, if there is one."""
        if self.engine is None:
            with duckdb.connect(self.source) as connection:
                return connection.execute(statement).df()
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement.replace('"', "`") if self.is_mysql else statement))
            return pd.DataFrame(result.all(), columns=list(result.keys())) if result.returns_rows else None

    def tables(self):
        return set(sa.inspect(self.engine).get_table_names() if self.engine else self.run("show tables")["name"])

    def clear(self):
        if self.kind == "postgresql":
            self.run("drop schema if exists public, old cascade")
            self.run("create schema public")
            return
        if self.engine:
            views = sa.inspect(self.engine).get_view_names()
        else:
            views = self.run("select view_name from duckdb_views() where not internal")["view_name"]
        for view in views:
            self.run(f'drop view "{view}"')
        for table in self.tables():
            self.run(f'drop table "{table.replace(chr(34), chr(34) * 2)}"')

    def fill(self, tables):
        for name, frame in tables.items():
            if self.engine:
                frame.to_sql(name, self.engine, index=False, if_exists="replace")
            else:
                with duckdb.connect(self.source) as connection:
                    connection.register("frame", frame).execute(f"create or replace table {name} as from frame")


def only(*kinds):
    """Run a test with the fixture `database` on just these kinds."""
    marked = [pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in kinds]
    return pytest.mark.parametrize("database", marked, indirect=True)


@contextmanager
def store(kind, folder):
    if kind == "duckdb":
        yield Store(kind, str(folder / "shop.duckdb"))
    elif kind == "sqlite":
        path = str(folder / "shop.sqlite")
        yield Store(kind, path, sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool))
    else:
        with getattr(servers, kind)() as url:
            # Only the tests' own tables may lack a key.
            own = {"init_command": "set sql_require_primary_key = off"} if kind == "mysql" else {}
            engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=own)
            yield Store(kind, url.render_as_string(hide_password=False), engine)
