"""`relpipe.schema`: show how a source is read."""

from collections.abc import Sequence

from relpipe._api.call import Call
from relpipe._api.call.docstrings import documented
from relpipe._core.options import FilePath
from relpipe._core.schema import Schema


@documented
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
    """Work out the tables, column kinds and keys of a source.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.

    Returns:
        A `Schema`, which gives the reason for each kind and key.

    Examples:
        >>> import relpipe
        >>> [table.name for table in relpipe.schema(relpipe.demo()).tables]
        ['author', 'cites', 'journal', 'paper', 'wrote']
    """
    with Call("schema", locals()) as call:
        database = call.catalog.stage()
        call.keep_tables(database)
        return database.schema()
