"""Which known rows are held out for validation. `_validation` plans these folds, and an `Evidence` carries them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence.arrays import Floats, Ints, Mask


class Sides(NamedTuple):
    """The two sides of a split as the papers make it. Each may hold rows without a label."""

    training: Ints
    test: Ints

    @property
    def rows(self) -> Ints:
        """The rows that are on either side."""
        return np.union1d(self.training, self.test)


@dataclass(frozen=True)
class Fold:
    """Known rows whose labels are hidden together. Those that are like the rows to predict are tested."""

    hidden: Ints
    tested: Ints
    weights: Floats  # of the tested rows; over all folds their mean is 1
    # A fold of a sample says by these two which rows outside the sample it hides as well.
    after: float | None = None  # those past this value of `Holdout.order`
    isolated: Mapping[str, Ints] = field(default_factory=dict)  # the neighbors of these rows, by path
    # Only an evaluation's named splits have sides. A row on neither is to be removed, and so is not in `hidden`.
    sides: Sides | None = None

    @classmethod
    def of(cls, rows: Ints) -> Fold:
        """Return the fold that tests all that it hides, with equal weights."""
        return cls(rows, rows, np.ones(len(rows)))

    @classmethod
    def between(cls, training_side: Ints, test_side: Ints, is_known: Mask) -> Fold:
        """Return the fold that learns from one side, and tests the known rows of the other."""
        return replace(cls.of(test_side[is_known[test_side]]), sides=Sides(training_side, test_side))

    def on_all_rows(self, known: Ints) -> Fold:
        """Return the fold without sides. Rather than remove the rows that are on neither, it hides their labels."""
        if self.sides is None:
            return self
        return replace(self, hidden=np.setdiff1d(known, self.sides.training), sides=None)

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
    unfinished: float = 0.0  # the share of the tested rows that have not ended, so that their labels are guessed

    @property
    def is_one_period(self) -> bool:
        """Whether all folds test the same period. Nothing then shows which of its errors the next one will share."""
        starts = {fold.after for fold in self.folds}
        return len(starts) == 1 and None not in starts

    def without(self, is_known: Mask) -> Holdout:
        """Return what is left of the folds once only some rows have a label."""
        folds = []
        for fold in self.folds:
            remaining = replace(fold.testing(is_known[fold.tested]), hidden=fold.hidden[is_known[fold.hidden]])
            leaves_a_label = len(remaining.hidden) < is_known.sum()
            if len(remaining.tested) and leaves_a_label:
                folds.append(remaining)
        return replace(self, folds=tuple(folds))


def effective_size(sizes: Floats | Ints) -> float:
    """Return how many equal parts some unequal ones are worth (Kish's effective sample size)."""
    sizes = np.asarray(sizes, float)
    sum_of_squares = np.square(sizes).sum()
    return float(sizes.sum() ** 2 / sum_of_squares) if sum_of_squares else 0.0
