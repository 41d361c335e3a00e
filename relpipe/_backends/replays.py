"""The trials of an evaluation of rows that wait. On either backend, each replays an earlier date."""

from functools import partial
from typing import cast

import numpy as np

from relpipe._backends.base import HeldOut, Trial, Validation
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._methods import Fitted, survival
from relpipe._methods.survival.model import Survival


def replayed_validation(evidence: Evidence, options: MethodOptions) -> Validation:
    """Make a trial of each fold of the evidence's holdout."""
    folds = [survival.tested(evidence, fold, options) for fold in evidence.holdout.folds]
    if len(folds) < 2:
        raise DataError("too few rows had ended at earlier dates to replay them. Add older rows.")
    log.note(evidence.holdout.reason)
    ended_then = [len(evidence.known) - len(fold.hidden) for fold in folds]

    def trial(fold: Fold, ended: int) -> Trial:
        def fit(method: str, options: MethodOptions) -> Fitted:
            return survival.fit_at(method, evidence, fold, options)

        truth = survival.outcomes(evidence, fold.tested, options)
        test = HeldOut(100 * ended / len(evidence.known), truth, partial(_predict, evidence, fold), fold.weights)
        return Trial(fit, [test])

    class_sizes = np.bincount(evidence.labels[evidence.known], minlength=len(evidence.classes))
    test_to_train = sum(len(fold.tested) for fold in folds) / sum(ended_then)
    trials = map(trial, folds, ended_then)
    return Validation(evidence.target, class_sizes, trials, len(folds), 1, test_to_train, evidence.holdout.split)


def _predict(evidence: Evidence, fold: Fold, fitted: Fitted) -> Floats:
    return survival.predicted_then(cast(Survival, fitted), evidence, fold)
