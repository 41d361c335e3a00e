"""Reading today's categories as a model's fit spelled them. An export that turned true into 1 made no new category."""

import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.profiles import profiles
from relpipe._schema.staging import StagedTable

NUMBER = re.compile(r"[-+]?(\d+|\d*\.\d+|\d+,\d\d?)")  # not 1,000, which may be a thousand

_TRUTH = dict.fromkeys(["true", "t", "yes", "y"], Decimal(1)) | dict.fromkeys(["false", "f", "no", "n"], Decimal(0))
_FLAG_TYPES = {("false", "true"): sql.text("boolean"), ("0", "1"): sql.text("bigint")}
_MOST_VALUES = 2000  # each one that is respelled is a branch of an expression


def same_meanings(today: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each value that is not known to the one known value that means the same, if there is one."""
    # Beside other words, F and N are no answers.
    is_yes_or_no = all(_meaning(value, _TRUTH) in (0, 1) for value in known if value.lower() not in MISSING_MARKERS)
    truth = _TRUTH if is_yes_or_no else {word: _TRUTH[word] for word in ("true", "false")}
    spellings: dict[object, list[str]] = {}
    for value in known:
        spellings.setdefault(_meaning(value, truth), []).append(value)
    matches = {value: spellings.get(_meaning(value, truth), []) for value in today if value not in known}
    return {value: alike[0] for value, alike in matches.items() if len(alike) == 1}


def respelled(text: Sql, spellings: Mapping[str, str]) -> Sql:
    """Return SQL for a text with some values replaced."""
    cases = (sql.text("when {value} then {known}", value=value, known=known) for value, known in spellings.items())
    return sql.text("case {text} {cases} else {text} end", text=text, cases=sql.joined(" ", cases))


def respell_categories(engine: Engine, table: StagedTable, name: str, known: Collection[str], *, is_flag: bool) -> None:
    """Rewrite a column whose values are spelled otherwise than the `known` categories. A flag knows only its true."""
    profile = table.profiles[name]
    pair = next((pair for pair in _FLAG_TYPES if is_flag and pair[1] in known), None)
    known = pair or known
    has_meanings = any(isinstance(_meaning(value, _TRUTH), Decimal) for value in known)
    if not has_meanings or profile.family not in ("boolean", "whole", "text") or profile.distinct > _MOST_VALUES:
        return
    text = profile.as_text(sql.name(name))
    select = sql.text("select distinct {text} from {table} where {text} is not null", text=text, table=table.relation)
    today = sorted(value for (value,) in engine.rows(select))
    spellings = same_meanings(today, known)
    if not spellings:
        return
    value = respelled(text, spellings)
    if pair and all(each in spellings or each in pair or each.lower() in MISSING_MARKERS for each in today):
        value = sql.text("try_cast({value} as {type})", value=value, type=_FLAG_TYPES[pair])
    engine.convert(table.relation, {name: value})
    table.profiles |= profiles(engine, table.relation, {name: engine.columns(table.relation)[name]}, table.rows)


def _meaning(value: str, truth: Mapping[str, Decimal]) -> object:
    if NUMBER.fullmatch(value):
        return Decimal(value.replace(",", "."))
    return truth.get(value.lower(), value)
