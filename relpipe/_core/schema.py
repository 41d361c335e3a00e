"""A database's tables, column kinds and keys, each fact with its origin and reason."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from relpipe._core.results import Shown, as_dict

Origin = Literal["declared", "discovered"]
ColumnKind = Literal[
    "number", "category", "boolean", "date", "text", "list", "identifier", "entity", "group", "weight", "ignored"
]
KINDS: tuple[ColumnKind, ...] = get_args(ColumnKind)


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
    origin: Origin
    reason: str
    separator: str | None = None  # between the items of a list
    format: str | None = None  # of a date that was written as text
    decimal: str | None = None  # the decimal mark of a number that was written as text, unless it is "."


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]
    key_origin: Origin | None
    key_reason: str | None


@dataclass(frozen=True)
class ForeignKey:
    table: str
    columns: tuple[str, ...]
    references: str
    referenced_columns: tuple[str, ...]
    origin: Origin = "declared"
    reason: str = "declared by the source"
    dangling: int = 0  # rows whose value names no row of the referenced table


@dataclass(frozen=True)
class Schema(Shown):
    """What `relpipe.schema` returns. `candidates` are doubtful foreign keys, which are listed but not followed."""

    tables: tuple[Table, ...]
    foreign_keys: tuple[ForeignKey, ...]
    candidates: tuple[ForeignKey, ...]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The content of `relpipe schema --format json`."""
        return as_dict(self)
