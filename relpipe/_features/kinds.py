"""Feature kinds: the attributes that each kind of column gives."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from relpipe._core.schema import Column, ColumnKind
from relpipe._core.scripts import UNSPACED
from relpipe._engines import sql
from relpipe._features.attributes import Attribute
from relpipe._features.texts import whole_text
from relpipe._features.wording import describe_date, describe_duration
from relpipe._schema.profiles import Profile

# A feature kind gets a column's plain attribute (its name and path, the form "category" and no SQL yet), and yields
# changed copies of it.
FeatureKind = Callable[[Attribute, Column, Profile], Iterator[Attribute]]

_ITEMS_GUESSED_PER_LIST = 5
_PAIRS_GUESSED_PER_TEXT = 30


def numbers(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the column as a number."""
    yield replace(
        plain, form="number", number=profile.as_number(sql.name(column.name)), unit=_unit(profile), distinct=1
    )


def dates(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the days since 1970."""
    days = profile.as_number(sql.name(column.name))
    yield replace(plain, name=f"days({plain.name})", form="date", number=days, distinct=1, describe=describe_date)


def durations(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the column in seconds."""
    number = profile.as_number(sql.name(column.name))
    yield replace(plain, form="number", number=number, distinct=1, describe=describe_duration)


def vectors(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the column as a vector, whose length is yet to be measured."""
    yield replace(plain, form="vector", number=profile.as_vector(sql.name(column.name)))


def character_pairs(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the pairs of neighboring characters in scripts without spaces, which stand in for their words."""
    pairs = sql.text(
        r"list_concat(regexp_extract_all({it}, {pair}, 0), "
        r"regexp_extract_all(regexp_replace({it}, {run}, ' \1', 'g'), {pair}, 0))",
        it=profile.as_text(sql.name(column.name)),
        pair=f"[{UNSPACED}]{{2}}",
        run=f"[{UNSPACED}]([{UNSPACED}]*)",
    )
    per_row = _PAIRS_GUESSED_PER_TEXT
    made = replace(plain, name=f"pairs({plain.name})", form="items", category=pairs)
    yield replace(made, distinct=profile.distinct * per_row, per_row=per_row, for_unspaced=True)


def items(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the words of a text, or the items of a list."""
    per_row = profile.words if column.kind == "text" else _ITEMS_GUESSED_PER_LIST
    split = profile.as_items(sql.name(column.name), column.separator)
    yield replace(plain, form="items", category=split, distinct=profile.distinct * per_row, per_row=per_row)


def categories(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the column as a category. Rows that share an entity or a group are also neighbors."""
    own_group = column.kind == "group" and not plain.path.hops
    shared = column.kind in ("entity", "group") and plain.path.converges
    category = profile.as_text(sql.name(column.name))
    yield replace(plain, category=category, links=shared, content=not own_group, flag=column.kind == "boolean")


# Each feature kind, with the kinds of column that it applies to.
FEATURE_KINDS: dict[FeatureKind, tuple[ColumnKind, ...]] = {
    numbers: ("number", "weight"),
    dates: ("date",),
    durations: ("duration",),
    vectors: ("vector",),
    items: ("text", "list"),
    character_pairs: ("text",),
    whole_text: ("text", "identifier", "entity", "category"),
    categories: ("category", "boolean", "entity", "group"),
}


def _unit(profile: Profile) -> float:
    """Return the unit to sum a column in. Sums keep twelve decimal places, so extreme magnitudes get their own."""
    largest = max(abs(profile.low), abs(profile.high))
    return 1.0 if largest == 0 or 1e-3 <= largest <= 1e12 else 10.0 ** math.floor(math.log10(largest))
