"""Finding all keys: the declared ones first, then primary and composite keys around the discovered foreign keys."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, find_name, listed, match_name, quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines.base import Engine
from relpipe._schema.keys.composite import discover_composite
from relpipe._schema.keys.discovery import discover
from relpipe._schema.keys.joining import Tables, makes_parents_equal, usage
from relpipe._schema.keys.likeness import Names
from relpipe._schema.keys.primary import declare_primary, discover_primary
from relpipe._schema.schema_file import FILE_NAME
from relpipe._schema.staging import StagedTable
from relpipe._schema.vocabulary import is_own_id


def find_keys(engine: Engine, tables: Tables, left_out: Sequence[str]) -> tuple[list[ForeignKey], list[ForeignKey]]:
    """Set each table's primary key, and return the foreign keys and the doubtful ones."""
    for table in tables.values():
        declare_primary(table)
    names = Names(tables)
    declared = [key for table in tables.values() for key in _declared_foreign(table, tables, left_out)]
    followed, doubtful = discover(engine, tables, declared, names)
    discovered = [it.as_key() for it in followed if not it.child.is_list]
    for table in tables.values():
        if table.key_origin is None and not table.source.complete:
            discover_primary(engine, table, tables, [*declared, *discovered])
    keys = [_with_parent_key(key, tables) for key in declared]
    # An id with repeats was a parent only in case it is the table's key, with a fault.
    single = [it.as_key() for it in followed if it.parent.unique or it.parent.table.primary_key == (it.parent.column,)]
    composite, candidates = discover_composite(engine, tables, [*keys, *single], names)
    # An id that counts within a tenant may seem to be a key by itself.
    within = {
        (key.table, (column,))
        for key in composite
        for column, referenced in zip(key.columns, key.referenced_columns, strict=True)
        if is_own_id(key.references, referenced)
    }
    keys += [*composite, *(key for key in single if (key.table, key.columns) not in within)]
    others = (it.as_key() for it in doubtful if it.parent.unique)
    candidates += [key for key in others if (key.table, key.columns) not in within]
    return sorted(_merged(keys), key=lambda key: (key.table, key.columns, key.references, key.where)), candidates


def _merged(keys: Sequence[ForeignKey]) -> Iterator[ForeignKey]:
    """Make one key of those that differ only in how one type is spelled, such as Post and App\\Post."""
    alike: dict[object, list[ForeignKey]] = defaultdict(list)
    for at, key in enumerate(keys):
        is_typed = len(key._conditions) == 1
        alike[
            (key.table, key.columns, key.references, key.referenced_columns, *key._conditions) if is_typed else at
        ].append(key)
    return (replace(its[0], where=tuple(pair for key in its for pair in key.where)) for its in alike.values())


def loosened_if_needed(engine: Engine, key: ForeignKey, dangling: int, tables: Tables) -> ForeignKey:
    """Set letter case and padding aside if fewer rows then dangle and no two parents become equal, and say so."""
    ends = [*tables[key.table].profiles_of(key.columns), *tables[key.references].profiles_of(key.referenced_columns)]
    if key.match == "loose" or not dangling or all(it.family not in ("text", "list") for it in ends):
        return key
    loose, name = replace(key, match="loose"), f"{key.table}.{'+'.join(key.columns)} -> {key.references}"
    if (gained := dangling - usage(engine, loose, tables).dangling) <= 0:
        return key
    start = f"In {counted(gained, 'row')}, the key {name} matches only without regard to letter case or padding"
    if equal := makes_parents_equal(engine, loose, tables):
        clash = f"two rows of {quoted(key.references)} would then both be {quoted(equal)}"
        log.warn(f"{start}, but {clash}. Spell them alike in the source.")
        return key
    log.warn(f'{start}, so it is matched that way. `match = "exact"` on the key in {FILE_NAME} keeps them apart.')
    return replace(loose, reason=f"{key.reason}, without regard to letter case or padding")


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
            where = tuple((table.find(name, entry), value) for name, value in key.where)
        except DataError as error:
            if from_file:
                raise
            with log.recorded(table.notes, silent=True):  # SQLite lets a key name what does not exist
                log.warn(f"Not followed: {error}")
            continue
        if table.ignored.isdisjoint(columns):
            key = replace(key, table=table.name, columns=columns, where=where)
            yield replace(key, references=parent.name, referenced_columns=referenced)


def _with_parent_key(key: ForeignKey, tables: Mapping[str, StagedTable]) -> ForeignKey:
    """Fill in the parent's primary key where a foreign key names no referenced columns."""
    referenced = key.referenced_columns or tables[key.references].primary_key
    if len(referenced) != len(key.columns):
        raise DataError(
            f"{tables[key.table].rules.entry or quoted(key.table)}.foreign_keys: {listed(key.columns)} needs as many "
            f"`referenced_columns` in {quoted(key.references)}. List them."
        )
    return replace(key, referenced_columns=referenced)
