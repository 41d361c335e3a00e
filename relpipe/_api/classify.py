"""`relpipe.classify`: fit and predict in one step."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import answer
from relpipe._core.options import FilePath, LearningKeywords


@documented
def classify(
    source: object,
    target: str,
    *,
    outcome: str | None = None,
    where: str | None = None,
    positive: str | int | bool | None = None,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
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
    **options: Unpack[LearningKeywords],
) -> pd.DataFrame:
    """Learn from the rows whose target is known, and predict those where it is missing.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `outcome`, its table.
        method: One of the methods of docs/methods.md. "auto" picks one by validation.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        One row for each row that had no label, in key order: its key, `prediction`, `probability`, `p_<class>` for
        each class and, if asked for, `reasons`, `accepted`, `flagged`, `run_at` and `model_id`.
        With `output`, or `into` a Spark catalog, the rows are written and the
        result has only its columns. `attrs["method"]` names the method that made them, `attrs["model"]` holds its
        rules or weighted clauses if it has any, `attrs["warnings"]` lists what was odd in the data, and
        `attrs["expected"]` says how right the predictions will be.

    Examples:
        >>> import relpipe
        >>> predictions = relpipe.classify(relpipe.demo(), "paper.area")
        >>> predictions[["paper_id", "prediction"]].head(2)
          paper_id prediction
        0     P002   Graphics
        1     P007   Learning
    """
    return answer("classify", locals(), target)
