"""A forecast's examples as a table: which rows count at which cutoffs, and the outcome of each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, spelled
from relpipe._core.names import counted, option
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on, reached, value_names
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import NEVER, NO_TIME, Timing
from relpipe._questions.forecast.cutoffs import Cutoffs, Draw, choose_cutoffs, was_logged
from relpipe._questions.forecast.events import are_recorded_late
from relpipe._questions.forecast.example_table import ExampleNames, Labels
from relpipe._questions.forecast.flow import EventFlow, end_of_events
from relpipe._questions.forecast.outcome import Outcome
from relpipe._questions.forecast.series.columns import ColumnMaker
from relpipe._questions.forecast.series.cycles import windows_in
from relpipe._questions.forecast.series.fetching import SeriesSource, StoredSeries
from relpipe._questions.forecast.series.naming import SMOOTHED, STEP, columns_of
from relpipe._questions.forecast.terms import Terms
from relpipe._questions.forecast.windows import Window, in_windows, outcomes_of, windows_before
from relpipe._schema.database import StagedDatabase

_MOSTLY_EXPLAINED = 0.8  # of the variance


class MadeExamples(NamedTuple):
    """The examples of a forecast."""

    relation: Sql
    series: StoredSeries | None  # of the windows up to its date, if its examples have columns from those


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
    whole: StagedDatabase  # in which only the plans are read
    other_events: Sequence[JoinPath] = ()  # which show since when a row exists, if its own events only end it

    @property
    def earlier_labels(self) -> list[str]:
        """The columns that hold the labels of the windows before the cutoff, the latest first."""
        within = self.question.within
        lengths = (Duration(within.number * back, within.unit) for back in range(1, self.question.earlier + 1))
        return [self.names.column(f"label {length} earlier") for length in lengths]

    @cached_property
    def series_source(self) -> SeriesSource:
        terms, database = self.question, self.timing.database
        return SeriesSource(
            self.views,
            database,
            self.whole,
            terms.table,
            as_day(self.at),
            self._entities,
            self.timing.of(terms.table).lead,
            self._outcomes_in,
            self._of_no_events,
            self._labels.is_class,
            self._labels.followed is not None,
            self.timing.outages_along(self.events.hops),
            terms.smoothing.groupings if terms.smoothing else (),
            terms.plans,
        )

    def count_today(self) -> int:
        """Return how many rows there are to predict."""
        return self.views.engine.count(sql.subquery(self._eligible({0: self.at})))

    def training_cutoffs(self, flow: EventFlow, end: datetime, most_examples: int) -> tuple[Cutoffs, Draw]:
        """Return the cutoffs to learn from, and how many of their examples to take."""
        terms = self.question

        def sizes(cutoffs: Cutoffs) -> dict[int, int]:
            select = "select cutoff, count(*) from ({eligible}) as eligible group by cutoff"
            return dict(self.views.engine.rows(sql.text(select, eligible=self._eligible(self._dates(cutoffs)))))

        seasons = terms.smoothing.seasons if terms.smoothing else ()
        cycle = max((windows_in(name, terms.within) for name in seasons), default=0)
        rows = self.timing.database.tables[terms.table].rows
        outages = self.timing.outages_along(self.events.hops)
        return choose_cutoffs(
            flow, outages, end, sizes, rows=rows, steps=terms.steps or 1, cycle=cycle, most_examples=most_examples
        )

    def create(self, cutoffs: Cutoffs, draw: Draw, first_event: float, *, all_today: bool = True) -> MadeExamples:
        """Create the examples at these cutoffs and at the forecast's own date.

        Some are drawn at each cutoff, and unless `all_today` at that date too.
        """
        within, steps = self.question.within, self.question.steps or 1
        is_late = are_recorded_late(self.timing, self.events)
        outages = self.timing.outages_along(self.events.hops)
        # A label sums up what happened in its window, and an earlier label what was recorded in its.
        windows: dict[tuple[Window, bool], int] = {}
        wanted = []
        for number, cutoff in self._dates(cutoffs).items():
            for back in range(number == 0, self.question.earlier + 1):
                window = within.after(cutoff, -back), within.after(cutoff, 1 - back)
                if as_day(window[0]) >= math.floor(first_event) and was_logged(outages, *window):
                    window_number = windows.setdefault((window, is_late and back == 0), len(windows))
                    wanted.append((number, back, window_number, as_day(window[1])))
        events = []
        for as_happened in sorted({False, is_late}):
            its_windows = {number: window for (window, kind), number in windows.items() if kind == as_happened}
            events.append(in_windows(self._read_events(as_happened=as_happened), its_windows, within))
        eligible = sql.text(
            "select * from ({eligible}) as eligible where (cutoff = 0 and {all_today}) or {is_drawn}",
            all_today=all_today,
            eligible=self._eligible(self._dates(cutoffs)),
            is_drawn=draw.of_rows,
        )
        select = sql.step(
            "forecast/steps",
            eligible=eligible,
            steps=sql.values([step] for step in range(steps)),
            overlap=cutoffs.overlap,
            is_drawn=draw.of_steps,
            targets=sql.values([number] for number in cutoffs.dates or [1]),
        )
        dates = self._dates(cutoffs) | {-step: within.after(self.at, step) for step in range(steps)}
        listed = (
            sql.text("({number}, cast({date} as timestamp))", number=number, date=str(date))
            for number, date in dates.items()
        )
        with explained(f"{option('outcome')} cannot be computed", "Correct it."), log.working("Making examples"):
            chosen = self.views.table("_chosen", select)
            series = None
            if columns_of(self.question):
                series = ColumnMaker(self.series_source, self.question, chosen, first_event).create(cutoffs)
            select = self._examples(
                sql.select_all(chosen),
                sql.values([(-1, -1, -1, 0.0), *wanted]),
                sql.union(events),
                sql.text("(values {dates})", dates=sql.commas(listed)),
                (series.relation, series.values) if series else None,
            )
            relation = self.views.table("_examples", select)
        self.views.drop("_series_block")
        return MadeExamples(relation, series.today if series else None)

    def is_explained_by_smoothing(self, examples: MadeExamples) -> bool:
        """Return whether the smoothed forecasts explain most of the variance of labels that are numbers."""
        if not self.question.smoothing or self.series_source.is_class:
            return False
        select = sql.text(
            "select avg(power({label} - {smoothed}, 2)), var_pop({label}) from {examples} where {smoothed} is not null",
            label=sql.name(self.names.label),
            smoothed=sql.name(self.names.column(SMOOTHED)),
            examples=examples.relation,
        )
        [(unexplained, variance)] = self.views.engine.rows(select)
        return bool(variance and unexplained <= (1 - _MOSTLY_EXPLAINED) * variance)

    def on_any_day(self) -> Sql:
        """Return a SELECT of the rows to predict just after the last event, which it finds for itself when it runs."""
        within, today, active = self.question.within, sql.name("relpipe_today"), self.question.active

        def in_few_windows(events: Sql, windows: Sql) -> Sql:
            return sql.step("forecast/in_few_windows", events=events, windows=windows)

        each = windows_before(today, within, self.question.earlier)
        windows = sql.text("(select * from {it} as windows where opens >= first_day)", it=each)
        cutoffs = sql.text("(select 0 as number, epoch(as_of) / 86400 as moment from {it})", it=today)
        recent = (
            [in_few_windows(events, windows_before(today, active, 1)) for events in self._activity] if active else []
        )
        select = self._examples(
            sql.text("select *, 0 as step, 0 as target from ({it}) as eligible", it=self._eligible_at(cutoffs, recent)),
            sql.text("(select cutoff, back, number, closes from {it} as windows)", it=windows),
            in_few_windows(self._read_events(), windows),
            sql.text("(select 0 as number, as_of from {it})", it=today),
            None,
        )
        end = end_of_events(self._events(), within)
        return sql.text("with {today} as ({end})\nselect * from ({it}) as examples", today=today, end=end, it=select)

    def _examples(
        self, chosen: Sql, windows: Sql, events: Sql, dates: Sql, series: tuple[Sql, Mapping[str, Sql]] | None
    ) -> Sql:
        names = self.names
        backs = value_names(self.question.earlier + 1)
        columns = {name: sql.name("entities", f"key_{number}") for number, name in enumerate(names.key)}
        columns[names.as_of] = sql.name("dates", "as_of")
        joins = []
        if self.question.steps:
            columns |= {names.start: sql.name("starts", "as_of"), names.column(STEP): sql.text("chosen.step + 1")}
            joins.append(
                sql.text("join {dates} as starts (number, as_of) on starts.number = chosen.target", dates=dates)
            )
        for name, value in zip([names.label, *self.earlier_labels], backs, strict=True):
            columns[name] = sql.text("labels.{value}", value=value)
        if series:
            columns |= {names.column(name): value for name, value in series[1].items()}
            same_example = "series.place = chosen.place and series.cutoff = chosen.cutoff and series.step = chosen.step"
            joins.append(sql.joined(" ", [sql.text("join {it} as series on", it=series[0]), sql.text(same_example)]))
        label = sql.aliased(self._labels.exact, "value")
        return sql.step(
            "forecast/examples",
            chosen=chosen,
            backs=sql.values([back] for back in range(len(backs))),
            windows=windows,
            outcomes=outcomes_of(self.outcome, events, label, sql.name("wanted"), by_window=True),
            nothing=self._of_no_events,
            pivoted=sql.commas(
                sql.text("max(case when back = {at} then value end) as {it}", at=at, it=it)
                for at, it in enumerate(backs)
            ),
            entities=self._entities,
            dates=dates,
            row=sql.name(names.row),
            columns=sql.commas(sql.aliased(value, name) for name, value in columns.items()),
            further=sql.joined("\n", joins),
        )

    def _outcomes_in(self, windows: Mapping[int, Window], rows: Sql) -> Sql:
        """Return a SELECT of the outcomes that some rows were known to have in some windows."""
        values = _with_followed(self._labels.quick, self._labels.followed)
        events = in_windows(self._read_events(), windows, self.question.within)
        return outcomes_of(self.outcome, events, values, rows)

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(
            self.timing.database, self.outcome, self.events.table, sums_are_zero=self.question.is_of_series
        )

    @property
    def _of_no_events(self) -> Sql:
        values = _with_followed(self._labels.of_no_events, self._labels.followed_of_no_events)
        table = self.timing.database.tables[self.events.table].relation
        return sql.text("select {values} from {table} as events where false", values=values, table=table)

    def _dates(self, cutoffs: Cutoffs) -> dict[int, datetime]:
        return {0: self.at, **cutoffs.dates}

    def report(self, cutoffs: Cutoffs, draw: Draw, known: int) -> None:
        """Say what is learned from."""
        dates = list(cutoffs.dates.values())
        steps = f" {counted(self.question.steps, 'step')}" if self.question.steps else ""
        sampled = f", a sample of {draw.share:.2%} of them" * (draw.share < 0.9)
        log.note(
            f"Forecasting{steps} at {spelled(self.at)}, from {known:,} examples at {len(dates):,} earlier cutoffs "
            f"({spelled(dates[-1])} to {spelled(dates[0])}){sampled}."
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
        values = [sql.aliased(sql.name(it), f"key_{at}") for at, it in enumerate(self.names.key)]
        values += self.question.where.inputs(self.timing, table) if self.question.where else []
        select = sql.step(
            "forecast/entities",
            values=sql.commas(values),
            order=sql.commas(keys),
            id=joined_on(self.timing.database, self.events.hops[1])[0],
            time=self.timing.of_target(table),
            table=self.timing.database.tables[table].relation,
            events=self._events(),
            **self._lifetime(),
        )
        return self.views["_entities"] if "_entities" in self.views.made else self.views.table("_entities", select)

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

    def _eligible(self, dates: Mapping[int, datetime]) -> Sql:
        recent = []
        if length := self.question.active:
            windows = {number: (length.after(date, -1), date) for number, date in dates.items()}
            recent = [in_windows(events, windows, length) for events in self._activity]
        return self._eligible_at(sql.values((number, as_day(date)) for number, date in dates.items()), recent)

    def _eligible_at(self, cutoffs: Sql, recent: Sequence[Sql]) -> Sql:
        join = "semi join ({events}) as {name} on {name}.id = entities.id and {name}.window_number = cutoffs.number"
        joins = (
            sql.text(join, events=events, name=sql.name(f"recent_{number}")) for number, events in enumerate(recent)
        )
        return sql.step(
            "forecast/eligible",
            entities=self._entities,
            cutoffs=cutoffs,
            active=sql.joined("\n", joins),
            is_met=self._is_met,
        )

    @cached_property
    def _is_met(self) -> Sql:
        where = self.question.where
        return where.condition(self.timing, self.question.table) if where else sql.literal(True)

    def check_filter(self) -> None:
        """Raise if no row meets the filter at the forecast's date."""
        if not (where := self.question.where):
            return
        today = self._eligible_at(sql.values([(0, as_day(self.at))]), [])
        with explained(f"{option('where')} cannot be computed", "Correct it."):
            if not self.views.engine.count(sql.subquery(today)):
                raise where.unmet(self.timing, self.question.table, self.at)


def _with_followed(label: Sql, followed: Sql | None) -> Sql:
    """Return a select list of a label as `value`, and of any number that it is made from."""
    return sql.commas([sql.aliased(label, "value"), *([sql.aliased(followed, "followed")] if followed else [])])
