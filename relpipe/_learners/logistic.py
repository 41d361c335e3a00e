"""Multinomial logistic regression, the local classifier of Senliol, Aral and Cataltepe."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from relpipe._evidence import Features, Floats
from relpipe._learners.base import IMPOSSIBLE, Examples, Linear
from relpipe._learners.scaling import Scaling

_C = 3.0
_MOST_ITERATIONS = 30


@dataclass(frozen=True)
class LinearModel:
    scaling: Scaling
    intercept: Floats
    content_weights: Floats  # scaled columns by classes
    neighbor_weights: Floats

    def given(self, features: Features) -> Linear:
        return Linear(self.scaling.apply(features) @ self.content_weights + self.intercept, self.neighbor_weights)


def fit(examples: Examples, seed: int) -> LinearModel:
    scaling = Scaling.fit(examples.features, examples.labels)
    rows, relations, classes = examples.neighbors.shape
    # Like an attribute, each relation gets unit weight.
    sizes = np.sqrt(np.square(examples.neighbors).sum(axis=2).mean(axis=0))
    neighbor_scale = np.repeat(1 / np.where(sizes > 0, sizes, 1), classes)
    inputs = scaling.apply(examples.features, examples.neighbors.reshape(rows, relations * classes) * neighbor_scale)

    present, counts = np.unique(examples.labels, return_counts=True)
    weights, intercept = np.zeros((inputs.shape[1], classes)), np.full(classes, IMPOSSIBLE)
    intercept[present] = np.log(counts / rows)
    if len(present) > 1 and inputs.shape[1]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the bound on iterations is deliberate
            warnings.filterwarnings("ignore", "(?i)The number of unique classes|.*line search")
            fitted = LogisticRegression(C=_C, solver="newton-cg", max_iter=_MOST_ITERATIONS).fit(
                inputs, examples.labels
            )
        # For two classes scikit-learn gives only the second one's score.
        scored = present[len(present) - len(fitted.intercept_) :]
        intercept[present] = 0
        weights[:, scored], intercept[scored] = fitted.coef_.T, fitted.intercept_
    content = inputs.shape[1] - len(neighbor_scale)
    return LinearModel(scaling, intercept, weights[:content], weights[content:] * neighbor_scale[:, None])
