"""The curve that turns predictions into means or medians.

What is learned on a logarithmic scale comes back as neither, and what is learned by least squares is no median. Each
range of predictions is therefore moved to the mean or the median of its held-out rows.
"""

from collections.abc import Callable

import numpy as np

from relpipe._core.evidence import Floats, Ints
from relpipe._core.evidence.folds import effective_size
from relpipe._methods.numbers.scales import CorrectionCurve, Scale, equal_ranges
from relpipe._targets.metrics import weighted_quantile
from relpipe._validation.validated import Validated

_ROWS_PER_POINT = 120  # held-out rows, behind each point of a curve
_MOST_POINTS = 20
_STEEPEST_SLOPE = 3  # past the last point, where no held-out row can check it
_WORTHWHILE_GAIN = 0.01  # the share of the absolute error that a curve of medians must save

NO_CURVE = CorrectionCurve(np.zeros(0), np.zeros(0))

# Takes the rows' values, weights and range numbers, and gives the mean or the median of each range.
_Centers = Callable[[Floats, Floats, Ints], Floats]


def fit(scale: Scale, held_out: Validated, *, medians: bool) -> CorrectionCurve:
    """Return the curve for a method that learned on some scale, given its predictions in the target's unit."""
    if not len(held_out.truth):
        return NO_CURVE
    if medians:
        return _curve_of_medians_if_it_gains(scale, held_out)
    if scale.knee:
        return _curve(scale, held_out.predictions[:, 0], held_out.truth, held_out.weights, _means)
    return NO_CURVE


def _curve_of_medians_if_it_gains(scale: Scale, held_out: Validated) -> CorrectionCurve:
    predicted = held_out.predictions[:, 0]
    truth = held_out.truth
    weights = held_out.weights
    curve = _curve(scale, predicted, truth, weights, _medians)
    corrected = curve.applied(predicted)
    spans_periods = held_out.periods.max() > 0 and any(fold.after is not None for fold in held_out.folds)
    if spans_periods:  # the curve of one period may not suit the next, so each is judged by that of the others
        for period in np.unique(held_out.periods):
            is_other = held_out.periods != period
            of_others = _curve(scale, predicted[is_other], truth[is_other], weights[is_other], _medians)
            corrected[~is_other] = of_others.applied(predicted[~is_other])
    error_with = held_out.mean(np.abs(corrected - truth))
    error_without = held_out.mean(np.abs(predicted - truth))
    return curve if error_with < (1 - _WORTHWHILE_GAIN) * error_without else NO_CURVE


def _curve(scale: Scale, predicted: Floats, truth: Floats, weights: Floats, centers: _Centers) -> CorrectionCurve:
    """Return the rising curve from the center of each range of predictions to the center of its true values."""
    point_count = int(np.clip(effective_size(weights) // _ROWS_PER_POINT, 1, _MOST_POINTS))
    ranges = equal_ranges(predicted, point_count)
    knots = centers(predicted, weights, ranges)
    from scipy import optimize  # a saved model does without it

    levels = optimize.isotonic_regression(centers(truth, weights, ranges), weights=np.bincount(ranges, weights)).x
    slope = float(np.clip(_slope_beyond(scale, knots[-1], levels[-1]), 0, _STEEPEST_SLOPE))
    lowest = min(predicted.min(), truth.min())
    if lowest >= knots[0]:
        return CorrectionCurve(knots, levels, slope)
    # The curve goes on down to the lowest value, but neither falls below the lowest truth nor turns upward.
    level_of_lowest = levels[0] - (knots[0] - lowest) * _slope_beyond(scale, knots[0], levels[0])
    level_of_lowest = min(max(level_of_lowest, truth.min()), levels[0])
    return CorrectionCurve(np.r_[lowest, knots], np.r_[level_of_lowest, levels], slope)


def _slope_beyond(scale: Scale, knot: float, level: float) -> float:
    """Return the slope past an end point. On a logarithmic scale its correction is a factor, and else a shift."""
    return level / knot if scale.knee and knot > 0 else 1.0


def _means(values: Floats, weights: Floats, ranges: Ints) -> Floats:
    return np.asarray(np.bincount(ranges, values * weights) / np.bincount(ranges, weights))


def _medians(values: Floats, weights: Floats, ranges: Ints) -> Floats:
    members = [ranges == number for number in np.unique(ranges)]
    return np.array([weighted_quantile(values[rows], weights[rows], 0.5) for rows in members])
