"""How alike two rows are in their own columns, and hashes under which alike rows meet without listing all pairs.

Likeness is the weight of record linkage (Fellegi and Sunter, 1969): the logarithm of how much likelier a pair's values
are for a row and its copy than for two random rows, added up over the columns.
"""

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Feature, Features, Floats, Ints

_MOST_NUMBERS = 32  # columns that are compared. Copies are plain in so many
_MOST_PAIRS = 100_000  # that are compared at once, which bounds the memory
_CHANGED = 0.1  # the chance that a copy has another value in a column
_JITTERS = (0.002, 0.01, 0.03)  # mean distances between the quantiles of a number and of its copy with noise
_SURPLUS = 1.0  # nats by which a hash is to hold more than it takes to tell the rows apart


def _is_compared(feature: Feature) -> bool:
    """Return whether a feature is of the row itself. Rows that share a parent are no more alike for all its columns."""
    return feature.own and not feature.is_of_calendar  # which only repeats what a date's days say


class RowLikeness:
    """The own columns of some rows, in the form in which they are compared."""

    def __init__(self, features: Features) -> None:
        self.row_count = len(features)
        columns = [column for column, feature in enumerate(features.number_names) if _is_compared(feature)]
        columns = columns[:_MOST_NUMBERS]
        self._quantiles = np.empty((self.row_count, len(columns)), np.float32, order="F")
        self._tied_shares = np.empty_like(self._quantiles)  # of the rows that have the same value
        self._number_entropies = np.empty(len(columns))

        def rank(place: int) -> None:
            values = features.numbers[:, columns[place]]
            _, value_of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
            shares = counts / self.row_count
            self._quantiles[:, place] = (np.cumsum(shares) - shares / 2)[value_of_row]
            self._tied_shares[:, place] = shares[value_of_row]
            self._number_entropies[place] = -np.log(shares @ shares)

        parallel.each(rank, range(len(columns)))

        columns = [column for column, feature in enumerate(features.indicator_names) if _is_compared(feature)]
        names = [features.indicator_names[column] for column in columns]
        self._indicators = sparse.csr_array(features.indicators[:, columns] != 0).astype(np.int8)
        shares = np.bincount(self._indicators.indices, minlength=len(names)).clip(1) / self.row_count
        self._surprises = -np.log(shares)
        attributes = [feature.attribute for feature in names]
        self._attribute_of_indicator = np.unique(attributes, return_inverse=True)[1].astype(int)
        self._attribute_entropies = np.bincount(self._attribute_of_indicator, shares * self._surprises)

    def of_pairs(self, first: Ints, second: Ints) -> Floats:
        """Return the likeness of each row of `first` to the row of `second` at the same place."""
        blocks = [slice(start, start + _MOST_PAIRS) for start in range(0, len(first), _MOST_PAIRS)]
        weights = [
            self._of_numbers(first[block], second[block]) + self._of_indicators(first[block], second[block])
            for block in blocks
        ]
        return np.concatenate([np.zeros(0), *weights])

    def _of_numbers(self, first: Ints, second: Ints) -> Floats:
        """Weigh the numbers as exact copies, and as copies with each amount of noise, and take the best."""
        distances = np.abs(self._quantiles[first] - self._quantiles[second])
        of_equal = np.where(distances == 0, 1 / self._tied_shares[first], 0)
        ratios = [of_equal]
        for jitter in _JITTERS:
            of_near = np.exp(-distances / jitter) / (2 * jitter)
            ratios.append(np.where(distances == 0, np.minimum(of_equal, of_near), of_near))
        return np.asarray(np.max([np.log(_CHANGED + (1 - _CHANGED) * ratio).sum(axis=1) for ratio in ratios], axis=0))

    def _of_indicators(self, first: Ints, second: Ints) -> Floats:
        """Weigh the categories and words. A category that has changed shows as two that only one row has."""
        of_first = self._indicators[first]
        of_second = self._indicators[second]
        shared = of_first.multiply(of_second)
        unshared_count = np.diff(of_first.indptr) + np.diff(of_second.indptr) - 2 * np.diff(shared.indptr)
        agreement = np.log(_CHANGED + (1 - _CHANGED) * np.exp(self._surprises))
        return np.asarray(shared @ agreement + unshared_count * np.log(_CHANGED) / 2)

    def hashes_of_all_columns(self, random: np.random.Generator) -> Floats:
        """Return a number for each row, which only equal rows share."""
        hashes = self._indicators @ random.random(len(self._surprises))
        for quantiles in self._quantiles.T:
            hashes = hashes + quantiles * np.float64(random.random())
        return np.asarray(hashes, float)

    def hashes_of_some_columns(self, bin_count: int, random: np.random.Generator) -> Floats:
        """Return a hash of random columns, just enough to tell the rows apart, with each number in one of some bins.

        Copies that differ in a few columns, or by a little, share it in many draws (Indyk and Motwani, 1998).
        """
        wanted = np.log(self.row_count) + _SURPLUS
        entropies = np.r_[np.minimum(self._number_entropies, np.log(bin_count)), self._attribute_entropies]
        order = random.permutation(len(entropies))
        is_drawn = np.zeros(len(entropies), bool)
        is_drawn[order] = np.cumsum(entropies[order]) - entropies[order] < wanted
        number_count = len(self._number_entropies)

        # Of a text only some words are drawn, so that an edit often leaves the hash as it is.
        drawn_shares = is_drawn[number_count:] * 2 * wanted / np.maximum(self._attribute_entropies, 2 * wanted)
        is_in_hash = random.random(len(self._surprises)) < drawn_shares[self._attribute_of_indicator]
        hashes = np.asarray(self._indicators @ (random.random(len(is_in_hash)) * is_in_hash), float)
        for column in np.flatnonzero(is_drawn[:number_count]):
            bins = np.floor(self._quantiles[:, column].astype(float) * bin_count + random.random())
            hashes += bins * random.random()
        return hashes
