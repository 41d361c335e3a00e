"""How the trees of both sizes are grown."""

from typing import NamedTuple

import numpy as np

from relpipe._learners import boosted
from relpipe._learners.base import Classifier, Examples
from relpipe._learners.lightgbm_wrapper import Loss, TreeSettings

_ROUNDS = 140
_LEAF_SIZE = 10  # rows that a leaf needs
_PENALTY = 1.5  # on the square of a leaf's value
_FEWEST_COLUMNS = 8  # that a tree reads, so that it can find interactions


class TreeSize(NamedTuple):
    """What differs between small trees and large ones."""

    leaves: int
    column_share: float  # of the inputs, that a tree reads
    learning_rate: float

    def fit(self, examples: Examples, seed: int) -> Classifier:
        """Fit boosted trees of this size."""
        return boosted.fit_with_settings(examples, seed, self._settings, _ROUNDS)

    def _settings(self, loss: Loss, shape: tuple[int, int], seed: int) -> TreeSettings:
        _, column_count = shape
        return TreeSettings(
            loss,
            seed,
            learning_rate=self.learning_rate,
            leaves=self.leaves,
            rows_per_leaf=_LEAF_SIZE,
            rows_per_bin=1,
            penalty=_PENALTY,
            column_share=float(np.clip(_FEWEST_COLUMNS / column_count, self.column_share, 1)),
        )
