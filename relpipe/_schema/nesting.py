"""Columns that hold lists of records, as JSON text or as structs. Each becomes a child table.

The column `items` of `order` gives the table `order_items`. Its rows refer to a number that each order is given, since
the order's own key is not known yet, and there may be none.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from relpipe._core import parallel
from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, match_name, quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import COLUMNS_AT_ONCE, Engine
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._io.source import Layout, SourceTable

_MOST_FIELDS = 1000  # with more, the names are data, as in a map
_MOST_LEVELS = 10  # of objects within a record. A deeper one stays text
_RECORDS = sql.name("_relpipe_records")

IsWanted = Callable[[str, str], bool]  # of a table and a column


def with_nested_tables(
    engine: Engine, source: SourceTable, layout: Layout, taken: Collection[str], is_wanted: IsWanted
) -> list[SourceTable]:
    """Split a table that was just copied. Return it and all that is nested in it, each parent before its children.

    The new tables' names are unlike those that are `taken`.
    """
    is_remote = engine.distributed and source.stored and not isinstance(source.stored.place, Path)
    if is_remote or not any(is_wanted(source.name, column) for column in _likely_columns(engine, source.name)):
        return [source]
    with on_this_machine(engine, source, source.name, layout) as local:
        tables = [source]
        for place, table in enumerate(tables):  # it grows by each table's children
            columns = [column for column in _likely_columns(local, table.name) if is_wanted(table.name, column)]
            for column in (column for column in columns if _holds_records(local, table.name, column)):
                name = distinct_names([*taken, *(each.name for each in tables), f"{table.name}_{column}"])[-1]
                parent = tables[place]
                number = parent.record_number or _add_record_number(local, table.name)
                key = _create_child(local, table.name, number, column, name)
                tables[place] = replace(parent, record_number=number, nested={**parent.nested, column: name})
                tables.append(SourceTable(name, _made_from_parent, foreign_keys=(key,), nested_in=(table.name, column)))
    return tables


@contextmanager
def on_this_machine(engine: Engine, source: SourceTable, name: str, layout: Layout) -> Iterator[Engine]:
    """Yield a DuckDB that holds a source's table under `name`. A cluster then gets all tables that the block leaves."""
    if not engine.distributed:
        yield engine
        return
    with closing(DuckDB()) as local:
        source.load(local, sql.table(name), layout)
        yield local
        for (table,) in local.rows(sql.text("select table_name from duckdb_tables()")):
            with local.scratch(".parquet") as file:
                local.export(sql.select_all(sql.table(table)), file, "parquet")
                engine.load(sql.table(table), partial(_read_parquet, file, sql.table(table)), None)


def create_as_before(engine: Engine, key: ForeignKey, column: str) -> None:
    """Create the table of records that a model was fitted on, given its key and the parent's column."""
    parent, (number,) = key.references, key.referenced_columns
    present = match_name(column, list(engine.columns(sql.table(parent))))
    if present is None or not _holds_records(engine, parent, present):
        raise DataError(f"the model needs lists of records in {quoted(f'{parent}.{column}')}. Add them, or fit again.")
    _add_record_number(engine, parent, number)
    _create_child(engine, parent, number, present, key.table)


def _holds_records(engine: Engine, table: str, column: str) -> bool:
    """Return whether every cell is blank or a list of records."""
    select = sql.step("nested/misfits", table=sql.table(table), cell=_as_json(engine, table, column))
    return not engine.rows(select)


def _add_record_number(engine: Engine, table: str, name: str | None = None) -> str:
    """Number a table's rows from 1 in a new last column, and return its name. One that has this `name` is replaced."""
    columns = [column for column in engine.columns(sql.table(table)) if column != name]
    name = name or distinct_names([*columns, "record"])[-1]
    select = sql.text(
        "select {columns}, row_number() over () as {name} from {table}",
        columns=sql.commas(map(sql.name, columns)),
        name=sql.name(name),
        table=sql.table(table),
    )
    engine.materialize(sql.table(table), select)
    return name


def _create_child(engine: Engine, parent: str, number: str, column: str, name: str) -> ForeignKey:
    """Create the table of a column's records, as text. Return its key to the parent's `number`."""
    cell = _as_json(engine, parent, column)
    engine.materialize(
        _RECORDS, sql.step("nested/records", table=sql.table(parent), number=sql.name(number), cell=cell)
    )
    fields = _fields(engine, f"{parent}.{column}")
    link, *names = distinct_names([f"{parent}_{number}", *fields])
    values = [
        sql.text(
            "coalesce({spellings})",
            spellings=sql.commas(sql.text("json_extract_string(record, {path})", path=path) for path in paths),
        )
        for paths in fields.values()
    ]
    columns = [sql.aliased(sql.name("parent"), link), *map(sql.aliased, values, names)]
    select = sql.text("select {columns} from {records}", columns=sql.commas(columns), records=_RECORDS)
    engine.materialize(sql.table(name), select)
    engine.run(sql.text("drop table {records}", records=_RECORDS))
    return ForeignKey(name, (link,), parent, (number,), reason=f"its rows are the records of {parent}.{column}")


def _likely_columns(engine: Engine, table: str) -> list[str]:
    """Return the lists of structs, and the text columns in which some cell starts as a list of records does."""
    types = engine.columns(sql.table(table))
    likely = {name for name, kind in types.items() if kind.startswith("STRUCT") and kind.endswith("[]")}
    texts = [name for name, kind in types.items() if kind in ("VARCHAR", "JSON")]
    for block in parallel.blocks(len(texts), COLUMNS_AT_ONCE) if texts else ():
        # Two conditions for each column, in place of one pattern, would take ten times as long to plan.
        tests = sql.commas(
            sql.text("bool_or({text} like {pattern})", text=sql.name(name), pattern="[%{%") for name in texts[block]
        )
        [row] = engine.rows(sql.text("select {tests} from {table}", tests=tests, table=sql.table(table)))
        likely.update(name for name, is_likely in zip(texts[block], row, strict=True) if is_likely)
    return [name for name in types if name in likely]


def _as_json(engine: Engine, table: str, column: str) -> Sql:
    """Return SQL for a cell as JSON text."""
    is_text = engine.columns(sql.table(table))[column] in ("VARCHAR", "JSON")
    cell = sql.text("cast({cell} as varchar)" if is_text else "cast(to_json({cell}) as varchar)", cell=sql.name(column))
    return sql.text("nullif(trim({cell}), '')", cell=cell)


def _fields(engine: Engine, where: str) -> Mapping[str, Sequence[str]]:
    """Return the name of each field of the records, with the JSON pointers of its spellings in any letter case.

    The fields of an inner object are named after it, as a file's columns are: {"size": {"cm": 3}} gives size_cm.
    """
    pointers: dict[tuple[str, ...], list[str]] = defaultdict(list)
    names: dict[tuple[str, ...], str] = {}

    def visit(pointer: str, path: tuple[str, ...]) -> None:
        select = sql.step("nested/fields", records=_RECORDS, pointer=pointer, most=_MOST_FIELDS + 1)
        for field, is_object in engine.rows(select):
            inner_pointer = f"{pointer}/{field.replace('~', '~0').replace('/', '~1')}"
            inner_path = (*path, field.replace("\0", "").strip() or "column")
            if is_object and len(inner_path) < _MOST_LEVELS:
                visit(inner_pointer, inner_path)
            else:
                folded = tuple(map(str.casefold, inner_path))
                pointers[folded].append(inner_pointer)
                names.setdefault(folded, "_".join(inner_path))
            if len(names) > _MOST_FIELDS:
                raise DataError(
                    f"the records in {quoted(where)} have more than {_MOST_FIELDS:,} different fields. "
                    "Give each one the same few, or leave the column out with --ignore."
                )

    visit("", ())
    return dict(zip(distinct_names(names.values()), pointers.values(), strict=True))


def _read_parquet(file: Path, relation: Sql, engine: Engine) -> None:
    select = sql.text("select * from read_parquet({path}, hive_partitioning = false)", path=str(file))
    engine.materialize(relation, select)


def _made_from_parent(engine: Engine, relation: Sql, layout: Layout) -> None:
    raise AssertionError("a nested table is made from its parent, and never loaded")
