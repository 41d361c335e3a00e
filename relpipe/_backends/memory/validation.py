"""The trials of an evaluation in memory."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._backends.base import HeldOut, Trial, Validation
from relpipe._core import log
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Holdout
from relpipe._core.names import listed
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._methods import infer_rows
from relpipe._validation.planning.planner import Splitter
from relpipe._validation.planning.splits import Split, make_splits


def cross_validation(evidence: Evidence, splitter: Splitter) -> Validation:
    """Make the splits of an evaluation."""
    options, validation = splitter.options, None
    seeds = [(splitter.seed + number) % 2**32 for number in range(options.repeats)]
    if options.split == "auto":
        plans = [replace(splitter, seed=seed).applied(evidence, evidence.hidden, options.folds) for seed in seeds]
        if all(each.holdout.folds for each in plans):
            log.note(plans[0].holdout.reason)
            validation = _over_holdouts(evidence, [each.holdout for each in plans], splitter)
        options = replace(options, split="kfold")
    if validation is None:
        repeats = [make_splits(evidence, options, splitter.by, seed) for seed in seeds]
        inner = None if options.split == "kfold" else splitter
        validation = over_splits(replace(evidence, holdout=Holdout()), repeats, options.known, splitter.seed, inner)
        validation = validation._replace(split=options.split)
    warn_of_rare_classes(evidence, validation.class_sizes, validation.fold_count // options.repeats)
    if options.split_by and options.repeats > 1 and not options.known:
        log.note(f"Every repeat has the same {options.split} splits, so without --known it adds nothing.")
    return validation


def warn_of_rare_classes(evidence: Evidence, sizes: Ints, folds: int) -> None:
    """Warn of the classes that have too few known rows to be in every fold."""
    rare = [name for name, size in zip(evidence.classes, sizes, strict=True) if size < folds]
    if rare and not evidence.target.is_continuous:
        log.warn(f"Fewer rows than folds have the class {listed(rare)}, so scores on it say little.")


def _over_holdouts(evidence: Evidence, holdouts: Sequence[Holdout], splitter: Splitter) -> Validation:
    """Turn the holdout of each repeat into trials."""
    count = min(len(holdout.folds) for holdout in holdouts)
    folds, known = [fold for holdout in holdouts for fold in holdout.folds[:count]], len(evidence.known)

    def trials() -> Iterator[Trial]:
        for fold in folds:
            training = evidence.hiding(fold.hidden)
            # Methods that validate themselves do so for rows like the tested ones.
            typical = np.random.default_rng(0).random(len(fold.tested)) * fold.weights.max() <= fold.weights
            training, predict = (
                planned(training, fold.tested[typical], splitter),
                partial(_infer, training, fold.tested),
            )
            test = HeldOut(100 * len(training.known) / known, evidence.truth[fold.tested], predict, fold.weights)
            yield Trial(partial(_fit, training), [test])

    ratio = sum(len(fold.tested) for fold in folds) / sum(known - len(fold.hidden) for fold in folds)
    sizes = np.bincount(evidence.labels[evidence.known])
    return Validation(evidence.target, sizes, trials(), len(folds), len(holdouts), ratio, holdouts[0].split)


def planned(evidence: Evidence, asked: Ints, splitter: Splitter) -> Evidence:
    """Return a trial's evidence with the folds by which a method validates itself, for rows like those `asked`."""
    return replace(splitter, options=EvaluationOptions("auto"), by=None).applied(evidence, asked)


def over_splits(
    evidence: Evidence,
    repeats: Sequence[Sequence[Split]],
    shares: Sequence[float],
    seed: int,
    splitter: Splitter | None = None,
) -> Validation:
    """Turn the splits of each repeat into trials. `shares` are as for `hide_labels`.

    With a splitter, methods that validate themselves do so for rows like the test rows, and else on random folds.
    """
    splits, labeled = list(itertools.chain(*repeats)), evidence.labels != HIDDEN

    def trials() -> Iterator[Trial]:
        for number, split in enumerate(splits):
            training, tests = hide_labels(evidence, split, shares, seed + number)
            if splitter and not shares:
                rows = np.union1d(split.train, split.test)
                training = planned(training, np.searchsorted(rows, split.test), splitter.among(rows))
            yield Trial(partial(_fit, training), tests)

    ratio = sum(labeled[split.test].sum() for split in splits) / sum(labeled[split.train].sum() for split in splits)
    sizes = np.bincount(evidence.labels[labeled])
    return Validation(evidence.target, sizes, trials(), len(splits), len(repeats), float(ratio))


def hide_labels(evidence: Evidence, split: Split, shares: Sequence[float], seed: int) -> tuple[Evidence, list[HeldOut]]:
    """Return the evidence to fit on in one split, and the rows to score on.

    Without `shares`, the test rows stay linked to the training rows. With them, each side is a graph of its own, as in
    Dhurandhar and Dobra, and each percentage of the test labels is revealed in turn; a larger one holds the smaller.
    """
    if not shares:
        rows = np.union1d(split.train, split.test)
        whole = evidence if len(rows) == len(evidence.labels) else evidence.among(rows)
        test = np.searchsorted(rows, split.test[evidence.labels[split.test] != HIDDEN])
        training, known = whole.hiding(test), 100 * (1 - len(test) / len(whole.known))
        return training, [HeldOut(known, whole.truth[test], partial(_infer, training, test))]
    apart, tests = evidence.among(split.test), []
    order = np.random.default_rng(seed).permutation(apart.known)
    for share in shares:
        test = order[min(round(len(order) * share / 100), len(order) - 1) :]
        tests.append(HeldOut(share, apart.truth[test], partial(_infer, apart.hiding(test), test)))
    return evidence.among(split.train), tests


def _fit(evidence: Evidence, method: str, options: MethodOptions) -> _methods.Fitted:
    return _methods.fit_in_full(method, evidence, options)


def _infer(evidence: Evidence, rows: Ints, fitted: _methods.Fitted) -> Floats:
    return infer_rows(fitted, evidence, rows)
