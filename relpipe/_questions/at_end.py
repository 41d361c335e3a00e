"""A small forecast at the end of the data. Only there can a column that holds today's state be told from the others."""

from dataclasses import replace

from relpipe._core.durations import Duration
from relpipe._core.options import TaskOptions
from relpipe._questions.forecast.question import Forecast
from relpipe._questions.task import Task
from relpipe._schema.catalog import Catalog

_ACTIVE_WINDOWS = 3


def same_forecast_at_end(catalog: Catalog, task: Task, options: TaskOptions, fewest_rows: int) -> Task:
    """Put a forecast's question again at the end of the data, for a sample of its rows and for its first step.

    It has no filter, since a column that holds today's state may be the same in all rows that meet one.
    """
    question = replace(options, at=None, where=None, steps=options.steps and 1)
    return Forecast.sample_task(catalog, task.name, question, fewest_rows)


def activity_at_end(
    catalog: Catalog, table: str, events: str, days: float, options: TaskOptions, fewest_rows: int
) -> Task:
    """Ask how many events a sample of a table's active rows will have in the days after the end of the data."""
    hours = max(round(24 * days), 1)
    question = replace(
        options,
        events=events,
        outcome="count(*)",
        within=Duration(hours, "h"),
        active=Duration(_ACTIVE_WINDOWS * hours, "h"),
        time=None,
        where=None,
        sql=None,
        task=None,
        transform=None,
    )
    return Forecast.sample_task(catalog, table, question, fewest_rows)
