"""Choosing the keys of a schema as a whole: each column's matches are weighed by those of the others."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from relpipe._core.names import words
from relpipe._core.schema import ForeignKey
from relpipe._schema import vocabulary
from relpipe._schema.keys.likeness import PLAIN, SAME, Likeness
from relpipe._schema.keys.scoring import Match
from relpipe._schema.keys.values import End

Options = Mapping[End, list[Match]]

_SURE, _FOLLOWED, _DOUBTFUL = 0.9, 0.5, 0.02  # probabilities
_MOST_DOUBTFUL = 3  # candidates for one column


def choose(options: Options, declared: Collection[ForeignKey]) -> tuple[list[Match], list[Match]]:
    """Return the matches to follow, and the doubtful ones. It changes their scores."""
    _pair_link_ends(options)
    _order_one_to_one(options)
    sure = [match for its in options.values() for match, probability in _ranked(its) if probability > _SURE]
    ends = [
        *((key.table, key.references) for key in declared),
        *((it.child.table.name, it.parent.table.name) for it in sure),
    ]
    tied, declaring, beside = (
        {name for pair in ends for name in pair},
        {key.table for key in declared},
        defaultdict(list),
    )
    for match in sure:
        beside[match.child.table.name, match.parent.table.name].append(match)
    by_id = {(key.table, key.references) for key in declared} | {
        ends for ends, its in beside.items() if any(it.parent.leads for it in its)
    }
    followed, doubtful = list[Match](), list[Match]()
    for child, matches in options.items():
        for match in matches:
            others = [it for it in beside[child.table.name, match.parent.table.name] if it.child is not child]
            # An address that was copied along with its customer's id, or a number that happens to share its range.
            match.score -= 12 * (
                (child.table.name, match.parent.table.name) in by_id
                and not match.parent.leads
                and bool(others or declared)
            )
            match.score -= 6 * (match.is_own if child.is_id else match.name.value < 0.5) * bool(others)
            is_counter = child.unique and child.leads and child.counts and not vocabulary.is_bare_end(child.column)
            match.score -= 12 * (is_counter and match.name.value < PLAIN and bool(others))
            # Few tables stand alone, and whoever declared some keys of a table probably declared all.
            match.score += 1.5 * (match.parent.table.name not in tied) - 1.0 * (
                match.is_own and child.table.name in tied
            )
            match.score -= 3 * (child.table.name in declaring and match.name.value < SAME)
        ranked = _ranked(matches)
        if ranked and ranked[0][1] > _FOLLOWED:
            followed.append(ranked[0][0])
        else:
            doubtful += [it for it, odds in ranked[:_MOST_DOUBTFUL] if _is_worth_listing(it, odds)]
    return followed, doubtful


def _is_worth_listing(match: Match, probability: float) -> bool:
    """An id that fits a key is, unless it is 1 to 8 without a gap: those of a small table, no choice among hundreds."""
    own, key = match.child.profile, match.parent.profile
    if own.low <= 1 and own.span < own.distinct < key.distinct / 3 and key.family == "whole" and not match.name.value:
        return False
    return probability > _DOUBTFUL or (
        match.child.is_id and match.parent.leads and match.fit.share == 1 and not match.is_own
    )


def _ranked(matches: list[Match]) -> list[tuple[Match, float]]:
    """Return one column's matches with their probabilities, the best first. A smaller table fits less by chance."""
    least = min((it.parent.table.rows for it in matches), default=1)
    odds = [math.exp(it.score) * (least / it.parent.table.rows) ** 0.2 for it in matches]
    ranked = zip(matches, (it / (1 + sum(odds)) for it in odds), strict=True)
    return sorted(ranked, key=lambda it: (-it[1], it[0].parent.table.name))


def _pair_link_ends(options: Options) -> None:
    """Raise the scores of two columns that fit one key as a link's ends do, and are named or placed like them."""
    fitting = defaultdict(list)
    for child, matches in options.items():
        is_placed = any(it.name.value >= SAME and it.score > 0 for it in matches)
        if not (is_placed or child.own_id or child.where or vocabulary.is_measure(child.column)):
            for match in (it for it in matches if it.child.table is not it.parent.table and it.fit.share >= 0.5):
                fitting[child.table.name, match.parent].append(match)
    for matches in fitting.values():
        table = matches[0].child.table
        columns = [name for name, it in table.profiles.items() if it.family in ("whole", "text")]
        others = [name for name in columns if not vocabulary.is_own_id(table.name, name)]
        named = [it for it in matches if vocabulary.is_bare_end(it.child.column)]
        leading = [it for it in matches if it.spans and it.fit.found >= 15 and it.child.column in others[:2]]
        is_hinted = others == columns or any(
            it.child.is_id or vocabulary.is_pair_end(it.child.column) for it in leading
        )
        for match in named if named[1:] else leading if leading[1:] and is_hinted else ():
            match.score += (4 if not named[1:] else 8 if match.child.is_id else 11) + 3 * (
                match.parent.is_id > match.parent.leads
            )
            match.name = max(match.name, Likeness(0.6))
            match.reason = "fits this key along with another column, as a link's ends do"


def _order_one_to_one(options: Options) -> None:
    """Let only the junior of two tables with the same ids refer to the other, and send other keys to the senior.

    A subtype wins instead where its name says so, or where it holds all of many values although it is much smaller.
    """

    def seniority(end: End) -> tuple[object, ...]:
        name, is_main = end.table.name, not vocabulary.ends_with(end.table.name, vocabulary.SATELLITE)
        return end.profile.distinct, end.leads, is_main, end.own_id, -len(words(name)), len(end.table.profiles), name

    juniors = set()
    for child, matches in ((child, matches) for child, matches in options.items() if child.unique):
        if child.leads:
            matches[:] = [it for it in matches if it.name.value >= 1 or seniority(child) < seniority(it.parent)]
        juniors |= {(child.table.name, child.column) for it in matches if it.score > 0}
    for child, matches in options.items():
        largest = max((it.parent.profile.distinct for it in matches if it.name.value >= SAME), default=1)
        for match in (
            it for it in matches if (it.parent.table.name, it.parent.column) in juniors and it.name.value < PLAIN
        ):
            parent = match.parent
            tighter = match.fit.found * math.log(max(largest / parent.profile.distinct, 1)) * (match.fit.share == 1)
            is_named = words(child.table.name)[: len(words(parent.table.name))] == words(parent.table.name)
            is_link = all(map(vocabulary.is_id, list(parent.table.profiles)[:2]))
            is_subtype = parent.leads and match.name.value >= SAME and not is_link and tighter > (2 if is_named else 7)
            match.score += 3 + 2 * is_named + min(tighter / 200, 2) if is_subtype else -4
