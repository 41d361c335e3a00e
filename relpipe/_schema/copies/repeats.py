"""Judging whether the rows that share an id are copies of one row, or its lines, versions or children."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import vocabulary
from relpipe._schema.copies.ids import SAMPLED_ROWS, RowId, is_first, numbers_lines
from relpipe._schema.numbers.codes import FEW_VALUES, is_unnamed
from relpipe._schema.staging import StagedTable

if TYPE_CHECKING:  # that package imports SciPy, which reading a source does not need
    from relpipe._core.evidence.arrays import Ints, Mask

_MOST_KINDS = 1000  # of differences between rows that share an id. Copies differ in only a few ways
_TELLING = 20  # repeated ids in a sample, from which it can rule out that they are copies
_MOST_STATES = 8  # values of a status
_FEW_COPIES = 3  # of a row, which a few overlapping exports give in any mix
_RARELY = 0.1  # of the repeated ids
_MOSTLY = 0.5
_USUALLY = 0.8
_ALWAYS = 0.9
_STARTS_OF_PERIODS = frozenset({"valid", "effective", "from", "since", "start"})  # a doubt then keeps all rows
_OF_LOADING = frozenset(
    {"load", "loaded", "export", "exported", "extracted", "imported", "ingested", "synced", "batch", "file"}
)


@dataclass(frozen=True)
class Copies:
    """Which rows of a table are copies, and which of them is kept."""

    row_id: RowId
    compared: Sequence[str]  # the other columns
    differing: Sequence[str] = ()  # those in which some copies differ
    stamps: Sequence[str] = ()  # the dates among those that tell which copy is the last
    must_be_equal: bool = False  # since other rows that share an id are no copies


@dataclass(frozen=True)
class _Repeats:
    """The ids that repeat, in kinds that have as many rows and differ in the same columns."""

    single_ids: int  # that do not repeat
    ids: Ints  # of each kind
    copies: Ints
    changed: Mask  # (kinds, columns): the rows have different values
    filled: Mask  # the same: they have one value, which some of them lack

    def share(self, kinds: Mask) -> float:
        """Return the share of the repeated ids that are of some kinds."""
        return float(self.ids[kinds].sum() / self.ids.sum())

    @property
    def are_equal(self) -> Mask:
        return np.asarray(~(self.changed | self.filled).any(axis=1))

    @property
    def differing_columns(self) -> Mask:
        return np.asarray((self.changed | self.filled).any(axis=0))

    @property
    def are_regular(self) -> bool:
        """Whether the rows of an id are as many as exports give. A parent has any number of children."""
        most = self.copies.max()
        usual = self.single_ids + self.ids[self.copies == most].sum()
        return bool(most <= _FEW_COPIES or usual >= _USUALLY * (self.single_ids + self.ids.sum()))


def comparable(table: StagedTable, name: str) -> Sql:
    """Return SQL for a column as values that both engines can order."""
    column = sql.name(name)
    profile = table.profiles[name]
    return profile.as_text(column) if profile.family in ("text", "list", "other") else column


def find_copies(engine: Engine, table: StagedTable, row_id: RowId, apart: Collection[str]) -> Copies | None:
    """Return the copies that share an id, or None if the rows that do are none, or if that is unclear."""
    compared = [name for name in table.profiles if name not in (*row_id.columns, *apart) and not is_unnamed(name)]
    parts = table.rows // SAMPLED_ROWS
    sample = _count_repeats(engine, table, row_id, compared, parts) if parts > 1 else None
    if sample and sample.ids.sum() >= _TELLING and not _judge(engine, table, row_id, compared, sample):
        return None
    repeats = _count_repeats(engine, table, row_id, compared, parts=1)
    return _judge(engine, table, row_id, compared, repeats) if repeats.ids.sum() else None


def _count_repeats(engine: Engine, table: StagedTable, row_id: RowId, compared: Sequence[str], parts: int) -> _Repeats:
    aliases = [f"c{number}" for number in range(len(compared))]
    values = [sql.aliased(comparable(table, name), alias) for name, alias in zip(compared, aliases, strict=True)]
    letter = (
        "case when min({value}) <> max({value}) then 'c'"
        " when count({value}) between 1 and count(*) - 1 then 'f' else '=' end"
    )
    select = sql.step(
        "copies/repeats",
        table=table.relation,
        id=table.key(row_id.columns),
        values=sql.commas([sql.text("0 as spare"), *values]),
        changes=sql.commas([sql.literal(""), *(sql.text(letter, value=sql.name(alias)) for alias in aliases)]),
        parts=parts,
        most=_MOST_KINDS,
    )
    rows = engine.rows(select)
    kinds = [(copies, changes, ids) for copies, changes, ids in rows if copies > 1]
    letters = np.array([list(changes) for _, changes, _ in kinds], str).reshape(len(kinds), len(compared))
    changed = letters == "c"
    if len(rows) == _MOST_KINDS:  # the last kind stands for the unread ones, which may differ in anything
        changed[-1] = True
    return _Repeats(
        single_ids=sum(ids for copies, _, ids in rows if copies == 1),
        ids=np.array([ids for _, _, ids in kinds], int),
        copies=np.array([copies for copies, _, _ in kinds], int),
        changed=changed,
        filled=letters == "f",
    )


def _judge(
    engine: Engine, table: StagedTable, row_id: RowId, compared: Sequence[str], repeats: _Repeats
) -> Copies | None:
    """Decide whether all rows that share an id are copies, or only the equal ones, or none."""
    differences = _Differences(table, compared, repeats)
    if row_id.basis == "values" and not differences.show_an_id(comes_first=is_first(table, row_id.columns[0])):
        return None
    if repeats.are_equal.all():
        return Copies(row_id, compared)
    changed = differences.names(differences.shares > 0)
    stamps = differences.names(differences.stamps)
    if row_id.basis != "declared":
        if differences.are_snapshots:
            return None
        often_changed = differences.often_changed
        if often_changed and not stamps and _are_like_lines(engine, table, row_id, often_changed):
            return None
    # Spark keeps no order of rows, so only a date can say which is the last.
    has_order = not engine.distributed or bool(stamps) or not changed
    are_updates = has_order and differences.are_updates(row_id)
    if are_updates and not any(numbers_lines(engine, table, row_id.columns, name) for name in changed):
        return Copies(row_id, compared, differences.names(repeats.differing_columns), stamps)
    is_id = are_updates or row_id.basis != "values"
    if is_id and repeats.share(repeats.are_equal) >= _MOSTLY:
        return Copies(row_id, compared, must_be_equal=True)
    return None


def _are_like_lines(engine: Engine, table: StagedTable, row_id: RowId, changed: str) -> bool:
    """Return whether the rows of an id follow one another, and differ every which way. A status moves one way."""
    if engine.distributed:
        return False
    row_key = table.key(row_id.columns)
    shares = engine.record(
        sql.step("copies/like_lines", table=table.relation, id=row_key, value=comparable(table, changed))
    )
    return bool(shares["adjacent"] > _MOSTLY and shares["one_way"] < _USUALLY)


class _Differences:
    """The part that each column has in the differences between rows that share an id."""

    def __init__(self, table: StagedTable, compared: Sequence[str], repeats: _Repeats) -> None:
        self._table = table
        self._compared = compared
        self._repeats = repeats
        profiles = table.profiles_of(compared)
        self._distinct = np.array([profile.distinct for profile in profiles], int)
        self._is_date = np.array([profile.family == "date" for profile in profiles], bool)
        is_real = np.array([profile.family == "real" for profile in profiles], bool)
        self.shares = repeats.ids @ repeats.changed / repeats.ids.sum()  # of the ids in which each has changed

        # These tell of the export rather than of the row: when it was loaded, and a name or number for that.
        self.stamps = self._is_date & (self.shares > _MOSTLY)
        self._has_few_stamps = bool((self._distinct[self.stamps] <= FEW_VALUES).all())
        exports = max([repeats.copies.max(), *(self._distinct[self.stamps] if self._has_few_stamps else ())])
        is_batch = (self.shares >= _ALWAYS) & (self._distinct <= exports) & ~is_real
        self._has_own_time = bool((self._is_date & (self.shares <= _RARELY)).any())
        if self.stamps.any() and not (self._has_few_stamps and self._has_own_time):  # it may be what a version changed
            is_batch[:] = False
        self._is_content = ~self.stamps & ~is_batch

        self._is_state = self._is_content & ~is_real & ~self._is_date & (self._distinct <= _MOST_STATES)
        self._is_varied = self._is_content & (is_real | (self._distinct > FEW_VALUES))
        self._unchanged_share = repeats.share(repeats.changed[:, self._is_content].sum(axis=1) == 0)

    def names(self, columns: Mask) -> list[str]:
        return [self._compared[column] for column in np.flatnonzero(columns).tolist()]

    @property
    def often_changed(self) -> str | None:
        """The column in which the rows of an id differ most, unless that is rare or it only tells of the export."""
        shares = self.shares * self._is_content
        return self._compared[int(shares.argmax())] if shares.max() > _RARELY else None

    @property
    def are_snapshots(self) -> bool:
        """Whether most ids have a row for each of several periods. Whole exports look alike, so a name may decide."""
        periods = self.names(~self._is_content)
        repeats = self._repeats
        if not periods or repeats.ids.sum() <= repeats.single_ids:
            return False
        if any(vocabulary.mentions(name, _OF_LOADING) for name in periods):
            return False
        are_whole_exports = self._has_own_time and self._unchanged_share == 1 and repeats.copies.max() <= _FEW_COPIES
        return not are_whole_exports

    def show_an_id(self, *, comes_first: bool) -> bool:
        """Return whether the values alone show that a column is the row's id, and not that of a parent or a panel."""
        repeats = self._repeats
        if not repeats.are_regular or self._has_strangers(fewest_changes=1):
            return False
        agreeing = self._is_varied & (self.shares <= _RARELY)
        if not agreeing.any():
            return comes_first and bool(repeats.are_equal.all()) and repeats.copies.max() <= _FEW_COPIES
        are_few = repeats.ids.sum() <= repeats.single_ids
        if not self._has_few_stamps:  # that may be the row's own time, unless it has another
            return bool(are_few and (agreeing & self._is_date).any())
        return bool(are_few or self._unchanged_share >= _USUALLY)

    def are_updates(self, row_id: RowId) -> bool:
        """Return whether the rows of each id are one row as several exports had it."""
        if self._are_versions() or self._has_strangers(fewest_changes=2):
            return False
        often = self._is_content & (self.shares > _MOSTLY)
        if row_id.basis == "declared":
            return bool(often.sum() <= 1 or (self._is_state[often].all() and self._is_varied.any()))
        some_agree = (self._is_varied & ~often).any() or self._unchanged_share >= _MOSTLY
        return bool(self._repeats.are_regular and some_agree and often.sum() <= 1 and self._is_state[often].all())

    def _has_strangers(self, fewest_changes: int) -> bool:
        """Return whether the rows of some id differ in most of what tells rows apart."""
        changes = self._repeats.changed[:, self._is_varied].sum(axis=1)
        return bool(((changes >= fewest_changes) & (changes > _MOSTLY * self._is_varied.sum())).any())

    def _are_versions(self) -> bool:
        """Return whether an id repeats by design. A version marks a change, while an export repeats unchanged rows."""
        rules = self._table.rules
        if {rules.time, rules.valid_to} & set(self.names(self.shares > _MOSTLY)):
            return True
        stamps = self.names(self.stamps)
        if not stamps:
            return False
        starts_a_period = any(vocabulary.mentions(name, _STARTS_OF_PERIODS) for name in stamps)
        least_unchanged = _RARELY if self._has_few_stamps else _MOSTLY
        return starts_a_period or self._unchanged_share < least_unchanged
