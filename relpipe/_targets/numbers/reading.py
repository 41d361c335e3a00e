"""A target column of numbers: reading it as other number columns are read, and checking that it can be learned."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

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
from relpipe._targets.classes.reading import Target, find_column, select_labels
from relpipe._targets.numbers.scoring import NumberTarget

_MOST_FOR_RANGES = 200_000  # values; more are sampled
_CODES = (-1, -9, -99, -999, -9999)  # that often stand for a missing amount
_FEWEST_TO_JUDGE, _FAR_OUT = 50, 50  # values; and times as far from their median as the third farthest
_LARGEST = 1e100  # so that squares and their sums stay finite


def read_number_target(
    database: StagedDatabase, table_name: str, column_name: str, missing: Sequence[str] | None, *, given: bool = False
) -> Target:
    """Read the known values. With `given`, they are for a saved model, so there may be none or only one."""
    table, column, name = find_column(database, table_name, column_name)
    if table.profiles[column].family == "date":
        raise DataError(f"the target {name} holds dates. Make it a number first, such as the days since another date.")
    if any(key.table == table.name and column in key.columns for key in database.keys):
        raise DataError(f"the target {name} is a key to another table, and no amount. Use `relpipe classify`.")
    text, value = _as_text_and_number(database, table, column)
    words = [each.strip() for each in missing or ()]
    numbers = [number for number in map(_number, words) if number is not None]
    for number in table.sentinels.get(column, ()) if missing is None else numbers:
        text = sql.text("case when {value} = {number} then null else {text} end", value=value, text=text, number=number)
        value = sql.text("nullif({value}, {number})", value=value, number=number)
    unread = sql.text(
        "lower({text}) not in ({markers})",
        text=text,
        markers=sql.commas(map(sql.literal, ["", *MISSING_MARKERS, *map(str.lower, words)])),
    )
    if words:
        listed = sql.commas(map(sql.literal, words))
        value = sql.text("case when {text} not in ({words}) then {value} end", text=text, words=listed, value=value)
    found = database.engine.record(
        sql.step("task/numbers", rows=table.with_written, text=text, value=value, counts=unread)
    )
    if found["unread"]:
        example = found["example"][:40]
        raise DataError(
            f"the target {name} has {counted(int(found['unread']), 'value')} that cannot be read as a number, such as "
            f"{quoted(example)}. Correct the data, pass {option('missing')} {quoted(example)} to predict such rows, or "
            "use `relpipe classify` if these are classes."
        )
    if found["known"] and max(abs(found["low"]), abs(found["high"])) > _LARGEST:
        raise DataError(
            f"the target {name} has a value past {_LARGEST:g}. Correct it, or pass it to {option('missing')}."
        )
    if not given and not found["known"]:
        raise DataError(f"the target {name} has no known value. Fill it in for some rows.")
    if not given and found["low"] == found["high"]:
        raise DataError(
            f"the target {name} is {in_figures(found['low'])} in every known row. There is nothing to learn."
        )
    labels = select_labels(table, text, value)
    known = sql.text("select * from ({labels}) as written where value is not null", labels=labels)
    if found["known"] > _MOST_FOR_RANGES:
        known = sql.step("statistics/known_sample", known=sql.subquery(known), most=_MOST_FOR_RANGES)
    values = database.engine.arrays(sql.text("select value from ({known}) as known", known=known))["value"]
    if (
        not given
        and found["low"] in _CODES
        and (values < 0).sum() == (values == found["low"]).sum()
        and len(np.unique(values)) > 20
    ):
        code = f"{found['low']:g}"
        log.warn(
            f"{name} is never negative, but for {code}. If that stands for a missing value, pass --missing {code}."
        )
    if not given and len(values) >= _FEWEST_TO_JUDGE:
        distances = np.abs(values - np.median(values))
        if 0 < _FAR_OUT * np.partition(distances, -3)[-3] < distances.max():
            log.warn(
                f"{name} has the value {values[distances.argmax()]:.15g}, far from all others, which will sway "
                "every mean. If it is wrong, correct it or pass it to --missing. If not, --metric mae may suit better."
            )
    return _target(table, column, labels, values, given)


def blank_number_target(database: StagedDatabase, table_name: str, column_name: str, values: Floats) -> Target:
    """Return a target for the caller's values, none of which is read from the source."""
    table, column, _ = find_column(database, table_name, column_name)
    labels = select_labels(table, sql.text("cast(null as varchar)"), sql.text("cast(null as double)"))
    return _target(table, column, labels, values, True)


def computed_number_target(table: StagedTable, column: str, engine: Engine, *, given: bool) -> Target:
    """Return a target whose numbers a task has computed itself, so that they need no checks."""
    value = sql.name("typed", column)
    labels = select_labels(table, sql.text("cast({it} as varchar)", it=value), value)
    known = sql.text("select value from ({labels}) as written where value is not null", labels=labels)
    return _target(table, column, labels, engine.arrays(known)["value"], given)


def _target(table: StagedTable, column: str, labels: Sql, values: Floats, given: bool) -> Target:
    numbers = NumberTarget.of(values)
    ranges = pd.DataFrame({"label": numbers.classes, "value": numbers.starts})
    return Target(table, column, labels, sql.literal(""), ranges, given, numbers)


def _as_text_and_number(database: StagedDatabase, table: StagedTable, column: str) -> tuple[Sql, Sql]:
    """Return the column of `with_written` as it was written, and as a number."""
    typed, profile, conversion = table.with_sentinels(column), table.profiles[column], table.conversions.get(column)
    if database.columns[table.name][column].kind == "duration" and profile.family == "text":
        name = quoted(f"{table.name}.{column}")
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
        name = quoted(f"{table.name}.{column}")
        raise DataError(f"the target {name} cannot be read as numbers: {conversion.doubt}. {conversion.fix}.")
    return tidied(sql.text("cast({it} as varchar)", it=typed)), conversion.value


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
