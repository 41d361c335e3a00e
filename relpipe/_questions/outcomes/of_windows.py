"""The outcomes of a forecast's windows that have ended."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from relpipe._core import log
from relpipe._core.durations import Duration, as_day, spelled
from relpipe._core.names import distinct_names, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on, reached
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import Timing
from relpipe._questions.examples import keys_as_written
from relpipe._questions.forecast.cutoffs import was_logged
from relpipe._questions.forecast.ending import RegularTimes
from relpipe._questions.forecast.events import delay_of_outcome
from relpipe._questions.forecast.example_table import Labels
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.outcome import Outcome
from relpipe._questions.forecast.row_filter import RowFilter
from relpipe._questions.forecast.windows import Window, in_windows, outcomes_of
from relpipe._questions.outcomes import Outcomes, PastRows, of_another_question, same_key

OUTCOMES_SCHEMA = "_outcomes"  # for the tables that finding them takes


@dataclass
class WindowOutcomes(Outcomes):
    """The events of the rows of one table, as far as they go today."""

    name: str
    fingerprint: str | None
    timing: Timing
    events: JoinPath
    outcome: Outcome
    within: Duration
    flow: EventFlow
    end: datetime  # from which a forecast would start today
    where: RowFilter | None = None
    has_cutoffs = True
    arrive_by_rule = True

    def __post_init__(self) -> None:
        database = self.timing.database
        self.engine: Engine = database.engine
        self._asked = database.tables[self.events.hops[0].far[0]]
        regular = RegularTimes.of(self.timing, self.events, self.flow)
        complete_until = max(self.end, regular.after(regular.last)) if regular else self.end
        with log.recorded([], silent=True):
            self._known_until = complete_until - delay_of_outcome(self.timing, self.events, self.outcome)

    def key_in(self, header: Sequence[str]) -> Sequence[str]:
        return self._asked.primary_key

    def joined_to(self, past: PastRows, key: Sequence[str]) -> Sql:
        dates = self.engine.frame(sql.text("select distinct as_of, start from {past}", past=past.relation))
        is_of_series = self._asked.is_derived or bool(dates["start"].notna().any())
        labels = Labels.of(self.timing.database, self.outcome, self.events.table, sums_are_zero=is_of_series)
        if labels.is_class != (past.kind.objective == "classes"):
            one_label = "a class" if labels.is_class else "a number"
            raise of_another_question(f"each is {past.kind.one_label}, and {option('outcome')} is {one_label}")
        for sentence in filter(None, [self.flow.on_strays, self.flow.thinning()]):
            log.warn(sentence)

        numbers: dict[Window, int] = {}
        listed = [
            (str(as_of), str(start) if start else None, as_day(as_of), numbers.setdefault(window, len(numbers)))
            for as_of, start, window in self._ended_windows(dates)
        ]
        values = [sql.name(column) for column in self.outcome.inputs]
        events = reached(self.timing.as_happened(), self.events.hops[1:], values)
        events = in_windows(events, {number: window for window, number in numbers.items()}, self.within)
        rows = self._rows()
        table = self.timing.database.tables[self.events.table].relation
        return sql.step(
            "scores/with_outcomes",
            past=past.relation,
            rows=rows,
            on=same_key(self.engine, past.relation, rows, len(key)),
            own_keys=sql.commas(sql.name(f"key_{number}") for number in range(len(key))),
            windows=sql.values([("1970-01-01", "1970-01-01", 0.0, -1), *listed]),
            outcomes=outcomes_of(self.outcome, events, sql.aliased(labels.exact, "value"), sql.subquery(rows)),
            nothing=sql.text(
                "select {it} as value from {table} as events where false", it=labels.of_no_events, table=table
            ),
            is_met=self.where.condition(self.timing, self._asked.name) if self.where else sql.literal(True),
            are_made_of_events=self._asked.is_derived,
        )

    def why_nothing_is_known(self) -> str:
        return (
            f"no window of {self.within} lies wholly within the events of {quoted(self.events.table)}, which are "
            f"complete until {spelled(self._known_until)}"
        )

    def _ended_windows(self, dates: pd.DataFrame) -> Iterator[tuple[datetime, datetime | None, Window]]:
        """Yield each `as_of` and `start` whose window has ended, and was covered by the log of the events."""
        for cutoff, opening in zip(dates["as_of"], dates["start"], strict=True):
            as_of = cutoff.to_pydatetime()
            start = None if pd.isna(opening) else opening.to_pydatetime()
            step = self._step(as_of, start) if start else 0
            opens, closes = self.within.after(as_of, step), self.within.after(as_of, step + 1)
            is_covered = as_day(opens) >= math.floor(self.flow.start) and closes <= self._known_until
            if is_covered and was_logged(self.flow.outages, opens, closes):
                yield as_of, start, (opens, closes)

    def _step(self, as_of: datetime, start: datetime) -> int:
        """Return how many windows lie between a cutoff and the start of one of its steps."""
        if self.within.months:
            step = (12 * (start.year - as_of.year) + start.month - as_of.month) // self.within.months
        else:
            step = round((as_day(start) - as_day(as_of)) / self.within.days)
        if step < 0 or self.within.after(as_of, step) != start:
            raise of_another_question(f"no window of {self.within} from {spelled(as_of)} starts on {spelled(start)}")
        return step

    def _rows(self) -> Sql:
        """Return a SELECT of each row's key, of the `id` by which its events name it, and of what a filter reads."""
        table, database = self._asked, self.timing.database
        written = keys_as_written(database, table)
        names = distinct_names([*table.profiles, *(f"_key_{number}" for number in range(len(written)))])
        names = names[len(table.profiles) :]
        values = [sql.aliased(sql.name(name), f"key_{number}") for number, name in enumerate(names)]
        values.append(sql.aliased(joined_on(database, self.events.hops[1])[0], "id"))
        values += self.where.inputs(self.timing, table.name) if self.where else []
        return sql.text(
            "select {values} from (select typed.*, {keys} from {table}) as own",
            values=sql.commas(values),
            keys=sql.commas(map(sql.aliased, written, names)),
            table=table.with_written,
        )
