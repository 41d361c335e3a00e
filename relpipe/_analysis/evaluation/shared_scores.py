"""The comparison of methods from their runs on shared folds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from relpipe._analysis.evaluation.comparison import Scores, scores_of_fold, summarize
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._analysis.evaluation.shared import FOLDS, SharedFolds
from relpipe._backends.base import Validation
from relpipe._backends.memory.validation import warn_of_rare_classes
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.holdout import Validated
from relpipe._core.options import EvaluationOptions
from relpipe._methods import MethodSpec
from relpipe._task.metrics import weighted_quantile

_LEAST_REACH = 1e-12  # of an interval, so that one without any width divides nothing by zero


def compare_on(
    target: str, shared: SharedFolds, methods: Sequence[MethodSpec], options: EvaluationOptions
) -> Evaluation:
    """Score each method on the shared folds, and test the differences in their options' metric."""
    evidence, metric = shared.evidence, methods[0].options.metric
    runs = {spec.name: shared.run(spec.method, spec.options) for spec in methods}
    tested, labeled = runs[methods[0].name].found, len(evidence.known)
    part = _parts(evidence, tested)
    seen = np.repeat([labeled - len(it.hidden) for it in tested.folds], [len(it.tested) for it in tested.folds])
    parts, scores = [part == at for at in np.unique(part)], Scores()
    weights = [tested.weights[rows] if evidence.holdout.folds else None for rows in parts]
    for name, run in runs.items():
        predictions = scored_predictions(evidence, run.found)
        scores[name] = [
            scores_of_fold(evidence.target, metric, tested.truth[rows], predictions[rows], its)
            | {"seconds": run.seconds, "known": 100 * seen[rows].mean() / labeled}
            for rows, its in zip(parts, weights, strict=True)
        ]
    sizes, ratio = np.bincount(evidence.labels[evidence.known]), len(part) / sum(seen[it].mean() for it in parts)
    warn_of_rare_classes(evidence, sizes, len(parts))
    finished = Validation(evidence.target, sizes, iter(()), len(parts), 1, float(ratio), evidence.holdout.split)
    choices = {name: Counter([run.chosen] if run.chosen else []) for name, run in runs.items()}
    return summarize(target, finished, metric, [scores], choices, options)


def scored_predictions(evidence: Evidence, found: Validated) -> Floats:
    """Return the predictions to score.

    A number's intervals were stretched to hold these very rows, so each part's are stretched anew by the other parts.
    """
    if evidence.values is None or len(np.unique(part := _parts(evidence, found))) < 2:
        return found.predictions
    predictions, (middle, low, high) = found.predictions.astype(np.float64), found.predictions.T
    reach = np.where(found.truth > middle, high - middle, middle - low)
    needed = np.abs(found.truth - middle) / np.maximum(reach, _LEAST_REACH)
    for mine in (part == at for at in np.unique(part)):
        stretch = weighted_quantile(needed[~mine], found.weights[~mine], found.mean(needed <= 1))
        predictions[mine, 1:] += (stretch - 1) * (predictions[mine, 1:] - middle[mine, None])
    return predictions


def _parts(evidence: Evidence, found: Validated) -> Ints:
    """Number the rows that are scored together: by fold, unless random folds are too few to show how scores vary."""
    if not evidence.holdout.folds and len(found.folds) < FOLDS:
        return np.arange(len(found.truth)) % FOLDS
    return np.repeat(np.arange(len(found.folds)), [len(fold.tested) for fold in found.folds])
