"""From a place in a list to its probability, by a logistic model that is fitted on the lists of a trial."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from relpipe._core.evidence import Floats, Ints, Mask

if TYPE_CHECKING:
    from relpipe._graph.pairs.candidates import CandidatePairs

# Whether a row gets anything at all shows in these, and the order of its items does not depend on that.
_OF_THE_ROW = ("row: items", "row: days since last", "row: occasions", "row: decayed count")
_IF_UNKNOWN = (0, 1000, 0, 0)  # a row without events is taken for one that has long been idle
INPUT_COUNT = len(_OF_THE_ROW) + 5
_HAS_NO_ITEM, _INTERCEPT = -3, -1  # places among the inputs
_PENALTY = 1.0
_PRIOR_MISSES = 50  # so that a trial without any list promises little
_STEPS = 25
_LARGEST_STEP = 2.0


def calibration_inputs(candidates: CandidatePairs, places: Ints, scores: Floats) -> Floats:
    """Return the inputs of each place in each list, as (rows, top, inputs)."""
    own = np.append(scores, 0)[places]
    of_row = np.vstack([candidates.matrix(_OF_THE_ROW), np.zeros(len(_OF_THE_ROW))])[places[:, 0]]
    of_row = np.column_stack(
        [np.log1p(np.where(np.isnan(of_row), _IF_UNKNOWN, of_row)), of_row[:, 0] == 0, own[:, 0], np.ones(len(own))]
    )
    ranks = np.broadcast_to(np.log1p(np.arange(places.shape[1])), places.shape)
    return np.concatenate([np.stack([own, ranks], axis=2), np.repeat(of_row[:, None], places.shape[1], axis=1)], axis=2)


def fit_calibration(inputs: Floats, is_hit: Mask) -> Floats:
    """Return the weights of some (places, inputs), by Newton's method. The last is the intercept."""
    penalty = np.diag([*[_PENALTY] * (inputs.shape[1] - 1), 1e-3])
    weights = np.zeros(inputs.shape[1])
    weights[-1] = special.logit((is_hit.sum() + 0.5) / (len(is_hit) + _PRIOR_MISSES))
    for _ in range(_STEPS if is_hit.any() else 0):
        expected = special.expit(inputs @ weights)
        curvature = (inputs * (expected * (1 - expected))[:, None]).T @ inputs + penalty
        step = np.linalg.solve(curvature, inputs.T @ (is_hit - expected) - penalty @ weights)
        weights += step / max(np.abs(inputs @ step).max() / _LARGEST_STEP, 1)
    return weights


def with_odds_of_rows_with_items(weights: Floats, factor: float) -> Floats:
    """Return the weights that multiply the odds of those rows by a factor, and leave the other rows' as they are."""
    changed = weights.copy()
    changed[[_INTERCEPT, _HAS_NO_ITEM]] += np.log(factor) * np.array([1, -1])
    return changed


def probabilities(inputs: Floats, weights: Floats) -> Floats:
    """Return the probability of each place. No later one has a higher."""
    return np.minimum.accumulate(special.expit(inputs @ weights), axis=1)
