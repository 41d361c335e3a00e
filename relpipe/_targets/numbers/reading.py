"""A target column of numbers: reading it as other number columns are read, and checking that it can be learned."""

import math
from collections.abc import Sequence

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats
from relpipe._core.names import counted, in_figures, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema import retyping
from relpipe._schema.database import StagedDatabase
from relpipe._schema.shapes import tidied
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import LabelSelect, full_name, select_labels

_MOST_FOR_RANGES = 200_000  # values; more are sampled
_CODES = (-1, -9, -99, -999, -9999)  # that often stand for a missing amount
_FEWEST_DISTINCT = 20  # values, past which a column holds amounts, and such a code stands out
_FEWEST_TO_JUDGE = 50  # values, to call one of them far out
_FAR_OUT = 50  # times as far from the median as the third farthest value
_LARGEST = 1e100  # so that squares and their sums stay finite


def read_numbers(
    engine: Engine, table: StagedTable, column: str, text: Sql, value: Sql, missing: Sequence[str] | None
) -> LabelSelect:
    """Return the SELECT of a column's labels, given a cell as text and as a number. Raise if some cell is none."""
    name = full_name(table, column)
    words = [word.strip() for word in missing or ()]
    numbers = [number for number in map(_number, words) if number is not None]
    for number in table.sentinels.get(column, ()) if missing is None else numbers:
        text = sql.text("case when {value} = {number} then null else {text} end", value=value, text=text, number=number)
        value = sql.text("nullif({value}, {number})", value=value, number=number)
    if words:
        listed = sql.commas(map(sql.literal, words))
        value = sql.text("case when {text} not in ({words}) then {value} end", text=text, words=listed, value=value)
    _check_readable(engine, table, name, text, value, words)
    return select_labels(table, text, value)


def fetch_known(engine: Engine, labels: Sql) -> Floats:
    """Return the known values, or a sample of very many."""
    known = sql.subquery(_select_known(labels))
    if engine.count(known) > _MOST_FOR_RANGES:
        known = sql.subquery(sql.step("statistics/known_sample", known=known, most=_MOST_FOR_RANGES))
    return engine.arrays(sql.text("select value from {known} as known", known=known))["value"]


def check_learnable(engine: Engine, table: StagedTable, column: str, labels: Sql, known: Floats) -> None:
    """Raise unless the labels vary, and warn of a value that looks wrong. `known` may be a sample of them."""
    name = full_name(table, column)
    if not len(known):
        raise DataError(f"the target {name} has no known value. Fill it in for some rows.")
    select = sql.text("select min(value), max(value) from ({known}) as known", known=_select_known(labels))
    [(lowest, highest)] = engine.rows(select)
    if lowest == highest:
        raise DataError(f"the target {name} is {in_figures(lowest)} in every known row. There is nothing to learn.")
    is_only_negative_value = (known < 0).sum() == (known == lowest).sum()
    if lowest in _CODES and is_only_negative_value and len(np.unique(known)) > _FEWEST_DISTINCT:
        code = f"{lowest:g}"
        log.warn(
            f"{name} is never negative, but for {code}. If that stands for a missing value, pass --missing {code}."
        )
    if len(known) >= _FEWEST_TO_JUDGE:
        distances = np.abs(known - np.median(known))
        third_farthest = np.partition(distances, -3)[-3]
        if 0 < _FAR_OUT * third_farthest < distances.max():
            log.warn(
                f"{name} has the value {known[distances.argmax()]:.15g}, far from all others, which will sway "
                "every mean. If it is wrong, correct it or pass it to --missing. If not, --metric mae may suit better."
            )


def _select_known(labels: Sql) -> Sql:
    return sql.text("select * from ({labels}) as written where value is not null", labels=labels)


def _check_readable(
    engine: Engine, table: StagedTable, name: str, text: Sql, value: Sql, missing: Sequence[str]
) -> None:
    """Raise if a cell that is not blank, and is no marker of a missing value, gives no number that can be used."""
    markers = sql.commas(map(sql.literal, ["", *MISSING_MARKERS, *map(str.lower, missing)]))
    is_filled = sql.text("lower({text}) not in ({markers})", text=text, markers=markers)
    if table.condition:
        is_filled = sql.text("{is_filled} and {condition}", is_filled=is_filled, condition=table.condition)
    summary = engine.record(sql.step("task/numbers", rows=table.with_written, text=text, value=value, counts=is_filled))
    if summary["unread"]:
        example = quoted(summary["example"][:40])
        raise DataError(
            f"the target {name} has {counted(int(summary['unread']), 'value')} that cannot be read as a number, such "
            f"as {example}. Correct the data, pass {option('missing')} {example} to predict such rows, or "
            "use `relpipe classify` if these are classes."
        )
    if summary["known"] and max(abs(summary["low"]), abs(summary["high"])) > _LARGEST:
        raise DataError(
            f"the target {name} has a value past {_LARGEST:g}. Correct it, or pass it to {option('missing')}."
        )


def as_text_and_number(database: StagedDatabase, table: StagedTable, column: str) -> tuple[Sql, Sql]:
    """Return the column of `with_written` as it was written, and as a number."""
    typed = table.with_sentinels(column)
    profile = table.profiles[column]
    conversion = table.conversions.get(column)
    name = full_name(table, column)
    if any(key.table == table.name and column in key.columns for key in database.keys):
        raise DataError(f"the target {name} is a key to another table, and no amount. Use `relpipe classify`.")
    if database.columns[table.name][column].kind == "duration" and profile.family == "text":
        log.note(f"{name} holds lengths of time, which are predicted in seconds: 3:25 is 205, and 3:25:00 is 12300.")
        return tidied(sql.text("cast({it} as varchar)", it=typed)), profile.as_number(typed)
    if profile.family != "text":
        number = sql.text("cast(cast({it} as integer) as double)", it=typed) if profile.family == "boolean" else None
        number = number or profile.as_number(typed)
        if column in table.written and profile.family != "boolean":
            return tidied(sql.name("written", column)), number
        return sql.text("cast({it} as varchar)", it=number), number
    if not (conversion and conversion.doubt):  # it was taken for a code or a category, or has too much other text
        conversion = retyping.as_number(database.engine, table.name, column, typed)
    if conversion.doubt:
        raise DataError(f"the target {name} cannot be read as numbers: {conversion.doubt}. {conversion.fix}.")
    return tidied(sql.text("cast({it} as varchar)", it=typed)), conversion.value


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
