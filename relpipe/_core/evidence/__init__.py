"""What a method sees: features, the relations between rows, and the visible labels. Hidden labels are not there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from relpipe._core.clauses import Logic
from relpipe._core.evidence.arrays import Cached, Floats, Ints, Mask, Values
from relpipe._core.evidence.clock import Clock
from relpipe._core.evidence.combinations import Combination
from relpipe._core.evidence.features import Feature, Features, Objects, Text
from relpipe._core.evidence.folds import Fold, Holdout
from relpipe._core.evidence.relations import NOTHING, Links, Memberships, Relation, RelationKind, without_links
from relpipe._core.evidence.target import Answer, TargetType
from relpipe._core.registry import Objective

if TYPE_CHECKING:
    from relpipe._core.evidence.population import Remote

__all__ = [
    "HIDDEN",
    "NOTHING",
    "Answer",
    "Cached",
    "Evidence",
    "Feature",
    "Features",
    "Floats",
    "Ints",
    "Links",
    "Mask",
    "Memberships",
    "Objective",
    "Objects",
    "Relation",
    "RelationKind",
    "TargetType",
    "Text",
    "Values",
    "without_links",
]

HIDDEN = -1


@dataclass(frozen=True)
class Evidence:
    """All that a method may learn from. Rows are in key order, and `labels` holds a class number or HIDDEN."""

    features: Features
    relations: tuple[Relation, ...]
    labels: Ints
    target: TargetType
    logic: Logic | None = None  # grounded only for mln
    holdout: Holdout = field(default_factory=Holdout)  # how a method is to validate itself
    values: Floats | None = None  # of a target that is a number, NaN where hidden; `labels` then has their ranges
    remote: Remote | None = None  # all rows and links, if these rows are only a sample
    clock: Clock | None = None  # if a hidden label means "not yet"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def truth(self) -> Values:
        """What is to be learned of each row: its number or its class."""
        return self.labels if self.values is None else self.values

    @cached_property
    def known(self) -> Ints:
        return np.flatnonzero(self.labels != HIDDEN)

    @cached_property
    def hidden(self) -> Ints:
        return np.flatnonzero(self.labels == HIDDEN)

    @cached_property
    def prior(self) -> Floats:
        """The share of each class among the known rows."""
        return np.bincount(self.labels[self.known], minlength=len(self.classes)) / len(self.known)

    @property
    def kinds(self) -> list[RelationKind]:
        return [
            RelationKind(
                relation.name, relation.direction if isinstance(relation, Links) else "shared", relation.direct
            )
            for relation in self.relations
        ]

    def one_hot(self, labels: Ints | None = None) -> Floats:
        """Return labels as an array of shape (rows, classes), all zeros where one is hidden."""
        labels = self.labels if labels is None else labels
        return np.asarray(labels[:, None] == np.arange(len(self.classes)), dtype=np.float64)

    def outputs(self, rows: Ints) -> Floats:
        """Return what a perfect method would predict for some known rows: their one-hot labels, or their numbers."""
        return self.one_hot(self.labels[rows]) if self.values is None else self.values[rows, None]

    def hiding(self, rows: Ints | Fold) -> Evidence:
        """Return the same evidence without the labels of some rows, or of those that a fold hides."""
        fold = rows if isinstance(rows, Fold) else Fold.of(rows)
        labels = self.labels.copy()
        labels[fold.hidden] = HIDDEN
        values = None if self.values is None else np.where(labels == HIDDEN, np.nan, self.values)
        holdout = self.holdout.without(labels != HIDDEN)
        remote = self.remote and self.remote.hiding(fold)
        return replace(self, labels=labels, values=values, holdout=holdout, remote=remote)

    def rescaled(self, forward: Callable[[Floats], Floats]) -> Evidence:
        """Return the same evidence with its known numbers on another scale."""
        remote = self.remote and self.remote.rescaled(forward)
        return replace(self, values=forward(self.truth), remote=remote)

    def with_combinations(self, combinations: Sequence[Combination]) -> Evidence:
        """Return the same evidence with some combinations of its features as further numbers."""
        return replace(self, features=self.features.with_combinations(combinations))

    def among(self, rows: Ints) -> Evidence:
        """Return some rows as a graph of their own, which is validated on random folds."""
        logic = self.logic and self.logic.among(rows, len(self.labels))
        relations = tuple(relation.among(rows) for relation in self.relations)
        values = None if self.values is None else self.values[rows]
        clock = self.clock and self.clock.among(rows)
        return Evidence(
            self.features.take(rows), relations, self.labels[rows], self.target, logic, values=values, clock=clock
        )

    @property
    def paths(self) -> dict[str, tuple[int, ...]]:
        """The indices of each path's relations. A listed path has three: both directions, forward and backward."""
        paths: dict[str, tuple[int, ...]] = {}
        for index, relation in enumerate(self.relations):
            if not isinstance(relation, Links):
                paths[relation.name] = (index,)
            elif relation.direction == "both":
                paths[relation.name] = (index, index + 1, index + 2)
        return paths

    def only(self, columns: Ints | None = None, paths: Collection[str] | None = None) -> Evidence:
        """Keep just these features and paths. None keeps all."""
        features = self.features if columns is None else self.features.only(columns)
        kept = [index for name, indices in self.paths.items() if paths is None or name in paths for index in indices]
        relations = tuple(self.relations[index] for index in kept)
        logic = None
        if self.logic:
            feature_names = [feature.name for feature in features.names]
            logic = self.logic.only(feature_names, [relation.name for relation in relations], kept)
        return replace(self, features=features, relations=relations, logic=logic)
