"""Keeping guessed labels at the class shares that the probabilities imply.

When evidence is weak, the likeliest class of almost every row is the largest one. Passed on to neighbors, those
guesses look like strong evidence for it. These functions step in only when that happens.
"""

import numpy as np

from relpipe._evidence import Floats, Ints
from relpipe._learners.base import logarithm
from relpipe._methods.neighbors import Sweeper

_TOLERATED_DRIFT = 0.03
_BLOCKS = 12  # a twelfth of the rows cannot start a flood before the next correction
_SAMPLE = 2000


def balanced_labels(beliefs: Floats, seed: int) -> Ints:
    labels, shares = beliefs.argmax(axis=1), beliefs.mean(axis=0)
    if _drifted(labels, shares):
        scores = logarithm(beliefs) + _noise(beliefs, seed)
        labels = (scores + _offsets(scores, shares)).argmax(axis=1)
    return np.asarray(labels)


class BalancedSweeper:
    """Plain sweeps, until one drifts from the shares of the first beliefs; that one is redone, and all later ones, in
    blocks between which the drift is corrected.
    """

    def __init__(self, sweeper: Sweeper, first_beliefs: Floats, seed: int) -> None:
        self._sweeper = sweeper
        self._shares = first_beliefs.mean(axis=0)
        self._noise = _noise(first_beliefs, seed)
        self._sample = np.random.default_rng(seed).permutation(len(first_beliefs))[:_SAMPLE]
        self._correcting = False

    def sweep(self, labels: Ints, order: Ints) -> tuple[Ints, Floats]:
        if not self._correcting:
            updated, beliefs = self._sweeper.sweep(labels, order)
            if not _drifted(updated, self._shares):
                return updated, beliefs
            self._correcting = True
        beliefs = np.zeros_like(self._noise)
        for block in np.array_split(order, _BLOCKS):
            present = self._sweeper.sweep(labels, self._sample, relabel=False)[1][self._sample]
            tilt = self._noise + _offsets(logarithm(present) + self._noise[self._sample], self._shares)
            labels, found = self._sweeper.sweep(labels, block, tilt=tilt)
            beliefs[block] = found[block]
        return labels, beliefs


def _drifted(labels: Ints, shares: Floats) -> bool:
    """Whether the labels' class shares are further from the expected ones than sampling explains."""
    error = np.sqrt(shares * (1 - shares).clip(0) / len(labels))
    found = np.bincount(labels, minlength=len(shares)) / len(labels)
    return bool((np.abs(found - shares) > _TOLERATED_DRIFT + 3 * error).any())


def _noise(like: Floats, seed: int) -> Floats:
    """Enough to split rows that are exactly alike."""
    return 1e-6 * np.random.default_rng(seed).random(like.shape)


def _offsets(scores: Floats, shares: Floats) -> Floats:
    """What to add to each class's scores so that it is the best in its share of the rows."""
    offsets = np.zeros(len(shares))
    for _ in range(4):
        for label in np.flatnonzero(shares * len(scores) >= 0.5):
            rivals = scores + offsets
            rivals[:, label] = -np.inf
            offsets[label] = np.quantile(rivals.max(axis=1) - scores[:, label], min(shares[label], 1))
    return offsets
