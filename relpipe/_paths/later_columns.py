"""Finding the columns of a related row that are set after its time, and so would tell of the future."""

from collections import defaultdict

import numpy as np

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Timing
from relpipe._schema.numbers.codes import FEW_VALUES
from relpipe._schema.staging import StagedTable

_FEWEST = 10  # rows with a later date and without it, from which a pattern among them is no coincidence
_APART, _NEARLY_NEVER, _FOLLOWS = 0.8, 0.03, 0.99
_OPEN_END = 80_000.0  # days since 1970. A later end stands for none, also where too few dates show it
_MOST_COMPARED = 200  # columns


def set_with(timing: Timing, name: str, date: str) -> list[str]:
    """Return the columns that tell of a later date: those that are blank with it, a status, and a duration."""
    day = timing.day(name, date)
    if timing.is_date(name, date):
        day = sql.text("case when {day} < {open_end} then {day} end", day=day, open_end=_OPEN_END)
    delay = sql.text("{day} - coalesce({time}, 0)", day=day, time=timing.time_in(name))
    return telling_of(timing, name, delay)


def changed_with(timing: Timing, name: str, date: str) -> list[str]:
    """Return the columns that tell whether a row has been changed, given the date of its last change."""
    delay = sql.text("nullif({day} - {time}, 0)", day=timing.day(name, date), time=timing.time_in(name))
    return telling_of(timing, name, delay)


def telling_of(timing: Timing, name: str, delay: Sql) -> list[str]:
    """Return the columns that tell whether a row has a delay, or how long that is."""
    table, kinds = timing.database.tables[name], timing.database.columns[name]
    columns = [
        it for it in plain_columns(timing, name) if kinds[it].kind != "entity" or table.profiles[it].filled < table.rows
    ]
    selects = []
    for at, column in enumerate(columns[:_MOST_COMPARED]):
        profile, value = table.profiles[column], sql.name(column)
        amount = profile.as_number(value) if kinds[column].kind == "number" else sql.text("cast(null as double)")
        has_few = profile.family in ("text", "whole", "boolean") and profile.distinct <= FEW_VALUES
        value = value if has_few else sql.text("case when {it} is not null then 1 end", it=value)
        parts = {"value": value, "amount": amount, "delay": delay, "table": timing.with_time(name)}
        selects.append(sql.step("task/set_with", number=at, **parts))
        if has_few and kinds[column].kind == "number":  # within one value nothing varies
            selects.append(sql.step("task/set_with", number=-1 - at, **parts | {"value": sql.literal(1)}))
    found = defaultdict(list)
    for at, *counts, follows in timing.database.engine.rows(sql.union(selects)) if selects else ():
        found[at].append([*map(float, counts), abs(follows or 0)])
    telling = {max(at, -1 - at) for at, rows in found.items() if _tells(np.array(rows))}
    return [column for at, column in enumerate(columns) if at in telling]


def _tells(rows: np.ndarray) -> bool:
    """Judge the rows of task/set_with.sql. A few exceptions, such as a renewed subscription, change nothing."""
    counts, is_blank = rows[:, :2], rows[:, 2] > 0
    if np.any((rows[:, 3] > _FOLLOWS) & (counts[:, 1] >= _FEWEST)):
        return True
    if counts.sum(axis=0).min() < _FEWEST:
        return False
    while_blank, once_set = (counts / counts.sum(axis=0)).T
    has_none_before = while_blank[~is_blank].sum() <= _NEARLY_NEVER * once_set[~is_blank].sum()
    return bool(has_none_before or np.abs(while_blank - once_set).sum() / 2 >= _APART)


def plain_columns(timing: Timing, name: str) -> list[str]:
    """Return the columns of a table that are in use, and are neither identifiers nor dates."""
    return [
        column.name
        for column in timing.database.columns[name].values()
        if column.kind not in ("identifier", "ignored") and not timing.is_date(name, column.name)
    ]


def fixed_columns(table: StagedTable) -> set[str]:
    """Return the columns of which relpipe.toml says that they never change."""
    return {table.find(name, f"{table.rules.entry}.fixed") for name in table.rules.fixed}
