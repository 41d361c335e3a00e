"""Access to a Spark session's catalog and file systems, which the lakehouse reader and writers share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from relpipe._engines.base import explained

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
    """Yield (name, is temporary, DataFrame) for a database's tables and then, if `views`, the temporary views."""
    listed = session.sql(f"show tables in {spark_name(*namespace)}").collect()
    for _, name, temporary, *_ in sorted(listed, key=lambda row: row[2]):
        if views or not temporary:
            yield name, temporary, session.table(spark_name(name) if temporary else spark_name(*namespace, name))


def hadoop_path(session: Any, url: str) -> tuple[Any, Any]:
    """Return the Hadoop file system and the Hadoop path of a URL."""
    path = session._jvm.org.apache.hadoop.fs.Path(url)
    return path.getFileSystem(session._jsc.hadoopConfiguration()), path
