"""The views `predictions` and `held_out`, in a query and in a workspace."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from deliveries import orders
from sklearn.metrics import average_precision_score

import relpipe
from helpers import houses, network, rows, run, store
from relpipe import DataError, UsageError, _methods

CHURN = {"events": "invoice", "outcome": "count(*) = 0", "within": "30d"}
ACCURACY = "select sum(weight * (label = prediction)::int) / sum(weight) from held_out"


@pytest.fixture
def fits(monkeypatch):
    """The methods that have been fitted in full."""
    made, fit = [], _methods.fit_in_full
    monkeypatch.setattr(_methods, "fit_in_full", lambda method, *rest: made.append(method) or fit(method, *rest))
    return made


def in_workspace(path, select):
    with duckdb.connect(str(path), read_only=True) as connection:
        return connection.execute(select).df()


@pytest.mark.parametrize("limits", [{}, {"max_collect": "1kB"}])
def test_the_views_are_the_output_and_the_rows_behind_the_estimate(limits):
    tables, truth = network(200)
    expected = relpipe.classify(tables, "node.label", **limits)
    with relpipe.connect(tables, **limits) as database:
        predictions = relpipe.query(database, "from predictions order by id", target="node.label")
        held_out = relpipe.query(database, "from held_out", target="node.label")
        [(accuracy,)] = rows(database, ACCURACY, "node.label")
    pd.testing.assert_frame_equal(predictions, expected)
    assert list(held_out) == ["id", "fold", "weight", "label", *expected.columns[1:]]
    assert held_out["label"].tolist() == truth[held_out["id"]].tolist()
    assert accuracy == pytest.approx(expected.attrs["expected"]["estimate"], abs=1e-12)


def test_only_a_query_that_reads_them_fits_and_only_once(fits):
    with relpipe.connect(network(120)[0]) as database:
        assert rows(database, "select count(*) as predictions, 'held_out' from universal", "node.label")[0][0] == 120
        assert {("predictions",), ("held_out",)} < set(rows(database, "show tables", "node.label"))
        with pytest.raises(DataError, match="no_such"):
            rows(database, "select no_such from held_out", "node.label")
        assert not fits
        first = rows(database, "from contingency_table('held_out', 'label', 'prediction') order by all", "node.label")
        relpipe.query(database, "from known", target="node.label", depth=0)  # which takes the same schema
        again = rows(
            database, "select label, prediction, count(*) from HELD_OUT group by all order by all", "node.label"
        )
        rows(database, "from node_label.predictions", "node.label")
    assert first == again and fits == ["auto"]


def test_a_table_of_the_source_keeps_its_name(fits):
    tables = network(120)[0] | {"predictions": pd.DataFrame({"id": [1], "prediction": "a", "probability": 0.5})}
    assert rows(tables, "select count(*) from predictions", "node.label") == [(1,)] and not fits


def test_a_ranking_is_stated_fold_by_fold(tmp_path):
    found = relpipe.forecast(store(), "customer", positive=True, workspace=tmp_path / "work.duckdb", **CHURN)
    held_out = in_workspace(tmp_path / "work.duckdb", "from customer_forecast.held_out")
    folds = [fold for _, fold in held_out.groupby("fold")]
    scores = [average_precision_score(it["label"], it["p_true"], sample_weight=it["weight"]) for it in folds]
    estimate = np.average(scores, weights=[it["weight"].sum() for it in folds])
    assert estimate == pytest.approx(found.attrs["expected"]["estimate"], abs=1e-12)
    examples = "from customer_forecast.held_out join customer_forecast.examples using (customer_id, as_of)"
    agreeing = in_workspace(
        tmp_path / "work.duckdb", f"select 1 {examples} where held_out.label::text = examples.label"
    )
    assert len(agreeing) == len(held_out)


@pytest.mark.parametrize("kind", ["number", "date"])
def test_numbers_and_dates_give_the_stated_error(kind, tmp_path):
    source, target, error = houses(200)[0], "house.price", "prediction - label"
    if kind == "date":
        source, target = orders(count=500).source("delivered"), "order.delivered"
        error = "epoch(prediction - label) / 86400"
    model = relpipe.fit(source, target, workspace=tmp_path / "work.duckdb")
    schema = target.replace(".", "_")
    select = f"select sqrt(sum(weight * power({error}, 2)) / sum(weight)) as rmse from {schema}.held_out"
    assert in_workspace(tmp_path / "work.duckdb", select)["rmse"][0] == pytest.approx(model.expected.estimate, rel=1e-7)
    kept = in_workspace(tmp_path / "work.duckdb", f"from {schema}.predictions")
    pd.testing.assert_frame_equal(kept, relpipe.predict(source, model))


def test_a_saved_model_predicts_and_has_no_held_out_rows(tmp_path, fits):
    tables = network(120)[0]
    model = relpipe.fit(tables, "node.label", method="drn", output=tmp_path / "model.relpipe")
    today = tables | {"owner": pd.DataFrame({"name": ["only"]})}
    found = relpipe.query(today, "select predictions.* from predictions, owner", model=tmp_path / "model.relpipe")
    pd.testing.assert_frame_equal(found, relpipe.predict(tables, model))
    assert fits == ["drn"]
    with pytest.raises(UsageError, match="does not keep the rows"):
        relpipe.query(tables, "from held_out", model=model)
    with pytest.raises(UsageError, match="has its own question"):
        relpipe.query(tables, "from predictions", model=model, target="node.label")


def test_without_a_target_the_error_asks_for_one(demo):
    assert "need --target" in run("query", demo, "from held_out").stderr


def test_a_workspace_replaces_its_own_views_and_no_others(tmp_path, caplog):
    tables, path = network(120)[0], tmp_path / "work.duckdb"
    relpipe.query(tables, "select 1", target="node.label", workspace=path)
    with duckdb.connect(str(path)) as connection:
        connection.execute("create table node_label.held_out as select 7 as mine")
    for top in (1, 2):
        found = relpipe.classify(tables, "node.label", method="drn", top=top, workspace=path)
        pd.testing.assert_frame_equal(in_workspace(path, "from node_label.predictions"), found)
    pd.testing.assert_frame_equal(relpipe.query(path, "from predictions"), found)
    assert in_workspace(path, "from node_label.held_out")["mine"].tolist() == [7]
    assert any("has its own" in message for message in caplog.messages)
