"""The learner for history, which fits all folds at once."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from relpipe._core.evidence import Feature, Features
from relpipe._learners.base import Examples, no_neighbors
from relpipe._learners.ensemble import fitting, linear
from relpipe._learners.lightgbm_wrapper import TrialRows

ROWS = np.arange(600)


def examples_of(numbers, labels=None, values=None):
    names = tuple(Feature(f"x{at}", "t", f"x{at}", "history") for at in range(numbers.shape[1]))
    features = Features(numbers, names, sparse.csr_array((len(numbers), 0)), ())
    labels = np.zeros(len(numbers), int) if labels is None else labels
    return Examples(features, labels, ("a", "b", "c"), no_neighbors(len(numbers), 3), values=values, times=1.0 * ROWS)


@pytest.mark.parametrize("width", [20, 700])
def test_the_ridge_of_some_rows_is_that_of_scikit_learn(width):
    random = np.random.default_rng(0)
    inputs = np.asfortranarray(random.normal(1, 1, (600, width)), np.float32)
    values = 1e30 * (50 + inputs[:, :5].sum(axis=1, dtype=float) + random.normal(size=600))
    is_used = ROWS % 3 > 0
    weights, intercept = linear.fit_ridge(inputs, np.where(is_used, values, 0), is_used)
    expected = Ridge(alpha=5 * width).fit(inputs[is_used].astype(float), values[is_used])
    assert (inputs @ weights + intercept)[:, 0] == pytest.approx(expected.predict(inputs), rel=1e-3)


def test_the_logistic_regression_of_some_rows_is_that_of_scikit_learn():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(600, 8)).astype(np.float32)
    is_used = ROWS % 3 > 0
    labels = np.where(is_used, inputs[:, 0] + random.normal(size=600) > 0.5, 1)
    weights, intercept = linear.fit_logistic(inputs, labels, is_used)
    penalty = 0.25 * 5 * 8
    expected = LogisticRegression().fit(inputs, labels, sample_weight=is_used / penalty)
    assert (inputs @ weights + intercept)[:, 0] == pytest.approx(expected.decision_function(inputs), abs=0.05)


def test_no_fold_learns_from_the_rows_that_it_tests():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(600, 4))
    values = 3 * numbers[:, 0] + random.normal(size=600)
    folds = [TrialRows(ROWS[:400], ROWS[400:500]), TrialRows(ROWS[:400], ROWS[500:])]
    shifted = values + 100 * (ROWS >= 400)
    _, predictions = fitting.fit_and_hold_out(examples_of(numbers, values=shifted), folds, 0)
    predicted = np.concatenate(predictions)[:, 0]
    assert abs(predicted.mean()) < 1
    assert np.corrcoef(predicted, values[400:])[0, 1] > 0.85


def test_a_fold_follows_a_trend_no_further_than_the_final_model_could():
    folds = [TrialRows(ROWS[:300], ROWS[300:450]), TrialRows(ROWS[:450], ROWS[450:])]
    _, predictions = fitting.fit_and_hold_out(examples_of(1.0 * ROWS[:, None], values=1.0 * ROWS), folds, 0)
    assert [np.ptp(of_fold) < 1e-3 for of_fold in predictions] == [True, True]


def test_a_fold_with_too_few_rows_predicts_their_shares_and_one_may_lack_a_class():
    labels = np.where(ROWS < 400, ROWS % 2, ROWS % 3)
    folds = [TrialRows(ROWS[:10], ROWS[10:20]), TrialRows(ROWS[:400], ROWS[400:])]
    model, (of_few, of_many) = fitting.fit_and_hold_out(
        examples := examples_of(1.0 * labels[:, None], labels), folds, 0
    )
    assert of_few.tolist() == [[0.5, 0.5, 0]] * 10
    assert of_many.sum(axis=1) == pytest.approx(1) and of_many[:, 2].max() < 0.05
    assert (model.given(examples.features)(ROWS, examples.neighbors).argmax(axis=1) == labels).all()
