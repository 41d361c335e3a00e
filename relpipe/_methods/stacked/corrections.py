"""Train boosted corrections on a stack's held-out rows, and keep them if they gain on rows that they did not see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints, Objective
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.lightgbm_wrapper import EarlyStopping, Loss, TreeExamples, TreeSettings
from relpipe._methods.rarity import has_rare_class
from relpipe._methods.stacked.boosting import BoosterInputs, Boosters, Plane
from relpipe._methods.stacked.growing import GrowingStack
from relpipe._methods.stacked.held_out import HeldOutRows
from relpipe._validation.folds import FOLDS, stratified_folds

_FEWEST_ROWS = 100  # for a booster to train on
_ENOUGH_WATCHED = 5000  # rows, after which no further booster is trained
_MOST_CELLS = 400_000  # rows times outputs to train on, which bounds the time
_BOOSTERS_ON_TRIAL = 2  # which show whether the others are worth training

_MOST_ROUNDS = 400
_LEAVES = 24  # of a tree
_LEAF_PENALTY = 5.0  # on the square of a leaf's value
_BINS = 63  # of each input
_LEAST_COLUMN_SHARE = 0.4  # of the inputs, that a tree reads
_FEWEST_COLUMNS = 8  # that it reads, since a tree of one column finds no interaction

_CLASS_PATIENCE = 15  # rounds without a gain
_CLASS_LEARNING_RATE = 0.07

_NUMBER_PATIENCE = 30  # rounds without a gain. It is longer, since random cuts gain slowly
_NUMBER_LEAF_SIZE = 10  # rows that a leaf needs
_LEAST_LEARNING_RATE = 0.05
_TOTAL_LEARNING = 8  # the learning rate times the rounds, at least, so that few rounds take larger steps
_ROUNDS_FOR_RANDOM_CUTS = 200  # which give smoother steps, but take many more rounds
_TREES_PER_BOOSTER = 250  # where fewer can be afforded, there are fewer boosters
_PLANE_QUANTILES = (0.002, 0.998)  # of each input, past which the plane does not follow it
_PLANE_PENALTIES = np.logspace(0, 6, 13)  # that its ridge regression tries


class Corrections(NamedTuple):
    """Boosters that lower a stack's loss."""

    boosters: Boosters
    scores: Floats  # of all held-out rows. Those that a booster watched have its correction
    watched: Ints  # the positions of those among the held-out rows


class _Split(NamedTuple):
    """The rows of one booster, as positions in the sample."""

    trained: Ints
    watched: Ints  # to stop early, and to judge it


class _Trainer(NamedTuple):
    """How boosters are trained for one objective."""

    train: Callable[[TreeExamples, _Split, int, int], Boosters]  # given also the seed and one booster's trees
    trees_per_booster: int  # that must be affordable for each booster but the first


def try_corrections(stack: GrowingStack, seed: int) -> Corrections | None:
    """Train boosters on top of a stack's scores. Return None if they cannot be trained or do not lower the loss."""
    inputs = stack.inputs
    has_columns = len(inputs.scaling.plain) > 0 or bool(inputs.relations)
    if stack.is_solved or stack.held_out.count < _FEWEST_ROWS or not has_columns:
        return None
    output_count = len(inputs.prior)
    sampled = np.sort(np.random.default_rng(seed).permutation(stack.held_out.count)[: _MOST_CELLS // output_count])
    sample = stack.held_out.take(sampled)
    trainer = _TRAINERS[inputs.evidence.target.objective]
    tree_count = lightgbm_wrapper.affordable_trees(inputs.population.count)
    splits = _splits(stack, sample, seed)[: max(tree_count // trainer.trees_per_booster, 1)]
    if not splits:
        return None
    columns = BoosterInputs(inputs, stack.base_models, stack.outputs).matrix(sample.rows, sample.fold_numbers)
    examples = TreeExamples(columns, sample.truth, sample.weights, stack.scores[sampled])

    def train(split: _Split) -> tuple[Boosters, Floats]:
        booster = trainer.train(examples, split, seed, tree_count // len(splits))
        return booster, booster.corrections(columns[split.watched], output_count)

    scores = stack.scores.copy()
    watched = sampled[:0]
    boosters = []
    for batch in (splits[:_BOOSTERS_ON_TRIAL], splits[_BOOSTERS_ON_TRIAL:]):
        for split, (booster, corrections) in zip(batch, parallel.each(train, batch), strict=True):
            boosters.append(booster)
            scores[sampled[split.watched]] += corrections
            watched = np.concatenate([watched, sampled[split.watched]])
        if not _lower_the_loss(stack.held_out.take(watched), stack.scores[watched], scores[watched]):
            return None
    return Corrections(_as_one_ensemble(boosters), scores, watched)


def _lower_the_loss(rows: HeldOutRows, before: Floats, after: Floats) -> bool:
    return rows.gain_is_worthwhile(before, after) and rows.gain_is_likely(before, after)


def _as_one_ensemble(parts: Sequence[Boosters]) -> Boosters:
    boosters = tuple(booster for part in parts for booster in part.boosters)
    planes = tuple(plane for part in parts for plane in part.planes)
    return Boosters(boosters, planes)


def _splits(stack: GrowingStack, sample: HeldOutRows, seed: int) -> list[_Split]:
    """Return the rows of each booster, split in the way that the stack's own folds are."""
    if stack.inputs.evidence.holdout.folds:
        return _splits_by_fold(stack, sample)
    labels = stack.inputs.evidence.labels[sample.rows]
    parts = stratified_folds(labels, FOLDS, seed + 1)  # by another seed than the stack's own folds
    enough = math.ceil(_ENOUGH_WATCHED / len(parts[0]))
    if has_rare_class(stack.inputs.evidence):  # only watched rows are scored, and no rare one can be spared
        enough = len(parts)
    return [_Split(np.delete(np.arange(sample.count), part), part) for part in parts[:enough]]


def _splits_by_fold(stack: GrowingStack, sample: HeldOutRows) -> list[_Split]:
    """Let each booster watch one planned fold, and train on the rows whose labels that fold leaves visible."""
    inputs = stack.inputs
    visible = inputs.population.fetch(inputs.visible, sample.rows)[..., 0]
    splits = [
        _Split(np.flatnonzero(visible[:, fold]), np.flatnonzero(sample.fold_numbers == fold))
        for fold in range(len(inputs.folds))
    ]
    return [split for split in splits if len(split.trained) >= _FEWEST_ROWS and len(split.watched)]


def _train_for_classes(examples: TreeExamples, split: _Split, seed: int, tree_count: int) -> Boosters:
    """Train one booster on top of the classes' scores. Only early stopping bounds its trees."""
    assert examples.start is not None
    class_count = examples.start.shape[1]
    if class_count == 2:
        examples = examples._replace(start=examples.start[:, 1] - examples.start[:, 0])
    shared = _shared_settings(lightgbm_wrapper.log_loss(class_count), examples, seed)
    settings = replace(shared, learning_rate=_CLASS_LEARNING_RATE)
    stopping = EarlyStopping(_MOST_ROUNDS, _CLASS_PATIENCE)
    booster = lightgbm_wrapper.train_and_stop(
        examples.take(split.trained), examples.take(split.watched), settings, stopping
    )
    return Boosters((booster,))


def _train_for_numbers(examples: TreeExamples, split: _Split, seed: int, tree_count: int) -> Boosters:
    """Fit a plane to the blend's residuals, and train one booster on top of both."""
    assert examples.start is not None
    plane = _fit_plane(examples.take(split.trained))
    examples = examples._replace(start=(examples.start + plane.corrections(examples.inputs))[:, 0])
    rounds = min(tree_count, _MOST_ROUNDS)
    settings = replace(
        _shared_settings(lightgbm_wrapper.SQUARED_ERROR, examples, seed),
        learning_rate=max(_TOTAL_LEARNING / rounds, _LEAST_LEARNING_RATE),
        rows_per_leaf=_NUMBER_LEAF_SIZE,
        random_cuts=rounds >= _ROUNDS_FOR_RANDOM_CUTS,
    )
    stopping = EarlyStopping(rounds, _NUMBER_PATIENCE)
    booster = lightgbm_wrapper.train_and_stop(
        examples.take(split.trained), examples.take(split.watched), settings, stopping
    )
    return Boosters((booster,), (plane,))


def _shared_settings(loss: Loss, examples: TreeExamples, seed: int) -> TreeSettings:
    column_share = float(np.clip(_FEWEST_COLUMNS / examples.inputs.shape[1], _LEAST_COLUMN_SHARE, 1))
    return TreeSettings(loss, seed, leaves=_LEAVES, penalty=_LEAF_PENALTY, bins=_BINS, column_share=column_share)


def _fit_plane(examples: TreeExamples) -> Plane:
    """Fit ridge regression to what the starting scores leave of the numbers."""
    from sklearn.linear_model import RidgeCV

    assert examples.start is not None
    residuals = examples.truth - examples.start[:, 0]
    low, high = np.quantile(examples.inputs, _PLANE_QUANTILES, axis=0)
    clipped = np.clip(examples.inputs, low, high)
    center = clipped.mean(axis=0)
    spread = np.where(high > low, clipped.std(axis=0), np.inf)
    model = RidgeCV(_PLANE_PENALTIES).fit((clipped - center) / spread, residuals, examples.weights)
    return Plane(low, high, center, model.coef_ / spread, float(model.intercept_))


_TRAINERS: dict[Objective, _Trainer] = {
    "classes": _Trainer(_train_for_classes, trees_per_booster=1),  # the budget of trees does not bind them
    "numbers": _Trainer(_train_for_numbers, trees_per_booster=_TREES_PER_BOOSTER),
}
