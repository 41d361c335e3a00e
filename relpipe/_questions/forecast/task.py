"""The task of a forecast, for a fit or for a saved model. Its target is the label of a table of examples."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from relpipe._core import log
from relpipe._core.durations import as_day, from_day, spelled
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import counted, distinct_names, in_figures, listed, match_name, option, quoted, suggestion
from relpipe._core.options import TaskOptions
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.joins import reached
from relpipe._paths.paths import JoinPath, Paths, find_paths
from relpipe._paths.time_columns import find_timing
from relpipe._paths.time_notes import report_timing
from relpipe._paths.timing import Timing
from relpipe._questions.forecast.cutoffs import EventTimes
from relpipe._questions.forecast.examples import ExampleMaker, ExampleNames, no_examples, outcome_profile, with_examples
from relpipe._questions.forecast.outcome import Outcome, read_outcome
from relpipe._questions.forecast.past import as_it_was
from relpipe._questions.forecast.question import EARLIER_LABELS, Forecast, Question
from relpipe._questions.notes import report_task
from relpipe._questions.rows import ExampleRows
from relpipe._questions.task import Task, check_keys
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._schema.staging import StagedTable
from relpipe._targets.classes.reading import Target, select_labels
from relpipe._targets.classes.scoring import as_booleans
from relpipe._targets.numbers.reading import computed_number_target

_FEWEST_EXAMPLES = 10


def make_forecast(catalog: Catalog, name: str, options: TaskOptions) -> Task:
    """Read the tables around the table `name`, and make the examples of the question that the options ask."""
    assert options.events and options.outcome and options.within
    asked = catalog.find_table(name)
    source = catalog.stage(asked, options.depth, options.events)
    if asked in source.passed_over:
        raise source.passed_over[asked]
    names = ExampleNames.of(distinct_names([*source.tables, "examples"])[-1], _key_of(source, source.tables[asked]))
    views = Namespace(source.engine, f"{asked}_forecast")

    def read(database: StagedDatabase) -> tuple[Paths, Timing]:
        paths = _find_paths(database, asked, names, options)
        return paths, find_timing(database, paths, names.as_of)

    # Whatever can fail does so before anything is logged, so that an error stands alone.
    with log.recorded([], silent=True) as messages:
        database = with_examples(source, asked, names, no_examples(source.tables[asked], names))
        paths, timing = read(database)
        check_keys(database, paths)
        events = _find_events(catalog, paths, timing, options)
        outcome = read_outcome(options.outcome, database.tables[events.table], source.engine)
        question = Question(asked, events.name, options.outcome, options.within, options.active, 0.0, 0)
        at = options.at or _event_times(timing, events, question, None).default_date(options.within)
        if (past := as_it_was(timing, as_day(at), views, keep_kinds=False)) is not database:
            _event_times(replace(timing, database=past), events, question, at)
            paths, timing = read(past)
            events = _find_events(catalog, paths, timing, replace(options, events=events.name))
        earlier = EARLIER_LABELS if _is_known_at_once(timing, events, outcome) else 0
        question = replace(question, at=as_day(at), earlier=earlier)
        maker = ExampleMaker(question, at, names, events, outcome, timing, views)
        times = _event_times(timing, events, question, at)
        if silence := times.silence(at, question.within):
            log.warn(silence)
        _warn_of_blank_times(timing, events)
        cutoffs, share = maker.training_cutoffs(times, (times.end if silence else at) - _wait(timing, events, outcome))
        task = _task(maker, source, paths, maker.create(cutoffs, share, times.start), None, fitted=False)
        report_timing(timing, paths, "Only what is earlier than each cutoff counts:")
        maker.report(cutoffs, share, _checked_labels(task, options))
    report_task(task, options)
    log.replay(messages)
    return task


def saved_forecast(
    source: StagedDatabase,
    question: Question,
    paths: Paths,
    timing: Timing,
    at: datetime | None,
    classes: pd.DataFrame | None,
) -> Task:
    """Put a model's question to today's tables. Only the rows to predict are made."""
    asked, views = source.tables[question.table], Namespace(source.engine, f"{question.table}_forecast")
    names = ExampleNames.of(paths.indirect[0].table, _key_of(source, asked))
    timing = replace(timing, database=with_examples(source, asked.name, names, no_examples(asked, names)))
    check_keys(timing.database, paths)
    events = next(path for path in paths.indirect if path.name == question.events)
    outcome = read_outcome(question.outcome, source.tables[events.table], source.engine)
    at = at or _event_times(timing, events, question, None).default_date(question.within)
    timing = replace(timing, database=as_it_was(timing, as_day(at), views, keep_kinds=True))
    times = _event_times(timing, events, question, at)
    if as_day(at) < question.at:
        log.warn(
            f"The model learned from events up to {spelled(from_day(question.at))}, so at {spelled(at)} it has "
            f"seen the future, and will look better than it is. For a backtest, fit it with {option('at')} too."
        )
    log.note(f"Forecasting at {spelled(at)}.")
    maker = ExampleMaker(question, at, names, events, outcome, timing, views)
    task = _task(maker, source, paths, maker.create([], 1.0, times.start), classes, fitted=True)
    assert task.forecast
    return replace(
        task, forecast=replace(task.forecast, doubts=list(filter(None, [times.silence(at, question.within)])))
    )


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
    renamed = (replace(it, name=it.name.removeprefix(f"{asked}.")) if it.hops[1:] else it for it in paths.indirect)
    return replace(paths, indirect=tuple(renamed))


def _find_events(catalog: Catalog, paths: Paths, timing: Timing, options: TaskOptions) -> JoinPath:
    """Return the path that the option `events` names, or the nearest one to the table that it names."""
    name, asked, beyond = str(options.events), paths.indirect[1].table if paths.indirect[1:] else "", paths.indirect[2:]
    found = [path for path in beyond if path.name == match_name(name, [it.name for it in beyond])]
    if not found:
        if not (table := catalog.table_named(name)):
            raise DataError(f"{option('events')}: there is no table {quoted(name)}. {suggestion(name, catalog.tables)}")
        if table in timing.database.passed_over:
            raise timing.database.passed_over[table]
        if not asked or not getattr(timing.database.tables.get(table), "rows", 1):
            raise DataError(f"table {quoted(table) if asked else 'to forecast'} has no rows. Check what filled it.")
        reaching = [path for path in beyond if path.table == table and not (path.hops[1].forward and path.hops[1].many)]
        if table == asked and not reaching:
            raise DataError(
                f"{quoted(table)} cannot be its own events. Forecast for a table with one row for each customer, or "
                "whatever the events are of. A list of their distinct ids will do."
            )
        reaching = [path for path in reaching if path.hops[1].many] or reaching
        found = [path for path in reaching if len(path.hops) == min(len(it.hops) for it in reaching)]
        if not found:
            raise DataError(
                f"no key leads from {quoted(asked)} to the events in {quoted(table)} within "
                f"{option('depth', options.depth)}. `relpipe schema` shows the keys: add the missing one to "
                f"{schema_file.FILE_NAME}, or raise {option('depth')}."
            )
    if len(found) > 1:
        raise DataError(
            f"several keys lead from {quoted(asked)} to {quoted(found[0].table)}. "
            f"Pass one of {listed(it.name for it in found)} to {option('events')}."
        )
    if not any(map(timing.is_timed, found[0].hops[1:])):
        raise DataError(
            f"the events in {quoted(found[0].table)} have no time: no column of it or of a parent holds dates. "
            f"Name one as `time` under [tables.{schema_file.key(found[0].table)}] in {schema_file.FILE_NAME}, "
            "and give its `format` if `relpipe schema` does not read it as a date."
        )
    return found[0]


def _event_times(timing: Timing, events: JoinPath, question: Question, at: datetime | None) -> EventTimes:
    select = reached(timing, events.hops[1:], [])
    return EventTimes.of(timing.database.engine, events.table, select, question.within).before(at)


def _warn_of_blank_times(timing: Timing, events: JoinPath) -> None:
    table, column = timing.database.tables[events.table], timing.columns.get(events.table)
    if column and (blank := table.rows - table.profiles[column].filled):
        log.warn(f"{quoted(f'{table.name}.{column}')} is blank in {counted(blank, 'row')}, which are left out.")


def _wait(timing: Timing, events: JoinPath, outcome: Outcome) -> timedelta:
    """Return how long after a window its outcome is known, if that reads a later date such as refunded_at."""
    table, longest = events.table, 0.0
    for date in filter(None, dict.fromkeys(timing.known_from(table, it) for it in outcome.columns)):
        delay = sql.text("{day} - {time}", day=timing.day(table, date), time=timing.time_in(table))
        select = sql.step("forecast/usual_delay", delay=delay, table=timing.with_time(table))
        longest = max([longest, *(it for (it,) in timing.database.engine.rows(select) if it)])
    if days := math.ceil(longest):
        log.note(f"The outcome can take {counted(days, 'day')} to be known, so later windows are not learned from.")
    return timedelta(days)


def _is_known_at_once(timing: Timing, events: JoinPath, outcome: Outcome) -> bool:
    """Return whether all that the outcome reads is known with its event, and may be learned from."""
    ignored = timing.database.tables[events.table].ignored
    return not any(timing.known_from(events.table, it) or it in ignored for it in outcome.columns)


def _task(
    maker: ExampleMaker,
    source: StagedDatabase,
    paths: Paths,
    examples: Sql,
    classes: pd.DataFrame | None,
    *,
    fitted: bool,
) -> Task:
    """Join the parts of the task. `classes` are those of a model that is `fitted` already."""
    question, names, engine = maker.question, maker.names, source.engine
    database = with_examples(maker.timing.database, question.table, names, examples)
    timing, table = replace(maker.timing, database=database), database.tables[names.table]
    shown = sql.commas(map(sql.name, [names.row, *names.key, names.as_of, names.label]))
    maker.views.view("examples", sql.text("select {shown} from {it}", shown=shown, it=examples))
    label = sql.name("typed", names.label)
    if table.profiles[names.label].family != "text":
        target = computed_number_target(table, names.label, engine, given=fitted)
    else:
        labels = select_labels(table, label, label)
        found = engine.frame(sql.step("task/classes", labels=labels, missing="")) if classes is None else classes
        if _has_boolean_classes(maker, found):
            found = as_booleans(found)
        target = Target(table, names.label, labels, sql.literal(""), found, given=fitted)
    rows = ExampleRows(
        database, table, names.label, timing.of_target(table.name), source.tables[question.table], names.as_of
    )
    terms = _terms(database, maker.events, maker.outcome) if question.earlier else {}
    forecast = Forecast(question, maker.at, maker.events, terms, maker.outcome.columns, maker.views, maker.on_any_day)
    return Task(database, target, rows, paths, timing, forecast)


def _has_boolean_classes(maker: ExampleMaker, classes: pd.DataFrame) -> bool:
    """Return whether the outcome is true or false. A model of format 3 has those classes as text, and does not say."""
    if pd.api.types.is_bool_dtype(classes["value"]):
        return True
    if not set(classes["label"]) <= {"true", "false"}:
        return False
    return outcome_profile(maker.timing.database, maker.outcome, maker.events.table).family == "boolean"


def _terms(database: StagedDatabase, events: JoinPath, outcome: Outcome) -> dict[str, Sql]:
    """Return those terms of the outcome that are numbers, or true or false."""
    found = {}
    for name, term in outcome.terms.items():
        select = sql.text(
            "(select {it} as value from {table} as events)", it=term, table=database.tables[events.table].relation
        )
        if database.engine.columns(select)["value"].startswith(
            ("BOOL", "DOUBLE", "FLOAT", "DECIMAL", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "HUGEINT")
        ):
            found[name] = sql.text("case when isfinite(cast({it} as double)) then cast({it} as double) end", it=term)
    return found


def _checked_labels(task: Task, options: TaskOptions) -> int:
    """Return the number of examples to learn from, or raise if nothing can be learned from them."""
    target, outcome = task.target, option("outcome")
    profile = target.table.profiles[target.column]
    if options.task and (options.task == "regress") != bool(target.numbers):
        kind = "a number" if target.numbers else "a class"
        raise UsageError(f"{outcome} is {kind}, which decides the task. Leave out {option('task')}.")
    if profile.filled < _FEWEST_EXAMPLES:
        fixes = f"Lengthen {option('active')}, put" if options.active else "Put"
        raise DataError(
            f"only {profile.filled} of the rows at earlier cutoffs have an outcome to learn from. {fixes} {outcome} in "
            "coalesce(..., 0) if a row without events should count, or add events."
        )
    if profile.low == profile.high if target.numbers else len(target.classes) == 1:
        only = in_figures(profile.low) if target.numbers else quoted(target.classes["label"][0])
        raise DataError(
            f"{outcome} never varies: it is {only} in all {profile.filled:,} examples. "
            f"Change it, or the length of {option('within')}."
        )
    if not target.numbers and len(target.classes) > options.max_classes:
        raise DataError(
            f"{outcome} has {len(target.classes):,} classes, past the limit of {options.max_classes:,}. "
            f"Merge the rare ones, or raise {option('max_classes')}."
        )
    if not target.numbers and (rarest := target.classes.sort_values("members").iloc[0])["members"] < _FEWEST_EXAMPLES:
        log.warn(f"Only {counted(rarest['members'], 'example')} can show what leads to {quoted(rarest['label'])}.")
    return profile.filled
