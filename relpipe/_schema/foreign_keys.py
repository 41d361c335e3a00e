"""Discovering foreign keys.

A column's values must be found in the key. That is not enough: its name must also agree, or the fit must be improbable
by chance.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from relpipe._core.schema import ForeignKey
from relpipe._engines.base import Engine
from relpipe._schema import vocabulary
from relpipe._schema.key_matches import ColumnName, Grade, Match, find_matches
from relpipe._schema.staging import StagedTable

_KEY_KINDS = (None, "entity", "identifier", "category")
_PAIRED = "fits this key along with another column, as a link's ends do"


def discover(
    engine: Engine, tables: Sequence[StagedTable], declared: Sequence[ForeignKey]
) -> tuple[list[ForeignKey], list[ForeignKey], list[ForeignKey]]:
    """Return the single-column keys to follow, the doubtful ones, and those that only their spelling rules out."""
    taken = {(key.table, column) for key in declared for column in key.columns}
    places = [ColumnName(table, column) for table in tables for column in table.profiles if _may_be_key(table, column)]
    # account.account_id is what others point to, however well it fits elsewhere.
    children = [
        each
        for each in places
        if not each.table.lists_all_keys
        and (each.table.name, each.column) not in taken
        and not (each.unique and vocabulary.stem(each.column) and vocabulary.is_own_id(each.table.name, each.column))
    ]
    parents = [
        each for each in places if each.unique or (each.own_id and each.profile.distinct * 2 >= each.table.rows > 0)
    ]
    options: dict[ColumnName, list[Match]] = defaultdict(list)
    for match in sorted(find_matches(engine, children, parents), key=lambda match: match.rank):
        options[match.child].append(match)
    _confirm_pairs(options)

    # Whoever declared some keys of a table probably declared all: only a name can add one.
    declaring = {table.name for table in tables if table.source.foreign_keys} & {key.table for key in declared}
    accepted: list[ForeignKey] = []
    misspelled: list[ForeignKey] = []
    doubtful = []
    for child in (child for child in children if options[child]):
        best = options[child][0]
        convincing = best.grade > Grade.SPANS or _span_convinces(options, child)
        if convincing and (child.table.name not in declaring or best.grade >= Grade.SAME_NAME):
            (misspelled if best.loose else accepted).append(best.as_key())
        else:
            doubtful += [match for match in options[child] if not match.loose][:3]
    # Any two counters look alike; that is worth a mention only for a table that no other key connects.
    tied = {name for key in [*declared, *accepted] for name in (key.table, key.references)}
    candidates = [
        match.as_key()
        for match in doubtful
        if not (match.child.own_id and {match.child.table.name, match.parent.table.name} <= tied)
    ]
    return accepted, candidates, misspelled


def _may_be_key(table: StagedTable, column: str) -> bool:
    declared = table.rules.columns.get(column)
    profile = table.profiles[column]
    return (
        profile.family in ("whole", "text")
        and column not in table.ignored
        and (declared.kind if declared else None) in _KEY_KINDS
        and profile.words < 12
        and not (profile.family == "whole" and (profile.low, profile.high) == (0, 1) and not _is_named_as_key(column))
    )


def _is_named_as_key(column: str) -> bool:
    return vocabulary.is_id(column) or vocabulary.is_pair_end(column)


def _leading_pair(table: StagedTable) -> list[str]:
    """Return the first two columns that could be the ends of a link, which is where a link table keeps them."""
    columns = (name for name, profile in table.profiles.items() if profile.family in ("whole", "text"))
    return [name for name in columns if not ColumnName(table, name).own_id][:2]


def _span_convinces(options: Mapping[ColumnName, Sequence[Match]], child: ColumnName) -> bool:
    """Return whether to accept a column whose only evidence is that its values span the range of a key."""
    best, *others = options[child]
    if best.grade != Grade.SPANS or child.own_id or any(match.grade == Grade.SPANS for match in others):
        return False
    # Beside a column that plainly refers to that table, a number of the same range is more likely a coincidence.
    beside_key = any(
        match.child.table is child.table and match.parent is best.parent and match.grade > Grade.SPANS
        for matches in options.values()
        for match in matches[:1]
    )
    likely = not beside_key or child.column in _leading_pair(child.table)
    return vocabulary.is_id(child.column) or (child.profile.distinct >= 200 and likely)


def _link_ends(fitting: Sequence[Match]) -> list[Match]:
    """Of one table's columns that fit the same key, return those that look like the ends of a link together."""
    named = [match for match in fitting if match.grade == Grade.LINK_END or vocabulary.is_id(match.child.column)]
    if len(named) >= 2:
        return named
    # Any two numbers may span a key. Ends also come first, and in a table with an id of its own one is named so.
    table = fitting[0].child.table
    leading = [match for match in fitting if match.child.column in _leading_pair(table)]
    hinted = any(_is_named_as_key(match.child.column) for match in leading)
    has_id = any(ColumnName(table, name).own_id for name in table.profiles)
    return leading if len(leading) == 2 and (hinted or not has_id) else []


def _confirm_pairs(options: dict[ColumnName, list[Match]]) -> None:
    """Raise the grade of matches that pair up as the ends of a link, and drop unsupported ones. Changes `options`."""

    def is_end(match: Match) -> bool:
        spans = match.grade == Grade.SPANS and match.child.profile.distinct >= 15 and not match.child.own_id
        return match.child.table is not match.parent.table and (match.grade == Grade.LINK_END or spans)

    fitting: dict[tuple[str, ColumnName], list[Match]] = defaultdict(list)
    for matches in options.values():
        if matches[0].grade <= Grade.LINK_END:  # user_id may span the movies too, but it has a better match
            for match in filter(is_end, matches):
                fitting[match.child.table.name, match.parent].append(match)
    ends = {match for matches in fitting.values() for match in _link_ends(matches)}
    keyed = Counter(child.table.name for child in options)
    for child, matches in options.items():
        paired = [match for match in matches if match in ends]
        rest = [match for match in matches if match not in ends]
        if paired or keyed[child.table.name] < 2:  # "target" alone, or beside a better reading, is just a word
            rest = [match for match in rest if not (is_end(match) and match.grade == Grade.LINK_END)]
        promoted = [replace(match, grade=Grade.LINK_END, reason=_PAIRED) for match in paired]
        options[child] = sorted([*promoted, *rest], key=lambda match: match.rank)
