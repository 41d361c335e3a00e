"""Scoring one column against each key that holds its values.

A score is the log-odds of the key against there being none. It adds up the evidence of the names, of how many values
are found, of how unlikely that is by chance, and of how they spread over the key's. See Rostin et al., "A Machine
Learning Approach to Foreign Key Discovery". The weights are set by reasoning; tests/benchmarks/keys.py measures them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from relpipe._core.schema import ForeignKey
from relpipe._schema import vocabulary
from relpipe._schema.keys.likeness import PLAIN, SAME, Likeness, Names, same_word
from relpipe._schema.keys.values import SAMPLE, End, Fit

_NAME = 9.0  # for a name that is the table's
_MOST_PARTICULAR = 7.5
_HOPELESS = -7.0
_TELLING = 20  # rows. Two tables of this many with the very same ids are hardly so by chance


@dataclass
class Match:
    """A possible key from `child` to `parent`."""

    child: End
    parent: End
    fit: Fit
    name: Likeness
    is_own: bool  # whether the column seems to be its own table's id
    spans: bool
    score: float
    reason: str

    def as_key(self) -> ForeignKey:
        child, parent, fit = self.child, self.parent, self.fit
        share = fit.share if fit.share == 1 else min(fit.share, 0.99)  # never rounded up to all
        values = ("a sample of its " if fit.sampled == SAMPLE else "its ") + ("items" if child.is_list else "values")
        values += " above 0" * (child.profile.family == "whole" and -1 <= child.profile.low <= 0 < parent.profile.low)
        reason = self.reason + f"; {share:.0%} of {values} are found" * bool(child.profile.filled)
        ends = (child.table.name, (child.column,), parent.table.name, (parent.column,))
        return ForeignKey(*ends, "discovered", reason, where=(child.where,) if child.where else (), list=child.is_list)


def score(names: Names, child: End, fits: Mapping[End, Fit]) -> list[Match]:
    """Return the matches of one column that are not hopeless."""
    alike, is_placed, found = names.tables_like(child.named or child.column), False, []
    at_home = names.of_table(child.column, "", child.table.name).value if child.leads and child.is_id else -1
    for parent, fit in sorted(fits.items(), key=lambda it: it[0].table.name not in alike):
        if parent.table.name not in alike and _is_mere_fit(child, parent, fit, is_placed=is_placed):
            continue
        name = _likeness(names, child, parent, by_table=parent.table.name in alike)
        stops_short = child.leads and child.counts and child.profile.distinct < parent.profile.distinct
        is_habit = child.column == parent.column and at_home >= 0.6  # as entity_id is, in customer_entity and the like
        is_own = (
            child.own_id or (stops_short and name.value < (1 if is_habit else PLAIN)) or at_home >= name.value < SAME
        )
        is_own &= child.unique
        name = _as_extension(names, child, parent) if is_own else name
        chance, spread = _unlikely_by_chance(child, parent, fit, is_own), _spread(child, parent, fit, name, is_own)
        total = _prior(child, is_own) + _of_parent(child, parent, name) + _NAME * name.value + _inclusion(fit)
        by_values = "span the whole range of the key" if spread > 0 else "would fit by chance"
        by_values = "are too particular to fit by chance" if chance > max(spread, 2) else by_values
        reason = name.reason or f"its values {by_values}"
        found.append(Match(child, parent, fit, name, is_own, spread > 0, total + chance + spread, reason))
        is_placed |= name.value >= PLAIN and fit.share == 1 and parent.leads
    return [it for it in found if it.score > _HOPELESS or vocabulary.is_bare_end(child.column)]


def _is_mere_fit(child: End, parent: End, fit: Fit, *, is_placed: bool) -> bool:
    """Return whether a pair is not worth scoring. Small integers fit most tables' ids, so there are very many."""
    if child.profile.family != "whole" or child.profile.padded or parent.table is child.table or not parent.is_bare:
        return False
    is_odd = (
        fit.high >= parent.profile.high - 0.15 * parent.profile.span or fit.by_chance < fit.found / 2 or fit.low > 100
    )
    may_be_role = not child.own_id and (_prior(child, False) > -3 or vocabulary.is_bare_end(child.column))
    return is_placed or not (is_odd or may_be_role)


def _likeness(names: Names, child: End, parent: End, *, by_table: bool) -> Likeness:
    table = parent.table.name
    if child.where:
        value = names.of_table(child.named, "", table).value
        return Likeness(value, f"its type is {child.where[1]}") if value >= PLAIN else Likeness(-1)
    name = names.of_key(child.column, child.table.name, table, parent.column, by_table=by_table)
    name = max(name, names.of_table(child.column, "", table)) if child.is_list else name
    # user_groups is not what a group_id names, since it has a group_id of its own.
    has_it_too = (
        child.column != parent.column and child.column in parent.table.profiles and parent.table is not child.table
    )
    return Likeness(0.3, name.reason) if has_it_too and name.is_partial else name


def _as_extension(names: Names, child: End, parent: End) -> Likeness:
    """Read user_profile.id as user.id, unless it only counts its own rows, as order_line.id does."""
    own, its, profile = names.core(child.table.name), names.core(parent.table.name), child.profile
    extends, is_equal = own[: len(its)] == its != own, profile.distinct == parent.profile.distinct
    if vocabulary.stem(child.column) or own[0] != its[0]:
        return Likeness()
    if extends and (not child.counts or (is_equal and vocabulary.mentions(child.table.name, vocabulary.SATELLITE))):
        return Likeness(0.8, "its table's name holds the other's")
    return (
        Likeness(0.5, "named like the other table, and has its ids")
        if is_equal and profile.distinct >= _TELLING
        else Likeness()
    )


def _prior(child: End, is_own: bool) -> float:
    """Return the log-odds from what the column looks like by itself."""
    if is_own:
        return -9.0 if vocabulary.stem(child.column) else -6.0
    if child.own_id and child.is_bare:  # it may count within a tenant
        return -5.2
    if child.is_id or child.is_list or vocabulary.ends_with(child.column, vocabulary.ROLE | {"by", "parent"}):
        return -2.3
    if child.profile.family != "whole" or child.profile.padded > 1:
        return -3.0
    return -11.0 if vocabulary.is_measure(child.column) else -5.2


def _of_parent(child: End, parent: End, name: Likeness) -> float:
    """Doubt a parent that is a view or a satellite, or whose column may be unique by accident."""
    table = parent.table
    if table is child.table and (
        (child.unique and child.profile.filled == table.rows) or not (parent.leads or name.value)
    ):
        return -20.0
    if table is child.table and not name.value:
        return -2.0
    if parent.leads:
        return -1.5 * vocabulary.ends_with(table.name, vocabulary.SATELLITE) - 1.0 * bool(table.source.reads)
    is_natural = parent.is_id or vocabulary.mentions(parent.column, vocabulary.NATURAL)
    is_natural &= parent.profile.family == "text" and not vocabulary.mentions(parent.column, vocabulary.ADDRESS)
    is_natural |= same_word("".join(vocabulary.stem(parent.column)), "".join(vocabulary.subject(table.name)))
    odds = -3 if is_natural else -5 if parent.is_id or name.value >= PLAIN else -12 if name.value >= 0.7 else -8
    return odds - 5 * (child.unique and not child.leads and name.value < PLAIN)


def _inclusion(fit: Fit) -> float:
    if fit.share == 1:
        return 0.0
    if fit.share >= 0.9 or fit.sampled - 1 == fit.found >= 3 or (fit.share_of_rows >= 0.98 and fit.share >= 0.75):
        return -1.5
    return -5.0 if max(fit.share, fit.share_of_rows) >= 0.5 and fit.share >= 0.3 else -10.0


def _unlikely_by_chance(child: End, parent: End, fit: Fit, is_own: bool) -> float:
    """Return the evidence of the values themselves: words, codes, numbers with gaps, or a range far from zero."""
    key = parent.profile
    if key.family != "whole" or (child.profile.padded > 1 and fit.exact == fit.found and not is_own):
        evidence = min(2.5 * math.log(fit.found) + 0.5, _MOST_PARTICULAR)
        return evidence * (0.3 if fit.longest < 2 else 1) * (1 if fit.share > 0.5 else 0.5)
    chance = (fit.by_chance + 1) / (fit.sampled + 2)
    gaps = fit.found * math.log(fit.share / chance) - 3 if chance < fit.share / 2 else 0
    offset = 0 if is_own or key.low <= 0 or fit.found < 2 else min(1.5 * math.log(key.high / (key.span + 1)), 4)
    return min(max(gaps, offset, 0), _MOST_PARTICULAR if fit.high > 300 else 4)  # small amounts are often round too


def _spread(child: End, parent: End, fit: Fit, name: Likeness, is_own: bool) -> float:
    """Reward integers that reach both ends of the key's range, as references do, and doubt those in a part of it."""
    key = parent.profile
    if key.family != "whole" or (child.profile.padded > 1 and fit.exact == fit.found and not is_own):
        return 0.0
    if is_own:  # any two counters span each other
        return 3.0 * (child.profile.distinct == key.distinct >= _TELLING and fit.share == 1)
    own = child.profile
    is_within = key.low <= own.low < own.high <= key.high and not (child.is_list or child.where)
    low, high, slack = *((own.low, own.high) if is_within else (fit.low, fit.high)), min(5 / fit.found, 0.15) * key.span
    if low <= max(key.low + slack, 1) and high >= key.high - slack and fit.share >= 0.9:
        return min(math.log(fit.found if child.is_list or child.where else child.profile.distinct or 1), 5.5)
    least = -6.0 if _prior(child, is_own) < -2.3 else -1.0 if name.value >= SAME else -2.5
    return max(fit.found * math.log((high - low + 1) / (key.span + 1)) / 2, least)
