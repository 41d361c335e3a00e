"""The folds on which methods are validated.

They follow from the evidence and the seed alone, so every command and every method gets the same ones. Where the
planner has made folds that look like the rows to predict, those are used. Otherwise the known rows are dealt to random
folds. Random folds are all alike, so on many rows only the first few of them are run.
"""

import math

import numpy as np

from relpipe._core.evidence import Evidence, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of

FOLDS = 5
_FEWEST_FOLDS = 3  # of a sample, so that a fold leaves two thirds of it to learn from
_LARGEST_FOLD = 50_000  # rows
_ENOUGH_TESTED = 2000  # rows, after which further folds would hardly change a choice between methods
_ENOUGH_UNCOMMON = 100  # of those rows, outside the commonest class
_CHEAP_TO_RUN = 30_000  # all rows times the folds


def stratified_folds(labels: Ints, count: int, seed: int) -> list[Ints]:
    """Deal the positions of some labels to `count` parts with equal class shares, or to fewer if they run out."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    return [np.sort(by_class[first::count]) for first in range(min(count, len(labels)))]


def random_folds(evidence: Evidence, count: int, seed: int) -> list[Fold]:
    """Deal the known rows to `count` folds with equal class shares."""
    known = evidence.known
    return [Fold.of(known[part]) for part in stratified_folds(evidence.labels[known], count, seed)]


def can_validate(evidence: Evidence) -> bool:
    """Return whether enough labels are known to spare some."""
    return len(evidence.known) >= 2 * len(evidence.classes)


def all_folds(evidence: Evidence, seed: int) -> list[Fold]:
    """Return the planned folds, or else random ones, or none if no label can be spared.

    A random fold is a fifth of the known rows, or less if those are very many. It may be up to a third of a sample.
    """
    if evidence.holdout.folds or not can_validate(evidence):
        return list(evidence.holdout.folds)
    sampled_share = len(evidence.known) / population_of(evidence).known_count
    count = max(math.ceil(FOLDS * sampled_share), _FEWEST_FOLDS, math.ceil(len(evidence.known) / _LARGEST_FOLD))
    return random_folds(evidence, count, seed)


def folds_to_compare(evidence: Evidence, seed: int) -> list[Fold]:
    """Return the first of `all_folds`: as many as it takes to compare methods, or more if that is cheap."""
    folds = all_folds(evidence, seed)
    if evidence.holdout.folds or not folds:
        return folds
    size = len(folds[0].tested)
    uncommon = size * (1 - float(evidence.prior.max()))
    needed = math.ceil(max(_ENOUGH_TESTED / size, _ENOUGH_UNCOMMON / max(uncommon, 1)))
    cheap = _CHEAP_TO_RUN // population_of(evidence).count
    return folds[: max(needed, cheap)]
