"""Giving a warehouse's column back the text that it had in the source, before it was loaded with a type."""

from collections import defaultdict
from collections.abc import Collection

from relpipe._core.names import listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.profiles import batches, stacked
from relpipe._schema.staging import StagedTable

_WORDS = {"true": ("true", "t", "yes", "y", "on"), "false": ("false", "f", "no", "n", "off")}
_TEXT_TYPES = ("varchar", "string")  # in DuckDB and in Spark


def as_source_text(engine: Engine, table: StagedTable) -> dict[str, Sql]:
    """Return SQL for each column as text, spelled as in the fit whatever type the warehouse gave it."""
    spellings = _spellings(engine, table)
    texts = {}
    for name, profile in table.profiles.items():
        text = sql.text("cast({column} as varchar)", column=sql.name(name))
        conversion = table.conversions.get(name)
        if profile.type == "VARCHAR":
            text = _with_words(table, name, _with_clocks(name, text, spellings[name]), spellings[name])
        elif conversion and conversion.decimal == ",":
            with_comma = sql.text("replace({text}, '.', ',')", text=text)
            text = _if_typed(name, _TEXT_TYPES, text, otherwise=with_comma)
        elif conversion and conversion.integer:
            ones = sql.text("case {text} when 'true' then '1' when 'false' then '0' end", text=text)
            text = _if_typed(name, ["boolean"], ones, otherwise=text)
        texts[name] = text
    return texts


def _spellings(engine: Engine, table: StagedTable) -> dict[str, set[str]]:
    names = [name for name, profile in table.profiles.items() if profile.type == "VARCHAR"]
    words = sql.commas(sql.literal(word) for synonyms in _WORDS.values() for word in synonyms)
    spellings = defaultdict(set)
    for batch in batches(names, table.rows):
        cells = stacked(table.relation, dict(enumerate(map(sql.name, batch))))
        for number, spelling in engine.rows(sql.step("export/spellings", cells=cells, words=words)):
            spellings[batch[number]].add(spelling)
    return spellings


def _with_words(table: StagedTable, name: str, text: Sql, spellings: Collection[str]) -> Sql:
    """Turn a boolean back into the word that stood for it, such as "yes"."""
    cases = []
    for truth, synonyms in _WORDS.items():
        words = sorted(spelling for spelling in spellings if spelling.lower() in synonyms)
        if len(words) == 1:
            cases.append(sql.text("when {truth} then {word}", truth=truth, word=words[0]))
        elif words:
            problem = f"{quoted(f'{table.name}.{name}')} is BOOLEAN, which cannot tell {listed(words)} apart."
            cases.append(sql.text("when {truth} then error({error})", truth=truth, error=f"{problem} Load it as text."))
    if not cases:
        return text
    plain = sql.text("cast({column} as varchar)", column=sql.name(name))
    word = sql.text("case {plain} {cases} else {plain} end", plain=plain, cases=sql.joined(" ", cases))
    return _if_typed(name, ["boolean"], word, otherwise=text)


def _with_clocks(name: str, text: Sql, spellings: Collection[str]) -> Sql:
    """Turn a TIME back into the clock that it was: 3:25 is no other category than before, nor 60 times as long."""
    shapes = [spelling for spelling in spellings if ":" in spelling]
    if not shapes:
        return text
    clock = text
    if all(shape.count(":") == 1 for shape in shapes):
        clock = sql.text("regexp_replace({clock}, ':00$', '')", clock=clock)
    if any(shape.startswith("9:") for shape in shapes):
        clock = sql.text("regexp_replace({clock}, '^0', '')", clock=clock)
    return _if_typed(name, ["time"], clock, otherwise=text)


def _if_typed(name: str, types: Collection[str], value: Sql, *, otherwise: Sql) -> Sql:
    """Return SQL that chooses by the type that a column has in the warehouse."""
    return sql.text(
        "case when lower(typeof({column})) in ({types}) then {value} else {otherwise} end",
        column=sql.name(name),
        types=sql.commas(map(sql.literal, types)),
        value=value,
        otherwise=otherwise,
    )
