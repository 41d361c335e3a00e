"""Predicting each known row with its own label hidden, to find the labels that are likely wrong."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold, Holdout
from relpipe._core.options import MethodOptions
from relpipe._validation.out_of_fold import each_fold
from relpipe._validation.planning.planner import Planner

Explain = Callable[[_methods.Fitted, Evidence, Floats, Ints], list[str]]


def out_of_fold(
    evidence: Evidence, planner: Planner, method: str, options: MethodOptions, explain: Explain | None
) -> tuple[Floats, list[str] | None]:
    """Return a prediction for each known row, and its reasons, from a fit that never saw the row's label."""
    evidence = replace(evidence, holdout=Holdout())
    folds = planner.audit_folds(evidence)

    def predict(training: Evidence, fold: Fold) -> tuple[Floats, list[str]]:
        with log.recorded([], silent=True):
            fitted = _methods.fit_in_full(method, training, options)
        inferred = fitted.infer(training)
        positions = training.hidden.searchsorted(fold.tested)
        return inferred[positions], explain(fitted, training, inferred, positions) if explain else []

    results = each_fold(evidence, folds, predict, progress="Auditing")
    in_row_order = np.argsort(np.concatenate([fold.tested for fold in folds]))
    predictions = np.concatenate([fold_predictions for fold_predictions, _ in results], dtype=float)
    reasons = [reason for _, fold_reasons in results for reason in fold_reasons]
    return predictions[in_row_order], [reasons[position] for position in in_row_order] if explain else None
