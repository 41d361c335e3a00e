"""What differs between a stack of classes and one of numbers: its blend, its loss, and what its scores stand for."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import special

from relpipe._core.evidence import Evidence, Floats, Values
from relpipe._learners.base import softmax
from relpipe._methods.stacked import blending, numbers
from relpipe._methods.stacked.views import Beliefs, Labels, View, total

_DOUBT = 0.01  # of the prior, added to a learner's probabilities before their logarithm is taken


class Objective(Protocol):
    """The parts of stacking that depend on the type of the target. Scores are what views add up to."""

    def scores(self, predictions: Floats, prior: Floats) -> Floats:
        """Turn a learner's predictions into scores."""

    def predictions(self, scores: Floats) -> Floats:
        """Turn the scores of some rows into predictions."""

    def beliefs(self, scores: Floats) -> Floats:
        """Do the same in place, for all rows and folds."""

    def losses(self, scores: Floats, truth: Values) -> Floats:
        """Return each row's loss."""

    def loss_of_prior(self, evidence: Evidence) -> float:
        """Return the loss of knowing nothing, against which gains are measured."""

    def size(self, scores: Floats) -> float:
        """Return how much a view's scores typically vary."""

    def label_views(self, every: Sequence[int], followed: Sequence[int], undirected: Sequence[int]) -> list[View]:
        """Return the views of labels along all relations in use, those that are followed, and the direct paths."""

    def blend(
        self,
        views: Sequence[Floats],
        sizes: Sequence[float],
        near: Sequence[int],
        truth: Values,
        prior: Floats,
        counts: Floats,
    ) -> blending.Blend:
        """Fit a blend. The views that are `near` are of the neighbors' labels, which may tell the opposite too."""


class _Classes:
    blend, size = staticmethod(blending.fit), staticmethod(blending.size)

    def scores(self, predictions: Floats, prior: Floats) -> Floats:
        return np.log((predictions + _DOUBT * prior + 1e-12) / (prior + 1e-12)).astype(np.float32)

    def predictions(self, scores: Floats) -> Floats:
        return softmax(scores.astype(np.float64))

    def beliefs(self, scores: Floats) -> Floats:
        scores -= total(scores) / scores.shape[-1]
        np.exp(np.clip(scores, -60, 60, out=scores), out=scores)
        scores /= total(scores)
        return scores

    def losses(self, scores: Floats, truth: Values) -> Floats:
        return np.asarray(-special.log_softmax(scores.astype(np.float64), axis=1)[np.arange(len(truth)), truth])

    def loss_of_prior(self, evidence: Evidence) -> float:
        return float(special.entr(evidence.prior).sum())

    def label_views(self, every: Sequence[int], followed: Sequence[int], undirected: Sequence[int]) -> list[View]:
        return [
            *(Labels(at, "near") for at in every),
            *(view for at in undirected for view in (Labels(at, "far"), Beliefs(at, "around"))),
        ]


class _Numbers:
    blend = staticmethod(numbers.fit_blend)

    def scores(self, predictions: Floats, prior: Floats) -> Floats:
        return (predictions - prior).astype(np.float32)

    def predictions(self, scores: Floats) -> Floats:
        return scores.astype(np.float64)

    def beliefs(self, scores: Floats) -> Floats:
        return scores

    def losses(self, scores: Floats, truth: Values) -> Floats:
        return np.asarray(np.square(scores[:, 0] - truth))

    def loss_of_prior(self, evidence: Evidence) -> float:
        return float(evidence.truth[evidence.known].var())

    def size(self, scores: Floats) -> float:
        return float(scores[:: len(scores) // 5000 + 1].astype(np.float64).std())

    def label_views(self, every: Sequence[int], followed: Sequence[int], undirected: Sequence[int]) -> list[View]:
        return [*numbers.label_views(every, followed, undirected)]


def objective_for(prior: Floats) -> Objective:
    """Return the objective of a stack with this prior: the shares of two or more classes, or the mean of a number."""
    return _Numbers() if len(prior) == 1 else _Classes()
