"""Fitting a method together with its predictions for held-out rows."""

from collections.abc import Sequence

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.holdout import Fold, Validated
from relpipe._core.options import MethodOptions
from relpipe._task.folds import validation_folds


def fit_and_validate(
    method: str, evidence: Evidence, options: MethodOptions, folds: Sequence[Fold] | None = None
) -> tuple[_methods.Fitted, Validated]:
    """Fit a method, and return it with its predictions for held-out rows. Some methods have those already.

    With `folds`, the predictions start with the rows of those.
    """
    fitted = _methods.fit(method, evidence, options)
    if (found := _methods.validated(fitted)) and (folds is None or _starts_with(found.folds, folds)):
        return fitted, found
    return fitted, held_out(method, evidence, options, folds)


def held_out(method: str, evidence: Evidence, options: MethodOptions, folds: Sequence[Fold] | None = None) -> Validated:
    """Fit a method without each fold, by default those of the evidence, and return its predictions for them."""
    folds = validation_folds(evidence, options.seed) if folds is None else folds
    nothing = evidence.outputs(evidence.known[:0])
    predictions = [nothing, *(_methods.held_out(method, evidence, fold, options) for fold in folds)]
    return Validated.of(evidence, folds, np.concatenate(predictions))


def _starts_with(own: Sequence[Fold], wanted: Sequence[Fold]) -> bool:
    """Return whether a method's own folds test the wanted rows first."""
    own = [fold for fold in own if len(fold.tested)]
    return len(own) >= len(wanted) and all(
        np.array_equal(mine.tested, other.tested) for mine, other in zip(own, wanted, strict=False)
    )
