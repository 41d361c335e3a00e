"""Content as a matrix that can be averaged over neighbors. It is made without labels, so it serves every fold."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.base import column_support
from relpipe._learners.scaling import PATH_VARIANCE, arcsinh_scale, group_numbers, log_counts, robust_range

Matrix: TypeAlias = Floats | sparse.csr_array

_SAMPLE = 50_000  # rows, on which numbers are measured
_BLOCK = 20_000
_HEAVIEST_BAG = 30.0
_NARROW = 64  # columns, up to which the matrix is dense however sparse its indicators
_LONGEST_CODE = 30  # values of an attribute, past which they are tokens. A vector of more numbers is long
_PLAIN_SUPPORT = 0.01


@dataclass(frozen=True, eq=False)
class ContentScaling:
    """Scales features into the content matrix.

    Numbers are arcsinh-scaled and standardized. Each attribute's indicators are weighted by tf-idf and get unit length.
    A bag of tokens then weighs as much as its tokens would as separate attributes, up to a limit.
    """

    numbers: Ints
    center: Floats
    spread: Floats
    offset: Floats
    indicators: Ints
    rarity: Floats
    attribute: Ints  # of each indicator
    scale: Floats  # of the numbers, then of the indicators
    typical: Floats  # the mean of each of the matrix's columns
    plain: Ints  # the matrix's columns that are not tokens, the row's own first

    @classmethod
    def of(cls, features: Features) -> "ContentScaling":
        """Return the scaling fitted to these features but for their long vectors, cached on them."""
        apart = [at for columns in _long_vectors(features) for at in columns]
        others = np.delete(np.arange(len(features.number_names)), apart)
        return features.cached("recipe", lambda: cls._fit(features, others, with_indicators=True))

    @classmethod
    def of_vectors(cls, features: Features) -> tuple["ContentScaling", ...]:
        """Return a scaling for each long vector. Each gets views of its own, so that it cannot drown the rest."""
        fitted = (cls._fit(features, np.array(it), with_indicators=False) for it in _long_vectors(features))
        return features.cached("vectors", lambda: tuple(it for it in fitted if len(it.numbers)))

    @classmethod
    def _fit(cls, features: Features, columns: Ints, *, with_indicators: bool) -> "ContentScaling":
        rows = len(features)
        sample = features.numbers[np.ix_(np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE]), columns)]
        varying, center, spread = robust_range(sample)
        numbers, scaled = columns[varying], arcsinh_scale(sample[:, varying], center, spread)
        support = column_support(features.indicators)
        indicators = np.flatnonzero((support > 1) & with_indicators)
        support = support[indicators]

        names = [*(features.number_names[at] for at in numbers), *(features.indicator_names[at] for at in indicators)]
        of_number = group_numbers([feature.attribute for feature in names[: len(numbers)]])
        of_indicator = group_numbers([feature.attribute for feature in names[len(numbers) :]])
        bag = np.clip(np.bincount(of_indicator, support) / rows, 1, _HEAVIEST_BAG)[of_indicator]
        own = np.array([feature.own for feature in names], dtype=bool)
        # A path's weight is that of its attributes; the row's own numbers are never too many.
        weight = np.concatenate([np.ones(len(numbers)), bag])
        share = np.concatenate([1 / np.bincount(group)[group] for group in (of_number, of_indicator)])
        path = group_numbers([feature.path for feature in names])
        heaviest = np.zeros(len(names))
        np.maximum.at(heaviest, path, weight)
        crowding = np.bincount(path, weight * share)[path] / np.maximum(heaviest[path], PATH_VARIANCE)
        variance = np.concatenate([share[: len(numbers)] / np.maximum(scaled.var(axis=0), 1e-12), bag])
        scale = np.sqrt(variance / np.where(own, 1, np.maximum(crowding, 1)))

        coded = (np.bincount(of_indicator)[of_indicator] <= _LONGEST_CODE) | (bag == 1)
        common = support >= _PLAIN_SUPPORT * rows
        plain = np.flatnonzero(np.concatenate([np.ones(len(numbers), bool), coded & common]))
        rarity = 1 + np.log((1 + rows) / (1 + support))
        plain = plain[np.argsort(~own[plain], kind="stable")]
        offset, typical = scaled.mean(axis=0), np.zeros(len(names), np.float32)
        recipe = cls(numbers, center, spread, offset, indicators, rarity, of_indicator, scale, typical, plain)
        if len(indicators):
            typical[len(numbers) :] = recipe.matrix(features)[:, len(numbers) :].mean(axis=0, dtype=np.float64)
        return recipe

    def matrix(self, features: Features) -> Matrix:
        """Return the scaled features (rows, columns) in single precision, cached on them."""
        return features.cached(self, lambda: self._apply(features))

    def _apply(self, features: Features) -> Matrix:
        split = len(self.numbers)
        numbers = np.empty((len(features), split), np.float32)

        def fill(rows: slice) -> None:
            scaled = arcsinh_scale(features.numbers[rows][:, self.numbers], self.center, self.spread)
            numbers[rows] = (scaled - self.offset) * self.scale[:split]

        parallel.each(fill, parallel.blocks(len(features), _BLOCK))
        if not len(self.indicators):
            return numbers
        indicators = log_counts(features.indicators[:, self.indicators])
        indicators.data *= self.rarity[indicators.indices]
        row = np.repeat(np.arange(len(features)), np.diff(indicators.indptr))
        bag = np.unique(row * len(self.indicators) + self.attribute[indicators.indices], return_inverse=True)[1]
        lengths = np.sqrt(np.bincount(bag, np.square(indicators.data)))
        indicators.data *= self.scale[split + indicators.indices] / lengths[bag]
        indicators = indicators.astype(np.float32)
        if len(self.indicators) <= _NARROW:
            return np.hstack([numbers, indicators.toarray()])
        return sparse.hstack([sparse.csr_array(numbers), indicators], format="csr")


def _long_vectors(features: Features) -> list[list[int]]:
    """Return the columns of each long vector."""
    found = defaultdict(list)
    for at, feature in enumerate(features.number_names):
        if feature.aggregate == "component":
            found[feature.attribute].append(at)
    return [columns for columns in found.values() if len(columns) > _LONGEST_CODE]


def dense(matrix: Matrix) -> Floats:
    """Return the matrix as a dense array."""
    return matrix.toarray() if isinstance(matrix, sparse.csr_array) else matrix
