"""Reading a Parquet file, or a folder of Parquet parts."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from relpipe._core import log
from relpipe._core.names import listed, quoted
from relpipe._core.unpacking import check_unpacked
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.duckdb import DuckDB, calculator
from relpipe._engines.sql import Sql
from relpipe._io.readers import parts
from relpipe._io.readers.pandas_index import NamedRange, named_range
from relpipe._io.source import Layout

ENDINGS = (".parquet", ".pq")
_PART_NUMBER = sql.text("cast(file_index as bigint) + 1")  # of the file that a row is read from


def load_parquet(path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load a file, or a folder's parts. A column that only some parts have is blank in the others."""
    files = _files(path)
    if not files:
        raise parts.no_parts(path)
    paths = _as_list(files)
    with explained(f"cannot read {path.name} as Parquet", "Export it again."):
        for file, size in engine.rows(sql.step("io/parquet_sizes", paths=paths)):
            check_unpacked(Path(file), size, "Export it without compression if it is meant to.")
        # By itself, DuckDB would also take columns from the names of the folders above the table.
        stored = sql.text("read_parquet({paths}, union_by_name = true, hive_partitioning = false)", paths=paths)
        own = list(engine.columns(stored))
        ranges = _named_ranges(engine, files)
        columns = _with_named_ranges(own, ranges)
        if path.is_dir():
            columns += _partition_columns([*own, *(index.name for index in ranges if index)], files, path)
        engine.materialize(
            relation, sql.text("select {columns} from {stored}", columns=sql.commas(columns), stored=stored)
        )
        if files[1:]:
            _warn_of_mixed_types(engine, relation, paths, path)


def is_plain(path: Path) -> bool:
    """Return whether all of a table is in its files' columns, so that Spark can read it in place."""
    if not (files := _files(path)):
        return True  # Spark says what is wrong with it
    with closing(DuckDB()) as engine, explained(f"cannot read {path.name} as Parquet", "Export it again."):
        return not any(_named_ranges(engine, files))


def zones_in(path: Path) -> dict[str, object]:
    """Return the time zone of each column for which pandas has noted one. Parquet itself keeps none."""
    with calculator() as engine, explained(f"cannot read {path.name} as Parquet", "Export it again."):
        described = _pandas_descriptions(engine, _files(path)[:1])
    try:
        columns = [column for description in described.values() for column in json.loads(description)["columns"]]
        zones = {column["field_name"]: (column["metadata"] or {}).get("timezone") for column in columns}
        return {name: zone for name, zone in zones.items() if zone}
    except (ValueError, KeyError, TypeError, AttributeError):  # some other program has written under that key
        return {}


def _files(path: Path) -> list[Path]:
    return [file for file in parts.part_files(path) if _is_parquet(file)] if path.is_dir() else [path]


def _as_list(files: Sequence[Path]) -> Sql:
    return sql.text("[{each}]", each=sql.commas(sql.literal(glob.escape(str(file.absolute()))) for file in files))


def _pandas_descriptions(engine: Engine, files: Sequence[Path]) -> dict[str, bytes]:
    """Return the JSON in which pandas describes the columns, by the path of each file that it wrote."""
    select = "select file_name, value from parquet_kv_metadata({paths}) where key = encode('pandas')"
    return dict(engine.rows(sql.text(select, paths=_as_list(files))))


def _named_ranges(engine: Engine, files: Sequence[Path]) -> list[NamedRange | None]:
    """Return each file's named index, where pandas has stored that as a range and not as a column."""
    described = _pandas_descriptions(engine, files)
    named = {Path(file): index for file, description in described.items() if (index := named_range(description))}
    shapes = engine.rows(sql.step("io/parquet_columns_and_rows", paths=_as_list(list(named)))) if named else []
    fitting = {Path(file) for file, columns, rows in shapes if named[Path(file)].fits(columns, rows)}
    return [named[file] if file in fitting else None for file in map(Path.absolute, files)]


def _with_named_ranges(own: Sequence[str], ranges: Sequence[NamedRange | None]) -> list[Sql]:
    """Return the files' own columns, after those of their ranges. One part may have as a column what another has so."""
    values = {name: sql.name(name) for name in own}
    for name in dict.fromkeys(index.name for index in ranges if index):
        of_parts = [index.values if index and index.name == name else None for index in ranges]
        counted = sql.text(
            "cast([{starts}][{part}] as bigint) + cast([{steps}][{part}] as bigint) * file_row_number",
            starts=sql.commas(sql.literal(None if part is None else part.start) for part in of_parts),
            steps=sql.commas(sql.literal(None if part is None else part.step) for part in of_parts),
            part=_PART_NUMBER,
        )
        if name in values:
            values[name] = sql.text("coalesce({stored}, {counted})", stored=values[name], counted=counted)
        else:
            values = {name: counted} | values
    return [sql.aliased(value, name) for name, value in values.items()]


def _is_parquet(file: Path) -> bool:
    """Return whether a file is named as Parquet, or starts as it does: Hive's parts have no ending."""
    with file.open("rb") as opened:
        return file.suffix.lower() in ENDINGS or opened.read(4) == b"PAR1"


def _partition_columns(own: Sequence[str], files: Sequence[Path], folder: Path) -> list[Sql]:
    """Return a column for each name that subfolders have, as integers if all of its values are plainly so."""
    partitions = [parts.partition_of(file, folder) for file in files]
    names, columns = parts.partition_columns(partitions, own), []
    for name in names:
        values = [each.get(name) for each in partitions]
        is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values if value)
        value = sql.text(
            "cast([{values}][{number}] as {kind})",
            number=_PART_NUMBER,
            values=sql.commas(map(parts.constant, values)),
            kind=sql.text("bigint" if is_whole else "varchar"),
        )
        columns.append(sql.aliased(value, name))
    return columns


def _warn_of_mixed_types(engine: Engine, relation: Sql, paths: Sql, folder: Path) -> None:
    """Warn where the type that holds all parts' values rounds some: an integer has more digits than a double."""
    stored = defaultdict(set)
    for name, kind in engine.rows(sql.text("select distinct name, type from parquet_schema({it})", it=paths)):
        stored[name.casefold()].add(kind)
    for name, kind in engine.columns(relation).items():
        if kind in ("FLOAT", "DOUBLE") and not stored[name.casefold()] <= {"FLOAT", "DOUBLE"}:
            largest = 2**24 if kind == "FLOAT" else 2**53
            large = "{it} where abs({column}) >= {largest}"
            if engine.count(sql.text(large, it=relation, column=sql.name(name), largest=largest)):
                log.warn(
                    f"The parts of {folder.name} store {quoted(name)} as {listed(sorted(stored[name.casefold()]))}, so "
                    "its largest values may be rounded. Write all parts with one type."
                )
