"""What a method predicted for held-out rows, and how that is scored."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints, Mask, TargetType, Values
from relpipe._core.evidence.folds import Fold
from relpipe._targets.metrics import METRICS

_JACKKNIFE_GROUPS = 20


@dataclass(frozen=True)
class Validated:
    """The predictions for the tested rows of some folds, each made while its fold was hidden.

    Every array has an entry for each tested row, fold after fold.
    """

    truth: Values
    predictions: Floats
    weights: Floats
    clusters: Ints  # numbered from 0. Rows of one cluster tend to be right or wrong together
    periods: Ints  # the same number for folds that hide the same rows
    folds: Sequence[Fold] = ()

    @classmethod
    def of(cls, evidence: Evidence, folds: Sequence[Fold], predictions: Floats) -> Validated:
        """Join predictions, given fold after fold, to what is known of their rows."""
        rows = _tested_rows(folds)
        weights = np.concatenate([np.zeros(0), *(fold.weights for fold in folds)])
        clusters = rows if evidence.holdout.clusters is None else evidence.holdout.clusters[rows]
        period_of_fold = np.array([_first_that_hides_the_same(fold, folds) for fold in folds], int)
        periods = period_of_fold[_fold_numbers(folds)]
        return cls(evidence.truth[rows], predictions, weights, _renumbered(clusters), periods, folds)

    @property
    def rows(self) -> Ints:
        """The position of each tested row in the evidence."""
        return _tested_rows(self.folds)

    @property
    def fold_numbers(self) -> Ints:
        """The number of each tested row's fold."""
        return _fold_numbers(self.folds)

    def predicting(self, predictions: Floats) -> Validated:
        """Return the same rows with other predictions."""
        return replace(self, predictions=predictions)

    def reweighted(self, weights: Floats) -> Validated:
        """Return the first rows with these weights. Rows that get none, or lie past their end, are dropped."""
        weights = np.pad(weights, (0, len(self.truth) - len(weights)))
        kept = weights > 0
        folds = []
        for number, fold in enumerate(self.folds):
            in_fold = self.fold_numbers == number
            if kept[in_fold].any():
                folds.append(replace(fold, weights=weights[in_fold]).testing(kept[in_fold]))
        clusters = _renumbered(self.clusters[kept])
        return Validated(self.truth[kept], self.predictions[kept], weights[kept], clusters, self.periods[kept], folds)

    def mean(self, values: Floats | Mask) -> float:
        """Return the weighted mean of a value for each row."""
        return float(np.average(values, weights=self.weights))

    def by_cluster(self, values: Floats) -> Floats:
        """Return the weighted sum of a value in each cluster. Unlike the rows' own values, these are independent."""
        return np.asarray(np.bincount(self.clusters, values * self.weights), float)


def on_common_rows(*runs: Validated) -> list[Validated]:
    """Keep the rows that all of some runs tested, so that they can be compared.

    The runs must be on the same folds, though one may go on for more of them. A stack gives no weight to the rows that
    its boosters learned from, and those are dropped from every run.
    """
    count = min(len(run.truth) for run in runs)
    weights = np.min([run.weights[:count] for run in runs], axis=0)
    return [run.reweighted(weights) for run in runs]


def score(target: TargetType, metric: str, held_out: Validated, rows: Mask | None = None) -> float:
    """Score the held-out rows, or some of them. The result is NaN where they do not define the metric."""
    if rows is None:
        rows = np.ones(len(held_out.truth), bool)
    parts = [rows]
    if METRICS[metric].ranks:  # each fold has a model of its own, so rows are ranked only within a fold
        parts = [rows & (held_out.periods == period) for period in np.unique(held_out.periods[rows])]
    scores = np.array(
        [
            target.score(metric, held_out.truth[part], held_out.predictions[part], held_out.weights[part])
            for part in parts
        ]
    )
    weights = np.array([held_out.weights[part].sum() for part in parts])
    defined = ~np.isnan(scores)
    return float(np.average(scores[defined], weights=weights[defined])) if defined.any() else math.nan


def with_best_constant(target: TargetType, metric: str, held_out: Validated) -> tuple[Validated, str]:
    """Give every held-out row the one prediction that scores best, and say how a sentence names it."""
    prediction, name = target.best_constant(metric, held_out.truth, held_out.weights)
    return held_out.predicting(np.tile(prediction, (len(held_out.truth), 1))), name


def jackknife(held_out: Validated, statistic: Callable[[Mask], float]) -> float:
    """Return the variance of a statistic of the held-out rows, from leaving out one group of clusters at a time."""
    group_of_cluster = np.random.default_rng(0).permutation(held_out.clusters.max() + 1) % _JACKKNIFE_GROUPS
    group_of_row = group_of_cluster[held_out.clusters]
    groups = np.unique(group_of_row)
    if len(groups) < 2:
        return 0.0
    estimates = np.array([statistic(group_of_row != group) for group in groups])
    return float((len(groups) - 1) * np.nanvar(estimates))


def _tested_rows(folds: Sequence[Fold]) -> Ints:
    return np.concatenate([np.zeros(0, int), *(fold.tested for fold in folds)])


def _fold_numbers(folds: Sequence[Fold]) -> Ints:
    return np.repeat(np.arange(len(folds)), np.array([len(fold.tested) for fold in folds], int))


def _first_that_hides_the_same(fold: Fold, folds: Sequence[Fold]) -> int:
    return next(number for number, other in enumerate(folds) if np.array_equal(other.hidden, fold.hidden))


def _renumbered(numbers: Ints) -> Ints:
    return np.unique(numbers, return_inverse=True)[1]
