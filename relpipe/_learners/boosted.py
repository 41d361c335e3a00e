"""Gradient-boosted trees, by LightGBM."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import Classifier, Conditional, Examples, Prior, class_shares, flattened, spread_over
from relpipe._learners.lightgbm_wrapper import Loss, TreeExamples, TreeSettings

if TYPE_CHECKING:
    from lightgbm import Booster

_ROUNDS = 100
_ROWS_TO_GROW = 200  # examples, for each of which a tree gets one more leaf, and a leaf needs one more row
_LEAF_RANGE = (4, 31)  # leaves of a tree
_LEAF_SIZE_RANGE = (1, 20)  # rows that a leaf needs
_PENALTY = 3.0  # on the square of a leaf's value
_FEW_COLUMNS = 20  # up to which every tree reads all
_COLUMN_SHARE = 0.5  # that a tree reads of more


@dataclass(frozen=True)
class Boosted:
    """A fitted LightGBM classifier over the classes that were `present` in training."""

    booster: Booster
    present: Ints
    classes: int

    def given(self, features: Features) -> Conditional:
        content = features.matrix()

        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            probabilities = lightgbm_wrapper.predict(self.booster, inputs_of(content[rows], neighbors))
            if len(self.present) == 2:
                probabilities = np.column_stack([1 - probabilities, probabilities])
            return spread_over(probabilities, self.present, self.classes)

        return conditional


def fit(examples: Examples, seed: int) -> Classifier:
    """Fit boosted trees whose size grows with the number of examples."""
    return fit_with_settings(examples, seed, sized_settings, _ROUNDS)


def fit_with_settings(
    examples: Examples, seed: int, settings_for: Callable[[Loss, tuple[int, int], int], TreeSettings], rounds: int
) -> Classifier:
    """Fit boosted trees with the settings that a function gives for the loss, the inputs' shape and the seed."""
    present, labels = np.unique(examples.labels, return_inverse=True)
    matrix = inputs_of(examples.features.matrix(), examples.neighbors)
    if len(present) < 2 or not matrix.shape[1]:
        return Prior(examples.prior)
    settings = settings_for(lightgbm_wrapper.log_loss(len(present)), matrix.shape, seed)
    booster = lightgbm_wrapper.train(TreeExamples(matrix, labels), settings, rounds)
    return Boosted(booster, present, len(examples.classes))


def sized_settings(loss: Loss, shape: tuple[int, int], seed: int) -> TreeSettings:
    """Return the settings for inputs of this shape."""
    row_count, column_count = shape
    return TreeSettings(
        loss,
        seed,
        leaves=int(np.clip(row_count // _ROWS_TO_GROW, *_LEAF_RANGE)),
        rows_per_leaf=int(np.clip(row_count // _ROWS_TO_GROW, *_LEAF_SIZE_RANGE)),
        rows_per_bin=1,
        penalty=_PENALTY,
        column_share=_COLUMN_SHARE if column_count > _FEW_COLUMNS else 1.0,
    )


def inputs_of(content: sparse.csr_array, neighbors: Floats) -> sparse.csr_matrix:
    """Join the content, the neighbor aggregates and their class shares, since trees cannot divide."""
    flat = np.hstack([flattened(neighbors), flattened(class_shares(neighbors))])
    return sparse.csr_matrix(sparse.hstack([content, sparse.csr_array(flat)], format="csr"))
