"""The loop of every validation: hide a fold's labels, learn from the rest, and predict the fold."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from relpipe._core import log, parallel
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.folds import Fold
from relpipe._validation.validated import Validated

Result = TypeVar("Result")


def each_fold(
    evidence: Evidence,
    folds: Sequence[Fold],
    work: Callable[[Evidence, Fold], Result],
    *,
    in_threads: bool = False,
    progress: str | None = None,
) -> list[Result]:
    """Do some work for each fold, on the evidence without that fold's labels.

    Work may run `in_threads` only if it runs no SQL. With `progress`, a bar of that name counts the folds.
    """

    def without_labels(fold: Fold) -> Result:
        return work(evidence.hiding(fold), fold)

    if in_threads:
        return parallel.each(without_labels, folds)
    return [without_labels(fold) for fold in (log.track(folds, progress) if progress else folds)]


def out_of_fold(
    evidence: Evidence, folds: Sequence[Fold], predict: Callable[[Evidence, Fold], Floats], *, in_threads: bool = False
) -> Validated:
    """Return what `predict` gives for the tested rows of each fold, from the evidence without that fold's labels."""
    return joined(evidence, folds, each_fold(evidence, folds, predict, in_threads=in_threads))


def joined(evidence: Evidence, folds: Sequence[Fold], predictions: Sequence[Floats]) -> Validated:
    """Join the predictions of several folds, of which there may be none."""
    no_rows = evidence.outputs(evidence.known[:0])
    return Validated.of(evidence, folds, np.concatenate(predictions) if predictions else no_rows)
