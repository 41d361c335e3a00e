"""The base models of other rows' labels, and of what the stack so far believes of those rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relpipe._core.evidence import NOTHING, Floats
from relpipe._graph.deferred import rowwise, side_by_side
from relpipe._learners.base import flattened
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.objectives import sum_over_classes

# Saved models depend on these four.
_NEAR_PRIOR_VOTES = np.float32(2)  # imagined neighbors, whose classes have the shares of all known rows
_FAR_PRIOR_VOTES = np.float32(0.05)  # the same two hops away, where all real votes add up to at most 1
_LEAST_LIFT = 1e-3  # added to the ratio of a class's share to its prior, so that the logarithm is bounded
_DOUBT = 0.1  # of the prior, added to smoothed beliefs for the same reason


def wider_circle(neighbors: str, prediction: str) -> str:
    """Return the reason of any base model that reads labels beyond the direct neighbors."""
    return f"the wider circle of {neighbors} points to {prediction}"


@dataclass(frozen=True)
class NeighborClasses(BaseModel):
    """The class shares among the known rows one or two hops away, relative to the prior."""

    relation: int
    reach: Literal["near", "far"]

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        votes = inputs.averaged(self.relation, self.reach, inputs.labels)
        votes = np.maximum(votes, 0, out=votes)  # rounding can leave a sum just below zero
        if self.reach == "near":
            votes *= inputs.walk(self.relation).degree[:, None]
            shares = _smoothed_shares(votes, inputs.prior, _NEAR_PRIOR_VOTES)
            scores = np.log(shares / np.maximum(inputs.prior, NOTHING) + _LEAST_LIFT)
        else:
            scores = _smoothed_shares(votes, inputs.prior, _FAR_PRIOR_VOTES) - inputs.prior
        return BaseScores(scores, inputs.as_if_all_known(votes))

    def reason(self, neighbors: str, prediction: str) -> str | None:
        return None if self.reach == "near" else wider_circle(neighbors, prediction)


@dataclass(frozen=True)
class NeighborBeliefs(BaseModel):
    """The previous stage's beliefs about the neighbors, averaged or smoothed, with the known labels held fixed."""

    relation: int
    reach: Literal["near", "around"]

    passes_on_beliefs = True

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        walk = inputs.walk(self.relation)
        prior = inputs.prior
        beliefs = rowwise(np.where, inputs.visible, inputs.labels, beliefs)
        if self.reach == "near":
            mean = walk.sums(flattened(beliefs - prior)) * walk.inverse_with_own
            return BaseScores(mean.reshape(beliefs.shape))
        is_fixed = rowwise(np.repeat, inputs.visible, len(prior), 2)
        smoothed = walk.smoothed(flattened(beliefs), flattened(is_fixed)).reshape(beliefs.shape)
        return BaseScores(np.log((smoothed + _DOUBT * prior + NOTHING) / ((1 + _DOUBT) * prior + NOTHING)))

    def reason(self, neighbors: str, prediction: str) -> str | None:
        return None if self.reach == "near" else wider_circle(neighbors, prediction)


@dataclass(frozen=True)
class LatestLabels(BaseModel):
    """The latest known labels among the earlier rows of a row's entity, such as its last snapshot's."""

    relation: int

    reach = "near"

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        by_fold = [self._in_fold(inputs, fold)[:, None] for fold in range(len(inputs.folds))]
        return BaseScores(side_by_side(*by_fold, axis=1))

    def reason(self, neighbors: str, prediction: str) -> str:
        return f"the latest known of the {neighbors} points to {prediction}"

    def _in_fold(self, inputs: FoldInputs, fold: int) -> Floats:
        """Return the mean of the latest labels that one fold leaves visible, less the prior."""
        visible = inputs.visible[:, fold]
        values = side_by_side(inputs.labels[:, fold] - inputs.prior, visible)  # type: ignore[arg-type]
        sums = inputs.population.latest(self.relation, values, visible[:, 0])
        total = sums[:, :-1]
        count = sums[:, -1:]
        mean: Floats = total / rowwise(np.where, count > 0, count, 1)
        return mean.astype(np.float32)


def _smoothed_shares(votes: Floats, prior: Floats, prior_votes: np.float32) -> Floats:
    shares: Floats = (votes + prior_votes * prior) / (sum_over_classes(votes) + prior_votes)
    return shares
