import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

import relpipe
from helpers import able_to, accuracy, network, run, save


def small_table(seed, rows=80):
    """Columns of two to four values, some echoing the class and some each other."""
    random = np.random.default_rng(seed)
    label, columns = random.integers(3, size=rows), {}
    for at in range(9):
        origin = label if at < 4 else columns[f"c{random.integers(at)}"]
        columns[f"c{at}"] = np.where(random.random(rows) < 0.5, origin, random.integers(4, size=rows)) % (2 + at % 3)
    return pd.DataFrame(columns), label


def brute_force(frame, label, selection):
    picks = []
    while left := sorted(set(frame) - {name for name, *_ in picks}):
        scored = []
        for name in left:
            relevance = mutual_info_score(label, frame[name])
            redundancy = np.mean([mutual_info_score(frame[it], frame[name]) for it, *_ in picks] or [0])
            score = {"difference": relevance - redundancy, "quotient": relevance / (redundancy + 1e-4)}
            scored.append((score.get(selection, relevance), (name, relevance, redundancy)))
        picks.append(max(scored, key=lambda each: each[0])[1])
    return pd.DataFrame(picks, columns=["name", "relevance", "redundancy"])


def with_words(tables, truth, words=60, telling=6):
    """The first words go with a class each; the others are noise."""
    random = np.random.default_rng(1)
    chance = np.full((len(truth), words), 0.15)
    for word in range(telling):
        chance[truth == "abc"[word % 3], word] = 0.7
    row, word = np.nonzero(random.random(chance.shape) < chance)
    long = pd.DataFrame({"node_id": row, "word": np.char.add("w", word.astype(str))})
    return tables | {"node": tables["node"][["id", "label"]], "node_word": long}


@pytest.mark.parametrize("selection", ["difference", "quotient", "relevance"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_the_picks_are_those_of_brute_force(seed, selection):
    frame, label = small_table(seed)
    expected = brute_force(frame, label, selection)
    for given in (frame, frame.to_numpy(), sparse.csc_matrix(frame.to_numpy())):
        fitted = relpipe.MRMR(9, selection=selection).fit(given, label)
        assert frame.columns[fitted.selected_].tolist() == expected["name"].tolist()
        assert np.c_[fitted.relevance_, fitted.redundancy_] == pytest.approx(expected.iloc[:, 1:].to_numpy())
    node = frame.add(0.5).assign(id=range(len(frame)), label=np.array(list("abc"))[label])
    pd.testing.assert_frame_equal(relpipe.select({"node": node}, "node.label", selection=selection), expected)


def test_the_view_and_the_selector_cut_numbers_alike_whatever_their_scale():
    random = np.random.default_rng(0)
    label = random.integers(2, size=500)
    numbers = pd.DataFrame({"signal": label + random.normal(size=500), "noise": random.normal(size=500)})
    expected = [mutual_info_score(label, pd.qcut(numbers[name], 5, labels=False)) for name in numbers]
    for scaled in (numbers, numbers * [1e-6, 1e9], np.exp(numbers)):
        found = relpipe.select({"node": scaled.assign(label=np.array(["a", "b"])[label])}, "node.label")
        assert found["name"].tolist() == ["signal", "noise"]
        assert found["relevance"].tolist() == pytest.approx(expected)
        assert relpipe.MRMR(2).fit(scaled, label).relevance_ == pytest.approx(expected)


def test_ties_go_by_name_and_constants_are_never_picked():
    frame = pd.DataFrame({"same": [1] * 8, "z": [0, 1] * 4, "b": [0, 1] * 4, "unique": list("stuvwxyz")})
    fitted = relpipe.MRMR("100%").fit(frame, frame["z"])
    assert frame.columns[fitted.selected_].tolist() == ["b", "z"]
    assert fitted.get_feature_names_out().tolist() == ["z", "b"]


def test_nothing_to_pick_is_said(tmp_path):
    node = pd.DataFrame({"id": range(8), "size": 1.5, "label": list("abababab")})
    result = run("select", save(tmp_path, {"node": node}), "node.label", "--format", "json")
    assert json.loads(result.stdout)["features"] == [] and "Nothing to pick" in result.stderr
    with pytest.warns(UserWarning, match="Nothing to pick"):
        relpipe.MRMR().fit(node[["size"]], node["label"])


def test_the_selector_keeps_scikit_learns_contract():
    results = check_estimator(relpipe.MRMR(2), on_skip=None)
    assert {each["check_name"] for each in results if each["status"] != "passed"} <= {"check_array_api_input"}


@pytest.mark.parametrize("features", [0, -1, "0%", "101%", 0.1, "many", True])
def test_a_size_that_means_nothing_is_refused(features):
    with pytest.raises(relpipe.UsageError, match="`features` takes"):
        relpipe.select(network(30)[0], "node.label", features=features)


class Width(ClassifierMixin, BaseEstimator):
    """Its probability for the first class is a hundredth of the number of its inputs."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.tile([X.shape[1] / 100, 1 - X.shape[1] / 100, 0], (X.shape[0], 1))


@pytest.mark.parametrize(("features", "width"), [(None, 61), (4, 4), ("10%", 6), (500, 61)])
def test_the_learner_gets_the_smaller_matrix(features, width):
    found = relpipe.classify(with_words(*network()), "node.label", method="ic", learner=Width(), features=features)
    assert found["p_a"][0] == pytest.approx(width / 100, abs=1e-6)


def test_selection_stays_inside_the_fold():
    """Ten of 2,000 noise words, picked on all rows, would score about 0.8."""
    tables = with_words(*network(100, shares=(0.5, 0.5), known=1), words=2000, telling=0)
    assert relpipe.evaluate(tables, "node.label", methods="ic", features=10).results[1].accuracy < 0.65


@pytest.mark.parametrize("method", ["ic", *able_to("links")])
@pytest.mark.slow
def test_every_method_learns_from_a_selection(method):
    tables, truth = network()
    tables = with_words(tables, truth)
    found = relpipe.classify(tables, "node.label", method=method, features=6, select_links=True)
    assert accuracy(found, truth) > 0.7


@pytest.mark.slow
def test_auto_keeps_the_few_words_that_matter_or_else_all():
    tables, truth = network(400, homophily=0, known=1)
    few = relpipe.select(with_words(tables, truth, 600), "node.label", features="auto")["name"]
    assert len(few) < 100 and set(few[:6]) == {f"exists(node_word.word = 'w{at}')" for at in range(6)}
    parts = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 8))).add_prefix("x")
    node = parts.assign(label=np.where(parts.sum(axis=1) > 0, "a", "b"))
    assert len(relpipe.select({"node": node}, "node.label", features="auto")) == 8


@pytest.mark.slow
def test_link_selection_drops_a_random_path_and_says_so(tmp_path):
    tables = network(500)[0]
    tables["chance"] = network(500, homophily=0, seed=1)[0]["link"]
    links = relpipe.select(tables, "node.label", select_links=True).attrs["links"]
    assert {each["path"] for each in links} == {"link", "chance"}
    assert [each["path"] for each in links if each["kept"]] == ["link"]
    result = run("classify", save(tmp_path, tables), "node.label", "--method", "ica", "--select-links")
    assert "Dropped as no help: chance." in result.stderr
