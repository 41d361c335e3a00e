"""A forecast as a model file keeps it, and how it is put to today's tables."""

from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.durations import as_day, from_day, spelled
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._questions.checks import check_keys
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.cutoffs import Cutoffs, Draw, check_steps
from relpipe._questions.forecast.ending import after_last_row, awaited_period, default_date, last_outcome
from relpipe._questions.forecast.example_table import ExampleNames, no_examples, with_examples
from relpipe._questions.forecast.examples import ExampleMaker
from relpipe._questions.forecast.outcome import read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.plans.finding import unreached_windows
from relpipe._questions.forecast.question import forecast_task
from relpipe._questions.forecast.reading import key_of
from relpipe._questions.forecast.terms import Terms
from relpipe._questions.task import SavedQuestion, SavedTask, Task
from relpipe._schema.database import StagedDatabase


@dataclass(frozen=True)
class SavedForecast(Terms, SavedQuestion):
    """A forecast's question, as a model file keeps it."""

    @property
    def source_table(self) -> str:
        return self.distinct.table if self.distinct else self.table

    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        """Only the rows to predict are made."""
        staged = saved.timing.database
        views = Namespace(staged.engine, f"{self.source_table}_forecast")
        is_ending = bool(self.event_date and self.event_date.ending)
        if self.event_date and is_ending:
            staged = self.event_date.applied_to(staged, views)

        def with_rows(database: StagedDatabase) -> tuple[StagedDatabase, ExampleNames]:
            if self.distinct:
                database = self.distinct.added_to(database, views, saved.paths.keys)
            table = database.tables[self.table]
            names = ExampleNames.of(saved.paths.indirect[0].table, key_of(database, table))
            return with_examples(database, self.table, names, no_examples(table, names)), names

        source, names = with_rows(staged)
        timing = replace(saved.timing, database=source)
        check_keys(source, saved.paths)
        events = next(path for path in saved.paths.indirect if path.name == self.events)
        outcome = read_outcome(self.outcome, source.tables[events.table], source.engine)
        until = last_outcome(timing, events, outcome, self.within)
        whole = about_events.flow_of(timing, events, self.within, None, until)
        end = default_date(timing, saved.paths, events, whole, self.plans) if self.is_of_series else whole.end
        at = options.at or (after_last_row(timing, events, whole, end) if is_ending else end)
        check_steps(at, self.within, self.steps or 1)
        timeless = [(self.table, column) for column in self.where.timeless] if self.where else []
        past = as_it_was(timing, as_day(at), views, keep_kinds=True, timeless=timeless)
        flow = whole
        if past is not source:
            flow = about_events.flow_of(replace(timing, database=past), events, self.within, at, until)
            past = with_rows(self.distinct.removed_from(past, staged))[0] if self.distinct else past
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
