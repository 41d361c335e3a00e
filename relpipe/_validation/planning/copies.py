"""Known rows that are copies or near copies of each other. A held-out row must not be predicted from its own copy.

Where columns go together, as in most real tables, some rows are very alike without being copies. The known labels tell
the two apart: near copies share theirs far more often than the next most alike rows do.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe._core.differences import LEAST_DIFFERENCE, sampled, shares_differ
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints, Mask
from relpipe._validation.planning.likeness import RowLikeness
from relpipe._validation.planning.neighbors import Adjacency

_BIN_COUNTS = (1_000_000, 5, 12, 50)  # of a number, in turn: for copies that have it exactly, or with some noise
_DRAWS = 48  # of columns to hash
_FIRST_DRAWS = 8  # after which the search ends unless it has met copies
_SCREENED_PAIRS = 2000  # of all the first draws
_LARGEST_SET = 0.02  # of the rows. Near copies that chain into more are a dense region, and no copies of one row
_ANY_SET = 20  # rows, which near copies may number however few the rows are
_FEWEST_SETS = 10  # among the known rows, so that there are some for every fold
_MOST_DISAGREEMENT = 0.25  # of the labels of near copies, as a share of that of the next most alike rows
_AS_BY_CHANCE = 2.0  # the factor within which a share counts as the one that chance gives

# The odds that make a pair copies, as multiples of the number of rows. Chance gives few rows a pair with such odds.
_ODDS_OF_EQUAL_ROWS = 0.1  # low, since the rows to predict show whether equal rows are usual
_ODDS_OF_UNCHECKED_ROWS = 1000.0  # for equal rows where there are none to predict
_ODDS_OF_NEAR_COPIES = (1.0, 10.0, 100.0, 1e3, 1e5, 1e8, 1e12)  # each is tried


class _Pairs(NamedTuple):
    """Pairs of rows that met under a hash."""

    first: Ints
    second: Ints
    log_odds: Floats  # their likeness, less the logarithm of the number of rows

    @classmethod
    def weighed(cls, likeness: RowLikeness, rows: Ints) -> "_Pairs":
        """Weigh some pairs, which are the columns of `rows`."""
        first, second = rows
        return cls(first, second, likeness.of_pairs(first, second) - np.log(likeness.row_count))

    def above(self, odds: float) -> "_Pairs":
        kept = self.log_odds >= np.log(odds)
        return _Pairs(self.first[kept], self.second[kept], self.log_odds[kept])


def find_copies(evidence: Evidence, to_predict: Ints) -> Adjacency | None:
    """Return the sets of copies, if known rows have a known copy clearly more often than the rows to predict do."""
    count = len(evidence.labels)
    is_known = evidence.labels != HIDDEN
    candidates = _candidate_sets(evidence, _ODDS_OF_EQUAL_ROWS if len(to_predict) else _ODDS_OF_UNCHECKED_ROWS)
    surpluses = [_surplus_of_copies(sets, is_known, to_predict) for sets in candidates]
    if max(surpluses) < LEAST_DIFFERENCE:
        return None
    sets = candidates[int(np.argmax(surpluses))]
    if len(to_predict) and _are_alike_by_chance(sets, is_known, to_predict):
        sets = np.where(is_known, sets, -1 - np.arange(count))
    return replace(Adjacency.of_groups("copies", sets), are_copies=True)


def _candidate_sets(evidence: Evidence, odds_of_equal_rows: float) -> list[Ints]:
    """Number the sets of equal rows, and then those of near copies for each of the odds that the labels bear out."""
    likeness = RowLikeness(evidence.features)
    count = likeness.row_count
    random = np.random.default_rng(0)
    hashes = likeness.hashes_of_all_columns(random)
    equal_rows = _meeting(hashes, np.arange(count))
    equal = _Pairs.weighed(likeness, equal_rows).above(odds_of_equal_rows)
    equal_sets = _sets(count, [equal])

    def draw(number: int, rows: Ints) -> Ints:
        bin_count = _BIN_COUNTS[number % len(_BIN_COUNTS)]
        # In a random order, other rows are next to each other in each draw.
        return _meeting(likeness.hashes_of_some_columns(bin_count, random), random.permutation(rows))

    distinct_known = evidence.known[np.unique(hashes[evidence.known], return_index=True)[1]]
    first_pairs = np.hstack([draw(number, distinct_known) for number in range(_FIRST_DRAWS)])
    first_pairs = _each_once(first_pairs, count)
    screened = _Pairs.weighed(likeness, first_pairs[:, sampled(np.arange(first_pairs.shape[1]), _SCREENED_PAIRS)])
    borne_out = [odds for odds in _ODDS_OF_NEAR_COPIES if _share_their_labels(screened, odds, evidence.labels)]
    if not borne_out:
        return [equal_sets]
    distinct_rows = np.delete(np.arange(count), equal_rows[1])
    near = [_Pairs.weighed(likeness, draw(number, distinct_rows)).above(borne_out[0]) for number in range(_DRAWS)]
    candidates = [equal_sets]
    for odds in borne_out:
        near_sets = _sets(count, [equal, *(pairs.above(odds) for pairs in near)])
        is_a_region = np.bincount(near_sets)[near_sets] > max(_LARGEST_SET * count, _ANY_SET)
        candidates.append(np.where(is_a_region, count + equal_sets, near_sets))
    return candidates


def _meeting(hashes: Floats, rows: Ints) -> Ints:
    """Pair each of some rows with the next one that has its hash. The pairs are the columns of the result."""
    order = rows[np.argsort(hashes[rows], kind="stable")]
    meets_next = hashes[order[:-1]] == hashes[order[1:]]
    return np.stack([order[:-1][meets_next], order[1:][meets_next]])


def _each_once(pairs: Ints, count: int) -> Ints:
    """Drop the repeats of pairs that met in several draws."""
    numbers = np.unique(pairs.min(axis=0).astype(np.int64) * count + pairs.max(axis=0))
    return np.stack(np.divmod(numbers, count))


def _share_their_labels(pairs: _Pairs, odds: float, labels: Ints) -> bool:
    """Return whether the pairs above some odds disagree far less often than as many of the next most alike do."""
    count = len(pairs.above(odds).first)
    if not count:
        return False
    disagree = (labels[pairs.first] != labels[pairs.second])[np.argsort(-pairs.log_odds, kind="stable")]
    next_pairs = disagree[count : 2 * count]
    # Where few other rows meet, random pairs make up their number.
    by_chance = 1 - np.square(np.bincount(labels[labels != HIDDEN]) / np.count_nonzero(labels != HIDDEN)).sum()
    of_next = (next_pairs.sum() + by_chance * (count - len(next_pairs))) / count
    of_copies = disagree[:count].mean()
    is_clear = shares_differ(of_copies, count, of_next, count, tests=len(_ODDS_OF_NEAR_COPIES))
    return bool(is_clear and of_copies <= _MOST_DISAGREEMENT * of_next)


def _sets(count: int, pairs: Sequence[_Pairs]) -> Ints:
    """Number the sets of rows that some pairs join."""
    first = np.concatenate([part.first for part in pairs])
    second = np.concatenate([part.second for part in pairs])
    graph = sparse.csr_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _surplus_of_copies(sets: Ints, is_known: Mask, to_predict: Ints) -> float:
    """Return the share of the known rows that have a known copy, less that share of the rows to predict."""
    known_in_set = np.bincount(sets, is_known)
    if np.count_nonzero(known_in_set) < _FEWEST_SETS:
        return 0.0
    share_to_predict = np.mean(known_in_set[sets[to_predict]] > 0) if len(to_predict) else 0
    return float(np.mean(known_in_set[sets[is_known]] > 1) - share_to_predict)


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
