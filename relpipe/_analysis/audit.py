"""Predicting each known row with its own label hidden, to find the labels that are likely wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Holdout
from relpipe._core.names import option
from relpipe._core.options import MethodOptions
from relpipe._validation.folds import random_folds
from relpipe._validation.planning.planner import Splitter
from relpipe._validation.planning.splits import make_splits

Explain = Callable[[_methods.Fitted, Evidence, Floats, Ints], list[str]]

_FOLDS, _PERIODS = 5, 8
_FEWEST_KNOWN = 10


def out_of_fold(
    evidence: Evidence, splitter: Splitter, method: str, options: MethodOptions, explain: Explain | None
) -> tuple[Floats, list[str] | None]:
    """Return a prediction for each known row, and its reasons, from a fit that never saw the row's label."""
    known = evidence.known
    if len(known) < _FEWEST_KNOWN:
        raise DataError(f"an audit needs at least {_FEWEST_KNOWN} known rows, and there are {len(known)}.")
    evidence = replace(evidence, holdout=Holdout())
    width = evidence.target.prediction_width
    predictions, reasons = np.zeros((len(known), width)), np.full(len(known), "", object)
    for hidden, tested in log.track(list(_folds(evidence, splitter)), "Auditing"):
        trial = evidence.hiding(hidden)
        with log.recorded([], silent=True):
            fitted = _methods.fit_in_full(method, trial, options)
        inferred, places, rows = fitted.infer(trial), trial.hidden.searchsorted(tested), known.searchsorted(tested)
        predictions[rows] = inferred[places]
        if explain:
            reasons[rows] = explain(fitted, trial, inferred, places)
    return predictions, reasons.tolist() if explain else None


def _folds(evidence: Evidence, splitter: Splitter) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows to hide and those of them to predict, so that each known row is predicted once.

    A split that was asked for comes first, and otherwise any time. The rows that neither tests get random folds.
    """
    left, options = evidence.labels != HIDDEN, replace(splitter.options, folds=_FOLDS)
    if options.split == "auto" and splitter.time:
        yield from _in_time(evidence, splitter.time.values, splitter.seed)
        return
    if options.split not in ("auto", "kfold"):
        for split in make_splits(evidence, options, splitter.by, splitter.seed):
            if len(tested := np.sort(split.test[left[split.test]])):
                left[tested] = False
                yield np.setdiff1d(evidence.known, split.train), tested
    for fold in random_folds(evidence, _FOLDS, splitter.seed):
        if len(tested := fold.tested[left[fold.tested]]):
            yield tested, tested


def _in_time(evidence: Evidence, times: Floats, seed: int) -> Iterator[tuple[Ints, Ints]]:
    """Predict each period from those before it. The first has none, so its rows are predicted from each other."""
    known = evidence.known
    own = np.nan_to_num(times[known], nan=-np.inf)
    places = np.linspace(max(len(known) // _PERIODS, _FEWEST_KNOWN), len(known), _PERIODS).astype(int)[:-1]
    period = np.searchsorted(np.unique(np.sort(own)[places - 1]), own)
    first, later = known[period == 0], known[period > 0]
    log.note(
        f"Each row is predicted from earlier labels only, but for the earliest {len(first):,}, which learn from each "
        f"other. {option('split', 'kfold')} also uses later labels, and so finds more of the wrong ones."
    )
    for fold in random_folds(evidence.hiding(later), _FOLDS, seed):
        yield np.union1d(fold.hidden, later), fold.tested
    for at in np.unique(period)[1:]:
        yield known[period >= at], known[period == at]
