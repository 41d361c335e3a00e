"""The learner for history: extremely randomized boosted trees, averaged with a linear model of the features' quantiles.

History has hundreds of features that say much the same, and shifts with time. Both parts are smooth enough to bear
that, and they err in different ways.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import Conditional, softmax, spread_over
from relpipe._learners.ensemble.quantiles import Quantiles

if TYPE_CHECKING:
    from lightgbm import Booster

_BLOCK_ROWS = 20_000  # that are predicted at once


@dataclass(frozen=True)
class Ensemble:
    """A fitted ensemble. It has one score for a number or for two classes, and else one for each `present` class."""

    quantiles: Quantiles
    booster: Booster
    weights: Floats  # (inputs, scores), times the linear part's share
    intercept: Floats
    tree_share: float
    present: Ints  # empty for a number
    classes: int

    def given(self, features: Features) -> Conditional:
        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            if not len(rows):
                return np.zeros((0, self.classes))
            blocks = parallel.blocks(len(rows), _BLOCK_ROWS)
            return np.vstack(parallel.each(lambda block: self._predict(features.take(rows[block])), blocks))

        return conditional

    def _predict(self, features: Features) -> Floats:
        inputs = self.quantiles.inputs(features)
        trees = lightgbm_wrapper.raw_scores(self.booster, inputs)
        linear = self.quantiles.ranked(inputs) @ self.weights if self.weights.any() else 0
        return predictions_of(self.tree_share * trees + linear + self.intercept, self.present, self.classes)


def predictions_of(scores: Floats, present: Ints, classes: int) -> Floats:
    """Turn the scores of the `present` classes into the probabilities of all. A number is its own score."""
    return spread_over(softmax(of_every_class(scores)), present, classes) if len(present) else scores


def of_every_class(scores: Floats) -> Floats:
    """Give the first of two classes its score of zero."""
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])
