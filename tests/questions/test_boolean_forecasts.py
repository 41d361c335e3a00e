"""A forecast of true or false predicts booleans, under the names and in the text that it always had."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

import relpipe
from helpers import FIXTURES, run, shop, store

STORE, SAVED = FIXTURES / "models-3" / "store", FIXTURES / "models-3" / "churn.relpipe"
AT = "2024-10-01"  # at which that model predicts both classes
CHURN = {"events": "invoice", "outcome": "count(*) = 0", "within": "30d", "method": "ic"}
BACKENDS = [{}, pytest.param({"max_collect": "1kB"}, marks=pytest.mark.slow)]


def assert_boolean(found):
    assert found["prediction"].dtype == bool and found["prediction"].nunique() == 2
    assert found["prediction"].tolist() == (found["p_true"] > found["p_false"]).tolist()


@pytest.mark.parametrize("backend", BACKENDS, ids=str)
@pytest.mark.slow
def test_a_forecast_its_model_and_its_file_predict_booleans(backend, tmp_path):
    tables = store(size=40)
    found = relpipe.forecast(tables, "customer", **CHURN, **backend)
    assert list(found.columns) == ["customer_id", "as_of", "prediction", "probability", "p_false", "p_true"]
    assert_boolean(found)
    model = relpipe.fit(tables, "customer", output=tmp_path / "model", **CHURN, **backend)
    assert model.classes == ("false", "true")
    pd.testing.assert_frame_equal(relpipe.predict(tables, tmp_path / "model", **backend), found, atol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS, ids=str)
def test_a_model_of_format_3_predicts_booleans(backend):
    found = relpipe.predict(STORE, SAVED, at=AT, **backend)
    assert_boolean(found)
    ranked = relpipe.predict(STORE, SAVED, at=AT, top=2, **backend)
    assert ranked["prediction_2"].dtype == bool and ranked["prediction_2"].equals(~found["prediction"])


@pytest.mark.parametrize("top", [[], ["--top", 2]], ids=str)
@pytest.mark.parametrize("backend", [[], ["--max-collect", "1kB"]], ids=str)
@pytest.mark.slow
def test_typed_files_hold_booleans_and_text_files_true_and_false(backend, top, tmp_path):
    columns = ["prediction", "prediction_2"] if top else ["prediction"]
    for ending in ("csv", "tsv", "jsonl", "parquet"):
        assert run("predict", STORE, SAVED, "--at", AT, "-o", tmp_path / f"out.{ending}", *backend, *top).exit_code == 0
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    for column in columns:
        assert {repr(record[column]) for record in records} == {"True", "False"}
        assert duckdb.read_parquet(str(tmp_path / "out.parquet")).select(column).types == ["BOOLEAN"]
        assert set(pd.read_csv(tmp_path / "out.csv", dtype=str)[column]) == {"true", "false"}
        assert set(pd.read_csv(tmp_path / "out.tsv", dtype=str, sep="\t")[column]) == {"true", "false"}


@pytest.mark.parametrize("form", ["csv", "table"])
def test_the_terminal_shows_true_and_false(form):
    printed = run("predict", STORE, SAVED, "--at", AT, "--format", form, "-q").stdout
    assert printed.count("true") > 1 and printed.count("false") > 1 and "True" not in printed and "False" not in printed


@pytest.mark.slow
def test_a_table_gets_booleans(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection, closing(sqlite3.connect(tmp_path / "shop.db")) as lite:
        for file in STORE.iterdir():
            connection.read_csv(file).create(file.stem)
            pd.read_csv(file).to_sql(file.stem, lite, index=False)
    churners = int((relpipe.predict(STORE, SAVED, at=AT)["p_true"] > 0.5).sum())
    for name, connect in (("shop.duckdb", duckdb.connect), ("shop.db", sqlite3.connect)):
        relpipe.predict(tmp_path / name, SAVED, at=AT, into="risk")
        with closing(connect(tmp_path / name)) as connection:
            assert connection.execute("select sum(prediction) from risk").fetchall() == [(churners,)]


@pytest.mark.slow
def test_an_outcome_of_text_stays_text_even_if_it_spells_true():
    question = CHURN | {"outcome": "case when count(*) = 0 then 'true' else 'false' end"}
    found = relpipe.forecast(store(size=40), "customer", **question)
    assert set(found["prediction"]) == {"true", "false"}


def test_a_boolean_column_keeps_its_own_names_and_text(tmp_path):
    customer = shop(60)[0]["customer"]
    customer["member"] = customer["member"].astype("boolean").mask(customer["segment"].isna())
    relpipe.classify({"customer": customer}, "customer.member", method="ic", output=tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert set(written["prediction"]) == {"True", "False"} and list(written.columns[-2:]) == ["p_False", "p_True"]
