"""Where the positive class is rare, auto chooses and blends by how well that class is ranked."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import average_precision_score

import relpipe
from helpers import dataset_of
from relpipe._core.options import MethodOptions
from relpipe._learners import LARGE_TREES, SMALL_TREES
from relpipe._methods import auto, ic
from relpipe._methods.auto.choice import choose
from relpipe._methods.auto.trials import Trials
from relpipe._methods.stacked import blending, training
from relpipe._validation.folds import random_folds
from relpipe._validation.validated import Validated, score

KNOWN = 3000


def claims(risk_of, *, others=("no",), seed=0):
    """Return claims with only categories, and each one's chance of fraud. Those past `KNOWN` have no label."""
    random = np.random.default_rng(seed)
    codes = random.integers(0, 4, (8, 3 * KNOWN))
    chances = special.expit(risk_of(codes))
    labels = np.where(random.random(len(chances)) < chances, "fraud", random.choice(others, len(chances)))
    table = pd.DataFrame({f"kind_{number}": np.array(list("abcd"))[code] for number, code in enumerate(codes)})
    table = table.assign(id=table.index, label=pd.Series(labels).where(table.index < KNOWN))
    return {"claim": table}, labels[KNOWN:] == "fraud", chances[KNOWN:]


def of_pairs(codes):
    return -4 + 2.5 * (codes[0] == 0) * (codes[1] == 0) + 2.5 * (codes[2] == 0) * (codes[3] == 0) + 0.3 * (codes[4] < 2)


def of_nothing(codes):
    return np.full(codes.shape[1], -3.2)


@pytest.fixture(scope="module")
def evidence():
    return dataset_of(claims(of_pairs)[0], "claim.label").evidence


@pytest.mark.parametrize(
    ("others", "positive", "metric"),
    [
        (["no"], None, "accuracy"),
        (["no"], "fraud", "average-precision"),
        (["no", "open"], "fraud", "average-precision"),
    ],
)
def test_the_ranks_are_nearly_those_of_the_true_chances_and_the_share_is_kept(others, positive, metric):
    tables, is_fraud, chances = claims(of_pairs, others=others)
    found = relpipe.classify(tables, "claim.label", positive=positive)
    probabilities = found.sort_values("id")["p_fraud"].to_numpy()
    assert average_precision_score(is_fraud, probabilities) > 0.95 * average_precision_score(is_fraud, chances)
    assert probabilities.mean() == pytest.approx(chances.mean(), rel=0.2)
    assert found.attrs["expected"]["metric"] == metric


def test_the_choice_is_explained_by_average_precision(evidence):
    [note] = auto.fit(evidence, MethodOptions()).notes(evidence)
    assert note.startswith("auto chose stacked. Average precision on held-out known rows: majority 0.0")


def test_large_trees_are_tried_only_where_small_ones_beat_the_linear_learner(evidence):
    additive = dataset_of(claims(lambda codes: -5.5 + 0.8 * (codes < 2)[:5].sum(axis=0))[0], "claim.label").evidence
    assert list(training.train(evidence, MethodOptions()).learner_predictions) == [None, SMALL_TREES, LARGE_TREES]
    assert list(training.train(additive, MethodOptions()).learner_predictions) == [None, SMALL_TREES]


def test_balanced_classes_and_a_named_learner_get_no_further_trees(evidence):
    balanced = dataset_of(claims(lambda codes: of_pairs(codes) + 3)[0], "claim.label").evidence
    assert ic.learners_to_try(balanced, MethodOptions()) == [None]
    assert ic.learners_to_try(evidence, MethodOptions(learner="svm")) == ["svm"]


def test_on_noise_the_probabilities_stay_near_the_share_and_the_estimate_near_chance():
    noise = dataset_of(claims(of_nothing)[0], "claim.label").evidence
    chosen = auto.fit(noise, MethodOptions(metric="roc-auc"))
    assert chosen.infer(noise)[:, noise.target.positive].std() < 0.25 * noise.prior.min()
    assert score(noise.target, "roc-auc", chosen.validated) < 0.56


@pytest.mark.parametrize("is_last_resort", [False, True])
def test_a_blend_that_would_be_constant_keeps_the_order_of_its_last_resort(is_last_resort):
    scores = np.linspace([1, -1], [-1, 1], 200).astype(np.float32)
    labels = (np.arange(200) < 10).astype(int)  # the rows that it finds the least likely
    inputs = [blending.BlendInput(scores, 1.0, is_last_resort=is_last_resort)]
    blend = blending.fit_logistic(inputs, labels, np.array([0.95, 0.05]), np.ones(200))
    probabilities = special.softmax(blend.scores([scores], scores.shape), axis=1)[:, 1]
    assert (np.diff(probabilities) > 0).all() == is_last_resort
    assert probabilities == pytest.approx(0.05, abs=0.005)


def winner_among(evidence, **separations):
    """Choose among calibrated candidates, each of which sets the rare rows so many standard deviations apart."""
    folds = random_folds(evidence, 5, seed=0)
    rows = Validated.of(evidence, folds, np.zeros(0))
    is_rare = rows.truth == evidence.target.positive
    runs = {}
    for seed, (name, apart) in enumerate({"majority": 0, **separations}.items()):
        signal = apart * is_rare + np.random.default_rng(seed).normal(size=len(is_rare))
        chances = special.expit(special.logit(is_rare.mean()) + apart * (signal - apart / 2))
        runs[name] = rows.predicting(np.column_stack([chances, 1 - chances]))  # "fraud" is the first class
    return choose(evidence, "average-precision", list(runs), Trials(runs, {})), runs


def test_a_lucky_lead_does_not_displace_the_stack(evidence):
    winner, _ = winner_among(evidence, ic=1.25, stacked=1.0)
    assert winner.scores["ic"] > winner.scores["stacked"] and winner.name == "stacked"


def test_a_clear_lead_displaces_the_stack(evidence):
    assert winner_among(evidence, ic=2.0, stacked=1.0)[0].name == "ic"


def test_any_lead_displaces_a_constant(evidence):
    assert winner_among(evidence, ic=0.1, stacked=0)[0].name == "ic"


def test_a_winner_that_ranks_well_but_is_too_sure_is_calibrated(evidence):
    _, runs = winner_among(evidence, ic=2.0, stacked=0.5)
    too_sure = special.softmax(3 * np.log(runs["ic"].predictions) - 2 * np.log(evidence.prior), axis=1)
    trials = Trials(runs | {"ic": replace(runs["ic"], predictions=too_sure)}, {})
    winner = choose(evidence, "average-precision", list(runs), trials)
    assert winner.name == "ic"
    assert winner.validated.predictions == pytest.approx(runs["ic"].predictions, abs=0.08)
