"""`relpipe.regress`: fit and predict numbers in one step."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import answer
from relpipe._core.options import FilePath, RegressionKeywords


@documented
def regress(
    source: object,
    target: str,
    *,
    outcome: str | None = None,
    where: str | None = None,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    coverage: float = 0.9,
    explain: bool = False,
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
    **options: Unpack[RegressionKeywords],
) -> pd.DataFrame:
    """Learn from the rows whose target is a known number, and predict those where it is missing.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `outcome`, its table.
        method: One of "auto", "stacked", "ic", "drn", "wvrn" and "majority". "auto" picks one by validation.
        learner: The regressor inside the method: None for a linear one, "boosted", or any scikit-learn regressor.

    Returns:
        One row for each row that had no value, in key order: its key, `prediction`, `low`, `high` and, with `explain`,
        `reasons`. The truth lies from `low` to `high` with the probability `coverage`. `output`, `into` and `attrs`
        are as for `classify`.

    Examples:
        >>> import pandas as pd, relpipe
        >>> flat = pd.DataFrame({"id": range(200), "area": [20 + it * 37 % 90 for it in range(200)]})
        >>> flat["rent"] = (100 + 12 * flat["area"]).mask(flat["id"] == 7)
        >>> relpipe.regress({"flat": flat}, "flat.rent")[["id", "prediction"]].round()
           id  prediction
        0   7      1288.0
    """
    return answer("regress", locals(), target)
