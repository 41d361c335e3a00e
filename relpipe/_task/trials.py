"""What a method is given in one split, and on which rows it is then scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import HIDDEN, Evidence, Ints
from relpipe._task.splits import Split


@dataclass(frozen=True)
class Trial:
    known: float  # the percentage of labels that are visible
    evidence: Evidence
    scored: Ints  # places among the evidence's hidden rows
    truth: Ints


def prepare(evidence: Evidence, split: Split, shares: Sequence[float], seed: int) -> tuple[Evidence, list[Trial]]:
    """What to fit on, and the trials of that fit.

    Without shares, the test rows stay linked to the training rows. With them, each side is a graph of its own, as in
    Dhurandhar and Dobra, and each share of the test labels is revealed in turn; a larger one holds the smaller.
    """
    if not shares:
        rows = np.union1d(split.train, split.test)
        whole = evidence if len(rows) == len(evidence.labels) else evidence.among(rows)
        test = np.searchsorted(rows, split.test[evidence.labels[split.test] != HIDDEN])
        trial = _trial(whole, test, 100 * (1 - len(test) / len(whole.known)))
        return trial.evidence, [trial]
    apart = evidence.among(split.test)
    order = np.random.default_rng(seed).permutation(apart.known)
    trials = [_trial(apart, order[min(round(len(order) * share / 100), len(order) - 1) :], share) for share in shares]
    return evidence.among(split.train), trials


def _trial(evidence: Evidence, rows: Ints, known: float) -> Trial:
    hiding = evidence.hiding(rows)
    return Trial(known, hiding, np.searchsorted(hiding.hidden, rows), evidence.labels[rows])
