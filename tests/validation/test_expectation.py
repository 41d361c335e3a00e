"""The metrics, and the estimate that is stated with its interval."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import relpipe
import unlike
from helpers import class_target, network, run, save
from relpipe._core.evidence.folds import Holdout
from relpipe._core.option_table import keywords_of
from relpipe._targets.metrics import METRICS
from relpipe._validation.expectation import expect
from relpipe._validation.validated import Validated

KEYS = ["metric", "estimate", "low", "high", "baseline", "split", "reason", "naive"]


@pytest.mark.parametrize("classes", [2, 3])
def test_every_metric_is_scikit_learns(classes):
    random = np.random.default_rng(0)
    truth, beliefs, weights = (
        random.integers(classes, size=200),
        random.dirichlet(np.ones(classes), 200),
        random.random(200),
    )
    one_hot, scores = (it if classes > 2 else it[:, 1] for it in (np.eye(classes)[truth], beliefs))
    predicted, given = beliefs.argmax(axis=1), {"sample_weight": weights}
    theirs = {
        "accuracy": metrics.accuracy_score(truth, predicted, **given),
        "balanced-accuracy": metrics.balanced_accuracy_score(truth, predicted, **given),
        "macro-f1": metrics.f1_score(truth, predicted, average="macro", **given),
        "roc-auc": metrics.roc_auc_score(one_hot, scores, **given),
        "average-precision": metrics.average_precision_score(one_hot, scores, **given),
        "log-loss": metrics.log_loss(truth, beliefs, **given),
    }
    choices = [*theirs, "rmse", "mae", "r2", "map", "ndcg", "recall"]  # test_recommend.py checks the last three
    assert choices == keywords_of("fit")["metric"].choices and [*choices, "precision"] == list(METRICS)
    numbers, guesses = random.normal(size=(2, 200))
    for name, of in (
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ):
        assert METRICS[name].score(numbers, guesses[:, None], weights, None) == pytest.approx(
            of(numbers, guesses, **given)
        )
    target = class_target(*"abc"[:classes])
    assert {name: target.score(name, truth, beliefs, weights) for name in theirs} == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("metric", "size", "asked"),
    [("accuracy", 1, 200), ("accuracy", 1, 12), ("accuracy", 10, 200), ("log-loss", 10, 200)],
)
def test_the_interval_holds_the_score_of_a_new_sample_95_times_in_100(metric, size, asked):
    """Rows come in clusters of some size, which are right or wrong together."""
    random, target, held = np.random.default_rng(0), class_target("a", "b"), []

    def sample(rows):
        first = np.repeat(random.beta(4, 1.5, rows // size), size)
        return np.zeros(rows, int), np.column_stack([first, 1 - first]), np.ones(rows)

    for _ in range(400):
        found = Validated(*sample(600), np.arange(600) // size, np.zeros(600, int))
        expected = expect(target, metric, found, Holdout(asked=asked, asked_clusters=asked / size))
        held.append(expected.low <= target.score(metric, *sample(asked)) <= expected.high)
    assert 0.92 <= np.mean(held) <= (1 if asked < 20 else 0.985)


def test_the_estimate_is_in_the_json_on_the_model_and_in_the_predictions_and_is_said_last(tmp_path):
    folder = save(tmp_path / "data", network()[0])
    done = run("fit", folder, "node.label", "-o", tmp_path / "model", "--format", "json")
    stated, model = json.loads(done.stdout)["expected"], relpipe.Model.load(tmp_path / "model")
    assert list(stated) == KEYS and stated["low"] < stated["estimate"] < stated["high"] and stated["split"] == "kfold"
    assert stated == dict(model.expected) and model.expected.estimate == stated["estimate"]
    assert stated == relpipe.classify(folder, "node.label").attrs["expected"]
    assert stated == relpipe.predict(folder, model).attrs["expected"]
    shares = pd.read_csv(folder / "node.csv")["label"].value_counts(normalize=True)
    assert stated["baseline"] == pytest.approx(shares.max())
    for result in (done, run("classify", folder, "node.label", "-o", tmp_path / "out.csv")):
        last = result.stderr.splitlines()[-1]
        assert last.startswith(f"Expect about {stated['estimate']:.0%} right (") and last.endswith(stated["reason"])
        assert f'against {shares.max():.0%} for always "{shares.idxmax()}"' in last


def test_nothing_is_stated_without_validation(tmp_path):
    tables = network()[0]
    assert relpipe.fit(tables, "node.label", method="ica").to_dict()["expected"] is None
    assert relpipe.classify(tables, "node.label", method="ica").attrs["expected"] is None
    assert relpipe.fit(tables, "node.label", method="stacked").expected.estimate > 0.7
    few = save(tmp_path, network(40, known=0.2)[0])
    assert relpipe.fit(few, "node.label").expected is None
    assert run("classify", few, "node.label").stderr.splitlines()[-1].startswith("Too few labels are known to say")


def rare(size=1500):
    """One row in nine is bad, mostly where two numbers have the same sign."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, size))
    truth = pd.Series(np.where(random.random(size) < np.where(x * y > 0.4, 0.35, 0.02), "bad", "good"))
    return {
        "loan": pd.DataFrame({"id": range(size), "x": x, "y": y, "label": truth.mask(random.random(size) < 0.4)})
    }, truth


@pytest.mark.parametrize(
    ("metric", "score", "least"),
    [
        ("roc-auc", lambda truth, found: metrics.roc_auc_score(truth == "bad", found["p_bad"]), 0.75),
        ("balanced-accuracy", lambda truth, found: metrics.balanced_accuracy_score(truth, found["prediction"]), 0.72),
        ("log-loss", lambda truth, found: -metrics.log_loss(truth, found[["p_bad", "p_good"]]), -0.32),
    ],
)
def test_auto_optimizes_and_states_the_metric(metric, score, least):
    tables, truth = rare()
    found = relpipe.classify(tables, "loan.label", metric=metric)
    real, expected = score(truth[found["id"]], found), found.attrs["expected"]
    assert real > least and expected["metric"] == metric and expected["low"] <= abs(real) <= expected["high"]
    assert metric == "log-loss" or expected["baseline"] == pytest.approx(0.5)


def test_the_estimate_is_of_the_balanced_predictions():
    tables, truth = rare()
    found = relpipe.classify(tables, "loan.label", balance=True)
    expected = found.attrs["expected"]
    assert expected["low"] <= np.mean(found["prediction"].to_numpy() == truth[found["id"]]) <= expected["high"] < 0.87


def test_min_score_is_a_floor_or_for_a_loss_a_ceiling_and_warns_at_the_baseline():
    def gated(**options):
        return relpipe.evaluate(rare(600)[0], "loan.label", methods="ic:boosted", **options)

    found = gated(metric="roc-auc", min_score=0.6)
    assert [it.score for it in found.results] == [it.roc_auc for it in found.results] and not found.warnings
    assert found.comparisons[0].difference == pytest.approx(found.results[1].roc_auc - 0.5)
    with pytest.raises(relpipe.QualityError, match=r"best ROC AUC.* is below"):
        gated(metric="roc-auc", min_score=0.99)
    with pytest.raises(relpipe.QualityError, match=r"best log loss.* is above"):
        gated(metric="log-loss", min_score=0.05)
    for options in ({"min_accuracy": 0.8}, {"metric": "log-loss", "min_score": 2}):
        assert "the same answer to every row would pass" in gated(**options).warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["new customers + blank column", "later + gap + time", "some random + later"])
def test_the_stated_accuracy_is_the_real_one(kind):
    tables, truth, options = unlike.blanked(kind, 11, 3000)
    found = relpipe.classify(tables, "sale.label", **options)
    real, expected = unlike.real_accuracy(found, truth), found.attrs["expected"]
    assert expected["low"] <= real <= expected["high"] < expected["low"] + 0.25
    assert abs(found["probability"].mean() - real) < 0.08


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "metric, of_library", [("roc-auc", "roc_auc_score"), ("average-precision", "average_precision_score")]
)
def test_the_scores_of_ranks_are_those_of_scikit_learn_with_ties_and_weights(metric, of_library, seed):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=200)
    predictions = (random.random((200, 3)) + 0.4 * np.eye(3)[truth]).round(1)
    weights = random.integers(4, size=200) / 2
    expected = [getattr(metrics, of_library)(truth == it, predictions[:, it], sample_weight=weights) for it in range(3)]
    assert METRICS[metric].score(truth, predictions, weights, 2) == pytest.approx(expected[2])
    assert METRICS[metric].score(truth, predictions, weights, None) == pytest.approx(np.mean(expected))
