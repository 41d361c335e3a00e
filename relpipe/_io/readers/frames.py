"""Reading DataFrames, whose columns already have types."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import distinct_names, quoted
from relpipe._core.schema import ColumnKind
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.sql import Sql
from relpipe._io.source import Layout, Source, SourceTable

KINDS_ENTRY = "_relpipe_kinds"


def frames_source(frames: Mapping[Any, Any]) -> Source:
    """Open a dict that maps table names to pandas DataFrames."""
    tables = []
    for name, frame in frames.items():
        if not isinstance(name, str) or not name or not isinstance(frame, pd.DataFrame):
            raise UsageError(f"a dict source maps table names to pandas DataFrames; {name!r} does not.")
        tables.append(SourceTable(name, partial(_load_frame, name, frame), typed=True, kinds=_kinds(frame)))
    return Source(tuple(tables))


def _kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """Return the column kinds that a DataFrame carries in its `attrs`.

    The data generator puts them there, since nothing in a column's values says that it is a direct group.
    """
    return {column: kind for column, kind in frame.attrs.get(KINDS_ENTRY, {}).items() if column in frame.columns}


def _load_frame(name: str, frame: pd.DataFrame, engine: Engine, relation: Sql, layout: Layout) -> None:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # a named index is a column, usually the key
    if frame.columns.empty:
        raise DataError(f"the DataFrame {quoted(name)} has no columns. Leave it out of the source.")
    frame = frame.set_axis(distinct_names(str(column).strip() or "column" for column in frame.columns), axis="columns")
    for column, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype | pd.SparseDtype):
            frame[column] = pd.Series(frame[column].astype(object), copy=False).infer_objects()
        elif isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
            frame[column] = frame[column].astype("str")
    problem = f"cannot read the DataFrame {quoted(name)}"
    with explained(problem, "Convert that column."), engine.registered(frame) as registered:
        engine.materialize(relation, sql.select_all(registered))
