"""Inferring the spelling of a column from samples of the cells that it cannot read yet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.dates import formats, numbers, words, zones
from relpipe._schema.dates.spelling import DATE_CALL, ISO_WEEK, Spelling

_SAMPLE = 200  # different values in one round
_MOST_ROUNDS = 4  # each finds the spellings that were too rare for the samples before
_MOST_FORMATS = 24  # every cell may have to try each


@dataclass(frozen=True)
class TextColumn:
    """The filled cells of a text column."""

    engine: Engine
    table: Sql
    text: Sql
    markers: Sql  # the texts that stand for no value

    def unread(self, spelling: Spelling) -> tuple[int, list[str]]:
        """Return how many cells a spelling cannot read, and a sample of their values."""
        select = sql.step(
            "columns/unread_dates",
            table=self.table,
            text=self.text,
            moment=spelling.moment(self.text),
            markers=self.markers,
            most=_SAMPLE,
        )
        rows = self.engine.rows(select)
        return int(rows[0][1]) if rows else 0, [value for value, _ in rows]


def infer_spelling(column: TextColumn, declared: str | None, units: Collection[numbers.Unit]) -> tuple[Spelling, int]:
    """Return a column's spelling, with the formats of every order that fits some cell, and the cells that it misses.

    A cell that is a number is read if it is packed digits, or if it is a likely date in one of the `units`.
    """
    spelling = Spelling(declared)
    unread, sample = column.unread(spelling)
    examples: list[str] = []
    for _ in range(_MOST_ROUNDS):
        examples += sample
        wider = _spelling_of(column.engine, examples, declared, units) if sample else spelling
        if wider == spelling:
            break
        spelling = wider
        unread, sample = column.unread(spelling)
    return spelling, unread


def _spelling_of(
    engine: Engine, examples: Sequence[str], declared: str | None, units: Collection[numbers.Unit]
) -> Spelling:
    """Return the spelling that reads the examples."""
    seen_units = {_unit_of(example) for example in examples}
    spelling = Spelling(
        declared,
        zones=zones.find_zones(examples),
        units=tuple(unit for unit in units if unit in seen_units),
        has_weeks=any(re.fullmatch(ISO_WEEK, example) for example in examples),
        has_calls=any(re.fullmatch(DATE_CALL, example) for example in examples),
    )
    # 1751321880 is a time in 2025, and no hour of the year 1751.
    examples = [example for example in examples if _unit_of(example) not in spelling.units or example[:2] == "20"]
    texts = [text.lower() for text in _prepared(engine, spelling, examples)]
    has_words = any(re.search(words.WORD, text) for text in texts)
    spelling = replace(spelling, has_words=has_words, rewrites=tuple(words.find_rewrites(texts)))
    if spelling.rewrites:
        texts = _prepared(engine, spelling, examples)
    counts = Counter(pattern for text in texts for pattern in sorted(formats.formats_of(text)))
    return replace(spelling, formats=tuple(pattern for pattern, _ in counts.most_common(_MOST_FORMATS)))


def _prepared(engine: Engine, spelling: Spelling, examples: Sequence[str]) -> list[str]:
    """Prepare the examples in the engine, as all cells will be."""
    if not examples or not (spelling.zones or spelling.rewrites):
        return list(examples)
    select = sql.text(
        "select {text} from {rows} as examples (example) order by example",
        text=spelling.prepared(sql.name("example")),
        rows=sql.values([example] for example in examples),
    )
    return [text for (text,) in engine.rows(select)]


def _unit_of(text: str) -> numbers.Unit | None:
    with suppress(ValueError):
        return numbers.unit_of(float(text.replace(",", ".")))
    return None
