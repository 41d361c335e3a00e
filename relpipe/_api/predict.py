"""`relpipe.predict`: apply a fitted model to today's data."""

from collections.abc import Sequence
from dataclasses import replace as replace_fields
from datetime import date

import pandas as pd

from relpipe import _methods
from relpipe._analysis.drift import find_drift
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._api.pipeline.method_options import check_flag, check_own_options
from relpipe._api.pipeline.outputs import Outputs
from relpipe._core import log
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._core.options import FilePath, TaskOptions
from relpipe._graph.dataset import Dataset
from relpipe._persistence.model import Model
from relpipe._targets.registry import kind_named

_ENOUGH_KNOWN = 0.5  # of those of the fit, to predict a row from its known neighbors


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
        The same table as `classify`, `regress` or `forecast` returns.

    Raises:
        QualityError: With `strict`, if today's data is unlike that of the fit.

    Examples:
        >>> import relpipe
        >>> source = relpipe.demo()
        >>> predictions = relpipe.predict(source, relpipe.fit(source, "paper.area", method="ica"))
        >>> list(predictions.columns[:4])
        ['paper_id', 'prediction', 'probability', 'p_Databases']
    """
    with Pipeline("predict", locals()) as pipeline:
        model = model if isinstance(model, Model) else Model.load(model)
        pipeline.method = model.method
        if explain:
            _methods.require(model.method, "reasons", model.learner)
        check_own_options(pipeline.options, kind_named(model._recipe.target_kind))
        pipeline.options.outputs = replace_fields(
            pipeline.options.outputs, flag=pipeline.options.outputs.flag or model._flag
        )
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        with model._applying():
            dataset = pipeline.saved_features(model._recipe)
            if model._alone and dataset.plan.rows.count - dataset.missing < _ENOUGH_KNOWN * model.known:
                model, dataset = _without_places(model._alone, dataset, pipeline.options.task)
            outputs.check_table(dataset.plan.database.tables)
            check_flag(pipeline.options.outputs.flag, dataset.plan.target.type)
            _check_data(dataset, model, strict=strict)
            pipeline.expected, pipeline.acceptance, pipeline.gains = model.expected, model._acceptance, model._gains
            return pipeline.fill_in(dataset, outputs, model._fitted)


def _without_places(alone: Model, dataset: Dataset, today: TaskOptions) -> tuple[Model, Dataset]:
    log.note(
        "Most known rows of the fit are not in the source, so no row is predicted from those near it. With them, the "
        "predictions may be better."
    )
    options = replace_fields(alone._recipe.options(today), transform=None)
    return alone, Dataset(dataset.plan.without_links_from_places(), options, alone._recipe)


def _check_data(dataset: Dataset, model: Model, *, strict: bool) -> None:
    """Warn, or fail, where today's data is unlike the fit's. Then say what can be expected."""
    with log.working("Checking the data"):
        changes = find_drift(dataset, model._recipe, model._profile, model._fitted)
    if strict and changes:
        raise QualityError(
            f"today's data is unlike the fit's, so {option('strict')} wrote nothing. {' '.join(changes)}"
        )
    if strict and model._profile is None:
        log.warn(
            f"This model has no profile of its data, since an earlier release saved it, so {option('strict')} can only "
            "check its categories. Fit it again."
        )
    for change in changes:
        log.warn(change)
    if changes and model._acceptance and dataset.missing:
        log.warn("The threshold of `accepted` was set on other data, so the accepted rows may be far less often right.")
    if model.expected and dataset.missing:
        doubt = ", and today's data is unlike it, so do not rely on this" if changes else ""
        log.close_with(f"{model.expected} That was at the fit{doubt}.")
