"""What every learner is: a function from rows' inputs and labels to a model of class probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints


@dataclass(frozen=True)
class Examples:
    features: Features
    labels: Ints
    classes: tuple[str, ...]  # some may have no example
    neighbors: Floats  # (rows, relations, classes): aggregates of the neighbors' labels; no relations for content only
    relation_names: tuple[str, ...] = ()
    aggregate: str = "count"

    @cached_property
    def truth(self) -> Floats:
        return np.eye(len(self.classes))[self.labels]

    @cached_property
    def prior(self) -> Floats:
        return np.asarray(self.truth.mean(axis=0))

    def neighbor_names(self, aggregate: str) -> list[str]:
        """In the order of the flattened `neighbors`."""
        return [f"{aggregate}({relation} = '{label}')" for relation in self.relation_names for label in self.classes]


@dataclass(frozen=True)
class Linear:
    """Class scores `base + neighbors @ weights`, whose softmax is the probability. Sweeps over it are compiled."""

    base: Floats
    weights: Floats

    def __call__(self, rows: Ints, neighbors: Floats) -> Floats:
        return softmax(self.base[rows] + flattened(neighbors) @ self.weights)


# The probabilities of some of the rows that a model was given, from the aggregates of their neighbors.
Conditional = Callable[[Ints, Floats], Floats]


class Classifier(Protocol):
    def given(self, features: Features) -> Conditional: ...


Learner = Callable[[Examples, int], Classifier]  # the second argument is the seed

IMPOSSIBLE = -700.0  # a score whose exponential is still above zero
PRIOR_WEIGHT = 0.9  # in examples: less than one, so that the prior decides ties and empty cells and nothing else


@dataclass(frozen=True)
class Prior:
    """The model of a learner that had nothing to learn from."""

    shares: Floats

    def given(self, features: Features) -> Conditional:
        return lambda rows, neighbors: np.tile(self.shares, (len(rows), 1))


def describe(fitted: object) -> list[str]:
    """A model or a fitted method in words, such as a tree's rules, if it has any."""
    return list(getattr(fitted, "describe", list)())


def flattened(neighbors: Floats) -> Floats:
    """A column for each relation and class."""
    rows, relations, classes = neighbors.shape
    return neighbors.reshape(rows, relations * classes)


def class_shares(neighbors: Floats) -> Floats:
    """Each relation's aggregates over their sum, or zeros where there is no neighbor."""
    whole = neighbors.sum(axis=2, keepdims=True)
    return neighbors / np.where(whole > 0, whole, 1)


def normalized(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def with_prior(counts: Floats, prior: Floats) -> Floats:
    return normalized(counts + PRIOR_WEIGHT * prior)


def spread_over(probabilities: Floats, present: Ints, classes: int) -> Floats:
    """With a column of zeros for each class that had no example."""
    result = np.zeros((len(probabilities), classes))
    result[:, present] = probabilities
    return normalized(result)


def softmax(scores: Floats) -> Floats:
    return normalized(np.exp(scores - scores.max(axis=1, keepdims=True)))


def logarithm(beliefs: Floats) -> Floats:
    return np.log(np.maximum(beliefs, np.exp(IMPOSSIBLE)))


def column_support(matrix: sparse.csr_array) -> Ints:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def no_neighbors(rows: int, classes: int) -> Floats:
    return np.zeros((rows, 0, classes))
