"""Primary keys: those that are declared, those that are discovered, and what is wrong with one."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from relpipe._core.names import counted, listed, quoted, words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import schema_file, vocabulary
from relpipe._schema.numbers import codes
from relpipe._schema.staging import StagedTable


def key_fault(
    engine: Engine, table: StagedTable, columns: Sequence[str], *, blanks_allowed: bool = False
) -> str | None:
    """Explain why these columns cannot identify the table's rows, or return None if they can."""
    if is_key(engine, table, columns):
        return None
    value, allowed = table.key(columns), sql.literal(blanks_allowed)
    found = engine.rows(sql.step("keys/repeated", value=value, table=table.relation, blanks_allowed=allowed))
    if not found:
        return None
    [(repeated, count)] = found
    problem = (
        f"is blank in {counted(count, 'row')}"
        if repeated is None
        else f"has the duplicate value {quoted(repeated)} ({count} rows)"
    )
    return (
        f"the key {listed(columns)} of table {quoted(table.name)} {problem}. "
        f"Correct those rows, or set `primary_key` under [tables.{schema_file.key(table.name)}] in "
        f"{schema_file.FILE_NAME}."
    )


def is_key(engine: Engine, table: StagedTable, columns: Sequence[str]) -> bool:
    """Return whether the columns are filled and unique together.

    This is several times quicker than comparing their joined text, and a small part of the rows usually shows a repeat.
    """
    if any(table.profiles[column].filled < table.rows for column in columns):
        return False
    values = [table.key([column]) for column in columns]
    parts = {"table": table.relation, "columns": sql.commas(values), "first": values[0]}
    return any(map(table.is_unique, columns)) or not any(
        engine.rows(sql.step("keys/repeats", parts=count, **parts)) for count in (16, 1)
    )


def declare_primary(table: StagedTable) -> None:
    if table.rules.primary_key is not None:
        entry = f"{table.rules.entry}.primary_key"
        table.primary_key = tuple(table.find(name, entry) for name in table.rules.primary_key)
        table.key_origin, table.key_reason = "declared", schema_file.REASON
    elif table.source.primary_key:
        table.primary_key = tuple(map(table.find, table.source.primary_key))
        table.key_origin, table.key_reason = "declared", "declared by the source"


def discover_primary(
    engine: Engine, table: StagedTable, tables: Mapping[str, StagedTable], keys: Sequence[ForeignKey]
) -> None:
    usable = [name for name, profile in table.profiles.items() if profile.family in ("whole", "text", "date")]
    usable = [name for name in usable if not table.awaits_dates(name) and name != table.source.record_number]
    referring = {column for key in keys if key.table == table.name for column in key.columns}
    referenced = {column for key in keys if key.references == table.name for column in key.referenced_columns}
    own = [name for name in usable if vocabulary.is_own_id(table.name, name)]
    plausible_first = [
        name
        for name, profile in itertools.islice(table.profiles.items(), 1)
        if name in usable
        and (name in referring or vocabulary.is_id(name) or (profile.family == "text" and profile.words < 4))
    ]
    ids = [name for name in usable if words(name)[-1:] == ("id",) and name not in referring]
    for names, reason in (
        (own, "unique, and named like the table's key"),
        ([name for name in usable if name in referenced], "unique, and other rows refer to it"),
        ([] if own else plausible_first, "unique, and the first column"),
        ([] if own else ids[:1], "unique, and named like a key"),
    ):
        if found := next(filter(table.is_unique, names), None):
            return _set_primary(table, (found,), reason)
    for columns in _composite_candidates(table, usable, referring, tables):
        if is_key(engine, table, columns):
            return _set_primary(table, columns, "unique together, and each is part of a key")
    # An id with a few repeats is a key with a fault, which a task then reports, and not a table without a key.
    for name in own:
        if name not in referring and table.profiles[name].distinct * 2 >= table.rows:
            return _set_primary(table, (name,), "named like the table's key")
    for name in sorted(usable, key=lambda name: not vocabulary.is_id(name)):
        if name not in referring and table.is_unique(name) and _only_identifies(engine, table, name):
            return _set_primary(table, (name,), "unique, and counts or names the rows")
    return None


def _only_identifies(engine: Engine, table: StagedTable, name: str) -> bool:
    """Return whether a unique column is no attribute but an id, by which predictions can be joined back."""
    if name in table.ignored:
        return False
    if declared := table.rules.columns.get(name):
        return declared.kind == "identifier"
    profile = table.profiles[name]
    if profile.family == "whole":
        if codes.is_row_index(table, name):
            return not codes.is_unnamed(name)  # that of an export starts again in the next one
        is_named = vocabulary.is_id(name) and table.rows >= codes.FEW_VALUES
        return is_named and codes.holds_codes(engine, table, name)
    conversion = table.conversions.get(name)
    is_disguised = conversion and (conversion.tentative or conversion.dated or conversion.doubt)
    if profile.family != "text" or table.rows < codes.FEW_VALUES or is_disguised:
        return False
    if vocabulary.is_id(name):
        return True
    if profile.words > 1 or profile.durations or profile.vectors or any(profile.separators.values()):
        return False
    # Names may be unique by accident, and then repeat in the next batch. A code has digits, or one length.
    select = sql.text(
        r"select min(length({text})) = max(length({text})) or bool_and(regexp_matches({text}, '[\d@]')) from {table}",
        text=profile.as_text(sql.name(name)),
        table=table.relation,
    )
    return bool(engine.rows(select)[0][0])


def _set_primary(table: StagedTable, columns: tuple[str, ...], reason: str) -> None:
    table.primary_key, table.key_origin, table.key_reason = columns, "discovered", reason


def _composite_candidates(
    table: StagedTable, usable: Sequence[str], referring: set[str], tables: Mapping[str, StagedTable]
) -> Iterator[tuple[str, ...]]:
    """Yield the sets of two or three columns that may be a primary key.

    Any two may be unique by accident, so they must look like keys or recur together in another table.
    """
    complete = [name for name in usable if table.profiles[name].filled == table.rows and not table.is_unique(name)][:6]
    others = [{words(name) for name in other.profiles} for other in tables.values() if other is not table]
    for columns in (subset for size in (2, 3) for subset in itertools.combinations(complete, size)):
        combinations = math.prod(table.profiles[name].distinct for name in columns)
        keys = [name for name in columns if name in referring or vocabulary.is_id(name)]
        named = keys and all(name in keys or vocabulary.mentions(name, vocabulary.SEQUENCE) for name in columns)
        shared = any(all(words(name) in other for name in columns) for other in others)
        # An id that is nearly unique alone has duplicates; a second column would only hide them.
        faulty = any(
            vocabulary.is_own_id(table.name, name)
            and not (shared and (words(name) != ("id",) or table.profiles[name].distinct < 0.9 * table.rows))
            for name in columns
            if table.profiles[name].distinct * 2 > table.rows and name not in referring
        )
        if table.rows and combinations >= table.rows and (named or shared) and not faulty:
            yield columns
