"""How soon a row ends, given how far it has outlasted its usual duration: a piecewise exponential model.

Its time is the residual, which is the logarithm of a duration less its usual one. The hazards of all rows are measured
between edges, and carried on past the last. Boosted trees then multiply each row's, where they help.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.evidence.survival_curve import share_that_never_ends, time_at_risk
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.lightgbm_wrapper import EarlyStopping, TreeExamples, TreeSettings
from relpipe._validation.comparison import CLEAR, beats_luck

_ENDINGS_PER_STRETCH = 15  # between two edges, at least
_MOST_STRETCHES = 60
_FURTHER_STRETCHES = 10  # past the last ending
_FURTHEST = 4.0  # standard deviations that those cover
_UPPER_PART = 0.6  # of the stretches, whose trend is carried on
_POWERS = (1.0, 0.5, 0.1)  # of the hazard. The first is a line in a lognormal's tail, and the last in a Weibull's
_FEWEST_FOR_TREES = 200  # endings
_PHASES = 6  # groups of stretches, in each of which the trees give a row one factor
_WATCH_ONE_IN = 3  # rows, to stop on
_STOPPING = EarlyStopping(most_rounds=300, patience=20)


@dataclass(frozen=True)
class Hazards:
    """The hazard between each edge and the next. The last goes on without end."""

    edges: Floats
    rates: Floats
    phases: Ints  # of each stretch
    is_endless: bool  # whether some rows never end, so that none is expected to past the last edge
    booster: Any | None = None

    @property
    def spread(self) -> float:
        """About how far a factor of e in the hazards moves a residual."""
        totals = np.r_[0, np.cumsum(self.rates * np.diff(self.edges))]
        return float(np.ptp(np.interp([0.4, 0.4 * np.e], totals, self.edges)))

    def cumulative(self, inputs: sparse.csr_array) -> Curves:
        """Return the cumulative hazards of some rows, given what the trees read of them."""
        rates = np.tile(self.rates, (inputs.shape[0], 1))
        if self.booster is not None and inputs.shape[0]:
            for phase in np.unique(self.phases):
                scores = lightgbm_wrapper.raw_scores(self.booster, in_phase(inputs, phase))
                rates[:, self.phases == phase] *= np.exp(scores)
        totals = np.cumsum(rates * np.diff(self.edges), axis=1)
        return Curves(self.edges, rates, np.column_stack([np.zeros(len(rates)), totals[:, :-1]]))


@dataclass(frozen=True)
class Curves:
    """The cumulative hazard of each of some rows, as a function of its residual."""

    edges: Floats
    rates: Floats  # (rows, stretches)
    before: Floats  # the cumulative hazard at the start of each stretch

    def at(self, residuals: Floats) -> Floats:
        rows = np.arange(len(residuals))
        stretch = np.clip(np.searchsorted(self.edges, residuals) - 1, 0, len(self.edges) - 2)
        within = np.maximum(residuals - self.edges[stretch], 0)
        return np.asarray(self.before[rows, stretch] + self.rates[rows, stretch] * within)

    def inverse(self, totals: Floats) -> Floats:
        rows = np.arange(len(totals))
        stretch = np.maximum((self.before <= totals[:, None]).sum(axis=1) - 1, 0)
        return np.asarray(self.edges[stretch] + (totals - self.before[rows, stretch]) / self.rates[rows, stretch])


def fit(residuals: Floats, is_open: Mask, inputs: sparse.csr_array | None, seed: int) -> Hazards:
    """Measure the hazards. With `inputs`, trees are tried."""
    hazards = _of_all_rows(residuals, is_open)
    if inputs is None or np.count_nonzero(~is_open) < _FEWEST_FOR_TREES:
        return hazards
    return replace(hazards, booster=_booster(hazards, residuals, is_open, inputs, seed))


def _of_all_rows(residuals: Floats, is_open: Mask) -> Hazards:
    ended = residuals[~is_open]
    spread = max(float(ended.std()), 1e-3)
    count = int(np.clip(len(ended) // _ENDINGS_PER_STRETCH, 3, _MOST_STRETCHES))
    # The stretches are finer toward both ends, where the bounds of intervals lie.
    shares = (1 - np.cos(np.pi * np.arange(count + 1) / count)) / 2
    ranks = np.clip(shares * (len(ended) - 1), 3, max(len(ended) - 6, 3))
    inner = np.sort(ended)[np.minimum(ranks.round().astype(int), len(ended) - 1)]
    is_endless = bool(share_that_never_ends(residuals, is_open))
    last = ended.max() if is_endless else residuals.max()
    edges = np.unique(np.r_[ended.min() - spread / 100, inner, last + spread / 100])
    endings = np.histogram(ended, edges)[0] + 0.01
    endings[-1] = max(endings[-1] - (last == ended.max()), 0.5)  # an ending that sets the edge says nothing of the rate
    rates = endings / np.maximum(time_at_risk(residuals, edges), 1e-12)
    phases = np.minimum(_PHASES * (np.cumsum(endings) - endings) // endings.sum(), _PHASES - 1).astype(int)
    if is_endless:
        return Hazards(edges, rates, phases, is_endless=True)

    middles = (edges[1:] + edges[:-1]) / 2
    further = edges[-1] + _FURTHEST * spread * np.arange(1, _FURTHER_STRETCHES + 1) / _FURTHER_STRETCHES
    upper = slice(int((1 - _UPPER_PART) * len(rates)), None)
    wanted = np.r_[middles[-1], further - (further[1] - further[0]) / 2]
    carried_on = _carried_on(middles[upper], rates[upper], endings[upper], wanted)
    rates[-1] = np.sqrt(rates[-1] * carried_on[0])  # it rests on few endings
    phases = np.r_[phases, np.full(_FURTHER_STRETCHES, phases[-1])]
    return Hazards(np.r_[edges, further], np.r_[rates, carried_on[1:]], phases, is_endless=False)


def _carried_on(places: Floats, rates: Floats, endings: Floats, wanted: Floats) -> Floats:
    """Extend some hazards to further places. Several powers of them go on as lines, weighted by how well those fit."""
    misfits = []
    logarithms = []
    for power in _POWERS:
        values = rates**power
        weights = endings / np.square(values)
        center, level = np.average([places, values], axis=1, weights=weights)
        offsets = places - center
        slope = max((weights * offsets) @ values / max((weights * offsets) @ offsets, 1e-12), 0)
        fitted = np.log(np.maximum(level + slope * (np.r_[places, wanted] - center), level / 100)) / power
        misfits.append(endings @ np.square(fitted[: len(places)] - np.log(rates)) / 2)
        logarithms.append(fitted[len(places) :])
    return np.asarray(np.exp(np.average(logarithms, axis=0, weights=np.exp(np.min(misfits) - misfits))))


def _booster(hazards: Hazards, residuals: Floats, is_open: Mask, inputs: sparse.csr_array, seed: int) -> Any | None:
    """Fit the factors by Poisson regression of each row's endings in each phase on those that are expected."""
    curves = hazards.cumulative(inputs[:1])
    at_edges = np.r_[curves.before[0], np.inf]
    reached = np.interp(residuals, hazards.edges, np.r_[0, np.cumsum(hazards.rates * np.diff(hazards.edges))])
    blocks = []
    for phase in np.unique(hazards.phases):
        first, last = np.flatnonzero(hazards.phases == phase)[[0, -1]]
        rows = np.flatnonzero(reached > at_edges[first])
        expected = np.minimum(reached[rows], at_edges[last + 1]) - at_edges[first]
        ends = ~is_open[rows] & (reached[rows] <= at_edges[last + 1])
        blocks.append((in_phase(inputs[rows], phase), rows, ends, np.log(expected)))
    matrix = sparse.csr_matrix(sparse.vstack([block[0] for block in blocks]))
    rows, ends, start = (np.concatenate([block[part] for block in blocks]) for part in (1, 2, 3))
    examples = TreeExamples(matrix, ends.astype(float), start=start)
    settings = TreeSettings(lightgbm_wrapper.POISSON_DEVIANCE, seed, 0.1, 8, 50, penalty=10.0, column_share=0.8)
    is_watched = np.random.default_rng(seed).permutation(len(residuals))[rows] % _WATCH_ONE_IN == 0
    watched = examples.take(is_watched)
    trial = lightgbm_wrapper.train_and_stop(examples.take(~is_watched), watched, settings, _STOPPING)
    scores = lightgbm_wrapper.raw_scores(trial, watched.inputs)[:, 0]
    gains = watched.truth * scores - np.exp(start[is_watched]) * np.expm1(scores)
    if not beats_luck(np.bincount(rows[is_watched], gains).astype(float), CLEAR):
        return None
    return lightgbm_wrapper.train(examples, settings, trial.best_iteration)


def in_phase(inputs: sparse.csr_array, phase: int) -> sparse.csr_matrix:
    """Return what the trees read of some rows in one phase."""
    return sparse.csr_matrix(sparse.hstack([inputs, np.full((inputs.shape[0], 1), phase + 1.0)]))
