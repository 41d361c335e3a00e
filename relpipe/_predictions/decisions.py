"""The columns that turn predictions into decisions, and those that say which run made them."""

import datetime

from relpipe._core import log
from relpipe._engines import sql
from relpipe._predictions.relation import Predictions
from relpipe._targets.base import OutputColumn
from relpipe._validation.acceptance import Acceptance


def with_accepted(predictions: Predictions, acceptance: Acceptance) -> Predictions:
    """Add the column `accepted`, which says whether a row's probability reaches the threshold."""
    accepted = sql.literal(False)
    if acceptance.threshold is not None:
        probability = predictions.value_of("probability")
        accepted = sql.text("{probability} >= {threshold}", probability=probability, threshold=acceptance.threshold)
    return predictions.adding(OutputColumn("accepted", accepted, dtype="bool"))


def report_accepted(predictions: Predictions, acceptance: Acceptance) -> None:
    """Say how many rows are accepted, or warn that none can be."""
    rows = predictions.inferred.count
    if not rows:
        return
    if acceptance.threshold is None:
        log.warn(acceptance.in_words(0, rows))
    else:
        log.lead_with(acceptance.in_words(predictions.count_where(predictions.value_of("accepted")), rows))


def with_run(predictions: Predictions, model_id: str) -> Predictions:
    """Add the time of this run, in UTC, and the model's id."""
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    run_at = sql.text("cast({now} as timestamp)", now=now.isoformat(" "))
    return predictions.adding(
        OutputColumn("run_at", run_at, dtype="datetime64[us]"),
        OutputColumn("model_id", sql.literal(model_id), dtype="str"),
    )
