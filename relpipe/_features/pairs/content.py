"""The content of the rows or of the items: the categories, words and numbers of their table and of those near it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Ints
from relpipe._core.evidence.pairs import TimedNumbers, TimedPairs, Token
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.paths import JoinPath
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.task import PairTask

_OF_CATEGORIES = ("category", "entity", "group", "boolean")
_OF_NUMBERS = ("number", "weight")
_MOST_NUMBERS = 30  # of one side, the nearest first
_MOST_COLUMNS = 2000


class ContentColumn(NamedTuple):
    """A column at the end of a path or, without one, the number of rows there."""

    path: JoinPath
    column: Column | None

    @property
    def name(self) -> str:
        return self.path.prefix + self.column.name if self.column else f"count({self.path.name})"

    @property
    def is_number(self) -> bool:
        return self.column is None or self.column.kind in _OF_NUMBERS

    @property
    def is_category(self) -> bool:
        return self.column is not None and self.column.kind in _OF_CATEGORIES


class ColumnTokens(NamedTuple):
    """The categories, words or list items of one column that each position reaches."""

    positions: Ints
    codes: Ints  # places in the vocabulary
    moments: Floats
    vocabulary: list[Token]


def content_columns(task: PairTask, paths: Sequence[JoinPath]) -> list[ContentColumn]:
    """Return what can be read along the paths of one side. No key to either side is content: it could hold a pair."""
    database, sides = task.database, {task.terms.rows.table, task.terms.items.table}
    found = []
    for path in paths:
        table = database.tables[path.table]
        unused = {*task.timing.of(table.name).overwritten, *table.moved, *(path.hops[-1].far[1] if path.hops else ())}
        unused |= {
            name for key in database.keys if key.table == table.name and key.references in sides for name in key.columns
        }
        unused |= set(() if path.hops else table.primary_key[-1:])  # it only counts the rows of the key's other parts
        if path.hops and not path.hops[-1].forward:
            found.append(ContentColumn(path, None))
        for column in database.columns[table.name].values():
            is_readable = column.kind in (*_OF_CATEGORIES, *_OF_NUMBERS, "text", "list")
            if is_readable and column.name not in unused and table.profiles[column.name].filled:
                found.append(ContentColumn(path, column))
    numbers = [it for it in found if it.is_number][:_MOST_NUMBERS]
    return [*numbers, *[it for it in found if not it.is_number][:_MOST_COLUMNS]]


def fetch_numbers(positions: Positions, table: str, content: ContentColumn, cutoff: float) -> TimedNumbers:
    """Fetch the values of one column that each row of a side reaches."""
    profiles = positions.task.database.tables[content.path.table].profiles
    value = (
        profiles[content.column.name].as_number(sql.name(content.column.name)) if content.column else sql.literal(1.0)
    )
    select = sql.text(
        "select position, v0, coalesce(moment, '-inf') as known from ({reached}) as reached "
        "where v0 is not null and known < {cutoff} order by position, v0, known",
        reached=_reached(positions, table, content, value),
        cutoff=cutoff,
    )
    return TimedNumbers(*positions.engine.arrays(select).values())


def fetch_tokens(positions: Positions, table: str, content: ContentColumn, cutoff: float) -> ColumnTokens:
    """Fetch the tokens of one column that each row of a side reaches."""
    assert content.column
    value, token = _token_of(positions.task, content.path, content.column)
    reached = _reached(positions, table, content, value)
    found = positions.engine.arrays(sql.step("pairs/tokens", reached=reached, token=token, cutoff=cutoff))
    codes, values = pd.factorize(np.asarray(found["token"], object), sort=True)
    vocabulary = [Token(content.name, str(value), not content.is_category) for value in values]
    return ColumnTokens(found["position"], codes, found["moment"], vocabulary)


def joined_tokens(table: str, columns: Sequence[ColumnTokens]) -> tuple[TimedPairs, list[Token]]:
    """Return the tokens of several columns, with one vocabulary."""
    vocabulary: list[Token] = []
    parts: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0))]
    for column in columns:
        parts.append((column.positions, column.codes + len(vocabulary), column.moments))
        vocabulary += column.vocabulary
    return TimedPairs(table, *map(np.concatenate, zip(*parts, strict=True))), vocabulary


def _token_of(task: PairTask, path: JoinPath, column: Column) -> tuple[Sql, Sql]:
    """Return the SQL of a column's value, and that of a token of such a value. A flag has one only where it is set."""
    profile, name = task.database.tables[path.table].profiles[column.name], sql.name(column.name)
    if column.kind == "boolean":
        return profile.as_text(name), sql.text("case when v0 not in ('false', '0') then v0 end")
    if column.kind in _OF_CATEGORIES:
        return profile.as_text(name), sql.text("v0")
    return profile.as_items(name, column.separator if column.kind == "list" else None), sql.text("unnest(v0)")


def _reached(positions: Positions, table: str, content: ContentColumn, value: Sql) -> Sql:
    known_from = positions.task.timing.known_from(content.path.table, content.column.name if content.column else None)
    return positions.reached(table, content.path.hops, [value], known_from=known_from)
