"""The columns that may be a row's id although their values repeat."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.keys.primary import is_key
from relpipe._schema.numbers.codes import FEW_VALUES, is_unnamed
from relpipe._schema.staging import StagedTable

SAMPLED_ROWS = 20_000  # that are enough to rule out an id, so that a clean table costs little

_MOST_COPIES = 10  # of the average row. A column that repeats more names something that rows share
_MOST_TRIED = 3  # columns of each kind
_FILLED = 0.9  # the least share of the rows that have an id
_COLLISIONS = 10  # that random numbers would have. Numbers that have none instead were handed out one by one
_DIGITS_OF_A_CODE = 6  # from which numbers of one length in the first column are taken for codes
_LONGEST_CODE = 40  # characters, which hold a UUID and few addresses of web pages
_MOST_LINES = 10_000  # the highest number of a line within its owner
_MOST_WITH_GAPS = 0.05  # of the owners that have several lines, since a line may have been deleted


class RowId(NamedTuple):
    """Some columns that may be a table's id, and what speaks for that."""

    columns: tuple[str, ...]
    basis: Literal["declared", "named", "values"]


def possible_ids(
    engine: Engine,
    table: StagedTable,
    others: Sequence[StagedTable],
    keys: Sequence[ForeignKey],
    apart: Collection[str],
) -> Iterator[RowId]:
    """Yield what may be the id of a table whose key repeats or is unknown, the likeliest first.

    `others` are the other tables. The columns that are set `apart` were added by a reader.
    """
    if table.key_origin == "declared":
        if table.primary_key and not is_key(engine, table, table.primary_key):
            yield RowId(table.primary_key, "declared")
        return
    if _has_sound_key(engine, table):
        return
    usable = [name for name in table.profiles if name not in apart and _may_be_part_of_id(table, name)]
    referring = {name for key in keys if key.table == table.name for name in key.columns}
    # A parent that has copies itself was not found, so the name must tell of it.
    referring |= {name for name in usable for other in others if _is_named_after(other.name, name)}
    own = [name for name in usable if name not in referring or _is_named_after(table.name, name)]
    own = [name for name in own if table.profiles[name].distinct * _MOST_COPIES >= table.rows]
    named = [name for name in own if vocabulary.is_own_id(table.name, name) or table.primary_key == (name,)]
    # However few its rows, a table that starts with a column that others have too may list what those refer to.
    leading = [name for name in own if is_first(table, name) and any(name in other.profiles for other in others)]
    unnamed = [name for name in own if name in leading or _may_count_rows(table, name)]
    for name in (named or unnamed)[:_MOST_TRIED]:
        profile = table.profiles[name]
        if profile.distinct == profile.filled:
            return
        if named:
            yield RowId((name,), "named")
        elif name in leading or _holds_codes(engine, table, name):
            yield RowId((name,), "values")
    owners = [name for name in usable if name in referring or name in named or _may_count_rows(table, name)]
    yield from _numbered_lines(engine, table, owners, [name for name in usable if name not in referring])


def _has_sound_key(engine: Engine, table: StagedTable) -> bool:
    """Return whether the discovered key is unique, and not merely by a date, which may be that of the export."""
    key = table.primary_key
    if not key or any(table.profiles[name].family == "date" for name in key):
        return False
    if len(key) == 1:
        return table.is_unique(key[0])
    return table.key_origin == "discovered" or is_key(engine, table, key)  # a saved model's may no longer be


def _may_be_part_of_id(table: StagedTable, name: str) -> bool:
    profile = table.profiles[name]
    is_filled = profile.filled >= _FILLED * table.rows > 0
    is_plain = profile.family in ("whole", "text") and not table.awaits_dates(name)
    return is_plain and is_filled and not is_unnamed(name)


def _is_named_after(table_name: str, column: str) -> bool:
    """Return whether a column is named as customer_id is after customer. A bare id is named after no table."""
    return vocabulary.is_own_id(table_name, column) and bool(vocabulary.stem(column))


def _may_count_rows(table: StagedTable, name: str) -> bool:
    """Return whether a column's profile is that of serial numbers or of codes."""
    profile = table.profiles[name]
    declared = table.rules.columns.get(name)
    is_other_kind = declared is not None and declared.kind not in (None, "identifier", "ignored")
    if profile.distinct <= FEW_VALUES or (is_other_kind and not table.rules.from_model):
        return False
    if profile.family == "text":
        return profile.words <= 1 and not (profile.durations or profile.vectors)
    is_dense = profile.distinct**2 >= 2 * _COLLISIONS * profile.span
    is_long = profile.low >= 10 ** (_DIGITS_OF_A_CODE - 1) and len(f"{profile.low:.0f}") == len(f"{profile.high:.0f}")
    return is_dense or vocabulary.is_id(name) or (is_long and is_first(table, name))


def is_first(table: StagedTable, name: str) -> bool:
    """Return whether a column comes first, but for the index of an export."""
    return name == next((column for column in table.profiles if not is_unnamed(column)), None)


def _holds_codes(engine: Engine, table: StagedTable, name: str) -> bool:
    """Return whether a column holds numbers, or short texts that have digits or are all of one length."""
    profile = table.profiles[name]
    if profile.family == "whole":
        return True
    select = sql.text(
        r"""select max(length(code)) <= {longest}
            and (min(length(code)) = max(length(code)) or bool_and(regexp_matches(code, '[\d@]')))
        from (select {code} as code from {table} limit {rows}) as head""",
        longest=_LONGEST_CODE,
        code=profile.as_text(sql.name(name)),
        table=table.relation,
        rows=SAMPLED_ROWS,
    )
    return bool(engine.rows(select)[0][0])


def _numbered_lines(
    engine: Engine, table: StagedTable, owners: Sequence[str], columns: Sequence[str]
) -> Iterator[RowId]:
    """Yield the pairs of an owner and the number of a line within it, such as those of an order."""
    numbers = [name for name in columns if _may_number_lines(table, name)]
    for owner in owners[:_MOST_TRIED]:
        for number in [name for name in numbers if name != owner][:_MOST_TRIED]:
            pairs = table.profiles[owner].distinct * table.profiles[number].distinct
            if pairs * _MOST_COPIES >= table.rows and numbers_lines(engine, table, (owner,), number):
                is_named = vocabulary.is_id(owner) and vocabulary.mentions(number, vocabulary.SEQUENCE)
                yield RowId((owner, number), "named" if is_named else "values")


def _may_number_lines(table: StagedTable, name: str) -> bool:
    """Return whether a column has every number from 0 or 1 on, or every multiple of its first, as 10, 20 and 30."""
    profile = table.profiles[name]
    if profile.family != "whole" or profile.low < 0 or profile.distinct < 2 or profile.high > _MOST_LINES:
        return False
    return profile.span == max(profile.low, 1) * (profile.distinct - 1)


def numbers_lines(engine: Engine, table: StagedTable, owner: Sequence[str], number: str) -> bool:
    """Return whether a column numbers the rows of each owner from the same start, and without a gap."""
    if not _may_number_lines(table, number):
        return False
    first = table.profiles[number].low
    select = sql.step(
        "copies/numbering",
        table=table.relation,
        owner=table.key(owner),
        number=sql.name(number),
        first=first,
        step=max(first, 1),
        parts=max(table.rows // SAMPLED_ROWS, 1),
    )
    counts = engine.record(select)
    return bool(counts["with_several"] and counts["with_gaps"] <= _MOST_WITH_GAPS * counts["with_several"])
