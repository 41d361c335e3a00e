"""The one wrapper of LightGBM."""

import lightgbm
import numpy as np
import pytest

from relpipe._learners import lightgbm_wrapper
from relpipe._learners.lightgbm_wrapper import SQUARED_ERROR, EarlyStopping, TreeExamples, TreeSettings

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


def test_a_trial_stops_at_its_lowest_watched_loss_and_the_final_booster_runs_as_long(examples):
    is_watched = np.arange(500) % 4 == 0
    trial, final = lightgbm_wrapper.train_trial_and_final(examples, is_watched, SETTINGS, EarlyStopping(200, 20))
    watched = examples.take(is_watched)
    rounds = range(1, trial.num_trees() + 1)
    losses = [np.mean((trial.predict(watched.inputs, num_iteration=count) - watched.truth) ** 2) for count in rounds]
    assert 1 < final.num_trees() == np.argmin(losses) + 1 < 100


def test_trees_add_to_the_starting_scores(examples):
    start = 10 * examples.inputs[:, 1]
    booster = lightgbm_wrapper.train(examples._replace(truth=start + 3, start=start), SETTINGS, 1)
    assert np.ptp(lightgbm_wrapper.raw_scores(booster, examples.inputs)) < 1e-5  # no slope is left to learn


def test_a_text_that_is_no_booster_is_a_value_error():
    with pytest.raises(ValueError, match="Model file"):
        lightgbm_wrapper.from_text("nonsense")
