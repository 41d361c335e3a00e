"""Finding what holds today's state in a task's tables, at the end of the data, and leaving it out of the task."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from relpipe._analysis.state.sample import FEWEST_ROWS, draw_sample
from relpipe._analysis.state.suspects import Doubt, Suspect, doubtful_attributes, event_times, main_series
from relpipe._core import log, parallel
from relpipe._core.errors import DataError
from relpipe._core.names import listed, quoted
from relpipe._core.options import TaskOptions
from relpipe._features.history.planning import horizon_of
from relpipe._features.plan import Plan, plan_features
from relpipe._graph.dataset import Dataset
from relpipe._paths.later_columns import fixed_columns
from relpipe._questions.task import Task
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog

_MANY_EXAMPLES = 60_000  # from which a sample of their own is quicker than drawing from the features of all
_MOST_SENTENCES = 8


@dataclass(frozen=True)
class TodaysState:
    """What was found to hold today's state, each with the evidence in words."""

    evidence: dict[Suspect, str]
    changes_times: bool = False  # whether a table's time is among it, so that the rest must be judged again

    def left_out_of(self, options: TaskOptions) -> TaskOptions:
        columns = {(table, column) for table, column in self.evidence if column}
        tables = {table for table, column in self.evidence if not column}
        return replace(
            options,
            overwritten_columns=options.overwritten_columns | columns,
            overwritten_tables=options.overwritten_tables | tables,
        )


def find_todays_state(
    catalog: Catalog, plan: Plan, options: TaskOptions, own_dataset: Callable[[], Dataset]
) -> TodaysState | None:
    """Return what holds today's state, or None if too few rows are recent to tell.

    `own_dataset` makes the plan's views. They are only needed if its latest rows lie at the end of the data.
    """
    if not doubtful_attributes(plan):
        return TodaysState({})
    try:
        with log.recorded([], silent=True):
            task = _task_at_end(catalog, plan, options)
            at_end = task and Dataset(plan_features(task, options), replace(options, transform=None))
    except DataError:  # such as too few rows or too little history for the question that stands in
        return None
    dataset = at_end or own_dataset()
    sample = draw_sample(dataset, doubtful_attributes(dataset.plan))
    if sample is None:
        return None
    from relpipe._analysis.state.judging import (  # it loads the learners, which a task without time skips
        judge,
        judge_by_labels,
    )

    with parallel.single_threaded_blas():
        failed = judge(sample)
        cycle = windows.cycle if (windows := dataset.plan.question.windows) else 0
        # A season moves the history too, so what is fixed may follow it more closely now than some weeks ago.
        if failed and cycle and (same_season := draw_sample(dataset, doubtful_attributes(dataset.plan), cycle)):
            confirmed = judge(same_season)
            failed = {origin: words for origin, words in failed.items() if origin in confirmed}
        if at_end and plan.question.links_examples and (own := draw_sample(own_dataset(), doubtful_attributes(plan))):
            failed |= judge_by_labels(own)
    evidence = {
        Suspect(origin.suspect.table, None) if origin.doubt == Doubt.PERIODS else origin.suspect: words
        for origin, words in failed.items()
    }
    return _as_state(plan, evidence)


def _task_at_end(catalog: Catalog, plan: Plan, options: TaskOptions) -> Task | None:
    """Return a small task whose latest rows lie at the end of the data, or None if the plan's own will do."""
    from relpipe._questions.at_end import activity_at_end, same_forecast_at_end  # a task without time skips them

    if plan.question.events:
        is_fit = plan.question.reaches_end_of_data and plan.rows.count < _MANY_EXAMPLES
        is_fit = is_fit and (options.steps or 1) == 1 and not plan.question.events.are_smoothed
        return None if is_fit and not options.where else same_forecast_at_end(catalog, plan, options, FEWEST_ROWS)
    series = main_series(plan)
    if series is None:
        return None
    horizon = horizon_of(plan)
    events = series.path.table
    if event_times(plan, plan.target.table.name)["ends"] >= event_times(plan, events)["ends"] - horizon / 2:
        return None
    if not plan.is_dated:
        raise DataError("a forecast needs dates.")
    return activity_at_end(catalog, series.path.hops[series.lead].near[0], events, horizon, options, FEWEST_ROWS)


def _as_state(plan: Plan, evidence: dict[Suspect, str]) -> TodaysState:
    """Keep what concerns the plan. If a table's time is overwritten, all else that was seen through it is in doubt."""
    home = plan.target.table.name
    tables = plan.database.tables
    indispensable = {home, *(table for table in plan.paths.tables if fixed_columns(tables[table]))}
    if events := plan.question.events:
        indispensable |= {hop.far[0] for hop in events.path.hops}
    given = {Suspect(home, plan.target.column), Suspect(home, plan.timing.columns[home])}
    given |= {Suspect(table, None) for table in indispensable}
    given |= {Suspect(table, time) for table, time in plan.timing.columns.items() if tables[table].rules.time}
    evidence = {suspect: words for suspect, words in evidence.items() if suspect not in given}
    gone = {table for table, column in evidence if not column}
    evidence = {
        suspect: words
        for suspect, words in evidence.items()
        if suspect.table in plan.paths.tables and not (suspect.column and suspect.table in gone)
    }
    times = {suspect: words for suspect, words in evidence.items() if suspect in plan.timing.columns.items()}
    return TodaysState(times, changes_times=True) if times else TodaysState(evidence)


def warn_of_todays_state(evidence: dict[Suspect, str]) -> None:
    """Name what is left out, each with its evidence, and say once how to keep it."""
    suspects = list(evidence)
    for suspect in suspects[:_MOST_SENTENCES]:
        subject = quoted(suspect) if suspect.column else f"The table {quoted(suspect)}"
        log.warn(f"{subject} holds today's state, and is left out: {evidence[suspect]}.")
    if more := suspects[_MOST_SENTENCES:]:
        log.warn(f"For the same reasons, these are left out too: {listed(more, len(more))}.")
    if suspects:
        log.note(f"If a column never changes, list it under `fixed` for its table in {schema_file.FILE_NAME}.")
