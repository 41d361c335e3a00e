"""Gradient-boosted corrections to the blend, for the thresholds and interactions that linear views miss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints, Links, Values
from relpipe._graph.deferred import rowwise, side_by_side
from relpipe._learners.boosted import common_parameters
from relpipe._methods.stacked.content import dense
from relpipe._methods.stacked.inputs import FoldInputs, ViewScores
from relpipe._methods.stacked.views import Attributes, OfContent, View

if TYPE_CHECKING:
    from lightgbm import Booster

_MOST_OWN, _MOST_AVERAGED = 300, 32  # attributes
_MOST_ROUNDS, _PATIENCE = 400, 15


@dataclass(frozen=True)
class Plane:
    """A linear correction of a number, from all of the boosters' inputs together. Trees would need many steps."""

    low: Floats  # of each input, past which it is not followed
    high: Floats
    center: Floats
    weights: Floats
    intercept: float

    def terms(self, inputs: Floats) -> Floats:
        return np.asarray((np.clip(inputs, self.low, self.high) - self.center) * self.weights)

    def of(self, inputs: Floats) -> Floats:
        clipped = np.clip(inputs, self.low.astype(inputs.dtype), self.high.astype(inputs.dtype))
        return np.asarray(clipped @ self.weights + (self.intercept - self.center @ self.weights))[:, None]


class Trained(NamedTuple):
    """One booster, any plane beneath it, and what they add to the scores of the rows that it stopped on."""

    booster: Booster
    plane: Plane | None
    corrections: Floats


@dataclass(frozen=True)
class Boosters:
    """An ensemble of boosters, each stopped early on different held-out rows."""

    boosters: tuple[Booster, ...]
    planes: tuple[Plane, ...] = ()  # for a number, one beneath each booster

    @classmethod
    def of(cls, trained: Sequence[Trained]) -> Boosters:
        return cls(tuple(it.booster for it in trained), tuple(it.plane for it in trained if it.plane))

    def corrections(self, data: FoldInputs, views: Sequence[View], outputs: Sequence[ViewScores | None]) -> Floats:
        """Return the mean of what the boosters add to the hidden rows' class scores."""
        classes = len(data.prior)

        def correct(*blocks: Floats) -> Floats:
            inputs = np.hstack(blocks)
            trees = np.mean([_scores(booster, inputs, classes) for booster in self.boosters], axis=0)
            return np.asarray(trees + np.mean([it.of(inputs) for it in self.planes], axis=0) if self.planes else trees)

        columns = BoosterInputs(data, views, outputs)
        return data.rows.for_hidden(correct, *(it for _, it in columns.fixed), *(it[:, 0] for _, it in columns.by_fold))


class BoosterInputs:
    """The boosters' columns: non-token attributes, their neighbor averages, degrees, and label and belief views."""

    def __init__(self, data: FoldInputs, views: Sequence[View], outputs: Sequence[ViewScores | None]) -> None:
        self.fixed = data.evidence.features.cached(
            ("columns", data.recipe, *map(data.walk, data.relations)), lambda: _without_labels(data)
        )
        self._rows = data.rows
        first = int(len(data.prior) == 2)  # with two classes, one score determines the other
        pairs = zip(views, outputs, strict=True)
        used = [(view, output) for view, output in pairs if output and not isinstance(view, OfContent)]
        self.by_fold = [(view, output.scores[..., first:]) for view, output in used]
        self.by_fold += [(view, output.votes) for view, output in used if output.votes is not None]

    def of(self, rows: Ints, folds: Ints) -> Floats:
        """Return the input matrix of these rows, each with the values of its entry in `folds`."""
        at, places = self._rows.at, np.arange(len(rows))
        fixed, by_fold = (at(it, rows) for _, it in self.fixed), (at(it, rows)[places, folds] for _, it in self.by_fold)
        return np.hstack([*fixed, *by_fold])


def _without_labels(data: FoldInputs) -> list[tuple[View, Floats]]:
    """Return the blocks of columns that need no labels, each with the view that it is most like."""
    own = rowwise(dense, data.content[:, data.recipe.plain[:_MOST_OWN]])
    columns: list[tuple[View, Floats]] = [(Attributes(None, "own"), own)]
    for at in data.relations:
        walk, relation = data.walk(at), data.evidence.relations[at]
        both_ways = relation.direction == "both" if isinstance(relation, Links) else relation.direct
        values = side_by_side(own[:, :_MOST_AVERAGED], np.log1p(walk.degree))
        columns.append((Attributes(None, "own", of_degrees=True), walk.degree))
        for _ in range(2 if both_ways else 1):
            values = walk.averaged("near", values)
            columns.append((Attributes(at, "near"), values))
    return columns


def train(
    inputs: Floats, scores: Floats, labels: Values, weights: Floats, used: Ints, held: Ints, seed: int, rounds: int
) -> Trained:
    """Train a booster on top of `scores`, stopping early on the `held` rows or, for a number, after `rounds`."""
    from relpipe._learners.lightgbm_import import lightgbm

    classes = scores.shape[1]
    plane = _fit_plane(inputs[used], labels[used] - scores[used, 0], weights[used]) if classes == 1 else None
    scores = scores + plane.of(inputs) if plane else scores
    start = scores[:, 1] - scores[:, 0] if classes == 2 else scores.squeeze(axis=1) if classes == 1 else scores
    parameters = common_parameters(classes, seed) | {
        **{"learning_rate": 0.07, "num_leaves": 24, "lambda_l2": 5.0, "max_bin": 63},
        "min_data_in_leaf": int(np.clip(len(used) // 20, 5, 20)),
        "feature_fraction": float(np.clip(8 / inputs.shape[1], 0.4, 1)),  # a tree of one column finds no interaction
    }
    rounds = min(rounds, _MOST_ROUNDS) if plane else _MOST_ROUNDS
    if plane:  # random cuts give smoother steps, but take many more rounds
        parameters |= {"extra_trees": rounds >= 200, "learning_rate": max(8 / rounds, 0.05), "min_data_in_leaf": 10}
    training, stopping = (
        lightgbm.Dataset(inputs[rows], labels[rows], weight=weights[rows], init_score=start[rows])
        for rows in (used, held)
    )
    stop = lightgbm.early_stopping(_PATIENCE * (2 if plane else 1), verbose=False)
    booster = lightgbm.train(parameters, training, rounds, [stopping], callbacks=[stop])
    return Trained(booster, plane, _scores(booster, inputs[held], classes) + (plane.of(inputs[held]) if plane else 0))


def _fit_plane(inputs: Floats, residuals: Floats, weights: Floats) -> Plane:
    from sklearn.linear_model import RidgeCV

    low, high = np.quantile(inputs, [0.002, 0.998], axis=0)
    clipped = np.clip(inputs, low, high)
    center, spread = clipped.mean(axis=0), np.where(high > low, clipped.std(axis=0), np.inf)
    model = RidgeCV(np.logspace(0, 6, 13)).fit((clipped - center) / spread, residuals, weights)
    return Plane(low, high, center, model.coef_ / spread, float(model.intercept_))


def _scores(booster: Booster, inputs: Floats, classes: int) -> Floats:
    """Return a booster's raw scores as (rows, classes), also for two classes."""
    found = np.asarray(booster.predict(inputs, raw_score=True, num_threads=1))
    return np.column_stack([-found / 2, found / 2]) if classes == 2 else found.reshape(len(inputs), classes)
