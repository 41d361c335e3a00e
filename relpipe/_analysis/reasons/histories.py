"""How a reason speaks of a row's history: whose events they are, and how many of them a statistic covers."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from relpipe._analysis.reasons import routes
from relpipe._features.history.series import ALL, Function, Series, Span, Statistic
from relpipe._features.history.wording import CoveredRows, HistoryPhrasing
from relpipe._features.plan import Plan
from relpipe._features.wording import Quartiles, Subject, elapsed, level
from relpipe._paths.paths import Hop

RowNumbers = Callable[[str], float | None]  # one row's number by its feature's name, or None if there is no such one

_ALIKE = {"moments": "count", "overdue": "since_last"}
_OF_ELAPSED_TIME = ("since_last", "since_first", "mean_gap", "age")
_OPERATORS = {" * ": " times ", " / ": " divided by ", " + ": " plus ", " - ": " minus "}


class Histories:
    """Puts the features of a plan's series into words."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._features = {
            name: (series, statistic, span) for series in plan.history for name, statistic, span in series.features()
        }
        self._of_times = {
            (_events_of(series, series.path.hops), statistic.function, span): name
            for name, (series, statistic, span) in self._features.items()
            if statistic.column is None
        }
        self._phrasings: dict[str, tuple[str, HistoryPhrasing, Hashable]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._features

    def subject(self, name: str) -> Hashable:
        """Return what a feature is about. All spans and statistics of one column share that."""
        series, statistic, _ = self._features[name]
        if statistic.column:
            return series.path.name, statistic.column, statistic.category
        return series.path.name, _ALIKE.get(statistic.function, statistic.function)

    def describe(self, name: str, value: float, usual: Quartiles, numbers: RowNumbers) -> str:
        """Describe one row's value of a feature. Its other `numbers` show how many events it has."""
        series, statistic, span = self._features[name]
        if series.lead == len(series.path.hops):
            return self._age(series, statistic, value, usual)
        if name not in self._phrasings:
            self._phrasings[name] = self._owner(series), self._phrasing(series, statistic, span), self._counted(series)
        owner, phrasing, events = self._phrasings[name]

        def of_times(function: Function, over: Span = ALL) -> float | None:
            other = self._of_times.get((events, function, over))
            return numbers(other) if other else None

        if series.is_linked and math.isnan(value):
            return f"{owner} have no {phrasing.many} to go by"
        said = phrasing.describe(value, usual, CoveredRows() if series.is_linked else _coverage(span, of_times))
        is_of_time = span.length or statistic.function in _OF_ELAPSED_TIME
        if is_of_time and self._plan.timing.outages_along(series.path.hops[series.lead :]):
            said += ", not counting outages in the data"
        return f"{'on average ' * series.is_linked}for {owner}, {said}" if owner else said

    def _age(self, series: Series, statistic: Statistic, days: float, usual: Quartiles) -> str:
        rows = routes.reached_by(self._plan, routes.own_hops(self._plan, series.path.hops))
        date = f"{'its ' * (not rows.noun)}{Subject(str(statistic.column), rows)}"
        if math.isnan(days):
            return f"{date} is unknown or yet to come"
        length = elapsed(days) if self._plan.is_dated else f"{days:,.6g} time units"
        return f"{date} was {length} ago{level(days, usual)}"

    def _owner(self, series: Series) -> str:
        """Say whose events they are, or nothing if they are the row's own."""
        if routes.is_to_peers(first := series.path.hops[0]):
            return f"its {routes.role_of(first)}"
        lead = routes.own_hops(self._plan, series.path.hops[: series.lead])
        return str(routes.reached_by(self._plan, lead, "latest" * series.latest))

    def _phrasing(self, series: Series, statistic: Statistic, span: Span) -> HistoryPhrasing:
        plan, hops = self._plan, series.path.hops
        to_events = _to_events(series)
        parents = [routes.hop_noun(plan, hop) for hop in hops[len(to_events) :]]
        column = plan.database.columns[series.path.table].get(statistic.column or "")
        name, is_condition = statistic.column or "", False
        if name and not column and plan.question.events:
            is_condition = f"case when {name} then 1 else 0 end" in str(plan.question.events.terms.get(name))
            name = _term_in_words(name)
        if parents and not name.lower().startswith(parents[-1]):
            name = f"{parents[-1]} {name}"
        one, many = (routes.hop_noun(plan, to_events[-1], many=many) for many in (False, True))
        is_duration = bool(column and column.kind == "duration")
        return HistoryPhrasing(series, statistic, span, one, many, name, plan.is_dated, is_duration, is_condition)

    def _counted(self, series: Series) -> Hashable:
        """Return the events whose counts hold for a series. One that goes on to parents has those of the children."""
        to_events, database = _to_events(series), self._plan.database
        for hop in series.path.hops[len(to_events) :]:
            table = database.tables[hop.near[0]]
            is_filled = all(table.profiles[column].filled == table.rows for column in hop.near[1])
            usage = database.keys.get(hop.key)
            if not (hop.forward and is_filled and usage and not usage.dangling and not hop.key.where):
                return None
        return _events_of(series, to_events)


def _to_events(series: Series) -> Sequence[Hop]:
    """Return the hops to the table that has one row for each of a series' rows."""
    hops = series.path.hops
    return hops[: max(at for at, hop in enumerate(hops) if hop.many or not hop.forward) + 1]


def _events_of(series: Series, hops: Sequence[Hop]) -> Hashable:
    steps = tuple(replace(hop, fan_out=0) for hop in hops)
    return steps, series.lead, series.latest, series.date, series.until


def _coverage(span: Span, of_times: Callable[..., float | None]) -> CoveredRows:
    """Work out which rows a span holds, from the statistics of one row's events' times."""
    so_far, rows = _whole(of_times("count")), _whole(of_times("count", span))
    moments = _moments(of_times)
    has_ties = None if so_far is None or moments is None else moments < so_far
    if rows is None and span.events and so_far is not None:
        if min(so_far, moments or so_far) <= span.events:
            rows = so_far
        elif has_ties is False:
            rows = span.events
    return CoveredRows(rows, so_far, has_ties, of_times("since_first"))


def _moments(of_times: Callable[..., float | None]) -> int | None:
    """Return how many different times a row's events have. Their mean gap gives that, where no feature counts them."""
    if (moments := of_times("moments")) is not None:
        return _whole(moments)
    first, last, gap = of_times("since_first"), of_times("since_last"), of_times("mean_gap")
    if first is None or last is None or gap is None or math.isnan(first):
        return None
    return round((first - last) / gap) + 1 if gap > 0 else 1


def _whole(count: float | None) -> int | None:
    return None if count is None or math.isnan(count) else round(count)


def _term_in_words(term: str) -> str:
    """Spell out the SQL of a term of a forecast's outcome: `(quantity * price)` is quantity times price."""
    if narrowed := re.fullmatch(r"\((.+?) where (.+)\)", term):
        return f"{_term_in_words(narrowed[1])} (where {_term_in_words(narrowed[2])})"
    if re.fullmatch(r"\([^()]*\)", term):
        term = term[1:-1]
    pieces = re.split(r"""('[^']*'|"[^"]*")""", term)  # the odd ones are quoted, and stay as they are
    for symbol, word in _OPERATORS.items():
        pieces[::2] = [piece.replace(symbol, word) for piece in pieces[::2]]
    return "".join(pieces)
