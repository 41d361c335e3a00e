"""`relpipe.query`: run a user's SQL."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from relpipe._analysis.query import Query
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import pipeline_for
from relpipe._api.pipeline.queries import query_model, query_target
from relpipe._core import log
from relpipe._core.options import FilePath, QueryKeywords
from relpipe._persistence.model import Model, loaded


@documented
def query(
    source: object,
    sql: str,
    *,
    target: str | None = None,
    model: Model | FilePath | None = None,
    task: str | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[QueryKeywords],
) -> pd.DataFrame:
    """Run SQL over a copy of a source's tables and, with a target, over its views.

    SQL that reads the view `predictions` or `held_out` fits the target first, as `classify` does by default. A
    `Database` keeps that fit for later queries.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        sql: Statements in DuckDB's dialect, of which the last is a SELECT.

    Returns:
        The result of the last statement.

    Examples:
        >>> import relpipe
        >>> relpipe.query(relpipe.demo(), "select count(*) as papers from universal", target="paper.area")
           papers
        0     900
    """
    model = None if model is None else loaded(model)
    with pipeline_for("query", locals()) as pipeline:
        if model is not None:
            pipeline.take_model(model)
            with model._applying():
                return query_model(pipeline, sql)
        if target is not None:
            return query_target(pipeline, target, sql)
        database = pipeline.catalog.stage_for_query(sql)
        pipeline.keep_tables(database)
        log.replay(database.notes_on_reading())
        return Query(pipeline.catalog, database, None, sql).run()
