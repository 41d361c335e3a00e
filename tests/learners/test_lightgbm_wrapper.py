"""The one wrapper of LightGBM."""

import lightgbm
import numpy as np
import pytest

from relpipe._core import parallel
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.lightgbm_wrapper import SQUARED_ERROR, EarlyStopping, TreeExamples, TreeSettings, TrialRows

SETTINGS = TreeSettings(SQUARED_ERROR, seed=0)


@pytest.fixture
def examples():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 3))
    return TreeExamples(inputs, np.sign(inputs[:, 0]) + random.normal(size=500))


def test_the_default_settings_are_those_of_lightgbm(examples):
    plain = lightgbm.train({"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(examples.inputs, examples.truth), 10)
    booster = lightgbm_wrapper.train(examples, SETTINGS, 10)
    assert lightgbm_wrapper.predict(booster, examples.inputs) == pytest.approx(plain.predict(examples.inputs))


def test_the_final_booster_is_as_long_as_suits_all_trials_and_each_trial_as_suits_the_others(examples):
    examples = examples._replace(inputs=examples.inputs.round())  # so that any of the rows give the same bins
    rows = np.arange(500)
    trials = [TrialRows(rows[rows % 4 != part], rows[rows % 4 == part]) for part in range(3)]
    final, scores = lightgbm_wrapper.train_beside_trials(examples, trials, SETTINGS, EarlyStopping(60, 60))

    def by_rounds(trial):
        training = examples.take(trial.training)
        parameters = {"verbosity": -1, "num_threads": 1, "min_data_in_bin": 1}
        booster = lightgbm.train(parameters, lightgbm.Dataset(training.inputs, training.truth), 60)
        return np.array([booster.predict(examples.inputs[trial.tested], num_iteration=it) for it in range(1, 61)])

    expected = [by_rounds(trial) for trial in trials]
    losses = [
        np.square(found - examples.truth[it.tested]).sum(axis=1) for found, it in zip(expected, trials, strict=True)
    ]
    assert 1 < final.num_trees() == np.argmin(sum(losses)) + 1 < 60
    for found, wanted, own in zip(scores, expected, losses, strict=True):
        assert found[:, 0] == pytest.approx(wanted[np.argmin(sum(losses) - own)], abs=1e-6)


def test_boosters_that_grow_in_step_are_silent_and_the_same_on_any_number_of_threads(examples, capfd):
    trials = [TrialRows(np.arange(300), np.arange(300, 400)), TrialRows(np.arange(400), np.arange(400, 500))]
    settings = TreeSettings(SQUARED_ERROR, seed=0, column_share=0.7, random_cuts=True)
    found = []
    for threads in (1, 3):
        with parallel.limited(threads):
            final, scores = lightgbm_wrapper.train_beside_trials(examples, trials, settings, EarlyStopping(200, 10))
        found.append(np.concatenate([lightgbm_wrapper.raw_scores(final, examples.inputs), *scores]))
    assert np.array_equal(*found)
    assert capfd.readouterr() == ("", "")


def test_trees_add_to_the_starting_scores(examples):
    start = 10 * examples.inputs[:, 1]
    booster = lightgbm_wrapper.train(examples._replace(truth=start + 3, start=start), SETTINGS, 1)
    assert np.ptp(lightgbm_wrapper.raw_scores(booster, examples.inputs)) < 1e-5  # no slope is left to learn


def test_a_text_that_is_no_booster_is_a_value_error():
    with pytest.raises(ValueError, match="Model file"):
        lightgbm_wrapper.from_text("nonsense")
