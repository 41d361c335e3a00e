"""Which predictions can be accepted unseen: the probability from which a wanted share of them is right."""

import math
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Mask, TargetType
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.names import option
from relpipe._validation.validated import Validated

RARE = 0.25  # the share up to which one of two classes is rare

_MUCH_PASSED = 0.2  # of a rare class
_Z = 1.645  # standard errors of margin: a one-sided 95% bound
_FEWEST = 10  # held-out rows behind a threshold
_MOST_THRESHOLDS = 200
_MOST_ROWS_PER_CLUSTER = 3  # the independent rows that one cluster can be worth
_DRIFT = 0.05  # between periods or regions, in standard deviations of one row's being right
_UNMATCHED_LOSS = 0.15  # of precision, on rows that no held-out row is like


@dataclass(frozen=True)
class Threshold:
    """The held-out rows whose probability is at least some threshold."""

    threshold: float
    share: float  # of all held-out rows
    precision: float  # the share of them that is right
    least: float  # that precision less a margin for how few they are


@dataclass(frozen=True)
class Acceptance:
    """The rule behind the column `accepted`."""

    precision: float  # that was asked for
    threshold: float | None  # None where it cannot be had
    best: float | None = None  # the highest precision that can be had
    best_share: float | None = None  # the share of the rows that it would accept
    is_doubted: bool = False  # whether the held-out rows say nothing of the rows to predict
    only: int | None = None  # the class of interest, if rows of no other are accepted
    caution: str | None = None  # a sentence on the rows of a rare class that would be accepted as another

    def in_words(self, accepted: int | None = None, rows: int | None = None) -> str:
        """Say how many rows are accepted or, without counts, which will be."""
        wanted = f"{100 * self.precision:g}%"
        if self.threshold is not None:
            how_many = f"Accepted {accepted:,} of {rows:,} rows, those" if rows else "It accepts the rows"
            rule = f"with a probability of {self.threshold:.3f} or more"
            rule = rule if self.only is None else f"of the class of interest {rule}"
            return f"{how_many} {rule}, so that at least {wanted} should be right."
        start = f"{'Accepted' if rows else 'It accepts'} no row: the held-out rows do not show that {wanted} can be had"
        if self.is_doubted:
            return f"{start}, since the predictions are unlike theirs."
        if not self.best and self.only is not None:
            return (
                f"{start}, since too few are predicted as the class of interest. {option('flag')} marks the likeliest."
            )
        if not self.best:
            return f"{start}, since they are too few. Label more rows."
        return f"{start}. --precision {_whole_percent(self.best):g} would accept about {self.best_share:.0%}."


def acceptance_for(
    precision: float, target: TargetType, name: str, held_out: Validated, holdout: Holdout
) -> Acceptance:
    """Return the lowest threshold at which the held-out rows reach a precision, with the margin.

    `name` is what a sentence calls the target's positive class.
    """
    only = target.positive if target.is_positive_named else None
    curve = precision_curve(held_out, holdout, only)
    if not curve:
        return Acceptance(precision, None, only=only)
    if enough := [point.threshold for point in curve if point.least >= precision]:
        caution = _caution(target, name, held_out, min(enough)) if only is None else None
        return Acceptance(precision, min(enough), only=only, caution=caution)
    best = max(point.least for point in curve)
    share = max(point.share for point in curve if point.least >= _whole_percent(best))
    return Acceptance(precision, None, best, share, only=only)


def _caution(target: TargetType, name: str, held_out: Validated, threshold: float) -> str | None:
    """Say how much of a rare class would be accepted as the other, if that is much."""
    is_rare = held_out.truth == target.positive
    if not 0 < held_out.mean(is_rare) <= RARE:
        return None
    is_passed = (held_out.predictions.max(axis=1) >= threshold) & (
        held_out.predictions.argmax(axis=1) != target.positive
    )
    passed = held_out.mean(is_passed & is_rare) / held_out.mean(is_rare)
    if passed < _MUCH_PASSED:
        return None
    return (
        f"{option('precision')} passes about {passed:.0%} of the rows that are {name} as the other class, since those "
        f"are too rare to lower it. To find them, use {option('flag')}, or name them with {option('positive')}."
    )


def precision_curve(held_out: Validated, holdout: Holdout, only: int | None = None) -> list[Threshold]:
    """Return the precision at ever lower thresholds, of all rows or of those that are predicted as one class."""
    predicted = held_out.predictions.argmax(axis=1)
    counts = np.ones(len(predicted), bool) if only is None else predicted == only
    probability = np.where(counts, held_out.predictions.max(axis=1), 0)
    is_right = predicted == held_out.truth
    descending = np.sort(probability[counts & (held_out.weights > 0)])[::-1]
    if len(descending) < _FEWEST:
        return []
    ranks = np.linspace(_FEWEST - 1, len(descending) - 1, _MOST_THRESHOLDS).round().astype(int)
    thresholds = np.unique(descending[ranks])[::-1].tolist()
    return [_at_threshold(held_out, holdout, probability >= lowest, is_right, lowest) for lowest in thresholds]


def _at_threshold(held_out: Validated, holdout: Holdout, accepted: Mask, is_right: Mask, threshold: float) -> Threshold:
    """Measure the precision of the rows that a threshold accepts, and the least that it can be trusted to be."""
    cluster_sizes = held_out.by_cluster(accepted.astype(float))
    precision = float((held_out.weights * (accepted & is_right)).sum() / cluster_sizes.sum())
    # Rows of one cluster tend to be right or wrong together, which makes them worth fewer.
    variance = np.square(held_out.by_cluster(accepted * (is_right - precision)) / cluster_sizes.sum()).sum()
    clusters = effective_size(cluster_sizes)
    rows = clusters
    if variance > 1e-12:
        by_variance = float(precision * (1 - precision) / variance)
        rows = min(by_variance, effective_size(held_out.weights[accepted]), _MOST_ROWS_PER_CLUSTER * clusters)
    if holdout.by_fold:
        rows = 1 / (1 / rows + _DRIFT**2)
    least = _wilson_lower_bound(precision, rows) - holdout.unmatched * _UNMATCHED_LOSS
    return Threshold(threshold, float(cluster_sizes.sum() / held_out.weights.sum()), precision, least)


def _wilson_lower_bound(share: float, rows: float) -> float:
    pull = _Z**2 / rows
    return (share + pull / 2 - math.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)


def _whole_percent(share: float) -> float:
    """Round a share down to a whole percent."""
    return math.floor(100 * share) / 100
