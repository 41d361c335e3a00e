"""Keep guessed labels at the class shares that the probabilities imply.

When evidence is weak, the likeliest class of almost every row is the largest one. Passed on to neighbors, those guesses
look like strong evidence for it. These functions step in only when that happens.
"""

import numpy as np

from relpipe._core.evidence import Floats, Ints
from relpipe._learners.base import logarithm, softmax
from relpipe._methods.sweeper import Sweeper

_TOLERATED_DRIFT = 0.03
_BLOCKS = 12  # a twelfth of the rows cannot tip all rows into one class before the next correction
_SAMPLE = 2000


def balanced_labels(beliefs: Floats, seed: int, shares: Floats | None = None) -> Ints:
    """Return each row's likeliest class, shifting the scores first if the labels would drift from `shares`.

    By default the shares are the mean of the beliefs.
    """
    labels, shares = beliefs.argmax(axis=1), beliefs.mean(axis=0) if shares is None else shares
    if drifted(labels, shares):
        scores = logarithm(beliefs) + _noise(beliefs, seed)
        labels = (scores + offsets_for(scores, shares)).argmax(axis=1)
    return np.asarray(labels)


class BalancedSweeper:
    """Runs plain sweeps until one drifts from the class shares of the first beliefs.

    That sweep is redone in blocks with the drift corrected between them, and all later ones run that way too.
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
            if not drifted(updated, self._shares):
                return updated, beliefs
            self._correcting = True
        beliefs = np.zeros_like(self._noise)
        for block in np.array_split(order, _BLOCKS):
            present = self._sweeper.sweep(labels, self._sample, relabel=False)[1][self._sample]
            tilt = self._noise + offsets_for(logarithm(present) + self._noise[self._sample], self._shares)
            labels, found = self._sweeper.sweep(labels, block, tilt=tilt)
            beliefs[block] = found[block]
        return labels, beliefs


class BalancedSampler:
    """Runs plain Gibbs sweeps until the draws drift from the class shares that an anchor allows.

    From then on, each sweep is biased by what would have given the previous sweep those shares.
    """

    def __init__(self, sweeper: Sweeper, anchor: "Anchor") -> None:
        self._sweeper, self._anchor = sweeper, anchor
        self._latest: Floats | None = None

    def sweep(self, labels: Ints, order: Ints, *, draws: Floats) -> tuple[Ints, Floats]:
        if self._latest is not None:
            self._anchor.follow(self._latest)
        tilt = None if self._anchor.bias is None else np.tile(self._anchor.bias, (len(labels), 1))
        labels, self._latest = self._sweeper.sweep(labels, order, draws=draws, tilt=tilt)
        return labels, self._latest


class Anchor:
    """Turns scores into beliefs, adding a class bias once their mean drifts from that of the first beliefs.

    Any shares between those and the `tolerated` ones count as no drift.
    """

    def __init__(self, first_beliefs: Floats, tolerated: Floats | None = None) -> None:
        shares = first_beliefs.mean(axis=0)
        self._bounds = np.sort([shares, shares if tolerated is None else tolerated], axis=0)
        self.bias: Floats | None = None

    def beliefs(self, scores: Floats) -> Floats:
        beliefs = softmax(scores)
        self.follow(beliefs)
        return beliefs if self.bias is None else softmax(scores + self.bias)

    def has_drifted(self, beliefs: Floats) -> bool:
        """Return whether the mean of these beliefs is further from the shares allowed than sampling explains."""
        shares = beliefs.mean(axis=0)
        return _differ(shares, shares.clip(*self._bounds), len(beliefs))

    def follow(self, beliefs: Floats) -> None:
        """Update the bias so that it would bring the mean of these beliefs back to the nearest shares allowed."""
        found = np.ones(len(beliefs)) @ beliefs / len(beliefs)
        shares = found.clip(*self._bounds)
        if self.bias is not None or _differ(found, shares, len(beliefs)):
            self.bias = bias_for(beliefs, shares / shares.sum(), self.bias)


def bias_for(beliefs: Floats, shares: Floats, near: Floats | None = None) -> Floats:
    """Return what to add to each class's log-probability for the beliefs to have these mean shares."""
    odds = np.ones(len(shares)) if near is None else np.exp(near)
    for _ in range(10):
        found = odds * ((1 / (beliefs @ odds)) @ beliefs) / len(beliefs)
        odds *= (shares + 1e-9) / (found + 1e-9)
        odds = np.maximum(odds / odds.max(), 1e-30)
        if np.abs(found - shares).max() < 1e-7:
            break
    return np.log(odds)


def collapsed(beliefs: Floats, prior: Floats) -> bool:
    """Return whether one class has taken most of the share that the others have among the known rows."""
    shares = beliefs.mean(axis=0)
    return bool((1 - shares < (1 - prior) / 3).any()) and _differ(shares, prior, len(beliefs))


def drifted(labels: Ints, shares: Floats) -> bool:
    """Return whether the labels' class shares differ from `shares` by more than sampling explains."""
    return _differ(np.bincount(labels, minlength=len(shares)) / len(labels), shares, len(labels))


def _differ(found: Floats, shares: Floats, rows: int) -> bool:
    """Return whether class shares are further from the expected ones than sampling explains."""
    error = np.sqrt(shares * (1 - shares).clip(0) / rows)
    return bool((np.abs(found - shares) > _TOLERATED_DRIFT + 3 * error).any())


def _noise(like: Floats, seed: int) -> Floats:
    """Return noise just large enough to break ties between identical rows."""
    return 1e-6 * np.random.default_rng(seed).random(like.shape)


def offsets_for(scores: Floats, shares: Floats) -> Floats:
    """Return an offset for each class's scores that makes it the best class in its share of the rows."""
    offsets = np.zeros(len(shares))
    for _ in range(4):
        for label in np.flatnonzero(shares * len(scores) >= 0.5):
            rivals = scores + offsets
            rivals[:, label] = -np.inf
            offsets[label] = np.quantile(rivals.max(axis=1) - scores[:, label], min(shares[label], 1))
    return offsets
