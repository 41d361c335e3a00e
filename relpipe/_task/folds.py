"""Splitting known rows for validation."""

import math
import warnings

import numpy as np

from relpipe._core.evidence import Evidence, Ints
from relpipe._core.holdout import Fold

_ENOUGH_ROWS = 2000  # validated rows, after which further folds would hardly change a choice
_ENOUGH_UNCOMMON = 100  # of them, outside the commonest class


def known_row_folds(evidence: Evidence, folds: int, seed: int) -> list[Ints]:
    """Split the known rows by scikit-learn's StratifiedKFold, or by KFold where every class is too small for that."""
    from sklearn.model_selection import KFold, StratifiedKFold

    known, labels = evidence.known, evidence.labels[evidence.known]
    folds = min(folds, len(known))
    splitter = StratifiedKFold if np.bincount(labels).max() >= folds else KFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than folds is simply absent from some
        return [known[part] for _, part in splitter(folds, shuffle=True, random_state=seed).split(known, labels)]


def stratified_folds(labels: Ints, parts: int, seed: int) -> list[Ints]:
    """Split row positions into folds with equal class shares. It needs no import of scikit-learn."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    return [np.sort(order[at::parts]) for at in range(min(parts, len(labels)))]


def can_validate(evidence: Evidence) -> bool:
    """Return whether enough labels are known to spare some."""
    return len(evidence.known) >= 2 * len(evidence.classes)


def validation_folds(evidence: Evidence, seed: int, parts: int = 5) -> list[Fold]:
    """Return the folds of the evidence's holdout, or else as many random ones as it takes to judge a choice."""
    if evidence.holdout.folds or not can_validate(evidence):
        return list(evidence.holdout.folds)
    folds = known_row_folds(evidence, parts, seed)
    return [Fold.of(rows) for rows in folds[: enough_folds(evidence, len(folds[0]))]]


def enough_folds(evidence: Evidence, size: int) -> int:
    """Return how many random folds that test so many rows it takes to judge a choice."""
    uncommon = size * (1 - float(evidence.prior.max()))
    return math.ceil(max(_ENOUGH_ROWS / max(size, 1), _ENOUGH_UNCOMMON / max(uncommon, 1)))
