"""`relpipe.forecast`: predict what each row of a table does next."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Unpack

import pandas as pd

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import answer
from relpipe._core.options import FilePath, ForecastKeywords


@documented
def forecast(
    source: object,
    table: str,
    *,
    events: str | None = None,
    outcome: str | None = None,
    within: str | None = None,
    steps: int | None = None,
    active: str | None = None,
    at: str | date | None = None,
    where: str | None = None,
    positive: str | int | bool | None = None,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    coverage: float = 0.9,
    explain: bool = False,
    precision: float | None = None,
    flag: int | str | None = None,
    top: int | None = None,
    output: FilePath | None = None,
    into: str | None = None,
    replace: bool = False,
    append: bool = False,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[ForecastKeywords],
) -> pd.DataFrame:
    """Learn from the rows' events at earlier dates, and predict the outcome of their next ones.

    `outcome` and `within` are needed, and `events` unless `table` names columns. docs/forecasting.md gives the rules.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        table: The table whose rows are asked about, such as "customer". Or the columns whose distinct values are,
            such as "sales.store,dept".
        method: One of "auto", "stacked", "ic" and "majority". "auto" picks one by validation.
        learner: The model inside the method: a name such as "boosted", or any scikit-learn classifier or regressor.

    Returns:
        One row for each row that is asked about, in key order: its key, `as_of`, and then the columns of `classify`
        or, if the outcome is a number, of `regress`. With `steps` there is one for each window, whose `start` follows
        `as_of`. `output`, `into` and `attrs` are as for `classify`.

    Examples:
        >>> import relpipe
        >>> shop = relpipe.demo("shop", kind="shop")
        >>> churn = relpipe.forecast(shop, "customer", events="invoice", outcome="count(*) = 0", within="60d")
        >>> list(churn.columns)
        ['customer_id', 'as_of', 'prediction', 'probability', 'p_false', 'p_true']
    """
    return answer("forecast", locals(), table)
