"""RelationalClassifier."""

import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import relpipe
from helpers import network, save
from relpipe import RelationalClassifier
from relpipe._validation.folds import stratified_folds

TABLES, TRUTH = network(known=1)
KEYS = TABLES["node"][["id"]]


@pytest.mark.slow
def test_cross_val_score_is_evaluate(tmp_path):
    tested = stratified_folds(np.unique(TRUTH, return_inverse=True)[1], 5, 0)
    folds = [(np.delete(np.arange(len(TRUTH)), rows), rows) for rows in tested]
    estimator = RelationalClassifier(save(tmp_path, TABLES), "node.label", method="ica")
    expected = relpipe.evaluate(TABLES, "node.label", methods="ica").results[1].accuracy
    assert cross_val_score(estimator, KEYS, TRUTH, cv=folds, n_jobs=2).mean() == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "drn", "mln"])
@pytest.mark.slow
def test_it_sees_only_the_labels_of_fit(method):
    def beliefs(labels):
        tables = TABLES | {"node": TABLES["node"].assign(label=labels)}
        return (
            RelationalClassifier(tables, "node.label", method=method)
            .fit(KEYS[:200], TRUTH[:200])
            .predict_proba(KEYS[200:])
        )

    blanked = TABLES | {"node": TABLES["node"].assign(label=TRUTH.where(KEYS["id"] < 200))}
    expected = relpipe.classify(blanked, "node.label", method=method).filter(like="p_").to_numpy()
    for labels in (TRUTH, TRUTH[::-1].to_numpy(), None):
        np.testing.assert_array_equal(beliefs(labels), expected)


def test_a_grid_search_over_a_connection_finds_the_method_that_sees_links():
    connection = duckdb.connect()
    for name, frame in TABLES.items():
        connection.from_df(frame).create(name)
    with relpipe.connect(connection) as database:
        estimator = RelationalClassifier(database, "node.label", learner=LogisticRegression())
        search = GridSearchCV(
            estimator, {"method": ["ic", "ica"], "learner__tol": [0.01, 0.001]}, cv=2, scoring="neg_log_loss"
        )
        assert search.fit(KEYS["id"].to_numpy(), TRUTH).best_params_["method"] == "ica"
    assert is_classifier(estimator) and clone(estimator).source is database and estimator.learner.tol == 1e-4


def test_a_row_of_the_fit_is_predicted_without_its_label_and_whatever_else_is_asked():
    labels = np.random.default_rng(0).integers(2, size=300)
    fitted = RelationalClassifier(TABLES, "node.label", method="wvrn").fit(KEYS, labels)
    one = pickle.loads(pickle.dumps(fitted)).predict_proba([7.0])
    assert fitted.score(KEYS, labels) < 0.6 and (fitted.predict_proba(KEYS)[7] == one[0]).all()


def test_composite_keys_go_by_name():
    node = pd.DataFrame(
        {"shop_id": np.arange(40) // 4, "day_id": np.arange(40) % 4, "x": np.arange(40) % 2 + 0.5, "y": None}
    )
    fitted = RelationalClassifier({"node": node}, "node.y", method="ic").fit(node[:30], node["x"][:30] > 1)
    assert fitted.predict(node[30:][["day_id", "shop_id"]]).tolist() == [False, True] * 5


def test_mistakes_are_named():
    estimator = RelationalClassifier(TABLES, "node.label", method="drn")
    with pytest.raises(NotFittedError):
        estimator.predict(KEYS)
    with pytest.raises(relpipe.DataError, match='no row with the key "999"'):
        estimator.fit([1, 999], ["a", "b"])
    with pytest.raises(relpipe.UsageError, match="label is missing"):
        estimator.fit([1, 2], ["a", None])


@pytest.mark.parametrize("method", ["ica", "auto"])
def test_its_own_training_rows_score_no_better_than_chance_on_random_labels(method):
    """With more words than rows, each row is easy to memorize."""
    random = np.random.default_rng(1)
    words = [" ".join(f"w{at}x" for at in random.integers(400, size=12)) for _ in range(300)]
    tables = {"note": pd.DataFrame({"id": range(300), "text": words, "label": None})}
    keys, labels = tables["note"][["id"]], random.choice(["a", "b"], 300)
    classifier = relpipe.RelationalClassifier(tables, "note.label", method=method).fit(keys, labels)
    assert classifier.score(keys, labels) < 0.6
