"""`relpipe.select`: rank features and paths."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from relpipe._analysis.selection import rank_features
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._core.options import FilePath, SelectionKeywords


@documented
def select(
    source: object,
    target: str,
    *,
    features: int | str = 20,
    learner: Any = None,
    seed: int = 0,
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
    **options: Unpack[SelectionKeywords],
) -> pd.DataFrame:
    """Rank the content features by minimum redundancy and maximum relevance (mRMR).

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column".
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        One row for each pick, in order: `name`, `relevance` (its mutual information with the class, in nats) and
        `redundancy` (its mean with the earlier picks). With `select_links`, `attrs["links"]` ranks each path and
        aggregate, and says which are kept.

    Examples:
        >>> import relpipe
        >>> relpipe.select(relpipe.demo(), "paper.area", features=3).shape
        (3, 3)
    """
    with LabelPipeline("select", locals()) as pipeline:
        pipeline.ask(target)
        dataset = pipeline.dataset
        picks = rank_features(dataset, pipeline.backend("statistics").evidence, pipeline.options.learning)
    picks.attrs["warnings"] = list(pipeline.warnings)
    return picks
