"""The scores of past runs as one HTML page, with no script."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

from relpipe._analysis.scoring.finding import Finding
from relpipe._analysis.scoring.runs import RunScores, ScoredRun
from relpipe._core.durations import spelled
from relpipe._core.names import in_figures
from relpipe._reporting.pages import Axis, template
from relpipe._targets.metrics import METRICS, titled
from relpipe._validation.expectation import spelled_score

_MOST_DATES = 6  # under a chart


class _Column(NamedTuple):
    """One run's place in a chart, from 0 to 1."""

    run: ScoredRun
    name: str
    left: float
    middle: float
    right: float
    is_named: bool


def render(scores: RunScores, finding: Finding, warnings: Sequence[str]) -> str:
    """Return the HTML of some scores."""
    count = len(scores.runs)
    columns = [
        _Column(
            run,
            _name(run, at),
            at / count,
            (at + 0.5) / count,
            (at + 1) / count,
            not at % math.ceil(count / _MOST_DATES),
        )
        for at, run in enumerate(scores.runs)
    ]
    scored = [column for column in columns if column.run.has_score]
    values = [value for it in scored for value in (it.run.measured.score, it.run.measured.baseline)]
    values += [end for run in scores.runs if run.stated for end in (run.stated.low, run.stated.high)]
    covering = [it for it in scored if not math.isnan(it.run.measured.coverage)]
    is_share = not METRICS[scores.metric].is_loss and scores.metric != "r2"

    def figure(value: float) -> str:
        return "" if math.isnan(value) else spelled_score(scores.metric, value)

    return template("scores/page.html", figure=figure).render(
        scores=scores,
        finding=finding,
        warnings=warnings,
        metric=titled(scores.metric),
        columns=columns,
        scored=scored,
        has_baseline=not any(math.isnan(it.run.measured.baseline) for it in scored),
        axis=Axis.around([value for value in values if not math.isnan(value)] or [0, 1], shares_only=is_share),
        tick=figure if is_share else in_figures,
        covering=covering,
        coverage_axis=Axis.around([0.8, 1, *(it.run.measured.coverage for it in covering)]),
        version=version("relpipe"),
    )


def _name(scored: ScoredRun, place: int) -> str:
    time = scored.run.as_of or scored.run.run_at
    return spelled(time) if time else f"Run {place + 1}"
