"""The trials of an evaluation in the engine.

The folds are planned on the sample, as they are in memory. Each then hides labels in the whole graph, and is scored on
the sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._backends import base
from relpipe._backends.memory.validation import validation_of
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.remote import evidence_of
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence.folds import Fold
from relpipe._core.names import option
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._validation.planning.planner import EvaluationFolds, Planner

Fitter = Callable[[SqlEvidence, str, MethodOptions], _methods.Fitted]

_BLANK_PLACE = 0  # in `SqlEvidence.split_places`


def validation(tables: SqlEvidence, fit: Fitter, options: EvaluationOptions, seed: int) -> base.Validation:
    """Make a trial of each fold that the options ask for."""
    sample = tables.sample
    assert sample.linked and sample.planner
    planner = replace(sample.planner, options=options, seed=seed)
    plan = planner.evaluation_folds(sample.linked)
    if options.split == "snowball" and len(sample.evidence.known) < tables.class_sizes.sum():
        log.warn(
            "A snowball of a sample also hides all of its unsampled neighbors, so methods that use links score "
            f"too low. Raise {option('max_collect')}, or use another {option('split')}."
        )

    def trials() -> Iterator[base.Trial]:
        for number in range(len(plan.folds)):
            with tables.scratch.temporary():
                yield _trial(tables, fit, planner, plan, number)

    return validation_of(sample.evidence, plan, tables.class_sizes, trials())


def _trial(tables: SqlEvidence, fit: Fitter, planner: Planner, plan: EvaluationFolds, number: int) -> base.Trial:
    """Make the trial of one fold."""
    fold = plan.folds[number]
    training = tables.hiding(_hidden_rows(tables, planner, plan, number))
    if not len(training.sample.evidence.known):
        advice = f"Lower {option('folds')}, or raise {option('max_collect')}"
        raise DataError(f"too few labels are known for so many folds. {advice}.")
    if not plan.are_random:
        training = _with_inner_holdout(training, planner, fold)
    test = base.HeldOut(
        known=100 * float(training.class_sizes.sum() / tables.class_sizes.sum()),
        truth=tables.sample.evidence.truth[fold.tested],
        predict=partial(_methods.infer_rows, evidence=evidence_of(training), rows=fold.tested),
        weights=fold.weights if plan.are_matched else None,
        steps=planner.replay.steps[fold.tested] if planner.replay else None,
    )
    return base.Trial(partial(fit, training), [test])


def _hidden_rows(tables: SqlEvidence, planner: Planner, plan: EvaluationFolds, number: int) -> Sql:
    """Return the rows of the whole graph whose labels a fold hides: its own, and the unsampled ones that go with it."""
    fold = plan.folds[number]
    if plan.are_random:
        fold_count = len(plan.folds) // plan.repeats
        repeat, part = divmod(number, fold_count)
        return _with_unsampled(tables, fold, tables.fold(part, fold_count, planner.seed + repeat))
    if fold.sides is None or planner.split_values is None:
        return tables.hidden_by(fold)
    if plan.split == "group":
        return sql.subquery(tables.in_groups(np.r_[_BLANK_PLACE, planner.split_values[fold.sides.test]]))
    training_period = planner.split_values[fold.sides.training]
    return sql.text(
        "(select position from {places} where place not between {first} and {last})",
        places=tables.split_places,
        first=float(training_period.min()),
        last=float(training_period.max()),
    )


def _with_unsampled(tables: SqlEvidence, fold: Fold, rows: Sql) -> Sql:
    """Return a table of the rows that a fold hides in the sample, and of those of `rows` that are outside it."""
    sample = tables.sample
    position = sql.text("own.position")
    unsampled = sql.step("inference/rows_without", columns=position, relation=rows, unwanted=sample.rows.table)
    sampled = sql.select_all(tables.rows_at(sample.positions[fold.hidden]))
    return tables.scratch.table("fold", sql.union([sampled, unsampled]))


def _with_inner_holdout(training: SqlEvidence, planner: Planner, fold: Fold) -> SqlEvidence:
    """Plan how the methods of a trial validate themselves, for rows like those that it tests."""
    sample = training.sample
    assert sample.linked
    linked = replace(sample.evidence, relations=sample.linked.relations)
    evidence = replace(sample.evidence, holdout=planner.with_inner_holdout(linked, fold).holdout)
    return replace(training, sample=replace(sample, evidence=evidence, by=None))
