"""Choosing between a saved model and the one inside it, which does without links from places."""

from dataclasses import replace
from typing import TYPE_CHECKING

from relpipe._core import log
from relpipe._core.options import TaskOptions
from relpipe._graph.dataset import Dataset

if TYPE_CHECKING:
    from relpipe._persistence.model import Model

_ENOUGH_KNOWN = 0.5  # of those of the fit, to predict a row from its known neighbors


def suited_to_rows(model: "Model", dataset: Dataset, today: TaskOptions) -> tuple["Model", Dataset]:
    """Return the model that suits today's rows, with its views."""
    alone = model._alone
    if not alone or dataset.plan.rows.count - dataset.missing >= _ENOUGH_KNOWN * model.known:
        return model, dataset
    log.note(
        "Most known rows of the fit are not in the source, so no row is predicted from those near it. With them, the "
        "predictions may be better."
    )
    options = replace(alone._recipe.options(today), transform=None)
    return alone, Dataset(dataset.plan.without_links_from_places(), options, alone._recipe)
