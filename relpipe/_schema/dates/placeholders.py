"""Dates such as 9999-12-31 and 1900-01-01, which stand for "no end" or "no date". They are the sentinels of dates.

Dates are whole days since 1970 here.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from relpipe._core import log
from relpipe._core.names import counted, match_name, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import staging, vocabulary
from relpipe._schema.profiles import day_of, unless_on
from relpipe._schema.staging import StagedTable

_OUTERMOST = 3  # days at each end. Systems that were merged may each have brought their own placeholder
_FEWEST_OTHERS = 5  # different days, from which it shows where the real ones lie
_YEAR = 365.25  # days
_FAR = 10 * _YEAR  # from the other dates, for a day that people pick
_VERY_FAR = 100 * _YEAR  # for any day
_WIDER = 3  # times the widest gap among the nearest other dates, since the oldest of a history are sparse
_ENDS_OF_A_YEAR = ("01-01", "12-30", "12-31")  # 1899-12-30 is the zero of spreadsheets
_LIMITS_OF_TYPES = ("2038-01-19", "2079-06-06")  # of 32-bit Unix time, and of SQL Server's smalldatetime
_FIRST_REAL_DAY = int(np.datetime64("0002-01-01").astype(int))
_LAST_REAL_DAY = int(np.datetime64("2998-12-31").astype(int))
_FIRST_USUAL_DAY = int(np.datetime64("1850-01-01").astype(int))
_LAST_USUAL_DAY = int(np.datetime64("2100-01-01").astype(int))


def blank_placeholders(engine: Engine, table: StagedTable, keys: Collection[str]) -> None:
    """Blank the placeholders in each column of dates."""
    names = [name for name in table.profiles if may_have_placeholders(table, name)]
    blank_days(engine, table, find_placeholders(engine, table, names), keys)


def may_have_placeholders(table: StagedTable, name: str) -> bool:
    """Return whether a column holds dates that count as such, and not as categories."""
    declared = table.rules.columns.get(name)
    is_other_kind = declared is not None and declared.kind not in (None, "date", "identifier")
    return table.profiles[name].family == "date" and name not in table.ignored and not is_other_kind


def find_placeholders(engine: Engine, table: StagedTable, names: Sequence[str]) -> dict[str, list[float]]:
    """Return the placeholders of those of some columns that have any."""
    if not names:
        return {}
    days = [day_of(sql.name(name)) for name in names]
    ends = sql.commas(sql.text("min({day}), max({day})", day=day) for day in days)
    [row] = engine.rows(sql.text("select {ends} from {table}", ends=ends, table=table.relation))
    placeholders = {}
    for name, day, first, last in zip(names, days, row[::2], row[1::2], strict=True):
        if first is None or not (_is_suspect(first) or _is_suspect(last)):
            continue
        most = _OUTERMOST + _FEWEST_OTHERS
        select = sql.step("columns/outermost_values", table=table.relation, number=day, most=most)
        cells = {float(value): count for value, count in sorted(engine.rows(select))}
        if outer := _placeholders_among(cells, keeps_earliest=_starts_versions(table, name)):
            placeholders[name] = outer
    return placeholders


def _starts_versions(table: StagedTable, name: str) -> bool:
    """Return whether a column says from when a version of a row holds. 1900-01-01 then means "always", not "never"."""
    if table.rules.valid_to:
        return not match_name(name, [table.rules.valid_to])
    others = [other for other, profile in table.profiles.items() if profile.family == "date" and other != name]
    has_end = any(vocabulary.mentions(other, vocabulary.VALIDITY) for other in others)
    return has_end and vocabulary.mentions(name, vocabulary.BEGINNING)


def _placeholders_among(cells: Mapping[float, int], *, keeps_earliest: bool) -> list[float]:
    """Pick the placeholders from the first and the last days of a column, which come in order with their counts."""
    possible = [day for day in cells if _FIRST_REAL_DAY <= day <= _LAST_REAL_DAY]
    late = [day for day in cells if day > _LAST_REAL_DAY] + _far_from_the_rest(possible[::-1], cells)
    early = [day for day in cells if day < _FIRST_REAL_DAY] + _far_from_the_rest(possible, cells)
    return sorted(late if keeps_earliest else early + late)


def _far_from_the_rest(inward: Sequence[float], cells: Mapping[float, int]) -> list[float]:
    """Return the placeholders at one end of a column, given its days from that end inward."""
    for count in range(min(_OUTERMOST, len(inward) - _FEWEST_OTHERS), 0, -1):
        outer = inward[:count]
        nearest = inward[count : count + _FEWEST_OTHERS]
        if all(cells[day] > 1 and _is_far(day, nearest) for day in outer):
            return list(outer)
    return []


def _is_far(day: float, nearest: Sequence[float]) -> bool:
    """Return whether a day is too far from the nearest others to be real."""
    are_years = all(map(_is_picked, nearest))  # each is written as its first day, so that spelling says nothing
    least_gap = _FAR if _is_picked(day) and not are_years else _VERY_FAR
    widest_gap = max(abs(first - second) for first, second in itertools.pairwise(nearest))
    return _is_suspect(day) and abs(day - nearest[0]) > max(least_gap, _WIDER * widest_gap)


def _is_suspect(day: float) -> bool:
    return _is_picked(day) or not _FIRST_USUAL_DAY <= day <= _LAST_USUAL_DAY


def _is_picked(day: float) -> bool:
    """Return whether a day is one that people or programs pick for "none"."""
    return _spelled(day).endswith((*_ENDS_OF_A_YEAR, *_LIMITS_OF_TYPES))


def _spelled(day: float) -> str:
    return str(np.datetime64(int(day), "D"))


def blank_days(
    engine: Engine, table: StagedTable, placeholders: Mapping[str, Sequence[float]], keys: Collection[str]
) -> None:
    """Rewrite the table without some days, and say so. A key keeps them, and is blank only where it is a time."""
    for name, days in placeholders.items():
        column = sql.name(name)
        template = "{table} where {column} is not null and {blanked} is null"
        cells = engine.count(sql.text(template, table=table.relation, column=column, blanked=unless_on(column, days)))
        if cells:
            log.note(
                f"{quoted(f'{table.name}.{name}')} has {' and '.join(map(_spelled, days))} in {counted(cells, 'row')}, "
                "far from any real date. As a time, that is read as missing."
            )
        if name in keys:
            table.profiles[name] = replace(table.profiles[name], placeholders=days)
    if others := {name: days for name, days in placeholders.items() if name not in keys}:
        staging.keep_written(engine, table, list(others))
        staging.rewrite(engine, table, {name: unless_on(sql.name(name), days) for name, days in others.items()})
        table.sentinels |= others


def blank_as_saved(
    engine: Engine, table: StagedTable, saved: Mapping[str, Sequence[float]], keys: Collection[str]
) -> None:
    """Blank the placeholders of a model's fit, which a few new rows would not show, and any new ones."""
    new = find_placeholders(engine, table, list(saved))
    placeholders = {name: sorted({*saved[name], *new.get(name, ())}) for name in saved}
    blank_days(engine, table, {name: days for name, days in placeholders.items() if days}, keys)
