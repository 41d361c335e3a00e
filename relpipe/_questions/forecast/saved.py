"""A forecast as a model file keeps it, and how it is put to today's tables."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.durations import as_day, from_day, spelled
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import JoinPath, Paths
from relpipe._paths.timing import Timing
from relpipe._questions.checks import check_keys
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.cutoffs import Cutoffs, Draw, check_steps
from relpipe._questions.forecast.ending import after_last_row, awaited_period, default_date, last_outcome
from relpipe._questions.forecast.example_table import ExampleNames, no_examples, with_examples
from relpipe._questions.forecast.examples import ExampleMaker
from relpipe._questions.forecast.flow import EventFlow
from relpipe._questions.forecast.outcome import Outcome, read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.plans.finding import unreached_windows
from relpipe._questions.forecast.question import forecast_task
from relpipe._questions.forecast.reading import key_of
from relpipe._questions.forecast.terms import Terms
from relpipe._questions.outcomes import Outcomes
from relpipe._questions.outcomes.of_windows import OUTCOMES_SCHEMA, WindowOutcomes
from relpipe._questions.task import SavedQuestion, SavedTask, Task
from relpipe._schema.database import StagedDatabase


class _SavedEvents(NamedTuple):
    """A model's events in today's tables."""

    staged: StagedDatabase  # without the tables that the forecast adds
    names: ExampleNames
    timing: Timing
    events: JoinPath
    outcome: Outcome
    until: float  # the time of the last event that has an outcome
    flow: EventFlow
    end: datetime  # from which a forecast starts by default


@dataclass(frozen=True)
class SavedForecast(Terms, SavedQuestion):
    """A forecast's question, as a model file keeps it."""

    @property
    def source_table(self) -> str:
        return self.distinct.table if self.distinct else self.table

    def _with_rows(
        self, database: StagedDatabase, paths: Paths, views: Namespace
    ) -> tuple[StagedDatabase, ExampleNames]:
        """Return the database with the rows that are asked about, and with a table of no examples."""
        if self.distinct:
            database = self.distinct.added_to(database, views, paths.keys)
        table = database.tables[self.table]
        names = ExampleNames.of(paths.indirect[0].table, key_of(database, table))
        return with_examples(database, self.table, names, no_examples(table, names)), names

    def _read_today(self, saved: SavedTask, views: Namespace) -> _SavedEvents:
        staged = saved.timing.database
        is_ending = bool(self.event_date and self.event_date.ending)
        if self.event_date and is_ending:
            staged = self.event_date.applied_to(staged, views)
        source, names = self._with_rows(staged, saved.paths, views)
        timing = replace(saved.timing, database=source)
        check_keys(source, saved.paths)
        events = next(path for path in saved.paths.indirect if path.name == self.events)
        outcome = read_outcome(self.outcome, source.tables[events.table], source.engine)
        until = last_outcome(timing, events, outcome, self.within)
        flow = about_events.flow_of(timing, events, self.within, None, until)
        end = default_date(timing, saved.paths, events, flow, self.plans) if self.is_of_series else flow.end
        end = after_last_row(timing, events, flow, end) if is_ending else end
        return _SavedEvents(staged, names, timing, events, outcome, until, flow, end)

    def outcomes_for_model(self, saved: SavedTask, options: TaskOptions) -> Outcomes:
        today = self._read_today(saved, Namespace(saved.timing.database.engine, OUTCOMES_SCHEMA))
        return WindowOutcomes(
            self.name, self.fingerprint, today.timing, today.events, today.outcome, self.within, today.flow, today.end
        )

    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        """Only the rows to predict are made."""
        views = Namespace(saved.timing.database.engine, f"{self.source_table}_forecast")
        staged, names, timing, events, outcome, until, whole, end = self._read_today(saved, views)
        source = timing.database
        at = options.at or end
        check_steps(at, self.within, self.steps or 1)
        timeless = [(self.table, column) for column in self.where.timeless] if self.where else []
        past = as_it_was(timing, as_day(at), views, keep_kinds=True, timeless=timeless)
        flow = whole
        if past is not source:
            flow = about_events.flow_of(replace(timing, database=past), events, self.within, at, until)
            if self.distinct:
                past, _ = self._with_rows(self.distinct.removed_from(past, staged), saved.paths, views)
            timing = replace(timing, database=past)
        awaited = awaited_period(timing, events, flow, at)
        if not awaited and (silence := flow.silence(at)):
            raise QualityError(silence)
        timing = about_events.awaiting(timing, events, awaited)
        if as_day(at) < self.at:
            log.warn(
                f"The model learned from events up to {spelled(from_day(self.at))}, so at {spelled(at)} it has seen "
                f"the future, and will look better than it is. For a backtest, fit it with {option('at')} too."
            )
        if options.at is None:
            log.note(f"Forecasting at {spelled(at)}.")
        maker = ExampleMaker(self, at, names, events, outcome, timing, views, source)
        maker.check_filter()
        examples = maker.create(Cutoffs(at, self.within, 1, {}), Draw(), flow.start)
        on_feed = [None if options.at else whole.on_strays, flow.thinning(), flow.on_outages_after(self.at)]
        on_feed += unreached_windows(source, self.plans, at, self.within, self.steps or 1)
        return forecast_task(maker, source, saved.paths, examples, saved, list(filter(None, on_feed)))
