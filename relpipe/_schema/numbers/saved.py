"""Reading today's numbers as a model's fit read them: without the same sentinels, and in the same unit."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from relpipe._core import log
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema.dates.placeholders import blank_as_saved
from relpipe._schema.numbers.sentinels import blank, find_sentinels, is_far
from relpipe._schema.staging import StagedTable, rewrite


@dataclass(frozen=True)
class SavedNumbers:
    """What a model keeps about a column of numbers. Of dates it keeps only the sentinels, as days since 1970."""

    low: float  # of the real values
    high: float
    sentinels: Sequence[float]
    is_percent: bool  # whether it was written with percent signs, which are dropped

    @classmethod
    def of(cls, table: StagedTable, name: str) -> "SavedNumbers":
        profile = table.profiles[name]
        sentinels = table.sentinels.get(name, profile.placeholders)
        return cls(profile.low, profile.high, sentinels, _is_percent(table, name))


def read_as_saved(engine: Engine, table: StagedTable, saved: Mapping[str, SavedNumbers], keys: Collection[str]) -> None:
    """Blank the fit's sentinels, and any new one that is also far from all that the fit saw. Then match its units."""
    dates = {name: numbers.sentinels for name, numbers in saved.items() if table.profiles[name].family == "date"}
    blank_as_saved(engine, table, dates, keys)
    saved = {name: numbers for name, numbers in saved.items() if name not in dates}
    sentinels = {}
    for name, numbers in saved.items():
        profile = table.profiles[name]
        new = [value for value in find_sentinels(engine, table, name) if is_far(value, numbers.low, numbers.high)]
        if present := [value for value in {*numbers.sentinels, *new} if profile.low <= value <= profile.high]:
            sentinels[name] = sorted(present)
    blank(engine, table, sentinels)
    for name, numbers in saved.items():
        if numbers.is_percent != _is_percent(table, name):
            _match_percentages(engine, table, name, numbers)


def _match_percentages(engine: Engine, table: StagedTable, name: str, saved: SavedNumbers) -> None:
    """Rescale a column that gained or lost its percent signs. 16.8% may become 16.8 or 0.168, as its size shows."""
    profile = table.profiles[name]
    size, saved_size = max(abs(profile.low), abs(profile.high)), max(abs(saved.low), abs(saved.high))
    factor = 100 if saved.is_percent else 0.01
    if not size or not saved_size or abs(math.log(size * factor / saved_size)) >= abs(math.log(size / saved_size)):
        return
    # Rounding gives back 0.168, where the product is a little off.
    rescaled = sql.text("round({number} * {factor}, 12)", number=profile.as_number(sql.name(name)), factor=factor)
    rewrite(engine, table, {name: rescaled})
    unit = "percentages" if saved.is_percent else "fractions"
    log.note(f"{quoted(f'{table.name}.{name}')} is turned into {unit}, which it held in the fit.")


def _is_percent(table: StagedTable, name: str) -> bool:
    return name in table.conversions and table.conversions[name].percent
