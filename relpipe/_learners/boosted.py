"""Gradient-boosted trees, by LightGBM."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.base import Classifier, Conditional, Examples, Prior, class_shares, flattened, spread_over

if TYPE_CHECKING:
    from lightgbm import Booster

_ROUNDS = 100
_MOST_LEAVES_REACHED, _FEWEST_TREES = 50_000_000, 50


@dataclass(frozen=True)
class Boosted:
    """A fitted LightGBM classifier over the classes that were `present` in training."""

    booster: Booster
    present: Ints
    classes: int

    def given(self, features: Features) -> Conditional:
        content = features.matrix()

        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            found = np.asarray(self.booster.predict(inputs_of(content[rows], neighbors), num_threads=1))
            probabilities = found if found.ndim == 2 else np.column_stack([1 - found, found])
            return spread_over(probabilities, self.present, self.classes)

        return conditional


def fit(examples: Examples, seed: int) -> Classifier:
    """Fit boosted trees whose size grows with the number of examples."""
    from relpipe._learners.lightgbm_import import lightgbm

    present, labels = np.unique(examples.labels, return_inverse=True)
    matrix = inputs_of(examples.features.matrix(), examples.neighbors)
    if len(present) < 2 or not matrix.shape[1]:
        return Prior(examples.prior)
    parameters = sized_parameters(len(present), matrix.shape, seed)
    booster = lightgbm.train(parameters, lightgbm.Dataset(matrix, labels), _ROUNDS)
    return Boosted(booster, present, len(examples.classes))


def sized_parameters(classes: int, shape: tuple[int, int], seed: int) -> dict[str, object]:
    """Return the LightGBM parameters for inputs of this shape."""
    return common_parameters(classes, seed) | {
        "num_leaves": int(np.clip(shape[0] // 200, 4, 31)),
        "min_data_in_leaf": int(np.clip(shape[0] // 200, 1, 20)),
        "min_data_in_bin": 1,
        "lambda_l2": 3.0,
        "feature_fraction": 0.5 if shape[1] > 20 else 1.0,
    }


def affordable_trees(rows: int) -> int:
    """Return how many trees may score so many rows, which takes far longer than training them on a sample does."""
    return max(_MOST_LEAVES_REACHED // rows, _FEWEST_TREES)


def common_parameters(classes: int, seed: int) -> dict[str, object]:
    """Return the parameters that set the objective and make training reproducible. A number has one class."""
    objective = {1: {"objective": "regression"}, 2: {"objective": "binary"}}.get(classes)
    return {
        **(objective or {"objective": "multiclass", "num_class": classes}),
        "feature_pre_filter": False,
        # One thread, so that the trees are the same on any machine.
        **{"seed": seed, "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1},
    }


def inputs_of(content: sparse.csr_array, neighbors: Floats) -> sparse.csr_matrix:
    """Join the content, the neighbor aggregates and their class shares, since trees cannot divide."""
    flat = np.hstack([flattened(neighbors), flattened(class_shares(neighbors))])
    return sparse.csr_matrix(sparse.hstack([content, sparse.csr_array(flat)], format="csr"))
