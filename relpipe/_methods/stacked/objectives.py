"""What differs between a stack of classes and one of numbers: its blend, its loss, and what its scores stand for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import special

from relpipe._core.evidence import Evidence, Floats, Mask, Objective, Values
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import rowwise
from relpipe._learners.base import softmax
from relpipe._methods.stacked import blending
from relpipe._methods.stacked.blending import LEAST_SHARE, SCORE_LIMIT, Blend, BlendInput

_DOUBT = 0.01  # of the prior, added to a learner's probabilities before their logarithm is taken
_MOST_LINKS_FOR_NUMBERS = 10_000_000  # which bounds the time, since a number is hardly ever solved early


class StackObjective(ABC):
    """The parts of stacking that depend on what is learned. Scores are what the base models add up to."""

    most_links: float  # past which only the cheap base models are tried

    @abstractmethod
    def visible_outputs(self, evidence: Evidence, visible: Mask) -> Floats:
        """Return the labels of all rows as (rows, folds, outputs), with zeros where they are not visible."""

    @abstractmethod
    def scores_of_prior(self, prior: Floats) -> Floats:
        """Return the scores that predict the prior."""

    @abstractmethod
    def scores(self, predictions: Floats, prior: Floats) -> Floats:
        """Turn a learner's predictions into what they add to the scores of the prior."""

    @abstractmethod
    def predictions(self, scores: Floats) -> Floats:
        """Turn the scores of some rows into predictions."""

    @abstractmethod
    def beliefs(self, scores: Floats) -> Floats:
        """Turn the scores of all rows and folds into predictions, in place and in single precision."""

    @abstractmethod
    def losses(self, scores: Floats, truth: Values) -> Floats:
        """Return each row's loss."""

    @abstractmethod
    def loss_of_prior(self, evidence: Evidence) -> float:
        """Return the loss of knowing nothing, against which gains are measured."""

    @abstractmethod
    def size(self, scores: Floats) -> float:
        """Return how much a base model's scores typically vary."""

    @abstractmethod
    def fit_blend(self, inputs: Sequence[BlendInput], truth: Values, prior: Floats, row_weights: Floats) -> Blend:
        """Fit a blend to some held-out rows."""


class _Classes(StackObjective):
    """Scores are logarithms of probabilities, but for a constant in each row."""

    most_links = math.inf

    def visible_outputs(self, evidence: Evidence, visible: Mask) -> Floats:
        one_hot = population_of(evidence).labels[:, None, None] == np.arange(len(evidence.classes))
        outputs: Floats = (one_hot & visible).astype(np.float32)
        return outputs

    def scores_of_prior(self, prior: Floats) -> Floats:
        return np.asarray(np.log(prior + LEAST_SHARE))

    def scores(self, predictions: Floats, prior: Floats) -> Floats:
        return np.log((predictions + _DOUBT * prior + LEAST_SHARE) / (prior + LEAST_SHARE)).astype(np.float32)

    def predictions(self, scores: Floats) -> Floats:
        return softmax(scores.astype(np.float64))

    def beliefs(self, scores: Floats) -> Floats:
        scores -= sum_over_classes(scores) / scores.shape[-1]
        np.clip(scores, -SCORE_LIMIT, SCORE_LIMIT, out=scores)
        np.exp(scores, out=scores)
        scores /= sum_over_classes(scores)
        return scores

    def losses(self, scores: Floats, truth: Values) -> Floats:
        log_probabilities = special.log_softmax(scores.astype(np.float64), axis=1)
        return np.asarray(-log_probabilities[np.arange(len(truth)), truth])

    def loss_of_prior(self, evidence: Evidence) -> float:
        return float(special.entr(evidence.prior).sum())

    def size(self, scores: Floats) -> float:
        variance_across_classes = scores.astype(np.float64).var(axis=-1)
        return float(np.sqrt(variance_across_classes.mean()))

    def fit_blend(self, inputs: Sequence[BlendInput], truth: Values, prior: Floats, row_weights: Floats) -> Blend:
        return blending.fit_logistic(inputs, truth, prior, row_weights)


class _Numbers(StackObjective):
    """There is one score, which is the number itself."""

    most_links = _MOST_LINKS_FOR_NUMBERS

    def visible_outputs(self, evidence: Evidence, visible: Mask) -> Floats:
        values = population_of(evidence).values.astype(np.float32)[:, None, None]
        return rowwise(np.where, visible, values, np.float32(0))

    def scores_of_prior(self, prior: Floats) -> Floats:
        return prior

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
        return float(scores.astype(np.float64).std())

    def fit_blend(self, inputs: Sequence[BlendInput], truth: Values, prior: Floats, row_weights: Floats) -> Blend:
        return blending.fit_least_squares(inputs, truth, prior, row_weights)


_OBJECTIVES: dict[Objective, StackObjective] = {"classes": _Classes(), "numbers": _Numbers()}


def objective_of(evidence: Evidence) -> StackObjective:
    """Return the objective of a stack on this evidence."""
    return _OBJECTIVES[evidence.target.objective]


def sum_over_classes(values: Floats) -> Floats:
    """Sum over the last axis, and keep it. On so short an axis a product is many times quicker than `sum`."""
    ones = np.ones(values.shape[-1], values.dtype)

    def of_block(block: Floats) -> Floats:
        return np.asarray(block.reshape(-1, len(ones)) @ ones).reshape(*block.shape[:-1], 1)

    return rowwise(of_block, values)
