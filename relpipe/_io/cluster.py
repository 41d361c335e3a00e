"""Access to a Spark session's catalog and file systems, which the lakehouse reader and writers share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from relpipe._core import log
from relpipe._core.errors import first_line
from relpipe._engines.base import explained
from relpipe._io.source import broken_view

MARKER = "_relpipe"  # the file that marks a folder as one of predictions


@contextmanager
def spark_errors(problem: str, fix: str) -> Iterator[None]:
    """Turn a Spark error of the block into a `DataError` that gives the problem, Spark's reason and the fix."""
    from relpipe._engines.spark import translated_errors

    with explained(problem, fix), translated_errors():
        yield


def spark_name(*parts: str) -> str:
    """Quote an identifier for Spark SQL. Several parts make a qualified one."""
    return ".".join(f"`{part.replace('`', '``')}`" for part in parts)


def catalog_tables(session: Any, namespace: Sequence[str], *, views: bool) -> Iterator[tuple[str, bool, Any]]:
    """Yield (name, is temporary, DataFrame) for a database's tables and then, if `views`, the temporary views.

    One that Spark cannot plan, such as a view over a table that is gone, is passed over.
    """
    from pyspark.errors import AnalysisException

    listed = session.sql(f"show tables in {spark_name(*namespace)}").collect()
    for _, name, temporary, *_ in sorted(listed, key=lambda row: row[2]):
        if views or not temporary:
            try:
                frame = session.table(spark_name(name) if temporary else spark_name(*namespace, name))
            except AnalysisException as error:
                reason = first_line(error).partition(". ")[0]
                log.note(f"Passed over: {broken_view(name, reason).note}")
                continue
            yield name, temporary, frame


def analyzed_plan(frame: Any) -> str:
    """Return Spark's plan of a DataFrame, which for a view names the tables that it reads."""
    return str(frame._jdf.queryExecution().analyzed().toString())


def hadoop_path(session: Any, url: str) -> tuple[Any, Any]:
    """Return the Hadoop file system and the Hadoop path of a URL."""
    path = session._jvm.org.apache.hadoop.fs.Path(url)
    return path.getFileSystem(session._jsc.hadoopConfiguration()), path
