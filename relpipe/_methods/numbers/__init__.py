"""What any method needs around it to predict numbers: a scale to learn on, and intervals."""

from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.holdout import Validated
from relpipe._core.options import MethodOptions
from relpipe._methods.numbers import intervals, scales
from relpipe._task.expectation import score
from relpipe._task.folds import validation_folds
from relpipe._task.metrics import METRICS


def fit(method: str, evidence: Evidence, options: MethodOptions) -> intervals.WithIntervals:
    """Fit a method on the scale that validates best, and give it intervals from the same held-out rows."""
    learns = _methods.supports(method, "learner")
    trials = []
    for scale in scales.to_try(evidence, options.learner) if learns else [scales.Scale()]:
        # R² reads the same on any scale. The mean that it asks for becomes a median on the way back.
        inner = replace(options, metric="r2", medians=options.metric == "mae") if learns else options
        fitted, found = _validated(method, scale.applied(evidence), inner)
        found = replace(found, truth=Validated.of(evidence, found.folds, found.predictions).truth)
        rescaled = scales.rescaled(fitted, scale, found, medians=learns and options.metric == "mae")
        trials.append((rescaled, found.predicting(rescaled.restored(found.predictions))))
    if len(trials) > 1 and len(trials[0][1].truth):
        metric = "mae" if options.metric == "mae" else "rmse"
        trials.sort(key=lambda trial: -METRICS[metric].gain(score(evidence.target, metric, trial[1]), 0))
    return intervals.fit(*trials[0], evidence, options)


def _validated(method: str, evidence: Evidence, options: MethodOptions) -> tuple[_methods.Fitted, Validated]:
    """Fit a method, and return it with its predictions for held-out rows. Some methods have those already."""
    fitted = _methods.fit(method, evidence, options)
    if found := _methods.validated(fitted):
        return fitted, found
    folds = validation_folds(evidence, options.seed)
    predictions = [np.zeros((0, 1)), *(_methods.held_out(method, evidence, fold, options) for fold in folds)]
    return fitted, Validated.of(evidence, folds, np.concatenate(predictions))
