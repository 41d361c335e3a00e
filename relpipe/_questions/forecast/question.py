"""The question of what each row of a table does next. Its examples are those rows at several cutoffs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

from relpipe._core import log
from relpipe._core.durations import as_day, from_day, spelled
from relpipe._core.errors import DataError
from relpipe._core.evidence import Values
from relpipe._core.names import distinct_names, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.paths import Paths, find_paths
from relpipe._paths.time_columns import find_timing
from relpipe._paths.time_notes import report_timing
from relpipe._questions.checks import check_computed_labels, check_keys
from relpipe._questions.examples import RowsAtCutoffs
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.examples import ExampleMaker, ExampleNames, no_examples, outcome_profile, with_examples
from relpipe._questions.forecast.outcome import read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.terms import EARLIER_LABELS, Terms
from relpipe._questions.notes import report_task
from relpipe._questions.task import Events, Headline, Question, SavedQuestion, SavedTask, Task
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import Computed
from relpipe._targets.registry import kind_of_outcome

_FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class Forecast(Question):
    """What will the events of each row come to? Its examples are a table whose key leads to the table asked about."""

    command = "forecast"
    default_methods = ("ic", "auto")  # no label is a neighbor's, so drn and ica have nothing to go by
    links_examples = False
    made_by_rule = True

    maker: ExampleMaker
    summed: Events
    silence: str | None = None  # a sentence on how long before the forecast the events stopped, if that is odd

    @classmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        return bool(options.events)

    @classmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        table = catalog.find_table(name)
        source = catalog.stage(table, options.depth, options.events)
        if table in source.passed_over:
            raise source.passed_over[table]
        # Whatever can fail does so before anything is logged, so that an error stands alone.
        with log.recorded([], silent=True) as messages:
            maker, paths = _read_question(catalog, source, table, options)
            times = about_events.times_of(maker.timing, maker.events, maker.question.within, maker.at)
            if silence := times.silence(maker.at, maker.question.within):
                log.warn(silence)
            about_events.warn_of_blank_times(maker.timing, maker.events)
            end_of_events = times.end if silence else maker.at
            wait = about_events.delay_of_outcome(maker.timing, maker.events, maker.outcome)
            cutoffs, share = maker.training_cutoffs(times, end_of_events - wait)
            task = _task(maker, source, paths, maker.create(cutoffs, share, times.start))
            report_timing(maker.timing, paths, "Only what is earlier than each cutoff counts:")
            maker.report(cutoffs, share, _checked_labels(task, options))
        report_task(task, options)
        log.replay(messages)
        return task

    @property
    def name(self) -> str:
        return self.maker.question.table

    def open_views(self, engine: Engine) -> Namespace:
        return self.maker.views  # which holds the examples already

    def saved(self) -> SavedQuestion:
        terms = self.maker.question
        return SavedForecast(*(getattr(terms, field.name) for field in fields(terms)))

    def why_nothing_to_predict(self) -> str:
        return f"no row of {quoted(self.name)} exists and is active at {spelled(self.maker.at)}"

    @property
    def events(self) -> Events:
        return self.summed

    @property
    def cutoff_column(self) -> str:
        return self.maker.names.as_of

    @property
    def doubts(self) -> Sequence[str]:
        return [self.silence] if self.silence else []

    @property
    def label_noun(self) -> str:
        return "outcome"

    @property
    def headline(self) -> Headline:
        terms = self.maker.question
        return Headline(
            title="a forecast",
            lead_in="Forecasting for each row of",
            heading=f"{terms.outcome}, over its {terms.events} in the next {terms.within}",
            backtest=f"forecast the next {terms.within}",
        )

    @property
    def flags(self) -> Mapping[str, str]:
        terms = self.maker.question
        values = {"events": terms.events, "outcome": terms.outcome, "within": terms.within, "active": terms.active}
        return {name: str(value) for name, value in values.items() if value} | {"at": spelled(self.maker.at)}

    def source_of_labels(self, known: int) -> str:
        return ""  # a note has said how many examples there are

    def feature_in_words(self, description: str) -> str:
        return re.sub(r"^label (?=\w+ earlier)", "its outcome ", description)

    def examples_on_any_day(self) -> Sql:
        return self.maker.on_any_day()


@dataclass(frozen=True)
class SavedForecast(Terms, SavedQuestion):
    """A forecast's question, as a model file keeps it."""

    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        """Only the rows to predict are made."""
        source = saved.timing.database
        table = source.tables[self.table]
        views = Namespace(source.engine, f"{self.table}_forecast")
        names = ExampleNames.of(saved.paths.indirect[0].table, _key_of(source, table))
        timing = replace(saved.timing, database=with_examples(source, self.table, names, no_examples(table, names)))
        check_keys(timing.database, saved.paths)
        events = next(path for path in saved.paths.indirect if path.name == self.events)
        outcome = read_outcome(self.outcome, source.tables[events.table], source.engine)
        at = options.at or about_events.times_of(timing, events, self.within, None).default_date(self.within)
        timing = replace(timing, database=as_it_was(timing, as_day(at), views, keep_kinds=True))
        times = about_events.times_of(timing, events, self.within, at)
        if as_day(at) < self.at:
            log.warn(
                f"The model learned from events up to {spelled(from_day(self.at))}, so at {spelled(at)} it has seen "
                f"the future, and will look better than it is. For a backtest, fit it with {option('at')} too."
            )
        if options.at is None:
            log.note(f"Forecasting at {spelled(at)}.")
        maker = ExampleMaker(self, at, names, events, outcome, timing, views)
        examples = maker.create([], 1.0, times.start)
        return _task(maker, source, saved.paths, examples, saved, times.silence(at, self.within))


def _read_question(
    catalog: Catalog, source: StagedDatabase, table: str, options: TaskOptions
) -> tuple[ExampleMaker, Paths]:
    """Find the events, the outcome and the date that the options ask about, in the database as it was at that date."""
    assert options.events and options.outcome and options.within
    examples = distinct_names([*source.tables, "examples"])[-1]
    names = ExampleNames.of(examples, _key_of(source, source.tables[table]))
    views = Namespace(source.engine, f"{table}_forecast")
    database = with_examples(source, table, names, no_examples(source.tables[table], names))
    paths = _find_paths(database, table, names, options)
    timing = find_timing(database, paths, names.as_of)
    check_keys(database, paths)
    events = about_events.find_events(catalog, paths, timing, options)
    outcome = read_outcome(options.outcome, database.tables[events.table], source.engine)
    at = options.at or about_events.times_of(timing, events, options.within, None).default_date(options.within)

    past = as_it_was(timing, as_day(at), views, keep_kinds=False)
    if past is not database:
        about_events.times_of(replace(timing, database=past), events, options.within, at)  # raises if none is left
        paths = _find_paths(past, table, names, options)
        timing = find_timing(past, paths, names.as_of)
        events = about_events.find_events(catalog, paths, timing, replace(options, events=events.name))
    earlier = EARLIER_LABELS if about_events.is_known_at_once(timing, events, outcome) else 0
    terms = Terms(table, events.name, options.outcome, options.within, options.active, as_day(at), earlier)
    return ExampleMaker(terms, at, names, events, outcome, timing, views), paths


def _key_of(database: StagedDatabase, table: StagedTable) -> tuple[str, ...]:
    if not table.primary_key:
        raise DataError(
            f"table {quoted(table.name)} has no key, so no event can name its rows. Name a table that the events "
            f"refer to, or give it a `primary_key` in {schema_file.FILE_NAME}."
        )
    if fault := key_fault(database.engine, table, table.primary_key):
        raise DataError(fault)
    return table.primary_key


def _find_paths(database: StagedDatabase, asked: str, names: ExampleNames, options: TaskOptions) -> Paths:
    """Find the paths from the examples, under the names that they have from the table that is asked about."""
    paths = find_paths(database, names.table, names.label, depth=options.depth + 1, most=options.max_paths + 1)
    renamed = (
        replace(path, name=path.name.removeprefix(f"{asked}.")) if path.hops[1:] else path for path in paths.indirect
    )
    return replace(paths, indirect=tuple(renamed))


def _task(
    maker: ExampleMaker,
    source: StagedDatabase,
    paths: Paths,
    examples: Sql,
    saved: SavedTask | None = None,
    silence: str | None = None,
) -> Task:
    """Join the parts of the task, for a fit or for a `saved` model."""
    terms = maker.question
    names = maker.names
    database = with_examples(maker.timing.database, terms.table, names, examples)
    timing = replace(maker.timing, database=database)
    table = database.tables[names.table]
    shown = sql.commas(map(sql.name, [names.row, *names.key, names.as_of, names.label]))
    maker.views.view("examples", sql.text("select {shown} from {examples}", shown=shown, examples=examples))

    are_booleans = outcome_profile(maker.timing.database, maker.outcome, maker.events.table).family == "boolean"
    about = Computed(saved is not None, saved.classes if saved else None, are_booleans)
    kind = kind_of_outcome(table.profiles[names.label].family)
    target = kind.computed(source.engine, table, names.label, sql.name("typed", names.label), about)
    time = timing.of_target(table.name)
    rows = RowsAtCutoffs(database, table, names.label, time, source.tables[terms.table], names.as_of)
    numbers = about_events.numbers_in(database, maker.events, maker.outcome) if terms.earlier else {}
    events = Events(maker.events, maker.outcome.columns, numbers, terms.within.days)
    return Task(database, target, rows, paths, timing, Forecast(maker, events, silence))


def _checked_labels(task: Task, options: TaskOptions) -> int:
    """Return the number of examples to learn from, or raise if nothing can be learned from them."""
    target = task.target
    outcome = option("outcome")
    labeled = target.table.profiles[target.column].filled
    if labeled < _FEWEST_EXAMPLES:
        fixes = f"Lengthen {option('active')}, put" if options.active else "Put"
        raise DataError(
            f"only {labeled} of the rows at earlier cutoffs have an outcome to learn from. {fixes} {outcome} in "
            "coalesce(..., 0) if a row without events should count, or add events."
        )
    advice = f"Change it, or the length of {option('within')}."
    return check_computed_labels(task.database.engine, target, options, outcome, advice)
