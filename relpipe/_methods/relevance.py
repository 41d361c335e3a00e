"""Decide which relations are worth following, from the known rows alone."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from relpipe._core.evidence import Evidence, Floats, RelationKind
from relpipe._core.evidence.population import population_of
from relpipe._validation.comparison import SURE, beats_luck

_MOST_INDIRECT = 6
_LEAST_SKEW = 0.1  # of all links between known rows


def relevant_relations(evidence: Evidence) -> tuple[int, ...]:
    """Return the positions of the evidence's relations that are worth following."""
    truth = evidence.one_hot(evidence.labels[evidence.known])
    return choose(evidence.kinds, truth, population_of(evidence).known_neighbors)


def choose(kinds: Sequence[RelationKind], truth: Floats, known_neighbors: Callable[[int], Floats]) -> tuple[int, ...]:
    """Return the positions of the relations to follow, given the one-hot classes of the known rows.

    These are the direct ones, with each direction apart only where direction matters, and the few shared entities whose
    members agree the most.
    """
    direct = []
    strength = {}
    for relation, kind in enumerate(kinds):
        if not kind.direct:
            strength[relation] = agreement(truth, known_neighbors(relation))
        elif kind.is_path or _direction_matters(truth.T @ known_neighbors(relation)):
            direct.append(relation)
    agreeing = [relation for relation in strength if strength[relation] > 0]
    strongest = sorted(agreeing, key=lambda relation: -round(strength[relation], 9))
    return (*direct, *sorted(strongest[:_MOST_INDIRECT]))


def agreement_along(evidence: Evidence, relation: int) -> float:
    """Return the `agreement` of the known rows along one relation."""
    truth = evidence.one_hot()
    return agreement(truth[evidence.known], evidence.relations[relation].totals(truth)[evidence.known])


def agreement(truth: Floats, totals: Floats) -> float:
    """Return how much more often than by chance a known row's class is found among its known neighbors.

    The result is 0 if the excess is not significant.
    """
    reached = totals.sum(axis=1) > 0
    if reached.sum() < 2:
        return 0.0
    shares = totals[reached] / totals[reached].sum(axis=1, keepdims=True)
    own = truth[reached]
    excess = ((shares - shares.mean(axis=0)) * (own - own.mean(axis=0))).sum(axis=1)
    if not beats_luck(excess, SURE):
        return 0.0
    return float(excess.sum() / len(truth))


def _direction_matters(table: Floats) -> bool:
    """Return whether links from class a to b and from b to a differ in number, by much and by Bowker's test."""
    skew, both = np.triu(table - table.T, 1), np.triu(table + table.T, 1)
    cells = both > 0
    if not cells.any() or np.abs(skew).sum() < _LEAST_SKEW * table.sum():
        return False
    return bool(special.chdtrc(cells.sum(), (skew[cells] ** 2 / both[cells]).sum()) < 0.01)
