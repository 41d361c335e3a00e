"""`relpipe.connect`: read a source once for several calls."""

from collections.abc import Sequence

from relpipe._api.call.docstrings import documented
from relpipe._core.options import FilePath, Options
from relpipe._schema.catalog import Catalog, Database


@documented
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
        source: A folder, a file, a SQLAlchemy URL or engine, a DuckDB connection, a SparkSession, or a dict of
            pandas or Polars DataFrames or Arrow tables.

    Returns:
        A `Database`, to pass in place of the source. Close it, or use it in a `with` block.

    Examples:
        >>> import relpipe
        >>> with relpipe.connect(relpipe.demo(), ignore="wrote") as database:
        ...     print(database)
        <relpipe.Database: "author", "cites", "journal", "paper">
    """
    options = Options("connect", locals()).source
    if isinstance(source, Database):
        options, source = source._catalog.options.overridden_by(options), source._catalog.given
    catalog = Catalog(source, options)
    if not catalog.source.on_demand:
        catalog.stage()
    return Database(catalog)
