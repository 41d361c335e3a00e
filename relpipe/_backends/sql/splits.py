"""The trials of an evaluation in the engine. Each hides labels in the whole graph, and is scored on the sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._backends import base
from relpipe._backends.memory.validation import planned
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.remote import evidence_of
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.names import option
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._validation.planning.splits import Split, make_splits

Fitter = Callable[[SqlEvidence, str, MethodOptions], _methods.Fitted]
_Hiding = Callable[[], tuple[Sql, Ints | None, Floats | None]]  # the rows to hide; any to test, with their weights


def validation(tables: SqlEvidence, fit: Fitter, options: EvaluationOptions, seed: int) -> base.Validation:
    """Make the splits that the options ask for."""
    sample, holdout, repeats = tables.sample, tables.sample.evidence.holdout, options.repeats
    split, ratio = "kfold", 1 / (options.folds - 1)
    hidings: list[_Hiding]
    if options.split not in ("auto", "kfold"):
        seeds = ((seed + number) % 2**32 for number in range(repeats))
        splits = [it for its in seeds for it in make_splits(sample.linked or sample.evidence, options, sample.by, its)]
        split, hidings = options.split, [partial(_of_split, tables, it, options.split) for it in splits]
        tested, trained = (
            sum(np.isin(it, sample.evidence.known).sum() for it in side)
            for side in zip(*((it.test, it.train) for it in splits), strict=True)
        )
        ratio = tested / trained
        if split == "snowball" and len(sample.evidence.known) < tables.class_sizes.sum():
            log.warn(
                "A snowball of a sample also hides all of its unsampled neighbors, so methods that use links score "
                f"too low. Raise {option('max_collect')}, or use another {option('split')}."
            )
    elif holdout.folds:
        log.note(holdout.reason + " The folds are made once." * (repeats > 1))
        split, repeats, hidings = holdout.split, 1, [partial(_of_fold, tables, it) for it in holdout.folds]
    else:
        parts = [(at, seed + repeat) for repeat in range(repeats) for at in range(options.folds)]
        hidings = [partial(_at_random, tables, options.folds, *it) for it in parts]

    def trials() -> Iterator[base.Trial]:
        for hiding in hidings:
            with tables.scratch.temporary():
                yield _trial(tables, fit, *hiding())

    return base.Validation(sample.evidence.target, tables.class_sizes, trials(), len(hidings), repeats, ratio, split)


def _at_random(tables: SqlEvidence, folds: int, number: int, seed: int) -> tuple[Sql, None, None]:
    return tables.fold(number, folds, seed), None, None


def _of_fold(tables: SqlEvidence, fold: Fold) -> tuple[Sql, Ints, Floats]:
    return tables.hidden_by(fold), fold.tested, fold.weights


def _of_split(tables: SqlEvidence, split: Split, kind: str) -> tuple[Sql, Ints, None]:
    """Hide every label but those of the training rows' periods or groups, or those of a snowball."""
    evidence, by = tables.sample.evidence, tables.sample.by
    tested = np.intersect1d(split.test, evidence.known)
    if by is None:
        paths = [it.name for it in evidence.kinds if it.direct] or [it.name for it in evidence.kinds]
        fold = Fold(tested, tested, np.ones(len(tested)), isolated=dict.fromkeys(paths, tested))
        return tables.hidden_by(fold), tested, None
    if kind == "group":
        return sql.subquery(tables.in_groups(np.r_[0, by[split.test]])), tested, None
    select = "(select position from {places} where place not between {first} and {last})"
    first, last = float(by[split.train].min()), float(by[split.train].max())
    return sql.text(select, places=tables.split_places, first=first, last=last), tested, None


def _with_own_folds(tables: SqlEvidence, tested: Ints) -> SqlEvidence:
    """Plan how the methods of a trial validate themselves, for rows like those that it tests."""
    sample, evidence = tables.sample, tables.sample.evidence
    assert sample.linked and sample.splitter
    holdout = planned(replace(evidence, relations=sample.linked.relations), tested, sample.splitter).holdout
    return replace(tables, sample=replace(sample, evidence=replace(evidence, holdout=holdout), by=None))


def _trial(whole: SqlEvidence, fit: Fitter, hidden: Sql, tested: Ints | None, weights: Floats | None) -> base.Trial:
    tables, before = whole.hiding(hidden), whole.sample.evidence
    if tested is not None:
        tables = _with_own_folds(tables, tested)
    evidence = evidence_of(tables)
    tested = np.setdiff1d(before.known, evidence.known) if tested is None else tested
    if not len(tested) or not len(evidence.known):
        advice = f"Lower {option('folds')}, or raise {option('max_collect')}"
        raise DataError(f"too few labels are known for so many folds. {advice}.")
    known = 100 * float(tables.class_sizes.sum() / whole.class_sizes.sum())
    test = base.HeldOut(
        known, before.truth[tested], partial(_methods.infer_rows, evidence=evidence, rows=tested), weights
    )
    return base.Trial(partial(fit, tables), [test])
