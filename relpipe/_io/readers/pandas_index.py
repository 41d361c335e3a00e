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

    def fits(self, columns: Sequence[str], rows: int) -> bool:
        """Return whether it still belongs to a table, which some other program may have changed."""
        return len(self.values) == rows and self.name.casefold() not in {column.casefold() for column in columns}


def named_range(description: bytes | None) -> NamedRange | None:
    """Return the index that pandas' metadata describes, if it is a named range."""
    try:
        [index] = json.loads(description or b"")["index_columns"]
        name = index["name"]
        values = range(index["start"], index["stop"], index["step"])
    except (ValueError, KeyError, TypeError):  # there is no such metadata, or the index is stored as columns
        return None
    return None if name is None else NamedRange(str(name), values)
