"""A row's difficulty: the typical size of its error, which boosted trees learn from the held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import NOTHING, Evidence, Features, Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import rowwise
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import column_support
from relpipe._learners.lightgbm_wrapper import EarlyStopping, TreeExamples, TreeSettings
from relpipe._methods.numbers.scales import Scale
from relpipe._methods.relevance import relevant_relations
from relpipe._validation.comparison import LIKELY, beats_luck
from relpipe._validation.out_of_fold import each_fold
from relpipe._validation.validated import Validated

if TYPE_CHECKING:
    from lightgbm import Booster

_MOST_COLUMNS = 40  # numbers that the trees read, and as many indicators
_MOST_RELATIONS = 6  # along which they read the known neighbors
_MOMENTS = 3  # columns for each of those: the neighbors' weight, sum and sum of squares
_DIGITS = 6  # that the neighbors' statistics keep, so that the order of a sum changes no split
_BLOCK_ROWS = 50_000  # that one thread predicts at once

_FEWEST_ROWS = 150  # held-out ones, to learn a difficulty from
_PARTS = 4  # of those rows, each of which gets its difficulty from a booster that trained on the others
_LARGEST_ERRORS = 0.995  # the quantile at which errors are capped, so that no outlier takes a leaf for itself
_NO_ERROR = 1e-12  # added to that cap, which may be zero
_LEAST_SIZE = 0.05  # of the mean error. A row that happens to be exact must not teach that its like is never wrong

_PATIENCE = 10  # rounds without a gain
_ROUNDS = 100  # of each booster, at most
_LEARNING_RATE = 0.1
_HASTY_ROUNDS = 20  # where too many rows are to be predicted for those. Only one booster is then kept
_HASTY_LEARNING_RATE = 0.3
_LEAVES = 6  # of a tree. Sizes of errors are very noisy, so the trees are small
_ROWS_PER_LEAF = 25
_BINS = 31  # of each input
_COLUMN_SHARE = 0.8  # of the inputs, that a tree reads


@dataclass(frozen=True)
class Difficulty:
    """Predicts the typical size of a row's error from its prediction, its features and its known neighbors."""

    numbers: Ints
    indicators: Ints
    relations: tuple[int, ...]
    boosters: tuple[Booster, ...]

    def sources(self, evidence: Evidence, scale: Scale) -> list[Any]:
        """Return what it reads of all rows: their features, and the moments of their known neighbors' values."""

        def moments(values: Floats) -> Floats:
            scaled = np.nan_to_num(scale.forward(values))
            return np.column_stack([~np.isnan(values), scaled, scaled**2])

        population = population_of(evidence)
        own_moments = rowwise(moments, population.values)
        return [population.features, *(population.sums(relation, own_moments) for relation in self.relations)]

    def facts(self, features: Features, *moments: Floats) -> Floats:
        """Join the `sources` of some rows into one matrix."""
        indicators = features.indicators[:, self.indicators].toarray()
        return np.hstack([features.numbers[:, self.numbers], indicators, *moments])

    def inputs(self, scaled_predictions: Floats, facts: Floats) -> Floats:
        """Return what the boosters read: the prediction, the features, and three statistics of each relation."""
        feature_count = len(self.numbers) + len(self.indicators)
        columns = [scaled_predictions, facts[:, :feature_count]]
        for start in range(feature_count, facts.shape[1], _MOMENTS):
            weight, total, squares = facts[:, start : start + _MOMENTS].T
            divisor = np.where(weight > NOTHING, weight, np.nan)
            mean = total / divisor
            variance = squares / divisor - mean**2
            distance = np.abs(mean - scaled_predictions)
            columns += [statistic.round(_DIGITS) for statistic in (weight, variance, distance)]
        return np.column_stack(columns).astype(np.float32)

    def predict(self, scaled_predictions: Floats, facts: Floats) -> Floats:
        """Return the difficulty of some rows."""
        return predict_sizes(self.boosters, self.inputs(scaled_predictions, facts))


def fit(evidence: Evidence, held_out: Validated, scale: Scale, seed: int) -> tuple[Difficulty | None, Floats]:
    """Learn the sizes of the held-out errors on some scale.

    Return the model, and each held-out row's difficulty as the other rows tell it. If it does not help, there is no
    model and every difficulty is 1.
    """
    scaled_predictions = scale.forward(held_out.predictions[:, 0])
    errors = np.abs(scale.forward(held_out.truth) - scaled_predictions)
    if not can_learn(held_out, errors, seed):
        return None, np.ones(len(errors))
    model = _without_boosters(evidence)
    inputs = model.inputs(scaled_predictions, _held_out_facts(model, evidence, held_out, scale))
    boosters, difficulties = learn_sizes(inputs, errors, held_out, population_of(evidence).count, seed)
    return replace(model, boosters=boosters) if boosters else None, difficulties


def can_learn(held_out: Validated, errors: Floats, seed: int) -> bool:
    """Return whether there are enough errors to learn their sizes from."""
    return bool(np.bincount(_parts(held_out, seed), minlength=_PARTS).min() >= _FEWEST_ROWS / _PARTS and errors.any())


def learn_sizes(
    inputs: Floats, errors: Floats, held_out: Validated, rows_to_score: int, seed: int
) -> tuple[tuple[Booster, ...], Floats]:
    """Return boosters of the errors' relative sizes, and each row's size by the others, or 1 if they do not help."""
    parts = _parts(held_out, seed)
    capped = np.minimum(errors, np.quantile(errors, _LARGEST_ERRORS) + _NO_ERROR)
    sizes = capped / held_out.mean(errors) + _LEAST_SIZE
    is_hasty = lightgbm_wrapper.affordable_trees(rows_to_score) < _PARTS * _ROUNDS
    boosters = _train(TreeExamples(inputs, sizes, held_out.weights), parts, seed, is_hasty=is_hasty)
    difficulties = np.ones(len(sizes))
    for part, booster in enumerate(boosters):
        difficulties[parts == part] = lightgbm_wrapper.predict(booster, inputs[parts == part])

    gains = _gamma_losses(sizes, held_out.mean(sizes)) - _gamma_losses(sizes, difficulties)
    if not beats_luck(held_out.by_cluster(gains), LIKELY):
        return (), np.ones(len(errors))
    return tuple(boosters[:1] if is_hasty else boosters), difficulties


def predict_sizes(boosters: Sequence[Booster], inputs: Floats) -> Floats:
    """Return the mean of what some boosters predict."""

    def of_block(rows: slice) -> Floats:
        return np.asarray(np.mean([lightgbm_wrapper.predict(booster, inputs[rows]) for booster in boosters], axis=0))

    return np.concatenate(parallel.each(of_block, parallel.blocks(len(inputs), _BLOCK_ROWS)))


def _parts(held_out: Validated, seed: int) -> Ints:
    """Deal the rows to parts. A held-out region stays whole, since its own errors say nothing of the next one's."""
    if held_out.periods.max() + 1 >= _PARTS and any(fold.isolated for fold in held_out.folds):
        return np.asarray(held_out.periods % _PARTS)
    part_of_cluster = np.random.default_rng(seed).permutation(held_out.clusters.max() + 1) % _PARTS
    return np.asarray(part_of_cluster[held_out.clusters])


def _without_boosters(evidence: Evidence) -> Difficulty:
    """Pick what to read: the row's own numbers before others, the commonest indicators, and the followed paths."""
    features = evidence.features
    own_first = np.argsort([not feature.own for feature in features.number_names], kind="stable")
    commonest_first = np.argsort(-column_support(features.indicators), kind="stable")
    paths = [relation for relation in relevant_relations(evidence) if evidence.kinds[relation].is_path]
    return Difficulty(
        numbers=np.sort(own_first[:_MOST_COLUMNS]),
        indicators=np.sort(commonest_first[:_MOST_COLUMNS]),
        relations=tuple(paths[:_MOST_RELATIONS]),
        boosters=(),
    )


def _held_out_facts(model: Difficulty, evidence: Evidence, held_out: Validated, scale: Scale) -> Floats:
    """Return the facts of the held-out rows, each as they were while its fold was hidden."""
    population = population_of(evidence)

    def of_fold(training: Evidence, fold: Fold) -> Floats:
        return model.facts(*(population.fetch(source, fold.tested) for source in model.sources(training, scale)))

    return np.vstack(each_fold(evidence, held_out.folds, of_fold))


def _train(examples: TreeExamples, parts: Ints, seed: int, *, is_hasty: bool) -> list[Booster]:
    """Train a booster for each part, on the other parts."""
    settings = TreeSettings(
        lightgbm_wrapper.GAMMA_DEVIANCE,
        seed,
        learning_rate=_HASTY_LEARNING_RATE if is_hasty else _LEARNING_RATE,
        leaves=_LEAVES,
        rows_per_leaf=_ROWS_PER_LEAF,
        bins=_BINS,
        column_share=_COLUMN_SHARE,
    )
    stopping = EarlyStopping(_HASTY_ROUNDS if is_hasty else _ROUNDS, _PATIENCE)

    def train_without(part: int) -> Booster:
        in_part = parts == part
        return lightgbm_wrapper.train_and_stop(examples.take(~in_part), examples.take(in_part), settings, stopping)

    return parallel.each(train_without, range(_PARTS))


def _gamma_losses(sizes: Floats, expected: Floats | float) -> Floats:
    """Return the loss that the boosters minimize, but for a term that no prediction changes."""
    return np.asarray(sizes / expected + np.log(expected))
