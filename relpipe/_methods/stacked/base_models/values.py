"""The base model of other rows' numbers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._graph.deferred import side_by_side
from relpipe._learners.base import flattened
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.base_models.labels import wider_circle
from relpipe._methods.stacked.inputs import FoldInputs


@dataclass(frozen=True)
class NeighborValues(BaseModel):
    """The known values around a row, less their overall mean or, with `of_residuals`, less the last stage's beliefs.

    Residuals that are passed along the links are Jia and Benson's ("Residual Correlation in Graph Neural Network
    Regression").
    """

    relation: int
    reach: Literal["near", "far", "around"]
    of_residuals: bool
    imagined_neighbors: float = 0.0  # with a value of zero, which pull the mean of a few real ones toward it

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        expected = beliefs if self.of_residuals else inputs.prior
        deviations = (inputs.labels - expected) * inputs.visible
        walk = inputs.walk(self.relation)
        if self.reach == "around":
            smoothed = walk.smoothed(flattened(deviations), inputs.visible[..., 0])
            return BaseScores(smoothed[..., None] * ~inputs.visible)
        with_counts = side_by_side(deviations, inputs.visible)  # type: ignore[arg-type]
        sums = inputs.averaged(self.relation, self.reach, with_counts)
        if self.reach == "near":
            sums *= walk.degree[:, None]
        total = sums[..., :1]
        count = np.maximum(sums[..., 1:], 0)
        mean = total / (count + np.float32(self.imagined_neighbors))
        if self.of_residuals:  # the counts are those of the plain values, which give them
            return BaseScores(mean)
        return BaseScores(mean, inputs.as_if_all_known(count))

    def reason(self, neighbors: str, prediction: str) -> str | None:
        if self.of_residuals:
            return f"known {neighbors} have {prediction}, even allowing for their other columns"
        return None if self.reach == "near" else wider_circle(neighbors, prediction)
