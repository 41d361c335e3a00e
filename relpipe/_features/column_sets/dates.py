"""A date that is split over a year, a month and perhaps a day."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.attributes import Attribute, steady_columns
from relpipe._features.cycles import cycles_of
from relpipe._features.wording import describe_date
from relpipe._paths.paths import JoinPath
from relpipe._questions.task import Task
from relpipe._schema.profiles import Profile
from relpipe._schema.staging import StagedTable
from relpipe._schema.vocabulary import mentions

_YEARS = (1900, 2100)
_MONTH_NAMES = " jan feb mar apr may jun jul aug sep oct nov dec "
_MONTH_WORDS = frozenset({"month", "mo", "mon", "mnth", "mm", "mes", "mois", "monat", "mese", "maand"})
_DAY_WORDS = frozenset({"day", "dd", "dom", "dia", "jour", "tag", "giorno", "dag"})
_FARTHEST = 3  # columns from the year, in which its month and day are looked for
_NEARLY_ALL = 0.995  # of the rows that have all parts, in which they make a date
_FEWEST_MONTH_ENDS = 12  # rows on a 31st. Other numbers would put two in five of them in a shorter month


@dataclass(frozen=True)
class SplitDate:
    """Its `columns` are the year, the month and any day."""

    path: str
    columns: tuple[str, ...]
    is_amount = False

    def attributes(self, task: Task, path: JoinPath) -> Iterator[Attribute]:
        """Yield what a column of dates would give, but for what its parts say already."""
        moment = _moment(task.database.tables[path.table], self.columns)
        name = f"date({', '.join(path.prefix + column for column in self.columns)})"
        plain = Attribute(name, path, "category", self.columns[0], also=self.columns[1:], subject="date")
        days = sql.text("epoch(cast({it} as timestamp)) / 86400", it=moment)
        yield replace(plain, name=f"days({name})", form="date", number=days, describe=describe_date)
        if len(self.columns) == 3 and not path.hops:
            yield from (it for it in cycles_of(plain, moment) if not it.name.startswith(("month(", "day_of_month(")))


def is_year(profile: Profile) -> bool:
    return profile.family == "whole" and _YEARS[0] <= profile.low <= profile.high <= _YEARS[1]


def find_split_dates(task: Task) -> Iterator[SplitDate]:
    """Yield those of the row and of its parents. A task with a time has its order already."""
    for path in task.paths.indirect if not task.timing.columns else ():
        table = task.database.tables[path.table]
        names = steady_columns(task, path) if not path.many else []
        taken: set[str] = set()
        places = {name: place for place, name in enumerate(table.profiles)}
        for year in (name for name in names if is_year(table.profiles[name])):
            near = [name for name in names if name not in taken and 0 < abs(places[name] - places[year]) <= _FARTHEST]
            near.sort(key=lambda name: abs(places[name] - places[year]))
            if parts := _parts(task, table, year, near):
                taken.update(parts)
                yield SplitDate(path.name, parts)


def _parts(task: Task, table: StagedTable, year: str, near: list[str]) -> tuple[str, ...] | None:
    """Return the columns of a year's date. Where too few rows show the lengths of the months, the names must tell."""
    months = [name for name in near if _may_count_to(table.profiles[name], 12, as_text=True)]
    days = [name for name in near if _may_count_to(table.profiles[name], 31) and table.profiles[name].high > 12]
    for parts in [*((year, *pair) for pair in itertools.product(months, days)), *((year, month) for month in months)]:
        if len(set(parts)) < len(parts):
            continue
        present = sql.joined(" and ", (sql.text("{it} is not null", it=sql.name(name)) for name in parts))
        select = sql.text(
            "select count(*), count(moment), count(case when day(moment) = 31 then 1 end), "
            "count(distinct month(moment)) from (select {moment} as moment from {table} where {present}) as moments",
            moment=_moment(table, parts),
            table=table.relation,
            present=present,
        )
        [(rows, dates, month_ends, month_count)] = task.database.engine.rows(select)
        is_month = table.profiles[parts[1]].family == "text" or mentions(parts[1], _MONTH_WORDS)
        is_named = is_month and all(mentions(day, _DAY_WORDS) for day in parts[2:])
        is_shown = month_ends >= _FEWEST_MONTH_ENDS and month_count == 12 and dates == rows
        if dates and dates >= _NEARLY_ALL * rows and (is_named or is_shown):
            return parts
    return None


def _may_count_to(profile: Profile, most: int, *, as_text: bool = False) -> bool:
    if profile.family == "text":
        return (as_text or profile.integers == profile.distinct) and 1 < profile.distinct <= most
    return profile.family == "whole" and 1 <= profile.low < profile.high <= most


def _moment(table: StagedTable, parts: tuple[str, ...]) -> Sql:
    """Return SQL for the date, or NULL. A month may be an English name."""
    texts = [table.profiles[name].as_text(sql.name(name)) for name in parts]
    by_name = sql.text(
        "cast(nullif(strpos({names}, ' ' || lower(substr({it}, 1, 3)) || ' '), 0) + 3 as double) / 4",
        names=_MONTH_NAMES,
        it=texts[1],
    )
    month = sql.text("coalesce(try_cast({it} as integer), cast({by_name} as integer))", it=texts[1], by_name=by_name)
    return sql.text(
        "try_cast({year} || '-' || cast({month} as varchar) || '-' || {day} as date)",
        year=texts[0],
        month=month,
        day=texts[2] if texts[2:] else "1",
    )
