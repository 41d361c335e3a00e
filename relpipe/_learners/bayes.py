"""The parts of the two naive Bayes learners. Each part gives log-likelihoods, rows by classes, which add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.attributes import Nominal, class_counts, nominals
from relpipe._learners.base import Examples, Linear, logarithm


class Part(Protocol):
    def scores(self, features: Features) -> Floats: ...


@dataclass(frozen=True)
class Bayes:
    log_prior: Floats
    parts: Sequence[Part]
    neighbor_weights: Floats

    def given(self, features: Features) -> Linear:
        base = np.tile(self.log_prior, (len(features), 1))
        for part in self.parts:
            base += part.scores(features)
        return Linear(base, self.neighbor_weights)


def assemble(examples: Examples, parts: Sequence[Part]) -> Bayes:
    """Adds the prior, the single-valued categories, and the neighbors' labels, each an independent draw."""
    truth, classes = examples.truth, len(examples.classes)
    categories = [
        Categorical(nominal, smoothed(class_counts(nominal.codes(examples.features), len(nominal.values) + 1, truth)))
        for nominal in nominals(examples.features)
    ]
    neighbors = [smoothed(examples.neighbors[:, at].T @ truth) for at in range(examples.neighbors.shape[1])]
    return Bayes(logarithm(examples.prior), [*categories, *parts], np.vstack([np.zeros((0, classes)), *neighbors]))


def smoothed(counts: Floats) -> Floats:
    """log P(value | class) with Laplace's correction. A value that no example has says nothing."""
    occurs = counts.any(axis=1)
    result = np.zeros_like(counts)
    result[occurs] = np.log((counts[occurs] + 1) / (counts.sum(axis=0) + occurs.sum()))
    return result


@dataclass(frozen=True)
class Categorical:
    attribute: Nominal
    log_likelihood: Floats

    def scores(self, features: Features) -> Floats:
        return self.log_likelihood[self.attribute.codes(features)]


@dataclass(frozen=True)
class Weighted:
    """Log-likelihoods that are linear in some marks."""

    columns: Ints
    weights: Floats
    offset: Floats | float = 0.0

    def scores(self, features: Features) -> Floats:
        return np.asarray(features.indicators[:, self.columns] @ self.weights + self.offset)


@dataclass(frozen=True)
class Gaussian:
    """A number, or the average of as many independent draws as another column counts. An unknown one says nothing."""

    column: int
    draws_column: int | None
    unit: float
    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, examples: Examples, column: int, draws_column: int | None = None) -> "list[Gaussian]":
        """Empty if the number does not vary."""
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
    values = features.numbers[:, column]
    draws = ~np.isnan(values) * (1.0 if draws_column is None else features.numbers[:, draws_column])
    return np.nan_to_num(values), draws
