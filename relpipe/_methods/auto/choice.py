"""Picking the winner among validated candidates.

One candidate is presumed the best. In accuracy, for numbers and for a rare class, another must beat it by more than
luck, or else by so much that it would be rash to pass it over.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.differences import TINY
from relpipe._core.evidence import Evidence, Objective, TargetType
from relpipe._methods import reweighting
from relpipe._methods.auto.trials import Trials
from relpipe._methods.rarity import has_rare_class
from relpipe._methods.reweighting import Adjustment
from relpipe._targets.metrics import METRICS
from relpipe._validation.comparison import CLEAR, LIKELY, has_lower_loss, score_gain
from relpipe._validation.validated import Validated, score, with_best_constant

_HANDFUL = 30  # held-out rows. A stack's weights that are fitted on fewer can lose more than links add
_LITTLE_TO_GAIN = 0.8  # the accuracy of `ic` from which that is not risked
_CLEARLY_EXPLAINED = 0.35  # an R² that noise hardly reaches, even on too few rows for a test
_FEWER_ERRORS = 2 / 3  # of the presumed candidate's, and of its loss, with which another needs no test
_SMALLER_ERROR = 0.96  # the same for the error of numbers
_DIGITS = 9  # of a score that count, so that rounding errors decide nothing


class Winner(NamedTuple):
    """The candidate that won."""

    name: str
    scores: dict[str, float]  # of all candidates, or of none if they could not be compared
    validated: Validated | None = None
    adjustment: Adjustment | None = None  # of its probabilities, which `scores` and `validated` include


def deciding_metric(evidence: Evidence, metric: str) -> str:
    """Return the metric to choose by. Where a class is rare, all candidates are about as accurate as a constant."""
    return "average-precision" if metric == "accuracy" and has_rare_class(evidence) else metric


def choose(evidence: Evidence, metric: str, candidates: Sequence[str], trials: Trials) -> Winner:
    """Choose among the candidates by a metric."""
    presumed = trials.favorite or next(name for name in ("ic", "drn", "majority") if name in candidates)
    if not trials.held_out:
        return Winner(presumed, {})
    return _CHOOSERS[evidence.target.objective](evidence, metric, trials.held_out, presumed)


def _choose_for_classes(evidence: Evidence, metric: str, runs: Mapping[str, Validated], presumed: str) -> Winner:
    """Adjust each candidate's probabilities to the metric. Then test for accuracy or a rare class's ranks.

    In any other case the best score wins.
    """
    target = evidence.target
    ranks_rare_class = _ranks_rare_class(evidence, metric)
    if ranks_rare_class and "stacked" in runs:  # it blends what the others see, and few rare rows cannot show more
        presumed = "stacked"
    if (metric == "accuracy" or ranks_rare_class) and _ic_is_the_safer_guess(target, runs):
        presumed = "ic"
    adjustments = {name: _adjustment(evidence, metric, name, run) for name, run in runs.items()}
    runs = {
        name: adjustment.applied(runs[name]) if adjustment else runs[name] for name, adjustment in adjustments.items()
    }
    scores = {name: score(target, metric, run) for name, run in runs.items()}
    if np.isnan(scores[presumed]):
        return Winner(presumed, {})
    # Only links give the fullest candidate more to see than `ic` has.
    fullest = _fullest(evidence, runs) if evidence.relations else None
    if metric == "accuracy":
        winner = _best_by_test(target, runs, presumed, fullest)
        if winner == presumed and len(runs[presumed].truth) >= _HANDFUL:
            winner = _far_better(target, runs, presumed)
    else:
        gains = {name: round(METRICS[metric].gain(scores[name], scores[presumed]), _DIGITS) for name in runs}
        better = [name for name in runs if gains[name] > 0]
        beats_constant = "majority" not in runs or gains["majority"] < 0
        if ranks_rare_class and beats_constant:  # the best of scores on so few rows would mostly be the luckiest
            better = [name for name in better if _outranks(target, metric, runs[name], runs[presumed], name == fullest)]
        winner = max(better, key=lambda name: gains[name], default=presumed)
    return Winner(winner, scores, runs[winner], adjustments[winner])


def _choose_for_numbers(evidence: Evidence, metric: str, runs: Mapping[str, Validated], presumed: str) -> Winner:
    """Test the candidates against the presumed one, and then a weak winner against the constant."""
    target = evidence.target
    scores = {name: score(target, metric, run) for name, run in runs.items()}
    if np.isnan(scores[presumed]):
        return Winner(presumed, {})
    errors = {name: score(target, "mae" if metric == "mae" else "rmse", run) for name, run in runs.items()}
    winner = _best_by_test(target, runs, presumed, _fullest(evidence, runs))
    best = min(errors, key=lambda name: round(errors[name] / max(errors[presumed], TINY), _DIGITS))
    if errors[best] < _SMALLER_ERROR * errors[winner]:
        winner = best
    if score(target, "r2", runs[winner]) < _CLEARLY_EXPLAINED:  # on noise, anything but the mean loses
        finalists = {name: runs[name] for name in ("majority", winner)}
        winner = _best_by_test(target, finalists, "majority", fullest=None)
    if winner != "majority":  # it is listed as the closing line gives it
        scores["majority"] = score(target, metric, with_best_constant(target, metric, runs[winner])[0])
    return Winner(winner, scores, runs[winner])


_CHOOSERS: dict[Objective, Callable[[Evidence, str, Mapping[str, Validated], str], Winner]] = {
    "classes": _choose_for_classes,
    "numbers": _choose_for_numbers,
}


def _ranks_rare_class(evidence: Evidence, metric: str) -> bool:
    return METRICS[metric].ranks and has_rare_class(evidence)


def _outranks(target: TargetType, metric: str, challenger: Validated, presumed: Validated, is_fullest: bool) -> bool:
    """Return whether a candidate that ranks better does so by more than luck, or else has a lower loss by as much."""
    standard_errors = LIKELY if is_fullest else CLEAR
    if has_lower_loss(target.losses, challenger, presumed, standard_errors):
        return True
    gain = score_gain(target, metric, presumed, challenger)
    return gain is not None and gain.estimate > standard_errors * gain.standard_error


def _ic_is_the_safer_guess(target: TargetType, runs: Mapping[str, Validated]) -> bool:
    """Return whether only a handful of rows are held out, and `ic` gets most of them right."""
    if "ic" not in runs:
        return False
    return len(runs["ic"].truth) < _HANDFUL and score(target, "accuracy", runs["ic"]) >= _LITTLE_TO_GAIN


def _fullest(evidence: Evidence, runs: Mapping[str, Validated]) -> str | None:
    """Return the candidate that sees all the evidence, unless whole folds differ too much by chance to favor it."""
    if evidence.holdout.by_fold:
        return None
    return next((name for name in ("stacked", "ica") if name in runs), None)


def _best_by_test(target: TargetType, runs: Mapping[str, Validated], presumed: str, fullest: str | None) -> str:
    """Return the presumed candidate, unless others have a lower error or loss by more than luck.

    Of those, the one with the lowest loss wins. The `fullest` is expected to help, so it has less to prove.
    """

    def beats_presumed(name: str) -> bool:
        standard_errors = LIKELY if name == fullest else CLEAR
        measures = (target.errors, target.losses)
        return any(has_lower_loss(measure, runs[name], runs[presumed], standard_errors) for measure in measures)

    def mean_loss(name: str) -> float:
        run = runs[name]
        return round(run.mean(target.losses(run.truth, run.predictions)), _DIGITS)

    return min(filter(beats_presumed, runs), key=mean_loss, default=presumed)


def _far_better(target: TargetType, runs: Mapping[str, Validated], presumed: str) -> str:
    """Return the presumed candidate, unless another has far fewer errors and a far lower loss."""
    means = {
        name: np.array([run.mean(measure(run.truth, run.predictions)) for measure in (target.losses, target.errors)])
        for name, run in runs.items()
    }
    better = [name for name in runs if (means[name] < _FEWER_ERRORS * means[presumed]).all()]
    return min(better, key=lambda name: round(means[name][0], _DIGITS), default=presumed)


def _adjustment(evidence: Evidence, metric: str, name: str, run: Validated) -> Adjustment | None:
    """Calibrate a candidate where that matters, and weight the classes in the way that scores best in the metric."""
    if name == "majority":  # the baseline stays what it is
        return None
    meets_unlike_rows = bool(evidence.holdout.folds)
    is_calibrated = name == "stacked"  # by its blend
    calibration = None
    if not is_calibrated and _ranks_rare_class(evidence, metric):  # it can win with any probabilities
        calibration = reweighting.calibration(run, evidence.prior)
    elif not is_calibrated and (meets_unlike_rows or metric == "log-loss"):
        calibration = reweighting.calibration(run)
    powers = METRICS[metric].balancing
    if not any(powers):
        return calibration
    tried = [reweighting.balancing(evidence.prior, power, calibration) for power in powers]
    return max(tried, key=lambda adjustment: round(score(evidence.target, metric, adjustment.applied(run)), _DIGITS))
