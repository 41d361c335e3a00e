"""The columns that turn predictions into decisions, and those that say which run made them."""

import datetime
from dataclasses import replace

from relpipe._core import log
from relpipe._core.checks import so_many_of
from relpipe._core.names import counted
from relpipe._engines import columns, sql
from relpipe._predictions.relation import Predictions
from relpipe._targets.base import OutputColumn
from relpipe._validation.acceptance import Acceptance
from relpipe._validation.gains import Gains


def with_accepted(predictions: Predictions, acceptance: Acceptance) -> Predictions:
    """Add the column `accepted`, which says whether a row's probability reaches the threshold."""
    accepted = sql.literal(False)
    if acceptance.threshold is not None:
        probability = predictions.value_of("probability")
        accepted = sql.text("{probability} >= {threshold}", probability=probability, threshold=acceptance.threshold)
    if acceptance.only is not None:
        prediction = predictions.value_of("prediction")
        accepted = sql.text("{it} and {prediction} = {only}", it=accepted, prediction=prediction, only=acceptance.only)
    return predictions.adding(OutputColumn("accepted", accepted, dtype="bool"))


def report_accepted(predictions: Predictions, acceptance: Acceptance) -> None:
    """Say how many rows are accepted, or warn that none can be."""
    rows = predictions.inferred.count
    if not rows:
        return
    if acceptance.caution:
        log.warn(acceptance.caution)
    if acceptance.threshold is None:
        log.warn(acceptance.in_words(0, rows))
    else:
        log.lead_with(acceptance.in_words(predictions.count_where(predictions.value_of("accepted")), rows))


def with_flagged(predictions: Predictions, amount: str, positive: int) -> Predictions:
    """Add the column `flagged`, for a count or a share of the rows likeliest to be a class. Ties go by the key."""
    most = sql.literal(so_many_of(amount, 1))
    if amount.endswith("%"):
        most = sql.text("greatest(floor(count(*) over () * {it} / 100 + 0.5), 1)", it=float(amount[:-1]))
    probability = sql.name(columns.column(positive))
    relation = sql.step("predictions/flagged", predicted=predictions.relation, probability=probability, most=most)
    return replace(predictions, relation=relation).adding(OutputColumn("flagged", sql.name("is_flagged"), dtype="bool"))


def report_flagged(amount: str, rows: int, gains: Gains | None, verb: str = "Flagged") -> None:
    """Say how many rows are flagged, and how many of those will be right."""
    if not rows:
        return
    flagged = min(so_many_of(amount, rows) or rows, rows)
    worth = gains.of_flagged(flagged, rows) if gains else "No held-out rows say how many of them are right."
    log.add_to_close(f"{verb} {flagged:,} of {counted(rows, 'row')}. {worth}")


def with_run(predictions: Predictions, model_id: str) -> Predictions:
    """Add the time of this run, in UTC, and the model's id."""
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    run_at = sql.text("cast({now} as timestamp)", now=now.isoformat(" "))
    return predictions.adding(
        OutputColumn("run_at", run_at, dtype="datetime64[us]"),
        OutputColumn("model_id", sql.literal(model_id), dtype="str"),
    )
