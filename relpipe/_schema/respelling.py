"""Reading today's categories as a model's fit spelled them. An export that turned true into 1 made no new category."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from relpipe._core.errors import DataError
from relpipe._core.names import listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.staging import StagedTable, rewrite

NUMBER = re.compile(r"[-+]?(\d+|\d*\.\d+|\d+,\d\d?)")  # not 1,000, which may be a thousand

_TRUTH = dict.fromkeys(["true", "t", "yes", "y"], Decimal(1)) | dict.fromkeys(["false", "f", "no", "n"], Decimal(0))
_FLAG_TYPES = {("false", "true"): sql.text("boolean"), ("0", "1"): sql.text("bigint")}
_MOST_VALUES = 2000  # each one that is respelled is a branch of an expression


def same_meanings(today: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map each value that is not known to the one known value that means the same, if there is one."""
    # Beside other words, F and N are no answers.
    is_yes_or_no = all(_meaning(value, _TRUTH) in (0, 1) for value in known if value.lower() not in MISSING_MARKERS)
    truth = _TRUTH if is_yes_or_no else {word: _TRUTH[word] for word in ("true", "false")}
    if is_yes_or_no and set(today) <= {"-1", "0"}:  # as Access and Visual Basic write them
        truth = truth | {"-1": Decimal(1)}
    spellings: dict[object, list[str]] = {}
    for value in known:
        meaning = _meaning(value, truth)
        # Where a word is still there as it was, its other letter case is a category of its own, as in a fit.
        if isinstance(meaning, Decimal) or value not in today:
            spellings.setdefault(meaning, []).append(value)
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
    if profile.family not in ("boolean", "whole", "text") or profile.distinct > _MOST_VALUES:
        return
    text = profile.as_text(sql.name(name))
    select = sql.text("select distinct {text} from {table} where {text} is not null", text=text, table=table.relation)
    today = sorted(value for (value,) in engine.rows(select))
    spellings = same_meanings(today, known)
    unread = [value for value in today if value not in {*spellings, *known} and value.lower() not in MISSING_MARKERS]
    if pair and unread and pair[1] not in {*today, *spellings.values()}:  # every row would count as false
        raise DataError(
            f"{quoted(f'{table.name}.{name}')} was true or false in the fit, and now has {listed(unread)}. "
            "Spell it as true and false, or fit again."
        )
    if not spellings:
        return
    value = respelled(text, spellings)
    if pair and not unread:
        value = sql.text("try_cast({value} as {type})", value=value, type=_FLAG_TYPES[pair])
    rewrite(engine, table, {name: value})


def _meaning(value: str, truth: Mapping[str, Decimal]) -> object:
    if value.lower() in truth:
        return truth[value.lower()]
    return Decimal(value.replace(",", ".")) if NUMBER.fullmatch(value) else value.casefold()
