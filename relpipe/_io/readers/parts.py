"""A folder that holds one table in part files, as Spark and Hive write it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._engines import sql
from relpipe._engines.sql import Sql

_BLANK = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")  # the last is DuckDB's


def part_files(folder: Path) -> list[Path]:
    """List the files that are not empty, but for what a running or failed job keeps under names such as _temporary."""

    def walk(within: Path) -> Iterator[Path]:
        for it in sorted(within.iterdir()):
            is_hidden = it.name[0] == "." or (it.name[0] == "_" and "=" not in it.name)
            if not is_hidden and not it.name.endswith("._COPYING_"):
                yield from walk(it) if it.is_dir() else [it] * bool(it.stat().st_size)

    if (folder / "_delta_log").is_dir():
        log.warn(
            f"{folder.name} is a Delta table. All of its files are read, with any rows that were since deleted or "
            "updated. Export it as plain Parquet if there are some."
        )
    return list(walk(folder))


def no_parts(folder: Path) -> DataError:
    return DataError(f"the folder {folder.name} holds no part of a table. Fill it, or move it away.")


def partition_of(part: Path, folder: Path) -> dict[str, str | None]:
    """Return the values that subfolders such as region=EU give a part's rows. Folders above the table give none."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name[1:])
    return {unquote(name): None if value in _BLANK else unquote(value) for name, value in pairs}


def partition_columns(partitions: Sequence[Mapping[str, str | None]], own: Sequence[str]) -> list[str]:
    """Return the columns that subfolders add to the parts' `own`."""
    taken = {name.casefold() for name in own}
    return [name for name in dict.fromkeys(it for each in partitions for it in each) if name.casefold() not in taken]


def constant(value: str | None) -> Sql:
    return sql.text("cast({it} as varchar)", it=value)
