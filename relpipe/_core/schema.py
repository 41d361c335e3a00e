"""A database's tables, column kinds and keys, each fact with its origin and reason."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import pandas as pd

from relpipe._core.results import Result, Section, as_dict

Origin = Literal["declared", "discovered"]
ColumnKind = Literal[
    "number",
    "category",
    "boolean",
    "date",
    "text",
    "list",
    "identifier",
    "entity",
    "group",
    "weight",
    "ignored",
    "vector",
    "duration",
]
KINDS: tuple[ColumnKind, ...] = get_args(ColumnKind)


@dataclass(frozen=True)
class Column:
    """A column with its kind, and how that was decided."""

    name: str
    kind: ColumnKind
    origin: Origin
    reason: str
    separator: str | None = None  # between the items of a list
    format: str | None = None  # of a date that was written as text
    decimal: str | None = None  # the decimal mark of a number that was written as text, unless it is "."


@dataclass(frozen=True)
class Table:
    """A table with its columns and its primary key, if it has one."""

    name: str
    rows: int
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]
    key_origin: Origin | None
    key_reason: str | None


@dataclass(frozen=True)
class ForeignKey:
    """A key from some columns of `table` to the table that it `references`."""

    table: str
    columns: tuple[str, ...]
    references: str
    referenced_columns: tuple[str, ...]
    origin: Origin = "declared"
    reason: str = "declared by the source"
    dangling: int = 0  # rows whose value names no row of the referenced table
    where: tuple[tuple[str, str], ...] = ()  # it holds only where each of these columns has one of its values here
    list: bool = False  # whether each cell lists several ids
    match: Literal["exact", "loose"] = "exact"  # loose sets letter case and padding aside

    @property
    def _conditions(self) -> dict[str, tuple[str, ...]]:
        """The values of `where`, by column."""
        return {name: tuple(value for its, value in self.where if its == name) for name, _ in self.where}

    @property
    def _where_as_written(self) -> dict[str, object]:
        return {name: [*values] if values[1:] else values[0] for name, values in self._conditions.items()}

    @property
    def _is_plain(self) -> bool:
        """Whether one row names one parent, by nothing but the key's columns."""
        return not (self.where or self.list)


@dataclass(frozen=True)
class Schema(Result):
    """How a source is read. `relpipe.schema` returns one.

    Attributes:
        tables: Each table, with its columns' kinds and its primary key.
        foreign_keys: The keys that are followed.
        candidates: Doubtful foreign keys, which are listed but not followed.
        warnings: What was odd in the data.
        other_keys: The polymorphic keys and the lists of ids that are followed too, which a plain join would get wrong.
    """

    tables: tuple[Table, ...]
    foreign_keys: tuple[ForeignKey, ...]
    candidates: tuple[ForeignKey, ...]
    warnings: tuple[str, ...]
    other_keys: tuple[ForeignKey, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `relpipe schema --format json`."""
        found = as_dict(self)
        for name in ("foreign_keys", "candidates", "other_keys"):
            for key, entry in zip(getattr(self, name), found[name], strict=True):
                entry["where"] = key._where_as_written
        return found

    def _main_table(self) -> pd.DataFrame:
        references = {
            (key.table, column): key for key in (*self.other_keys, *self.foreign_keys) for column in key.columns
        }
        rows = [
            {
                "table": table.name,
                "rows": table.rows,
                "column": column.name,
                "kind": column.kind,
                "primary_key": column.name in table.primary_key,
                "references": getattr(references.get((table.name, column.name)), "references", None),
                "origin": column.origin,
                "reason": column.reason,
            }
            for table in self.tables
            for column in table.columns
        ]
        return pd.DataFrame(rows)

    def _sections(self) -> list[Section]:
        result = [
            Section(
                pd.DataFrame({"column": each.name, "kind": each.kind, "reason": each.reason} for each in table.columns),
                f"{table.name}: {table.rows:,} rows",
                f"Primary key: {', '.join(table.primary_key)} ({table.key_reason})."
                if table.primary_key
                else "No primary key.",
            )
            for table in self.tables
        ]

        def describe(key: ForeignKey) -> dict[str, object]:
            return {
                "from": f"{key.table}.{'+'.join(key.columns)}" + "".join(f" where {a} = {b}" for a, b in key.where),
                "to": f"{key.references}.{'+'.join(key.referenced_columns)}",
                "reason": key.reason,
            }

        if followed := (*self.foreign_keys, *self.other_keys):
            result.append(
                Section(
                    pd.DataFrame(describe(key) | {"dangling": key.dangling} for key in followed),
                    "Foreign keys",
                )
            )
        if self.candidates:
            remark = "To follow one, run `relpipe schema SOURCE -o relpipe.toml` and uncomment it there."
            result.append(Section(pd.DataFrame(map(describe, self.candidates)), "Doubtful keys, not followed", remark))
        return result
