"""Columns that belong together: the parts of a date, the coordinates of a place, and a line's quantity and price.

They are found at the fit, and a model keeps them.
"""

from collections.abc import Iterator

from relpipe._core.options import TaskOptions
from relpipe._features.column_sets.dates import SplitDate, find_split_dates
from relpipe._features.column_sets.lines import LineTotal, find_line_totals
from relpipe._features.column_sets.places import Coordinates, find_places
from relpipe._questions.task import Task

ColumnSet = SplitDate | Coordinates | LineTotal


def find_column_sets(task: Task, options: TaskOptions) -> Iterator[ColumnSet]:
    """Yield those of all paths. A forecast has none, since it goes by the history of its events."""
    if not task.question.events:
        yield from find_split_dates(task)
        yield from find_places(task, links=options.sql is None and options.transform != "links-to-groups")
        yield from find_line_totals(task)
