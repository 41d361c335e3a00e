"""Counting the ways in which the cells of text columns are written: as whole numbers, dates, words and so on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.dates.spelling import is_plain_iso
from relpipe._schema.profiles import MARKERS, batches, stacked

WHOLE = ("whole", "whole_with_point")
NUMBER = (*WHOLE, "point", "grouped_point", "comma", "point_or_thousands", "comma_or_thousands", "spaced")
STRAY_SHARE = 0.05
_MARKED = r"([$€£¥(\x{2212}\x{2013}]|[-+] ?[$€£¥]).*\d.*|.*\d ?([$€£%]|[$€£%]?\)|-)|.*[\x{FF10}-\x{FF19}].*"
_NARROW = "0123456789.,-"
_FULLWIDTH = "".join(chr(ord(sign) + 0xFEE0) for sign in _NARROW)  # as East Asian keyboards type them
_NEGATIVES = (r"^[\x{2212}\x{2013}](.*)", r"^\((.*)\)$", r"^(.*\d)-$")
# The blocks that hold the letters of months' names. Repeating \pL instead takes 30 ms to compile for each statement.
_LETTER = r"[A-Za-z\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}]"
# A text with a year, with packed digits and a time, with three short fields, or with a month and two digits.
_MAY_BE_A_DATE = (
    r"(^|\D)(1[5-9]|2[01])\d\d(\D|$)|^\d{6,14}[ T_.Z+-]|^\d{1,4}[-/. ]*(LETTER{3,12}|[-/. ]\d\d?)[-/., ]*\d\d"
    r"|^/Date\(|^LETTER{3,4}-\d\d$|^LETTER{3,12}[-. ]+\d\d?\D+\d\d"
).replace("LETTER", _LETTER)
_MANY_ROWS, _SAMPLE = 100_000, 5000
_SURELY_WORDS = 0.6  # of a sample: 14 standard errors above the half at which numbers start to matter
# Quick tests for cells that need no closer look, by the shape that they are counted under.
_PLAIN = {
    "whole": r"regexp_full_match({it}, '0|-?[1-9]\d{0,17}')",
    "point": r"regexp_full_match({it}, '-?(0|[1-9]\d{0,17})\.\d+|0|-?[1-9]\d{0,17}')",
    "date": "{iso}",
    "text": "{it} >= '!' and right({it}, 1) >= '!' and strlen({it}) = length({it})",
}


@dataclass(frozen=True)
class Shapes:
    """How many cells of a text column are written in each way, such as "whole" or "date", with an example of each."""

    cells: Mapping[str, int]
    examples: Mapping[str, str]
    untidy: int
    enclosed: int = 0  # cells such as (212) or 65-
    units: tuple[str, ...] = ()  # one number for each unit sign, and one bare fraction if "%" is among them

    def count(self, *shapes: str) -> int:
        return sum(self.cells.get(shape, 0) for shape in shapes)

    @property
    def filled(self) -> int:
        return sum(self.cells.values()) - self.count("blank", "marker")

    def text_of(self, name: str) -> Sql:
        """Return SQL for the column of this name, tidied if any cell needs it."""
        return tidied(sql.name(name)) if self.untidy or self.count("blank") else sql.name(name)

    def mostly(self, count: int) -> bool:
        """Return whether `count` is at least 3, and is all of the filled cells but for a few strays."""
        return count >= 3 and self.filled - count <= max(1, STRAY_SHARE * self.filled)


def tidied(column: Sql) -> Sql:
    """Return SQL for text without padding and with one spelling for each accent and space, or NULL if it is empty."""
    return sql.text(
        "nullif(case when strlen({it}) = length({it}) then trim({it}, {padding}) "
        "else trim(nfc_normalize(replace(replace({it}, chr(160), ' '), chr(8239), ' ')), {padding}) end, '')",
        it=column,
        padding=" \t\n\r\0",
    )


def digits_of(value: Sql) -> Sql:
    """Return SQL for a number without its unit sign, and with a plain minus however the file marks a negative."""
    digits = sql.text("translate({value}, {wide}, {narrow})", value=value, wide=_FULLWIDTH, narrow=_NARROW)
    digits = sql.text("regexp_replace({it}, ' ?[$€£¥%] ?', '')", it=digits)
    for negative in _NEGATIVES:
        digits = sql.text(r"regexp_replace({it}, {negative}, '-\1')", it=digits, negative=negative)
    return sql.text(
        "case when regexp_full_match({it}, {marked}) then {digits} else {it} end",
        it=value,
        marked=_MARKED,
        digits=digits,
    )


def shapes_of(
    engine: Engine, table: Sql, names: Sequence[str], rows: int, declared: Sequence[str]
) -> dict[str, Shapes]:
    """Count the shapes of some columns. Those with a `declared` kind are never taken for words from a sample.

    In a large table, a sample shows how most cells of a column are written. A quick test then finds those in all rows,
    and only the others get a closer look.
    """
    if rows <= _MANY_ROWS or not names:
        found = (counted_shapes(engine, table, [*map(sql.name, some)]) for some in batches(names, rows))
        return dict(zip(names, (it for each in found for it in each), strict=True))
    sample = sql.text("(select * from {it} limit {rows}) as sampled", it=table, rows=_SAMPLE)
    if not engine.distributed:  # whose rows have numbers
        drawn = "(select * from {it} where hash(rowid) % {every} = 0) as sampled"
        sample = sql.text(drawn, it=table, every=rows // _SAMPLE)
    sampled = (it for some in batches(names, _SAMPLE) for it in counted_shapes(engine, sample, [*map(sql.name, some)]))
    return {
        name: _beside_plain(engine, table, sql.name(name), its, name not in declared and not engine.distributed)
        for name, its in zip(names, sampled, strict=True)
    }


def _beside_plain(engine: Engine, table: Sql, column: Sql, sample: Shapes, may_be_words: bool) -> Shapes:
    shape = max(("whole", "point", "date"), key=sample.count)
    if sample.count("point"):  # one sure fraction settles what the other plain numbers are
        shape = "point" if sample.count(*NUMBER) > sample.count("date") else shape
    if may_be_words and sample.count("text") >= max(_SURELY_WORDS * sum(sample.cells.values()), _SAMPLE / 2):
        shape = "text"
    if not sample.count(shape) or sample.units:
        return counted_shapes(engine, table, [column])[0]
    plain = sql.text(_PLAIN[shape], it=column, iso=is_plain_iso(column))
    others = sql.text("(select {it} from {table} where not ({plain})) as others", it=column, table=table, plain=plain)
    rest = counted_shapes(engine, others, [column])[0]
    if rest.units and shape == "point":  # whether a bare fraction stands beside a percentage matters after all
        return counted_shapes(engine, table, [column])[0]
    cells = engine.count(sql.text("{table} where {it} is not null", table=table, it=column))
    counts = Counter(rest.cells) + Counter({shape: cells - sum(rest.cells.values())})
    return replace(rest, cells=counts, examples={shape: sample.examples[shape], **rest.examples})


def counted_shapes(engine: Engine, table: Sql, columns: Sequence[Sql]) -> list[Shapes]:
    """Look closely at every different value of some columns, in one statement."""
    select = sql.step(
        "columns/shapes",
        cells=stacked(table, dict(enumerate(columns))),
        value=tidied(sql.name("raw")),
        digits=digits_of(sql.name("value")),
        markers=MARKERS,
        date=_MAY_BE_A_DATE,
    )
    found: list[list[tuple[Any, ...]]] = [[] for _ in columns]
    for at, *row in engine.rows(select):
        found[at].append(tuple(row))
    return [_added_up(rows) for rows in found]


def _added_up(rows: Sequence[tuple[Any, ...]]) -> Shapes:
    cells: Counter[str] = Counter()
    examples: dict[str, str] = {}
    units: dict[str, str] = {}
    for shape, unit, count, _, _, example in rows:
        cells[shape] += count
        examples.setdefault(shape, example)
        if shape in NUMBER and unit:
            units.setdefault(unit, example)
    if "%" not in units:
        units.pop("fraction", None)
    return Shapes(cells, examples, sum(row[3] for row in rows), sum(row[4] for row in rows), tuple(units.values()))
