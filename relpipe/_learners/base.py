"""What every learner is: a function from rows' inputs and labels to a model of class probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from relpipe._evidence import Features, Floats, Ints


@dataclass(frozen=True)
class Examples:
    features: Features
    labels: Ints
    classes: tuple[str, ...]  # some may have no example
    neighbors: (
        Floats  # rows by relations by classes: an aggregate of the neighbors' labels; no relation for content only
    )
    neighbor_names: tuple[str, ...] = ()  # such as count(cites)


@dataclass(frozen=True)
class Linear:
    """Class scores `base + neighbors @ weights`, whose softmax is the probability. Sweeps over it are compiled."""

    base: Floats
    weights: Floats

    def __call__(self, rows: Ints, neighbors: Floats) -> Floats:
        return softmax(self.base[rows] + neighbors.reshape(len(rows), len(self.weights)) @ self.weights)


# The probabilities of some of the rows that a model was given, from the aggregates of their neighbors.
Conditional = Callable[[Ints, Floats], Floats]


class Model(Protocol):
    def given(self, features: Features) -> Conditional: ...


Learner = Callable[[Examples, int], Model]  # the second argument is the seed

IMPOSSIBLE = -700.0  # a score whose exponential is still above zero


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def logarithm(beliefs: Floats) -> Floats:
    return np.log(np.maximum(beliefs, np.exp(IMPOSSIBLE)))


def no_neighbors(rows: int, classes: int) -> Floats:
    return np.zeros((rows, 0, classes))
