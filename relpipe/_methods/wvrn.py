"""The weighted-vote relational neighbor classifier with relaxation labeling (Macskassy and Provost)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from relpipe._core.evidence import Evidence, Floats, RelationKind
from relpipe._core.options import MethodOptions
from relpipe._methods.fitted import Fitted
from relpipe._methods.relevance import agreement_along, relevant_relations

ROUNDS = 100
DECAY = 0.99  # of the step, which stops two-cycles from oscillating
_LEAST_AGREEMENT = 0.02


@dataclass(frozen=True)
class WeightedVote(Fitted):
    """Fitted wvRN: the class prior and a vote weight for each relation."""

    prior: Floats
    weights: dict[int, float]  # for each relation that is followed
    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        """From the class prior, move each hidden row's belief towards the weighted mean of its neighbors'."""
        hidden, known = evidence.hidden, evidence.one_hot()
        relations = [(evidence.relations[at], weight) for at, weight in self.weights.items()]
        beliefs = np.tile(self.prior, (len(hidden), 1))
        fixed = sum((weight * relation.totals(known)[hidden] for relation, weight in relations), np.zeros_like(beliefs))
        among_hidden = [(relation.among(hidden), weight) for relation, weight in relations]
        for step in DECAY ** np.arange(self.rounds):
            votes = sum((weight * relation.totals(beliefs) for relation, weight in among_hidden), fixed)
            mass = votes.sum(axis=1, keepdims=True)
            beliefs = beliefs + step * np.where(mass > 0, votes / np.where(mass > 0, mass, 1) - beliefs, 0)
        return beliefs.clip(0, 1)


def fit(evidence: Evidence, options: MethodOptions) -> WeightedVote:
    """Choose the relations that vote, and their weights."""

    def typical(pool: Sequence[int]) -> float:
        degrees = sum(evidence.relations[at].totals(np.ones((len(evidence.labels), 1))) for at in pool)
        return float(np.sum(degrees)) / max(int(np.count_nonzero(degrees)), 1)

    weights = weigh(evidence.kinds, relevant_relations(evidence), partial(agreement_along, evidence), typical)
    return WeightedVote(evidence.prior, weights, options.iterations or ROUNDS)


def weigh(
    kinds: Sequence[RelationKind],
    worthwhile: Sequence[int],
    agreeing: Callable[[int], float],
    typical: Callable[[Sequence[int]], float],
) -> dict[int, float]:
    """Return the vote weight of each relation to follow.

    All direct links vote together, by their own weights. Beside them, a shared entity counts as much as its members
    agree. `typical` gives the mean weight of neighbors along some relations, over the rows that have any.
    """
    followed = [at for at in worthwhile if kinds[at].is_path]
    followed = followed or list(range(len(kinds)))  # with nothing better, even doubtful entities beat the prior
    pools = [[at for at in followed if kinds[at].direct], *([at] for at in followed if not kinds[at].direct)]
    weights: dict[int, float] = {}
    for pool in filter(None, pools):
        strength, degree = max([_LEAST_AGREEMENT, *map(agreeing, pool)]), typical(pool)
        weights |= dict.fromkeys(pool, float(strength / degree) if degree else 0.0)
    return weights
