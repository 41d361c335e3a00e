"""What pandas makes of a DataFrame's index in Parquet and Arrow: a named index is a column, and no other is data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from relpipe._core.schema import ColumnKind

METADATA_KEY = b"pandas"
_MOST_LEVELS = 32  # of an index, which is far more than any has

# These columns are ignored, and not dropped, so that a model that was fitted on one still finds it.
UNNAMED_LEVELS: dict[str, ColumnKind] = {f"__index_level_{level}__": "ignored" for level in range(_MOST_LEVELS)}
UNNAMED_LEVELS["__null_dask_index__"] = "ignored"


@dataclass(frozen=True)
class NamedRange:
    """A named index of evenly spaced integers, which pandas describes in the metadata and stores in no column."""

    name: str
    values: range


def named_range(description: bytes | None, columns: Sequence[str], rows: int) -> NamedRange | None:
    """Return the index that pandas' metadata describes, if it is a named range that still fits the table."""
    try:
        [index] = json.loads(description or b"")["index_columns"]
        name = index["name"]
        values = range(index["start"], index["stop"], index["step"])
    except (ValueError, KeyError, TypeError):  # there is no such metadata, or the index is stored as columns
        return None
    if name is None or len(values) != rows or str(name).casefold() in {column.casefold() for column in columns}:
        return None
    return NamedRange(str(name), values)
