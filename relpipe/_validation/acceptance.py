"""Which predictions can be accepted unseen: the probability from which a wanted share of them is right."""

import math
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Mask
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._validation.validated import Validated

_Z = 1.645  # standard errors of margin: a one-sided 95% bound
_FEWEST = 10  # held-out rows behind a threshold
_MOST_THRESHOLDS = 200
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

    def in_words(self, accepted: int | None = None, rows: int | None = None) -> str:
        """Say how many rows are accepted or, without counts, which will be."""
        wanted = f"{100 * self.precision:g}%"
        if self.threshold is not None:
            how_many = f"Accepted {accepted:,} of {rows:,} rows, those" if rows else "It accepts the rows"
            rule = f"with a probability of {self.threshold:.3f} or more"
            return f"{how_many} {rule}, so that at least {wanted} should be right."
        start = f"{'Accepted' if rows else 'It accepts'} no row: the held-out rows do not show that {wanted} can be had"
        if not self.best:
            return f"{start}, since they are too few. Label more rows."
        return f"{start}. --precision {math.floor(100 * self.best) / 100:g} would accept about {self.best_share:.0%}."


def precision_curve(found: Validated, holdout: Holdout) -> list[Threshold]:
    """Return the precision at ever lower thresholds."""
    certainty, right = found.predictions.max(axis=1), found.predictions.argmax(axis=1) == found.truth
    ranked = np.sort(certainty[found.weights > 0])[::-1]
    if len(ranked) < _FEWEST:
        return []
    places = np.linspace(_FEWEST - 1, len(ranked) - 1, _MOST_THRESHOLDS).round().astype(int)
    return [_step(found, holdout, certainty >= it, right, float(it)) for it in np.unique(ranked[places])[::-1]]


def _step(found: Validated, holdout: Holdout, taken: Mask, right: Mask, threshold: float) -> Threshold:
    sizes = found.by_cluster(taken.astype(float))
    precision = float((found.weights * (taken & right)).sum() / sizes.sum())
    # Rows of one cluster tend to be right or wrong together, which makes them worth fewer.
    spread = np.square(found.by_cluster(taken * (right - precision)) / sizes.sum()).sum()
    rows = effective_size(sizes)
    if spread > 1e-12:
        rows = min(float(precision * (1 - precision) / spread), effective_size(found.weights[taken]), 3 * rows)
    rows = 1 / (1 / rows + _DRIFT**2 * holdout.by_fold)
    pull = _Z**2 / rows  # Wilson's bound
    least = (precision + pull / 2 - math.sqrt(pull * precision * (1 - precision) + pull**2 / 4)) / (1 + pull)
    share = float(sizes.sum() / found.weights.sum())
    return Threshold(threshold, share, precision, least - holdout.unmatched * _UNMATCHED_LOSS)


def acceptance_for(precision: float, found: Validated, holdout: Holdout) -> Acceptance:
    """Return the lowest threshold at which the held-out rows reach a precision, with the margin."""
    steps = precision_curve(found, holdout)
    if not (best := max(steps, key=lambda it: it.least, default=None)):
        return Acceptance(precision, None)
    if best.least < precision:
        floor = math.floor(100 * best.least) / 100
        return Acceptance(precision, None, best.least, max(it.share for it in steps if it.least >= floor))
    return Acceptance(precision, min(it.threshold for it in steps if it.least >= precision))
