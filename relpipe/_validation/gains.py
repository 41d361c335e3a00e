"""What a ranking is worth: how many of the rows that are likeliest to be the positive class really are."""

import math
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Floats, TargetType
from relpipe._core.evidence.folds import Holdout, effective_size
from relpipe._core.names import in_figures, option
from relpipe._validation.validated import Validated

_Z = 1.96
_FEWEST = 20  # held-out rows behind a point of the curve
_POINTS = 60
_DRIFT = 0.1  # of a precision or of what it lacks, between periods or regions
_UNMATCHED_DRIFT = 0.5  # the same, for rows that no held-out row is like
_TOP = 0.1  # of the rows, of which a ranking's worth is told


@dataclass(frozen=True)
class Gains:
    """The precision among ever larger shares of the held-out rows, the likeliest first. The last share is all."""

    name: str  # of the positive class, in quotes
    shares: Floats
    precisions: Floats
    rows: Floats  # the independent ones that each point is worth
    drift: float  # the relative standard deviation that no number of rows removes

    def of_flagged(self, flagged: int, rows: int) -> str:
        """Say how many of so many flagged rows will be the positive class, and how many would be by chance."""
        precision, low, high = self._precision(flagged / rows, flagged)
        interval = f"{math.floor(low * flagged):,} to {math.ceil(high * flagged):,}"
        found, by_chance = _count(precision * flagged), _count(self.precisions[-1] * flagged)
        return f"About {found} of them will be {self.name} ({interval}), against {by_chance} by chance."

    def of_ranking(self) -> str:
        """Say what the ranking is worth, where the likeliest class says no more than the constant does."""
        precision, low, _ = self._precision(_TOP, math.inf)
        usual = self.precisions[-1]
        if low <= usual:
            return f"Ranking the rows by how likely {self.name} is shows no clear gain over chance."
        found = min(_TOP * precision / usual, 1)
        return (
            f"The ranking says more than the accuracy: the likeliest tenth of the rows holds about {found:.0%} "
            f"of all {self.name}, against 10% by chance. {option('flag', '10%')} marks them."
        )

    def _precision(self, share: float, flagged: float) -> tuple[float, float, float]:
        """Return the precision of a share of the rows, with Wilson's 95% interval for it in so many others."""
        precision = float(np.interp(share, self.shares, self.precisions))
        by_rows = 1 / float(np.interp(share, self.shares, self.rows)) + 1 / flagged
        rarer = min(precision, 1 - precision)
        pull = _Z**2 * (by_rows + self.drift**2 * rarer / (1 - rarer))
        margin = math.sqrt(pull * precision * (1 - precision) + pull**2 / 4)
        return (
            precision,
            max(precision + pull / 2 - margin, 0) / (1 + pull),
            min((precision + pull / 2 + margin) / (1 + pull), 1),
        )


def gains_of(target: TargetType, name: str, held_out: Validated, holdout: Holdout) -> Gains | None:
    """Measure the ranking of the held-out rows, or return None if they are too few."""
    is_positive = held_out.truth == target.positive
    if target.positive is None or np.count_nonzero(held_out.weights) < _FEWEST or not is_positive.any():
        return None
    places = _places(held_out, held_out.predictions[:, target.positive])
    shares = np.geomspace(_FEWEST / np.count_nonzero(held_out.weights), 1, _POINTS)
    precisions = []
    rows = []
    for share in shares:
        taken = np.clip((share - places[:, 0]) / (places[:, 1] - places[:, 0] + 1e-15), 0, 1)
        sizes = held_out.by_cluster(taken)
        precisions.append((taken * held_out.weights) @ is_positive / sizes.sum())
        rows.append(min(effective_size(sizes), share * len(taken)))
    drift = math.hypot(_DRIFT * holdout.by_fold, _UNMATCHED_DRIFT * holdout.unmatched)
    return Gains(name, shares, np.array(precisions), np.array(rows), drift)


def _places(held_out: Validated, probabilities: Floats) -> Floats:
    """Return the shares of its own fold at which each row and its equals begin and end, the likeliest first."""
    places = np.zeros((len(probabilities), 2))
    for period in np.unique(held_out.periods):
        rows = held_out.periods == period
        ranks = np.unique(-probabilities[rows], return_inverse=True)[1]
        totals = np.r_[0, np.cumsum(np.bincount(ranks, held_out.weights[rows]))]
        places[rows] = np.column_stack([totals[ranks], totals[ranks + 1]]) / max(totals[-1], 1e-15)
    return places


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else in_figures(round(float(value), 1), 2)
