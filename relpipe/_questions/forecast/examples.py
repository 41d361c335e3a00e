"""A forecast's examples as a table: which rows count at which cutoffs, and the outcome of each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, option
from relpipe._core.schema import Column, ColumnKind, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._io.source import SourceTable
from relpipe._paths.joins import joined_on, reached, value_names
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import NEVER, NO_TIME, Timing
from relpipe._questions.forecast.cutoffs import cutoffs_before, was_logged
from relpipe._questions.forecast.events import are_recorded_late
from relpipe._questions.forecast.flow import EventFlow, end_of_events
from relpipe._questions.forecast.outcome import Outcome
from relpipe._questions.forecast.terms import Terms
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.joining import Usage
from relpipe._schema.profiles import Profile, profiles
from relpipe._schema.schema_file import TableRules
from relpipe._schema.staging import StagedTable

MOST_EXAMPLES = 100_000  # to learn from. Past it, older cutoffs are left out, and then rows are sampled
_FEWEST_CUTOFFS, _MOST_CUTOFFS, _MOST_COUNTED = 8, 2000, 10_000_000
_ENOUGH_CUTOFFS, _MOST_OVERLAP, _SHORTEST_STEP = 12, 4, 7  # with fewer, windows overlap, at least so many days apart
_PRIME = 2**31 - 1

Window = tuple[datetime, datetime]


class ExampleNames(NamedTuple):
    """The names of the examples' table and columns, which differ from those of the source's tables and of the key."""

    table: str
    row: str
    key: tuple[str, ...]
    as_of: str
    label: str

    @classmethod
    def of(cls, table: str, key: tuple[str, ...]) -> "ExampleNames":
        row, as_of, label = distinct_names([*key, "row", "as_of", "label"])[len(key) :]
        return cls(table, row, key, as_of, label)


def with_examples(database: StagedDatabase, asked: str, names: ExampleNames, relation: Sql) -> StagedDatabase:
    """Return the database with the examples in `relation` as one more table, whose key leads to the table `asked`."""
    engine, own = database.engine, database.tables[asked].profiles
    types = engine.columns(relation)
    rows, made = engine.count(relation), {name: it for name, it in types.items() if name not in names.key}
    found = profiles(engine, relation, made, rows)
    found = {name: found.get(name) or own[name] for name in types}
    source = SourceTable(names.table, lambda *_: None, typed=True)
    table = StagedTable(
        source,
        TableRules(),
        rows,
        set(),
        found,
        primary_key=(names.row,),
        view=relation,
        is_derived=True,
    )
    kinds: dict[str, ColumnKind] = {name: "category" if it == "VARCHAR" else "number" for name, it in types.items()}
    kinds.update(dict.fromkeys([names.row, *names.key], "identifier"))
    kinds[names.as_of] = "date"
    columns = {name: Column(name, kind, "declared", "made by the forecast") for name, kind in kinds.items()}
    key = ForeignKey(names.table, names.key, asked, names.key, reason="made by the forecast")
    return replace(
        database,
        tables={**database.tables, names.table: table},
        columns={**database.columns, names.table: columns},
        keys={**database.keys, key: Usage(0, 1)},
    )


def no_examples(table: StagedTable, names: ExampleNames) -> Sql:
    """Return an empty relation with the examples' own columns, from which paths can be found before there are any."""
    return sql.text(
        "(select 0 as {row}, {key}, cast(null as timestamp) as {as_of} from {table} where false)",
        row=sql.name(names.row),
        key=sql.commas(map(sql.name, names.key)),
        as_of=sql.name(names.as_of),
        table=table.relation,
    )


def outcome_profile(database: StagedDatabase, outcome: Outcome, events: str) -> Profile:
    """Return the type of an outcome over the table `events`."""
    select = sql.text(
        "select {it} as value from {table} as events where false",
        it=outcome.expression,
        table=database.tables[events].relation,
    )
    with explained(f"{option('outcome')} cannot be computed", "Correct it."):
        kind = database.engine.columns(sql.subquery(select))["value"]
    return profiles(database.engine, sql.subquery(select), {"value": kind}, 0)["value"]


def label_value(database: StagedDatabase, outcome: Outcome, events: str) -> Sql:
    """Return the outcome as a number or as text. Numbers are rounded, so that 0.1 + 0.2 is the same label as 0.3."""
    profile = outcome_profile(database, outcome, events)
    kind, family = profile.type, profile.family
    if family in ("whole", "real"):
        number = sql.text("cast({it} as double)", it=outcome.expression)
        return sql.text("case when isfinite({it}) then round({it}, 8) end", it=number)
    if family not in ("boolean", "text") or kind.startswith(("INTERVAL", "TIME")):
        raise DataError(f"{option('outcome')} is of type {kind}. Make it true or false, a text or a number.")
    return sql.text("nullif(cast({it} as varchar), '')", it=outcome.expression)


@dataclass(frozen=True)
class ExampleMaker:
    """Makes the examples of a question, from a database that holds nothing from `at` on."""

    question: Terms
    at: datetime
    names: ExampleNames
    events: JoinPath
    outcome: Outcome
    timing: Timing
    views: Namespace
    other_events: Sequence[JoinPath] = ()  # which show since when a row exists, if its own events only end it

    def training_cutoffs(self, flow: EventFlow, end: datetime, most_examples: int) -> tuple[list[datetime], float]:
        """Return the cutoffs to learn from, the latest first, and the share of their rows to take."""
        within, rows = self.question.within, self.timing.database.tables[self.question.table].rows
        most = min(max(_MOST_COUNTED // max(rows, 1), _FEWEST_CUTOFFS), _MOST_CUTOFFS)
        cutoffs = cutoffs_before(flow, end, 1, most)
        overlap = min(math.ceil(_ENOUGH_CUTOFFS / len(cutoffs)), _MOST_OVERLAP, int(within.days // _SHORTEST_STEP))
        if overlap > 1 and rows * len(cutoffs) < most_examples:
            cutoffs = cutoffs_before(flow, end, overlap, most)
        select = sql.text("select cutoff, count(*) from ({it}) as eligible group by cutoff", it=self._eligible(cutoffs))
        sizes, total = dict(self.views.engine.rows(select)), 0
        for number in range(1, len(cutoffs) + 1):
            total += sizes.get(number, 0)
            if total >= most_examples and number >= _FEWEST_CUTOFFS:
                cutoffs = cutoffs[:number]
                break
        return cutoffs, min(most_examples / max(total, 1), 1.0)

    def create(self, cutoffs: Sequence[datetime], share: float, first_event: float, *, all_today: bool = True) -> Sql:
        """Create the examples at these cutoffs and at the forecast's own date, and return their table.

        A `share` of the rows is taken at each cutoff, and unless `all_today` at that date too.
        """
        within = self.question.within
        is_late = are_recorded_late(self.timing, self.events)
        outages = self.timing.outages_along(self.events.hops)
        # A label sums up what happened in its window, and an earlier label what was recorded in its.
        windows: dict[tuple[Window, bool], int] = {}
        wanted = []
        for number, cutoff in enumerate([self.at, *cutoffs]):
            for back in range(number == 0, self.question.earlier + 1):
                window = within.after(cutoff, -back), within.after(cutoff, 1 - back)
                if as_day(window[0]) >= math.floor(first_event) and was_logged(outages, *window):
                    window_number = windows.setdefault((window, is_late and back == 0), len(windows))
                    wanted.append((number, back, window_number, as_day(window[1])))
        events = []
        for as_happened in sorted({False, is_late}):
            its_windows = {number: window for (window, kind), number in windows.items() if kind == as_happened}
            events.append(self._in_windows(self._read_events(as_happened=as_happened), its_windows, within))
        draw = sql.text(
            "(cast(place as bigint) * 48271 % {prime} * 69621 + cast(cutoff as bigint) * 1327217885) % {prime}",
            prime=_PRIME,
        )
        chosen = sql.text(
            "select * from ({eligible}) as eligible where (cutoff = 0 and {all_today}) or {draw} < {bar}",
            all_today=all_today,
            eligible=self._eligible(cutoffs),
            draw=draw,
            bar=math.ceil(share * _PRIME),
        )
        dates = (
            sql.text("({at}, cast({it} as timestamp))", at=at, it=str(it)) for at, it in enumerate([self.at, *cutoffs])
        )
        select = self._examples(
            chosen,
            sql.values([(-1, -1, -1, 0.0), *wanted]),
            sql.union(events),
            sql.text("(values {it})", it=sql.commas(dates)),
        )
        with explained(f"{option('outcome')} cannot be computed", "Correct it."), log.working("Making examples"):
            return self.views.table("_examples", select)

    def on_any_day(self) -> Sql:
        """Return a SELECT of the rows to predict just after the last event, which it finds for itself when it runs."""
        within, today, active = self.question.within, sql.name("relpipe_today"), self.question.active

        def in_windows(events: Sql, windows: Sql) -> Sql:
            return sql.step("forecast/in_few_windows", events=events, windows=windows)

        each = _windows_before(today, within, self.question.earlier)
        windows = sql.text("(select * from {it} as windows where opens >= first_day)", it=each)
        cutoffs = sql.text("(select 0 as number, epoch(as_of) / 86400 as moment from {it})", it=today)
        recent = [in_windows(events, _windows_before(today, active, 1)) for events in self._activity] if active else []
        select = self._examples(
            self._eligible_at(cutoffs, recent),
            sql.text("(select cutoff, back, number, closes from {it} as windows)", it=windows),
            in_windows(self._read_events(), windows),
            sql.text("(select 0 as number, as_of from {it})", it=today),
        )
        end = end_of_events(self._events(), within)
        return sql.text("with {today} as ({end})\nselect * from ({it}) as examples", today=today, end=end, it=select)

    def _examples(self, chosen: Sql, windows: Sql, events: Sql, dates: Sql) -> Sql:
        names, within, database = self.names, self.question.within, self.timing.database
        read, backs = self.outcome.inputs, value_names(self.question.earlier + 1)
        own_id, own_window = map(sql.name, distinct_names([*read, "_id", "_window"])[len(read) :])
        earlier = [f"label {Duration(within.number * back, within.unit)} earlier" for back in range(1, len(backs))]
        labels = distinct_names([*names.key, names.label, *earlier])[len(names.key) :]
        return sql.step(
            "forecast/examples",
            chosen=chosen,
            windows=windows,
            events=events,
            id=own_id,
            window=own_window,
            columns=sql.joined(
                "",
                (
                    sql.text(", events.{it} as {name}", it=it, name=sql.name(name))
                    for it, name in zip(value_names(len(read)), read, strict=True)
                ),
            ),
            outcome=label_value(database, self.outcome, self.events.table),
            table=database.tables[self.events.table].relation,
            pivoted=sql.commas(
                sql.text("max(case when back = {at} then value end) as {it}", at=at, it=it)
                for at, it in enumerate(backs)
            ),
            entities=self._entities,
            dates=dates,
            row=sql.name(names.row),
            keys=sql.commas(sql.aliased(sql.name("entities", f"key_{at}"), it) for at, it in enumerate(names.key)),
            as_of=sql.name(names.as_of),
            labels=sql.commas(
                sql.aliased(sql.text("labels.{it}", it=it), name) for it, name in zip(backs, labels, strict=True)
            ),
        )

    def report(self, cutoffs: Sequence[datetime], share: float, known: int) -> None:
        """Say what is learned from."""
        sampled = f", a sample of {share:.2%} of them" * (share < 0.9)
        log.note(
            f"Forecasting at {spelled(self.at)}, from {known:,} examples at {len(cutoffs):,} earlier cutoffs "
            f"({spelled(cutoffs[-1])} to {spelled(cutoffs[0])}){sampled}."
        )

    def _events(self, values: Sequence[Sql] = (), *, as_happened: bool = False) -> Sql:
        return reached(self.timing.as_happened() if as_happened else self.timing, self.events.hops[1:], values)

    def _read_events(self, *, as_happened: bool = False) -> Sql:
        """Return the events with the columns that the outcome reads."""
        return self._events([sql.name(column) for column in self.outcome.inputs], as_happened=as_happened)

    @property
    def _activity(self) -> list[Sql]:
        """The events by each of their times. An active row has had one lately, and that is known."""
        if are_recorded_late(self.timing, self.events):
            return [self._events(), self._events(as_happened=True)]
        return [self._events()]

    @cached_property
    def _entities(self) -> Sql:
        table, keys = self.question.table, [sql.name(f"key_{at}") for at in range(len(self.names.key))]
        select = sql.step(
            "forecast/entities",
            keys=sql.commas(sql.aliased(sql.name(it), f"key_{at}") for at, it in enumerate(self.names.key)),
            order=sql.commas(keys),
            id=joined_on(self.timing.database, self.events.hops[1])[0],
            time=self.timing.of_target(table),
            table=self.timing.database.tables[table].relation,
            events=self._events(),
            **self._lifetime(),
        )
        return self.views.table("_entities", select)

    def _lifetime(self) -> dict[str, Sql]:
        """Return the parts of entities.sql that say when a row without a time begins, and when any row ends."""
        first_event = sql.name("firsts", "moment")
        if not self.question.ends_row:
            return {"since": first_event, "until": NO_TIME, "other_events": sql.text("")}
        if not self.other_events:
            return {"since": sql.literal(-NEVER), "until": first_event, "other_events": sql.text("")}
        join = (
            "left join (select id, min(moment) as moment from ({events}) as events group by id) as others "
            "on others.id = own.id"
        )
        events = sql.union(reached(self.timing, path.hops[1:], []) for path in self.other_events)
        since = sql.name("others", "moment")
        return {"since": since, "until": first_event, "other_events": sql.text(join, events=events)}

    def _eligible(self, cutoffs: Sequence[datetime]) -> Sql:
        dates = [self.at, *cutoffs]
        recent = []
        if length := self.question.active:
            windows = {number: (length.after(date, -1), date) for number, date in enumerate(dates)}
            recent = [self._in_windows(events, windows, length) for events in self._activity]
        return self._eligible_at(sql.values((number, as_day(date)) for number, date in enumerate(dates)), recent)

    def _eligible_at(self, cutoffs: Sql, recent: Sequence[Sql]) -> Sql:
        join = "semi join ({events}) as {name} on {name}.id = entities.id and {name}.window_number = cutoffs.number"
        joins = (
            sql.text(join, events=events, name=sql.name(f"recent_{number}")) for number, events in enumerate(recent)
        )
        return sql.step("forecast/eligible", entities=self._entities, cutoffs=cutoffs, active=sql.joined("\n", joins))

    @staticmethod
    def _in_windows(events: Sql, windows: Mapping[int, Window], length: Duration) -> Sql:
        size = float(length.days)
        ends = {number: tuple(map(as_day, window)) for number, window in windows.items()}
        rows = [
            (number, bin_number, opens, closes)
            for number, (opens, closes) in ends.items()
            for bin_number in range(math.floor(opens / size), math.floor(closes / size) + 1)
        ]
        return sql.step("forecast/in_windows", events=events, windows=sql.values([(-1, 0, 0.0, 0.0), *rows]), bin=size)


def _windows_before(today: Sql, length: Duration, count: int) -> Sql:
    """Return the windows of one length that lead up to `today`, which is read once, numbered from 0 backwards."""
    backs = range(1, max(count, 1) + 1)

    def cases(less: int) -> Sql:
        case = "when {back} then epoch(as_of - {it}) / 86400"
        return sql.joined(" ", (sql.text(case, back=back, it=_interval(length, back - less)) for back in backs))

    listed = sql.values([back] for back in backs)
    return sql.subquery(
        sql.step("forecast/windows_before", today=today, backs=listed, count=count, opens=cases(0), closes=cases(1))
    )


def _interval(length: Duration, times: int) -> Sql:
    if length.months:
        return sql.text("interval {it} month", it=str(length.months * times))
    return sql.text("interval {it} hour", it=str(round(24 * length.days) * times))
