"""Folders whose log or metadata says which of their files and rows count. Read as plain Parquet, they are misread."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import Layout, SourceTable

# Gives the names in a subfolder of one folder, or for "" in that folder itself.
Lister = Callable[[str], Sequence[str]]

_ICEBERG_METADATA = r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?"
_ENDINGS = (".parquet", ".pq", ".delta", ".iceberg", ".hudi")  # of a folder, which are no part of its table's name


@dataclass(frozen=True)
class TableFormat:
    """A format, and what reads it, if relpipe does."""

    name: str
    extra: str | None = None
    packages: tuple[str, ...] = ()


_DELTA = TableFormat("Delta", "delta", ("deltalake",))
_ICEBERG = TableFormat("Iceberg", "iceberg", ("pyiceberg", "pyarrow"))


def format_of_folder(names_in: Lister) -> TableFormat | None:
    """Recognize a table format by what its folder holds."""
    names = names_in("")

    def holds(pattern: str, subfolder: str = "") -> bool:
        if subfolder and subfolder not in names:
            return False
        return any(re.fullmatch(pattern, name) for name in (names_in(subfolder) if subfolder else names))

    if ".hoodie" in names or holds(r"\.hoodie_partition_metadata.*"):
        return TableFormat("Hudi")
    if "_delta_log" in names:
        return _DELTA
    if holds(_ICEBERG_METADATA, "metadata"):
        return _ICEBERG
    if holds(r"schema-\d+", "schema") and holds(r"snapshot-\d+", "snapshot"):
        return TableFormat("Paimon")
    if holds(r".*\.manifest", "_versions"):
        return TableFormat("Lance")
    if holds(r"((delete_)?delta_\d{7}_\d{7}(_\d{4})?|base_\d{7})(_v\d+)?"):
        return TableFormat("Hive ACID")
    if holds(r"ducklake-[0-9a-f-]{36}.*\.parquet"):
        return TableFormat("DuckLake")
    return None


def local_format(folder: Path) -> TableFormat | None:
    """Return the table format of a folder on this machine, or None for a file or any other folder."""
    return format_of_folder(partial(_names_in, folder))


def _names_in(folder: Path, subfolder: str) -> list[str]:
    try:
        return [entry.name for entry in (folder / subfolder).iterdir()]
    except (NotADirectoryError, FileNotFoundError, PermissionError):  # the last for the likes of lost+found
        return []


def local_table(path: Path) -> SourceTable | None:
    """Return the table that a folder is, or that one metadata file of an Iceberg table describes, or None."""
    path = Path(os.path.abspath(path))  # noqa: PTH100, since a link keeps its own name
    if path.parent.name == "metadata" and re.fullmatch(_ICEBERG_METADATA, path.name) and path.is_file():
        folder = path.parent.parent
        return source_table(_ICEBERG, str(folder), lambda subfolder: [path.name])
    table_format = local_format(path)
    return source_table(table_format, str(path), partial(_names_in, path)) if table_format else None


def source_table(table_format: TableFormat, place: str, names_in: Lister) -> SourceTable:
    """Return the table at a path or URL. Any refusal waits until it is read, so that `ignore` can leave it out."""
    folder = PurePath(place)
    name = folder.stem if folder.suffix.lower() in _ENDINGS else folder.name
    return SourceTable(name, partial(_load, table_format, name, place, names_in), typed=True)


def _load(
    table_format: TableFormat, name: str, place: str, names_in: Lister, engine: Engine, relation: Sql, layout: Layout
) -> None:
    described = f"the {table_format.name} table {quoted(name)}"
    leave_out = f"leave it out with {option('ignore', name)}"
    if table_format.extra is None:
        raise DataError(
            f"relpipe does not read {described}, whose files may hold rows that were since changed or deleted. "
            f"Export it as plain Parquet, or {leave_out}."
        )
    if missing := [package for package in table_format.packages if find_spec(package) is None]:
        raise DataError(
            f"{described} needs {' and '.join(missing)}. In relpipe's folder, run: "
            f'pip install ".[{table_format.extra}]"'
        )
    try:
        with engine.registered(_rows(table_format, place, names_in)) as rows:
            engine.materialize(relation, sql.select_all(rows))
    except Exception as error:  # the libraries raise their own errors, Arrow's, Python's and the system's
        raise DataError(
            f"cannot read {described}: {first_line(error)}. Export it as plain Parquet, or {leave_out}."
        ) from error


def _rows(table_format: TableFormat, place: str, names_in: Lister) -> Any:
    """Return the table's current rows as a stream of Arrow batches."""
    if table_format is _ICEBERG:
        from relpipe._io.readers.table_formats.iceberg import iceberg_rows

        return iceberg_rows(place, [name for name in names_in("metadata") if re.fullmatch(_ICEBERG_METADATA, name)])
    from deltalake import DeltaTable, QueryBuilder

    # With one partition, the rows come in the same order in every run.
    query = QueryBuilder({"datafusion.execution.target_partitions": "1"})
    return query.register("stored", DeltaTable(place)).execute("select * from stored")
