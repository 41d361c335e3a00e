"""Which known rows are held out for validation, and what a method predicted for them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from relpipe._core.evidence import Evidence, Floats, Ints, Mask, Values


@dataclass(frozen=True)
class Fold:
    """Known rows whose labels are hidden together. Those that are like the rows to predict are tested."""

    hidden: Ints
    tested: Ints
    weights: Floats  # of the tested rows; over all folds their mean is 1
    # A fold of a sample says by these two which rows outside the sample it hides as well.
    after: float | None = None  # those past this value of `Holdout.order`
    isolated: Mapping[str, Ints] = field(default_factory=dict)  # the neighbors of these rows, by path

    @classmethod
    def of(cls, rows: Ints) -> Fold:
        """Return the fold that tests all that it hides, with equal weights."""
        return cls(rows, rows, np.ones(len(rows)))

    def testing(self, kept: Mask) -> Fold:
        """Return the fold with only some of its tested rows."""
        return replace(self, tested=self.tested[kept], weights=self.weights[kept])


@dataclass(frozen=True)
class Order:
    """A value of each row along which the rows to predict can lie beyond the known ones."""

    name: str
    source: str  # "time", "date", "number", "category" or "key"
    values: Floats  # NaN where blank
    sign: int = 1  # -1 if the values are negated, because the rows to predict come first


@dataclass(frozen=True)
class Holdout:
    """How to hold out known rows so that they look like the rows to predict. Without folds, random ones will do."""

    split: str = "kfold"
    reason: str = "Checked on known rows held out at random."
    folds: tuple[Fold, ...] = ()
    clusters: Ints | None = None  # a number for each row; rows that share one tend to be right or wrong together
    asked: int = 0  # the number of rows to predict
    asked_clusters: float = math.inf  # the number of independent rows that they are worth
    unmatched: float = 0.0  # the share of them that no tested row is like
    by_fold: bool = False  # whether whole folds differ by chance, as periods and regions do
    order: Order | None = None

    def without(self, labeled: Mask) -> Holdout:
        """Return what is left of the folds once only some rows have a label."""
        folds = (
            replace(fold.testing(labeled[fold.tested]), hidden=fold.hidden[labeled[fold.hidden]]) for fold in self.folds
        )
        return replace(self, folds=tuple(it for it in folds if len(it.tested) and len(it.hidden) < labeled.sum()))

    def among(self, rows: Ints, count: int) -> Holdout:
        """Return the holdout of some of `count` rows, which are numbered anew."""
        kept = np.zeros(count, bool)
        kept[rows] = True
        place = np.cumsum(kept) - 1

        def renumbered(fold: Fold) -> Fold:
            isolated = {path: place[its[kept[its]]] for path, its in fold.isolated.items()}
            return replace(fold, hidden=place[fold.hidden], tested=place[fold.tested], isolated=isolated)

        return replace(
            self,
            folds=tuple(map(renumbered, self.without(kept).folds)),
            clusters=None if self.clusters is None else self.clusters[rows],
            order=self.order and replace(self.order, values=self.order.values[rows]),
        )


@dataclass(frozen=True)
class Validated:
    """What a method predicted for the tested rows of some folds, each while its fold was hidden."""

    truth: Values
    predictions: Floats
    weights: Floats
    clusters: Ints  # numbered from 0
    periods: Ints  # the same number for folds that hide the same rows
    folds: Sequence[Fold] = ()

    @classmethod
    def of(cls, evidence: Evidence, folds: Sequence[Fold], predictions: Floats) -> Validated:
        """Join predictions, given fold after fold, to what is known of their rows."""
        nothing = np.zeros(0, int)
        rows, clusters = np.concatenate([nothing, *(fold.tested for fold in folds)]), evidence.holdout.clusters
        weights = np.concatenate([np.zeros(0), *(fold.weights for fold in folds)])
        first = [next(at for at, it in enumerate(folds) if np.array_equal(it.hidden, fold.hidden)) for fold in folds]
        periods = np.repeat(np.array(first, int), [len(fold.tested) for fold in folds])
        numbered = np.unique(rows if clusters is None else clusters[rows], return_inverse=True)[1]
        return cls(evidence.truth[rows], predictions, weights, numbered, periods, folds)

    def predicting(self, predictions: Floats) -> Validated:
        """Return the same rows with other predictions."""
        return replace(self, predictions=predictions)

    def mean(self, values: Floats | Mask) -> float:
        """Return the weighted mean of a value for each row."""
        return float(np.average(values, weights=self.weights))

    def by_cluster(self, values: Floats) -> Floats:
        """Return the weighted sum of a value in each cluster. Unlike the rows' own values, these are independent."""
        return np.asarray(np.bincount(self.clusters, values * self.weights), float)


def effective_size(sizes: Floats | Ints) -> float:
    """Return how many equal parts some unequal ones are worth (Kish's effective sample size)."""
    sizes = np.asarray(sizes, float)
    return float(sizes.sum() ** 2 / max(np.square(sizes).sum(), 1e-300))
