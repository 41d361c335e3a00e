"""The scaled inputs and the fitted model that the linear learners share."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats
from relpipe._learners.base import Examples, Linear, flattened
from relpipe._learners.scaling import Scaling


@dataclass(frozen=True)
class Inputs:
    """The scaling of a design matrix: content, followed by neighbor aggregates.

    Like an attribute, each relation is scaled to unit weight.
    """

    scaling: Scaling
    neighbor_scale: Floats

    @classmethod
    def fit(cls, examples: Examples) -> "Inputs":
        """Learn the scales from the training examples."""
        sizes = np.sqrt(np.square(examples.neighbors).sum(axis=2).mean(axis=0))
        scale = np.repeat(1 / np.where(sizes > 0, sizes, 1), len(examples.classes))
        return cls(Scaling.fit(examples.features, examples.labels), scale)

    def matrix(self, features: Features, neighbors: Floats) -> sparse.csr_array | Floats:
        return self.scaling.apply(features, flattened(neighbors) * self.neighbor_scale)


@dataclass(frozen=True)
class LinearModel:
    """A fitted linear classifier whose scores go through a softmax."""

    inputs: Inputs
    weights: Floats  # (input columns, classes)
    intercept: Floats

    def given(self, features: Features) -> Linear:
        content = len(self.weights) - len(self.inputs.neighbor_scale)
        base = self.inputs.scaling.apply(features) @ self.weights[:content] + self.intercept
        return Linear(base, self.weights[content:] * self.inputs.neighbor_scale[:, None])
