"""Reading pandas and Polars DataFrames and Arrow tables, whose columns already have types."""

import re
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import distinct_names, quoted
from relpipe._core.schema import ColumnKind
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.sql import Sql
from relpipe._io.readers import pandas_index
from relpipe._io.readers.frames.cells import of_one_type
from relpipe._io.source import Layout, Source, SourceTable

KINDS_ENTRY = "_relpipe_kinds"
# DuckDB cannot read these types, so their cells are typed as Python's objects are.
_UNREAD_ARROW_TYPES = ("decimal256", "halffloat")
_UNREAD_POLARS_TYPES = r"(?<![\w'])(Object|U?Int128|Float16|Null)\b"


def frames_source(frames: Mapping[Any, Any]) -> Source:
    """Open a dict that maps table names to frames, each of any of the libraries."""
    return Source(tuple(frame_table(name, frame) for name, frame in frames.items()))


def frame_table(name: object, frame: Any) -> SourceTable:
    """Return the table for one entry of a dict."""
    zones = partial(_zones, frame)
    if isinstance(name, str) and name:
        if isinstance(frame, pd.DataFrame):
            return SourceTable(name, partial(_load_pandas, name, frame), typed=True, kinds=_kinds(frame), zones=zones)
        if _is_instance(frame, "polars", "DataFrame", "LazyFrame"):
            return SourceTable(name, partial(_load_polars, name, frame), typed=True, zones=zones)
        if _is_instance(frame, "pyarrow", "Table", "RecordBatch"):
            return SourceTable(name, partial(_load_arrow, name, frame), typed=True, zones=zones)
    raise UsageError(
        "a dict source maps table names to DataFrames of pandas, Polars or Spark, or to Arrow tables; "
        f"{name!r} does not."
    )


def _is_instance(frame: object, library: str, *classes: str) -> bool:
    """Check for the classes of an optional library, which is already imported if the caller holds one of them."""
    module = sys.modules.get(library)
    return module is not None and isinstance(frame, tuple(getattr(module, name) for name in classes))


def _zones(frame: Any) -> dict[str, object]:
    """Return the time zone of each column whose type has one."""
    if isinstance(frame, pd.DataFrame):
        levels = frame.index.levels if isinstance(frame.index, pd.MultiIndex) else [frame.index]
        types = {level.name: level.dtype for level in levels} | dict(frame.dtypes.items())
    elif _is_instance(frame, "polars", "DataFrame", "LazyFrame"):
        types = frame.collect_schema()
    else:
        types = dict(zip(frame.schema.names, frame.schema.types, strict=True))
    zones = {name: getattr(it, "tz", None) or getattr(it, "time_zone", None) for name, it in types.items()}
    return {str(name): zone for name, zone in zones.items() if zone}


def _kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """Return the column kinds that a DataFrame carries in its `attrs`, and those of its index's unnamed levels.

    The data generator sets `attrs`, since nothing in a column's values says that it is a direct group.
    """
    kinds = {column: kind for column, kind in frame.attrs.get(KINDS_ENTRY, {}).items() if column in frame.columns}
    for position, level in enumerate(frame.index.names):
        if level is None and f"level_{position}" not in frame.columns:
            kinds[f"level_{position}"] = "ignored"  # as `reset_index` calls it, beside a level that has a name
    return kinds


def _load_pandas(name: str, frame: pd.DataFrame, engine: Engine, relation: Sql, layout: Layout) -> None:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # a named index is a column, usually the key
    frame = frame.set_axis(_column_names(name, frame.columns), axis="columns")
    for column, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype | pd.SparseDtype):
            frame[column] = pd.Series(frame[column].astype(object), copy=False).infer_objects()
        if isinstance(frame[column].dtype, pd.PeriodDtype | pd.IntervalDtype):
            frame[column] = frame[column].astype("str")
        elif frame[column].dtype == object or _is_unread(getattr(dtype, "pyarrow_dtype", None)):
            frame[column] = pd.Series(of_one_type(frame[column].tolist()), frame.index, dtype=object)
        elif frame[column].dtype == np.float16:
            frame[column] = frame[column].astype(np.float32)
    _copy(name, frame, engine, relation)


def _load_polars(name: str, frame: Any, engine: Engine, relation: Sql, layout: Layout) -> None:
    polars = sys.modules["polars"]
    try:
        frame = frame.lazy().collect()
    except (polars.exceptions.PolarsError, OSError) as error:
        raise DataError(f"cannot collect the LazyFrame {quoted(name)}: {first_line(error)}. Correct it.") from error
    frame = frame.rename(dict(zip(frame.columns, _column_names(name, frame.columns), strict=True)))
    wider = {"Float16": polars.Float32, "Null": polars.String}
    frame = frame.cast({column: wider[str(dtype)] for column, dtype in frame.schema.items() if str(dtype) in wider})
    if any(re.search(_UNREAD_POLARS_TYPES, str(dtype)) for dtype in frame.dtypes):
        _load_pandas(name, pd.DataFrame(frame.to_dict(as_series=False), dtype=object), engine, relation, layout)
    else:
        _copy(name, ArrowStream(frame), engine, relation)


def _load_arrow(name: str, table: Any, engine: Engine, relation: Sql, layout: Layout) -> None:
    pyarrow = sys.modules["pyarrow"]
    table = pyarrow.table(table)
    description = (table.schema.metadata or {}).get(pandas_index.METADATA_KEY)
    if (index := pandas_index.named_range(description)) and index.fits(table.column_names, table.num_rows):
        table = table.add_column(0, index.name, pyarrow.array(index.values, pyarrow.int64()))
    table = table.rename_columns(_column_names(name, table.column_names))
    for position, field in enumerate(table.schema):
        if _is_unread(field.type):
            table = table.set_column(position, field.name, pyarrow.array(of_one_type(table[position].to_pylist())))
    _copy(name, ArrowStream(table), engine, relation)


def _is_unread(arrow_type: object) -> bool:
    return str(arrow_type).startswith(_UNREAD_ARROW_TYPES)


def _column_names(table: str, columns: Iterable[object]) -> list[str]:
    if names := distinct_names(str(column).strip() or "column" for column in columns):
        return names
    raise DataError(f"the DataFrame {quoted(table)} has no columns. Leave it out of the source.")


def _copy(name: str, frame: Any, engine: Engine, relation: Sql) -> None:
    problem = f"cannot read the DataFrame {quoted(name)}"
    with explained(problem, "Convert that column."), engine.registered(frame) as registered:
        engine.materialize(relation, sql.select_all(registered))


class ArrowStream:
    """Shows DuckDB only a frame's Arrow stream. Given a Polars frame itself, it would need pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)
