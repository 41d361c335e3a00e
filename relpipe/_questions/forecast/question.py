"""The question of what each row of a table does next. Its examples are those rows at several cutoffs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace

from relpipe._core import log
from relpipe._core.durations import spelled
from relpipe._core.errors import DataError
from relpipe._core.evidence import Ints, Values
from relpipe._core.names import option, quoted
from relpipe._core.options import SeriesFeatures, TaskOptions
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.paths import Paths
from relpipe._paths.time_notes import report_timing
from relpipe._questions.checks import check_computed_labels
from relpipe._questions.examples import RowsAtCutoffs
from relpipe._questions.forecast import events as about_events
from relpipe._questions.forecast.cutoffs import MOST_EXAMPLES
from relpipe._questions.forecast.example_table import outcome_profile, with_examples
from relpipe._questions.forecast.examples import ExampleMaker, MadeExamples
from relpipe._questions.forecast.plans.finding import report_plans
from relpipe._questions.forecast.reading import read_outcomes, read_question, rows_asked_about
from relpipe._questions.forecast.series import naming
from relpipe._questions.forecast.series.cycles import DAYS
from relpipe._questions.forecast.series.fetching import StoredSeries
from relpipe._questions.forecast.series.planning import report_seasons
from relpipe._questions.notes import report_task
from relpipe._questions.outcomes import Outcomes
from relpipe._questions.task import Events, Headline, History, Question, SavedQuestion, SavedTask, Task, Windows
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._targets.base import Computed
from relpipe._targets.registry import kind_of_outcome

_FEWEST_EXAMPLES = 10
_SAMPLED_EXAMPLES = 16_000


@dataclass(frozen=True)
class Forecast(Question):
    """What will the events of each row come to? Its examples are a table whose key leads to the table asked about."""

    command = "forecast"
    links_examples = False
    made_by_rule = True

    maker: ExampleMaker
    summed: Events
    series: StoredSeries | None
    on_feed: Sequence[str] = ()  # sentences on why the latest events may be incomplete
    is_backtest: bool = False  # whether the events go on for long after the forecast's date

    @classmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        return bool(options.within)

    @classmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        return cls._task_of(catalog, name, options, MOST_EXAMPLES)

    @classmethod
    def read_outcomes(cls, catalog: Catalog, name: str, options: TaskOptions) -> Outcomes:
        return read_outcomes(catalog, name, options)

    @classmethod
    def sample_task(cls, catalog: Catalog, name: str, options: TaskOptions, fewest_rows: int) -> Task:
        """Make a task of only a sample of the rows, also of those to predict, beside any whole one.

        If there are not even the `fewest_rows` to predict, it raises before it makes any example.
        """
        return cls._task_of(catalog, name, options, _SAMPLED_EXAMPLES, fewest_rows)

    @classmethod
    def _task_of(
        cls, catalog: Catalog, name: str, options: TaskOptions, most_examples: int, fewest_rows: int = 0
    ) -> Task:
        source, table, rows = rows_asked_about(catalog, name, options)
        options = replace(options, events=options.events or table)
        is_whole = most_examples == MOST_EXAMPLES
        views = Namespace(source.engine, f"{table}_forecast" if is_whole else "_sampled_forecast")
        # Whatever can fail does so before anything is logged, so that an error stands alone.
        with log.recorded([], silent=True) as messages:
            maker, paths, flow, is_backtest = read_question(catalog, source, rows, options, views)
            terms = maker.question
            if fewest_rows and maker.count_today() < fewest_rows:
                raise DataError(f"fewer than {fewest_rows} rows of {quoted(table)} are left to predict.")
            if not terms.event_date:  # a date that was named is blank where its event has not happened
                about_events.warn_of_blank_times(maker.timing, maker.events)
            wait = about_events.delay_of_outcome(maker.timing, maker.events, maker.outcome)
            cutoffs, draw = maker.training_cutoffs(flow, maker.at - wait, most_examples)
            examples = maker.create(cutoffs, draw, flow.start, all_today=is_whole)
            thinning = flow.thinning()
            # A sample is for finding today's state, which takes all of the history.
            are_smoothed = is_whole and maker.is_explained_by_smoothing(examples)
            on_feed = [thinning] if thinning else []
            task = forecast_task(
                maker, source, paths, examples, None, on_feed, is_backtest=is_backtest, are_smoothed=are_smoothed
            )
            if thinning:
                log.warn(thinning)
            if terms.distinct:
                terms.distinct.report(maker.timing.database)
            planned = [plan.table for plan in terms.plans]
            report_timing(maker.timing, paths, "Only what is earlier than each cutoff counts:", planned)
            report_plans(terms.plans, terms.at)
            report_seasons(terms.smoothing.seasons if terms.smoothing else ())
            maker.report(cutoffs, draw, _checked_labels(task, options))
        report_task(task, options)
        log.replay(messages)
        return task

    @property
    def name(self) -> str:
        return self.maker.question.name

    @property
    def fingerprint(self) -> str:
        return self.maker.question.fingerprint

    def open_views(self, engine: Engine) -> Namespace:
        return self.maker.views  # which holds the examples already

    def saved(self) -> SavedQuestion:
        from relpipe._questions.forecast.saved import SavedForecast  # which imports this module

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
    def reads(self) -> Mapping[str, Collection[str]]:
        terms = self.maker.question
        columns: dict[str, set[str]] = defaultdict(set)
        if terms.distinct:
            columns[terms.distinct.table] |= {*terms.distinct.columns, *terms.distinct.constants}
        if terms.where:
            columns[terms.table] |= set(terms.where.columns)
        if date := terms.event_date:
            columns[date.table] |= {date.column, *date.of_outcome}
        for plan in terms.plans:
            columns[plan.table] |= set(plan.columns)
        facts = [
            *(fact for plan in terms.plans for fact, _ in plan.links),
            *(terms.smoothing.groupings if terms.smoothing else ()),
        ]
        for fact in facts:
            columns[fact.table].add(fact.column)
        return columns

    @property
    def known_ahead(self) -> Mapping[str, Collection[str]]:
        return {plan.table: plan.columns for plan in self.maker.question.plans}

    @property
    def windows(self) -> Windows | None:
        terms, names = self.maker.question, self.maker.names
        seasons = terms.smoothing.seasons if terms.smoothing else ()
        if (terms.steps or 1) == 1 and not seasons:
            return None
        start, step = (names.start, names.column(naming.STEP)) if terms.steps else (names.as_of, None)
        spread = features.spread if (features := self.series_features) else None
        return Windows(names.key, start, step, spread or None, max((DAYS[name] for name in seasons), default=0))

    @property
    def series_features(self) -> SeriesFeatures | None:
        return naming.series_features(
            self.maker.question, self.maker.earlier_labels, self.maker.names.column, is_enough=self.summed.are_smoothed
        )

    def history(self, rows: Ints) -> History | None:
        if not (self.series and self.series.outcomes) or self.series.source.is_class:
            return None
        return self.series.history(self.maker.views["_chosen"], rows)

    @property
    def ends_rows(self) -> bool:
        return self.maker.question.ends_row

    @property
    def doubts(self) -> Sequence[str]:
        return self.on_feed

    @property
    def reaches_end_of_data(self) -> bool:
        return not self.is_backtest

    @property
    def label_noun(self) -> str:
        return "outcome"

    @property
    def headline(self) -> Headline:
        terms = self.maker.question
        ahead = f"{terms.steps} windows of {terms.within}" if (terms.steps or 1) > 1 else terms.within
        return Headline(
            title="a forecast",
            lead_in="Forecasting for each row of",
            heading=f"{terms.outcome}, over its {terms.events} in the next {ahead}",
            backtest=f"forecast the next {ahead}",
        )

    @property
    def flags(self) -> Mapping[str, str]:
        terms = self.maker.question
        date = terms.event_date
        values = {
            "events": f"{date.table if date.ending else terms.events}.{date.column}" if date else terms.events,
            "outcome": terms.outcome,
            "within": terms.within,
            "steps": terms.steps,
            "active": terms.active,
            "where": terms.where and terms.where.text,
        }
        return {name: str(value) for name, value in values.items() if value} | {"at": spelled(self.maker.at)}

    def source_of_labels(self, known: int) -> str:
        return ""  # a note has said how many examples there are

    def feature_in_words(self, description: str) -> str:
        return naming.in_words(description, self.maker.question)

    def examples_on_any_day(self) -> Sql:
        return self.maker.on_any_day()


def forecast_task(
    maker: ExampleMaker,
    source: StagedDatabase,
    paths: Paths,
    examples: MadeExamples,
    saved: SavedTask | None,
    on_feed: Sequence[str],
    *,
    is_backtest: bool = False,
    are_smoothed: bool = False,
) -> Task:
    """Join the parts of the task, for a fit or for a `saved` model."""
    terms = maker.question
    names = maker.names
    database = with_examples(maker.timing.database, terms.table, names, examples.relation)
    timing = replace(maker.timing, database=database)
    table = database.tables[names.table]
    dates = [names.as_of, names.start] if terms.steps else [names.as_of]
    shown = sql.commas(map(sql.name, [names.row, *names.key, *dates, names.label]))
    maker.views.view("examples", sql.text("select {shown} from {examples}", shown=shown, examples=examples.relation))

    are_booleans = outcome_profile(maker.timing.database, maker.outcome, maker.events.table).family == "boolean"
    about = Computed(saved is not None, saved.classes if saved else None, are_booleans)
    kind = kind_of_outcome(table.profiles[names.label].family)
    target = kind.computed(source.engine, table, names.label, sql.name("typed", names.label), about)
    time = timing.of_target(table.name)
    asked = (database if terms.distinct else source).tables[terms.table]
    rows = RowsAtCutoffs(database, table, names.label, time, asked, dates)
    numbers = about_events.numbers_in(database, maker.events, maker.outcome) if terms.earlier else {}
    events = Events(maker.events, maker.outcome.columns, numbers, terms.within.days, are_smoothed)
    return Task(database, target, rows, paths, timing, Forecast(maker, events, examples.series, on_feed, is_backtest))


def _checked_labels(task: Task, options: TaskOptions) -> int:
    """Return the number of examples to learn from, or raise if nothing can be learned from them."""
    target = task.target
    outcome = option("outcome")
    labeled = target.table.profiles[target.column].filled
    if labeled < _FEWEST_EXAMPLES:
        fixes = f"Lengthen {option('active')}, put" if options.active else "Put"
        fixes = f"Loosen {option('where')}, {fixes[0].lower()}{fixes[1:]}" if options.where else fixes
        raise DataError(
            f"only {labeled} of the rows at earlier cutoffs have an outcome to learn from. {fixes} {outcome} in "
            "coalesce(..., 0) if a row without events should count, or add events."
        )
    advice = f"Change it, or the length of {option('within')}."
    return check_computed_labels(task.database.engine, target, options, outcome, advice)
