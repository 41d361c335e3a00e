"""Keeping the tables and a task's views in a DuckDB file that any client opens without relpipe."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from relpipe._core import log
from relpipe._core.errors import DataError, EngineError, UsageError, first_line, is_full_disk
from relpipe._core.files import FULL_DISK, atomic_file
from relpipe._core.names import listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.macros import MACROS, create_macros
from relpipe._io.readers.duckdb_files import MANIFEST
from relpipe._io.source import Place
from relpipe._schema.database import StagedDatabase

VERSION = 1
_ALIAS = "relpipe_workspace"
_DROPS = {"table": sql.text("drop table"), "view": sql.text("drop view"), "macro": sql.text("drop macro table")}

Made = dict[tuple[str, str], tuple[str, str | None]]  # (schema, name) -> (kind, fingerprint)


def publish(path: Path, database: StagedDatabase, views: Namespace | None) -> None:
    """Write the tables and views in one transaction, touching only what the workspace lists as relpipe's own."""
    if path.name.partition(".")[0].casefold() in {MANIFEST[0], views.name.casefold() if views else None}:
        raise DataError(
            f"DuckDB cannot tell the workspace {path.name} from the schema of that name. Name it otherwise."
        )
    if database.engine.distributed:
        raise UsageError("a workspace is a copy of all tables in one DuckDB file, so it needs --engine duckdb.")
    with _writing(database.engine, path):
        _refresh(database.engine, path, database, views)


def add_tables(path: Path, views: Namespace, tables: Mapping[str, Place]) -> None:
    """Copy some more tables of the engine, by their new names, among the views that have just been published."""
    engine = views.engine
    with _writing(engine, path):
        made, present = _read_manifest(engine, path), _present(engine)
        for name, place in tables.items():
            if (views.name.casefold(), name) in present:
                log.warn(f"The workspace has its own {quoted(f'{views.name}.{name}')}, which is left as it is.")
            else:
                engine.materialize(views[name], _from_memory(*place))
                made[views.name, name] = "table", None
        _write_manifest(engine, made)


@contextmanager
def _writing(engine: Engine, path: Path) -> Iterator[None]:
    """Run the block as one transaction in the workspace."""
    existed = path.exists()
    with nullcontext(path.resolve()) if existed else atomic_file(path) as file, _named_errors(path):
        parts = {"path": sql.literal(str(file)), "alias": sql.name(_ALIAS)}
        # Clients from DuckDB 1.4 on can read a file of this storage version. An existing file keeps its own.
        version = sql.text("" if existed else ", storage_version 'v1.4.0'")
        engine.run(sql.text("attach {path} as {alias} (type duckdb{version}); use {alias}", version=version, **parts))
        try:
            with engine.transaction():
                yield
            engine.run(sql.text("checkpoint {alias}", **parts))  # or a full disk would go unnoticed
        finally:
            with suppress(EngineError):  # the first error is the cause
                engine.run(sql.text("use memory; detach {alias}", **parts))


def _present(engine: Engine) -> set[Place]:
    return {(schema.casefold(), name.casefold()) for schema, name in engine.rows(sql.step("keys/duckdb_objects"))}


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        why = FULL_DISK if is_full_disk(error) else f"{first_line(error)}. Close any program that has it open"
        raise DataError(f"cannot write the workspace {path.name}: {why}, or name another file.") from error


def _refresh(engine: Engine, path: Path, database: StagedDatabase, views: Namespace | None) -> None:
    present = _present(engine)
    made = _read_manifest(engine, path) if MANIFEST in present else {}
    copied = [name for name, table in database.tables.items() if not table.is_derived]
    wanted: Made = {("main", name): ("table", _fingerprint(engine, name)) for name in copied}
    changed = [key for key, entry in wanted.items() if made.get(key, entry) != entry]
    wanted |= {("main", name): ("macro", None) for name in MACROS}
    if views:
        wanted |= {(views.name, name): ("view" if select else "table", None) for name, select in views.made.items()}

    def folded(keys: Made) -> set[tuple[str, str]]:
        return {(schema.casefold(), name.casefold()) for schema, name in keys}

    if foreign := sorted((folded(wanted) & present) - folded(made)):
        raise DataError(
            f"the workspace {path.name} already has {listed('.'.join(key) for key in foreign)}, which relpipe "
            "did not make and will not replace. Name another file."
        )
    # Another task's aggregates were computed from the old tables, and would now disagree with them.
    stale = {schema for schema, _ in made if schema != "main" and (changed or (views and schema == views.name))}
    if others := sorted(stale - {views.name if views else ""}):
        log.warn(f"The source changed, so the views in {listed(others)} are dropped. Run those targets again.")
    for key, (kind, _) in list(made.items()):
        if key[0] in stale or folded({key: made[key]}) <= folded(wanted):
            engine.run(sql.text("{drop} if exists {it}", drop=_DROPS[kind], it=sql.name(*key)))
            del made[key]

    for name in copied:
        engine.materialize(sql.table(name), _from_memory("main", name))
    create_macros(engine)
    if views:
        engine.run(sql.text("create schema if not exists {it}", it=sql.name(views.name)))
        for name, select in views.made.items():
            if select:
                engine.view(views[name], select)
            else:
                engine.materialize(views[name], _from_memory(views.name, name))
    _write_manifest(engine, made | wanted)


def _from_memory(schema: str, name: str) -> Sql:
    return sql.select_all(sql.name("memory", schema, name))


def _fingerprint(engine: Engine, table: str) -> str:
    relation = sql.name("memory", "main", table)
    columns = engine.columns(relation)
    select = sql.text(
        "select count(*), sum(hash({columns})) from {it}", columns=sql.commas(map(sql.name, columns)), it=relation
    )
    [(rows, total)] = engine.rows(select)
    return f"{rows} rows of {quoted(list(columns))}, {total}"


def _read_manifest(engine: Engine, path: Path) -> Made:
    manifest = sql.name(*MANIFEST)
    [(version,)] = engine.rows(sql.text("select max(format_version) from {it}", it=manifest))
    if (version or 0) > VERSION:
        raise DataError(
            f"the workspace {path.name} has format {version}, and this relpipe writes {VERSION}. Upgrade relpipe."
        )
    rows = engine.rows(sql.text("select schema_name, name, kind, fingerprint from {it}", it=manifest))
    return {(schema, name): (kind, fingerprint) for schema, name, kind, fingerprint in rows}


def _write_manifest(engine: Engine, made: Made) -> None:
    rows = sql.values((VERSION, *key, *entry) for key, entry in made.items())
    engine.run(sql.text("create schema if not exists {it}", it=sql.name(MANIFEST[0])))
    select = sql.text("select * from {rows} as made (format_version, schema_name, name, kind, fingerprint)", rows=rows)
    engine.materialize(sql.name(*MANIFEST), select)
