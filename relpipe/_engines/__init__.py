"""Running SQL. Only this package knows which engine does it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from relpipe._core.options import SourceOptions

if TYPE_CHECKING:
    from relpipe._engines.base import Engine


def session_in(source: object) -> Any:
    """Return the SparkSession that a source is, or that its DataFrames belong to, or None."""
    if "pyspark" not in sys.modules:
        return None
    for part in source.values() if isinstance(source, Mapping) else [source]:
        if type(part).__module__.startswith("pyspark.sql"):
            return getattr(part, "sparkSession", part)
    return None


def cluster_session(source: object, options: SourceOptions) -> Any:
    """Return the Spark session that the work will run in, or None if it runs on DuckDB."""
    given = session_in(source)
    if given is None and options.engine == "duckdb":
        return None
    from relpipe._engines.sessions import session_for

    return session_for(given, options)


def open_engine(session: Any, options: SourceOptions) -> Engine:
    """Return a new engine: Spark if there is a session, and otherwise DuckDB."""
    if session is None:
        from relpipe._engines.duckdb import DuckDB

        return DuckDB(options.threads, options.memory_limit, options.max_collect)
    from relpipe._engines.spark import Spark

    return Spark(session, options.max_collect)
