"""The functions that look at a source without learning from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from relpipe._analysis.query import run_query
from relpipe._api.calls import keep_workspace, opened
from relpipe._core import log
from relpipe._core.options import FilePath, SourceOptions, TaskKeywords, TaskOptions, check_known, check_whole, pick
from relpipe._core.schema import Schema
from relpipe._demo import papers
from relpipe._graph.dataset import Dataset
from relpipe._schema.catalog import Catalog, Database


def connect(
    source: object,
    *,
    schema: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
) -> Database:
    """Open a source once, for several calls.

    Args:
        source: A folder, a file, a SQLAlchemy URL or engine, a DuckDB connection, or a dict of DataFrames.
        schema: A relpipe.toml. By default, the one in a source folder.
        ignore: Tables, or columns as "table.column", to leave out.
        encoding: Of text files that are not UTF-8, UTF-16 or cp1252.
        engine: What runs the SQL.
        threads: How many to use. By default, one for each core.
        memory_limit: What the SQL may use before it spills to disk, such as "2GB".
        master: Where Spark runs, such as "spark://host:7077". It implies that engine.
        max_collect: The most features and links to fetch into memory, such as "500MB".
    """
    reading = SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    if isinstance(source, Database):
        reading, source = source._catalog.options.overridden_by(reading), source._catalog.given
    catalog = Catalog(source, reading)
    if not catalog.source.on_demand:
        catalog.stage()
    return Database(catalog)


def schema(
    source: object,
    *,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
) -> Schema:
    """The tables, column kinds and keys of a source, each with its reason. Arguments are as for `connect`."""
    with opened(
        source, SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    ) as catalog:
        database = catalog.stage()
        keep_workspace(workspace, catalog, database)
        return database.schema()


def query(
    source: object,
    sql: str,
    *,
    target: str | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[TaskKeywords],
) -> pd.DataFrame:
    """Run DuckDB SQL over a source. With a target, its views are in scope by their bare names."""
    check_known(options, TaskKeywords.__annotations__)
    task_options = pick(TaskOptions, options)
    with opened(
        source, SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    ) as catalog:
        if target is None:
            database = catalog.stage_for_query(sql)
            keep_workspace(workspace, catalog, database)
            log.replay(database.notes_on_reading())
            return run_query(catalog.source, database, None, sql)
        dataset = Dataset(catalog, target, task_options)
        dataset.build_all_views()
        keep_workspace(workspace, catalog, dataset)
        return run_query(catalog.source, dataset.plan.database, dataset.views, sql)


def demo(directory: FilePath = "relpipe-demo", *, seed: int = 0) -> Path:
    """Write a synthetic database of papers as CSV files, never over other files. Its target is "paper.area"."""
    check_whole("seed", seed, 0, 2**32 - 1)
    folder = Path(directory).expanduser()
    papers.write_demo(folder, seed)
    return folder
