"""Finding all keys: the declared ones first, then primary and composite keys around the discovered foreign keys."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, find_name, listed, match_name, quoted, words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import foreign_keys, schema_file, vocabulary
from relpipe._schema.staging import StagedTable


@dataclass(frozen=True)
class Usage:
    """How many rows of a foreign key name no parent, and how many share one."""

    dangling: int
    fan_out: float  # the rows that share a typical row's parent


def find_keys(
    engine: Engine, tables: Mapping[str, StagedTable], left_out: Sequence[str]
) -> tuple[list[ForeignKey], list[ForeignKey]]:
    """Set each table's primary key, and return the foreign keys and the doubtful ones."""
    for table in tables.values():
        _declare_primary(table)
    declared = [key for table in tables.values() for key in _declared_foreign(table, tables, left_out)]
    discovered, doubtful, misspelled = foreign_keys.discover(engine, list(tables.values()), declared)
    for key in misspelled:
        cause = spelling_fault(engine, key, tables)
        for name in (key.table, key.references):  # a task may reach either table without the other
            with log.recorded(tables[name].notes, silent=True):
                log.warn(f"Not followed: {key.table}.{key.columns[0]} -> {key.references}. {cause}")
    for table in tables.values():
        if table.key_origin is None and not table.source.complete:
            _discover_primary(engine, table, tables, [*declared, *discovered])
    keys = [_with_parent_key(key, tables) for key in declared]
    for key in discovered:  # an id with repeats was a parent only in case it is the table's key, with a fault
        parent = tables[key.references]
        if parent.is_unique(key.referenced_columns[0]) or parent.primary_key == key.referenced_columns:
            keys.append(key)
    keys += _composite_foreign(engine, tables, keys)
    return sorted(keys, key=lambda key: (key.table, key.columns, key.references)), doubtful


def key_columns(table: str, keys: Collection[ForeignKey]) -> set[str]:
    """Return the columns of a table that are at either end of one of the foreign keys."""
    referring = {name for key in keys if key.table == table for name in key.columns}
    return referring | {name for key in keys if key.references == table for name in key.referenced_columns}


def usage(engine: Engine, key: ForeignKey, tables: Mapping[str, StagedTable]) -> Usage:
    """Measure the dangling rows and the fan-out of a foreign key."""
    child, parent = tables[key.table], tables[key.references]
    select = sql.step(
        "keys/references",
        table=child.relation,
        value=child.key(key.columns, against=parent.profiles_of(key.referenced_columns)),
        parent=parent.relation,
        parent_value=parent.key(key.referenced_columns, against=child.profiles_of(key.columns)),
    )
    found = engine.record(select)
    return Usage(int(found["dangling"]), found["fan_out"])


def dangling_rows(engine: Engine, keys: Sequence[ForeignKey], tables: Mapping[str, StagedTable]) -> int:
    """Count the rows in which any of several keys between the same two tables names no parent."""
    child, parent = tables[keys[0].table], tables[keys[0].references]
    conditions = (
        sql.text(
            "({value} is not null and not exists (select 1 from {parent} as parent where {parent_value} = {value}))",
            value=child.key(key.columns, "child", against=parent.profiles_of(key.referenced_columns)),
            parent=parent.relation,
            parent_value=parent.key(key.referenced_columns, "parent", against=child.profiles_of(key.columns)),
        )
        for key in keys
    )
    select = sql.step("keys/dangling_rows", table=child.relation, conditions=sql.joined(" or ", conditions))
    return int(engine.record(select)["dangling"])


def spelling_fault(engine: Engine, key: ForeignKey, tables: Mapping[str, StagedTable]) -> str | None:
    """Explain why values miss their parent if letter case or leading zeros are to blame, or return None."""
    child, parent = tables[key.table], tables[key.references]
    profiles = [*child.profiles_of(key.columns), *parent.profiles_of(key.referenced_columns)]
    if all(profile.family != "text" for profile in profiles):
        return None
    select = sql.step(
        "keys/respelled",
        table=child.relation,
        value=child.key(key.columns),
        parent=parent.relation,
        parent_value=parent.key(key.referenced_columns),
    )
    for value, parent_value in engine.rows(select):
        cause = "letter case" if value.lower() == parent_value.lower() else "leading zeros"
        return (
            f"{quoted(value)} in {key.table}.{'+'.join(key.columns)} differs from {quoted(parent_value)} in "
            f"{key.references}.{'+'.join(key.referenced_columns)} by {cause}, so the two are kept apart. "
            "Spell such values alike in the source if they are the same."
        )
    return None


def key_fault(
    engine: Engine, table: StagedTable, columns: Sequence[str], *, blanks_allowed: bool = False
) -> str | None:
    """Explain why these columns cannot identify the table's rows, or return None if they can."""
    if _is_key(engine, table, columns):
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


def _is_key(engine: Engine, table: StagedTable, columns: Sequence[str]) -> bool:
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


def _declare_primary(table: StagedTable) -> None:
    if table.rules.primary_key is not None:
        entry = f"{table.rules.entry}.primary_key"
        table.primary_key = tuple(table.find(name, entry) for name in table.rules.primary_key)
        table.key_origin, table.key_reason = "declared", schema_file.REASON
    elif table.source.primary_key:
        table.primary_key = tuple(map(table.find, table.source.primary_key))
        table.key_origin, table.key_reason = "declared", "declared by the source"


def _declared_foreign(
    table: StagedTable, tables: Mapping[str, StagedTable], left_out: Sequence[str]
) -> Iterator[ForeignKey]:
    """Yield a table's declared foreign keys under exact names, except for those on what is ignored."""
    from_file = table.rules.foreign_keys is not None
    for at, key in enumerate(table.rules.declared_keys(table.source), start=1):
        entry = f"{table.rules.entry}.foreign_keys[{at}]" if from_file else f"a foreign key of {quoted(table.name)}"
        if match_name(key.references, left_out):
            continue
        try:
            parent = tables[find_name(key.references, list(tables), f"{entry}: there is no table")]
            columns = tuple(table.find(name, entry) for name in key.columns)
            referenced = tuple(parent.find(name, entry) for name in key.referenced_columns)
        except DataError as error:
            if from_file:
                raise
            with log.recorded(table.notes, silent=True):  # SQLite lets a key name what does not exist
                log.warn(f"Not followed: {error}")
            continue
        if table.ignored.isdisjoint(columns):
            yield replace(key, table=table.name, columns=columns, references=parent.name, referenced_columns=referenced)


def _with_parent_key(key: ForeignKey, tables: Mapping[str, StagedTable]) -> ForeignKey:
    """Fill in the parent's primary key where a foreign key names no referenced columns."""
    referenced = key.referenced_columns or tables[key.references].primary_key
    if len(referenced) != len(key.columns):
        raise DataError(
            f"{tables[key.table].rules.entry or quoted(key.table)}.foreign_keys: {listed(key.columns)} needs as many "
            f"`referenced_columns` in {quoted(key.references)}. List them."
        )
    return replace(key, referenced_columns=referenced)


def _discover_primary(
    engine: Engine, table: StagedTable, tables: Mapping[str, StagedTable], keys: Sequence[ForeignKey]
) -> None:
    usable = [name for name, profile in table.profiles.items() if profile.family in ("whole", "text", "date")]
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
        if _is_key(engine, table, columns):
            return _set_primary(table, columns, "unique together, and each is part of a key")
    # An id with a few repeats is a key with a fault, which a task then reports, and not a table without a key.
    for name in own:
        if name not in referring and table.profiles[name].distinct * 2 >= table.rows:
            return _set_primary(table, (name,), "named like the table's key")
    return None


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
            words(name) == ("id",) or (vocabulary.is_own_id(table.name, name) and not shared)
            for name in columns
            if table.profiles[name].distinct * 2 > table.rows and name not in referring
        )
        if table.rows and combinations >= table.rows and (named or shared) and not faulty:
            yield columns


def _composite_foreign(
    engine: Engine, tables: Mapping[str, StagedTable], keys: Sequence[ForeignKey]
) -> list[ForeignKey]:
    """Discover the foreign keys whose columns are named like those of a composite primary key."""
    found: list[ForeignKey] = []
    for parent in sorted(tables.values(), key=lambda table: (-table.rows, table.name)):
        ends = [
            key.references for key in keys if key.table == parent.name and set(key.columns) <= set(parent.primary_key)
        ]
        if len(parent.primary_key) < 2 or len(set(ends)) < len(ends):  # two lists of links are not parent and child
            continue
        for child in tables.values():
            spelled = {words(name): name for name in child.profiles if name not in child.ignored}
            subject = vocabulary.subject(parent.name)
            columns = tuple(
                spelled.get((*subject, *words(name))) or spelled.get(words(name), "") for name in parent.primary_key
            )
            joined = any(
                {key.table, key.references} == {child.name, parent.name} and len(key.columns) > 1
                for key in [*keys, *found]
            )
            if child is parent or not all(columns) or joined or child.lists_all_keys:
                continue
            key = ForeignKey(
                child.name, columns, parent.name, parent.primary_key, "discovered", "named like the composite key"
            )
            if usage(engine, key, tables).dangling <= max(0.1 * child.rows, child.rows > 3):
                found.append(key)
    return found
