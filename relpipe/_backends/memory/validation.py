"""The trials of an evaluation in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._backends.base import HeldOut, Trial, Validation
from relpipe._core import log
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold, Holdout, Sides
from relpipe._core.names import listed
from relpipe._core.options import MethodOptions
from relpipe._validation.planning.planner import EvaluationFolds, Planner


def cross_validation(evidence: Evidence, planner: Planner, plan: EvaluationFolds | None = None) -> Validation:
    """Make a trial of each fold of a `plan`, which by default is the planner's."""
    plan = plan or planner.evaluation_folds(evidence)
    evidence = replace(evidence, holdout=Holdout())
    trials = (_trial(evidence, planner, plan, number) for number in range(len(plan.folds)))
    class_sizes = np.bincount(evidence.labels[evidence.known], minlength=len(evidence.classes))
    return validation_of(evidence, plan, class_sizes, trials)


def validation_of(evidence: Evidence, plan: EvaluationFolds, class_sizes: Ints, trials: Iterator[Trial]) -> Validation:
    """Join the trials of a plan, on either backend, to what their scores are tested by."""
    warn_of_rare_classes(evidence, class_sizes, len(plan.folds) // plan.repeats)
    tested_count = sum(len(fold.tested) for fold in plan.folds)
    training_count = sum(_training_count(evidence, fold) for fold in plan.folds)
    test_to_train = tested_count / max(training_count, 1)
    return Validation(evidence.target, class_sizes, trials, len(plan.folds), plan.repeats, test_to_train, plan.split)


def warn_of_rare_classes(evidence: Evidence, sizes: Ints, folds: int) -> None:
    """Warn of the classes that have too few known rows to be in every fold."""
    rare = [name for name, size in zip(evidence.classes, sizes, strict=True) if size < folds]
    if rare and not evidence.target.is_continuous:
        log.warn(f"Fewer rows than folds have the class {listed(rare)}, so scores on it say little.")


def _training_count(evidence: Evidence, fold: Fold) -> int:
    """Return the number of labels that a fold learns from."""
    if fold.sides:
        return int(np.count_nonzero(evidence.labels[fold.sides.training] != HIDDEN))
    return len(evidence.known) - len(fold.hidden)


def _trial(evidence: Evidence, planner: Planner, plan: EvaluationFolds, number: int) -> Trial:
    """Make the trial of one fold. Unless labels are to be revealed, its tested rows stay linked to the others."""
    fold = plan.folds[number]
    if percentages := planner.options.known:
        assert fold.sides
        training, tests = as_separate_graphs(evidence, fold.sides, percentages, planner.seed + number)
        return Trial(partial(_fit, training), tests)

    if fold.sides and len(fold.sides.rows) < len(evidence.labels):  # a row on neither side takes no part
        rows = fold.sides.rows
        evidence = evidence.among(rows)
        planner = planner.among(rows)
        training_side = np.searchsorted(rows, fold.sides.training)
        test_side = np.searchsorted(rows, fold.sides.test)
        fold = Fold.between(training_side, test_side, evidence.labels != HIDDEN)
    training = evidence.hiding(fold)
    test = HeldOut(
        known=100 * len(training.known) / len(evidence.known),
        truth=evidence.truth[fold.tested],
        predict=partial(_infer, training, fold.tested),
        weights=fold.weights if plan.are_matched else None,
        steps=planner.replay.steps[fold.tested] if planner.replay else None,
    )
    if not plan.are_random:
        training = planner.with_inner_holdout(training, fold)
    return Trial(partial(_fit, training), [test])


def as_separate_graphs(
    evidence: Evidence, sides: Sides, percentages: Sequence[float], seed: int
) -> tuple[Evidence, list[HeldOut]]:
    """Make each side of a fold a graph of its own, as Dhurandhar and Dobra do.

    Return the graph to fit on, and the rows to score for each percentage of the test side's labels that is revealed.
    A larger percentage reveals the labels of a smaller one too, and at least one label stays hidden.
    """
    test_graph = evidence.among(sides.test)
    shuffled = np.random.default_rng(seed).permutation(test_graph.known)
    tests = []
    for percentage in percentages:
        revealed_count = min(round(len(shuffled) * percentage / 100), len(shuffled) - 1)
        tested = shuffled[revealed_count:]
        tests.append(HeldOut(percentage, test_graph.truth[tested], partial(_infer, test_graph.hiding(tested), tested)))
    return evidence.among(sides.training), tests


def _fit(evidence: Evidence, method: str, options: MethodOptions) -> _methods.Fitted:
    return _methods.fit_in_full(method, evidence, options)


def _infer(evidence: Evidence, rows: Ints, fitted: _methods.Fitted) -> Floats:
    return _methods.infer_rows(fitted, evidence, rows)
