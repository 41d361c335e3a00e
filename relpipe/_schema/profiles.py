"""Statistics of a typed column, and the SQL that gives its values as a key, a number or a list of items."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, LiteralString, TypeVar

from relpipe._core import parallel
from relpipe._core.scripts import UNSPACED
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema import durations, vectors

Family = Literal["whole", "real", "boolean", "date", "text", "list", "other"]
Item = TypeVar("Item")

# These mean "missing" among numbers, dates and booleans. Among words they are words: NA is also Namibia.
MARKERS = sql.commas(map(sql.literal, MISSING_MARKERS))
_CELLS_AT_ONCE, _FEW_ROWS = 200_000, 20_000
_READ_AS: dict[str, LiteralString] = {
    "text": "cast({it} as varchar)",
    "floats": "case when {it} is not null then 'x' || cast(hash({it}) as varchar) end",  # they are slow to spell
}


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
    case_variants: int | None = 0  # None in a large table, where counting them for every column would be slow
    separators: dict[str, float] = field(default_factory=dict)  # the share of values that hold each
    bracketed: float = 0
    integers: int = 0  # of a text column, the distinct values that are digits; `low` and `high` are theirs
    padded: int = 0  # those of them with leading zeros
    markers: int = 0  # of a text column, the cells such as N/A
    durations: int = 0  # those that spell a length of time
    vectors: int = 0  # those that spell a list of numbers
    unspaced: float = 0  # the share of its values in a script without spaces between words
    placeholders: Sequence[float] = ()  # of dates in a key: the days, such as 9999-12-31, that are no time

    @property
    def is_float_list(self) -> bool:
        return bool(re.fullmatch(r"(FLOAT|DOUBLE|DECIMAL\(.*\d\))\[\d*\]", self.type))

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
        """Return SQL for a finite double or NULL. A date counts days since 1970, and text its seconds as a duration."""
        if self.type == "INTERVAL":
            return sql.text("epoch({it})", it=column)
        if self.family == "text":
            return durations.seconds(self.as_text(column))
        number = sql.text("try_cast({it} as double)", it=column)
        if self.family == "date":
            column = unless_on(column, self.placeholders) if self.placeholders else column
            number = sql.text("epoch(cast({it} as timestamp)) / 86400", it=column)
        return number if "INT" in self.type else sql.text("case when isfinite({it}) then {it} end", it=number)

    def as_vector(self, column: Sql) -> Sql:
        """Return SQL for the column as a list of doubles."""
        return vectors.numbers_of(column, typed=self.family == "list")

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


def day_of(date: Sql) -> Sql:
    """Return SQL for the whole days from 1970 to a date or a time."""
    return sql.text("floor({days})", days=Profile("DATE", "date").as_number(date))


def unless_on(date: Sql, days: Sequence[float]) -> Sql:
    """Return SQL for a date or a time, or NULL where it falls on one of some days since 1970."""
    listed = sql.commas(map(sql.literal, days))
    return sql.text("case when {day} not in ({days}) then {date} end", day=day_of(date), days=listed, date=date)


def batches(columns: Sequence[Item], rows: int) -> list[Sequence[Item]]:
    """Cut a table's columns into those to look at in one statement: all of a small table, and one of a large one."""
    return [
        columns[block] for block in parallel.blocks(len(columns), max(_CELLS_AT_ONCE // max(rows, 1), 1)) if columns
    ]


def stacked(table: Sql, values: Mapping[int, Sql]) -> Sql:
    """Return a SELECT of some values of one type in every row, as the columns `number` and `value`."""
    if len(values) == 1:
        [(number, value)] = values.items()
        return sql.text(
            "select {number} as number, {value} as value from {table}", number=number, value=value, table=table
        )
    cells = sql.commas(
        sql.text("{'number': {number}, 'value': {value}}", number=at, value=it) for at, it in values.items()
    )
    select = "select cell.number, cell.value from (select unnest([{cells}]) as cell from {table}) as cells"
    return sql.text(select, cells=cells, table=table)


def profiles(engine: Engine, table: Sql, types: Mapping[str, str], rows: int) -> dict[str, Profile]:
    """Compute the profiles of some columns, given the type of each. Those that are read alike share a statement."""
    found: dict[str, Profile] = {}
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, kind in types.items():
        found[name] = Profile(kind, family := _family(kind))
        if family == "whole":
            alike["number", "BIGINT" if kind in ("TINYINT", "SMALLINT", "INTEGER") else kind].append(name)
        elif family == "date" and rows >= _FEW_ROWS:
            alike["date", kind].append(name)
        elif found[name].is_float_list:
            alike["floats", ""].append(name)
        elif family != "other":  # a statement costs more than reading the dates of a small table as text
            alike["text", ""].append(name)
    for (group, kind), names in alike.items():
        for some in batches(names, rows):
            value = _READ_AS.get(group, "{it}")
            cells = stacked(table, {at: sql.text(value, it=sql.name(name)) for at, name in enumerate(some)})
            for at, facts in _facts(engine, cells, group, kind, is_large=rows > _CELLS_AT_ONCE):
                found[some[at]] = replace(found[some[at]], **facts)
    return found


def _facts(
    engine: Engine, cells: Sql, group: str, kind: str, *, is_large: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the fields of each column's profile. A column without a value has none."""
    if group == "number":
        largest = 2**53 if kind in ("FLOAT", "DOUBLE") else 2**63 if "DECIMAL" in kind else 1e39
        for at, filled, distinct, whole, low, high in engine.rows(
            sql.step("columns/number_profile", cells=cells, largest_whole=largest)
        ):
            yield (
                at,
                {
                    "family": "whole" if whole else "real",
                    "filled": filled,
                    "distinct": distinct,
                    "low": float(low),
                    "high": float(high),
                },
            )
    elif group == "date":
        select = sql.text(
            "select number, count(value), count(distinct value) from ({cells}) as cells group by number", cells=cells
        )
        yield from ((at, {"filled": filled, "distinct": distinct}) for at, filled, distinct in engine.rows(select))
    else:
        fields = ("filled", "distinct", "case_variants", "words", "bracketed", "integers", "padded", "low", "high")
        counts = ("filled", "markers", "durations", "vectors")
        variants = sql.text("cast(null as bigint)" if is_large else "count(*) - count(distinct lower(value))")
        select = sql.step(
            "columns/text_profile",
            cells=cells,
            variants=variants,
            markers=MARKERS,
            duration=durations.PATTERN,
            vector=vectors.PATTERN,
            unspaced=f"[{UNSPACED}]",
        )
        for at, bar, semicolon, comma, *rest in engine.rows(select):
            facts = dict(zip((*fields, *counts[1:], "unspaced"), rest, strict=True))
            yield (
                at,
                facts
                | {
                    **{name: int(facts[name]) for name in counts},
                    "words": round(facts["words"], 9),
                    "separators": {"|": bar, ";": semicolon, ",": comma},
                },
            )


def _family(column_type: str) -> Family:
    """Return the family of a type. Numbers are whole until a value shows otherwise."""
    if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\d\)", column_type):
        return "whole"
    if re.match(r"STRUCT|MAP|UNION|BLOB|BIT|GEOMETRY|VARIANT", column_type):
        return "other"
    if column_type.endswith("]"):
        return "list"
    if column_type.startswith(("DATE", "TIMESTAMP")):
        return "date"
    return "boolean" if column_type == "BOOLEAN" else "text"


def key_value(columns: Sequence[Sql], profiles: Sequence[Profile] = (), against: Sequence[Profile] = ()) -> Sql:
    r"""Return SQL for a key of any number of columns as one value, comparable with the key it is joined `against`.

    A composite key is its parts as text, joined by "|", with any "\" or "|" in a part escaped by "\". Without
    `profiles`, the columns are text.
    """
    profiles = profiles or [Profile("VARCHAR", "text")] * len(columns)
    if len(columns) == 1:
        alike = not against or against[0].family == profiles[0].family
        return profiles[0].as_key(columns[0]) if alike else profiles[0].as_text(columns[0])
    parts = (
        sql.text(r"replace(replace({it}, '\', '\\'), '|', '\|')", it=part.as_text(column))
        for column, part in zip(columns, profiles, strict=True)
    )
    return sql.subquery(sql.joined(" || '|' || ", parts))
