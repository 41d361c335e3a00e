"""The columns that turn predictions into decisions, and those that say which run made them."""

import datetime

import numpy as np
import pandas as pd

from relpipe._backends.base import Predictions
from relpipe._core import log
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._graph.dataset import Dataset
from relpipe._targets.classes.scoring import ClassTarget
from relpipe._validation.acceptance import Acceptance


def with_top(predictions: Predictions, dataset: Dataset, top: int) -> Predictions:
    """Put the next likeliest classes in place of the probability of each."""
    frame, target, keys = predictions.frame, dataset.plan.target.type, len(dataset.plan.rows.key_names)
    assert isinstance(target, ClassTarget)
    start, end = keys + 2, keys + 2 + len(target.classes)
    ranked = pd.DataFrame(target.ranked_columns(frame.iloc[:, start:end].to_numpy(), top))
    result = pd.concat([frame.iloc[:, :start], ranked.iloc[:, 2:], frame.iloc[:, end:]], axis="columns")
    result = result.set_axis(distinct_names(result.columns), axis="columns")
    result.attrs = frame.attrs
    return Predictions(result, predictions.rows)


def with_accepted(predictions: Predictions, dataset: Dataset, acceptance: Acceptance) -> Predictions:
    """Add the column `accepted`, and say how many rows have it."""
    frame, select = predictions.frame, predictions.select
    name, probability = (
        distinct_names([*frame.columns, "accepted"])[-1],
        frame.columns[len(dataset.plan.rows.key_names) + 1],
    )
    frame[name] = acceptance.accepts(frame[probability].to_numpy(float))
    accepted = int(np.sum(frame[name]))
    if select:
        select = acceptance.added_to(select, probability, name)
    if select and len(frame) < predictions.rows:  # they stay in the engine
        accepted = dataset.views.engine.count(
            sql.text("({it}) as decided where {name}", it=select, name=sql.name(name))
        )
    if predictions.rows:
        (log.warn if acceptance.threshold is None else log.lead_with)(acceptance.in_words(accepted, predictions.rows))
    return Predictions(frame, predictions.rows, select)


def with_run(predictions: Predictions, model_id: str) -> Predictions:
    """Add the time of this run, in UTC, and the model's id."""
    frame, now = predictions.frame, datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    run_at, model = distinct_names([*frame.columns, "run_at", "model_id"])[-2:]
    frame[run_at] = pd.Series(now, frame.index, "datetime64[us]")
    frame[model] = pd.Series(model_id, frame.index, "str")
    return Predictions(frame, predictions.rows)
