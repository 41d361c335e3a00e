"""Grading each column against each key that holds its values: by their names, and by the odds of a chance fit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from relpipe._core.names import words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.profiles import Profile
from relpipe._schema.staging import StagedTable

_AT_ONCE = 8  # columns, since each holds its distinct values in memory
_SAMPLE = 500
_INCLUDED = 0.9
_INCLUDED_IF_NAMED = 0.5
_MOSTLY = 0.75
_CHANCE = 1e-9


class Grade(IntEnum):
    """How strong the evidence for a foreign key is. A grade up to SPANS is not enough by itself."""

    FITS = 0
    SPANS = 1
    VALUES = 2
    LINK_END = 3
    ABBREVIATED = 4
    SAME_NAME = 5
    ROLE = 6
    NAMED = 7


_REASONS = {
    Grade.FITS: "named like a key, but its values would fit by chance",
    Grade.SPANS: "its values span the whole range of the key",
    Grade.VALUES: "its values are too particular to fit by chance",
    Grade.LINK_END: "named like one end of a link",
    Grade.ABBREVIATED: "named after the table, in short",
    Grade.SAME_NAME: "named like the key",
    Grade.ROLE: "its name holds the table's",
    Grade.NAMED: "named after the table",
}


@dataclass(frozen=True, eq=False)
class ColumnName:
    """A column of a staged table, as a candidate for either end of a foreign key."""

    table: StagedTable
    column: str

    @cached_property
    def profile(self) -> Profile:
        """The column's profile. Text that is mostly integers counts as integers, since it fits by chance as easily."""
        found = self.table.profiles[self.column]
        return replace(found, family="whole") if found.integers >= _MOSTLY * found.distinct > 0 else found

    @property
    def unique(self) -> bool:
        return self.table.is_unique(self.column)

    @property
    def own_id(self) -> bool:
        """Whether the column is its table's primary key, or is named like it."""
        return (self.column,) == self.table.primary_key or vocabulary.is_own_id(self.table.name, self.column)

    @property
    def leads(self) -> bool:
        """Whether this could be the column that identifies its table's rows."""
        first = next(iter(self.table.profiles)) == self.column
        has_id = any(vocabulary.is_own_id(self.table.name, column) for column in self.table.profiles)
        return self.own_id or (first and not has_id and not self.table.primary_key)


@dataclass(frozen=True)
class Match:
    """A possible foreign key from `child` to `parent`, with its grade and the share of values that are found."""

    child: ColumnName
    parent: ColumnName
    grade: Grade
    share: float
    reason: str | None = None
    loose: bool = False  # it holds only without regard to letter case and leading zeros, so it is never followed

    @property
    def rank(self) -> tuple[object, ...]:
        """The sort key, best first. Of two parents that fit alike, the smaller is less likely to fit by chance."""
        parent = self.parent.table
        return (
            -self.grade,
            self.loose,
            -round(self.share, 1),
            not self.parent.own_id,
            parent.rows,
            -len(parent.profiles),
            parent.name,
        )

    def as_key(self) -> ForeignKey:
        """Return the match as a discovered foreign key, with its reason."""
        child, parent = self.child, self.parent
        share = self.share if self.share == 1 else min(self.share, 0.99)  # never rounded up to all
        values = "a sample of its values" if child.profile.distinct > _SAMPLE else "its values"
        found = f"; {share:.0%} of {values} are found" if child.profile.filled else ""
        reason = (self.reason or _REASONS[self.grade]) + found
        return ForeignKey(child.table.name, (child.column,), parent.table.name, (parent.column,), "discovered", reason)


def find_matches(engine: Engine, children: Sequence[ColumnName], parents: Sequence[ColumnName]) -> Iterator[Match]:
    """Look up a sample of each child's values in each parent, and yield the pairs that earn a grade."""
    if not children or not parents:
        return
    samples, most = sql.name("_keys", "samples"), _SAMPLE
    engine.run(sql.text("create schema if not exists {it}", it=sql.name("_keys")))
    selects = [
        sql.step("keys/samples", table=it.table.relation, child=at, value=it.table.key([it.column]), most=most)
        for at, it in enumerate(children)
    ]
    for start in range(0, len(selects), _AT_ONCE):
        so_far = [sql.select_all(samples)] if start else []
        engine.materialize(samples, sql.union([*so_far, *selects[start : start + _AT_ONCE]]))
    for parent in parents:
        value = parent.table.key([parent.column])
        for number, sampled, found, share_of_rows, found_loosely in engine.rows(
            sql.step("keys/inclusion", samples=samples, value=value, table=parent.table.relation)
        ):
            child = children[number]
            if child is parent:
                continue
            if found and (grade := _grade(engine, child, parent, found, sampled, share_of_rows)) is not None:
                yield Match(child, parent, grade, found / sampled)
            elif found_loosely > found:
                grade = _grade(engine, child, parent, found_loosely, sampled, share_of_rows)
                # Without its zeros a code is no longer too particular to fit by chance.
                if grade is not None and not (grade == Grade.VALUES and child.profile.padded):
                    yield Match(child, parent, grade, found_loosely / sampled, loose=True)
        for child in (child for child in children if not child.profile.filled):  # an empty table has only its names
            if (grade := _by_name(child, parent)) is not None and grade >= Grade.SAME_NAME:
                yield Match(child, parent, grade, 1.0)
    engine.run(sql.text("drop schema {it} cascade", it=sql.name("_keys")))


def _grade(
    engine: Engine, child: ColumnName, parent: ColumnName, found: int, sampled: int, share_of_rows: float
) -> Grade | None:
    """Grade a pair of columns by their names and their values, or return None if it is no foreign key."""
    share = found / sampled
    included = (
        share >= _INCLUDED or (sampled - found == 1 and found >= 3) or (share_of_rows >= 0.98 and share >= _MOSTLY)
    )
    grade = _by_name(child, parent)
    if child.unique and grade != Grade.NAMED and not _may_refer(child, parent):
        return None
    whole = child.profile.family == "whole"
    measure = whole and vocabulary.is_measure(child.column)
    if measure and grade == Grade.LINK_END:  # mother_age, reply_count
        grade = None
    if grade is not None and (vocabulary.is_id(child.column) or grade == Grade.LINK_END or not whole):
        plain = grade in (Grade.NAMED, Grade.LINK_END) or (grade == Grade.ROLE and vocabulary.is_id(child.column))
        return grade if included or (plain and max(share, share_of_rows) >= _INCLUDED_IF_NAMED) else None
    if not included:
        return None
    # A number called "rating" or "order" need not point to the table of that name: it must reach over its ids.
    if grade is not None and child.profile.span >= parent.profile.span / 2:
        return grade
    if not (parent.leads or vocabulary.is_id(parent.column)) or (child.table is parent.table and child.unique):
        return None
    if _is_improbable(engine, child, parent, found):
        return Grade.VALUES
    if not measure and _spans(child.profile, parent.profile):
        return Grade.SPANS
    hinted = vocabulary.is_id(child.column) or vocabulary.abbreviates(child.column, parent.table.name)
    # 1 to 8 without a gap are the ids of some small table, not a choice among hundreds.
    own_series = child.profile.span < child.profile.distinct < parent.profile.distinct / 3
    return Grade.FITS if hinted and parent.leads and not (child.own_id or measure or own_series) else None


def _by_name(child: ColumnName, parent: ColumnName) -> Grade | None:
    """Grade a pair of columns by their names alone, or return None if the names suggest nothing."""
    column, table = child.column, parent.table.name
    if child.table is parent.table:
        by_role = vocabulary.mentions(column, vocabulary.SELF) or vocabulary.naming(column, table) == 2
        return Grade.LINK_END if parent.leads and by_role else None
    subject = vocabulary.subject(table)
    if words(column) == (*subject, *words(parent.column)):
        return Grade.NAMED
    same_name = bool(vocabulary.stem(column)) and _without_prefix(column) == _without_prefix(parent.column)
    naming = vocabulary.naming(column, table)
    if naming and (parent.leads or same_name or not vocabulary.stem(parent.column)):
        return (Grade.ABBREVIATED, Grade.ROLE, Grade.NAMED)[naming - 1]
    if same_name and (vocabulary.is_id(column) or parent.leads):
        return Grade.SAME_NAME
    about = vocabulary.stem(parent.column)
    if about and words(column) == about and parent.leads and vocabulary.is_id(parent.column):  # Dept for DeptNo
        return Grade.SAME_NAME
    own = vocabulary.subject(child.table.name)
    if vocabulary.is_own_id(child.table.name, column) and parent.leads and own[: len(subject)] == subject != own:
        # user_profile.id may be user.id, but order_line.id counts lines: only a table of no more rows can be.
        return Grade.ROLE if not child.unique or _is_extension(child.profile, parent.profile) else None
    ends = sum(map(vocabulary.is_pair_end, child.table.profiles))
    is_end = vocabulary.is_bare_end if child.profile.family == "whole" else vocabulary.is_pair_end
    if is_end(column) and ends >= 2 and (parent.leads or vocabulary.is_id(parent.column)):
        return Grade.LINK_END
    return None


def _without_prefix(column: str) -> tuple[str, ...]:
    """Return the words of a name without a one-letter prefix, so that o_custkey and c_custkey are equal."""
    parts = words(column)
    return parts[1:] if len(parts) > 1 and len(parts[0]) == 1 and parts[1] not in vocabulary.ID else parts


def _is_extension(child: Profile, parent: Profile) -> bool:
    """Return whether a column can be another table's key, as opposed to a counter of its own table's rows."""
    own_counter = child.family == "whole" and child.low <= 1 and child.span + 1 <= child.distinct
    return not own_counter or child.distinct == parent.distinct


def _may_refer(child: ColumnName, parent: ColumnName) -> bool:
    """Return whether a unique column may refer to another. Of two that hold the same values, only one may."""

    def seniority(place: ColumnName) -> tuple[object, ...]:
        return (place.table.rows, place.own_id, -len(place.table.name), place.table.name)

    return child.table is parent.table or not parent.unique or seniority(child) < seniority(parent)


def _is_improbable(engine: Engine, child: ColumnName, parent: ColumnName, found: int) -> bool:
    """Return whether `found` of the child's values are too many to be in the parent by chance."""
    if child.profile.family != "whole":
        return found >= 2
    if child.profile.padded >= 2:  # 007 is a code, unless it only counts its own table's rows
        return found >= 2 and (not child.own_id or _is_extension(child.profile, parent.profile))
    if parent.profile.family != "whole":
        return False
    if parent.profile.distinct >= parent.profile.span:  # no gaps, so anything in range fits
        return False
    bounds = {"low": sql.literal(child.profile.low), "high": sql.literal(child.profile.high)}
    select = sql.step("keys/in_range", table=parent.table.relation, column=sql.name(parent.column), **bounds)
    density = max(engine.record(select)["cells"], 1) / (child.profile.span + 1)
    return density < 0.5 and found * math.log(density) < math.log(_CHANCE)


def _spans(child: Profile, parent: Profile) -> bool:
    """Return whether a column's minimum and maximum are as near to the key's as random references would be."""
    if child.family != "whole" or parent.family != "whole" or child.distinct < 10:
        return False
    slack = min(5 / child.distinct, 0.1) * parent.span
    return child.low <= parent.low + slack and child.high >= parent.high - slack
