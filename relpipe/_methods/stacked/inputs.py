"""What the views of a stack read, and what they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import Population, population_of
from relpipe._graph.deferred import rowwise, side_by_side
from relpipe._learners.base import flattened
from relpipe._methods.stacked.content import ContentScaling, Matrix
from relpipe._methods.stacked.walks import Reach, Walk, walk_along


@dataclass(frozen=True)
class FoldInputs:
    """All rows as the views read them, once per fold. Labels and beliefs are (rows, folds, classes or 1)."""

    evidence: Evidence
    recipe: ContentScaling
    prior: Floats
    relations: tuple[int, ...]  # those in use
    folds: Sequence[Fold]
    vectors: tuple[ContentScaling, ...] = ()  # of the long ones

    @cached_property
    def rows(self) -> Population:
        return population_of(self.evidence)

    @property
    def content(self) -> Matrix:
        return rowwise(self.recipe.matrix, self.rows.features)

    def walk(self, relation: int) -> Walk:
        return walk_along(self.evidence, relation)

    @cached_property
    def degrees(self) -> Floats:
        degrees = side_by_side(*(self.walk(at).degree for at in self.relations))
        return side_by_side(np.log1p(degrees), degrees > 0)  # type: ignore[arg-type]

    @property
    def visible(self) -> Mask:
        """A (rows, folds, 1) mask of the labels that each fold may read."""
        return self._visibility[0]

    @cached_property
    def labels(self) -> Floats:
        if self.evidence.values is not None:
            values = self.rows.values.astype(np.float32)[:, None, None]
            return rowwise(np.where, self.visible, values, np.float32(0))
        one_hot = self.rows.labels[:, None, None] == np.arange(len(self.prior))
        return (one_hot & self.visible).astype(np.float32)  # type: ignore[no-any-return]

    def held_fixed(self, beliefs: Floats) -> Floats:
        """Return the beliefs with the visible labels put in their place."""
        return rowwise(np.where, self.visible, self.labels, beliefs)

    def as_if_all_known(self, votes: Floats) -> Floats:
        """Scale counts of visible labels up by the share of the rows that have one."""
        return votes / np.maximum(self._visibility[1], 1e-9)

    def averaged(self, relation: int, reach: Reach, values: Floats) -> Floats:
        return self.walk(relation).averaged(reach, flattened(values)).reshape(values.shape)

    @cached_property
    def _visibility(self) -> tuple[Mask, Floats]:
        return self.rows.visible(self.folds)


class ViewScores(NamedTuple):
    """A view's output, as (rows, folds, classes)."""

    scores: Floats
    votes: Floats | None = None  # the label counts behind the scores, scaled up as if all labels were known
