"""Which relations are worth following, judged on the known rows alone."""

import numpy as np
from scipy import special

from relpipe._evidence import Evidence, Links, Relation

_MOST_INDIRECT = 6
_LEAST_Z = 3.0
_LEAST_SKEW = 0.1  # of all links between known rows


def agreement(evidence: Evidence, relation: Relation) -> float:
    """How much more than by chance a known row's class is found among its known neighbors; 0 if it may be luck."""
    truth = evidence.one_hot()
    totals = relation.totals(truth)[evidence.known]
    reached = totals.sum(axis=1) > 0
    if reached.sum() < 2:
        return 0.0
    shares = totals[reached] / totals[reached].sum(axis=1, keepdims=True)
    own = truth[evidence.known][reached]
    excess = ((shares - shares.mean(axis=0)) * (own - own.mean(axis=0))).sum(axis=1)
    if excess.sum() <= _LEAST_Z * np.sqrt(np.square(excess).sum()):
        return 0.0
    return float(excess.sum() / len(evidence.known))


def direction_matters(evidence: Evidence, links: Links) -> bool:
    """Whether links from class a to b differ in number from those from b to a, by much and by Bowker's test."""
    truth = evidence.one_hot()
    table = truth.T @ (links.matrix.sign() @ truth)
    skew, both = np.triu(table - table.T, 1), np.triu(table + table.T, 1)
    cells = both > 0
    if not cells.any() or np.abs(skew).sum() < _LEAST_SKEW * table.sum():
        return False
    return bool(special.chdtrc(cells.sum(), (skew[cells] ** 2 / both[cells]).sum()) < 0.01)


def worth_following(evidence: Evidence) -> tuple[int, ...]:
    """The places of the relations to follow.

    These are the direct ones, each direction apart only where direction matters, and the few shared entities whose
    members agree the most.
    """
    direct = [
        at
        for at, each in enumerate(evidence.relations)
        if each.direct
        and (not isinstance(each, Links) or each.direction == "both" or direction_matters(evidence, each))
    ]
    strength = {at: agreement(evidence, each) for at, each in enumerate(evidence.relations) if not each.direct}
    strongest = sorted((at for at in strength if strength[at] > 0), key=lambda at: -round(strength[at], 9))
    return (*direct, *sorted(strongest[:_MOST_INDIRECT]))
