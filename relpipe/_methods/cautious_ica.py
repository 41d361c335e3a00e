"""Cautious ICA (McDowell, Gupta and Aha): only the most confident predictions count as labels, more in each round."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.options import MethodOptions
from relpipe._methods import collective
from relpipe._methods.balance import balanced_labels

_ROUNDS = 10


@dataclass(frozen=True)
class Cautious(collective.Method):
    """Fitted cautious ICA."""

    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        """In round h of n, treat the most confident h/n of the predictions as labels, and predict all rows again.

        The confident rows are chosen afresh in each round.
        """
        start = self.models.start(evidence)
        beliefs, everyone = start.content, np.arange(len(start.labels))
        shares = start.beliefs.mean(axis=0)
        for number in range(self.rounds + 1):
            guesses = balanced_labels(beliefs, self.models.seed, shares)
            confident = most_confident(beliefs, guesses, number / self.rounds)
            labels = np.full(len(guesses), HIDDEN)
            labels[confident] = guesses[confident]
            beliefs = start.sweeper.sweep(labels, everyone, relabel=False)[1]
        return beliefs


def most_confident(beliefs: Floats, guesses: Ints, share: float) -> Ints:
    """Return the given share of the rows, those whose guessed class is most probable."""
    confidence = beliefs[np.arange(len(guesses)), guesses]
    return np.argsort(-confidence, kind="stable")[: round(share * len(guesses))]


def fit(evidence: Evidence, options: MethodOptions) -> Cautious:
    """Fit the local and relational models for cautious ICA."""
    return Cautious(collective.fit(evidence, options), options.iterations or _ROUNDS)
