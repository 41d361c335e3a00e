"""A folder that holds one table in part files, as Spark and Hive write it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from relpipe._core.errors import DataError
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._io.readers.table_formats import local_format

_BLANK = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")  # the last is DuckDB's


def part_files(folder: Path) -> list[Path]:
    """List the files that are not empty, but for what a running or failed job keeps under names such as _temporary."""

    def walk(within: Path) -> Iterator[Path]:
        if table_format := local_format(within):
            raise DataError(
                f"{within.relative_to(folder.parent)} is a table in the format {table_format.name}, and no plain "
                f"part of {folder.name}. Move it out of that folder."
            )
        for it in sorted(within.iterdir()):
            is_hidden = it.name[0] == "." or (it.name[0] == "_" and "=" not in it.name)
            if not is_hidden and not it.name.endswith("._COPYING_"):
                yield from walk(it) if it.is_dir() else [it] * bool(it.stat().st_size)

    files = list(walk(folder))
    if (stream_log := folder / "_spark_metadata").is_dir():
        committed = _committed_by_stream(stream_log)
        return [file for file in files if file.name in committed]
    return files


def _committed_by_stream(stream_log: Path) -> set[str]:
    """Return the names of the files that a Spark stream has committed. A batch that it retried leaves others."""
    batches = (batch for batch in stream_log.iterdir() if re.fullmatch(r"\d+(\.compact)?", batch.name))
    paths = (path for batch in batches for path in re.findall(r'"path":"([^"]+)"', batch.read_text(errors="replace")))
    return {unquote(path.rpartition("/")[2]) for path in paths}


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
