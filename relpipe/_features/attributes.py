"""An attribute: one value that a path contributes, from which the features are aggregated."""

from dataclasses import dataclass
from typing import Literal

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.wording import Describe, describe_feature
from relpipe._task.paths import JoinPath

# The aggregates of an attribute that has several values for a row, by its form. aggregates/cells.sql computes them.
NUMERIC_AGGREGATES = {"number": ("sum", "avg", "min", "max"), "date": ("avg", "min", "max")}


@dataclass(frozen=True)
class Attribute:
    """A value made from a column of a path's last table, or the count of the path's rows.

    `category` and `number` are SQL over that table. `form` says which of the two is set and how it is aggregated:
    "items" has a list as its category.
    """

    name: str
    path: JoinPath
    form: Literal["number", "date", "category", "items", "rows"]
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
    describe: Describe = describe_feature  # puts one of its features into words, for a reason

    @property
    def many(self) -> bool:
        return self.path.many or self.form in ("items", "rows")

    @property
    def weighted(self) -> bool:
        return self.links and self.many and self.number != sql.NULL
