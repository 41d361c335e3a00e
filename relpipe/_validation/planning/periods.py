"""Folds that test later rows after learning from earlier ones."""

import numpy as np

from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.names import option
from relpipe._validation.folds import FOLDS, random_folds
from relpipe._validation.planning.orders import LaterRows

LEAST_VISIBLE = 0.35  # of the known rows, that a planned fold leaves to learn from
SLACK = 0.1  # of a gap or a period, by which a fold's may differ, since months differ in length
FEWEST_TO_AUDIT = 10  # known rows, so that each of five folds has two

# A period with fewer known rows than both of these is made longer, since its score would be mostly noise.
_ENOUGH_TESTED = 300  # rows
_ENOUGH_TESTED_SHARE = 0.08  # of the known rows
_SCALES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.0)  # of the gap and the period, tried until the history has room
_AUDITED_PERIODS = 8  # each costs a fit, and the first has no earlier labels to learn from


def period_folds(later: LaterRows, known: Ints, most_folds: int) -> tuple[list[Fold], float]:
    """Return folds that test periods as long as that of the later rows, after the same gap, from the latest one back.

    Where the known history is too short for that, both are shortened. The second result is the share that was cut.
    """
    for scale in _SCALES:
        folds = _periods_going_back(later, known, scale * later.gap, scale * later.span, most_folds)
        if len(folds) == 1:  # stacking needs two, to score each by what it learned from the other
            folds = _halves(folds[0])
        if folds:
            return folds, 1 - scale
    return [], 1.0


def _periods_going_back(later: LaterRows, known: Ints, gap: float, span: float, most_folds: int) -> list[Fold]:
    """Test one period of length `span` after another. Each fold hides every label from `gap` before its period on."""
    values = later.order.values[known]
    untested = np.sort(values[values <= later.edge])
    fewest_tested = max(round(min(_ENOUGH_TESTED, _ENOUGH_TESTED_SHARE * len(known))), 1)
    folds: list[Fold] = []
    while len(folds) < most_folds and len(untested) > fewest_tested:
        end = untested[-1]
        within_span = untested[untested >= end - (1 + SLACK) * span]
        start = min(within_span[0], untested[-fewest_tested])
        visible = untested[(untested < start) & (untested <= start - (1 - SLACK) * gap)]
        # Without a gap or a span nothing is left to shorten, so any earlier rows must do for the first fold.
        is_last_resort = not (gap or span or folds)
        if len(visible) < (1 if is_last_resort else LEAST_VISIBLE * len(known)):
            break
        tested = known[(values >= start) & (values <= end)]
        # Earlier folds weigh less, since they learn from fewer rows than the final model does.
        weights = np.full(len(tested), (len(visible) / len(known)) ** 2)
        folds.append(Fold(known[values > visible[-1]], tested, weights, after=float(visible[-1])))
        untested = untested[untested < start]
    return folds


def _halves(fold: Fold) -> list[Fold]:
    """Return two folds that hide the same rows, and each test a random half of the fold's."""
    half_of_row = np.random.default_rng(0).permutation(len(fold.tested)) % 2
    return [fold.testing(half_of_row == half) for half in np.unique(half_of_row)]


def expanding_folds(evidence: Evidence, times: Floats, seed: int) -> list[Fold]:
    """Test every known row once, period by period, each with the labels of all periods before it.

    The first period has none before it, so its rows are dealt to random folds. Rows without a time belong to it.
    """
    known = evidence.known
    known_times = np.nan_to_num(times[known], nan=-np.inf)
    first_size = max(len(known) // _AUDITED_PERIODS, FEWEST_TO_AUDIT)
    rows_up_to_each_end = np.linspace(first_size, len(known), _AUDITED_PERIODS).astype(int)[:-1]
    ends = np.unique(np.sort(known_times)[rows_up_to_each_end - 1])
    period_of_row = np.searchsorted(ends, known_times)
    later = known[period_of_row > 0]
    log.note(
        f"Each row is predicted from earlier labels only, but for the earliest {len(known) - len(later):,}, which "
        f"learn from each other. {option('split', 'kfold')} also uses later labels, and so finds more of the wrong "
        "ones."
    )
    folds = [
        Fold(np.union1d(fold.hidden, later), fold.tested, fold.weights)
        for fold in random_folds(evidence.hiding(later), FOLDS, seed)
    ]
    for period in np.unique(period_of_row)[1:]:
        tested = known[period_of_row == period]
        folds.append(Fold(known[period_of_row >= period], tested, np.ones(len(tested))))
    return folds
