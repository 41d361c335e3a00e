"""Holding out known rows in memory: the folds of an evaluation, and the trial of a diagnosis."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._backends.base import Fold, HeldOut, LinkTrial, Validation
from relpipe._core import log
from relpipe._core.evidence import HIDDEN, Evidence, Floats
from relpipe._core.names import listed
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._methods import collective, ica, infer_rows, selecting
from relpipe._task.folds import validation_folds
from relpipe._task.splits import Split, make_splits

_TRIAL_SWEEPS = 4  # later ones change few labels


def cross_validation(evidence: Evidence, options: EvaluationOptions, groups: Floats | None, seed: int) -> Validation:
    """Make the splits that the options ask for. `groups` has each row's period or group, if they split by one."""
    repeats = [make_splits(evidence, options, groups, (seed + number) % 2**32) for number in range(options.repeats)]
    sizes = np.bincount(evidence.labels[evidence.known])
    if rare := [name for name, size in zip(evidence.classes, sizes, strict=True) if size < len(repeats[0])]:
        log.warn(f"Fewer rows than folds have the class {listed(rare)}, so scores on it say little.")
    if options.split_by and options.repeats > 1 and not options.known:
        log.note(f"Every repeat has the same {options.split} splits, so without --known it adds nothing.")
    return over_splits(evidence, repeats, options.known, seed)


def over_splits(
    evidence: Evidence, repeats: Sequence[Sequence[Split]], shares: Sequence[float], seed: int
) -> Validation:
    """Turn the splits of each repeat into folds. `shares` are as for `hide_labels`."""
    splits, labeled = list(itertools.chain(*repeats)), evidence.labels != HIDDEN

    def folds() -> Iterator[Fold]:
        for number, split in enumerate(splits):
            training, tests = hide_labels(evidence, split, shares, seed + number)
            yield Fold(partial(_fit, training), tests)

    ratio = sum(labeled[split.test].sum() for split in splits) / sum(labeled[split.train].sum() for split in splits)
    sizes = np.bincount(evidence.labels[labeled])
    return Validation(evidence.target, sizes, folds(), len(splits), len(repeats), float(ratio))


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
        return training, [HeldOut(known, whole.labels[test], partial(infer_rows, evidence=training, rows=test))]
    apart, tests = evidence.among(split.test), []
    order = np.random.default_rng(seed).permutation(apart.known)
    for share in shares:
        test = order[min(round(len(order) * share / 100), len(order) - 1) :]
        tests.append(HeldOut(share, apart.labels[test], partial(infer_rows, evidence=apart.hiding(test), rows=test)))
    return evidence.among(split.train), tests


def _fit(evidence: Evidence, method: str, options: MethodOptions) -> _methods.Fitted:
    return _methods.fit(method, evidence, options)


def try_links(evidence: Evidence, options: MethodOptions) -> LinkTrial:
    """Run `ic` and `ica` on held-out known rows.

    With all labels known, a fifth is held out. Otherwise a tenth of the known is, to stay near their real share.
    """
    folds = validation_folds(evidence, options.seed, 10 if len(evidence.hidden) else 5)
    alone, together = [], []
    for fold in log.track(folds, "Validating"):
        trial = evidence.hiding(fold)
        selection = selecting.select("ica", trial, options)
        trial = selection.of(trial)
        models = collective.fit(trial, selection.options)
        alone.append(models.local.predict(trial, fold))
        fitted = ica.Iterative(models, options.iterations or _TRIAL_SWEEPS)
        together.append(infer_rows(fitted, trial, fold) if models.followed else alone[-1])
    known = round(100 * (len(evidence.known) - (len(folds[0]) if folds else 0)) / len(evidence.labels), 1)
    rows, nothing = np.concatenate([np.zeros(0, int), *folds]), np.zeros((0, len(evidence.classes)))
    independent, joint = (np.concatenate([nothing, *each]) for each in (alone, together))
    return LinkTrial(evidence.labels[rows], independent, joint, known)
