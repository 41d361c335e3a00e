"""Boosted corrections to the blend, for the thresholds and interactions that linear base models miss.

This module has the fitted boosters and their inputs. `corrections` trains them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints, Links
from relpipe._graph.deferred import rowwise, side_by_side
from relpipe._learners import lightgbm_wrapper
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.base_models.attributes import AttributeRidge
from relpipe._methods.stacked.content import dense
from relpipe._methods.stacked.inputs import FoldInputs

if TYPE_CHECKING:
    from lightgbm import Booster

# Saved models depend on these two, which bound the width of the boosters' inputs.
_MOST_OWN = 300  # attributes of the row itself
_MOST_AVERAGED = 32  # of those, that are also averaged over the neighbors


@dataclass(frozen=True)
class Plane:
    """A linear correction of a number, from all of the boosters' inputs together. Trees would need many steps."""

    low: Floats  # of each input, past which it is not followed
    high: Floats
    center: Floats
    weights: Floats
    intercept: float

    def terms(self, columns: Floats) -> Floats:
        """Return what each input adds to each row's correction."""
        return np.asarray((np.clip(columns, self.low, self.high) - self.center) * self.weights)

    def corrections(self, columns: Floats) -> Floats:
        """Return each row's correction, as (rows, 1)."""
        clipped = np.clip(columns, self.low.astype(columns.dtype), self.high.astype(columns.dtype))
        return np.asarray(clipped @ self.weights + (self.intercept - self.center @ self.weights))[:, None]


@dataclass(frozen=True)
class Boosters:
    """An ensemble of boosters, each stopped early on different held-out rows."""

    boosters: tuple[Booster, ...]
    planes: tuple[Plane, ...] = ()  # for a number, one beneath each booster

    def corrections(self, columns: Floats, output_count: int) -> Floats:
        """Return the mean of what the boosters add to the scores of some rows, as (rows, outputs)."""
        corrections = np.mean([_tree_scores(booster, columns, output_count) for booster in self.boosters], axis=0)
        if self.planes:
            corrections = corrections + np.mean([plane.corrections(columns) for plane in self.planes], axis=0)
        return np.asarray(corrections)

    def corrections_of_hidden(self, inputs: FoldInputs, booster_inputs: BoosterInputs) -> Floats:
        """Return the corrections of the hidden rows, from inputs that have just one fold."""
        output_count = len(inputs.prior)

        def correct(*blocks: Floats) -> Floats:
            return self.corrections(np.hstack(blocks), output_count)

        fixed = [block.values for block in booster_inputs.fixed]
        of_only_fold = [block.values[:, 0] for block in booster_inputs.by_fold]
        return inputs.population.for_hidden(correct, *fixed, *of_only_fold)


class ColumnBlock(NamedTuple):
    """Some of the boosters' columns, for all rows."""

    source: BaseModel  # that gave them, or that they are most like. A reason speaks of them in its words
    values: Floats


class BoosterInputs:
    """The boosters' columns: plain attributes, their neighbor averages, degrees, and the scores of labels."""

    def __init__(self, inputs: FoldInputs, models: Sequence[BaseModel], outputs: Sequence[BaseScores | None]) -> None:
        self._population = inputs.population
        walks = [inputs.walk(relation) for relation in inputs.relations]
        # Blocks of (rows, columns), which are the same in every fold.
        self.fixed = inputs.evidence.features.cached(("columns", inputs.scaling, *walks), lambda: _of_content(inputs))
        # Blocks of (rows, folds, columns).
        self.by_fold = _of_labels(models, outputs, len(inputs.prior))

    def matrix(self, rows: Ints, folds: Ints) -> Floats:
        """Return all columns of some rows, each row with the values that it has in its entry of `folds`."""
        fetch = self._population.fetch
        fixed = [fetch(block.values, rows) for block in self.fixed]
        by_fold = [fetch(block.values, rows)[np.arange(len(rows)), folds] for block in self.by_fold]
        return np.hstack([*fixed, *by_fold])


def _of_content(inputs: FoldInputs) -> list[ColumnBlock]:
    """Return the row's plain attributes and, for each relation, its degree and the neighbors' means of both."""
    own = rowwise(dense, inputs.content[:, inputs.scaling.plain[:_MOST_OWN]])
    blocks = [ColumnBlock(AttributeRidge(None, "own"), own)]
    for relation in inputs.relations:
        walk = inputs.walk(relation)
        blocks.append(ColumnBlock(AttributeRidge(None, "own", of_degrees=True), walk.degree))
        one_hop = walk.averaged("near", side_by_side(own[:, :_MOST_AVERAGED], np.log1p(walk.degree)))
        blocks.append(ColumnBlock(AttributeRidge(relation, "near"), one_hop))
        links = inputs.evidence.relations[relation]
        is_direct_path = links.direction == "both" if isinstance(links, Links) else links.direct
        if is_direct_path:
            blocks.append(ColumnBlock(AttributeRidge(relation, "far"), walk.averaged("near", one_hop)))
    return blocks


def _of_labels(
    models: Sequence[BaseModel], outputs: Sequence[BaseScores | None], output_count: int
) -> list[ColumnBlock]:
    """Return the scores of the base models that read labels, and then their votes."""
    scores = []
    votes = []
    for model, output in zip(models, outputs, strict=True):
        if output is None or not model.reads_labels:
            continue
        # With two classes, one score determines the other.
        scores.append(ColumnBlock(model, output.scores[..., 1:] if output_count == 2 else output.scores))
        if output.votes is not None:
            votes.append(ColumnBlock(model, output.votes))
    return scores + votes


def _tree_scores(booster: Booster, columns: Floats, output_count: int) -> Floats:
    """Return a booster's scores as (rows, outputs). Two classes each get half of their log-odds."""
    scores = lightgbm_wrapper.raw_scores(booster, columns)
    if output_count == 2:
        return np.hstack([-scores / 2, scores / 2])
    return scores
