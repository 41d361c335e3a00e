"""The base model of attributes: ridge regression on a row's own, on its neighbors' averages, or on its degrees."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._graph.deferred import kept, rowwise
from relpipe._learners.base import flattened
from relpipe._methods.stacked import ridge
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.content import ContentScaling, Matrix
from relpipe._methods.stacked.designs import averaged_design
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.walks import Reach

_OWN_PENALTY = 0.5  # in rows, as `ridge.solve` counts them
_AVERAGED_PENALTY = 2.0  # in rows. It is stronger, since linked rows have much the same averages


@dataclass(frozen=True)
class AttributeRidge(BaseModel):
    """A ridge model of the row's own attributes, its neighbors' averaged attributes, or its degrees."""

    relation: int | None
    reach: Reach
    of_degrees: bool = False
    weights: Floats | None = None  # (attributes, models, outputs): a model for each fold, and then one of all labels
    intercepts: Floats | None = None  # (models, outputs)
    vector: int | None = None  # the long vector that it reads, in place of the other attributes

    reads_labels = False

    def fitted(self, inputs: FoldInputs) -> AttributeRidge:
        known = inputs.evidence.known
        truth = inputs.evidence.outputs(known).astype(np.float32)[:, None]
        visible_in_folds = inputs.population.fetch(inputs.visible, known)
        visible = np.concatenate([visible_in_folds, np.ones((len(known), 1, 1), bool)], axis=1)
        used = np.repeat(visible, truth.shape[2], axis=2).astype(np.float32)  # (known rows, models, outputs)
        if self.relation is None:
            design = ridge.Design.of(inputs.population.fetch(self._matrix(inputs), known))
            penalty = _OWN_PENALTY
        else:
            design = averaged_design(inputs.walk(self.relation), self.reach, self._scaling(inputs), inputs.evidence)
            penalty = _AVERAGED_PENALTY
        weights, intercepts = ridge.solve(design, flattened(truth * used), flattened(used), penalty)
        shape = used.shape[1:]
        return replace(self, weights=weights.reshape(-1, *shape), intercepts=intercepts.reshape(shape))

    def without_folds(self) -> AttributeRidge:
        assert self.weights is not None and self.intercepts is not None
        return replace(self, weights=self.weights[:, -1:].copy(), intercepts=self.intercepts[-1:])

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        """Score all rows. Averaging commutes with a linear model, so only its few scores are averaged over links."""
        assert self.weights is not None and self.intercepts is not None
        fold_count = len(inputs.folds)
        weights = flattened(self.weights[:, :fold_count])
        intercepts = self.intercepts[:fold_count]
        scores = self._matrix(inputs) @ weights
        by_fold = (scores.shape[0], fold_count, -1)
        if self.relation is None:
            return BaseScores(kept(scores.reshape(by_fold) + intercepts))
        # Centering gives a row without neighbors the score of a row with typical ones.
        centered = scores - self._scaling(inputs).typical @ weights
        return BaseScores(inputs.averaged(self.relation, self.reach, centered.reshape(by_fold)) + intercepts)

    def reason(self, neighbors: str, prediction: str) -> str:
        if self.of_degrees:
            return "how many neighbors it has"
        return f"the attributes of {neighbors} point to {prediction}"

    def _matrix(self, inputs: FoldInputs) -> Matrix:
        """Return the columns that it reads of all rows, before any averaging."""
        if self.of_degrees:
            return inputs.degrees
        return rowwise(self._scaling(inputs).matrix, inputs.population.features)

    def _scaling(self, inputs: FoldInputs) -> ContentScaling:
        return inputs.scaling if self.vector is None else inputs.vectors[self.vector]


def is_of_own_attributes(model: BaseModel) -> bool:
    """Return whether a base model is the one of the row's own attributes."""
    if not isinstance(model, AttributeRidge):
        return False
    return model.relation is None and model.vector is None and not model.of_degrees
