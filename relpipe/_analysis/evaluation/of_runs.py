"""The report's comparison of methods, from their runs on the same held-out rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relpipe._analysis.evaluation.by_step import Tested, scores_by_step
from relpipe._analysis.evaluation.comparison import Scores, scores_of_fold, summarize
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._analysis.runs import Runs
from relpipe._backends.base import Validation
from relpipe._backends.memory.validation import warn_of_rare_classes
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.options import EvaluationOptions
from relpipe._methods import MethodSpec
from relpipe._validation.folds import FOLDS
from relpipe._validation.validated import Validated, on_common_rows


def comparable(runs: Runs, methods: Sequence[MethodSpec]) -> dict[str, Validated]:
    """Return what each method predicted for the rows that all of them were tested on, by the method's name."""
    held_out = on_common_rows(*(runs.of(spec.method, spec.options).held_out for spec in methods))
    return {spec.name: predicted for spec, predicted in zip(methods, held_out, strict=True)}


def compare_runs(
    target: str, runs: Runs, methods: Sequence[MethodSpec], options: EvaluationOptions, steps: Ints | None
) -> Evaluation:
    """Score each method fold by fold, and test the differences in their options' metric. Rows may have `steps`."""
    evidence = runs.evidence
    metric = methods[0].options.metric
    held_out = comparable(runs, methods)
    tested = held_out[methods[0].name]
    part_of_row = _parts(evidence, tested)
    parts = [part_of_row == part for part in np.unique(part_of_row)]
    known = len(evidence.known)
    labels_seen = np.array([known - len(fold.hidden) for fold in tested.folds])[tested.fold_numbers]

    scores = Scores()
    choices = {}
    with_steps = {}
    for spec in methods:
        run = runs.of(spec.method, spec.options)
        choices[spec.name] = Counter([run.choice] if run.choice else [])
        predictions = scored_predictions(evidence, held_out[spec.name])
        if steps is not None:
            with_steps[spec.name] = [Tested(steps[tested.rows], tested.truth, predictions, tested.weights)]
        scores[spec.name] = []
        for rows in parts:
            weights = tested.weights[rows] if evidence.holdout.folds else None
            of_part = scores_of_fold(evidence.target, metric, tested.truth[rows], predictions[rows], weights)
            scores[spec.name].append(
                of_part | {"seconds": run.seconds, "known": 100 * labels_seen[rows].mean() / known}
            )

    class_sizes = np.bincount(evidence.labels[evidence.known])
    warn_of_rare_classes(evidence, class_sizes, len(parts))
    test_to_train = len(tested.truth) / sum(labels_seen[rows].mean() for rows in parts)
    folds = Validation(evidence.target, class_sizes, iter(()), len(parts), 1, test_to_train, evidence.holdout.split)
    evaluation = summarize(target, folds, metric, [scores], choices, options)
    return replace(evaluation, steps=tuple(scores_by_step(evidence.target, metric, with_steps)))


def scored_predictions(evidence: Evidence, held_out: Validated) -> Floats:
    """Return the predictions to score. An interval that was stretched to hold these very rows would flatter itself."""
    parts = _parts(evidence, held_out)
    return evidence.target.calibrated_apart(held_out.truth, held_out.predictions, held_out.weights, parts)


def _parts(evidence: Evidence, held_out: Validated) -> Ints:
    """Number the rows that are scored together: by fold, unless random folds are too few to show how scores vary."""
    if not evidence.holdout.folds and len(held_out.folds) < FOLDS:
        return np.arange(len(held_out.truth)) % FOLDS
    return held_out.fold_numbers
