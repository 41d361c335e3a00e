"""The SQL of one series: a row for each target row and span, and a column s0, s1, ... for each statistic."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import LiteralString

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.history.series import Function, Series, Statistic
from relpipe._paths.joins import joined_on, reached, value_names
from relpipe._paths.paths import Hop
from relpipe._questions.task import Task

_STEPS = 1e6  # to a unit. Values are rounded to these, so that their sums are exact
# Over the columns of `spanned` in history/spans.sql. {n} counts a span's rows, and {all_n} all rows so far.
_OF_TIMES: dict[Function, LiteralString] = {
    "count": "{n}",
    "moments": "moments",
    "since_last": "cutoff - latest",
    "since_first": "cutoff - earliest",
    "mean_gap": "case when gaps > 0 then (latest - gaps_from) / gaps end",
    "overdue": "case when gaps > 0 then (cutoff - latest) * gaps / (latest - gaps_from) end",
    "trend": "{n} - {all_n} * length / nullif(greatest(cutoff - earliest, length), 0)",
}
_OF_VALUES: dict[Function, LiteralString] = {
    "sum": "{total} / {steps}",
    "avg": "{total} / nullif({filled}, 0) / {steps}",
    "delay": "{total} / nullif({filled}, 0) / {steps}",
    "age": "cutoff - {total} / nullif({filled}, 0) / {steps}",
    "trend": "({total} / nullif({filled}, 0) - {all_total} / nullif({all_filled}, 0)) / {steps}",
    "null_share": "({n} - {filled}) / nullif({n}, 0)",
    "share": "{total} / nullif({n}, 0)",
}


def statistic_name(at: int) -> Sql:
    """Return the name of the column of a series' statistic."""
    return sql.name(f"s{at}")


def select_series(task: Task, series: Series, rows: Sql, batch: tuple[int, int] | None = None) -> Sql:
    """Return the statistics for the target rows in the relation `rows`, or for one of so many batches of them."""
    hops = series.path.hops
    if series.lead == len(hops):
        return _ages(task, series, rows)
    lead, beyond = _without_needless_parent(hops[: series.lead], hops[series.lead :])
    leads = _leads(task, lead, beyond[0], rows, latest=series.latest)
    if batch:
        leads = sql.text(
            "select * from ({it}) as leads where hash(id) % {of} = {at}", it=leads, at=batch[0], of=batch[1]
        )
    totals = _Totals(task, series)
    statistics = [sql.text("cast({it} as double)", it=totals.formula(it)) for it in series.statistics]
    names = value_names(len(totals.values))
    events = reached(task.timing, beyond, totals.values, series.date)
    if series.until:
        undone = [sql.text("-({it})", it=it) for it in totals.values]
        events = sql.union([events, reached(task.timing, beyond, undone, series.until)])
    moment = sql.name("moment")
    if (logged := task.timing.logged_time(beyond, moment)) != moment:
        leads = sql.text('select "row", id, {logged} as moment from ({leads}) as leads', logged=logged, leads=leads)
        select = "select id, {logged} as moment, {values} from ({events}) as events"
        events = sql.text(select, logged=logged, values=sql.commas(names), events=events)

    def each(template: LiteralString, of_latest: LiteralString | None = None) -> Sql:
        """Fill a template for each value, or `of_latest` for a value of which the highest counts and not the sum."""
        return sql.commas(
            sql.text(
                of_latest if of_latest and number in totals.latest else template, v=name, all=sql.name(f"all_{number}")
            )
            for number, name in enumerate(names)
        )

    select = sql.step(
        "history/spans",
        leads=leads,
        spans=sql.values((at, span.events, float(span.length)) for at, span in enumerate(series.spans)),
        events=events,
        sums=each("cast(coalesce(sum({v}), 0) as double) as {v}", "max({v}) as {v}"),
        zeros=each("0", "null"),
        running=each("sum({v}) over so_far as {v}", "max({v}) over so_far as {v}"),
        totals=each("{v}"),
        differences=each("ends.{v} - coalesce(starts.{v}, 0) as {v}, ends.{v} as {all}"),
        statistics=_named(statistics),
    )
    if not series.is_linked:
        return select
    means = [
        sql.text("avg(round({it} * {steps})) / {steps}", it=statistic_name(at), steps=_STEPS)
        for at in range(len(statistics))
    ]
    averaged = 'select "row", span, {means} from ({select}) as by_lead group by "row", span'
    return sql.text(averaged, means=_named(means), select=select)


def _named(statistics: Sequence[Sql]) -> Sql:
    return sql.commas(sql.text("{it} as {name}", it=it, name=statistic_name(at)) for at, it in enumerate(statistics))


def _without_needless_parent(lead: Sequence[Hop], beyond: Sequence[Hop]) -> tuple[Sequence[Hop], Sequence[Hop]]:
    """Join two children of one parent to each other, since the key that they share says all that the parent would."""
    if not lead or not lead[-1].forward or lead[-1].far != beyond[0].near:
        return lead, beyond
    if not lead[-1].key._is_plain or lead[-1].key.match != beyond[0].key.match:
        return lead, beyond
    return lead[:-1], [replace(beyond[0], start=lead[-1].near), *beyond[1:]]


def _starts(task: Task, hop: Hop, rows: Sql) -> Sql:
    """Return a SELECT of each row, its key across a first hop, and its time."""
    return sql.text(
        'select {row} as "row", {key} as id, {time} as moment from {rows} as own',
        row=sql.name(task.rows.id_column),
        key=joined_on(task.database, hop)[0],
        time=task.timing.of_target(task.target.table.name),
        rows=rows,
    )


def _leads(task: Task, lead: Sequence[Hop], onward: Hop, rows: Sql, *, latest: bool) -> Sql:
    """Return a SELECT of each row, the key of each of its leads across the hop `onward`, and the row's time."""
    if not lead:
        return _starts(task, onward, rows)
    many = next((at for at, hop in enumerate(lead) if hop.many), 0)
    before, rest = _without_needless_parent(lead[:many], lead[many:])
    key, known_from = joined_on(task.database, onward)[0], task.timing.known_from(onward.near[0], onward.near[1][0])
    parts = {
        "near": _leads(task, before, rest[0], rows, latest=False),
        "far": reached(task.timing, rest, [key], known_from),
    }
    return sql.step("history/latest_leads", **parts) if latest else sql.step("history/leads", **parts)


def _ages(task: Task, series: Series, rows: Sql) -> Sql:
    days = [task.timing.day(series.path.table, str(it.column)) for it in series.statistics]
    ages = [
        sql.text("case when {day} < near.moment then near.moment - {day} end", day=it) for it in value_names(len(days))
    ]
    hops = series.path.hops
    return sql.step(
        "history/ages", near=_starts(task, hops[0], rows), far=reached(task.timing, hops, days), ages=_named(ages)
    )


class _Totals:
    """Collects the values of which the statistics need running totals. The first one counts the rows."""

    def __init__(self, task: Task, series: Series) -> None:
        self._task, self._table = task, task.database.tables[series.path.table]
        self._hops = series.path.hops[series.lead :]
        self.values: list[Sql] = [sql.literal(1)]
        self.latest: set[int] = set()  # the positions of the dates, of which the latest so far is kept

    def formula(self, statistic: Statistic) -> Sql:
        """Return the SQL of a statistic over the totals."""
        counts = self._total("n", self.values[0])
        if statistic.column is None:
            return sql.text(_OF_TIMES[statistic.function], **counts)
        if statistic.function == "since_last":
            timing = self._task.timing
            self.latest.add(len(self.values))
            self.values.append(timing.logged_time(self._hops, timing.day(self._table.name, statistic.column)))
            return sql.text("cutoff - {latest}", latest=sql.name(f"all_{len(self.values) - 1}"))
        value, steps, is_full = self._value(statistic)
        parts = counts.copy()
        if statistic.function != "null_share":
            rounded = value if steps == 1 else sql.text("round({it} * {steps})", it=value, steps=steps)
            parts |= self._total("total", rounded)
        if statistic.function not in ("share", "sum"):
            filled = sql.text("case when {it} is null then 0 else 1 end", it=value)
            parts |= self._total("filled", self.values[0] if is_full else filled)
        return sql.text(_OF_VALUES[statistic.function], steps=steps, **parts)

    def _total(self, name: str, value: Sql) -> dict[str, Sql]:
        self.values += [value] * (value not in self.values)
        at = self.values.index(value)
        return {name: sql.name(f"v{at}"), f"all_{name}": sql.name(f"all_{at}")}

    def _value(self, statistic: Statistic) -> tuple[Sql, float, bool]:
        """Return the SQL of a statistic's value in one row, the steps to its unit, and whether no row lacks it."""
        table, timing, name = self._table, self._task.timing, str(statistic.column)
        if name not in table.profiles:
            assert self._task.question.events
            return self._task.question.events.terms[name], _STEPS, False
        profile, column = table.profiles[name], sql.name(name)
        if statistic.function == "share":
            test = "case when {it} = {category} then 1 else 0 end"
            return sql.text(test, it=profile.as_text(column), category=statistic.category), 1.0, True
        if statistic.function == "null_share":
            return column, 1.0, False
        if statistic.function in ("age", "delay"):
            since = timing.of_target(table.name) if statistic.function == "delay" else 0
            day = timing.day(table.name, name)
            if statistic.function == "age":  # it is taken from the cutoff, and so must be on the same clock
                day = timing.logged_time(self._hops, day)
            return sql.text("({day} - {since})", day=day, since=since), 86400.0, False
        largest = max(abs(profile.low), abs(profile.high))
        steps = _STEPS / 10.0 ** min(max(math.floor(math.log10(largest or 1)), -200), 0)
        is_whole = profile.family in ("whole", "boolean")
        return (
            profile.as_number(column),
            1.0 if is_whole else steps,
            profile.filled == table.rows and "INT" in profile.type,
        )
