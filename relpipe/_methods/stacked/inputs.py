"""What the base models of a stack read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relpipe._core.evidence import NOTHING, Evidence, Floats, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import Population, population_of
from relpipe._graph.deferred import rowwise, side_by_side
from relpipe._learners.base import flattened
from relpipe._methods.stacked.content import ContentScaling, Matrix
from relpipe._methods.stacked.objectives import StackObjective, objective_of
from relpipe._methods.stacked.walks import Reach, Walk, walk_along


@dataclass(frozen=True)
class FoldInputs:
    """All rows as the base models read them, once for each fold. Labels and beliefs are (rows, folds, outputs).

    In an engine its arrays are `Deferred`, so a base model uses only ufuncs, `rowwise` and the methods here.
    """

    evidence: Evidence
    scaling: ContentScaling
    vectors: tuple[ContentScaling, ...]  # one scaling for each long vector
    prior: Floats  # the classes' shares, or the mean of a number
    relations: tuple[int, ...]  # those in use
    folds: Sequence[Fold]

    @cached_property
    def population(self) -> Population:
        return population_of(self.evidence)

    @property
    def objective(self) -> StackObjective:
        return objective_of(self.evidence)

    @property
    def content(self) -> Matrix:
        """The scaled attributes, as (rows, columns)."""
        return rowwise(self.scaling.matrix, self.population.features)

    @cached_property
    def degrees(self) -> Floats:
        """For each relation in use, the logarithm of a row's degree, and then whether it has any neighbor."""
        degrees = side_by_side(*(self.walk(relation).degree for relation in self.relations))
        return side_by_side(np.log1p(degrees), degrees > 0)  # type: ignore[arg-type]

    @property
    def visible(self) -> Mask:
        """A (rows, folds, 1) mask of the labels that each fold may read."""
        mask, _ = self._visibility
        return mask

    @cached_property
    def labels(self) -> Floats:
        """The one-hot labels or the numbers, with zeros where a fold may not read them."""
        return self.objective.visible_outputs(self.evidence, self.visible)

    def walk(self, relation: int) -> Walk:
        return walk_along(self.evidence, relation)

    def averaged(self, relation: int, reach: Reach, values: Floats) -> Floats:
        """Return the neighbors' mean of (rows, folds, outputs) values."""
        return self.walk(relation).averaged(reach, flattened(values)).reshape(values.shape)

    def as_if_all_known(self, votes: Floats) -> Floats:
        """Scale counts of visible labels up by the share of the rows that have one."""
        _, shares = self._visibility
        return votes / np.maximum(shares, NOTHING)

    def prepare_for_threads(self) -> None:
        """Compute what the base models share, so that several threads do not each compute it."""
        _ = self.visible
        if self.relations:
            _ = self.degrees

    @cached_property
    def _visibility(self) -> tuple[Mask, Floats]:
        return self.population.visible(self.folds)
