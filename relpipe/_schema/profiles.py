"""Statistics of a typed column, and the SQL that gives its values as a key, a number or a list of items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

Family = Literal["whole", "real", "boolean", "date", "text", "list", "other"]


@dataclass(frozen=True)
class Profile:
    """A column's type, and the counts and ranges from which its kind and its keys are guessed."""

    type: str
    family: Family
    filled: int = 0
    distinct: int = 0  # of a real column, only the whole values
    low: float = 0
    high: float = 0
    words: float = 0
    case_variants: int = 0
    separators: dict[str, float] = field(default_factory=dict)  # the share of values that hold each
    bracketed: float = 0
    integers: int = 0  # of a text column, the distinct values that are digits; `low` and `high` are theirs
    padded: int = 0  # those of them with leading zeros

    @property
    def span(self) -> float:
        return self.high - self.low

    def as_key(self, column: Sql) -> Sql:
        """Return SQL for the column as a join key. pandas keeps integers with gaps as doubles, and 7.0 must match 7."""
        if self.family == "whole" and "INT" not in self.type:
            return sql.text("try_cast({it} as bigint)", it=column)
        return self.as_text(column) if self.family == "text" else column

    def as_text(self, column: Sql) -> Sql:
        """Return SQL for the column as text."""
        if self.type == "VARCHAR":
            return column
        if (
            self.type == "DOUBLE" and self.family == "real"
        ):  # an explicit cast, for engines that spell doubles otherwise
            column = sql.text("cast({it} as double)", it=column)
        return sql.text("cast({it} as varchar)", it=self.as_key(column) if self.family == "whole" else column)

    def as_number(self, column: Sql) -> Sql:
        """Return SQL for the column as a finite double or NULL. A date counts days since 1970."""
        number = sql.text("try_cast({it} as double)", it=column)
        if self.family == "date":
            number = sql.text("epoch(cast({it} as timestamp)) / 86400", it=column)
        return number if "INT" in self.type else sql.text("case when isfinite({it}) then {it} end", it=number)

    def as_items(self, column: Sql, separator: str | None) -> Sql:
        """Return SQL for the list of items between separators or, without a separator, of lower-case words."""
        if self.family == "list":
            return sql.text("cast({it} as varchar[])", it=column)
        if separator is None:
            return sql.text(r"regexp_extract_all(lower({it}), '[\pL\pM\pN]+')", it=self.as_text(column))
        return sql.text(
            """list_transform(string_split({it}, {separator}), lambda item: trim(item, ' []"'''))""",
            it=self.as_text(column),
            separator=separator,
        )


def profile(engine: Engine, table: Sql, name: str, column_type: str) -> Profile:
    """Compute the profile of one column."""
    column = sql.name(name)
    if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\d\)", column_type):
        largest = sql.literal(
            2**53 if column_type in ("FLOAT", "DOUBLE") else 2**63 if "DECIMAL" in column_type else 1e39
        )
        found = engine.record(sql.step("columns/number_profile", table=table, column=column, largest_whole=largest))
        family: Family = "whole" if found["whole"] else "real"
        return Profile(
            column_type, family, found["filled"], found["distinct"], float(found["low"] or 0), float(found["high"] or 0)
        )
    if re.match(r"STRUCT|MAP|UNION|BLOB|BIT|GEOMETRY|VARIANT", column_type):
        return Profile(column_type, "other")
    if _family(column_type) == "date":
        select = sql.text("select count({it}), count(distinct {it}) from {table}", it=column, table=table)
        return Profile(column_type, "date", *engine.rows(select)[0])
    found = engine.record(sql.step("columns/text_profile", table=table, column=column))
    found.update(filled=int(found["filled"]), words=round(found["words"], 9))
    separators = {"|": found.pop("with_bar"), ";": found.pop("with_semicolon"), ",": found.pop("with_comma")}
    return Profile(column_type, _family(column_type), separators=separators, **found)  # the rest are named as fields


def _family(column_type: str) -> Family:
    if column_type.endswith("]"):
        return "list"
    if column_type.startswith(("DATE", "TIMESTAMP")):
        return "date"
    return "boolean" if column_type == "BOOLEAN" else "text"


def key_value(columns: Sequence[Sql], profiles: Sequence[Profile], against: Sequence[Profile] = ()) -> Sql:
    r"""Return SQL for a key of any number of columns as one value, comparable with the key it is joined `against`.

    A composite key is its parts as text, joined by "|", with any "\" or "|" in a part escaped by "\".
    """
    if len(columns) == 1:
        alike = not against or against[0].family == profiles[0].family
        return profiles[0].as_key(columns[0]) if alike else profiles[0].as_text(columns[0])
    parts = (
        sql.text(r"replace(replace({it}, '\', '\\'), '|', '\|')", it=part.as_text(column))
        for column, part in zip(columns, profiles, strict=True)
    )
    return sql.subquery(sql.joined(" || '|' || ", parts))
