"""The inputs of the learner for history, as they are and as quantiles."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.base import column_support

KNOT_ROWS = 5000  # on which quantiles and bins are measured
MOST_INDICATORS = 200  # since the inputs are dense

_KNOTS = 17  # quantiles of each input, between which its rank is interpolated
_LEAST_SUPPORT = 0.005  # the share of the examples that must have an indicator
_LARGEST_SINGLE = 1e38  # about the largest number of single precision
_RANK_LIMIT = 3**0.5  # values that are spread evenly this far to both sides of 0 have a variance of 1
_CACHED_ROWS = 256  # that are turned from rows into columns at once
_BLOCK_COLUMNS = 64  # that one thread takes at once


@dataclass(frozen=True)
class Quantiles:
    """The inputs of both parts: all numbers and the common indicators, and each one's quantile among the examples."""

    indicators: Ints
    knots: Floats  # (inputs, levels): the values at evenly spaced quantiles
    ranges: Floats  # (4, inputs or none): for a number, each input's lowest, highest and mean value, and its spread

    @classmethod
    def of(cls, features: Features) -> Quantiles:
        """Pick the common indicators, and measure the quantiles of all inputs on a sample of the rows."""
        support = column_support(features.indicators)
        commonest = np.argsort(-support, kind="stable")[:MOST_INDICATORS]
        indicators = np.sort(commonest[support[commonest] >= max(_LEAST_SUPPORT * len(features), 2)])
        sample = np.random.default_rng(0).permutation(len(features))[:KNOT_ROWS]
        ordered = _dense_inputs(features, indicators, np.sort(sample))
        ordered.sort(axis=0)  # blanks come last
        last_filled = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
        positions = np.outer(np.linspace(0, 1, _KNOTS), last_filled).round().astype(int)
        knots = np.nan_to_num(np.take_along_axis(ordered, positions, axis=0).T)
        return cls(indicators, knots.astype(np.float64), np.zeros((4, 0)))

    def with_values(self, inputs: Floats) -> Quantiles:
        """Give the linear part the values too. Next month's spend is a multiple of last month's, not of its rank."""

        def ranges_of(block: slice) -> list[Floats]:
            values = inputs[:, block]
            mean, spread = (statistic(values, axis=0, dtype=np.float64) for statistic in (np.nanmean, np.nanstd))
            return [np.nanmin(values, axis=0), np.nanmax(values, axis=0), mean, spread]

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a column that is all blank
            ranges = np.hstack(parallel.each(ranges_of, parallel.blocks(inputs.shape[1], _BLOCK_COLUMNS)))
        return replace(self, ranges=np.nan_to_num(ranges, posinf=0))

    def inputs(self, features: Features) -> Floats:
        """Return what the trees read."""
        return _dense_inputs(features, self.indicators, np.arange(len(features)))

    def ranked(self, inputs: Floats) -> Floats:
        """Return what the linear part reads: the inputs' quantiles, with a blank in the middle, and any values."""
        count = inputs.shape[1]
        ranked = np.empty((len(inputs), 2 * count if self.ranges.size else count), np.float32, order="F")

        def fill(block: slice) -> None:
            ranked[:, block] = _ranks(inputs[:, block], self.knots[block])
            if self.ranges.size:
                ranked[:, count:][:, block] = _standardized(inputs[:, block], self.ranges[:, block])

        parallel.each(fill, parallel.blocks(count, _BLOCK_COLUMNS))
        return ranked


def _ranks(inputs: Floats, knots_by_input: Floats) -> Floats:
    ranks = np.empty(inputs.shape, np.float32, order="F")
    levels = np.linspace(-_RANK_LIMIT, _RANK_LIMIT, knots_by_input.shape[1])
    for column, knots in enumerate(knots_by_input):
        values, value_of_knot = np.unique(knots, return_inverse=True)
        mean_levels = np.bincount(value_of_knot, levels) / np.bincount(value_of_knot)
        ranks[:, column] = np.interp(inputs[:, column], values, mean_levels)
    ranks[np.isnan(inputs)] = 0
    return ranks


def _standardized(inputs: Floats, ranges: Floats) -> Floats:
    low, high, mean, spread = ranges.astype(np.float32)
    return np.asarray(np.nan_to_num((inputs.clip(low, high) - mean) / np.where(spread > 0, spread, np.inf)))


def _dense_inputs(features: Features, indicators: Ints, rows: Ints) -> Floats:
    """Return some rows' inputs in single precision. They lie column after column, as they are read."""
    count = len(features.number_names)
    inputs = np.empty((len(rows), count + len(indicators)), np.float32, order="F")
    for block in parallel.blocks(len(rows), _CACHED_ROWS):
        inputs[block, :count] = features.numbers[rows[block]].clip(-_LARGEST_SINGLE, _LARGEST_SINGLE)
    inputs[:, count:] = features.indicators[:, indicators][rows].astype(np.float32).toarray(order="F")
    return inputs
