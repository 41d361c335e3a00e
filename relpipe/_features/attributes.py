"""An attribute: one value that a path contributes, from which the features are aggregated."""

from dataclasses import dataclass
from typing import Literal

from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.wording import Describe, describe_feature
from relpipe._paths.paths import JoinPath
from relpipe._questions.task import Task

# The aggregates of an attribute that has several values for a row, by its form. aggregates/cells.sql computes them.
NUMERIC_AGGREGATES = {"number": ("sum", "avg", "min", "max"), "date": ("avg", "min", "max"), "total": ("sum",)}


@dataclass(frozen=True)
class Attribute:
    """A value made from a column of a path's last table, or the count of the path's rows.

    `category` and `number` are SQL over that table. `form` says which of the two is set and how it is aggregated:
    "items" has a list as its category, and "vector" a list of `per_row` numbers as its number. One of the form
    "history" is a single feature of a series, and has neither. A "text" is fetched whole, and gives no feature.
    """

    name: str
    path: JoinPath
    form: Literal["number", "date", "total", "category", "items", "rows", "history", "vector", "text"]
    column: str | None
    category: Sql = sql.NULL
    number: Sql = sql.NULL
    unit: float = 1.0  # in which its sums are kept
    distinct: float = 1  # about how many categories there are
    per_row: float = 1  # about how many of them a row has
    links: bool = False  # whether rows that share a value are neighbors
    content: bool = True
    flag: bool = False  # whether being true or not says it all
    counted: bool = False  # whether it has Count and Mode even if no row reaches a category twice
    known_from: str | None = None  # a date of the last table, before which the value counts as blank
    pooled: tuple[str, ...] = ()  # the columns of one role whose values are its items, if there are several
    also: tuple[str, ...] = ()  # the further columns of the last table that it is made from
    times: str | None = None  # a column of the table before the last, by which a total is multiplied
    subject: str | None = None  # what a reason calls it, if it is made from several columns
    cycle: tuple[str, Sql] | None = None  # of a part of a date: which, and the SQL of the date
    embedded: bool = False  # whether it is a vector that is made from the text in `category`
    for_unspaced: bool = False  # whether only a script without spaces gives it any items
    describe: Describe = describe_feature  # puts one of its features into words, for a reason

    @property
    def many(self) -> bool:
        return self.path.many or self.form in ("items", "rows", "vector")

    @property
    def is_summarized(self) -> bool:
        """Whether its path's summary holds it. Most of a row's own attributes need none."""
        return self.form != "history" and (bool(self.path.hops) or self.form in ("items", "rows"))

    @property
    def direct(self) -> bool:
        """Whether the rows that share a value count as directly linked, as those of a group do."""
        return self.links and not self.content and not self.pooled

    @property
    def weighted(self) -> bool:
        return self.links and self.many and self.number != sql.NULL


def content_columns(task: Task, path: JoinPath) -> list[Column]:
    """Return the columns of a path's last table that can say something of a row."""
    home, passed = task.target.table.name, tables_passed(task, path)
    unused = set(path.hops[-1].far[1] if path.hops else ())
    if path.table == home:
        unused.update([task.target.column], task.question.withheld)
    if path.hops:
        unused.update(task.timing.of(path.table).overwritten, task.database.tables[path.table].moved)
    # A key back to a table on the way here only names the rows that the path came through, or links target rows.
    keys = (key for key in task.paths.keys if key.table == path.table and key.references in passed)
    unused.update(name for key in keys for name in key.columns)
    if path.hops and not path.hops[-1].forward:  # the type of a polymorphic key is the same in all rows that it reaches
        unused.update(path.hops[-1].key._conditions)
    return [column for column in task.database.columns[path.table].values() if column.name not in unused]


def steady_columns(task: Task, path: JoinPath) -> list[str]:
    """Return the names of those that are in use, and that are known as soon as their row is."""
    timing = task.timing
    return [
        column.name
        for column in content_columns(task, path)
        if column.kind not in ("ignored", "identifier")
        and column.name not in timing.of(path.table).overwritten
        and not timing.known_from(path.table, column.name)
    ]


def tables_passed(task: Task, path: JoinPath) -> set[str]:
    """Return the tables before a path's last one. The examples stand for the table that they are of."""
    return {task.target.table.name, task.rows.origin.name, *(hop.near[0] for hop in path.hops)}
