"""The table of predictions is SQL over what a method inferred, and is the same on both backends."""

import gc
import pickle
import sqlite3
import weakref
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, network
from relpipe._predictions import decisions
from relpipe._predictions.inferred import InferredInEngine, InferredInMemory
from relpipe._predictions.relation import Predictions
from relpipe._validation.acceptance import Acceptance

PROBABILITIES = np.array([[0.2, 0.5, 0.3], [0.4, 0.2, 0.4], [0.0, 0.0, 1.0]])


@pytest.fixture
def predictions_of():
    """Give three rows of the classes 10, 20 and 30 the PROBABILITIES."""
    table = pd.DataFrame({"id": range(9), "x": 1.5, "label": pd.array([10, 20, 30, 10, 20, 30, None, None, None])})
    dataset = dataset_of({"item": table}, "item.label")

    def make(truth=None, **options):
        inferred = InferredInMemory(dataset.hidden_keys(), PROBABILITIES, truth=truth)
        return Predictions.of(dataset.plan, inferred, truth=truth is not None, **options)

    return make


def test_the_likeliest_classes_come_in_order_and_the_first_class_wins_a_tie(predictions_of):
    assert predictions_of(top=5).fetch().to_dict("list") == {
        "id": [6, 7, 8],
        "prediction": [20, 10, 30],
        "probability": [0.5, 0.4, 1.0],
        "prediction_2": [30, 30, 10],
        "probability_2": [0.3, 0.4, 0.0],
        "prediction_3": [10, 20, 20],
        "probability_3": [0.2, 0.2, 0.0],
    }


def test_a_row_is_accepted_from_the_threshold_on(predictions_of):
    accepted = decisions.with_accepted(predictions_of(), Acceptance(0.9, 0.5))
    assert accepted.fetch()["accepted"].tolist() == [True, False, True]
    assert accepted.count_where(accepted.value_of("accepted")) == 2
    assert not decisions.with_accepted(predictions_of(), Acceptance(0.9, None)).fetch()["accepted"].any()


def test_known_rows_get_their_label_and_its_probability(predictions_of):
    table = predictions_of(truth=np.array([0, 2, 2]), top=1).fetch()
    assert list(table) == ["id", "label", "prediction", "probability", "label_probability"]
    assert table["label"].tolist() == [10, 30, 30] and table["label_probability"].tolist() == [0.2, 0.4, 1.0]


def test_the_engine_writes_every_decision_without_fetching_a_row(tmp_path, monkeypatch):
    tables = network(150)[0]
    options = {"method": "ic", "top": 2, "precision": 0.5, "explain": True, "max_collect": "1kB"}
    expected = relpipe.classify(tables, "node.label", **options)
    assert expected["accepted"].any() and expected["reasons"].str.len().min() > 0

    fetched_rows = []
    fetch = InferredInEngine.fetch

    def counting_fetch(self, select):
        frame = fetch(self, select)
        fetched_rows.append(len(frame))
        return frame

    monkeypatch.setattr(InferredInEngine, "fetch", counting_fetch)
    relpipe.classify(tables, "node.label", output=tmp_path / "out.parquet", **options)
    assert max(fetched_rows) == 1  # the count of the accepted rows
    pd.testing.assert_frame_equal(duckdb.read_parquet(str(tmp_path / "out.parquet")).df(), expected, check_dtype=False)


def test_a_notebook_shows_the_closing_line_under_a_plain_dataframe():
    tables = network(60)[0]
    tables["node"]["label"] = tables["node"]["label"].replace("a", "<b>a")
    predictions = relpipe.classify(tables, "node.label", method="stacked")
    table, closing_line = predictions._repr_html_().rsplit("\n", 1)
    assert table == predictions.copy()._repr_html_()
    assert closing_line.startswith(f"<p>Expect about {predictions.attrs['expected']['estimate']:.0%} right")
    assert "<b>" not in closing_line
    assert type(predictions) is pd.DataFrame
    assert b"relpipe" not in pickle.dumps(predictions)

    reference = weakref.ref(predictions)
    gc.disable()
    try:
        del predictions
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("top", [None, 2])
@pytest.mark.parametrize("key", ["prediction", "Probability", "run_at"])
def test_a_key_named_like_an_output_column_is_appended_once_and_is_no_evidence(key, top, tmp_path):
    node = network(60)[0]["node"].rename(columns={"id": key})
    path = tmp_path / "source.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        node.to_sql("node", connection, index=False, dtype={key: "integer primary key"})
    for _ in range(2):
        relpipe.classify(path, "node.label", method="ic", top=top, into="log", append=True)
    assert [table.name for table in relpipe.schema(path).tables] == ["node"]
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("select count(*) from log").fetchone() == (node["label"].isna().sum(),)
