"""Fitting the learner for history, on all examples and for each fold at once.

The inputs are ranked and cut into bins once, without their labels. The folds' tested rows decide the number of trees
and the linear part's share. For a fold's own predictions, only the other folds do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints, Mask, Values
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import Classifier, Examples, Prior
from relpipe._learners.ensemble import Ensemble, linear, of_every_class, predictions_of
from relpipe._learners.ensemble.quantiles import KNOT_ROWS, Quantiles
from relpipe._learners.lightgbm_wrapper import EarlyStopping, Loss, TreeExamples, TreeSettings, TrialRows
from relpipe._validation.comparison import SURE, beats_luck

_FEWEST_EXAMPLES = 20  # below which the prior is predicted
_LATEST_SHARE = 0.2  # of the examples, which stand in for a fold where those are too few
_FAR_BETTER = 0.1  # of the trees' loss. If the linear part adds more than this to it, the trees stand alone

_MOST_TREES = 400
_FEWEST_ROUNDS = 50  # that are tried however many classes there are
_PATIENCE = 20  # rounds without a gain
_FEW_EXAMPLES = 20_000  # up to which smaller steps cost little
_SMALL_STEP = 0.07  # the learning rate up to there
_LARGE_STEP = 0.1  # and past it
_EXAMPLES_PER_LEAF = 3000  # for each of which a tree gets one more leaf
_LEAF_RANGE = (7, 31)  # leaves of a tree
_EXAMPLES_PER_LEAF_ROW = 50  # for each of which a leaf needs one more row
_LEAF_SIZE_RANGE = (2, 30)  # rows that a leaf needs
_LEAF_PENALTY = 10.0  # on the square of a leaf's value
_BINS = 63  # of each input
_COLUMN_SHARE = 0.3  # of the inputs, that a tree reads
_FEWEST_COLUMNS = 12  # that it reads, so that it can find interactions
_MOST_COLUMNS = 80  # that it reads, which bounds the time


class _Goal(NamedTuple):
    """What both parts learn, which is classes or a number."""

    truth: Values
    tree_loss: Loss
    trees_per_round: int
    fit_linear: Callable[[Floats, Values, Mask], tuple[Floats, Floats]]  # the weights and intercepts, from some rows
    losses: Callable[[Floats, Values], Floats]  # of each row, given its scores
    present: Ints  # the classes that have an example. It is empty for a number
    outputs: int  # the columns of a prediction
    scored: int  # how many rows the model will score

    @classmethod
    def of(cls, examples: Examples) -> _Goal:
        scored = examples.scored
        if examples.values is not None:
            loss = lightgbm_wrapper.ABSOLUTE_ERROR if examples.medians else lightgbm_wrapper.SQUARED_ERROR
            return cls(examples.values, loss, 1, linear.fit_ridge, _squared_errors, examples.labels[:0], 1, scored)
        present, labels = np.unique(examples.labels, return_inverse=True)
        count = len(present)
        loss, trees_per_round = lightgbm_wrapper.log_loss(count), 1 if count == 2 else count
        return cls(
            labels, loss, trees_per_round, linear.fit_logistic, _log_losses, present, len(examples.classes), scored
        )


class _Line(NamedTuple):
    """The linear part, as one trial has learned it."""

    weights: Floats
    intercept: Floats
    of_tested: Floats  # the scores of its tested rows


def fit(examples: Examples, seed: int) -> Classifier:
    """Fit the ensemble to classes or to a number."""
    return fit_and_hold_out(examples, [], seed)[0]


def fit_and_hold_out(examples: Examples, folds: Sequence[TrialRows], seed: int) -> tuple[Classifier, list[Floats]]:
    """Return the ensemble of all examples, and what each fold's own one predicts for its tested rows."""
    everything = np.arange(len(examples.labels))
    predictions = [np.tile(_prior(examples, fold.training), (len(fold.tested), 1)) for fold in folds]
    if not _can_learn(examples, everything):
        return Prior(_prior(examples, everything)), predictions
    learned = [number for number, fold in enumerate(folds) if len(fold.tested) and _can_learn(examples, fold.training)]
    trials = [folds[number] for number in learned]
    if len(trials) < 2:  # a lone fold has no other one to choose for it
        trials.append(_testing_latest(examples, trials[0].training if trials else everything, seed))
    quantiles = Quantiles.of(examples.features)
    inputs = quantiles.inputs(examples.features)
    if examples.values is not None:
        quantiles = quantiles.with_values(inputs)
    goal = _Goal.of(examples)
    del examples  # its features are twice as large as the inputs
    ensemble, of_trials = _fit_both_parts(goal, quantiles, inputs, trials, seed)
    for number, of_trial in zip(learned, of_trials, strict=False):
        predictions[number] = of_trial
    return ensemble, predictions


def _can_learn(examples: Examples, rows: Ints) -> bool:
    truth = examples.labels if examples.values is None else examples.values
    return len(rows) >= _FEWEST_EXAMPLES and bool(np.ptp(truth[rows]))


def _prior(examples: Examples, rows: Ints) -> Floats:
    """Return the shares of the classes among some examples, or the mean of their numbers."""
    outputs = examples.truth[rows] if examples.values is None else examples.values[rows, None]
    return np.asarray(outputs.mean(axis=0))


def _testing_latest(examples: Examples, rows: Ints, seed: int) -> TrialRows:
    """Test the last fifth of some rows in time or, if the rows to predict are no later, a random one."""
    times = np.zeros(len(rows)) if examples.times is None else np.nan_to_num(examples.times[rows], nan=-np.inf)
    in_order = rows[np.lexsort((np.random.default_rng(seed).random(len(rows)), times))]
    start = len(rows) - round(_LATEST_SHARE * len(rows))
    return TrialRows(np.sort(in_order[:start]), np.sort(in_order[start:]))


def _fit_both_parts(
    goal: _Goal, quantiles: Quantiles, inputs: Floats, trials: Sequence[TrialRows], seed: int
) -> tuple[Ensemble, list[Floats]]:
    """Return the ensemble of all examples, and the predictions of each trial."""
    most_trees = min(_MOST_TREES, lightgbm_wrapper.affordable_trees(goal.scored or 1))
    stopping = EarlyStopping(max(most_trees // goal.trees_per_round, _FEWEST_ROUNDS), _PATIENCE)
    settings = _tree_settings(goal.tree_loss, inputs, seed)
    booster, of_trees = lightgbm_wrapper.train_beside_trials(
        TreeExamples(inputs, goal.truth), trials, settings, stopping
    )

    ranked = quantiles.ranked(inputs)
    everything = TrialRows(np.arange(len(ranked)), np.arange(0))
    line, *lines = parallel.each(partial(_fit_line, goal, ranked), [everything, *trials])
    losses_of_trees, losses_of_both = [], []
    for trial, trees, its_line in zip(trials, of_trees, lines, strict=True):
        losses_of_trees.append(goal.losses(trees, goal.truth[trial.tested]))
        losses_of_both.append(goal.losses((trees + its_line.of_tested) / 2, goal.truth[trial.tested]))

    def share_by(numbers: Sequence[int]) -> float:
        return _linear_share(*(np.concatenate([it[at] for at in numbers]) for it in (losses_of_trees, losses_of_both)))

    predictions = []
    for number, (trees, its_line) in enumerate(zip(of_trees, lines, strict=True)):
        share = share_by([other for other in range(len(trials)) if other != number] or [number])
        predictions.append(predictions_of((1 - share) * trees + share * its_line.of_tested, goal.present, goal.outputs))
    share = share_by(range(len(trials)))
    weights, intercept = share * line.weights, share * line.intercept
    return Ensemble(quantiles, booster, weights, intercept, 1 - share, goal.present, goal.outputs), predictions


def _fit_line(goal: _Goal, ranked: Floats, trial: TrialRows) -> _Line:
    is_used = np.isin(np.arange(len(ranked)), trial.training)  # a copy of those rows would be as large as all
    weights, intercept = goal.fit_linear(ranked, goal.truth, is_used)
    # The final model ranks no new row beyond its examples, and so a trial must not either.
    tested = ranked[trial.tested]
    if len(tested):
        lowest = ranked.min(axis=0, where=is_used[:, None], initial=np.inf)
        highest = ranked.max(axis=0, where=is_used[:, None], initial=-np.inf)
        tested = tested.clip(lowest, highest)
    return _Line(weights, intercept, tested @ weights + intercept)


def _tree_settings(loss: Loss, inputs: Floats, seed: int) -> TreeSettings:
    row_count, column_count = inputs.shape
    column_share = np.clip(_COLUMN_SHARE, _FEWEST_COLUMNS / column_count, _MOST_COLUMNS / column_count)
    return TreeSettings(
        loss,
        seed,
        learning_rate=_SMALL_STEP if row_count <= _FEW_EXAMPLES else _LARGE_STEP,
        leaves=int(np.clip(row_count // _EXAMPLES_PER_LEAF, *_LEAF_RANGE)),
        rows_per_leaf=int(np.clip(row_count // _EXAMPLES_PER_LEAF_ROW, *_LEAF_SIZE_RANGE)),
        penalty=_LEAF_PENALTY,
        column_share=min(float(column_share), 1.0),
        random_cuts=True,
        bins=_BINS,
        rows_per_bin=1,
        rows_to_find_bins=KNOT_ROWS,
    )


def _linear_share(losses_of_trees: Floats, losses_of_both: Floats) -> float:
    """Return a half, unless the trees alone are far better, as they are at thresholds and interactions.

    Finer shares did worse on later rows than on those that they were chosen on.
    """
    gains = losses_of_both - losses_of_trees
    if gains.mean() > _FAR_BETTER * losses_of_trees.mean() and beats_luck(gains, SURE):
        return 0.0
    return 0.5


def _log_losses(scores: Floats, labels: Values) -> Floats:
    return np.asarray(-special.log_softmax(of_every_class(scores), axis=1)[np.arange(len(labels)), labels])


def _squared_errors(scores: Floats, values: Values) -> Floats:
    return np.asarray(np.square(scores[:, 0] - values))
