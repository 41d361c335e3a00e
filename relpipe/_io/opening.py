"""Recognizing what kind of source the user gave, and passing it to its reader."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import listed, quoted, suggestion
from relpipe._engines.base import Stored
from relpipe._io.predictions import with_views_of_predictions_marked
from relpipe._io.readers import delimited, json_lines, lakehouse, pandas_index, parquet, table_formats, workbooks
from relpipe._io.readers.alchemy import alchemy_tables
from relpipe._io.readers.duckdb_files import duckdb_connection_source, duckdb_file_source
from relpipe._io.readers.frames import frames_source
from relpipe._io.readers.linqs import linqs_tables
from relpipe._io.readers.netkit import is_netkit_schema, netkit_tables
from relpipe._io.readers.text_files import ending, stem
from relpipe._io.source import Source, SourceTable

_LARGEST_SENT = 32_000_000  # bytes of text, from this machine to a cluster
_DATABASE_ENDINGS = (".db", ".duckdb", ".ddb", ".sqlite", ".sqlite3", ".db3")


def open_source(source: object, encoding: str | None, session: Any = None) -> Source:
    """Open a path, a URL, a connection or a dict of DataFrames as a `Source`.

    `session` is the Spark session, if any, through which a cluster's catalog and file systems are read.
    """
    opened = _open(source, encoding, session)
    tables = [replace(table, kinds={**pandas_index.UNNAMED_LEVELS, **table.kinds}) for table in opened.tables]
    return replace(opened, tables=with_views_of_predictions_marked(tables))


def _open(source: object, encoding: str | None, session: Any) -> Source:
    if lakehouse.is_lakehouse(source):
        return lakehouse.open_lakehouse(source, session)
    if isinstance(source, Mapping):
        return frames_source(source)
    if isinstance(source, duckdb.DuckDBPyConnection):
        return duckdb_connection_source(source)
    sqlalchemy = sys.modules.get("sqlalchemy")  # slow to import, and already there if the caller holds its objects
    if (isinstance(source, str) and "://" in source) or (
        sqlalchemy and isinstance(source, sqlalchemy.URL | sqlalchemy.Engine)
    ):
        from relpipe._io.readers import servers

        return servers.open_server(source)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"a {'sqlite3.' * (type(source).__module__ == 'sqlite3')}{type(source).__name__} is not a source. "
            "Pass a path, a URL, a DuckDB connection, "
            'a SQLAlchemy engine or a dict such as {"paper": frame}.'
        )
    path = Path(source).expanduser()
    try:
        if table := table_formats.local_table(path):
            return Source((table,), files=frozenset([path]))
        if path.is_dir() and not _is_in_parts(path):
            return _folder_source(path, encoding)
        if not path.exists():
            if "@" in str(path) and ":" in str(path):  # a mistyped URL, which may hold a password
                raise DataError("the source is neither a path nor a URL. Write dialect://user:password@host/database.")
            beside = sorted(file.name for file in path.parent.iterdir()) if path.parent.is_dir() else []
            fix = suggestion(path.name, beside)
            raise DataError(f"there is no file or folder {quoted(path)}. {fix if '?' in fix else 'Check the path.'}")
        return _file_source(path, encoding)
    except OSError as error:
        raise DataError(f"cannot read {quoted(path)}: {first_line(error)}. Check the path and its rights.") from error


def _is_in_parts(folder: Path) -> bool:
    """Return whether a folder is one table in several part files, as Spark writes it."""
    return ending(folder) in (*parquet.ENDINGS, *delimited.CERTAIN_ENDINGS)


def _database_kind(path: Path) -> str | None:
    """Return "sqlite" or "duckdb" if the file's first bytes show it to be such a database, and otherwise None."""
    if path.is_dir():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def _file_source(path: Path, encoding: str | None) -> Source:
    """Open one file, along with the file of the same stem that its format needs."""
    kind = _database_kind(path)
    if kind == "duckdb":
        return duckdb_file_source(path)
    if kind == "sqlite":
        from relpipe._io.readers import servers

        return servers.sqlite_source(path)
    companions = {".content": ".cites", ".cites": ".content", ".db": ".mln"}.get(ending(path))
    files = [path, *(file for file in _listing(path.parent) if ending(file) == companions and stem(file) == stem(path))]
    tables, read = _tables_in(files, encoding)
    if not tables:
        raise DataError(
            f"{path.name} is not a table, a workbook or a database that relpipe reads. "
            "If it is delimited text, give it the ending .csv."
        )
    return Source(tuple(tables), files=frozenset(read))


def _listing(folder: Path) -> list[Path]:
    """List a folder, without hidden files and the lock files that spreadsheet programs leave."""
    return sorted(file for file in folder.iterdir() if not file.name.startswith((".", "~$")))


def _folder_source(folder: Path, encoding: str | None) -> Source:
    """Open the tables of a folder, or its one database file if no other file is certain to be a table."""
    listing = _listing(folder)
    with_logs = {path: table for path in listing if path.is_dir() and (table := table_formats.local_table(path))}
    files = [file for file in listing if file not in with_logs and (file.is_file() or _is_in_parts(file))]
    databases = [file for file in files if ending(file) in _DATABASE_ENDINGS and _database_kind(file)]
    tables, read = _tables_in([file for file in files if file not in databases], encoding)
    tables += with_logs.values()
    read |= set(with_logs)
    certain = [file for file in read if ending(file) not in (*delimited.DOUBTFUL_ENDINGS, ".json")]
    if len(databases) == 1 and not certain:
        return replace(_file_source(databases[0], encoding), folder=folder)
    names = listed(file.name for file in databases)
    if not tables:
        fix = f"Name one of {names}" if databases else "Put CSV or Parquet files there"
        raise DataError(f"the folder {quoted(folder)} holds no tables. {fix}.")
    if databases:
        log.note(f"Passed over {names}: name a database file to read it.")
    return Source(tuple(tables), folder=folder, files=frozenset(read))


def _tables_in(files: list[Path], encoding: str | None) -> tuple[list[SourceTable], set[Path]]:
    """Return the tables that the files hold, and the files that hold them."""

    def unread(*endings: str) -> list[Path]:
        return [file for file in files if ending(file) in endings and file not in read]

    tables: list[SourceTable] = []
    read: set[Path] = set()
    for schema in unread(".arff"):
        if is_netkit_schema(schema, encoding):
            found, data = netkit_tables(schema, encoding)
            tables += found
            read |= {schema, *data}
    if contents := unread(".content"):
        cites = unread(".cites")
        if len(contents) > 1 or len(cites) > 1:
            raise DataError(f"there are several LINQS sets: {listed(file.name for file in contents)}. Name one file.")
        if not cites:
            log.warn(f"{contents[0].name} has no .cites file beside it, so there are no links.")
        tables += linqs_tables(contents[0], cites[0] if cites else None, encoding)
        read |= {*contents, *cites}
    if facts := [file for file in unread(".db") if file.name.lower() != "thumbs.db"]:
        tables += alchemy_tables(facts, unread(".mln"), encoding)
        read |= {*facts, *unread(".mln")}
    for path in unread(*workbooks.ENDINGS):
        tables += workbooks.workbook_tables(path)
        read.add(path)
    for endings, load, typed in (
        (parquet.ENDINGS, parquet.load_parquet, True),
        (json_lines.ENDINGS, json_lines.load_json, False),
        (delimited.CERTAIN_ENDINGS + delimited.DOUBTFUL_ENDINGS, delimited.load_delimited, False),
    ):
        for path in unread(*endings):
            zones = partial(parquet.zones_in, path) if typed else dict
            tables.append(SourceTable(stem(path), partial(load, path), typed, stored=_stored(path), zones=zones))
            read.add(path)
    return tables, read


def _stored(path: Path) -> Stored | None:
    """Describe a file that a cluster should read in place, or return None.

    A small text file is better read on this machine, where titles, footers and encodings are dealt with.
    """
    if ending(path) in parquet.ENDINGS:
        return Stored("parquet", path.resolve(), is_plain=partial(parquet.is_plain, path))
    if ending(path) in delimited.CERTAIN_ENDINGS and (path.is_dir() or path.stat().st_size > _LARGEST_SENT):
        return Stored("delimited", path.resolve(), partial(delimited.dialect_of_file, path))
    return None
