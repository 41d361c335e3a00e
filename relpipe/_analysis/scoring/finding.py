"""What the scores of past runs come to, in words, and whether the latest is clearly worse than was stated."""

import math
from dataclasses import dataclass

from scipy import special

from relpipe._analysis.scoring.runs import RunScores, ScoredRun
from relpipe._core.names import counted, in_figures, quoted
from relpipe._predictions.scores.measured import Measured
from relpipe._targets.metrics import METRICS
from relpipe._validation.expectation import Expected, spelled_score

_Z = 1.96
_UNLIKELY = 0.005  # the chance of so few right among the accepted rows, if they had the precision that was asked for


@dataclass(frozen=True)
class Finding:
    """The sentences that sum up some runs."""

    headline: str
    details: list[str]
    warning: str | None = None
    is_worse: bool = False  # whether the latest scored run is clearly worse than was stated


def finding_of(scores: RunScores) -> Finding:
    """Judge the latest run that can be scored."""
    count = sum(run.has_score for run in scores.runs)
    opening = f"{count:,} of {counted(len(scores.runs), 'run')} can be scored"
    if not (latest := scores.latest):
        has_labels = any(run.measured.scored for run in scores.runs)
        why = f"the labels that are in all agree, which gives no {METRICS[scores.metric].words}"
        return Finding(f"{opening}: {why if has_labels else scores.why_none}.", [])
    measured, stated = latest.measured, latest.stated
    figure = spelled_score(scores.metric, measured.score)
    result = f"was {figure} right" if scores.metric == "accuracy" else f"had {METRICS[scores.metric].words} of {figure}"
    is_worse = is_clearly_worse(measured, stated) if stated and not measured.bias else False
    accepts_worse = _accepts_worse(latest) and not measured.bias

    against = f", against {spelled_score(scores.metric, measured.baseline)} for {scores.baseline}"
    against = "" if math.isnan(measured.baseline) else against
    against = f", {_against_band(measured, stated, is_worse)}" if stated else against
    subject = "The latest of those, which another model made," if latest.is_of_other_model else "The latest"
    sentences = [f"{opening}.", f"{subject} {result}{against}."]
    accepted = _of_accepted(latest)
    if accepts_worse:
        sentences += accepted
    if measured.bias:
        sentences.append("Its labels are a biased few, so that says little of the model.")
    if is_worse or accepts_worse:
        sentences.append("Fit again.")

    details = [*([] if accepts_worse else accepted), *_of_flagged(latest, scores.positive)]
    if not math.isnan(measured.coverage):
        details.append(f"Its intervals held {measured.coverage:.0%} of the labels.")
    if measured.scored < latest.run.rows:
        gone = latest.run.rows - measured.found
        left = f" {counted(gone, 'row')} of it can no longer be found." if gone and not latest.run.as_of else ""
        details.insert(0, f"That is by {measured.scored:,} of its {latest.run.rows:,} rows.{left}")
    if scores.runs[-1] is not latest and not scores.runs[-1].measured.due:
        details.append(f"Of the later runs, {scores.why_none}.")
    warning = measured.bias and (
        f"The {measured.scored:,} labels that have come in for the latest scored run are a biased few of its "
        f"{measured.due:,} rows: {measured.bias}. Its score is not that of all rows, and is not held against the model."
    )
    return Finding(" ".join(sentences), details, warning, is_worse or accepts_worse)


def is_clearly_worse(measured: Measured, stated: Expected) -> bool:
    """Return whether a score lies beyond the stated interval, once that is widened by the chance in the run's rows."""
    metric = METRICS[stated.metric]
    standard_error = measured.standard_error
    if math.isfinite(measured.rows_worth):
        variance = max(share * (1 - share) for share in (stated.estimate, measured.score))
        standard_error = math.sqrt(variance / measured.rows_worth)
    reach = stated.high - stated.estimate if metric.is_loss else stated.estimate - stated.low
    return -metric.gain(measured.score, stated.estimate) > math.hypot(reach, _Z * standard_error)


def _against_band(measured: Measured, stated: Expected, is_worse: bool) -> str:
    side = "below" if measured.score < stated.low else "above" if measured.score > stated.high else "within"
    words = f"{side} the {stated._interval} that was stated"
    is_behind = side == ("above" if METRICS[stated.metric].is_loss else "below")
    if is_behind and not is_worse and not measured.bias:
        return f"{words}, but by no more than chance allows in {counted(measured.scored, 'row')}"
    return words


def _accepts_worse(run: ScoredRun) -> bool:
    tally = run.measured.accepted
    return bool(
        tally and tally.rows and run.precision and special.bdtr(tally.hits, tally.rows, run.precision) < _UNLIKELY
    )


def _of_accepted(run: ScoredRun) -> list[str]:
    if not (tally := run.measured.accepted) or not tally.rows:
        return []
    asked = f", where {100 * run.precision:g}% was asked for" if run.precision else ""
    return [f"Of {counted(tally.rows, 'accepted row')}, {tally.hits / tally.rows:.1%} were right{asked}."]


def _of_flagged(run: ScoredRun, positive: str | None) -> list[str]:
    if not (tally := run.measured.flagged) or not tally.rows:
        return []
    by_chance = "" if run.measured.bias else f", against {in_figures(round(tally.by_chance, 1))} by chance"
    return [f"Of {counted(tally.rows, 'flagged row')}, {tally.hits:,} were {quoted(positive)}{by_chance}."]
