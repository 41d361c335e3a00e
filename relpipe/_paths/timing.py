"""When each row and each value became known, for tasks in which only what is strictly earlier than a row may count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from relpipe._core.names import distinct_names
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.paths import Hop
from relpipe._schema import vocabulary
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates.counted import as_days
from relpipe._schema.keys.joining import child_value, parent_value
from relpipe._schema.staging import StagedTable

NO_TIME = sql.text("cast(null as double)")
NEVER = float("inf")


class Outage(NamedTuple):
    """A stretch of time in which a table's events were not logged."""

    start: float
    end: float

    @property
    def days(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class TableDates:
    """What a table's dates mean, besides the one that is its time."""

    spellings: Mapping[str, str] = field(default_factory=dict)  # of each date column, as `DateFinder` names it
    parent: ForeignKey | None = None  # whose time its rows take, for want of their own
    later: tuple[str, ...] = ()  # dates that can lie after the row's time, such as closed_at
    valid_to: str | None = None  # the one of those at which a version of the row ends
    revealed: Mapping[str, str] = field(default_factory=dict)  # columns that are set along with a later date
    overwritten: tuple[str, ...] = ()  # columns whose earlier values are lost, such as last_login and status
    happened: str | None = None  # the date of an event that is recorded late. The table's time is then the recording's
    outages: tuple[Outage, ...] = ()
    lead: float = 0  # the days by which its rows are known before their time, as a planned launch is
    awaited: Outage | None = None  # whose rows have yet to arrive today. No model keeps it


@dataclass(frozen=True)
class Timing:
    """The time of each table that has one. Times are numbers, and those of dates count the days since 1970."""

    database: StagedDatabase
    columns: Mapping[str, str]  # each table's own time. It is empty for a task without time
    dates: Mapping[str, TableDates] = field(default_factory=dict)  # empty too for a model that has no history

    def of(self, table: str) -> TableDates:
        return self.dates.get(table, TableDates())

    def as_happened(self) -> "Timing":
        """Return the timing in which rows that are recorded late count from when they happened, as outcomes do."""
        happened = {table: dates.happened for table, dates in self.dates.items() if dates.happened}
        return replace(self, columns={**self.columns, **happened})

    def table_with_time(self, table: str) -> str:
        """Return the table whose time a table's rows have: itself, or the parent that they take it from."""
        key = self.of(table).parent
        return self.table_with_time(key.references) if key else table

    def outages_along(self, hops: Sequence[Hop]) -> list[Outage]:
        """Return the stretches in which the rows along some hops were not logged."""
        dates = [self.of(self.table_with_time(hop.far[0])) for hop in hops]
        return sorted({outage for its in dates for outage in (*its.outages, its.awaited) if outage})

    def logged_time(self, hops: Sequence[Hop], time: Sql) -> Sql:
        """Return a time on a clock that stood still while the log of the rows along some hops was down."""
        lost = "(least(greatest({time}, {start}), {end}) - {start})"
        stops = [sql.text(lost, time=time, start=outage.start, end=outage.end) for outage in self.outages_along(hops)]
        return sql.subquery(sql.joined(" - ", [time, *stops])) if stops else time

    def is_date(self, table: str, column: str) -> bool:
        """Return whether a column holds dates, under any spelling."""
        return column in self.of(table).spellings or self.database.tables[table].profiles[column].family == "date"

    def is_calendar(self, table: str, column: str) -> bool:
        """Return whether a column is a place in time, such as a date or a year, which later rows will lie beyond."""
        profile = self.database.tables[table].profiles[column]
        is_year = profile.family == "whole" and 1800 <= profile.low < profile.high <= 2200
        is_year = is_year and vocabulary.mentions(column, vocabulary.PERIOD)
        is_time = self.is_date(table, column) or column in (self.columns.get(table), self.of(table).valid_to)
        return bool(self.dates) and (is_time or (is_year and not vocabulary.mentions(column, vocabulary.BIRTH)))

    def day(self, table: str, column: str, alias: str | None = None) -> Sql:
        """Return the SQL of a time or a date as a number, which is NULL where it is blank."""
        value, profile = sql.name(*filter(None, [alias, column])), self.database.tables[table].profiles[column]
        return as_days(value, profile, self.of(table).spellings.get(column, "date"))

    def known_from(self, table: str, column: str | None) -> str | None:
        """Return the date before which a column of a related row counts as blank, if there is one."""
        its, is_time = self.of(table), column == self.columns.get(table)
        is_date = column in its.spellings or column in its.later
        return column if is_date and not is_time else its.revealed.get(column or "")

    def of_target(self, table: str, alias: str | None = None) -> Sql:
        """Return the SQL of the time from which a row is known, which is NULL without one."""
        if table not in self.columns:
            return NO_TIME
        day = self.day(table, self.columns[table], alias)
        return sql.text("({day} - {lead})", day=day, lead=float(lead)) if (lead := self.of(table).lead) else day

    def is_timed(self, hop: Hop) -> bool:
        """Return whether the rows that a hop reaches have a time."""
        return hop.far[0] in self.columns or self.inherits(hop)

    def inherits(self, hop: Hop) -> bool:
        """Return whether the rows that a hop reaches take their time from a parent which it does not come from."""
        return not hop.forward and self.of(hop.far[0]).parent not in (None, None if hop.start else hop.key)

    def relation(self, hop: Hop) -> Sql:
        """Return the table that a hop reaches, in the form that `moment` reads. A list of ids gives a row for each."""
        table = self.database.tables[hop.far[0]]
        relation = self.with_time(table.name) if self.inherits(hop) else table.relation
        if hop.forward or not hop.key.list:
            return relation
        item = sql.aliased(child_value(self.database.tables, hop.key), item_column(table))
        return sql.text("(select *, {item} from {relation} as lists)", item=item, relation=relation)

    def moment(self, hop: Hop, alias: str | None = None, known_from: str | None = None) -> Sql:
        """Return the SQL of the time of a row that a hop reaches or, with `known_from`, of one of its values.

        A blank time is infinite, since it is not known to be earlier.
        """
        table = hop.far[0]
        times = [self.time_in(table, alias)] if self.is_timed(hop) else []
        times += [self.day(table, known_from, alias)] if known_from else []
        times = [sql.text("coalesce({it}, {never})", it=it, never=NEVER) for it in times]
        return sql.text("greatest({it})", it=sql.commas(times)) if len(times) > 1 else next(iter(times), NO_TIME)

    def moment_of_step(self, hop: Hop, onward: Hop) -> Sql:
        """Return `moment` for a row on the way, from which the next hop may follow a key that is only set later."""
        return self.moment(hop, known_from=self.known_from(hop.far[0], onward.near[1][0]))

    def with_time(self, table: str) -> Sql:
        """Return a table with, if it takes its time from a parent, that time as one more column."""
        child = self.database.tables[table]
        if not (key := self.of(table).parent):
            return child.relation
        parent = self.database.tables[key.references]
        select = sql.step(
            "task/inherited_time",
            table=child.relation,
            key=child_value(self.database.tables, key, "child"),
            parent=self.with_time(parent.name),
            parent_key=parent_value(self.database.tables, key),
            time=self.time_in(parent.name),
            name=sql.name(self._added_column(table)),
        )
        return sql.subquery(select)

    def time_in(self, table: str, alias: str | None = None) -> Sql:
        """Return the SQL of the time of a row of `with_time`."""
        if self.of(table).parent:
            return sql.name(*filter(None, [alias, self._added_column(table)]))
        return self.of_target(table, alias)

    def _added_column(self, table: str) -> str:
        return distinct_names([*self.database.tables[table].profiles, "_moment"])[-1]


def item_column(table: StagedTable) -> str:
    """Return the name under which `Timing.relation` gives the items of a table's lists."""
    return distinct_names([*table.profiles, "_item"])[-1]
