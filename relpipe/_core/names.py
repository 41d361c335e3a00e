"""Finding, comparing and printing the names of tables and columns."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from functools import lru_cache

from relpipe._core.errors import DataError

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


def quoted(name: object) -> str:
    """Return a name or value as it stands in a message: in double quotes, on one line."""
    return json.dumps(str(name), ensure_ascii=False)


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def singular(noun: str) -> str:
    """Return a table's name as one of its rows is called: "orders" gives order."""
    return re.sub("(?<![su])s$", "", re.sub("(?<=[^aeiou])ies$", "y", re.sub("(ss|x|ch|sh)es$", r"\1", noun)))


def plural(noun: str) -> str:
    """Return a table's name as several of its rows are called."""
    if noun in ("person", "people"):
        return "people"
    if noun.endswith("s") and not noun.endswith(("ss", "us")):
        return noun
    return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|ch|sh)$", r"\1e", noun)) + "s"


def suggestion(name: str, choices: Sequence[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(name.casefold(), folded, n=1)
    if near:
        return f"Did you mean {quoted(folded[near[0]])}?"
    return f"Choose from {listed(choices, 12)}."


def match_name(name: str, choices: Sequence[str]) -> str | None:
    """Return the choice that `name` spells, in any letter case where only one does."""
    if name in choices:
        return name
    found = [choice for choice in choices if choice.casefold() == name.strip().casefold()]
    return found[0] if len(found) == 1 else None


def find_name(name: str, choices: Sequence[str], lacking: str) -> str:
    """Return `match_name`, or raise an error that starts with `lacking`, such as 'table "paper" has no column'."""
    found = match_name(name, choices)
    if found is None:
        raise DataError(f"{lacking} {quoted(name)}. {suggestion(name, choices)}")
    return found


def distinct_names(names: Iterable[str]) -> list[str]:
    """Add _2, _3, ... to each name that repeats an earlier one in any letter case."""
    taken: set[str] = set()
    result = []
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate.casefold())
        result.append(candidate)
    return result


@lru_cache(maxsize=10_000)
def words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case, singular words: "homeTeams2_ID" gives home, team, id."""
    cases = "".join("A" if it.isupper() else "a" if it.islower() else "_" for it in name)  # of any alphabet
    starts = {found.start() for found in re.finditer("(?<=a)A|(?<=A)A(?=aa)", cases)}
    spaced = "".join(" " * (at in starts) + letter for at, letter in enumerate(name))
    return tuple(_singular(word) for word in re.findall(r"[^\W\d_]+", spaced.casefold()))


def _singular(word: str) -> str:
    # Not English, only consistent: "movie" and "movies", "city" and "cities" must end up equal.
    if word == "people":
        return "person"
    if len(word) <= 3:
        return word
    for ending, replacement in (("ies", "y"), ("ie", "y"), ("sses", "ss"), ("ches", "ch"), ("xes", "x")):
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")


def in_figures(number: float, digits: int = 3) -> str:
    """Round a number for a sentence: 52,800 or 0.0413."""
    rounded = float(f"{number:.{digits}g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e15 else f"{rounded:zg}"


def in_bytes(size: float) -> str:
    """Return a size as text, such as "1.5GB"."""
    power = min(max((len(str(int(size))) - 1) // 3, 1), 4)
    return f"{size / 1000**power:.3g}{' kMGT'[power]}B"


def option(name: str, value: object = None) -> str:
    """Spell an option as the caller types it: `--split-by year` on the command line, `split_by="year"` in Python."""
    if on_command_line.get():
        flag = "-o" if name == "output" else "--" + name.replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"
    return f"`{name}`" if value is None else f"`{name}={quoted(value) if isinstance(value, str) else value}`"
