"""Telling ids and codes from amounts, among whole numbers. A name only decides where the values could be either."""

from relpipe._core.names import words
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.numbers.amounts import looks_like_amounts
from relpipe._schema.staging import StagedTable

FEW_VALUES = 20  # up to here a repeated value is a category; beyond, rows that share it have something in common


def is_row_index(table: StagedTable, name: str) -> bool:
    """Return whether a column numbers the rows from 0 or 1. In a few rows, an amount may do so by chance."""
    profile = table.profiles[name]
    counts_rows = table.is_unique(name) and profile.low in (0, 1) and profile.span + 1 == table.rows
    return profile.family == "whole" and counts_rows and (table.rows >= FEW_VALUES or is_unnamed(name))


def is_unnamed(column: str) -> bool:
    """Return whether a column has a name that a program gives to its own row index."""
    return words(column) in (("unnamed",), ("index",), ("column",))


def holds_codes(engine: Engine, table: StagedTable, name: str) -> bool:
    """Return whether whole numbers are ids or codes. Their name must say so, and their values must not deny it."""
    profile = table.profiles[name]
    if vocabulary.is_surely_id(name):
        return True
    is_varied = profile.distinct > FEW_VALUES
    seldom_repeats = is_varied and profile.distinct * 2 > profile.filled
    if vocabulary.is_id(name):
        if is_varied and profile.span < 2 * profile.distinct:  # they count something off
            return True
        has_one_width = len(f"{profile.low:.0f}") == len(f"{profile.high:.0f}")
        if seldom_repeats and vocabulary.is_glued_id(name) and not (has_one_width or table.is_unique(name)):
            return False
    else:
        is_named = vocabulary.ends_with(name, vocabulary.CODE) and not vocabulary.is_measure(name)
        if not is_named or (seldom_repeats and vocabulary.ends_with(name, vocabulary.CLASS)):
            return False
    return not looks_like_amounts(engine, table.relation, sql.name(name))
