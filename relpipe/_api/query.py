"""`relpipe.query`: run a user's SQL."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from relpipe._analysis.query import run_query
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._core import log
from relpipe._core.options import FilePath, QueryKeywords


@documented
def query(
    source: object,
    sql: str,
    *,
    target: str | None = None,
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
    with Pipeline("query", locals()) as pipeline:
        if target is None:
            database = pipeline.catalog.stage_for_query(sql)
            pipeline.keep_tables(database)
            log.replay(database.notes_on_reading())
            return run_query(pipeline.catalog.source, database, None, sql)
        dataset = pipeline.features(target)
        dataset.build_all_views()
        pipeline.keep_workspace(dataset)
        return run_query(pipeline.catalog.source, dataset.plan.database, dataset.views, sql)
