"""Making a question's dataset. If it has a time, that is without what its past rows could not have known."""

from collections.abc import Callable
from functools import cache, partial

from relpipe._analysis.state.finding import TodaysState, find_todays_state, warn_of_todays_state
from relpipe._analysis.state.suspects import Suspect
from relpipe._core import log
from relpipe._core.options import TaskOptions
from relpipe._features.plan import Plan
from relpipe._graph.dataset import Dataset
from relpipe._paths.time_notes import caution_of_todays_state, warn_of_overwritten_dates
from relpipe._schema.catalog import Catalog


def make_dataset(catalog: Catalog, make_plan: Callable[[TaskOptions], Plan], options: TaskOptions) -> Dataset:
    """Make the dataset, and make it again without whatever holds today's state. Only the last one logs its notes."""
    left_out: dict[Suspect, str] = {}
    is_to_be_judged = True
    while True:
        messages: list[log.Note] = []
        state: TodaysState | None = TodaysState({})
        try:
            with log.recorded(messages, silent=True):
                plan = make_plan(options)
                dataset = cache(partial(Dataset, plan, options))
                if plan.timing.dates and is_to_be_judged:
                    with log.working("Looking for today's state"):
                        state = find_todays_state(catalog, plan, options, dataset)
            if state and state.evidence:
                messages.clear()
        finally:
            log.replay(messages)
        if not (state and state.evidence):
            break
        left_out |= state.evidence
        options = state.left_out_of(options)
        is_to_be_judged = state.changes_times
    if state is None:
        caution_of_todays_state(plan.timing, plan.paths)
    warn_of_overwritten_dates(plan.timing, options.overwritten_columns)
    tables = plan.database.tables
    warn_of_todays_state(
        {suspect._replace(table=tables[suspect.table].name_in_source): words for suspect, words in left_out.items()}
    )
    return dataset()
