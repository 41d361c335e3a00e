"""A stack of numbers, averaged with boosted trees.

A stack is smooth and follows lines, and trees are neither, so the two err in different ways. They weigh the same,
unless the held-out rows clearly say otherwise.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from relpipe._core.differences import TINY
from relpipe._core.evidence import Evidence, Floats
from relpipe._graph.deferred import rowwise
from relpipe._methods import ic
from relpipe._methods.fitted import Fitted, Step
from relpipe._validation.comparison import CLEAR
from relpipe._validation.validated import Validated

_LEAST_SHARE, _MOST_SHARE = 0.05, 0.9  # of the trees. With less, they are left out
_DRIFT = 0.25  # of the loss: a gain that means as much as a clear one, where periods or regions are held out
_FADING = 3  # the power by which a wider gap counts less
_USUAL = 0.99  # of the held-out rows, whose gap between the two is no more than usual on each side


@dataclass(frozen=True)
class Averaged(Step):
    """The weighted mean of a stack and of trees.

    A gap between them that is wider than usual is mostly a line that was followed too far for one odd row. The more the
    trees weigh, the less of it counts.
    """

    trees: ic.Independent
    share: float  # of the trees
    low: float  # of the usual gaps, by which the stack exceeds the trees
    high: float
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        return rowwise(_Mean(self.share, self.low, self.high), self.fitted.infer(evidence), self.trees.infer(evidence))


@dataclass(frozen=True)
class _Mean:
    """Executors get this, and not the models."""

    share: float
    low: float
    high: float

    def __call__(self, of_stack: Floats, of_trees: Floats) -> Floats:
        gap = of_stack - of_trees
        usual = np.clip(gap, self.low, self.high) / np.where(gap == 0, 1, gap)  # the part of each gap that is
        distrust = min(2 * self.share, 1) * (1 - usual**_FADING)
        return np.asarray(of_trees + (1 - self.share) * (1 - distrust) * gap)


def share_of_trees(evidence: Evidence, of_stack: Validated, of_trees: Floats) -> float:
    """Return a half, moved toward the best share as far as that gains more than luck would give."""
    gap = (of_trees - of_stack.predictions)[:, 0]
    residuals = of_stack.truth - of_stack.predictions[:, 0]
    best = float(np.clip(of_stack.mean(gap * residuals) / max(of_stack.mean(gap**2), TINY), 0, 1))
    of_half, of_best = (np.square(residuals - share * gap) for share in (0.5, best))
    gains = of_stack.by_cluster(of_half - of_best)
    luck = CLEAR * np.linalg.norm(gains) + _DRIFT * evidence.holdout.by_fold * of_stack.by_cluster(of_half).sum()
    share = 0.5 + (best - 0.5) * gains.sum() ** 2 / max(gains.sum() ** 2 + luck**2, TINY)
    return 0.0 if share < _LEAST_SHARE else float(min(share, _MOST_SHARE))


def averaged(stack: Fitted, trees: ic.Independent, share: float, of_trees: Floats) -> Averaged:
    """Average a validated stack with trees, given what those predicted for its held-out rows."""
    assert stack.validated
    low, high = np.quantile(stack.validated.predictions - of_trees, [1 - _USUAL, _USUAL])
    mean = _Mean(share, min(float(low), 0), max(float(high), 0))
    validated = replace(stack.validated, predictions=mean(stack.validated.predictions, of_trees))
    return Averaged(stack, trees, mean.share, mean.low, mean.high, validated)
