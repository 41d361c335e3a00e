"""Conformal intervals, from a method's errors on held-out rows.

Errors are measured in units of each row's difficulty, which boosted trees learn from those rows (Lei et al.,
"Distribution-Free Predictive Inference for Regression"). Their quantiles in each range of predictions give an interval
its shape, and one common factor then stretches all intervals until they hold the share of the rows that was asked for.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from relpipe import _methods
from relpipe._core import log, parallel
from relpipe._core.evidence import NOTHING, Evidence, Features, Floats, Ints
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._learners.base import column_support
from relpipe._methods.fitted import Step
from relpipe._methods.numbers.scales import Scale, equal_ranges, knee_of
from relpipe._methods.relevance import relevant_relations
from relpipe._targets.metrics import weighted_quantile
from relpipe._validation.validated import Validated

_MOST_COLUMNS, _MOST_RELATIONS = 40, 6  # of each kind, that may tell a row's difficulty
_FEWEST_FOR_DIFFICULTY, _PARTS, _MOST_ROUNDS = 150, 4, 100
_ROWS_PER_TAIL, _MOST_RANGES = 20, 10  # a range of predictions is large enough to have so many rows past each bound
_HEAPED = 0.02  # of the known values, at the lowest or the highest, which is then a limit
_FEWEST_FOR_A_SHARE = 200  # known values, to take it that 1 or 100 is never passed
_LARGEST_STRETCH = 1e6
TIE_BREAK = 1e-3


@dataclass(frozen=True)
class Difficulty:
    """Predicts the typical size of a row's error from its prediction, its features and its known neighbors."""

    numbers: Ints
    indicators: Ints
    relations: tuple[int, ...]
    boosters: tuple[Any, ...]

    def facts(self, evidence: Evidence, scale: Scale) -> list[Any]:
        """Return what it reads of all rows: their features, and the moments of their known neighbors' values."""

        def moments(values: Floats) -> Floats:
            scaled = np.nan_to_num(scale.forward(values))
            return np.column_stack([~np.isnan(values), scaled, scaled**2])

        rows = population_of(evidence)
        given = rowwise(moments, rows.values)
        return [rows.features, *(rows.sums(at, given) for at in self.relations)]

    def columns(self, features: Features, *moments: Floats) -> Floats:
        return np.hstack(
            [features.numbers[:, self.numbers], features.indicators[:, self.indicators].toarray(), *moments]
        )

    def inputs(self, predicted: Floats, given: Floats) -> Floats:
        """Return the boosters' inputs, from the `columns` of some rows' `facts`."""
        own = len(self.numbers) + len(self.indicators)
        columns = [predicted, given[:, :own]]
        for start in range(own, given.shape[1], 3):
            weight, total, squares = given[:, start : start + 3].T
            share = np.where(weight > NOTHING, weight, np.nan)
            spread, distance = squares / share - (total / share) ** 2, np.abs(total / share - predicted)
            columns += [each.round(6) for each in (weight, spread, distance)]
        return np.column_stack(columns).astype(np.float32)

    def of(self, inputs: Floats) -> Floats:
        def predict(rows: slice) -> Floats:
            return np.asarray(np.mean([it.predict(inputs[rows], num_threads=1) for it in self.boosters], axis=0))

        return np.concatenate(parallel.each(predict, parallel.blocks(len(inputs), 50_000)))


@dataclass(frozen=True)
class WithIntervals(Step):
    """A method whose predictions stay within the target's limits, and come with a low and a high bound."""

    scale: Scale  # on which errors are measured
    average: float  # of the predictions for held-out rows, from which a reason starts
    floor: float
    ceiling: float
    difficulty: Difficulty | None
    knots: Floats  # predictions on that scale
    below: Floats  # how far each one's bounds lie from it, in units of difficulty
    above: Floats
    floored: float = -np.inf  # predictions up to this often have the lowest value, which is then their low bound
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        given = None
        if self.difficulty:
            given = population_of(evidence).for_hidden(
                self.difficulty.columns, *self.difficulty.facts(evidence, self.scale)
            )
        return rowwise(self._with_bounds, self.fitted.infer(evidence), given)

    def _with_bounds(self, predictions: Floats, given: Floats) -> Floats:
        predicted = np.clip(predictions[:, 0], self.floor, self.ceiling)
        units: Floats = np.ones(len(predicted))
        if self.difficulty and len(predicted):
            units = self.difficulty.of(self.difficulty.inputs(self.scale.forward(predicted), given))
        return self.around(predicted, units)

    def around(self, predicted: Floats, units: Floats) -> Floats:
        """Return predictions with their bounds, as (rows, 3)."""
        scaled = self.scale.forward(predicted)
        place = _place(scaled, units)
        low = self.scale.back(scaled - units * np.interp(place, self.knots, self.below))
        high = self.scale.back(scaled + units * np.interp(place, self.knots, self.above))
        low = np.where(place <= self.floored, self.floor, low)
        return np.column_stack([predicted, np.clip(low, self.floor, predicted), np.clip(high, predicted, self.ceiling)])


def fit(fitted: _methods.Fitted, found: Validated, evidence: Evidence, options: MethodOptions) -> WithIntervals:
    """Give a method the intervals that hold `options.coverage` of its held-out rows, which are `found`."""
    values, tail = evidence.truth[evidence.known], (1 - options.coverage) / 2
    scale, limits = Scale.of(values, knee_of(values)), _limits(values, evidence.holdout)
    rows = effective_size(found.weights)
    if (rows + 1) * options.coverage > rows:
        log.warn(
            f"Too few values are known to measure intervals of {100 * options.coverage:g}%, so they come from the "
            "spread of the known values."
        )
        reach = np.array([special.stdtrit(max(len(values) - 1, 1), 1 - tail) * np.sqrt(2)])
        plain = WithIntervals(fitted, scale, float(values.mean()), *limits, None, np.zeros(1), reach, reach)
        predicted = np.clip(found.predictions[:, 0], *limits)
        return replace(plain, validated=found.predicting(plain.around(predicted, np.ones(len(predicted)))))

    predicted, weights = np.clip(found.predictions[:, 0], *limits), found.weights
    scaled, errors = scale.forward(predicted), scale.forward(found.truth) - scale.forward(predicted)
    difficulty, units = _difficulty(evidence, found, scale, scaled, np.abs(errors), options.seed)
    # Where nearly all rows have the lowest value, they alone would fill the coverage, and leave no interval any width.
    mostly_floor = found.mean(found.truth == limits[0]) > options.coverage - tail
    ranges = int(np.clip(rows * tail * (1 + 2 * mostly_floor) // _ROWS_PER_TAIL, 1, _MOST_RANGES))
    place = _place(scaled, units)
    part = equal_ranges(place, ranges)
    masks, least = [part == at for at in np.unique(part)], 1e-3 * found.mean(np.abs(errors) / units) + 1e-12
    knots = np.array([place[it].mean() for it in masks])
    below, above = (
        np.maximum(
            [
                weighted_quantile(side * (errors / units)[it], weights[it], 1 - tail * (1 + mostly_floor))
                for it in masks
            ],
            least,
        )
        for side in (-1, 1)
    )
    heaped = [it for it in masks if np.average(found.truth[it] == limits[0], weights=weights[it]) > tail]
    floored = -np.inf if not heaped else np.inf if heaped[-1] is masks[-1] else float(place[heaped[-1]].max())
    shape = WithIntervals(fitted, scale, found.mean(predicted), *limits, difficulty, knots, below, above, floored)

    # A row's score is the least stretch of its interval that would hold its truth.
    stretches = np.where(errors > 0, errors / np.interp(place, knots, above), -errors / np.interp(place, knots, below))
    stretches = np.where((errors < 0) & (place <= floored), 0, stretches / units)
    stretch = min(weighted_quantile(stretches, weights, options.coverage * (rows + 1) / rows), _LARGEST_STRETCH)
    stretch = max(stretch, mostly_floor) * (1 + 1e-9) + 1e-9  # so that rounding never puts a tied value just outside
    result = replace(shape, below=stretch * below, above=stretch * above)
    return replace(result, validated=found.predicting(result.around(predicted, units)))


def _place(scaled: Floats, units: Floats) -> Floats:
    """Order rows by their prediction, and equal ones, such as medians of zero, by their difficulty."""
    return scaled + TIE_BREAK * np.log(units)


def _limits(values: Floats, holdout: Holdout) -> tuple[float, float]:
    """Return what no value seems to pass: zero, the end of a share, or a value at which many are heaped."""
    low, high = float(values.min()), float(values.max())
    floor, ceiling = (0.0 if low >= 0 else -np.inf), (0.0 if high <= 0 else np.inf)
    if low >= 0 and len(values) >= _FEWEST_FOR_A_SHARE and not holdout.folds:  # other rows may well go higher
        ceiling = next((whole for whole in (1.0, 100.0) if 0.95 * whole < high <= whole), ceiling)
    least = max(_HEAPED * len(values), 3)
    return low if np.sum(values == low) >= least else floor, high if np.sum(values == high) >= least else ceiling


def _difficulty(
    evidence: Evidence, found: Validated, scale: Scale, predicted: Floats, sizes: Floats, seed: int
) -> tuple[Difficulty | None, Floats]:
    """Learn the sizes of the held-out errors. Return the model, if it helps, and each row's size as others tell it."""
    nothing: tuple[None, Floats] = None, np.ones(len(sizes))
    part = np.random.default_rng(seed).permutation(found.clusters.max() + 1)[found.clusters] % _PARTS
    if np.bincount(part, minlength=_PARTS).min() < _FEWEST_FOR_DIFFICULTY / _PARTS or not sizes.any():
        return nothing
    from relpipe._learners.boosted import affordable_trees, common_parameters
    from relpipe._learners.lightgbm_import import lightgbm

    features = evidence.features
    numbers = np.argsort([not it.own for it in features.number_names], kind="stable")[:_MOST_COLUMNS]
    indicators = np.argsort(-column_support(features.indicators), kind="stable")[:_MOST_COLUMNS]
    followed = [at for at in relevant_relations(evidence) if evidence.kinds[at].is_path]
    model = Difficulty(np.sort(numbers), np.sort(indicators), tuple(followed[:_MOST_RELATIONS]), ())
    everyone = population_of(evidence)
    given = [
        model.columns(*(everyone.at(it, fold.tested) for it in model.facts(evidence.hiding(fold), scale)))
        for fold in found.folds
    ]
    inputs = model.inputs(predicted, np.vstack(given))
    # The floor keeps a row that happens to be exact from teaching that its like can never be wrong.
    sizes, weights = np.minimum(sizes, np.quantile(sizes, 0.995) + 1e-12) / found.mean(sizes) + 0.05, found.weights
    ample = affordable_trees(everyone.count) >= _PARTS * _MOST_ROUNDS
    parameters = common_parameters(1, seed) | {
        "objective": "gamma",
        "metric": "gamma",
        "learning_rate": 0.1 if ample else 0.3,
    }
    parameters |= {"num_leaves": 6, "min_data_in_leaf": 25, "max_bin": 31, "feature_fraction": 0.8}

    def train(at: int) -> Any:
        used, held = (lightgbm.Dataset(inputs[it], sizes[it], weight=weights[it]) for it in (part != at, part == at))
        return lightgbm.train(
            parameters,
            used,
            _MOST_ROUNDS if ample else _MOST_ROUNDS // 5,
            [held],
            callbacks=[lightgbm.early_stopping(10, verbose=False)],
        )

    boosters, units = parallel.each(train, range(_PARTS)), np.ones(len(sizes))
    for at, booster in enumerate(boosters):
        units[part == at] = booster.predict(inputs[part == at], num_threads=1)
    usual = found.mean(sizes)
    gains = found.by_cluster(sizes / usual + np.log(usual) - sizes / units - np.log(units))
    if gains.sum() <= np.sqrt(np.square(gains).sum()):
        return nothing
    return replace(model, boosters=tuple(boosters if ample else boosters[:1])), units
