"""Scoring one fold's probabilities against its truth."""

import numpy as np
from sklearn import metrics

from relpipe._core.evidence import Floats, Ints

F1 = "f1 of "  # before the number of each class that the fold holds or that is predicted in it
_LEAST_PROBABILITY = 1e-15  # a class that a fold never saw gets none, and its loss must stay finite


def score(truth: Ints, beliefs: Floats, positive: int | None) -> dict[str, float]:
    """Ranking scores need a positive class, and rows on both sides of it."""
    predicted = beliefs.argmax(axis=1)
    scores = {
        "accuracy": np.mean(predicted == truth),
        "log_loss": -np.log(np.maximum(beliefs[np.arange(len(truth)), truth], _LEAST_PROBABILITY)).mean(),
    }
    classes = np.union1d(truth, predicted)
    for label, value in zip(classes, metrics.f1_score(truth, predicted, average=None, zero_division=0), strict=True):
        scores[f"{F1}{label}"] = value
    if positive is not None and len(np.unique(truth)) == 2:
        scores["roc_auc"] = metrics.roc_auc_score(truth == positive, beliefs[:, positive])
        scores["average_precision"] = metrics.average_precision_score(truth == positive, beliefs[:, positive])
    return {name: float(value) for name, value in scores.items()}
