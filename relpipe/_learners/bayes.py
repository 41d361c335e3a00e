"""The terms of the two naive Bayes learners. Each gives log-likelihoods (rows, classes), which are summed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.attributes import Nominal, class_counts, nominals
from relpipe._learners.base import Examples, Linear, logarithm


class Part(Protocol):
    """One term of a naive Bayes model."""

    def scores(self, features: Features) -> Floats: ...


@dataclass(frozen=True)
class Bayes:
    """A fitted naive Bayes model: the log prior, a term per attribute, and log-likelihoods of neighbors' labels."""

    log_prior: Floats
    parts: Sequence[Part]
    neighbor_weights: Floats

    def given(self, features: Features) -> Linear:
        base = np.tile(self.log_prior, (len(features), 1))
        for part in self.parts:
            base += part.scores(features)
        return Linear(base, self.neighbor_weights)


def assemble(examples: Examples, parts: Sequence[Part]) -> Bayes:
    """Build a model from `parts`, the prior, the single-valued categories and the neighbors' labels.

    Each neighbor's label counts as an independent draw.
    """
    truth, classes = examples.truth, len(examples.classes)
    categories = [
        Categorical(nominal, smoothed(class_counts(nominal.codes(examples.features), len(nominal.values) + 1, truth)))
        for nominal in nominals(examples.features)
    ]
    neighbors = [smoothed(examples.neighbors[:, at].T @ truth) for at in range(examples.neighbors.shape[1])]
    return Bayes(logarithm(examples.prior), [*categories, *parts], np.vstack([np.zeros((0, classes)), *neighbors]))


def smoothed(counts: Floats) -> Floats:
    """Return log P(value | class) with Laplace's correction, and zero for a value that no example has."""
    occurs = counts.any(axis=1)
    result = np.zeros_like(counts)
    result[occurs] = np.log((counts[occurs] + 1) / (counts.sum(axis=0) + occurs.sum()))
    return result


@dataclass(frozen=True)
class Categorical:
    """The term of a single-valued categorical attribute."""

    attribute: Nominal
    log_likelihood: Floats

    def scores(self, features: Features) -> Floats:
        return self.log_likelihood[self.attribute.codes(features)]


@dataclass(frozen=True)
class Weighted:
    """A term whose log-likelihoods are linear in some indicator columns."""

    columns: Ints
    weights: Floats
    offset: Floats | float = 0.0

    def scores(self, features: Features) -> Floats:
        return np.asarray(features.indicators[:, self.columns] @ self.weights + self.offset)


@dataclass(frozen=True)
class Gaussian:
    """The term of a normally distributed number. A missing value contributes nothing.

    With `draws_column`, the number is the mean of as many independent draws as that column counts.
    """

    column: int
    draws_column: int | None
    unit: float
    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, examples: Examples, column: int, draws_column: int | None = None) -> "list[Gaussian]":
        """Fit the term and return it in a list, which is empty if the number does not vary."""
        values, draws = _observed(examples.features, column, draws_column)
        if len(np.unique(values[draws > 0])) < 2:
            return []
        unit = float(np.abs(values).max())
        values, present = values / unit, examples.truth * (draws > 0)[:, None]
        weights = present * draws[:, None]
        overall = np.average(values, weights=draws)
        means = np.where(weights.any(axis=0), values @ weights / np.maximum(weights.sum(axis=0), 1e-300), overall)
        squares = (weights * np.square(values[:, None] - means)).sum(axis=0)
        spread = float(draws @ np.square(values - overall) / present.sum())
        if draws_column is None:  # one imaginary example keeps a small or constant class from having no variance
            variances = (squares + spread) / (present.sum(axis=0) + 1)
        else:  # with one variance for all classes, the draws' count and average say all that the draws do
            variances = np.full(len(means), (squares.sum() + spread) / (present.sum() + 1))
        return [cls(column, draws_column, unit, means, variances)]

    def scores(self, features: Features) -> Floats:
        values, draws = _observed(features, self.column, self.draws_column)
        distance = np.square(np.clip(values / self.unit, -1e6, 1e6)[:, None] - self.means) / self.variances
        return np.asarray(-0.5 * (draws[:, None] * distance + (draws > 0)[:, None] * np.log(self.variances)))


def _observed(features: Features, column: int, draws_column: int | None) -> tuple[Floats, Floats]:
    """Return the column's values and the number of draws behind each, both zero where it is missing."""
    values = features.numbers[:, column]
    draws = ~np.isnan(values) * (1.0 if draws_column is None else features.numbers[:, draws_column])
    return np.nan_to_num(values), draws
