"""The learner for a rare class: small boosted trees, which each read few of the inputs.

Trees that are sized by the number of all rows learn the few rare ones by heart. Nothing is stopped early here, since
the rare rows that could be spared for that are too few to say when. The settings come from tables in which 1% to 10%
of the rows had the class to find.
"""

import numpy as np

from relpipe._learners import boosted
from relpipe._learners.base import Classifier, Examples
from relpipe._learners.lightgbm_wrapper import Loss, TreeSettings

_ROUNDS = 140
_LEARNING_RATE = 0.07
_LEAVES = 6  # of a tree
_LEAF_SIZE = 10  # rows that a leaf needs
_PENALTY = 1.5  # on the square of a leaf's value
_COLUMN_SHARE = 0.3  # of the inputs, that a tree reads
_FEWEST_COLUMNS = 8  # that it reads, so that it can find interactions


def fit(examples: Examples, seed: int) -> Classifier:
    """Fit small boosted trees."""
    return boosted.fit_with_settings(examples, seed, _settings, _ROUNDS)


def _settings(loss: Loss, shape: tuple[int, int], seed: int) -> TreeSettings:
    _, column_count = shape
    return TreeSettings(
        loss,
        seed,
        learning_rate=_LEARNING_RATE,
        leaves=_LEAVES,
        rows_per_leaf=_LEAF_SIZE,
        rows_per_bin=1,
        penalty=_PENALTY,
        column_share=float(np.clip(_FEWEST_COLUMNS / column_count, _COLUMN_SHARE, 1)),
    )
