"""What any method needs around it to predict numbers: a scale to learn on, and intervals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods import ic
from relpipe._methods.auto import Chosen
from relpipe._methods.fitted import Fitted
from relpipe._methods.numbers import curves, intervals, own_scale, scales
from relpipe._methods.numbers.own_scale import RowScale
from relpipe._methods.numbers.scales import CorrectionCurve, Rescaled, Scale
from relpipe._methods.rules_of_thumb import RepeatedNumber, better_rule
from relpipe._methods.validating import fit_and_validate
from relpipe._validation.comparison import CLEAR, has_lower_loss
from relpipe._validation.validated import Validated, score

_FAR_WORSE = 1.5  # times the median error


class _ScaleTrial(NamedTuple):
    """A method that was fitted on one scale."""

    fitted: Rescaled
    held_out: Validated  # in the target's own unit


def fit(method: str, evidence: Evidence, options: MethodOptions) -> intervals.WithIntervals:
    """Fit a method on the scale that validates best, and give it intervals from the same held-out rows."""
    best = _on_best_scale(method, evidence, options)
    follows_series = isinstance(best.fitted.core, own_scale.OwnScale | RepeatedNumber) or bool(
        options.series and options.series.step
    )
    has_own_scales = follows_series and _methods.supports(method, "learner")
    return intervals.fit(best.fitted, best.held_out, evidence, options, has_own_scales=has_own_scales)


def fit_without_intervals(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    """Fit a method on the scale that validates best."""
    return _on_best_scale(method, evidence, options).fitted


def _on_best_scale(method: str, evidence: Evidence, options: MethodOptions) -> _ScaleTrial:
    if not _methods.supports(method, "learner"):  # a constant or a vote is a mean of the values as they are
        return _on_scale(method, Scale(), evidence, options, medians=False)
    best = _learned(method, evidence, options)
    if method == "auto" and (rule := better_rule(evidence, options, best.held_out)):
        assert rule.validated
        return _ScaleTrial(_unchanged(rule), rule.validated)
    return best


def _learned(method: str, evidence: Evidence, options: MethodOptions) -> _ScaleTrial:
    """Learn on one scale for all rows or, in a forecast, on each row's own. Only one is tried where that is plain."""
    scale = None if options.selects else RowScale.of(evidence, options.series)
    if not (scale and options.series):
        return _on_common_scale(method, evidence, options)
    own = _on_own_scales(method, scale, evidence, options)
    if options.series.is_enough or not len(own.held_out.truth):
        return own
    common = _on_common_scale(method, evidence, options)
    presumed, challenger = (own, common) if options.series.is_presumed else (common, own)
    return challenger if _is_clearly_better(challenger.held_out, presumed.held_out, evidence, options) else presumed


def _is_clearly_better(challenger: Validated, presumed: Validated, evidence: Evidence, options: MethodOptions) -> bool:
    """A gain on a few outliers does not count, if the usual row is far worse for it."""
    target = evidence.target
    if not np.array_equal(challenger.rows, presumed.rows):
        return False
    usual, usual_before = (np.median(target.errors(run.truth, run.predictions)) for run in (challenger, presumed))
    losses = target.errors if options.metric == "mae" else target.losses
    return bool(usual <= _FAR_WORSE * usual_before) and has_lower_loss(losses, challenger, presumed, CLEAR)


def _on_own_scales(method: str, scale: RowScale, evidence: Evidence, options: MethodOptions) -> _ScaleTrial:
    learner = options.learner if method == "ic" else ic.learners_to_try(evidence, options)[0]
    fitted, held_out = own_scale.fit(
        scale, evidence, replace(options, learner=learner, medians=options.metric == "mae")
    )
    if method != "auto":
        return _ScaleTrial(_unchanged(fitted), held_out)
    smoothed = held_out.predicting(scale.start(evidence.features)[held_out.rows, None])
    runs = {"smoothing alone": smoothed, "stacked": held_out} if fitted.share else {"smoothing alone": smoothed}
    runs = runs if len(held_out.truth) else {}
    scores = {name: score(evidence.target, options.metric, run) for name, run in runs.items()}
    return _ScaleTrial(_unchanged(Chosen(fitted, "stacked", scores, options.metric)), held_out)


def _unchanged(fitted: Fitted) -> Rescaled:
    return Rescaled(fitted, Scale(), *curves.NO_CURVE)


def _on_common_scale(method: str, evidence: Evidence, options: MethodOptions) -> _ScaleTrial:
    wants_medians = options.metric == "mae"
    on_any_scale = replace(options, medians=wants_medians)  # a mean becomes a median on the way back
    trials = [
        _on_scale(method, scale, evidence, on_any_scale, medians=wants_medians)
        for scale in scales.to_try(evidence, options.learner)
    ]
    if not len(trials[0].held_out.truth):
        return trials[0]
    error = "mae" if wants_medians else "rmse"
    return min(trials, key=lambda trial: score(evidence.target, error, trial.held_out))


def _on_scale(method: str, scale: Scale, evidence: Evidence, options: MethodOptions, *, medians: bool) -> _ScaleTrial:
    def scaled_back(run: Validated) -> tuple[CorrectionCurve, Validated]:
        plain = replace(run, truth=evidence.truth[run.rows], predictions=scale.back(run.predictions.astype(float)))
        curve = curves.fit(scale, plain, medians=medians)
        return curve, plain.predicting(curve.applied(plain.predictions))

    def in_unit(run: Validated) -> Validated:
        _, corrected = scaled_back(run)
        return corrected.predicting(corrected.predictions.clip(*intervals.limits_of(evidence)))

    fitted, on_scale = fit_and_validate(method, scale.applied(evidence), replace(options, in_unit=in_unit))
    curve, held_out = scaled_back(on_scale)
    return _ScaleTrial(Rescaled(fitted, scale, *curve), held_out)
