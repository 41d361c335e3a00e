"""Deciding what each column is for: a number, a category, free text, a shared entity, or nothing."""

from collections.abc import Collection, Sequence

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import listed, quoted, words
from relpipe._core.schema import Column, ColumnKind, ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import schema_file, vocabulary
from relpipe._schema.disguised import disguised_kind, report_unread_durations
from relpipe._schema.keys.primary import is_key
from relpipe._schema.numbers.codes import FEW_VALUES, holds_codes, is_row_index
from relpipe._schema.profiles import Profile
from relpipe._schema.staging import StagedTable

_TOKENS_PER_ROW = 10
_FAMILIES = {  # that a kind needs
    "number": ("whole", "real", "boolean", "date"),
    "weight": ("whole", "real"),
    "date": ("date",),
    "duration": ("text", "whole", "real"),
    "vector": ("text", "list"),
}


def describe_columns(engine: Engine, table: StagedTable, keys: Sequence[ForeignKey]) -> tuple[Column, ...]:
    """Return each column of a table with its kind, declared or discovered, and the reason for that kind."""
    own = [key for key in keys if key.table == table.name]
    columns = []
    for name, profile in table.profiles.items():
        conversion, declared = table.conversions.get(name), table.rules.columns.get(name)
        separator = declared.separator if declared else None
        if separator is None and profile.family == "text" and (declared is None or declared.kind == "list"):
            separator = _separator(engine, table, name) or ("," if declared else None)
        if name in table.ignored:
            column = Column(name, "ignored", "declared", "ignored on request")
        elif name in table.source.nested:
            column = Column(name, "ignored", "discovered", f"records, read as the table {table.source.nested[name]}")
        elif conversion and conversion.doubt:
            log.warn(f"{quoted(f'{table.name}.{name}')} is not used: {conversion.doubt}. {conversion.fix}.")
            column = Column(name, "ignored", "discovered", "ambiguous")
        else:
            if conversion and conversion.caveat:
                log.warn(f"{quoted(f'{table.name}.{name}')} {conversion.caveat}.")
            if declared and declared.kind:
                kind, reason = _checked(table, name, declared.kind), "declared"
            else:
                kind, reason = (
                    key_kind(table, name, keys)
                    or disguised_kind(engine, table, name)
                    or _kind(engine, table, name, own, separator)
                )
            if kind == "duration":
                report_unread_durations(engine, table, name)
            column = Column(
                name,
                kind,
                "declared" if declared else "discovered",
                reason,
                separator or ("," if profile.family == "text" else None) if kind == "list" else None,
                conversion.format if conversion and kind == "date" else None,
                conversion.decimal if conversion and kind in ("number", "weight") else None,
            )
        columns.append(column)
    return tuple(columns)


def report_case_variants(engine: Engine, table: StagedTable, name: str) -> None:
    """Warn if a column has values that differ only in letter case."""
    column = sql.text("cast({it} as varchar)", it=sql.name(name))
    select = sql.step("columns/case_variants", table=table.relation, column=column, folded=sql.name("value"))
    for (spellings,) in engine.rows(select)[:1]:
        log.warn(
            f"{quoted(f'{table.name}.{name}')} has values that differ only in letter case, such as "
            f"{listed(spellings)}; they are kept apart. Correct them in the source if they are the same."
        )


def can_hold(profile: Profile, kind: ColumnKind) -> bool:
    """Return whether a column's type allows it to be of the given kind."""
    needs = _FAMILIES.get(kind)
    return not needs or not profile.filled or profile.family in needs


def varies(table: StagedTable, name: str) -> bool:
    """Return whether some rows differ in a column, if only in that it is blank in some."""
    profile = table.profiles[name]
    if not profile.filled:
        return False
    if profile.filled < table.rows:
        return True
    if profile.family in ("whole", "real"):
        return profile.low != profile.high
    return profile.distinct != 1


def _checked(table: StagedTable, name: str, kind: ColumnKind) -> ColumnKind:
    """Return a declared kind, or raise if the column's values do not allow it."""
    profile = table.profiles[name]
    where = f"{table.rules.entry or quoted(table.name)}.columns.{schema_file.key(name)}"
    if not can_hold(profile, kind):
        raise DataError(f"{where} is declared a {kind}, but the column's type is {profile.type}. Declare another kind.")
    if kind == "weight" and profile.low < 0:
        raise DataError(f"{where} is a weight, but goes down to {profile.low:g}. Correct it, or declare it a number.")
    return kind


def key_kind(table: StagedTable, name: str, keys: Collection[ForeignKey]) -> tuple[ColumnKind, str] | None:
    """Return the kind that a column has from its part in a key, with the reason, or None if the keys do not say."""
    if table.primary_key == (name,):
        return "identifier", "the primary key"
    own = [key for key in keys if key.table == table.name and name in key.columns]
    for key in (key for key in own if len(key.columns) == 1):
        if not key._is_plain:
            return (
                ("list", f"lists rows of {key.references}")
                if key.list
                else ("identifier", "refers to the table that its type names")
            )
        if vocabulary.ends_with(key.references, vocabulary.TOKEN):
            return "category", f"a token, listed in {key.references}"
        return "entity", f"refers to {key.references}"
    if any(key.references == table.name and key.referenced_columns == (name,) for key in keys):
        return "identifier", "other rows refer to it"
    return ("identifier", "part of a composite foreign key") if own else None


def _kind(
    engine: Engine, table: StagedTable, name: str, keys: Sequence[ForeignKey], separator: str | None
) -> tuple[ColumnKind, str]:
    """Guess the kind of a column that is no key, with the reason. `keys` are the table's own foreign keys."""
    profile = table.profiles[name]
    if profile.family == "other":
        return "ignored", f"of type {profile.type.partition('(')[0]}"
    if not profile.filled:
        return "ignored", "empty"
    if not varies(table, name):
        return "ignored", "constant"
    if profile.family == "list" or separator:
        return "list", "several items in a cell"
    if profile.family == "date":
        return "date", "dates"
    if profile.family == "boolean":
        return "boolean", "true or false"
    if profile.family == "text":
        varied = profile.distinct > FEW_VALUES or profile.distinct == profile.filled
        repeats = 1 - profile.distinct / profile.filled
        fewest_words = 1.5 if repeats < 0.1 else 4 if repeats < 0.5 else 8
        if varied and not vocabulary.is_id(name) and profile.words >= fewest_words:
            return "text", "several words, seldom repeated"
        if varied and not vocabulary.is_id(name) and profile.unspaced > 0.5 and repeats < 0.5:
            return "text", "a script without spaces, seldom repeated"
        return _repeated_kind(table, name, keys, "text")
    parents = [key.references for key in keys]
    if len(parents) > len(set(parents)) and vocabulary.ends_with(name, vocabulary.WEIGHT) and profile.low >= 0:
        return "weight", "named like a link's weight"
    if name in table.sentinels:
        return "number", schema_file.WITHOUT_SENTINELS
    if profile.family == "real":
        return "number", "numbers"
    if is_row_index(table, name):
        return "ignored", "a row index"
    if _holds_tokens(engine, table, name, keys):
        return "category", "tokens"
    if holds_codes(engine, table, name):
        return _repeated_kind(table, name, keys, "numbers named like codes")
    return ("boolean", "0 or 1") if (profile.low, profile.high) == (0, 1) else ("number", "numbers")


def _holds_tokens(engine: Engine, table: StagedTable, name: str, keys: Sequence[ForeignKey]) -> bool:
    """Return whether whole numbers stand for words, as in node_word(node_id, word).

    The name must say so, and the table must do no more than list them for each parent, perhaps with a count.
    """
    if not vocabulary.ends_with(name, vocabulary.TOKEN) or vocabulary.is_measure(name) or len(keys) != 1:
        return False
    owner = keys[0].columns
    others = [column for column in table.profiles if column not in (*owner, name, *table.primary_key)]
    per_owner = table.rows / max(table.profiles[owner[0]].distinct, 1)
    if len(others) > 1:
        return False
    return per_owner >= _TOKENS_PER_ROW or (per_owner > 1 and is_key(engine, table, [*owner, name]))


def _repeated_kind(table: StagedTable, name: str, keys: Sequence[ForeignKey], what: str) -> tuple[ColumnKind, str]:
    """Tell an identifier, a category and an entity apart, by the column's name and how often its values repeat."""
    profile = table.profiles[name]
    listing = len(keys) == 1 and len(table.profiles) == len(keys[0].columns) + 1  # as in node_word(node_id, word)
    if not listing and (table.is_unique(name) or profile.distinct > max(0.97 * profile.filled, FEW_VALUES)):
        return "identifier", f"{what}, hardly ever repeated"
    if vocabulary.ends_with(name, vocabulary.TOKEN):
        return "category", "tokens"
    if listing:
        owners = max(table.profiles[keys[0].columns[0]].distinct, 1)
        if min(table.rows / owners, table.rows / profile.distinct) >= _TOKENS_PER_ROW:
            return "category", "tokens: many on each row, and each on many rows"
    named = (
        vocabulary.is_id(name) or vocabulary.mentions(name, vocabulary.ENTITY) or (listing and "name" in words(name))
    )
    if named or (
        FEW_VALUES < profile.distinct <= 0.9 * profile.filled and not vocabulary.ends_with(name, vocabulary.CODE)
    ):
        return "entity", f"{what}, shared by some rows"
    return "category", f"{what}, repeated"


def _separator(engine: Engine, table: StagedTable, name: str) -> str | None:
    """Return the mark that separates the items in a column's cells, or None.

    A mark does so if splitting by it leaves short items that recur more than the whole values do.
    """
    profile = table.profiles[name]
    if profile.bracketed > 0.9:
        return ","
    for separator in (mark for mark, share in profile.separators.items() if share >= 0.2):
        items = profile.as_items(sql.name(name), separator)
        found = engine.record(sql.step("columns/item_profile", table=table.relation, items=items))
        per_cell = found["items"] / profile.filled
        recurs = found["distinct"] <= (0.9 if separator == "|" else 0.5) * found["items"]
        # "Lee, Ann" and "Lyon, France" always have two parts, and are one value each.
        one_value = separator == "," and (per_cell == 2 or found["distinct"] > profile.distinct)
        if recurs and found["words"] < 4 and not one_value:
            return separator
    return None
