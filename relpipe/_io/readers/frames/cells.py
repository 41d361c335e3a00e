"""Giving a column of Python objects the one type that holds all of its cells."""

import datetime
import itertools
import json
import uuid
from collections.abc import Collection, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

_DECIMAL_DIGITS = 38  # the most that a decimal has in DuckDB and in Spark
_EXACT_DOUBLE = 2**53  # a double holds every whole number up to this
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_READ_AS_THEY_ARE = (str, bool, float, bytes, datetime.date, datetime.timedelta, uuid.UUID)
_NEVER_BLANK = (str, bool, int, bytes, datetime.date, datetime.datetime, list, dict, np.ndarray)


def of_one_type(cells: list[Any]) -> list[Any]:
    """Return the cells as blanks and values of one type. What no other type holds becomes text."""
    types = set(map(type, cells)) - {type(None)}
    if types != {float} and not types.issubset(_NEVER_BLANK):  # among floats alone, DuckDB itself takes NaN for blank
        cells = [_plain(cell) for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    if not types or (len(types) == 1 and types.issubset(_READ_AS_THEY_ARE)):
        return cells
    filled = [cell for cell in cells if cell is not None]
    converted = iter(_converted(filled, types))
    return [None if cell is None else next(converted) for cell in cells]


def _converted(cells: list[Any], types: Collection[type]) -> list[Any]:
    def all_are(*classes: type) -> bool:
        return all(issubclass(kind, classes) for kind in types)

    if all_are(Real, Decimal):
        return _numbers(cells, are_exact=all_are(Integral, Decimal))
    if all_are(datetime.date):
        return _moments(cells)
    if all_are(datetime.timedelta):
        return cells
    if all_are(datetime.time) and not any(cell.tzinfo for cell in cells):
        return cells
    if all_are(bytes, bytearray, memoryview):
        return [bytes(cell) for cell in cells]
    if all_are(*_LISTS):
        return _lists(cells)
    if all_are(Mapping):
        return _records(cells)
    return [_as_text(cell) for cell in cells]


def _plain(cell: Any) -> Any:
    """Return None for a blank of any library, and Python's own value for one of NumPy's."""
    if isinstance(cell, Decimal):
        return None if cell.is_nan() else cell
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return None
    if isinstance(cell, np.datetime64):
        return pd.Timestamp(cell)
    if isinstance(cell, np.timedelta64):
        return pd.Timedelta(cell)
    return cell.item() if isinstance(cell, np.generic) else cell


def _numbers(cells: list[Any], *, are_exact: bool) -> list[Any]:
    """Return integers or decimals where those hold every cell, and otherwise doubles, unless they would round an id."""
    if all(isinstance(cell, Integral) for cell in cells):
        return _integers(cells)
    if are_exact:
        decimals = [Decimal(format(Decimal(cell), "f")) for cell in cells]  # 1E+3 becomes 1000
        if all(decimal.is_finite() for decimal in decimals):
            whole_digits = max(max(decimal.adjusted() + 1, 1) for decimal in decimals)
            fraction_digits = max(-int(decimal.as_tuple().exponent) for decimal in decimals)
            if whole_digits + fraction_digits <= _DECIMAL_DIGITS:
                return decimals
    has_long_id = any(not isinstance(cell, float) and abs(cell) > _EXACT_DOUBLE for cell in cells)
    if has_long_id and all(abs(cell) != float("inf") and cell == int(cell) for cell in cells):
        return _integers(cells)
    return [float(Decimal(cell) if isinstance(cell, int) else cell) for cell in cells]  # too large an int is infinite


def _integers(cells: list[Any]) -> list[Any]:
    integers = [int(cell) for cell in cells]
    if max(map(abs, integers)) < 10**_DECIMAL_DIGITS:
        return integers
    return [str(integer) for integer in integers]


def _moments(cells: list[Any]) -> list[datetime.datetime]:
    """Return dates and times as times. If any has a zone, all are in UTC, as one without a zone is taken to be."""
    moments = [
        cell if isinstance(cell, datetime.datetime) else datetime.datetime.combine(cell, datetime.time())
        for cell in cells
    ]
    if not any(moment.tzinfo for moment in moments):
        return moments
    return [
        moment.astimezone(datetime.UTC) if moment.tzinfo else moment.replace(tzinfo=datetime.UTC) for moment in moments
    ]


def _lists(cells: list[Any]) -> list[Any]:
    """Return lists whose items all have one type. Lists of records become JSON text."""
    if all(isinstance(cell, np.ndarray) and cell.ndim == 1 for cell in cells):
        dtypes = {cell.dtype for cell in cells}
        if len(dtypes) == 1 and dtypes <= {np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)}:
            return cells  # such as embeddings, which are too many numbers to look at one by one
    lists = [_items(cell) for cell in cells]
    items = list(itertools.chain.from_iterable(lists))
    if any(issubclass(kind, Mapping) for kind in set(map(type, items))):
        return [_as_text(cell) for cell in lists]
    converted = iter(of_one_type(items))
    return [list(itertools.islice(converted, len(cell))) for cell in lists]


def _items(cell: Any) -> list[Any]:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)  # a set's own order differs from run to run
    return list(np.atleast_1d(cell) if isinstance(cell, np.ndarray) else cell)


def _records(cells: list[Any]) -> list[Any]:
    """Return records whose fields each have one type, or JSON text unless all have the same named fields."""
    fields = list(cells[0])
    distinct_fields = {field.casefold() for field in fields if isinstance(field, str) and field}
    if not fields or len(distinct_fields) < len(fields) or any(cell.keys() != cells[0].keys() for cell in cells):
        return [_as_text(cell) for cell in cells]
    columns = [of_one_type([cell[field] for cell in cells]) for field in fields]
    return [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]


def _as_text(cell: Any) -> str:
    if isinstance(cell, (Mapping, *_LISTS)):
        return json.dumps(_for_json(cell), ensure_ascii=False)
    if isinstance(cell, bytes):
        return cell.hex()
    return format(cell, "f") if isinstance(cell, Decimal) else str(cell)


def _for_json(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, Mapping):
        return {str(name): _for_json(field) for name, field in value.items()}
    if isinstance(value, _LISTS):
        return [_for_json(item) for item in _items(value)]
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if value is None or isinstance(value, str | int | float) else _as_text(value)
