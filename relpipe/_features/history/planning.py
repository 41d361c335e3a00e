"""Choosing a task's series of events, and the statistics of them that fit within the limit on size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from relpipe._core import log
from relpipe._core.names import option
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._features.attributes import content_columns
from relpipe._features.history.series import ALL, Function, Series, Span, Statistic
from relpipe._paths.joins import reached
from relpipe._paths.paths import Hop, JoinPath, hop_name
from relpipe._questions.task import Task

_LAST = {events: Span(f"last {events}", events) for events in (1, 3, 10, 30)}
_WINDOWS = (1, 3, 12)  # times the horizon
_HORIZONS = (1 / 24, 1 / 4, 1, 7, 30)  # days, for a task that states none
_MOST_FEATURES, _LEAST_CELLS, _CELLS_PER_ROW = 1200, 20_000_000, 48
_LEAST_EVENTS = 5_000_000  # that may be put in order besides those of the first series
_MOST_CATEGORIES, _RAREST = 6, 0.02
_SAMPLED_IDS = 200


class _Candidate(NamedTuple):
    """One feature that could be made. Those of the lowest rank are."""

    rank: float
    series: Series
    statistic: Statistic
    span: Span


def plan_history(task: Task, max_cells: int | None) -> tuple[Series, ...]:
    """Return the series of a task with time, the nearest first."""
    if not task.timing.dates:
        return ()
    planner, rows = _Planner(task), max(task.rows.count, 1)
    most = (max_cells or max(_LEAST_CELLS, _CELLS_PER_ROW * rows)) // rows
    candidates = sorted(planner.candidates(), key=lambda it: it.rank)
    chosen: dict[Series, dict[Statistic, list[Span]]] = {}
    room, count = max(_LEAST_EVENTS, max_cells or 0), 0
    for _, series, statistic, span in candidates:
        if count == min(most, _MOST_FEATURES if max_cells is None else most):
            break
        if series not in chosen and chosen:
            if (size := planner.size(series)) > room:
                continue
            room -= size
        chosen.setdefault(series, {}).setdefault(statistic, []).append(span)
        count += 1
    if count < len(candidates):
        log.note(
            f"Of {len(candidates):,} history features, the nearest {count:,} are used. "
            f"Raise {option('max_cells')} to use more."
        )
    return tuple(
        replace(series, statistics=tuple(replace(it, spans=tuple(spans)) for it, spans in statistics.items()))
        for series, statistics in chosen.items()
    )


def horizon_of(task: Task) -> float:
    """Return the days that a label covers, or else the step between rows' times or a hundredth of history."""
    if events := task.question.events:
        return events.horizon
    times = _times_of_rows(task)
    if not times["moments"]:
        return _HORIZONS[-1]
    first = times["first"]
    step = (times["last"] - first) / max(times["moments"] - 1, 1)
    for table in task.timing.columns:
        time = task.timing.of_target(table)
        select = sql.text("select min({time}) from {table}", time=time, table=task.database.tables[table].relation)
        [(earliest,)] = task.database.engine.rows(select)
        first = first if earliest is None else min(first, earliest)
    rough = max(step, (times["last"] - first) / 100) or _HORIZONS[-1]
    if not task.is_dated:
        return float(f"{rough:.1g}")
    return 365 if step > 200 else min(_HORIZONS, key=lambda days: abs(math.log(days / rough)))


def _times_of_rows(task: Task) -> dict[str, Any]:
    table = task.target.table
    return task.database.engine.record(
        sql.step("history/times", time=task.timing.of_target(table.name), table=table.relation)
    )


class _Planner:
    """Lists every feature that the task's paths allow."""

    def __init__(self, task: Task) -> None:
        self._task, self._timing, self._engine = task, task.timing, task.database.engine
        self._home = task.target.table.name
        self._times = _times_of_rows(task)
        horizon = horizon_of(task)
        self._windows = [self._window(times * horizon) for times in _WINDOWS]
        self._commonest = cache(self._commonest_categories)
        self._density = cache(self._density_along)

    def candidates(self) -> Iterator[_Candidate]:
        for series, distance in self._series():
            for rank, its, statistic, spans in self._of_series(series):
                for span in spans:
                    rarer = 1.0 * (span.events == 30) + 0.5 * (span.events == 1 or span == self._windows[2])
                    yield _Candidate(distance + rank + rarer, its, statistic, span)

    def size(self, series: Series) -> int:
        """Estimate how many events and leads a series puts in order."""
        hops, tables = series.path.hops, self._task.database.tables
        many = [hop for hop in hops[: series.lead] if hop.many]
        leads = math.prod(hop.fan_out for hop in many[series.latest :])
        events = max((tables[hop.far[0]].rows for hop in hops[series.lead :]), default=0)
        return int(events + leads * self._task.rows.count)

    def _window(self, length: float) -> Span:
        if not self._task.is_dated:
            return Span(f"within {length:g}", length=length)
        hours = round(24 * length)
        return Span(f"last {hours}h" if hours % 24 else f"last {hours // 24}d", length=length)

    def _series(self) -> Iterator[tuple[Series, float]]:
        """Yield each series without its statistics, and how far it is from the row."""
        for path in [*self._task.paths.indirect[1:], *self._paths_back()]:
            hops = path.hops
            many = [at for at, hop in enumerate(hops) if hop.many]
            if not many:
                yield Series(path, len(hops)), 0
                continue
            turns = [at for at in many[1:] if any(hop.forward for hop in hops[many[0] : at])]
            lead = turns[0] if turns else many[0]
            beyond = hops[lead:]
            if any(hop.forward and hop.many for hop in beyond) or not any(map(self._timing.is_timed, beyond)):
                continue
            if any(hop.many and any(it.forward for it in beyond[:at]) for at, hop in enumerate(beyond)):
                continue
            passed = [hop.near[0] for hop in hops[:lead]]
            latest = hops[lead].near[0] not in passed and any(map(self._timing.is_timed, hops[many[0] : lead]))
            events = self._task.question.events
            is_asked_about = events and path == events.path
            yield Series(path, lead, latest), 0 if is_asked_about else len(beyond) - 1 + 1.5 * bool(turns) + 0.25

    def _paths_back(self) -> Iterator[JoinPath]:
        """Yield the paths to the other rows with the same parent: a customer's other orders, a team's other results."""
        task = self._task
        for column in content_columns(task, task.paths.indirect[0]):
            if column.kind in ("entity", "group") and task.question.links_examples:
                key = ForeignKey(self._home, (column.name,), self._home, (column.name,))
                yield JoinPath(f"{self._home}[{column.name}]", self._home, (Hop(key, False, True, 1),))
        for path in (it for it in task.paths.indirect if it.hops[1:] and it.hops[-1].forward and it.hops[-2].many):
            back = Hop(path.hops[-1].key, False, True, task.database.keys[path.hops[-1].key].fan_out)
            yield JoinPath(f"{path.name}.{hop_name(back, task.paths.keys)}", back.far[0], (*path.hops, back))

    def _of_series(self, series: Series) -> Iterator[tuple[float, Series, Statistic, list[Span]]]:
        """Yield each statistic with its rank and its spans, and with the series whose dates it must wait for."""
        table, hops, timing = series.path.table, series.path.hops, self._timing
        dates, time = timing.of(table), timing.columns.get(table)
        ignored = self._task.database.tables[table].ignored
        aged = [it for it in dates.spellings if it not in (*dates.overwritten, *ignored)]
        if series.lead == len(hops):
            yield from ((0, series, Statistic("age", column), [ALL]) for column in aged)
            return
        rows_per_moment, moments_per_id = (
            (1.0, 2.0) if hops[-1].forward and not series.is_linked else self._density(hops[series.lead :])
        )
        if moments_per_id < 1.2 and series.is_linked:  # such as the other results of a race
            return
        is_near = not (series.is_linked or hops[-1].forward)
        spans = [*_LAST.values(), *self._windows, ALL] if is_near else [_LAST[1], _LAST[10], *self._windows[1:]]
        summed = [it for it in spans if not it.events or (rows_per_moment > 1.2 and it.events < 30)]
        if not hops[-1].forward:
            yield from self._of_times(series, summed, grouped=rows_per_moment > 1.2)
        for rank, column, statistic in self._of_columns(series):
            its = replace(series, date=timing.known_from(table, column))
            few: dict[Function, list[Span]] = {"sum": summed if is_near else [], "trend": [_LAST[3], self._windows[1]]}
            yield rank, its, statistic, few.get(statistic.function, spans)
            if dates.valid_to and not its.date and statistic.function in ("avg", "share"):
                yield rank - 1, replace(series, until=dates.valid_to), statistic, [ALL]
        for column in (it for it in aged if it != time):
            its = replace(series, date=column)
            if column == dates.happened:  # the row that was recorded last need not be the one that happened last
                yield -1, series, Statistic("since_last", column), [ALL]
            elif column not in dates.later:
                yield 1, its, Statistic("age", column), [_LAST[1], ALL]
            if column not in dates.later:
                continue
            yield 0, replace(series, until=column), Statistic("count"), [ALL]
            yield 0.5, its, Statistic("count"), self._windows
            yield 0.5, its, Statistic("since_last"), [ALL]
            if time:
                yield 0.5, its, Statistic("delay", column), [_LAST[1], _LAST[10], ALL]

    def _of_times(
        self, series: Series, spans: list[Span], *, grouped: bool
    ) -> Iterator[tuple[float, Series, Statistic, list[Span]]]:
        """Yield the statistics that need no column. Those of times would repeat where rows take their parent's."""
        if self._is_smoothed(series):  # the others would mostly tell the date
            yield -1, series, Statistic("since_last"), [ALL]
            return
        yield -1, series, Statistic("count"), spans
        hops = series.path.hops
        if len(hops) - series.lead > 1 and not self._timing.is_timed(hops[-1]):
            return
        yield -1, series, Statistic("since_last"), [ALL]
        if series.is_linked:  # a product's age and its count so far would only tell the date
            return
        if grouped:
            yield -0.5, series, Statistic("moments"), [*self._windows, ALL]
        yield -1, series, Statistic("since_first"), [ALL]
        yield -0.5, series, Statistic("mean_gap"), [_LAST[1], _LAST[3], _LAST[10], ALL]
        yield -0.5, series, Statistic("overdue"), [ALL]
        yield 0, series, Statistic("trend"), self._windows[:2]

    def _of_columns(self, series: Series) -> Iterator[tuple[float, str, Statistic]]:
        task, path = self._task, series.path
        table = task.database.tables[path.table]
        events = task.question.events
        terms = list(events.terms) if events and path == events.path else []
        columns = [it for it in content_columns(task, path) if not task.timing.is_calendar(path.table, it.name)]
        numbers = [*terms, *(it.name for it in columns if it.kind in ("number", "weight", "duration"))]
        for name in dict.fromkeys(name for name in numbers if not (name in terms and self._is_smoothed(series))):
            for rank, function in ((0.0, "avg"), (0.25, "sum"), (1.5, "trend")):
                yield rank - 1.25 * (name in terms), name, Statistic(function, name)  # type: ignore[arg-type]
        for column in columns:
            if table.profiles[column.name].filled < (1 - _RAREST / 2) * table.rows:
                yield 0.5, column.name, Statistic("null_share", column.name)
            if column.kind in ("category", "boolean", "entity", "group"):
                for at, category in enumerate(self._commonest(path.table, column.name)):
                    yield 0.25 * (at + 1), column.name, Statistic("share", column.name, category)

    def _is_smoothed(self, series: Series) -> bool:
        """Return whether a series is that of the labels, and smoothing says all that its history could."""
        events = self._task.question.events
        return bool(events and events.are_smoothed and series.path == events.path)

    def _commonest_categories(self, table: str, column: str) -> list[str]:
        """Return a column's commonest values in the rows that any target row can see. Of two, one says it all."""
        value = self._task.database.tables[table].profiles[column].as_text(sql.name(column))
        select = sql.step(
            "history/categories",
            value=value,
            table=self._timing.with_time(table),
            time=self._timing.time_in(table),
            last=self._times["last"],
            most=_MOST_CATEGORIES,
        )
        found = self._engine.rows(select)
        is_whole = len(found) <= 2 and sum(share for _, share in found) > 1 - 1e-9
        return [category for category, share in found[: len(found) - is_whole] if share >= _RAREST]

    def _density_along(self, hops: tuple[Hop, ...]) -> tuple[float, float]:
        """Return, from a sample, how many rows make one event, and how many events share a lead."""
        events = reached(self._timing, hops, [])
        select = sql.step("history/density", events=events, last=self._times["last"], most=_SAMPLED_IDS)
        rows, moments, ids = (float(it or 1) for it in self._engine.rows(select)[0])
        return rows / moments, moments / ids
