"""Weighting tested rows, so that each covariate is as common among them as among the rows to predict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.differences import TINY, rows_within, sampled, shares_differ
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold, effective_size
from relpipe._validation.planning.neighbors import adjacencies_of_paths

_FEWEST_CARRYING = 15  # rows that may carry all the weight. Fewer would make the estimate mostly noise
_RAKING_ROUNDS = 30  # by which the margins have settled, if they can all be met
_LEAST_TARGET = 1e-4  # share of the weight on either side of a covariate, so that a later one can still use those rows
_NEGLIGIBLE_WEIGHT = 0.02  # of the mean weight. A row with less is not worth testing

_LEAST_SHIFT = 0.08  # in the share of rows that have a covariate, for it to be weighted
_MOST_COVARIATES = 6  # each one makes the weights more uneven
_MOST_CELLS = 500_000  # rows times numbers on each side, each of which gives a covariate for every quantile
_LOW_QUANTILES = (0.1, 0.3, 0.5)  # at which a number is cut. A row that equals the cut counts as above it
_HIGH_QUANTILES = (0.7, 0.9)  # the same, but it counts as below, so that a common value can be on either side


class Covariate(NamedTuple):
    """Something that a row either has or lacks."""

    name: str  # of its column or path. It is empty if the user is not to be told of it
    in_tested: Mask  # whether each tested row has it, fold after fold
    share_to_predict: float  # of the rows to predict that have it


def rake(covariates: Sequence[Covariate], start: Floats) -> tuple[Floats, float]:
    """Adjust weights by iterative proportional fitting, until each covariate has its share of the rows to predict.

    Return the weights, of which the positive ones average 1, and the most by which a covariate's share is still off.
    """
    weights = start / start.mean()
    for _ in range(_RAKING_ROUNDS):
        for covariate in covariates:
            weights = _match_share(covariate, weights)
    weights[weights < _NEGLIGIBLE_WEIGHT] = 0
    mismatches = [
        abs(np.average(covariate.in_tested, weights=weights) - covariate.share_to_predict) for covariate in covariates
    ]
    return weights / weights[weights > 0].mean(), float(max(mismatches, default=0))


def _match_share(covariate: Covariate, weights: Floats) -> Floats:
    """Scale the weights of the rows with and without a covariate toward its share, as far as the rows can carry it."""
    row_count = len(weights)
    count_with = int(covariate.in_tested.sum())
    count_without = row_count - count_with
    if not count_with or not count_without or row_count < 2 * _FEWEST_CARRYING:
        return weights
    target = np.clip(covariate.share_to_predict, 1 - count_without / _FEWEST_CARRYING, count_with / _FEWEST_CARRYING)
    target = np.clip(target, _LEAST_TARGET, 1 - _LEAST_TARGET)
    current = np.average(covariate.in_tested, weights=weights)
    factors = np.where(covariate.in_tested, target / max(current, TINY), (1 - target) / max(1 - current, TINY))
    weights = weights * factors
    return np.asarray(np.clip(weights / weights.mean(), TINY, row_count / _FEWEST_CARRYING))


def raked_folds(folds: Sequence[Fold], covariates: Sequence[Covariate]) -> tuple[list[Fold], float]:
    """Rake the weights of some folds, and stop testing the rows that get none. Also return the mismatch of `rake`."""
    weights, mismatch = rake(covariates, np.concatenate([fold.weights for fold in folds]))
    fold_ends = np.cumsum([len(fold.tested) for fold in folds])
    raked = [
        replace(fold, weights=fold_weights).testing(fold_weights > 0)
        for fold, fold_weights in zip(folds, np.split(weights, fold_ends[:-1]), strict=True)
        if fold_weights.any()
    ]
    return raked, mismatch


def shifted_covariates(evidence: Evidence, tested: Ints, to_predict: Ints) -> list[Covariate]:
    """Return the few features and degrees in which the rows to predict differ the most from random tested rows.

    They are picked one at a time, each by the difference that is left after raking by the earlier ones.
    """
    most_rows = rows_within(_MOST_CELLS, evidence.features)
    compared = tested[sampled(np.arange(len(tested)), most_rows)]
    to_predict = sampled(to_predict, most_rows)
    candidates = _CandidateCovariates(evidence, to_predict)
    if not candidates.names:
        return []
    in_compared = candidates.of(compared)
    wanted_shares = candidates.of(to_predict).mean(axis=0)

    def covariates_of(columns: Sequence[int], table: sparse.csr_array) -> list[Covariate]:
        return [
            Covariate(candidates.names[column], table[:, [column]].toarray().ravel() > 0, float(wanted_shares[column]))
            for column in columns
        ]

    picked: list[int] = []
    while len(picked) < _MOST_COVARIATES:
        weights, _ = rake(covariates_of(picked, in_compared), np.ones(len(compared)))
        shares = weights @ in_compared / weights.sum()
        is_clear = shares_differ(shares, effective_size(weights), wanted_shares, len(to_predict), len(wanted_shares))
        shifts = np.where(is_clear, np.abs(shares - wanted_shares), 0)
        shifts[picked] = 0
        if shifts.max() < _LEAST_SHIFT:
            break
        picked.append(int(shifts.argmax()))
    return covariates_of(picked, candidates.of(tested)) if picked else []


class _CandidateCovariates:
    """Each indicator, and whether each number and degree is above some quantiles of the rows to predict."""

    def __init__(self, evidence: Evidence, to_predict: Ints) -> None:
        self._features = evidence.features
        self._links = [adjacency for adjacency in adjacencies_of_paths(evidence) if not adjacency.is_shared]
        ascending = np.sort(np.nan_to_num(self._numbers(to_predict), nan=-np.inf), axis=0)
        self._low_cuts = [ascending[int(len(to_predict) * quantile)] for quantile in _LOW_QUANTILES]
        self._high_cuts = [ascending[int(len(to_predict) * quantile)] for quantile in _HIGH_QUANTILES]
        number_names = [feature.attribute for feature in self._features.number_names]
        number_names += [adjacency.name for adjacency in self._links]
        indicator_names = [feature.attribute for feature in self._features.indicator_names]
        self.names = number_names * (len(_LOW_QUANTILES) + len(_HIGH_QUANTILES)) + indicator_names

    def of(self, rows: Ints) -> sparse.csr_array:
        """Return a matrix of some rows by the `names`, with a 1 where the row has the covariate."""
        numbers = self._numbers(rows)
        above_cuts = [numbers >= cut for cut in self._low_cuts] + [numbers > cut for cut in self._high_cuts]
        blocks = [sparse.csr_array(np.hstack(above_cuts), dtype=np.float32), self._features.indicators[rows].sign()]
        return sparse.hstack(blocks, format="csr")

    def _numbers(self, rows: Ints) -> Floats:
        return np.column_stack([self._features.numbers[rows], *(links.degrees(rows) for links in self._links)])
