"""What any method needs around it to predict numbers: a scale to learn on, and intervals."""

from dataclasses import replace
from typing import NamedTuple

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods.fitted import Fitted
from relpipe._methods.numbers import curves, intervals, scales
from relpipe._methods.numbers.scales import Rescaled, Scale
from relpipe._methods.validating import fit_and_validate
from relpipe._validation.validated import Validated, score


class _ScaleTrial(NamedTuple):
    """A method that was fitted on one scale."""

    fitted: Rescaled
    held_out: Validated  # in the target's own unit


def fit(method: str, evidence: Evidence, options: MethodOptions) -> intervals.WithIntervals:
    """Fit a method on the scale that validates best, and give it intervals from the same held-out rows."""
    best = _on_best_scale(method, evidence, options)
    return intervals.fit(best.fitted, best.held_out, evidence, options)


def fit_without_intervals(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method on the scale that validates best."""
    return _on_best_scale(method, evidence, options).fitted


def _on_best_scale(method: str, evidence: Evidence, options: MethodOptions) -> _ScaleTrial:
    if not _methods.supports(method, "learner"):  # a constant or a vote is a mean of the values as they are
        return _on_scale(method, Scale(), evidence, options, medians=False)
    wants_medians = options.metric == "mae"
    # R² reads the same on any scale. The mean that it asks for becomes a median on the way back.
    on_any_scale = replace(options, metric="r2", medians=wants_medians)
    trials = [
        _on_scale(method, scale, evidence, on_any_scale, medians=wants_medians)
        for scale in scales.to_try(evidence, options.learner)
    ]
    if not len(trials[0].held_out.truth):
        return trials[0]
    error = "mae" if wants_medians else "rmse"
    return min(trials, key=lambda trial: score(evidence.target, error, trial.held_out))


def _on_scale(method: str, scale: Scale, evidence: Evidence, options: MethodOptions, *, medians: bool) -> _ScaleTrial:
    fitted, on_scale = fit_and_validate(method, scale.applied(evidence), options)
    scaled_back = scale.back(on_scale.predictions.astype(float))
    held_out = replace(on_scale, truth=evidence.truth[on_scale.rows], predictions=scaled_back)
    curve = curves.fit(scale, held_out, medians=medians)
    return _ScaleTrial(Rescaled(fitted, scale, *curve), held_out.predicting(curve.applied(scaled_back)))
