"""Lists of numbers that are all of one length, such as stored embeddings, whether they are typed or written out."""

from typing import NamedTuple

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|null)"
_ITEM = rf'"?(?:{_NUMBER})"?'  # the reader of JSON Lines quotes a fraction, to keep its digits

# As JSON, PostgreSQL, Python and NumPy print them. Java's expressions overflow the stack on a long repeated group,
# so only the first two numbers are matched one by one.
PATTERN = rf'[\[({{]?\s*{_ITEM}(?:\s*[,;|]\s*|\s+){_ITEM}(?:[\s,;|\])}}][-+.,;|"\s\deEnNaAuUlL]*)?[\])}}]?'


class Lengths(NamedTuple):
    """What the lists of a column are like."""

    shortest: int
    longest: int
    fractions: bool  # whether any number is not whole
    unread: int  # cells that NumPy cut short with "..." as it printed them, or that are no lists of numbers


def numbers_of(column: Sql, *, typed: bool) -> Sql:
    """Return SQL for a cell as a list of doubles."""
    if typed:
        return sql.text("cast({it} as double[])", it=column)
    return sql.text(
        "case when regexp_full_match({it}, {pattern}) and not contains({it}, '..') "
        "then list_transform(regexp_extract_all({it}, {number}, 0), lambda item: try_cast(item as double)) end",
        it=sql.text("cast({it} as varchar)", it=column),
        pattern=PATTERN,
        number=_NUMBER,
    )


def lengths_of(engine: Engine, table: Sql, numbers: Sql, is_filled: Sql) -> Lengths:
    """Measure the lists that `numbers` gives in a table. An empty one counts as a blank."""
    select = sql.step("columns/vector_profile", table=table, numbers=numbers, is_filled=is_filled)
    [(shortest, longest, fractions, unread)] = engine.rows(select)
    return Lengths(int(shortest), int(longest), bool(fractions), int(unread))
