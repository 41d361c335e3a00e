"""A table of plans, and the features that it gives each window. A model file keeps them."""

from dataclasses import dataclass
from typing import Literal

from relpipe._core.durations import as_day, from_day, spelled
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._questions.forecast.facts import Fact
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates.counted import as_days


@dataclass(frozen=True)
class PlanDate:
    """A column of dates."""

    column: str
    spelling: str  # as `DateFinder` names it

    def days(self, database: StagedDatabase, table: str) -> Sql:
        return as_days(sql.name(self.column), database.tables[table].profiles[self.column], self.spelling)


@dataclass(frozen=True)
class PlanFeature:
    """A function of the rows that are planned for one window. A mean holds on until the next window that has rows."""

    function: Literal["count", "sum", "avg", "null_share"]
    column: str | None = None
    category: str | None = None  # with one, the value is 1 where the column has it, and 0 elsewhere


@dataclass(frozen=True)
class PlannedRows:
    """The rows of one table that are known ahead."""

    table: str
    date: PlanDate
    until: PlanDate | None  # the last day that a row holds for
    entered: PlanDate | None  # from which a row is known
    reach: float | None  # without that: for how many days ahead rows are known
    links: tuple[tuple[Fact, str], ...]  # each column of it that must equal a fact of the row. A calendar has none
    features: tuple[PlanFeature, ...]

    @property
    def dates(self) -> list[str]:
        return [date.column for date in (self.date, self.until, self.entered) if date]

    @property
    def columns(self) -> list[str]:
        """All columns of its table that are read."""
        values = (feature.column for feature in self.features if feature.column)
        return list(dict.fromkeys([*self.dates, *(column for _, column in self.links), *values]))

    def is_readable_in(self, database: StagedDatabase) -> bool:
        """Return whether the facts that it is linked by are there. A flat table's may vary only before some date."""
        return all(fact.column in database.tables[fact.table].profiles for fact, _ in self.links)

    def name_of(self, feature: PlanFeature) -> str:
        """Name a feature, as in `avg(price.amount, planned)`."""
        subject = ".".join(filter(None, [self.table, feature.column]))
        if feature.category is not None:
            subject += " = '" + feature.category.replace("'", "''") + "'"
        return f"{feature.function}({subject}, planned)"

    def in_words(self, at: float) -> str:
        """Say which rows count, for a forecast on the day `at`."""
        rows = f"{quoted(self.table)} by its {quoted(self.date.column)}"
        if self.entered:
            return f"{rows}, from its {quoted(self.entered.column)} on"
        last = from_day(at + (self.reach or 0) - 1)
        return f"{rows}, up to {spelled(from_day(int(as_day(last))))}"
