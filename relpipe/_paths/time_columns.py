"""Finding each table's time, and what its other dates mean."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, match_name, option, quoted, words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.late_dates import meanings_of_dates
from relpipe._paths.later_columns import changed_with, fixed_columns, set_with
from relpipe._paths.paths import Paths
from relpipe._paths.timing import TableDates, Timing
from relpipe._schema import schema_file, vocabulary
from relpipe._schema.conversion import Conversion
from relpipe._schema.database import StagedDatabase
from relpipe._schema.dates.counted import DateFinder
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._schema.staging import StagedTable

_MOSTLY = 0.9  # of a table's rows
_MOST_PARTS = 30  # the rows that typically share one event


def own_time(table: StagedTable, target: str, given: str | None) -> str | None:
    """Return the time of the target's table, which is `given` or in relpipe.toml."""
    if given is not None:
        prefix = f"{table.name}.".casefold()
        bare = given[len(prefix) :] if given.casefold().startswith(prefix) and given not in table.profiles else given
        own = table.find(bare, option("time"))
    elif table.rules.time:
        own = table.find(table.rules.time, f"{table.rules.entry}.time")
    else:
        return None
    profile, name = table.profiles[own], quoted(f"{table.name}.{own}")
    if profile.family not in ("date", "whole", "real") or own == target:
        raise DataError(
            f"the time {name} must hold dates or numbers, and not be the target. "
            "`relpipe schema` shows how it was read."
        )
    if profile.filled < table.rows:
        log.warn(
            f"{name} is blank in {counted(table.rows - profile.filled, 'row')}: nothing counts as earlier or later."
        )
    return own


@dataclass(frozen=True)
class Hindsight:
    """What is known of some columns from elsewhere than the tables at hand, such as from the end of the data."""

    overwritten: frozenset[tuple[str, str]] = frozenset()  # each table and column
    not_times: frozenset[tuple[str, str]] = frozenset()  # dates at which their rows do not begin
    planned: frozenset[tuple[str, str]] = frozenset()  # dates that are known ahead, and so are not overwritten
    endings: frozenset[tuple[str, str]] = frozenset()  # dates at which their rows end
    recorded: Mapping[str, str] | None = None  # the date of recording, by table. None has it found in the tables

    def settled_by(self, timing: Timing) -> "Hindsight":
        """Add what was found in the whole data, for reading a part of it."""
        overwritten = {(table, column) for table, dates in timing.dates.items() for column in dates.overwritten}
        recorded = {table: timing.columns[table] for table, dates in timing.dates.items() if dates.happened}
        return replace(self, overwritten=self.overwritten | overwritten, recorded=recorded)


def find_timing(database: StagedDatabase, paths: Paths, own: str, hindsight: Hindsight) -> Timing:
    """Find the times of all tables that the paths reach, given the time `own` of the table at which they start."""
    home = database.tables[paths.indirect[0].table]
    finder = _Finder(database, paths, own, hindsight)
    finder.add(home, own)
    return finder.timing(paths.tables)


class _Finder:
    """Works through the tables. Times are dates or, if `own` holds plain numbers, columns of its name."""

    def __init__(self, database: StagedDatabase, paths: Paths, own: str, hindsight: Hindsight) -> None:
        self._database = database
        self._keys = paths.keys
        self._own = own
        self._home = paths.indirect[0].table
        self._hindsight = hindsight
        self._date_finder = DateFinder(database)
        self._dated = own in self._spellings(database.tables[self._home])
        self._events = {hop.far[0] for path in paths.indirect for hop in path.hops if hop.many}
        self._events |= {path.table for path in paths.direct}
        self._columns: dict[str, str] = {}
        self._dates: dict[str, TableDates] = {}
        self._timing = Timing(database, self._columns, self._dates)

    def timing(self, tables: Collection[str]) -> Timing:
        for name in tables:
            self.add(self._database.tables[name])
        needed = list(tables)
        for name in needed:  # it grows by each parent
            needed += [key.references] if (key := self._dates[name].parent) and key.references not in needed else []
        columns = {name: self._columns[name] for name in needed if name in self._columns}
        return Timing(self._database, columns, {name: self._dates[name] for name in needed})

    def add(self, table: StagedTable, time: str | None = None) -> None:
        """Work out the dates of one table, whose `time` may be given."""
        if table.name in self._dates:
            return
        spellings = self._spellings(table) if self._dated else {}
        self._dates[table.name] = TableDates(spellings)
        if time := time or self._time_of(table):
            self._columns[table.name] = time
        elif table.rules.time is None and table.name in self._events:
            self._dates[table.name] = TableDates(spellings, self._parent_of(table))
            if self._dated and not self._dates[table.name].parent:
                _refuse_unread_dates(table, spellings)
        self._read_other_dates(table)

    def _time_of(self, table: StagedTable) -> str | None:
        numbers = [name for name, profile in table.profiles.items() if profile.family in ("whole", "real")]
        comparable = list(self._dates[table.name].spellings) if self._dated else numbers
        if table.rules.time is None:
            ruled_out = self._hindsight.overwritten | self._hindsight.not_times | self._hindsight.endings
            comparable = [name for name in comparable if (table.name, name) not in ruled_out]
            same_name = match_name(self._own, comparable)
            return same_name or (self._likeliest(table, comparable) if self._dated else None)
        if not table.rules.time:
            return None
        column = table.find(table.rules.time, f"{table.rules.entry}.time")
        if column not in comparable and table.rows:
            needed = "dates" if self._dated else "numbers"
            raise DataError(f"{table.rules.entry}.time must hold {needed}, as the times that it is compared with do.")
        return column

    def _likeliest(self, table: StagedTable, columns: list[str]) -> str | None:
        """Choose the date at which a row came to be. A birth is not it, nor what befell a parent later."""

        def is_late(column: str) -> bool:
            named = vocabulary.mentions(column, vocabulary.ENDING | vocabulary.UPDATE)
            return named or column == table.rules.valid_to or table.profiles[column].filled < _MOSTLY * table.rows

        def rank(column: str) -> tuple[bool, bool, bool]:
            about = set(words(column)) - vocabulary.TIME
            is_bare = about <= set(vocabulary.subject(table.name)) | {"event"}
            return is_late(column), not is_bare, about.isdisjoint(vocabulary.BEGINNING)

        columns = [it for it in columns if table.profiles[it].filled and not vocabulary.mentions(it, vocabulary.BIRTH)]
        columns = [it for it in columns if table.name in self._events or not is_late(it)]
        best = [column for column in columns if rank(column) == min(map(rank, columns))]
        if len(best) < 2:
            return next(iter(best), None)
        days = [self._timing.day(table.name, column) for column in best]
        earliest = sql.text("least({days})", days=sql.commas(days))
        counts = self._counts(table, [sql.text("{it} = {earliest}", it=it, earliest=earliest) for it in days])
        return best[counts.index(max(counts))]

    def _parent_of(self, table: StagedTable) -> ForeignKey | None:
        """Return the key to the parent with a time that the fewest rows share, as the lines of one invoice do."""
        keys = [
            key
            for key in self._keys
            if key.table == table.name != key.references
            and key._is_plain
            and min(it.filled for it in table.profiles_of(key.columns)) - key.dangling >= _MOSTLY * table.rows
        ]
        for key in sorted(keys, key=lambda key: self._database.keys[key].fan_out):
            self.add(self._database.tables[key.references])
            if self._dates[key.references].parent or self._is_an_event(key):
                return key
        return None

    def _is_an_event(self, key: ForeignKey) -> bool:
        """Return whether a key's parent happens at its time, as an invoice does. A store only opens at its."""
        if (time := self._columns.get(key.references)) is None:
            return False
        is_small = self._database.keys[key].fan_out <= _MOST_PARTS and any(
            it.table == key.references for it in self._keys
        )
        is_named = vocabulary.mentions(key.references, vocabulary.EVENT) or not vocabulary.mentions(
            time, vocabulary.BEGINNING
        )
        return key.references in self._events or is_named or is_small

    def _read_other_dates(self, table: StagedTable) -> None:
        """Sort a table's other dates by what they mean, and find the columns that are set along with them."""
        name = table.name
        fixed = fixed_columns(table)
        overwritten = sorted(column for of, column in self._hindsight.overwritten if of == name)
        endings = [date for of, date in self._hindsight.endings if of == name]
        later = [date for date in dict.fromkeys([*self._dates_after_time(table), *endings]) if date not in overwritten]
        valid_to = self._valid_to(table, self._columns.get(name), later)
        settled = {
            valid_to,
            *endings,
            *fixed,
            *table.ignored,
            *(date for of, date in self._hindsight.planned if of == name),
        }
        doubtful = [date for date in later if date not in settled]
        meanings = self._meanings(name, doubtful)
        overwritten += [date for date, meaning in meanings.items() if meaning == "overwritten"]
        later = [date for date in later if date not in overwritten]
        if name in self._columns:
            changes = [date for date in overwritten if self._timing.is_date(name, date)]
            changed = [column for date in changes for column in changed_with(self._timing, name, date)]
            overwritten += [column for column in changed if column not in fixed]

        happened = None
        if recorded := next((date for date, meaning in meanings.items() if meaning == "recorded"), None):
            happened = self._columns[name]
            self._columns[name] = recorded
            later.remove(recorded)
        later = list(dict.fromkeys([*later, *filter(None, [valid_to])]))
        revealed = {
            column: date for date in later for column in set_with(self._timing, name, date) if column not in fixed
        }
        self._dates[name] = replace(
            self._dates[name],
            later=tuple(later),
            valid_to=valid_to,
            revealed=revealed,
            overwritten=tuple(dict.fromkeys(overwritten)),
            happened=happened,
        )

    def _dates_after_time(self, table: StagedTable) -> list[str]:
        """Return the dates that lie after the time of some row. Without a time, only their names can tell."""
        dates = self._dates[table.name]
        time = self._columns.get(table.name)
        others = [date for date in dates.spellings if date != time and table.profiles[date].filled]
        if not others or not (time or dates.parent):
            return [date for date in others if vocabulary.mentions(date, vocabulary.ENDING | vocabulary.UPDATE)]
        start = self._timing.time_in(table.name)
        are_later = [
            sql.text("{day} > {start}", day=self._timing.day(table.name, date), start=start) for date in others
        ]
        return [date for date, count in zip(others, self._counts(table, are_later), strict=True) if count]

    def _meanings(self, table: str, dates: list[str]) -> dict[str, str]:
        """Return what each later date means. Only events are recorded late. A name decides where the values cannot."""
        if self._hindsight.recorded is not None:
            return {date: "recorded" for date in dates if date == self._hindsight.recorded.get(table)}
        if table == self._home:
            return {}
        by_values = meanings_of_dates(self._timing, table, dates) if table in self._columns else {}
        meanings: dict[str, str] = {}
        for date in dates:
            meaning = by_values.get(date, "unknown")
            is_hinted = meaning == "unknown" and vocabulary.mentions(date, vocabulary.UPDATE)
            is_late_parent = meaning == "recorded" and table not in self._events
            meanings[date] = "overwritten" if is_hinted or is_late_parent else meaning
        return meanings

    def _valid_to(self, table: StagedTable, time: str | None, later: list[str]) -> str | None:
        if table.rules.valid_to is None:
            named = (it for it in later if vocabulary.mentions(it, vocabulary.VALIDITY))
            return next(named, None) if time and vocabulary.mentions(time, vocabulary.BEGINNING) else None
        if not table.rules.valid_to:
            return None
        column = table.find(table.rules.valid_to, f"{table.rules.entry}.valid_to")
        is_date = column in self._dates[table.name].spellings
        if not time or column == time or not (is_date or not self._dated or not table.profiles[column].filled):
            raise DataError(f"{table.rules.entry}.valid_to must hold dates, and the table's `time` must be another.")
        return column

    def _counts(self, table: StagedTable, conditions: list[Sql]) -> list[int]:
        counts = sql.commas(sql.text("count(*) filter (where {it})", it=it) for it in conditions)
        select = sql.text("select {counts} from {it} as own", counts=counts, it=self._timing.with_time(table.name))
        return list(self._database.engine.rows(select)[0])

    def _spellings(self, table: StagedTable) -> dict[str, str]:
        """Return how each column that holds dates spells them."""
        declared = [name for name in (self._own, table.rules.time, table.rules.valid_to) if name]
        spellings = {}
        for name in (name for name in table.profiles if name not in table.moved):
            is_named = bool(match_name(name, declared)) or vocabulary.names_a_time(name)
            if spelling := self._date_finder.spelling_of(table, name, is_named=is_named):
                spellings[name] = spelling
        return spellings


def _refuse_unread_dates(table: StagedTable, read: Collection[str]) -> None:
    """Refuse a table of events whose only dates cannot be read. With no time, its future rows would count too."""
    for name, profile in table.profiles.items():
        conversion = table.conversions.get(name, Conversion(sql.name(name)))
        is_varied = profile.family == "real" or profile.distinct > FEW_VALUES
        is_named = vocabulary.ends_with(name, vocabulary.MOMENT) and is_varied and name not in table.rules.columns
        is_unread = (conversion.dated or is_named) and name not in read
        if is_unread and not vocabulary.mentions(name, vocabulary.BIRTH):
            line = schema_file.column_line(table.name, name, '{ kind = "date", format = "..." }')
            doubt = conversion.doubt or "its spelling is not one that relpipe can infer"
            fix = conversion.fix or f"Spell them as 2024-12-31, or write {line}, with a format as in strptime"
            raise DataError(
                f"the dates in {quoted(f'{table.name}.{name}')} cannot be read, so earlier rows cannot be told from "
                f'later ones: {doubt}. {fix}. If all of its rows may count, set `time = ""` for the table.'
            )
