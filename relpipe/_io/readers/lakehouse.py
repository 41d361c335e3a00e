"""Tables that only a cluster can reach: those of its catalog, its DataFrames, and folders on its file systems."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, EngineError, UsageError
from relpipe._core.files import is_url
from relpipe._core.names import quoted
from relpipe._engines import session_in
from relpipe._engines.base import Delimited, Engine, Stored
from relpipe._engines.sql import Sql
from relpipe._io.readers import delimited
from relpipe._io.readers.frames import PARQUET_ENDINGS
from relpipe._io.source import Contents, Layout, Source, SourceTable

_CATALOG = "catalog:"
_MARKER = "_relpipe"  # in a folder of predictions


def names_one(source: object) -> bool:
    return is_url(source) or (isinstance(source, str) and source.startswith(_CATALOG)) or bool(session_in(source))


def open_lakehouse(source: Any, session: Any) -> Source:
    if session is None:
        raise UsageError("a catalog, or a folder given by its URL, needs --engine spark.")
    from relpipe._engines.spark import translated_errors

    try:
        with translated_errors():
            if isinstance(source, Mapping):
                return _of_frames(source)
            if isinstance(source, str) and not source.startswith(_CATALOG):
                return _of_folder(source, session)
            return _of_catalog(session, source.removeprefix(_CATALOG) if isinstance(source, str) else "")
    except EngineError as error:
        raise DataError(f"Spark cannot list the source: {error} Check its name, and the rights.") from error


def _in_place(engine: Engine, relation: Sql, layout: Layout) -> None:
    raise DataError("this table is read by the cluster alone.")


def _of_frames(frames: Mapping[Any, Any]) -> Source:
    if not all(isinstance(name, str) and session_in({name: frame}) for name, frame in frames.items()):
        raise UsageError("a dict source maps table names to DataFrames that are all pandas' or all Spark's.")
    return Source(tuple(SourceTable(name, _in_place, True, stored=Stored("frame", it)) for name, it in frames.items()))


def _quote(*parts: str) -> str:
    return ".".join(f"`{each.replace('`', '``')}`" for each in parts)


def _of_catalog(session: Any, database: str) -> Source:
    """Without a name, the current database and the session's temporary views, which hide tables of their names."""
    namespace = database.split(".") if database else [session.catalog.currentDatabase()]
    listed = session.sql(f"show tables in {_quote(*namespace)}").collect()
    tables = {}
    for _, name, temporary in sorted((it[:3] for it in listed if not (database and it[2])), key=lambda it: it[2]):
        frame = session.table(_quote(name) if temporary else _quote(*namespace, name))
        place, stored = (namespace[-1], name), Stored("frame", frame)
        tables[name] = SourceTable(name, _in_place, True, qualified=place, columns=tuple(frame.columns), stored=stored)
    return Source(tuple(tables.values()), on_demand=True, sink=CatalogSink(session, namespace))


@dataclass(frozen=True)
class CatalogSink:
    """As atomic as the catalog's table format makes it."""

    session: Any
    namespace: list[str]

    def contents(self) -> Contents:
        schema, namespace = self.namespace[-1], _quote(*self.namespace)
        listed = self.session.sql(f"show tables in {namespace}").collect()
        objects: dict[tuple[str, str], str | None] = {}
        for _, name, temporary in sorted((it[:3] for it in listed), key=lambda it: it[2]):
            table = self.session.table(_quote(name) if temporary else _quote(*self.namespace, name))
            plan = table._jdf.queryExecution().analyzed().toString()  # of a view, it names the tables that are read
            objects[schema, name] = plan if temporary or "+- View (" in plan else None
        return Contents(schema, [schema], objects)

    def write(self, frame: pd.DataFrame, schema: str, table: str, *, replace: bool) -> None:
        self._save(lambda: _sent(self.session, frame), table, replace)

    def write_select(self, engine: Any, select: Sql, schema: str, table: str, *, replace: bool) -> None:
        self._save(lambda: engine.handed_to(self.session, select), table, replace)

    def _save(self, make: Any, table: str, replace: bool) -> None:
        from relpipe._engines.spark import translated_errors

        try:
            with translated_errors():
                make().write.saveAsTable(_quote(*self.namespace, table), mode="overwrite" if replace else "error")
        except EngineError as error:
            raise DataError(f"--into: cannot write {quoted(table)}: {error} Check the name, and the rights.") from error


class FolderSink:
    """A folder of parts, which takes the place of an earlier one once it is whole."""

    def __init__(self, session: Any, url: str, form: str) -> None:
        self._session, self._url, self._form = session, url, form
        with self._writing():
            self._folder = session._jvm.org.apache.hadoop.fs.Path(url)
            self._system = self._folder.getFileSystem(session._jsc.hadoopConfiguration())
            if self._system.exists(self._folder) and not self._system.exists(self._folder.suffix(f"/{_MARKER}")):
                raise DataError(f"{quoted(url)} exists, and holds no predictions of relpipe's. Name another folder.")

    def write(self, frame: pd.DataFrame) -> None:
        self._save(_sent(self._session, frame))

    def write_select(self, engine: Any, select: Sql) -> None:
        self._save(engine.handed_to(self._session, select))

    def _save(self, frame: Any) -> None:
        from relpipe._engines.spark import save

        system, folder = self._system, self._folder
        with self._writing():
            draft = folder.getParent().suffix(f"/.relpipe-{secrets.token_hex(6)}.part")
            old = draft.suffix(".old")
            try:
                save(frame, draft.toString(), self._form)
                system.create(draft.suffix(f"/{_MARKER}")).close()
                if system.exists(folder) and not system.rename(folder, old):
                    raise EngineError("the earlier folder cannot be moved.")
                if not system.rename(draft, folder):
                    system.rename(old, folder)
                    raise EngineError("the finished folder cannot be moved there.")
                system.delete(old, True)
            finally:
                system.delete(draft, True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from relpipe._engines.spark import translated_errors

        try:
            with translated_errors():
                yield
        except EngineError as error:
            raise DataError(f"cannot write {quoted(self._url)}: {error} Check the URL, and the rights.") from error


def _sent(session: Any, frame: pd.DataFrame) -> Any:
    import pyarrow

    return session.createDataFrame(pyarrow.Table.from_pandas(frame, preserve_index=False))


def _of_folder(url: str, session: Any) -> Source:
    folder = session._jvm.org.apache.hadoop.fs.Path(url)
    system, tables = folder.getFileSystem(session._jsc.hadoopConfiguration()), []
    for entry in sorted(system.listStatus(folder), key=lambda each: each.getPath().getName()):
        path = entry.getPath()
        name, place = PurePosixPath(path.getName()), path.toString()
        if name.name[0] in "._" or system.exists(path.suffix(f"/{_MARKER}")):
            continue
        if name.suffix.lower() in delimited.CERTAIN_ENDINGS:
            stored = Stored("delimited", place, partial(_dialect, system, path))
            tables.append(SourceTable(name.stem, _in_place, stored=stored))
        elif name.suffix.lower() in PARQUET_ENDINGS or (entry.isDirectory() and not name.suffix):
            tables.append(SourceTable(name.stem, _in_place, True, stored=Stored("parquet", place)))
    if not tables:
        raise DataError(f"the folder {quoted(url)} holds no tables. Put Parquet or CSV there.")
    return Source(tuple(tables))


def _dialect(system: Any, path: Any, layout: Layout) -> Delimited:
    parts = [it.getPath() for it in system.listStatus(path) if it.getLen() and it.getPath().getName()[0] not in "._"]
    if not parts:
        raise DataError(f"{path.getName()} is empty. Fill it, or move it away.")
    stream = system.open(parts[0])
    try:
        return delimited.dialect_of(bytes(stream.readNBytes(delimited.HEAD_BYTES)), path.getName(), layout)
    finally:
        stream.close()
