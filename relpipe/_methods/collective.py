"""The two models that iterative methods share: a local one for the start, and one that also sees the neighbors.

Trained on known neighbors alone and then run with every neighbor filled in, the second model would meet counts that
it never saw; on a dense graph the larger class then floods all rows. Three things prevent that:

1. It is trained as it is run: with the hidden neighbors filled in by the local model.
2. Where few labels are known, a guessed neighbor counts for less than a known one.
3. Guesses passed to neighbors keep the class shares that the model expects, which picking each row's likeliest
   class would not. A row's own probabilities are never adjusted.
"""

from dataclasses import dataclass

import numpy as np

from relpipe._evidence import Evidence, Floats, Ints, Relation
from relpipe._learners import find_learner
from relpipe._learners.base import IMPOSSIBLE, Conditional, Examples, Model
from relpipe._methods import ic
from relpipe._methods.neighbors import Sweeper, aggregated, label_totals
from relpipe._methods.relevance import worth_following
from relpipe._options import Settings

_TOLERATED_DRIFT = 0.03


@dataclass(frozen=True)
class Start:
    """Where inference begins."""

    labels: Ints  # from content
    beliefs: Floats  # from content and neighbors, with those labels filled in
    conditional: Conditional
    sweeper: Sweeper


@dataclass(frozen=True)
class Collective:
    local: ic.Independent
    relational: Model
    followed: tuple[int, ...]
    aggregate: str
    seed: int

    def start(self, evidence: Evidence) -> Start:
        labels = _bootstrap(self.local, evidence, self.seed)
        relations = _relations(evidence, self.followed)
        conditional = self.relational.given(evidence.features.take(evidence.hidden))
        neighbors = aggregated(label_totals(relations, _filled_in(evidence, labels), evidence.hidden), self.aggregate)
        sweeper = Sweeper(evidence, relations, self.aggregate, conditional, _trust(evidence))
        return Start(labels, conditional(np.arange(len(labels)), neighbors), conditional, sweeper)


def fit(evidence: Evidence, settings: Settings, aggregate: str = "count") -> Collective:
    aggregate = settings.aggregate or aggregate
    local = ic.fit(evidence, settings)
    followed = worth_following(evidence)
    if not followed:
        return Collective(local, local.model, followed, aggregate, settings.seed)
    relations, known = _relations(evidence, followed), evidence.known
    totals = label_totals(relations, _filled_in(evidence, _bootstrap(local, evidence, settings.seed)), known)
    names = tuple(f"{aggregate}({relation.name})" for relation in relations)
    examples = Examples(
        evidence.features.take(known), evidence.labels[known], evidence.classes, aggregated(totals, aggregate), names
    )
    return Collective(
        local, find_learner(settings.learner)(examples, settings.seed), followed, aggregate, settings.seed
    )


def drifted(labels: Ints, shares: Floats) -> bool:
    """Whether the labels' class shares are further from the expected ones than sampling explains."""
    error = np.sqrt(shares * (1 - shares).clip(0) / len(labels))
    return bool(
        (np.abs(np.bincount(labels, minlength=len(shares)) / len(labels) - shares) > _TOLERATED_DRIFT + 3 * error).any()
    )


def balancing_tilt(beliefs: Floats, shares: Floats, seed: int) -> Floats:
    """What to add to the log-probabilities so that each class is the likeliest in its share of the rows."""
    noise = 1e-6 * np.random.default_rng(seed).random(beliefs.shape)  # splits rows that are exactly alike
    scores = _logarithm(beliefs) + noise
    offsets = np.zeros(len(shares))
    for _ in range(5):
        for label in np.flatnonzero(shares > 1e-12):
            rivals = scores + offsets
            rivals[:, label] = -np.inf
            offsets[label] = np.quantile(rivals.max(axis=1) - scores[:, label], min(shares[label], 1))
    return offsets + noise


def _logarithm(beliefs: Floats) -> Floats:
    return np.log(np.maximum(beliefs, np.exp(IMPOSSIBLE)))


def _bootstrap(local: ic.Independent, evidence: Evidence, seed: int) -> Ints:
    if not len(evidence.hidden):
        return evidence.hidden
    beliefs = local.infer(evidence)
    labels, shares = beliefs.argmax(axis=1), beliefs.mean(axis=0)
    if drifted(labels, shares):
        labels = (_logarithm(beliefs) + balancing_tilt(beliefs, shares, seed)).argmax(axis=1)
    return np.asarray(labels)


def _trust(evidence: Evidence) -> float:
    return min(1.0, np.sqrt(len(evidence.known) / max(len(evidence.hidden), 1))) or 1.0


def _filled_in(evidence: Evidence, guesses: Ints) -> Floats:
    beliefs = evidence.one_hot()
    beliefs[evidence.hidden, guesses] = _trust(evidence)
    return beliefs


def _relations(evidence: Evidence, followed: tuple[int, ...]) -> list[Relation]:
    return [evidence.relations[at] for at in followed]
