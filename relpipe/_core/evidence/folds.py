"""Which known rows are held out for validation. `_validation` plans these folds, and an `Evidence` carries them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from relpipe._core.evidence.arrays import Floats, Ints, Mask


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


def effective_size(sizes: Floats | Ints) -> float:
    """Return how many equal parts some unequal ones are worth (Kish's effective sample size)."""
    sizes = np.asarray(sizes, float)
    return float(sizes.sum() ** 2 / max(np.square(sizes).sum(), 1e-300))
