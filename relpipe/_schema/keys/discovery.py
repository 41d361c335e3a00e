"""Discovering the foreign keys of one column: plain ones, lists of ids, and ids whose table a type column names."""

import re
from collections.abc import Iterator, Sequence

from relpipe._core.names import words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.keys.choice import choose
from relpipe._schema.keys.joining import Tables
from relpipe._schema.keys.likeness import PLAIN, Names
from relpipe._schema.keys.scoring import Match, score
from relpipe._schema.keys.values import End, Fit, find_fits
from relpipe._schema.schema_file import ColumnRules
from relpipe._schema.staging import StagedTable

_KEY_KINDS = (None, "entity", "identifier", "category")
_MOST_TYPES = 200


def discover(
    engine: Engine, tables: Tables, declared: Sequence[ForeignKey], names: Names
) -> tuple[list[Match], list[Match]]:
    """Return the keys to follow, and the doubtful ones."""
    taken = {(key.table, column) for key in declared for column in key.columns}
    ends = [End(table, column) for table in tables.values() for column in table.profiles if _may_be_key(table, column)]
    # An id with a few repeats may be a key with a fault.
    parents = [it for it in ends if (it.unique or it.own_id) and it.profile.distinct * 2 >= it.table.rows > 0]
    parents = [it for it in parents if (it.table.name, it.column) not in taken or it.table.primary_key == (it.column,)]
    children = [*ends, *(End(table, name, is_list=True) for table in tables.values() for name in _lists(table))]
    children = [it for it in children if not it.table.lists_all_keys and (it.table.name, it.column) not in taken]
    fits = find_fits(engine, [it for it in children if it.profile.filled], parents)
    of_empty_tables = [child for child in children if not child.table.rows and not child.own_id]
    for child in of_empty_tables:  # they have only their names
        fits[child] = {it: Fit(1, 1, 1, 1, it.profile.low, it.profile.high, 1, 1) for it in parents if it.leads}
    for child in (it for it in children if it.profile.filled and vocabulary.is_bare_end(it.column)):
        if child.profile.family == "whole" and child.profile.low == child.profile.high == 0:  # samples leave out 0
            from_zero = (it for it in parents if it.leads and it.profile.family == "whole" and it.profile.low == 0)
            fits[child] = {it: Fit(1, 1, 1, 1, 0, 0, 1, 1) for it in from_zero}
    options = {child: score(names, child, fits[child]) for child in children if child in fits}
    typed = {child: kind for child in options if (kind := _type_column(child, options[child]))}
    for child in (it for it, kind in typed.items() if set(vocabulary.stem(kind)) - vocabulary.TYPE):
        for match in options[child]:  # an id beside a type of its own name is seldom of one table
            match.score -= 4
    followed, doubtful = choose(options, [it for it in declared if tables[it.table].source.foreign_keys])

    keys = [*declared, *(it.as_key() for it in followed)]
    of_types = [it for child, kind in typed.items() for it in _of_each_type(engine, child, kind, keys, tables, names)]
    fits = find_fits(engine, of_types, parents)
    polymorphic = choose({it: score(names, it, fits[it]) for it in of_types if it in fits}, [])[0]
    replaced = {
        (it.child.table.name, it.child.column) for it in [*polymorphic, *(it for it in followed if it.child.is_list)]
    }

    def kept(matches: list[Match]) -> list[Match]:
        return [it for it in matches if it.child.is_list or (it.child.table.name, it.child.column) not in replaced]

    # No value bears out a key of an empty table, so it is only offered.
    unproven = [match for match in followed if not match.child.table.rows]
    followed = [match for match in followed if match.child.table.rows]
    return [*kept(followed), *polymorphic], kept([*doubtful, *unproven])


def _may_be_key(table: StagedTable, column: str) -> bool:
    declared, profile = table.rules.columns.get(column), table.profiles[column]
    is_flag = profile.family == "whole" and (profile.low, profile.high) == (0, 1)
    return (
        profile.family in ("whole", "text")
        and column not in table.ignored
        and column != table.source.record_number
        and column not in table.source.nested
        and not table.awaits_dates(column)
        and (declared.kind if declared else None) in _KEY_KINDS
        and profile.words < 12
        and not (is_flag and not (vocabulary.is_id(column) or vocabulary.is_pair_end(column)))
    )


def _lists(table: StagedTable) -> Iterator[str]:
    """Yield the columns that may list ids."""
    for name, profile in table.profiles.items():
        kind = table.rules.columns.get(name, ColumnRules()).kind
        has_items = profile.family == "list" or max([profile.bracketed, *profile.separators.values()]) >= 0.2
        is_plural = vocabulary.is_id(name) or name.casefold().endswith(("s", "list")) or profile.bracketed > 0.9
        is_used = name not in table.ignored and name not in table.source.nested
        if has_items and is_plural and is_used and kind in (None, "list"):
            yield name


def _type_column(child: End, matches: list[Match]) -> str | None:
    """Return the column that says which table an id is of, as commentable_type does for commentable_id."""
    if (
        not child.is_id
        or child.own_id
        or child.is_list
        or any(it.name.value >= PLAIN and it.score > 0 for it in matches)
    ):
        return None
    about = set(vocabulary.stem(child.column))
    about |= {"content"} if "object" in about else set()
    for name, profile in sorted(child.table.profiles.items(), key=lambda it: -len(vocabulary.stem(it[0]))):
        its, is_usable = set(vocabulary.stem(name)), name != child.column and name not in child.table.ignored
        if (
            its & vocabulary.TYPE
            and its <= about | vocabulary.TYPE | {"name"}
            and is_usable
            and profile.distinct <= _MOST_TYPES
        ):
            return name
    return None


def _of_each_type(
    engine: Engine, child: End, kind: str, keys: Sequence[ForeignKey], tables: Tables, names: Names
) -> Iterator[End]:
    """Yield the column once for each value of its type that names a table, by itself or in a table of types."""
    table = child.table
    value = table.profiles[kind].as_text(sql.name(kind))
    select = sql.text(
        "select distinct {it}, {it} from {table} where {it} is not null order by 1", it=value, table=table.relation
    )
    for key in (it for it in keys if (it.table, it.columns) == (table.name, (kind,))):
        types = tables[key.references]
        if label := next(
            (it for it in types.profiles if words(it) in (("model",), ("name",), ("table", "name"))), None
        ):
            select = sql.step(
                "keys/type_names",
                key=types.profiles[key.referenced_columns[0]].as_text(sql.name(key.referenced_columns[0])),
                label=sql.name(label),
                types=types.relation,
                value=value,
                table=table.relation,
            )
    for written, name in engine.rows(select):
        last = re.split(r"\\|::|\.", name)[-1]  # of App\Models\Post
        if names.tables_like(last):
            yield End(table, child.column, where=(kind, written), named=last)
