"""Conformal intervals, from a method's errors on held-out rows.

Errors are measured in units of each row's difficulty (Lei et al., "Distribution-Free Predictive Inference for
Regression"). Their quantiles in each range of predictions give an interval its shape, and one common factor then
stretches all intervals until they hold the share of the rows that was asked for.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Mask
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._methods.fitted import Fitted, Step
from relpipe._methods.numbers import difficulty, row_widths
from relpipe._methods.numbers.difficulty import Difficulty
from relpipe._methods.numbers.own_scale import RowScale
from relpipe._methods.numbers.row_widths import RowWidths
from relpipe._methods.numbers.scales import Scale, equal_ranges, knee_of
from relpipe._targets.metrics import weighted_quantile
from relpipe._validation.validated import Validated

TIE_BREAK = 1e-3  # the weight of a row's log difficulty in its place, which is too small to do more than break ties

_ROWS_PER_TAIL = 20  # a range of predictions is large enough to have so many rows past each bound
_MOST_RANGES = 10
_FINER_AT_FLOOR = 3  # times as many ranges where nearly all rows have the lowest value, to set the others apart
_LEAST_REACH = 1e-3  # of the mean error: how far a bound lies from its prediction at least, before it is stretched
_NO_ERROR = 1e-12  # added to that, since the mean error may be zero
_ROUNDING = 1e-9  # added to the stretch, so that rounding never puts a tied value just outside

# Another period or region differs from the held-out ones, unless history follows that. So those may miss this often.
_MISSES_BEFORE_DRIFT = 0.7

_HEAPED_SHARE = 0.02  # of the known values, at the lowest or the highest, which is then a limit
_FEWEST_HEAPED = 3  # values, for the same
_WHOLES = (1.0, 100.0)  # the ends of a share and of a percentage
_NEARLY_WHOLE = 0.95  # of such an end, which the highest value must pass for it to be taken as a limit
_FEWEST_FOR_A_SHARE = 200  # known values, for the same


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
    widths: RowWidths | None = None  # of a forecast whose rows have scales of their own. They stand for `difficulty`
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        facts = None
        if self.widths:
            facts = population.for_hidden(self.widths.facts, population.features)
        elif self.difficulty:
            facts = population.for_hidden(self.difficulty.facts, *self.difficulty.sources(evidence, self.scale))
        return rowwise(self._limited_and_bounded, self.fitted.infer(evidence), facts)

    def with_bounds(self, predicted: Floats, difficulties: Floats) -> Floats:
        """Return predictions that lie within the limits, with their low and high bounds, as (rows, 3)."""
        scaled = self.scale.forward(predicted)
        places = _places(scaled, difficulties)
        low = self.scale.back(scaled - difficulties * np.interp(places, self.knots, self.below))
        high = self.scale.back(scaled + difficulties * np.interp(places, self.knots, self.above))
        low = np.where(places <= self.floored, self.floor, low)
        return np.column_stack([predicted, np.clip(low, self.floor, predicted), np.clip(high, predicted, self.ceiling)])

    def _limited_and_bounded(self, predictions: Floats, facts: Floats | None) -> Floats:
        predicted = np.clip(predictions[:, 0], self.floor, self.ceiling)
        model = self.widths or self.difficulty
        if model is None or facts is None or not len(predicted):
            return self.with_bounds(predicted, np.ones(len(predicted)))
        return self.with_bounds(predicted, model.predict(self.scale.forward(predicted), facts))


class _Errors(NamedTuple):
    """What the intervals are made from. Each array has an entry for every held-out row."""

    signed: Floats  # the truth less the prediction, on the intervals' scale and in units of difficulty
    places: Floats  # by which the rows are cut into ranges
    weights: Floats
    is_at_floor: Mask  # whether the truth is the lowest possible value


class _Shape(NamedTuple):
    """The fields of `WithIntervals` that say where the bounds lie."""

    knots: Floats
    below: Floats
    above: Floats
    floored: float = -np.inf


def fit(
    fitted: Fitted, held_out: Validated, evidence: Evidence, options: MethodOptions, *, has_own_scales: bool = False
) -> WithIntervals:
    """Give a method the intervals that hold `options.coverage` of its held-out rows."""
    values = evidence.truth[evidence.known]
    scale = Scale.of(values, knee_of(values))
    widths = None
    floor, ceiling = limits_of(evidence)
    predicted = np.clip(held_out.predictions[:, 0], floor, ceiling)
    if _conformal_share(held_out.weights, options.coverage) <= 1:
        limited = held_out.predicting(predicted[:, None])
        if has_own_scales and (row_scale := RowScale.of(evidence, options.series)):
            scale, model = Scale.of(values, None), None
            widths, difficulties = row_widths.fit(row_scale, evidence, limited, scale, options)
        else:
            model, difficulties = difficulty.fit(evidence, limited, scale, options.seed)
        scaled = scale.forward(predicted)
        signed = (scale.forward(held_out.truth) - scaled) / difficulties
        errors = _Errors(signed, _places(scaled, difficulties), held_out.weights, held_out.truth == floor)
        coverage = options.coverage
        if evidence.holdout.by_fold and not (options.series or evidence.features.has_history):
            errors = _shifted_both_ways(errors) if evidence.holdout.is_one_period else errors
            coverage = 1 - _MISSES_BEFORE_DRIFT * (1 - coverage)
        shape = _shape_from_errors(errors, coverage, skips_certain_rows=has_own_scales)
        average = held_out.mean(predicted)
    else:
        log.warn(
            f"Too few values are known to measure intervals of {100 * options.coverage:g}%, so they come from the "
            "spread of the known values."
        )
        model = None
        difficulties = np.ones(len(predicted))
        shape = _shape_from_spread(len(values), options.coverage)
        average = float(values.mean())
    result = WithIntervals(fitted, scale, average, floor, ceiling, model, *shape, widths)
    return replace(result, validated=held_out.predicting(result.with_bounds(predicted, difficulties)))


def _conformal_share(weights: Floats, coverage: float, fitted_bounds: int = 1) -> float:
    """Return the share of the held-out rows that intervals must hold, to hold a new row as often as was asked.

    Each bound that is fitted on those rows holds about one of them for free.
    """
    row_count = effective_size(weights)
    return coverage * (row_count + fitted_bounds) / row_count if row_count else np.inf


def _shifted_both_ways(errors: _Errors) -> _Errors:
    """Return the errors of one period, and again as if it had been off in the other direction."""
    shift = weighted_quantile(errors.signed, errors.weights, 0.5)
    signed = np.r_[errors.signed, errors.signed - 2 * shift]
    return _Errors(signed, np.tile(errors.places, 2), np.tile(errors.weights, 2), np.tile(errors.is_at_floor, 2))


def _places(scaled: Floats, difficulties: Floats) -> Floats:
    """Order rows by their prediction, and equal ones, such as medians of zero, by their difficulty."""
    return scaled + TIE_BREAK * np.log(difficulties)


def _shape_from_spread(value_count: int, coverage: float) -> _Shape:
    """Return Student's interval of the difference between two values, each of which has a spread of 1."""
    tail = (1 - coverage) / 2
    reach = np.array([special.stdtrit(max(value_count - 1, 1), 1 - tail) * np.sqrt(2)])
    return _Shape(np.zeros(1), reach, reach)


def _shape_from_errors(errors: _Errors, coverage: float, *, skips_certain_rows: bool) -> _Shape:
    """Take the errors' quantiles in each range of predictions, and stretch them all to the coverage.

    Series that have ended or are shut always lie in their intervals, and would make up for misses of those that sell.
    """
    tail = (1 - coverage) / 2
    rows_in_tail = effective_size(errors.weights) * tail
    if np.average(errors.is_at_floor, weights=errors.weights) > coverage - tail:
        # The rows at the floor alone would fill the coverage, and leave no interval any width. So the high bounds
        # get both tails, and are never narrowed.
        ranges = _ranges(errors.places, _FINER_AT_FLOOR * rows_in_tail)
        shape = _quantiles(errors, ranges, 1 - 2 * tail)
        least_stretch = 1.0
    else:
        ranges = _ranges(errors.places, rows_in_tail)
        shape = _quantiles(errors, ranges, 1 - tail)
        least_stretch = 0.0
    shape = shape._replace(floored=_last_place_at_floor(errors, ranges, tail))
    needed = _stretches_needed(errors, shape)
    counts = np.ones(len(needed), bool)
    if skips_certain_rows:
        uncertain = [
            rows for rows in ranges if np.average(errors.is_at_floor[rows], weights=errors.weights[rows]) < 1 - tail
        ]
        counts = np.any(uncertain, axis=0) if uncertain else counts
    weights = errors.weights[counts]
    stretch = weighted_quantile(needed[counts], weights, min(_conformal_share(weights, coverage, 2), 1))
    stretch = max(stretch, least_stretch) * (1 + _ROUNDING) + _ROUNDING
    return shape._replace(below=stretch * shape.below, above=stretch * shape.above)


def _ranges(places: Floats, rows_in_tail: float) -> list[Mask]:
    """Cut the rows by their places into as many ranges as have enough rows in a tail. The lowest comes first."""
    range_count = int(np.clip(rows_in_tail // _ROWS_PER_TAIL, 1, _MOST_RANGES))
    range_numbers = equal_ranges(places, range_count)
    return [range_numbers == number for number in np.unique(range_numbers)]


def _quantiles(errors: _Errors, ranges: list[Mask], share: float) -> _Shape:
    """Return the bounds that each leave this share of a range's rows on their inner side."""
    least = _LEAST_REACH * np.average(np.abs(errors.signed), weights=errors.weights) + _NO_ERROR
    below = [weighted_quantile(-errors.signed[rows], errors.weights[rows], share) for rows in ranges]
    above = [weighted_quantile(errors.signed[rows], errors.weights[rows], share) for rows in ranges]
    knots = np.array([errors.places[rows].mean() for rows in ranges])
    return _Shape(knots, np.maximum(below, least), np.maximum(above, least))


def _last_place_at_floor(errors: _Errors, ranges: list[Mask], tail: float) -> float:
    """Return the end of the highest range in which more than a tail of the rows have the lowest possible value."""
    for rows in reversed(ranges):
        if np.average(errors.is_at_floor[rows], weights=errors.weights[rows]) > tail:
            return np.inf if rows is ranges[-1] else float(errors.places[rows].max())
    return -np.inf


def _stretches_needed(errors: _Errors, shape: _Shape) -> Floats:
    """Return for each row the least stretch of its interval that would hold its truth."""
    upward = errors.signed / np.interp(errors.places, shape.knots, shape.above)
    downward = -errors.signed / np.interp(errors.places, shape.knots, shape.below)
    downward[errors.places <= shape.floored] = 0  # their low bound is the floor
    return np.where(errors.signed > 0, upward, downward)


def limits_of(evidence: Evidence) -> tuple[float, float]:
    """Return the lowest and the highest value that a prediction may have."""
    values = evidence.truth[evidence.known]
    return _floor(values), _ceiling(values, evidence.holdout)


def _floor(values: Floats) -> float:
    """Return what no value seems to fall below: a value at which many are heaped, or zero."""
    lowest = float(values.min())
    if _is_heaped(values, lowest):
        return lowest
    return 0.0 if lowest >= 0 else -np.inf


def _ceiling(values: Floats, holdout: Holdout) -> float:
    """Return what no value seems to exceed: a value at which many are heaped, the end of a share, or zero."""
    highest = float(values.max())
    if _is_heaped(values, highest):
        return highest
    # Planned folds mean that the rows to predict are unlike the known ones, and may well go higher.
    if values.min() >= 0 and len(values) >= _FEWEST_FOR_A_SHARE and not holdout.folds:
        for whole in _WHOLES:
            if _NEARLY_WHOLE * whole < highest <= whole:
                return whole
    return 0.0 if highest <= 0 else np.inf


def _is_heaped(values: Floats, value: float) -> bool:
    return bool(np.sum(values == value) >= max(_HEAPED_SHARE * len(values), _FEWEST_HEAPED))
