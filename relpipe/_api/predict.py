"""`relpipe.predict`: apply a fitted model to today's data."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import pipeline_for
from relpipe._api.pipeline.outputs import Outputs
from relpipe._core.options import FilePath
from relpipe._persistence.model import Model, loaded


@documented
def predict(
    source: object,
    model: Model | FilePath,
    *,
    explain: bool = False,
    flag: int | str | None = None,
    top: int | None = None,
    strict: bool = False,
    at: str | date | None = None,
    output: FilePath | None = None,
    into: str | None = None,
    replace: bool = False,
    append: bool = False,
    missing: str | Sequence[str] | None = None,
    embed: FilePath | None = None,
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
    """Predict the rows whose target is missing today. Nothing is fitted again.

    Features are computed from today's rows and links, and every label that is known by now is used.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        model: A `Model` from `fit`, or the path of its file.

    Returns:
        The same table as `classify`, `regress`, `forecast` or `recommend` returns.

    Raises:
        QualityError: With `strict`, if today's data is unlike that of the fit.

    Examples:
        >>> import relpipe
        >>> source = relpipe.demo()
        >>> predictions = relpipe.predict(source, relpipe.fit(source, "paper.area", method="ica"))
        >>> list(predictions.columns[:4])
        ['paper_id', 'prediction', 'probability', 'p_Databases']
    """
    model = loaded(model)
    with pipeline_for("predict", locals()) as pipeline:
        pipeline.take_model(model)
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        with model._applying():
            pipeline.ask_as_saved()
            pipeline.check_data(strict=strict)
            return pipeline.fill_in(outputs)
