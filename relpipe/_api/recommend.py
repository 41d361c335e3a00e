"""`relpipe.recommend`: give each row its likeliest items."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import answer
from relpipe._core.options import FilePath


@documented
def recommend(
    source: object,
    table: str,
    *,
    items: str | None = None,
    top: int | None = None,
    within: str | None = None,
    new: bool = False,
    events: str | None = None,
    active: str | None = None,
    at: str | date | None = None,
    where: str | None = None,
    items_where: str | None = None,
    seed: int = 0,
    metric: str | None = None,
    explain: bool = False,
    output: FilePath | None = None,
    into: str | None = None,
    replace: bool = False,
    append: bool = False,
    depth: int = 3,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
) -> pd.DataFrame:
    """List the items that each row will have next or, without `within`, those that it is likeliest to lack.

    `items` is needed. docs/recommending.md gives the rules.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        table: The table whose rows get the lists, such as "customer". Or the column whose distinct values do, such
            as "orders.customer_id".

    Returns:
        Up to `top` rows for each row that is asked about, in key order: its key, `as_of` if it forecasts, `rank`, the
        item's key, `probability` and, if asked for, `reasons`, `run_at` and `model_id`. `output`, `into` and `attrs`
        are as for `classify`.

    Examples:
        >>> import relpipe
        >>> missing = relpipe.recommend(relpipe.demo(), "paper", items="paper", top=3)
        >>> list(missing.columns)
        ['paper_id', 'rank', 'paper_id_2', 'probability']
    """
    return answer("recommend", locals(), table)
