"""The metrics that `auto` can optimize and that relpipe states. Each scores weighted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from relpipe._core.evidence import Floats, Mask, Objective, Values

F1_PREFIX = "f1 of "  # in a fold's scores, before the number of each class that it holds or predicts
LEAST_PROBABILITY = 1e-15  # a class that a fold never saw gets none, and its loss must stay finite

# Takes the truth, the predictions, the rows' weights and any positive class. It gives NaN where it is undefined.
Scorer = Callable[[Values, Floats, Floats, int | None], float]


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. One that is a mean over the rows has `of_rows`, and any other `of_all`."""

    words: str
    of_rows: Callable[[Values, Floats], Floats] | None = None
    of_all: Scorer | None = None
    is_loss: bool = False  # lower is better, and there is no upper bound
    objective: Objective | Literal["rankings"] = "classes"  # what it scores
    ranks: bool = False  # it compares rows with each other, so only within one fold
    balancing: tuple[float, ...] = (0.0,)  # class weights that may suit it, as powers of the inverse class shares

    def score(self, truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
        if self.of_rows:
            return float(np.average(self.of_rows(truth, predictions), weights=weights))
        assert self.of_all
        return self.of_all(truth, predictions, weights, positive)

    def gain(self, score: float, over: float) -> float:
        """Return by how much one score is better than another."""
        return over - score if self.is_loss else score - over


def _right(truth: Values, predictions: Floats) -> Floats:
    return np.asarray(predictions.argmax(axis=1) == truth, float)


def _log_losses(truth: Values, predictions: Floats) -> Floats:
    return -np.log(np.maximum(predictions[np.arange(len(truth)), truth], LEAST_PROBABILITY))


def _by_class(truth: Values, predictions: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weight of each class's rows that are right, of all its rows, and of the rows predicted as it."""
    predicted = predictions.argmax(axis=1)

    def total(classes: Values, row_weights: Floats) -> Floats:
        return np.asarray(np.bincount(classes, row_weights, predictions.shape[1]), float)

    return total(truth, weights * (predicted == truth)), total(truth, weights), total(predicted, weights)


def _balanced_accuracy(truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
    right, true, _ = _by_class(truth, predictions, weights)
    return float(np.mean(right[true > 0] / true[true > 0]))


def f1_by_class(truth: Values, predictions: Floats, weights: Floats) -> dict[int, float]:
    """Return the F1 of each class that occurs or is predicted."""
    right, true, predicted = _by_class(truth, predictions, weights)
    both = true + predicted
    return {number: float(2 * right[number] / both[number]) for number in np.flatnonzero(both).tolist()}


def _macro_f1(truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
    return float(np.mean(list(f1_by_class(truth, predictions, weights).values())))


def _ranking(of_counts: Callable[[Floats, Floats], float]) -> Scorer:
    """Return a score of the positive class or, among more classes, its mean over each against the rest."""

    def score(truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
        present = np.unique(truth[weights > 0])
        if len(present) < 2 or (positive is not None and positive not in present):
            return np.nan
        classes = present if positive is None else [positive]
        return float(np.mean([of_counts(*_by_score(truth == it, predictions[:, it], weights)) for it in classes]))

    return score


def _by_score(is_positive: Mask, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weight of the positive rows and of the others at each score, from the highest down."""
    _, place = np.unique(-scores, return_inverse=True)
    positives, negatives = (np.asarray(np.bincount(place, weights * it), float) for it in (is_positive, ~is_positive))
    return positives, negatives


def _roc_auc(positives: Floats, negatives: Floats) -> float:
    """A tie counts half. Tests hold this and the next equal to scikit-learn's, whose import would slow a small run."""
    return float(negatives @ (np.cumsum(positives) - positives / 2) / (positives.sum() * negatives.sum()))


def _average_precision(positives: Floats, negatives: Floats) -> float:
    gains = positives > 0
    precisions = np.cumsum(positives)[gains] / np.cumsum(positives + negatives)[gains]
    return float(np.average(precisions, weights=positives[gains]))


def _absolute_errors(truth: Values, predictions: Floats) -> Floats:
    return np.asarray(np.abs(predictions[:, 0] - truth))


def _root_mean_square(truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
    return float(np.sqrt(np.average(np.square(predictions[:, 0] - truth), weights=weights)))


def _explained(truth: Values, predictions: Floats, weights: Floats, positive: int | None) -> float:
    if not np.ptp(truth):
        return np.nan
    variance = np.average(np.square(truth - np.average(truth, weights=weights)), weights=weights)
    return float(1 - _root_mean_square(truth, predictions, weights, None) ** 2 / variance)


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """Return the least value that at least a share of the weight does not exceed."""
    order = np.argsort(values, kind="stable")
    place = np.searchsorted(np.cumsum(weights[order]), (share - 1e-12) * weights.sum())
    return float(values[order[min(place, len(values) - 1)]])


METRICS = {
    "accuracy": Metric("accuracy", _right),
    "balanced-accuracy": Metric("balanced accuracy", of_all=_balanced_accuracy, balancing=(1.0, 0.75)),
    "macro-f1": Metric("macro F1", of_all=_macro_f1, balancing=(0.0, 0.25, 0.5, 0.75, 1.0)),
    "roc-auc": Metric("ROC AUC", of_all=_ranking(_roc_auc), ranks=True),
    "average-precision": Metric("average precision", of_all=_ranking(_average_precision), ranks=True),
    "log-loss": Metric("log loss", _log_losses, is_loss=True),
    "rmse": Metric("RMSE", of_all=_root_mean_square, is_loss=True, objective="numbers"),
    "mae": Metric("mean absolute error", _absolute_errors, is_loss=True, objective="numbers"),
    "r2": Metric("R²", of_all=_explained, objective="numbers"),
    # rankings.py computes these.
    "map": Metric("MAP", objective="rankings"),
    "ndcg": Metric("NDCG", objective="rankings"),
    "recall": Metric("recall", objective="rankings"),
    "precision": Metric("precision", objective="rankings"),  # only `score` gives it, where no other can be known
}


def titled(metric: str) -> str:
    """Return a metric's name as a sentence starts with it."""
    words = METRICS[metric].words
    return words[0].upper() + words[1:]
