"""The weighted-vote relational neighbor classifier with relaxation labeling (Macskassy and Provost)."""

from dataclasses import dataclass

import numpy as np

from relpipe._evidence import Evidence, Floats, Links
from relpipe._methods.relevance import agreement, worth_following
from relpipe._options import Settings

_ROUNDS = 100
_DECAY = 0.99  # of the step, which stops two-cycles from oscillating
_LEAST_AGREEMENT = 0.02


@dataclass(frozen=True)
class WeightedVote:
    prior: Floats
    weights: dict[int, float]  # for each relation that is followed
    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        """From the class prior, move each hidden row's belief towards the weighted mean of its neighbors'."""
        hidden, known = evidence.hidden, evidence.one_hot()
        relations = [(evidence.relations[at], weight) for at, weight in self.weights.items()]
        beliefs = np.tile(self.prior, (len(hidden), 1))
        fixed = sum((weight * each.totals(known)[hidden] for each, weight in relations), np.zeros_like(beliefs))
        among_hidden = [(each.among(hidden), weight) for each, weight in relations]
        for step in _DECAY ** np.arange(self.rounds):
            votes = sum((weight * each.totals(beliefs) for each, weight in among_hidden), fixed)
            mass = votes.sum(axis=1, keepdims=True)
            beliefs = beliefs + step * np.where(mass > 0, votes / np.where(mass > 0, mass, 1) - beliefs, 0)
        return beliefs.clip(0, 1)


def fit(evidence: Evidence, settings: Settings) -> WeightedVote:
    """All direct links vote by their own weights. Beside them, a shared entity counts as much as its members agree."""
    relations = evidence.relations
    followed = [
        at for at in worth_following(evidence) if not isinstance(it := relations[at], Links) or it.direction == "both"
    ]
    followed = followed or list(range(len(relations)))  # with nothing better, even doubtful entities beat the prior
    pools = [[at for at in followed if relations[at].direct], *([at] for at in followed if not relations[at].direct)]
    weights: dict[int, float] = {}
    for pool in filter(None, pools):
        degrees = sum(relations[at].totals(np.ones((len(evidence.labels), 1))) for at in pool)
        strength = max([_LEAST_AGREEMENT, *(agreement(evidence, relations[at]) for at in pool)])
        typical = float(np.sum(degrees)) / max(int(np.count_nonzero(degrees)), 1)
        weights |= dict.fromkeys(pool, float(strength / typical) if typical else 0.0)
    return WeightedVote(evidence.prior, weights, settings.iterations or _ROUNDS)
