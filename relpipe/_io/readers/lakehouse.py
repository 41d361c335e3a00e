"""Reading tables that only a cluster can reach: its catalog, its DataFrames, and folders on its file systems."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from relpipe._core.errors import DataError, UsageError
from relpipe._core.files import is_url
from relpipe._core.names import option, quoted
from relpipe._engines import session_in
from relpipe._engines.base import Delimited, Engine, Stored
from relpipe._engines.sql import Sql
from relpipe._io.cluster import MARKER, catalog_tables, hadoop_path, spark_errors
from relpipe._io.readers import delimited, parquet
from relpipe._io.source import Layout, Source, SourceTable
from relpipe._io.writers.lakehouse import CatalogSink

_CATALOG = "catalog:"


def is_lakehouse(source: object) -> bool:
    """Return whether a source is a catalog, a folder's URL, a Spark session or a dict of Spark DataFrames."""
    return is_url(source) or (isinstance(source, str) and source.startswith(_CATALOG)) or bool(session_in(source))


def open_lakehouse(source: Any, session: Any) -> Source:
    """List the tables of a lakehouse source through a Spark session."""
    if session is None:
        raise UsageError(f"a catalog, or a folder given by its URL, needs {option('engine', 'spark')}.")
    with spark_errors("Spark cannot list the source", "Check its name, and the rights."):
        if isinstance(source, Mapping):
            return _frames_source(source)
        if isinstance(source, str) and not source.startswith(_CATALOG):
            return _folder_source(source, session)
        return _catalog_source(session, source.removeprefix(_CATALOG) if isinstance(source, str) else "")


def _cluster_only(engine: Engine, relation: Sql, layout: Layout) -> None:
    """Refuse to load a table on this machine."""
    raise DataError("this table is read by the cluster alone.")


def _frames_source(frames: Mapping[Any, Any]) -> Source:
    if not all(isinstance(name, str) and session_in({name: frame}) for name, frame in frames.items()):
        raise UsageError("a dict source maps table names to DataFrames that are all pandas' or all Spark's.")
    return Source(
        tuple(SourceTable(name, _cluster_only, True, stored=Stored("frame", frame)) for name, frame in frames.items())
    )


def _catalog_source(session: Any, database: str) -> Source:
    """List the tables of one database of the catalog.

    Without a name, list the current database and the session's temporary views, which hide tables of the same name.
    """
    namespace = database.split(".") if database else [session.catalog.currentDatabase()]
    tables = {}
    for name, _, frame in catalog_tables(session, namespace, views=not database):
        place, stored = (namespace[-1], name), Stored("frame", frame)
        tables[name] = SourceTable(
            name, _cluster_only, True, qualified=place, columns=tuple(frame.columns), stored=stored
        )
    return Source(tuple(tables.values()), on_demand=True, sink=CatalogSink(session, namespace))


def _folder_source(url: str, session: Any) -> Source:
    system, folder = hadoop_path(session, url)
    tables = []
    for entry in sorted(system.listStatus(folder), key=lambda status: status.getPath().getName()):
        path = entry.getPath()
        name, place = PurePosixPath(path.getName()), path.toString()
        if name.name[0] in "._" or system.exists(path.suffix(f"/{MARKER}")):
            continue
        if name.suffix.lower() in delimited.CERTAIN_ENDINGS:
            stored = Stored("delimited", place, partial(_dialect, system, path))
            tables.append(SourceTable(name.stem, _cluster_only, stored=stored))
        elif name.suffix.lower() in parquet.ENDINGS or (entry.isDirectory() and not name.suffix):
            tables.append(SourceTable(name.stem, _cluster_only, True, stored=Stored("parquet", place)))
    if not tables:
        raise DataError(f"the folder {quoted(url)} holds no tables. Put Parquet or CSV there.")
    return Source(tuple(tables))


def _dialect(system: Any, path: Any, layout: Layout) -> Delimited:
    """Find the dialect of a delimited table from the start of its first part file."""
    parts = [it.getPath() for it in system.listStatus(path) if it.getLen() and it.getPath().getName()[0] not in "._"]
    if not parts:
        raise DataError(f"{path.getName()} is empty. Fill it, or move it away.")
    stream = system.open(parts[0])
    try:
        return delimited.dialect_of(bytes(stream.readNBytes(delimited.HEAD_BYTES)), path.getName(), layout)
    finally:
        stream.close()
