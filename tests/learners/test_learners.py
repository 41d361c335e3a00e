"""Each learner against its published behavior or an independent implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.svm import SVC, LinearSVC

import relpipe
from helpers import accuracy, frames, network
from relpipe._core import parallel
from relpipe._learners import LEARNERS, c45, lightgbm_wrapper, logistic, pruning

# The weather table of Quinlan, "C4.5: Programs for Machine Learning", and one day to predict.
WEATHER = pd.DataFrame(
    {
        "id": range(15),
        "outlook": ["sunny"] * 5 + ["overcast"] * 4 + ["rain"] * 5 + ["sunny"],
        "temperature": [75, 80, 85, 72, 69, 72, 83, 64, 81, 71, 65, 75, 68, 70, 70],
        "humidity": [70, 90, 85, 95, 70, 90, 78, 65, 75, 80, 70, 80, 80, 96, None],
        "windy": [each == "t" for each in "ttffftftfttffff"],
        "play": [*("yes" if each == "y" else "no" for each in "ynnnyyyyynnyyy"), None],
    }
)


def content_only(tables, learner, target="node.label"):
    return relpipe.classify(tables, target, method="ic", split="kfold", learner=learner)


def conditions(predictions):
    return {rule.rpartition(" (")[0] for rule in predictions.attrs["model"]}


@pytest.mark.parametrize("method", ["ic", "ica", "cautious-ica", "gibbs", "rdn", "lbp", "mean-field"])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.slow
def test_every_learner_works_in_every_method(learner, method, linked):
    database, truth = linked
    predictions = relpipe.classify(database, "node.label", method=method, learner=learner, burn_in=10, samples=30)
    assert predictions.filter(like="p_").sum(axis=1).to_numpy() == pytest.approx(1)
    assert accuracy(predictions, truth) > (0.5 if method == "ic" else 0.75)


@pytest.fixture(scope="module")
def linked():
    tables, truth = network(500, signal=1.0)
    with relpipe.connect(tables) as database:
        yield database, truth


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("case", ["nothing", "class of one", "two labels", "gaps"])
@pytest.mark.slow
def test_every_learner_copes_with(case, learner):
    tables, _ = network(60)
    node = tables["node"]
    if case == "nothing":
        tables = {"node": node[["id", "label"]]}
    if case == "class of one":
        node.loc[0, "label"] = "rare"
    if case == "two labels":
        node["label"] = ["a", "b", *[None] * 58]
    if case == "gaps":
        node.loc[node["label"].isna() | (node["id"] % 3 == 0), ["x", "color"]] = None
    predictions = relpipe.classify(tables, "node.label", method="ica", learner=learner)
    assert predictions.filter(like="p_").sum(axis=1).to_numpy() == pytest.approx(1)


def test_c45_grows_quinlans_tree_and_sends_an_unknown_value_down_both_branches():
    predictions = content_only({"day": WEATHER}, "c45", "day.play")
    assert conditions(predictions) == {
        "if outlook = 'overcast' then yes",
        "if outlook = 'sunny' and humidity <= 75 then yes",
        "if outlook = 'sunny' and humidity > 75 then no",
        "if outlook = 'rain' and windy = 'true' then no",
        "if outlook = 'rain' and windy is false then yes",
    }
    imagined = 0.9 * 9 / 14
    assert predictions["p_yes"][0] == pytest.approx(2 / 5 * (2 + imagined) / 2.9 + 3 / 5 * imagined / 3.9)


def test_c45s_gain_and_split_information_are_quinlans():
    assert c45.gain_and_split(np.array([[2.0, 3], [4, 0], [3, 2]]), 14) == pytest.approx((0.246, 1.577), abs=1e-3)
    assert c45.gain_and_split(np.array([[2.0, 3], [3, 0], [3, 2]]), 14) == pytest.approx((0.199, 1.809), abs=1e-3)


def test_c45_prunes_by_the_upper_confidence_limit():
    """Quinlan's subtree with leaves of 6, 9 and 1 rows becomes one leaf; here with a second row in the last."""
    assert [pruning.predicted_errors(n, e) / n for n, e in [(6, 0), (9, 0), (1, 0), (16, 1)]] == pytest.approx(
        [0.206, 0.143, 0.750, 0.157], abs=1e-3
    )
    node = {
        "id": range(22),
        "vote": [*"n" * 8, *"y" * 10, *"uuu", "n"],
        "label": [*"d" * 7, "r", *"d" * 9, "r", *"rrd", None],
    }
    assert conditions(content_only(frames(node=node), "c45")) == {"if true then d"}


@pytest.mark.parametrize(("learner", "oracle"), [("rbc", MultinomialNB), ("naive-bayes", BernoulliNB)])
def test_a_multiset_is_independent_draws_for_rbc_and_a_set_for_naive_bayes(learner, oracle):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=90)
    counts = np.array([random.multinomial(8, shares) for shares in random.dirichlet(np.ones(6) * 2, 3)[truth]])
    items = [(row, f"w{word}") for (row, word), n in np.ndenumerate(counts) for _ in range(n)]
    tables = {
        "node": pd.DataFrame({"id": range(90), "label": [*np.array(list("abc"))[truth[:70]], *[None] * 20]}),
        "node_word": pd.DataFrame(items, columns=["node_id", "word"]),
    }
    expected = oracle().fit(counts[:70], truth[:70]).predict_proba(counts[70:])
    np.testing.assert_allclose(content_only(tables, learner).filter(like="p_"), expected, atol=1e-9)


def test_naive_bayes_is_gaussian_on_numbers():
    node = network(3000)[0]["node"][["id", "x", "label"]]
    known = node["label"].notna()
    expected = GaussianNB().fit(node[known][["x"]], node["label"][known]).predict_proba(node[~known][["x"]])
    np.testing.assert_allclose(content_only({"node": node}, "naive-bayes").filter(like="p_"), expected, atol=0.005)


def test_table_gives_the_most_numerous_class_of_a_line_even_where_no_attribute_alone_tells():
    random = np.random.default_rng(0)
    x, y = random.integers(2, size=(2, 400))
    truth = pd.Series(np.where((x ^ y) ^ (random.random(400) < 0.2), "a", "b"))
    node = pd.DataFrame(
        {
            "id": range(400),
            "x": np.array(["p", "q"])[x],
            "y": np.array(["r", "s"])[y],
            "label": truth.where(truth.index < 300),
        }
    )
    table = pd.crosstab([node["x"], node["y"]], node["label"], normalize="index")
    expected = table.loc[list(zip(node["x"][300:], node["y"][300:], strict=True))]
    np.testing.assert_allclose(content_only({"node": node}, "table").filter(like="p_"), expected, atol=0.01)


def test_svm_is_calibrated():
    tables, truth = network(4000, shares=(0.7, 0.3), known=0.5)
    predictions = content_only({"node": tables["node"]}, "svm")
    bins = predictions.assign(b=truth[predictions["id"]].to_numpy() == "b").groupby(pd.qcut(predictions["p_b"], 4))
    np.testing.assert_allclose(bins["p_b"].mean(), bins["b"].mean(), atol=0.05)


@pytest.mark.parametrize("learner", [RandomForestClassifier(20), SVC(), LinearSVC(), GaussianNB()], ids=repr)
def test_any_scikit_learn_classifier_works_seeded_and_untouched(learner, linked):
    database, truth = linked
    first, second = (relpipe.classify(database, "node.label", method="ica", learner=learner) for _ in range(2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert accuracy(first, truth) > 0.8 and not hasattr(learner, "classes_")


@pytest.mark.parametrize("classes", [(1, 2), (2, 1), ("gold", "basic"), (True, False)])
def test_a_class_weight_goes_by_the_users_own_label(classes):
    tables = frames(node={"id": range(41), "x": [0.5, 0.5, 1.5, 1.5] * 10 + [0.5], "label": [*classes * 20, None]})
    found = content_only(tables, LogisticRegression(class_weight={classes[0]: 9}))
    assert (found["prediction"][0], found["probability"][0]) == (classes[0], pytest.approx(0.9, abs=0.01))
    with pytest.raises(relpipe.DataError, match="class_weight"):
        content_only(tables, LogisticRegression(class_weight={7: 9}))


def test_something_else_is_no_learner():
    with pytest.raises(relpipe.UsageError, match="scikit-learn classifier"):
        content_only(network()[0], SVC)


def test_logistic_regression_has_its_stated_penalty():
    """At the optimum of C times the log loss plus half the squared weights, the gradient is zero. C is 3."""
    random = np.random.default_rng(0)
    inputs = random.normal(size=(40, 3))
    labels = (inputs[:, 0] + random.normal(size=40) > 0).astype(int)
    weights, intercept = logistic.regress(inputs, labels, 2)
    residuals = labels - special.expit(inputs @ weights[:, 1] + intercept[1])
    assert weights[:, 1] == pytest.approx(3 * inputs.T @ residuals, abs=0.02)


@pytest.mark.parametrize(("classes", "is_sparse"), [(2, False), (2, True), (4, False), (4, True)])
def test_logistic_regression_equals_that_of_scikit_learn(classes, is_sparse):
    random = np.random.default_rng(classes)
    inputs = random.normal(size=(300, 20)) * (random.random((300, 20)) < 0.3) * np.geomspace(0.1, 10, 20)
    labels = (inputs @ random.normal(size=(20, classes)) + random.gumbel(size=(300, classes))).argmax(axis=1)
    weights, intercept = logistic.regress(sparse.csr_array(inputs) if is_sparse else inputs, labels, classes)
    peer = LogisticRegression(tol=1e-10, max_iter=10_000).fit(inputs, labels, sample_weight=np.full(300, 3))
    assert special.softmax(inputs @ weights + intercept, axis=1) == pytest.approx(peer.predict_proba(inputs), abs=0.01)


def test_boosted_trees_are_the_same_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(lightgbm_wrapper, "_CELLS_FOR_THREADS", 0)
    random = np.random.default_rng(0)
    inputs = random.normal(size=(20_000, 12))
    examples = lightgbm_wrapper.TreeExamples(inputs, inputs[:, 0] * inputs[:, 1] + random.normal(size=len(inputs)))
    settings = lightgbm_wrapper.TreeSettings(lightgbm_wrapper.SQUARED_ERROR, 0, column_share=0.5, row_share=0.7)
    found = {}
    for threads in (1, 3):
        with parallel.limited(threads):
            booster = lightgbm_wrapper.train(examples, settings, 5)
        found[booster.params["num_threads"]] = lightgbm_wrapper.predict(booster, inputs).tolist()
    assert found[1] == found[3]
