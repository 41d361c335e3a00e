"""Fitting predictions to the types of a table that exists already."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.names import option, quoted

ValueKind = Literal["boolean", "integer", "number", "date", "text", "other"]

_KINDS: dict[ValueKind, str] = {  # by how the databases, SQLAlchemy and Spark name their types
    "boolean": r"bool(ean)?",
    "integer": r"u?(tiny|small|medium|big|huge)?int(eger)?",
    "number": r"(float|double|real|numeric|decimal).*",
    "date": r"date",
    "text": r"(n|var|nvar)?char|(tiny|medium|long|ci)?text|string|clob",
}
_TRUTH = {"true": True, "false": False}


def kind_of(type_name: str) -> ValueKind:
    """Return the kind of values that a column holds, from its type's name."""
    bare_name = type_name.lower().partition("(")[0].strip()
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, bare_name)), "other")


def as_stored(frame: pd.DataFrame, table: str, types: Mapping[str, str], keys: Collection[str]) -> pd.DataFrame:
    """Convert columns to a table's `types`, or raise if a value would change. `keys` have the source's own values."""
    frame = frame.copy(deep=False)
    for name in frame.columns:
        if name not in types or name in keys:
            continue
        if (column := converted(frame[name], kind_of(types[name]))) is None:
            raise DataError(
                f"{option('into')}: the column {quoted(name)} of {quoted(table)} is of type {types[name]}, which "
                "cannot hold this run's values. Nothing was changed. Name another table."
            )
        frame[name] = column
    return frame


def is_boolean(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "boolean"


def converted(column: pd.Series, kind: ValueKind) -> pd.Series | None:
    """Return a column as values of a kind, or None if one of its values is none of that kind."""
    if kind == "other" or column.isna().all():
        return column
    if kind == "text":
        return column.astype("str").str.lower() if is_boolean(column) else column.astype("str")
    if column.dtype.kind == "M":
        return column if kind == "date" and (column.dropna() == column.dropna().dt.normalize()).all() else None
    if kind == "date" or (kind == "number" and column.dtype.kind in "iuf"):
        return column
    truths = column.astype("str").str.lower().map(_TRUTH).astype("boolean")
    is_truth = truths.count() == column.count()
    numbers = truths.astype("Int64") if is_truth else pd.to_numeric(column, errors="coerce")
    filled = numbers.dropna()
    if len(filled) < column.count():
        return None
    if kind == "boolean":
        return numbers.astype("boolean") if filled.isin([0, 1]).all() else None
    if kind == "integer":
        return numbers.astype("Int64") if (filled % 1 == 0).all() else None
    return numbers
