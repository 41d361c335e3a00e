"""What any method needs around it to predict numbers: a scale to learn on, and intervals."""

from dataclasses import replace

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods.numbers import intervals, scales
from relpipe._methods.validating import fit_and_validate
from relpipe._targets.metrics import METRICS
from relpipe._validation.validated import Validated, score


def fit(method: str, evidence: Evidence, options: MethodOptions) -> intervals.WithIntervals:
    """Fit a method on the scale that validates best, and give it intervals from the same held-out rows."""
    return intervals.fit(*_on_best_scale(method, evidence, options), evidence, options)


def fit_without_intervals(method: str, evidence: Evidence, options: MethodOptions) -> _methods.Fitted:
    """Fit a method on the scale that validates best."""
    return _on_best_scale(method, evidence, options)[0]


def _on_best_scale(method: str, evidence: Evidence, options: MethodOptions) -> tuple[scales.Rescaled, Validated]:
    learns = _methods.supports(method, "learner")
    trials = []
    for scale in scales.to_try(evidence, options.learner) if learns else [scales.Scale()]:
        # R² reads the same on any scale. The mean that it asks for becomes a median on the way back.
        inner = replace(options, metric="r2", medians=options.metric == "mae") if learns else options
        fitted, found = fit_and_validate(method, scale.applied(evidence), inner)
        found = replace(found, truth=Validated.of(evidence, found.folds, found.predictions).truth)
        rescaled = scales.rescaled(fitted, scale, found, medians=learns and options.metric == "mae")
        trials.append((rescaled, found.predicting(rescaled.restored(found.predictions))))
    if len(trials) > 1 and len(trials[0][1].truth):
        metric = "mae" if options.metric == "mae" else "rmse"
        trials.sort(key=lambda trial: -METRICS[metric].gain(score(evidence.target, metric, trial[1]), 0))
    return trials[0]
