"""Numbers such as -999, which stand for a missing value and lie far from all real ones."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from relpipe._core import log
from relpipe._core.names import counted, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import staging
from relpipe._schema.numbers import codes
from relpipe._schema.schema_file import column_line
from relpipe._schema.staging import StagedTable

_OUTERMOST = 4  # values at each end. A survey may have 97, 98 and 99
_FEWEST_OTHERS = 5  # different values. With fewer, the column is a set of codes
_FAR = 2  # times the range of the other values
_HUGE = 1e9  # from here a round number is a program's fill value, and not a price


def blank_sentinels(engine: Engine, table: StagedTable, keys: Collection[str]) -> None:
    """Blank the sentinels of each column of amounts whose kind nobody has declared."""
    sentinels = {}
    for name, profile in table.profiles.items():
        is_guessed = name not in keys and name not in table.ignored and name not in table.rules.columns
        spikes = find_sentinels(engine, table, name) if is_guessed else []
        if spikes and not (profile.family == "whole" and codes.holds_codes(engine, table, name)):
            sentinels[name] = spikes
    blank(engine, table, sentinels)


def blanked(number: Sql, sentinels: Sequence[float]) -> Sql:
    """Return SQL for a number, or NULL where it is one of the sentinels."""
    return sql.text("case when not {is_one} then {number} end", is_one=is_among(number, sentinels), number=number)


def is_among(number: Sql, sentinels: Sequence[float]) -> Sql:
    """Return SQL for whether a number is one of the sentinels."""
    listed = sql.commas(map(sql.literal, sentinels))
    return sql.text("(cast({number} as double) in ({sentinels}))", number=number, sentinels=listed)


def find_sentinels(engine: Engine, table: StagedTable, name: str) -> list[float]:
    """Return the values of a column that are spelled like sentinels and lie far from the others."""
    profile = table.profiles[name]
    if profile.family not in ("whole", "real") or not any(map(_looks_like_a_code, (profile.low, profile.high))):
        return []
    number = profile.as_number(sql.name(name))
    select = sql.step("columns/outermost_values", table=table.relation, number=number, most=_OUTERMOST + _FEWEST_OTHERS)
    cells = dict(sorted(engine.rows(select)))
    values = list(cells)
    for count_below, count_above in _splits():
        outer = [*values[:count_below], *values[len(values) - count_above :]]
        others = values[count_below : len(values) - count_above]
        if len(others) >= _FEWEST_OTHERS and all(_is_sentinel(value, cells[value], others) for value in outer):
            return outer
    return []


def _is_sentinel(value: float, cells: int, others: Sequence[float]) -> bool:
    """Judge a value, given the lowest and highest of the others in order."""
    # A large value may be real if it occurs once, or if it is a price such as 99.99 among 9.99 and 14.99.
    are_prices = 2 * sum(_digits(other).endswith(("9", "95")) for other in others) >= len(others)
    may_be_real = value > 0 and (cells == 1 or are_prices)
    return not may_be_real and _looks_like_a_code(value) and is_far(value, others[0], others[-1])


def _digits(value: float) -> str:
    """Return a number's digits, without the noise of a single-precision fraction."""
    spelled = f"{abs(value):.0f}" if value % 1 == 0 else f"{abs(value):.7g}"
    return spelled.replace(".", "")


def _splits() -> Iterator[tuple[int, int]]:
    """Yield how many of the lowest and of the highest values may be sentinels, the most first."""
    counts = range(_OUTERMOST, -1, -1)
    return ((below, above) for below in counts for above in counts)


def is_far(value: float, low: float, high: float) -> bool:
    """Return whether a value is far outside a range. Below amounts that are never negative, -99 is far enough."""
    gap = max(low - value, value - high)
    return gap > _FAR * (high - low) or (value <= -99 and low >= 0)


def _looks_like_a_code(value: float) -> bool:
    """Return whether a number is one that people or programs pick for "none", and not a round amount such as 5000.

    Those are runs of a digit (999, -99.9, 9998, 888), the limits of a binary integer (32767), fill values (1e20),
    and the digits of a date that stands for none (99991231).
    """
    size = abs(value)
    is_limit = size >= 128 and any(math.log2(size + step).is_integer() for step in ((0, 1) if value < 0 else (1,)))
    is_fill = size >= 2**63 or (size >= _HUGE and math.log10(size).is_integer())
    is_run = bool(re.fullmatch(r"([6-9])\1+|9+[678]", _digits(value))) and size >= 9
    is_no_date = bool(re.fullmatch(r"(9999|2999|1900|1753)(0101|1231)(000000|235959)?", _digits(value)))
    return is_run or is_limit or is_fill or is_no_date or value in (-1, -9)


def blank(engine: Engine, table: StagedTable, sentinels: Mapping[str, Sequence[float]]) -> None:
    """Rewrite the table without the sentinels, and say so. They stay in its written text, where one may be a class."""
    if not sentinels:
        return
    for name, values in sentinels.items():
        is_one = is_among(sql.name(name), values)
        cells = engine.count(sql.text("{table} where {is_one}", table=table.relation, is_one=is_one))
        spelled = " and ".join(f"{value:.15g}" for value in values)
        line = column_line(table.name, name, '"number"')
        refit = ", and fit again" if table.rules.from_model else ""
        log.note(
            f"{quoted(f'{table.name}.{name}')} has {spelled} in {counted(cells, 'row')}, far from its other values. "
            f"As a number, that is read as missing. If it is real, write {line}{refit}."
        )
    staging.keep_written(engine, table, list(sentinels))
    staging.rewrite(engine, table, {name: blanked(sql.name(name), values) for name, values in sentinels.items()})
    table.sentinels |= sentinels
