"""What the views of a stack read, and what they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._learners.base import flattened
from relpipe._methods.stacked.content import ContentScaling, Matrix
from relpipe._methods.stacked.walks import Reach, Walk


@dataclass(frozen=True)
class FoldInputs:
    """The evidence as the views read it, once per fold. Labels and beliefs are (all rows, folds, classes or 1)."""

    evidence: Evidence
    recipe: ContentScaling
    prior: Floats
    relations: tuple[int, ...]  # those in use
    folds: Sequence[Ints]  # the known rows that each fold hides
    vectors: tuple[ContentScaling, ...] = ()  # of the long ones

    @property
    def content(self) -> Matrix:
        return self.recipe.matrix(self.evidence.features)

    def walk(self, relation: int) -> Walk:
        return Walk.of(self.evidence.relations[relation])

    @cached_property
    def degrees(self) -> Floats:
        degrees = np.hstack([self.walk(at).degree for at in self.relations])
        return np.hstack([np.log1p(degrees), degrees > 0])

    @cached_property
    def visible(self) -> np.ndarray:
        """A (rows, folds, 1) mask of the labels that each fold may read."""
        visible = np.zeros((len(self.evidence.labels), len(self.folds), 1), bool)
        visible[self.evidence.known] = True
        for at, fold in enumerate(self.folds):
            visible[fold, at] = False
        return visible

    @cached_property
    def labels(self) -> Floats:
        if self.evidence.values is not None:
            return np.where(self.visible, self.evidence.values.astype(np.float32)[:, None, None], np.float32(0))
        one_hot = self.evidence.labels[:, None, None] == np.arange(len(self.prior))
        return np.asarray(one_hot & self.visible, np.float32)

    def held_fixed(self, beliefs: Floats) -> Floats:
        """Return the beliefs with the visible labels put in their place."""
        return np.where(self.visible, self.labels, beliefs)

    def averaged(self, relation: int, reach: Reach, values: Floats) -> Floats:
        return self.walk(relation).averaged(reach, flattened(values)).reshape(values.shape)


class ViewScores(NamedTuple):
    """A view's output, as (rows, folds, classes)."""

    scores: Floats
    votes: Floats | None = None  # the label counts behind the scores, scaled up as if all labels were known
