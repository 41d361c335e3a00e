"""Splitting known rows for validation."""

import warnings

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from relpipe._evidence import Evidence, Ints


def stratified_folds(evidence: Evidence, folds: int, seed: int) -> list[Ints]:
    """The known rows in parts of equal class shares, as far as the class sizes allow."""
    known, labels = evidence.known, evidence.labels[evidence.known]
    folds = min(folds, len(known))
    splitter = StratifiedKFold if np.bincount(labels).max() >= folds else KFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than folds is simply absent from some
        return [known[part] for _, part in splitter(folds, shuffle=True, random_state=seed).split(known, labels)]
