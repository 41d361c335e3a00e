"""Known rows that are copies or near copies of each other. A held-out row must not be predicted from its own copy."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe._core.differences import LEAST_DIFFERENCE, sampled
from relpipe._core.evidence import HIDDEN, Evidence, Features, Floats, Ints, Mask
from relpipe._validation.planning.likeness import Likeness
from relpipe._validation.planning.neighbors import Adjacency

_BIN_COUNTS = (1_000_000, 5, 12, 50)  # of a number, in turn: for copies that have it exactly, or with some noise
_DRAWS = 48  # of columns to hash
_FIRST_DRAWS = 8  # of those, after which the search ends unless it has met copies
_SCREENED_PAIRS = 500  # of each of the first draws
_WORTH_A_SEARCH = 0.005  # pairs of copies for each row, in the best of the first draws
_LARGEST_SET = 0.02  # of the rows. Near copies that chain into more are a dense region, and no copies of one row
_ANY_SET = 20  # rows, which near copies may number however few the rows are
_FEWEST_SETS = 10  # among the known rows, so that there are some for every fold

# The odds that make a pair copies, as multiples of the number of rows. Chance gives few rows a pair with such odds.
_ODDS_OF_EQUAL_ROWS = 0.1  # low, since the rows to predict show whether equal rows are usual
_ODDS_OF_NEAR_COPIES = 1.0
_ODDS_UNCHECKED = 1000.0  # without rows to predict, since columns that go together raise the odds of any pair
_ODDS_TRIED = (_ODDS_OF_NEAR_COPIES, 10.0, 100.0, _ODDS_UNCHECKED, 100_000.0)  # for those that part the rows best
_AS_BY_CHANCE = 2.0  # the factor within which a share counts as the one that chance gives


class _Pairs(NamedTuple):
    """Pairs of rows that met under a hash."""

    first: Ints
    second: Ints
    odds: Floats  # the logarithm of their likeness over the number of rows

    def above(self, odds: float) -> "_Pairs":
        kept = self.odds >= np.log(odds)
        return _Pairs(self.first[kept], self.second[kept], self.odds[kept])


def find_copies(evidence: Evidence, to_predict: Ints) -> Adjacency | None:
    """Return the sets of copies, if known rows have a known copy clearly more often than the rows to predict do."""
    features = evidence.features
    equal, near = features.cached("alike pairs", lambda: _alike_pairs(features))
    count = len(features)
    if len(to_predict):
        equal = equal.above(_ODDS_OF_EQUAL_ROWS)
        near = near.above(_ODDS_OF_NEAR_COPIES)
    else:
        equal = equal.above(_ODDS_UNCHECKED)
        near = near.above(_ODDS_UNCHECKED)
    if 2 * (len(equal.odds) + len(near.odds)) < LEAST_DIFFERENCE * len(evidence.known):
        return None
    equal_sets = _sets(count, equal)
    candidates = [equal_sets]
    for odds in _ODDS_TRIED:
        near_sets = _sets(count, equal, near.above(odds))
        is_a_region = np.bincount(near_sets)[near_sets] > max(_LARGEST_SET * count, _ANY_SET)
        candidates.append(np.where(is_a_region, count + equal_sets, near_sets))
    is_known = evidence.labels != HIDDEN
    surpluses = [_surplus_of_copies(sets, is_known, to_predict) for sets in candidates]
    if max(surpluses) < LEAST_DIFFERENCE:
        return None
    sets = candidates[int(np.argmax(surpluses))]
    if len(to_predict) and _are_alike_by_chance(sets, is_known, to_predict):
        sets = np.where(is_known, sets, -1 - np.arange(count))
    return replace(Adjacency.of_groups("copies", sets), are_copies=True)


def _are_alike_by_chance(sets: Ints, is_known: Mask, to_predict: Ints) -> bool:
    """Return whether the rows to predict are like a known row only about as often as they are like each other.

    Such a row is no copy, and its label is not that of the known row.
    """
    has_known_row = np.bincount(sets, is_known) > 0
    share_like_known = np.mean(has_known_row[sets[to_predict]])
    share_unlike_others = np.mean(np.bincount(sets[to_predict])[sets[to_predict]] == 1)
    share_by_chance = 1 - share_unlike_others ** (has_known_row.sum() / len(to_predict))
    is_as_by_chance = share_by_chance / _AS_BY_CHANCE <= share_like_known <= share_by_chance * _AS_BY_CHANCE
    return bool(is_as_by_chance and share_like_known < 1 / _AS_BY_CHANCE)


def _surplus_of_copies(sets: Ints, is_known: Mask, to_predict: Ints) -> float:
    """Return the share of the known rows that have a known copy, less that share of the rows to predict."""
    known_in_set = np.bincount(sets, is_known)
    if np.count_nonzero(known_in_set) < _FEWEST_SETS:
        return 0.0
    share_to_predict = np.mean(known_in_set[sets[to_predict]] > 0) if len(to_predict) else 0
    return float(np.mean(known_in_set[sets[is_known]] > 1) - share_to_predict)


def _sets(count: int, *pairs: _Pairs) -> Ints:
    """Number the sets of rows that some pairs join."""
    first = np.concatenate([part.first for part in pairs])
    second = np.concatenate([part.second for part in pairs])
    graph = sparse.csr_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _alike_pairs(features: Features) -> tuple[_Pairs, _Pairs]:
    """Return pairs that join all equal rows, and pairs that join most near copies."""
    likeness = Likeness(features)
    random = np.random.default_rng(0)
    all_columns = likeness.hashes_of_all_columns(random)
    equal = _weighed(likeness, *_meeting(all_columns))
    distinct_rows = np.sort(np.unique(all_columns, return_index=True)[1])

    def draw(number: int) -> tuple[Ints, Ints]:
        hashes = likeness.hashes_of_some_columns(_BIN_COUNTS[number % len(_BIN_COUNTS)], random)
        shuffled = random.permutation(distinct_rows)  # so that other rows are next to each other in each draw
        first, second = _meeting(hashes[shuffled])
        return shuffled[first], shuffled[second]

    near = [_Pairs(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    if any(_shows_copies(likeness, *draw(number)) for number in range(_FIRST_DRAWS)):
        near = [_weighed(likeness, *draw(number)).above(_ODDS_OF_NEAR_COPIES) for number in range(_DRAWS)]
    return equal, _Pairs(*map(np.concatenate, zip(*near, strict=True)))


def _meeting(hashes: Floats) -> tuple[Ints, Ints]:
    """Pair each row with the next one that has its hash."""
    order = np.argsort(hashes, kind="stable")
    meets_next = hashes[order[:-1]] == hashes[order[1:]]
    return order[:-1][meets_next], order[1:][meets_next]


def _weighed(likeness: Likeness, first: Ints, second: Ints) -> _Pairs:
    return _Pairs(first, second, likeness.of_pairs(first, second) - np.log(likeness.row_count))


def _shows_copies(likeness: Likeness, first: Ints, second: Ints) -> bool:
    """Return whether a sample of some pairs has enough near copies to search for all."""
    screened = sampled(np.arange(len(first)), _SCREENED_PAIRS)
    copies = _weighed(likeness, first[screened], second[screened]).above(_ODDS_OF_NEAR_COPIES)
    return len(copies.odds) * len(first) > _WORTH_A_SEARCH * likeness.row_count * len(screened)
