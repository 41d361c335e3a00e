"""Content as a matrix that can be averaged over neighbors. It is made without labels, so it serves every fold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Feature, Features, Floats, Ints, Mask
from relpipe._learners.base import column_support
from relpipe._learners.scaling import PATH_VARIANCE, arcsinh_scale, group_numbers, log_counts, robust_range

Matrix: TypeAlias = Floats | sparse.csr_array

_MEASURED_ROWS = 50_000  # on which the numbers' scales are measured, at most
_BLOCK_ROWS = 20_000  # that one thread scales at once
_LEAST_VARIANCE = 1e-12  # of a number, so that it can be divided by
_CYCLE_VARIANCE = 0.01  # of the number of a day in its cycle. Trees read it at any scale, and a line seldom follows it
_HEAVIEST_BAG = 30.0  # in attributes: the most that a bag of tokens weighs
_FEW_INDICATORS = 64  # up to which the matrix is dense, however sparse they are
_MOST_CATEGORIES = 30  # of an attribute of which a row has several. Past them they are tokens
_LONGEST_SHORT_VECTOR = 30  # numbers. A longer vector gets base models of its own
_LEAST_PLAIN_SUPPORT = 0.01  # the share of the rows that must have an indicator for boosters to read it


@dataclass(frozen=True, eq=False)
class ContentScaling:
    """Scales features into the content matrix, which has the numbers and then the indicators.

    Numbers are arcsinh-scaled and standardized. Each attribute's indicators are weighted by tf-idf and get unit length.
    A bag of tokens then weighs as much as its tokens would as separate attributes, up to a limit.
    """

    numbers: Ints  # the columns that it reads of the features' numbers
    center: Floats
    spread: Floats
    offset: Floats
    indicators: Ints  # and of their indicators
    rarity: Floats
    attribute: Ints  # of each indicator
    scale: Floats  # of the numbers, then of the indicators
    typical: Floats  # the mean of each of the matrix's columns
    plain: Ints  # the matrix's columns that are not tokens, the row's own first

    @classmethod
    def of(cls, features: Features, *, with_history: bool) -> ContentScaling:
        """Return the scaling fitted to these features but for their long vectors, cached on them."""
        left_out = [column for columns in _long_vectors(features) for column in columns]
        if not with_history:
            left_out += [column for column, it in enumerate(features.number_names) if it.aggregate == "history"]
        numbers = np.delete(np.arange(len(features.number_names)), left_out)
        indicators = np.flatnonzero(column_support(features.indicators) > 1)
        return features.cached(("scaling", with_history), lambda: _fit(features, numbers, indicators))

    @classmethod
    def of_vectors(cls, features: Features) -> tuple[ContentScaling, ...]:
        """Return a scaling for each long vector. Each gets base models of its own, so that it cannot drown the rest."""

        def fit_all() -> tuple[ContentScaling, ...]:
            no_indicators = np.zeros(0, np.intp)
            scalings = [_fit(features, np.array(columns), no_indicators) for columns in _long_vectors(features)]
            return tuple(scaling for scaling in scalings if len(scaling.numbers))

        return features.cached("vectors", fit_all)

    def matrix(self, features: Features) -> Matrix:
        """Return the scaled features (rows, columns) in single precision, cached on them."""
        return features.cached(self, lambda: self._joined(features))

    def _joined(self, features: Features) -> Matrix:
        numbers = self._scaled_numbers(features)
        if not len(self.indicators):
            return numbers
        indicators = self._scaled_indicators(features)
        if len(self.indicators) <= _FEW_INDICATORS:
            return np.hstack([numbers, indicators.toarray()])
        return sparse.hstack([sparse.csr_array(numbers), indicators], format="csr")

    def _scaled_numbers(self, features: Features) -> Floats:
        numbers = np.empty((len(features), len(self.numbers)), np.float32)

        def fill(rows: slice) -> None:
            compressed = arcsinh_scale(features.numbers[rows][:, self.numbers], self.center, self.spread)
            numbers[rows] = (compressed - self.offset) * self.scale[: len(self.numbers)]

        parallel.each(fill, parallel.blocks(len(features), _BLOCK_ROWS))
        return numbers

    def _scaled_indicators(self, features: Features) -> sparse.csr_array:
        """Weight the indicators by tf-idf, and give each bag its length. A bag is one attribute of one row."""
        indicators = log_counts(features.indicators[:, self.indicators])
        column_of_cell = indicators.indices
        row_of_cell = np.repeat(np.arange(len(features)), np.diff(indicators.indptr))
        indicators.data *= self.rarity[column_of_cell]
        bag_codes = row_of_cell * len(self.indicators) + self.attribute[column_of_cell]
        _, bag_of_cell = np.unique(bag_codes, return_inverse=True)
        bag_lengths = np.sqrt(np.bincount(bag_of_cell, np.square(indicators.data)))
        indicators.data *= self.scale[len(self.numbers) + column_of_cell] / bag_lengths[bag_of_cell]
        return indicators.astype(np.float32)


def dense(matrix: Matrix) -> Floats:
    """Return the matrix as a dense array."""
    return matrix.toarray() if isinstance(matrix, sparse.csr_array) else matrix


class _Indicators(NamedTuple):
    """What the scaling knows of some indicators. Each field has an entry for every one."""

    names: list[Feature]
    attribute: Ints
    rarity: Floats  # the inverse document frequency
    bag_weight: Floats  # how many attributes its own attribute weighs
    is_plain: Mask  # whether it is a common category, and no token

    @classmethod
    def of(cls, features: Features, columns: Ints) -> _Indicators:
        row_count = len(features)
        names = [features.indicator_names[column] for column in columns]
        attribute = group_numbers([feature.attribute for feature in names])
        support = column_support(features.indicators)[columns]
        rarity = 1 + np.log((1 + row_count) / (1 + support))
        tokens_per_row = np.bincount(attribute, support) / row_count
        bag_weight = np.clip(tokens_per_row, 1, _HEAVIEST_BAG)[attribute]
        is_category = (_group_sizes(attribute) <= _MOST_CATEGORIES) | (bag_weight == 1)
        is_common = support >= _LEAST_PLAIN_SUPPORT * row_count
        return cls(names, attribute, rarity, bag_weight, is_category & is_common)


def _fit(features: Features, numbers: Ints, indicators: Ints) -> ContentScaling:
    """Fit the scaling of some indicators, and of those of some numbers that vary."""
    measured_rows = np.sort(np.random.default_rng(0).permutation(len(features))[:_MEASURED_ROWS])
    sample = features.numbers[np.ix_(measured_rows, numbers)]
    varying, center, spread = robust_range(sample)
    numbers = numbers[varying]
    compressed = arcsinh_scale(sample[:, varying], center, spread)
    number_names = [features.number_names[column] for column in numbers]
    measured = _Indicators.of(features, indicators)
    names = [*number_names, *measured.names]
    scaling = ContentScaling(
        numbers,
        center,
        spread,
        offset=compressed.mean(axis=0),
        indicators=indicators,
        rarity=measured.rarity,
        attribute=measured.attribute,
        scale=_scales(number_names, compressed.var(axis=0), measured),
        typical=np.zeros(len(names), np.float32),  # which is right for the numbers, since they are centered
        plain=_own_first(names, np.concatenate([np.ones(len(numbers), bool), measured.is_plain])),
    )
    if len(indicators):
        scaling.typical[len(numbers) :] = scaling.matrix(features)[:, len(numbers) :].mean(axis=0, dtype=np.float64)
    return scaling


def _scales(number_names: Sequence[Feature], variances: Floats, indicators: _Indicators) -> Floats:
    """Return each column's factor. The numbers of one attribute, such as its mean and sum, share a variance of 1."""
    number_shares = 1 / _group_sizes(group_numbers([feature.attribute for feature in number_names]))
    number_shares = number_shares * np.array([_CYCLE_VARIANCE if it.is_of_calendar else 1 for it in number_names])
    squared_scales = np.concatenate([number_shares / np.maximum(variances, _LEAST_VARIANCE), indicators.bag_weight])
    crowding = _crowding(
        [*number_names, *indicators.names],
        weights=np.concatenate([np.ones(len(number_names)), indicators.bag_weight]),
        shares=np.concatenate([number_shares, 1 / _group_sizes(indicators.attribute)]),
    )
    return np.asarray(np.sqrt(squared_scales / crowding))


def _group_sizes(groups: Ints) -> Ints:
    """Return for each member the size of its group."""
    return np.bincount(groups)[groups]


def _crowding(names: Sequence[Feature], weights: Floats, shares: Floats) -> Floats:
    """Return for each column by how many times its path weighs too much. The row's own columns never do.

    Each column has the weight of its attribute, and its share of that attribute.
    """
    paths = group_numbers([feature.path for feature in names])
    heaviest_attribute = np.zeros(len(names))
    np.maximum.at(heaviest_attribute, paths, weights)
    path_weights = np.bincount(paths, weights * shares)[paths]
    allowed = np.maximum(heaviest_attribute[paths], PATH_VARIANCE)
    return np.where(_are_own(names), 1, np.maximum(path_weights / allowed, 1))


def _own_first(names: Sequence[Feature], is_wanted: Mask) -> Ints:
    """Return the wanted columns, with those of the row's own table first."""
    is_own = _are_own(names)
    return np.concatenate([np.flatnonzero(is_wanted & is_own), np.flatnonzero(is_wanted & ~is_own)])


def _are_own(names: Sequence[Feature]) -> Mask:
    return np.array([feature.own for feature in names], dtype=bool)


def _long_vectors(features: Features) -> list[list[int]]:
    """Return the columns of each long vector."""
    columns_by_vector = defaultdict(list)
    for column, feature in enumerate(features.number_names):
        if feature.aggregate == "component":
            columns_by_vector[feature.attribute].append(column)
    return [columns for columns in columns_by_vector.values() if len(columns) > _LONGEST_SHORT_VECTOR]
