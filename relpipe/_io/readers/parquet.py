"""Reading a Parquet file, or a folder of Parquet parts."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from relpipe._core import log
from relpipe._core.names import listed, quoted
from relpipe._core.unpacking import check_unpacked
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.sql import Sql
from relpipe._io.readers import parts
from relpipe._io.source import Layout

ENDINGS = (".parquet", ".pq")
_NUMBER = "relpipe part"


def load_parquet(path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load a file, or a folder's parts. A column that only some parts have is blank in the others."""
    files = [it for it in parts.part_files(path) if _is_parquet(it)] if path.is_dir() else [path]
    if not files:
        raise parts.no_parts(path)
    paths = sql.text("[{each}]", each=sql.commas(sql.literal(glob.escape(str(it.absolute()))) for it in files))
    with explained(f"cannot read {path.name} as Parquet", "Export it again."):
        for file, size in engine.rows(sql.step("io/parquet_sizes", paths=paths)):
            check_unpacked(Path(file), size, "Export it without compression if it is meant to.")
        # By itself, DuckDB would also take columns from the names of the folders above the table.
        stored = sql.text("read_parquet({paths}, union_by_name = true, hive_partitioning = false)", paths=paths)
        select = sql.select_all(stored)
        if path.is_dir() and (columns := _partition_columns(list(engine.columns(stored)), files, path)):
            select = sql.step(
                "io/partitioned_rows", stored=stored, columns=sql.commas(columns), number=sql.name(_NUMBER)
            )
        engine.materialize(relation, select)
        if files[1:]:
            _warn_of_mixed_types(engine, relation, paths, path)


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
            number=sql.name(_NUMBER),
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
