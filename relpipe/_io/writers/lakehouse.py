"""Writing predictions through a Spark session, to a table of its catalog or to a folder on its file systems."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, EngineError
from relpipe._core.names import option, quoted
from relpipe._engines.sql import Sql
from relpipe._io.cluster import MARKER, analyzed_plan, catalog_tables, hadoop_path, spark_errors, spark_name
from relpipe._io.source import Contents, DependentView, Keys, RunColumns, check_same_layout, mentions_table
from relpipe._io.writers import formulas
from relpipe._io.writers.dependents import views_that_name
from relpipe._io.writers.stored_types import as_stored

_MOST_VALUES_CHECKED = 10_000  # more than a target has classes
_PLAN_LEAVES = re.compile(r"(?m)^[ :+-]*\w*Relation.*$")  # the lines of a plan that list all columns of a table


@dataclass(frozen=True)
class CatalogSink:
    """Writes a table to a Spark catalog. The write is as atomic as the catalog's table format makes it."""

    session: Any
    namespace: list[str]

    def contents(self) -> Contents:
        schema = self.namespace[-1]
        objects: dict[tuple[str, str], str | None] = {}
        for name, temporary, table in catalog_tables(self.session, self.namespace, views=True):
            plan = analyzed_plan(table)
            objects[schema, name] = plan if temporary or "+- View (" in plan else None
        return Contents(schema, [schema], objects)

    def column_types(self, schema: str, table: str) -> dict[str, str]:
        return dict(self.session.table(spark_name(*self.namespace, table)).dtypes)

    def views_over(self, schema: str, table: str, contents: Contents) -> list[DependentView]:
        views = []
        for view in views_that_name((schema, table), self.column_types(schema, table), contents):
            steps = _PLAN_LEAVES.sub("", contents.objects[view.place] or "")
            views.append(
                DependentView(view.place, frozenset(name for name in view.columns if mentions_table(steps, name)))
            )
        return views

    def write(
        self, frame: Any, schema: str, table: str, keys: Keys, *, replace: bool, views: Sequence[DependentView] = ()
    ) -> None:
        """Write a DataFrame of pandas, or of the session. A catalog has no primary keys."""
        with self._writing(table):
            rows = self._typed(frame, keys)
            rows.write.saveAsTable(spark_name(*self.namespace, table), mode="overwrite" if replace else "error")

    def append(self, frame: Any, schema: str, table: str, keys: Keys) -> bool:
        """Add a DataFrame of pandas, or of the session, whose rows are then never fetched."""
        name = spark_name(*self.namespace, table)
        with self._writing(table):
            if not self.session.catalog.tableExists(name):
                self._typed(frame, keys).write.saveAsTable(name, mode="append")
                return True
            earlier = self.session.table(name)
            check_same_layout(table, earlier.columns, None, list(frame.columns), keys)
            types = dict(earlier.dtypes)
            if isinstance(frame, pd.DataFrame):
                frame = as_stored(frame, table, types, keys.origins)
            else:
                _check_convertible(frame, table, types, keys)
            rows = self._typed(frame, keys)
            rows = rows.select(*(rows[spark_name(column)].cast(kind).alias(column) for column, kind in types.items()))
            if _repeats_a_run(earlier, rows, keys.run):
                return False
            rows.write.saveAsTable(name, mode="append")
        return True

    def _writing(self, table: str) -> AbstractContextManager[None]:
        return spark_errors(f"{option('into')}: cannot write {quoted(table)}", "Check the name, and the rights.")

    def _typed(self, frame: Any, keys: Keys) -> Any:
        """Return the rows in the session, with the source's types for its keys."""
        rows = _in_session(self.session, frame)
        if not (keys.table and keys.origins):
            return rows
        own = spark_name(keys.table[1])
        source = self.session.table(
            own if _is_temporary(self.session, own) else spark_name(*self.namespace, keys.table[1])
        )
        return rows.withColumns(
            {it: rows[spark_name(it)].cast(source.schema[origin].dataType) for it, origin in keys.origins.items()}
        )


class FolderSink:
    """Writes a folder of part files, which replaces an earlier folder of predictions only once it is complete."""

    def __init__(self, session: Any, url: str, form: str) -> None:
        self._session, self._form = session, form
        self._writing = partial(spark_errors, f"cannot write {quoted(url)}", "Check the URL, and the rights.")
        with self._writing():
            self._system, self._folder = hadoop_path(session, url)
            if self._system.exists(self._folder) and not self._system.exists(self._folder.suffix(f"/{MARKER}")):
                raise DataError(f"{quoted(url)} exists, and holds no predictions of relpipe's. Name another folder.")

    def write(self, frame: pd.DataFrame) -> None:
        """Write rows that are in memory."""
        if self._form in formulas.DELIMITED_FORMS:
            frame = formulas.frame_without_formulas(frame)
        self._save(frame)

    def export(self, engine: Any, select: Sql) -> None:
        """Write a result of the Spark engine, without fetching it."""
        if self._form in formulas.DELIMITED_FORMS:
            select = formulas.select_without_formulas(engine, select)
        self._save(engine.handed_to(self._session, select))

    def _save(self, frame: Any) -> None:
        from relpipe._engines.spark import save

        system, folder = self._system, self._folder
        with self._writing():
            temporary = folder.getParent().suffix(f"/.relpipe-{secrets.token_hex(6)}.part")
            old = temporary.suffix(".old")
            try:
                save(_in_session(self._session, frame), temporary.toString(), self._form)
                system.create(temporary.suffix(f"/{MARKER}")).close()
                if system.exists(folder) and not system.rename(folder, old):
                    raise EngineError("the earlier folder cannot be moved.")
                if not system.rename(temporary, folder):
                    system.rename(old, folder)
                    raise EngineError("the finished folder cannot be moved there.")
                system.delete(old, True)
            finally:
                system.delete(temporary, True)


def _check_convertible(rows: Any, table: str, types: Mapping[str, str], keys: Keys) -> None:
    """Raise as `as_stored` does if a table's types cannot hold some rows of the session.

    Only the columns whose type differs are looked at, and of each only its first distinct values are fetched.
    """
    for column, kind in rows.dtypes:
        if kind != types[column] and column not in keys.origins:
            values = rows.select(spark_name(column)).distinct().limit(_MOST_VALUES_CHECKED).toPandas()
            as_stored(values, table, {column: types[column]}, {})


def _repeats_a_run(earlier: Any, rows: Any, run: RunColumns) -> bool:
    """Return whether some rows are the very rows of their model's latest earlier run."""
    if (first := rows.select(run.model).first()) is None:
        return False
    of_model = earlier.where(earlier[run.model] == first[0])
    latest = of_model.join(of_model.groupBy().agg({run.time: "max"}).toDF(run.time), run.time, "semi")
    return bool(latest.count() == rows.count() and latest.drop(run.time).exceptAll(rows.drop(run.time)).isEmpty())


def _is_temporary(session: Any, table: str) -> bool:
    """Return whether a bare name is that of a temporary view, which hides a table of the same name."""
    return bool(session.catalog.tableExists(table) and session.catalog.getTable(table).isTemporary)


def _in_session(session: Any, frame: Any) -> Any:
    from relpipe._engines.spark import from_pandas

    return from_pandas(session, frame) if isinstance(frame, pd.DataFrame) else frame
