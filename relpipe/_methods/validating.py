"""Running methods on held-out known rows."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from relpipe import _methods
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._methods import ic, ica
from relpipe._methods.fitted import Fitted
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.out_of_fold import each_fold, joined, out_of_fold
from relpipe._validation.validated import Validated


class Run(NamedTuple):
    """What one method predicted for the held-out rows."""

    held_out: Validated
    seconds: float = 0.0  # for one fit
    choice: str | None = None  # what `auto` picked


class _FoldResult(NamedTuple):
    predictions: Floats
    seconds: float
    choice: str | None


def held_out(name: str, evidence: Evidence, options: MethodOptions, folds: Sequence[Fold] | None = None) -> Validated:
    """Fit a METHOD or METHOD:LEARNER without each fold, by default those to compare on, and predict that fold."""

    def predict(training: Evidence, fold: Fold) -> Floats:
        return _methods.infer_rows(_methods.fit_named(name, training, options), training, fold.tested)

    return out_of_fold(evidence, folds_to_compare(evidence, options.seed) if folds is None else folds, predict)


def fit_and_validate(method: str, evidence: Evidence, options: MethodOptions) -> tuple[Fitted, Validated]:
    """Fit a method, and return it with its predictions for held-out rows. Some methods have those already."""
    fitted = _methods.fit(method, evidence, options)
    return fitted, fitted.validated or held_out(method, evidence, options)


def run_methods(
    methods: Sequence[str], evidence: Evidence, options: MethodOptions, folds: Sequence[Fold]
) -> dict[str, Run]:
    """Validate methods as a user gets them. One that validates itself is fitted once, and the others for each fold."""
    runs = {}
    for method in methods:
        _methods.load(method, evidence.target.objective)  # now, so that no time includes an import
        if _methods.problem_of(evidence).validates_itself(method, options):
            began = time.perf_counter()
            fitted = _methods.fit_in_full(method, evidence, options)
            if run := own_run(fitted, time.perf_counter() - began):
                runs[method] = run
    others = [method for method in methods if method not in runs]
    return runs | _fold_by_fold(others, evidence, options, folds)


def own_run(fitted: Fitted, seconds: float) -> Run | None:
    """Return what a method predicted for held-out rows while it was fitted, if it predicted any."""
    if fitted.validated is None or not len(fitted.validated.truth):
        return None
    return Run(fitted.validated, seconds, fitted.choice)


def _fold_by_fold(
    methods: Sequence[str], evidence: Evidence, options: MethodOptions, folds: Sequence[Fold]
) -> dict[str, Run]:
    def run_all(training: Evidence, fold: Fold) -> dict[str, _FoldResult]:
        fits: dict[str, Fitted] = {}
        results: dict[str, _FoldResult] = {}
        for method in methods:
            began = time.perf_counter()
            local = fits.get("ic")
            if method == "ica" and isinstance(local, ic.Independent):  # it starts from that model, and counts its time
                fits[method] = ica.fit(training, options, local)
                began -= results["ic"].seconds
            else:
                fits[method] = _methods.fit_in_full(method, training, options)
            predictions = _methods.infer_rows(fits[method], training, fold.tested)
            results[method] = _FoldResult(predictions, time.perf_counter() - began, fits[method].choice)
        return results

    if not methods:
        return {}
    by_fold = each_fold(evidence, folds, run_all, progress="Validating")
    return {method: _as_run(evidence, folds, [results[method] for results in by_fold]) for method in methods}


def _as_run(evidence: Evidence, folds: Sequence[Fold], results: Sequence[_FoldResult]) -> Run:
    predicted = joined(evidence, folds, [result.predictions for result in results])
    if not results:
        return Run(predicted)
    seconds = sum(result.seconds for result in results) / len(results)
    [(commonest_choice, _)] = Counter(result.choice for result in results).most_common(1)
    return Run(predicted, seconds, commonest_choice)
