"""The report as one HTML page. Everything from the data is escaped, and the page has no script and loads nothing."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy import special

from relpipe._analysis.diagnosis import rule
from relpipe._analysis.evaluation.backtest import Cutoff
from relpipe._analysis.evaluation.curve import Curve
from relpipe._analysis.evaluation.results import Evaluation, StepScore
from relpipe._analysis.reasons.entities import Entity
from relpipe._analysis.weak_segments import Segment
from relpipe._features.plan import Plan
from relpipe._reporting.pages import Axis, template
from relpipe._reporting.report import diagram, gains
from relpipe._reporting.report.certainty import Certainty
from relpipe._reporting.report.numbers import Charts
from relpipe._reporting.report.queries import MOST_TABLES, name_of_query
from relpipe._reporting.report.results import Report
from relpipe._reporting.report.series import SeriesChart
from relpipe._reporting.terminal import plain
from relpipe._targets.metrics import METRICS
from relpipe._validation.expectation import FEWEST_TESTED

_MOST_LINES = 10  # of a heat map, each way
_COLORS = ("#2b6cb0", "#c05621", "#2f855a", "#b7791f", "#0987a0", "#b83280")
_SEES = {
    "majority": "the commonest class",
    "ic": "a row's content only",
    "drn": "a vote over direct links",
    "wvrn": "a weighted vote of its neighbors",
    "auto": "the best on known rows",
}
_SEES_OF_NUMBERS = {"majority": "the best constant", "drn": "its direct neighbors' mean", "wvrn": "a weighted mean"}


@dataclass(frozen=True)
class Details:
    """What the page shows beyond a report's fields."""

    scored: int  # the held-out rows on which the methods are compared
    curve: Curve
    charts: Charts | None  # only of a target of numbers
    backtest: Sequence[Cutoff] | None  # only where the examples have cutoffs
    certainty: Certainty | None  # only of classes
    entities: Mapping[str, Entity]  # by attribute
    features: Mapping[str, str]  # those of the top features that hold an id, in words
    why_no_score: str | None = None  # if the predictions are unlike those of the backtest
    series: Sequence[SeriesChart] = ()  # only of a forecast of numbers
    segments: Sequence[Segment] = ()  # in which the method is weak


@dataclass(frozen=True)
class HeatMap:
    """A contingency table, ready to draw."""

    columns: list[str]
    lines: dict[str, list[tuple[int, float]]]  # each count, and its share of the line
    cut: bool

    @property
    def crowded(self) -> bool:
        return len(self.columns) * max(map(len, self.columns)) > 48

    @property
    def crowded_if_narrow(self) -> bool:
        return len(self.columns) * max(map(len, self.columns)) > 24


def render(report: Report, plan: Plan, details: Details) -> str:
    """Return the HTML of a report."""
    charts, names_of_classes = details.charts, plan.target.names

    def in_words(value: str, attribute: str | None) -> str:
        """Give a line of a heat map: a class, an entity or another value."""
        entity = details.entities.get(attribute or "")
        names = names_of_classes if attribute is None else (entity and entity.names) or {}
        return plain(names[value]) if value in names else _in_words(value, attribute)

    page = template(
        "report/page.html",
        on_map=_on_map,
        named=lambda label: plain(names_of_classes.get(label, label)),
        in_words=in_words,
        value=plan.target.spell,
    )
    assert report.diagnosis
    diagnosis, intervals = report.diagnosis, _intervals(report.evaluation)
    names = [each.method for each in report.evaluation.results]
    others = [name for name in names if name not in ("majority", report.method)]
    colors = {name: _COLORS[at % len(_COLORS)] for at, name in enumerate(others)}
    linked = sorted(
        (each for each in diagnosis.paths if each.pairs),
        key=lambda each: (each.kind, -abs(each.morans_i or each.homophily or 0)),
    )
    classes = list(report.classes) if charts else sorted(report.classes, key=lambda each: -report.classes[each])
    sees = _SEES | (_SEES_OF_NUMBERS if charts else {})
    curve = [(it.method, it.known, max(it.accuracy or it.r2 or 0, -1)) for it in report.curve]
    return page.render(
        report=report,
        diagnosis=diagnosis,
        result=report.evaluation.results[names.index(report.method)],
        metric=METRICS[report.evaluation.metric].words,
        schema=diagram.lay_out(plan),
        box=(diagram.WIDTH, diagram.HEIGHT),
        indirect=[path.name for path in plan.paths.indirect[1:]],
        strongest=[*linked, *(each for each in diagnosis.paths if not each.pairs)],
        expectations=rule.EXPECTATIONS,
        path_maps=[(each, _heat_map(each.table, classes, square=True)) for each in linked[:MOST_TABLES]],
        attribute_maps=[(each, _heat_map(each.table, classes)) for each in diagnosis.attributes[:MOST_TABLES]],
        confusion=_heat_map(report.confusion, classes, square=True),
        intervals=intervals,
        charts=charts,
        gains=_gains(details.certainty, plan.target.type.positive),
        backtest=details.backtest,
        by_step=_by_step(report.evaluation),
        details=details,
        states_score=report.method != "auto" and details.scored >= FEWEST_TESTED and not details.why_no_score,
        opening=plan.question.headline,
        links_examples=plan.question.links_examples,
        command=plan.command,
        asked=" ".join([shlex.quote(report.target), *_flags(plan)]),
        curve=curve,
        weak_queries=[name_of_query(segment) for segment in details.segments],
        interval_axis=Axis.around([end for ends in intervals.values() for end in ends], shares_only=not charts),
        curve_axis=Axis.around([score for *_, score in curve] or [0, 1]),
        precision_axis=Axis.around(
            [1, *(it.least for it in details.certainty.steps[-1:])] if details.certainty else [0, 1]
        ),
        colors=colors | {"majority": "#8a94a3", report.method: "#553c9a"},
        sees={name: sees.get(name.partition(":")[0], "content and neighbors") for name in names},
        log2=math.log2,
        version=version("relpipe"),
    )


def _gains(certainty: Certainty | None, positive: int | None) -> gains.GainsChart | None:
    """Chart the rows behind the charts of certainty once more, if the target has a positive class."""
    if certainty is None or positive is None:
        return None
    return gains.lay_out(certainty.held_out, positive)


def _by_step(evaluation: Evaluation) -> dict[int, dict[str, StepScore]]:
    """Return the scores of each step, by method."""
    by_step: dict[int, dict[str, StepScore]] = {}
    for score in evaluation.steps:
        by_step.setdefault(score.step, {})[score.method] = score
    return by_step


def _flags(plan: Plan) -> list[str]:
    """Return the words that put the question again on the command line."""
    return [f"--{name} {shlex.quote(value)}" for name, value in plan.question.flags.items()]


def _in_words(value: str, attribute: str | None) -> str:
    """Shorten a range of a number, and give a range of days as dates."""

    def end(text: str) -> str:
        number = float(text)
        if attribute and "days(" in attribute and abs(number) < 100_000:
            return str(np.datetime64(round(number), "D"))
        return f"{number:,.0f}" if 10_000 <= abs(number) < 1e15 else f"{number:.4g}"

    is_range = attribute and re.fullmatch(r"(-?\d+\.\d+)(?: to (-?\d+\.\d+))?", value)
    return " to ".join(map(end, value.split(" to "))) if is_range else plain(value)


def _on_map(corrected: float) -> float:
    """Scale a coefficient from 0 to 3, so that each of the three levels takes the same room."""
    return float(np.interp(corrected, [0, rule.MEDIUM, rule.HIGH, 1], [0, 1, 2, 3]))


def _intervals(evaluation: Evaluation) -> dict[str, tuple[float, float]]:
    """Return the 95% interval of each method's accuracy or, where there is none, of its score."""
    standard_errors = special.stdtrit(max(evaluation.folds - 1, 1), 0.975)
    intervals = {}
    for result in evaluation.results:
        margin = standard_errors * (result.standard_error or 0)
        if result.accuracy is None:
            intervals[result.method] = result.score - margin, result.score + margin
        else:
            intervals[result.method] = max(result.accuracy - margin, 0), min(result.accuracy + margin, 1)
    return intervals


def _heat_map(cells: Mapping[str, Mapping[str, int]], classes: Sequence[str], *, square: bool = False) -> HeatMap:
    """Keep the largest classes as columns, and as lines the same classes or else the commonest values."""
    columns = list(classes[:_MOST_LINES])
    totals = {value: sum(counts.values()) for value, counts in cells.items()}
    values = (
        [it for it in columns if it in cells]
        if square
        else sorted(sorted(cells, key=lambda it: -totals[it])[:_MOST_LINES], key=_natural)
    )
    lines = {
        value: [(count, count / max(totals[value], 1)) for count in (cells[value].get(it, 0) for it in columns)]
        for value in values
    }
    return HeatMap(columns, lines, cut=len(classes) > len(columns) or len(cells) > len(values))


def _natural(value: Any) -> tuple[float, str]:
    """Return a key that sorts the ranges of a number by their start."""
    try:
        return float(str(value).split()[0]), ""
    except (ValueError, IndexError):
        return math.inf, str(value)
