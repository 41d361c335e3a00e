"""The stages that differ where a saved model takes the place of a fit."""

from dataclasses import replace

from relpipe import _methods
from relpipe._analysis.drift import find_drift
from relpipe._api.pipeline import Pipeline
from relpipe._api.pipeline.method_options import check_flag, check_own_options
from relpipe._core import log
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._core.options import TaskOptions
from relpipe._graph.dataset import Dataset
from relpipe._persistence.model import Model
from relpipe._targets.registry import kind_named

_ENOUGH_KNOWN = 0.5  # of those of the fit, to predict a row from its known neighbors


def take_model(pipeline: Pipeline, model: Model) -> None:
    """Check the call's options against a model, and add those that it keeps."""
    outputs = pipeline.options.outputs
    pipeline.method = model.method
    if outputs.explain:
        _methods.require(model.method, "reasons", model.learner)
    check_own_options(pipeline.options, kind_named(model._recipe.target_kind))
    pipeline.options.outputs = replace(outputs, flag=outputs.flag or model._flag)


def dataset_of_model(pipeline: Pipeline, model: Model) -> tuple[Model, Dataset]:
    """Create a model's views over today's tables. Return them with the model, or the one inside it that suits them."""
    dataset = pipeline.saved_features(model._recipe)
    if model._alone and dataset.plan.rows.count - dataset.missing < _ENOUGH_KNOWN * model.known:
        model, dataset = _without_places(model._alone, dataset, pipeline.options.task)
    check_flag(pipeline.options.outputs.flag, dataset.plan.target.type)
    pipeline.expected, pipeline.acceptance, pipeline.gains = model.expected, model._acceptance, model._gains
    return model, dataset


def _without_places(alone: Model, dataset: Dataset, today: TaskOptions) -> tuple[Model, Dataset]:
    log.note(
        "Most known rows of the fit are not in the source, so no row is predicted from those near it. With them, the "
        "predictions may be better."
    )
    options = replace(alone._recipe.options(today), transform=None)
    return alone, Dataset(dataset.plan.without_links_from_places(), options, alone._recipe)


def check_data(dataset: Dataset, model: Model, *, strict: bool) -> None:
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
