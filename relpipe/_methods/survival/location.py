"""The usual logarithm of a row's duration, as in Buckley and James, "Linear Regression with Censored Data".

Each open row counts with the mean of the values that it can still have, and the regression is repeated.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Features, Floats, Ints, Mask
from relpipe._core.evidence.survival_curve import SurvivalCurve, share_that_never_ends
from relpipe._learners import regressors
from relpipe._learners.base import Classifier, Examples, Learner, no_neighbors
from relpipe._validation.comparison import LIKELY, beats_luck

_ROUNDS = 6
_PARTS = 4  # that are each predicted from the others
_PAST_THE_LAST = 0.5  # standard deviations by which a row is taken to outlast all that ended


class Location(NamedTuple):
    """Regressors whose predictions add up, and what they give each row when it is not learned from."""

    models: Sequence[Classifier]
    held_out: Floats


def predict(models: Sequence[Classifier], features: Features) -> Floats:
    """Return the sum of some regressors' predictions."""
    rows = np.arange(len(features))
    return sum((model.given(features)(rows, no_neighbors(len(rows), 1))[:, 0] for model in models), np.zeros(len(rows)))


def fit(features: Features, times: Floats, is_open: Mask, seed: int, *, boosts: bool) -> Location:
    """Fit a line to the logarithms of some times and, where they help, boosted trees to what that leaves."""
    random = np.random.default_rng(seed)
    draws = random.random(len(times))
    parts = random.permutation(len(times)) % _PARTS

    def fitted(learner: Learner, values: Floats, is_used: Mask) -> Classifier:
        return learner(_examples(features, values, np.flatnonzero(is_used)), seed)

    def held_out(learner: Learner, values: Floats, is_used: Mask) -> Floats:
        predicted = np.zeros(len(times))
        for part in range(_PARTS):
            model = fitted(learner, values, is_used & (parts != part))
            predicted[parts == part] = predict([model], features.take(np.flatnonzero(parts == part)))
        return predicted

    usual: Floats = np.zeros(len(times))
    values, is_used = _completed(times, is_open, usual, draws)
    penalty = regressors.best_penalty(_examples(features, values, np.flatnonzero(is_used)))
    fit_line = partial(regressors.fit_linear, penalty=penalty)
    for _ in range(_ROUNDS):
        values, is_used = _completed(times, is_open, usual, draws)
        line = fitted(fit_line, values, is_used)
        usual = predict([line], features)
    of_line = held_out(fit_line, values, is_used)
    if not boosts:
        return Location([line], of_line)

    of_trees = held_out(regressors.fit_boosted, values - usual, is_used)
    gains = np.square(values - of_line) - np.square(values - of_line - of_trees)
    if not beats_luck(gains[is_used], LIKELY):
        return Location([line], of_line)
    values, is_used = _completed(times, is_open, of_line + of_trees, draws)
    trees = fitted(regressors.fit_boosted, values - usual, is_used)
    return Location([line, trees], of_line + held_out(regressors.fit_boosted, values - usual, is_used))


def _completed(times: Floats, is_open: Mask, usual: Floats, draws: Floats) -> tuple[Floats, Mask]:
    """Return the times with those of the open rows filled in, and the rows to use. Those that never end are not."""
    residuals = times - usual
    curve = SurvivalCurve.of(residuals, is_open)
    endless = share_that_never_ends(residuals, is_open)
    margin = _PAST_THE_LAST * residuals[~is_open].std()
    ends = np.r_[curve.times, curve.times[-1] + margin]
    masses = -np.diff(np.r_[1.0, curve.shares, endless])
    first = np.searchsorted(curve.times, residuals)
    mass_left = np.cumsum(masses[::-1])[::-1][first]
    mean_left = np.cumsum((masses * ends)[::-1])[::-1][first] / np.maximum(mass_left, 1e-12)
    filled = np.where(first < len(curve.times), mean_left, residuals + margin)
    will_end = draws * (mass_left + endless) <= mass_left
    return np.where(is_open, usual + filled, times), ~is_open | will_end


def _examples(features: Features, values: Floats, rows: Ints) -> Examples:
    halves = (values[rows] > np.median(values[rows])).astype(int)
    return Examples(features.take(rows), halves, ("short", "long"), no_neighbors(len(rows), 2), values=values[rows])
