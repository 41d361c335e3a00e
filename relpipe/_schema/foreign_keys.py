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
    for match in sorted(find_matches(engine, children, parents), key=lambda each: each.rank):
        options[match.child].append(match)
    _confirm_pairs(options)

    # Whoever declared some keys of a table probably declared all: only a name can add one.
    declaring = {table.name for table in tables if table.source.foreign_keys} & {key.table for key in declared}
    accepted: list[ForeignKey] = []
    misspelled: list[ForeignKey] = []
    doubtful = []
    for child in (each for each in children if options[each]):
        best = options[child][0]
        convincing = best.grade > Grade.SPANS or _span_convinces(options, child)
        if convincing and (child.table.name not in declaring or best.grade >= Grade.SAME_NAME):
            (misspelled if best.loose else accepted).append(best.as_key())
        else:
            doubtful += [each for each in options[child] if not each.loose][:3]
    # Any two counters look alike; that is worth a mention only for a table that no other key connects.
    tied = {name for key in [*declared, *accepted] for name in (key.table, key.references)}
    candidates = [
        each.as_key()
        for each in doubtful
        if not (each.child.own_id and {each.child.table.name, each.parent.table.name} <= tied)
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
    if best.grade != Grade.SPANS or child.own_id or any(each.grade == Grade.SPANS for each in others):
        return False
    # Beside a column that plainly refers to that table, a number of the same range is more likely a coincidence.
    beside_key = any(
        each.child.table is child.table and each.parent is best.parent and each.grade > Grade.SPANS
        for matches in options.values()
        for each in matches[:1]
    )
    likely = not beside_key or child.column in _leading_pair(child.table)
    return vocabulary.is_id(child.column) or (child.profile.distinct >= 200 and likely)


def _link_ends(fitting: Sequence[Match]) -> list[Match]:
    """Of one table's columns that fit the same key, return those that look like the ends of a link together."""
    named = [each for each in fitting if each.grade == Grade.LINK_END or vocabulary.is_id(each.child.column)]
    if len(named) >= 2:
        return named
    # Any two numbers may span a key. Ends also come first, and in a table with an id of its own one is named so.
    table = fitting[0].child.table
    leading = [each for each in fitting if each.child.column in _leading_pair(table)]
    hinted = any(_is_named_as_key(each.child.column) for each in leading)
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
    ends = {each for matches in fitting.values() for each in _link_ends(matches)}
    keyed = Counter(child.table.name for child in options)
    for child, matches in options.items():
        paired = [each for each in matches if each in ends]
        rest = [each for each in matches if each not in ends]
        if paired or keyed[child.table.name] < 2:  # "target" alone, or beside a better reading, is just a word
            rest = [each for each in rest if not (is_end(each) and each.grade == Grade.LINK_END)]
        promoted = [replace(each, grade=Grade.LINK_END, reason=_PAIRED) for each in paired]
        options[child] = sorted([*promoted, *rest], key=lambda each: each.rank)
