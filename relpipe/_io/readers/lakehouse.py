"""Reading tables that only a cluster can reach: its catalog, its DataFrames, and folders on its file systems."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from relpipe._core.errors import DataError, UsageError
from relpipe._core.files import is_url
from relpipe._core.names import option, quoted
from relpipe._engines import session_in
from relpipe._engines.base import Delimited, Engine, Stored
from relpipe._engines.sql import Sql
from relpipe._io.cluster import MARKER, analyzed_plan, catalog_tables, hadoop_path, spark_errors
from relpipe._io.readers import delimited, parquet, table_formats
from relpipe._io.readers.frames import frame_table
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
    tables = (
        SourceTable(name, _cluster_only, True, stored=Stored("frame", frame))
        if isinstance(name, str) and session_in(frame)
        else frame_table(name, frame)
        for name, frame in frames.items()
    )
    return Source(tuple(tables))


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
    for name, table in tables.items():
        assert table.stored
        aliases = re.findall(r"(?m)SubqueryAlias (.+)$", analyzed_plan(table.stored.place).replace("`", ""))
        named = {alias.rpartition(f".{namespace[-1]}.")[2] for alias in aliases}
        tables[name] = replace(table, reads=frozenset(named.intersection(tables) - {name}))
    return Source(tuple(tables.values()), on_demand=True, sink=CatalogSink(session, namespace))


def _folder_source(url: str, session: Any) -> Source:
    system, folder = hadoop_path(session, url)
    if table := _table_with_log(system, system.makeQualified(folder)):
        return Source((table,))
    tables = []
    for entry in sorted(system.listStatus(folder), key=lambda status: status.getPath().getName()):
        path = entry.getPath()
        name, place = PurePosixPath(path.getName()), path.toString()
        if name.name[0] in "._" or system.exists(path.suffix(f"/{MARKER}")):
            continue
        if entry.isDirectory() and (table := _table_with_log(system, path)):
            tables.append(table)
        elif name.suffix.lower() in delimited.CERTAIN_ENDINGS:
            stored = Stored("delimited", place, partial(_dialect, system, path))
            tables.append(SourceTable(name.stem, _cluster_only, stored=stored))
        elif name.suffix.lower() in parquet.ENDINGS or (entry.isDirectory() and not name.suffix):
            tables.append(_parquet_table(name.stem, path))
    if not tables:
        raise DataError(f"the folder {quoted(url)} holds no tables. Put Parquet or CSV there.")
    return Source(tuple(tables))


def _on_this_machine(path: Any) -> Path | None:
    address = path.toUri()
    return Path(address.getPath()) if address.getScheme() == "file" else None


def _table_with_log(system: Any, folder: Any) -> SourceTable | None:
    """Return the table that a folder is in a format such as Delta, if it is one."""
    if local := _on_this_machine(folder):
        return table_formats.local_table(local)

    def names_in(subfolder: str) -> list[str]:
        return [entry.getPath().getName() for entry in system.listStatus(folder.suffix(f"/{subfolder}"))]

    table_format = table_formats.format_of_folder(names_in)
    return table_formats.source_table(table_format, folder.toString(), names_in) if table_format else None


def _parquet_table(name: str, path: Any) -> SourceTable:
    if local := _on_this_machine(path):
        stored = Stored("parquet", path.toString(), is_plain=partial(parquet.is_plain, local))
        return SourceTable(name, partial(parquet.load_parquet, local), True, stored=stored)
    return SourceTable(name, _cluster_only, True, stored=Stored("parquet", path.toString()))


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
