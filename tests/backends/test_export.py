"""The query of `fit --sql`, run in a warehouse on other tables, against `predict`."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, frames, houses, run, save, shop, store

TARGET = "customer.segment"
IN_SQL = {"max_collect": "1kB"}


def assert_close(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-7)


def in_warehouse(query, tables):
    with duckdb.connect() as warehouse:
        for name, frame in tables.items():
            warehouse.from_df(frame).create(f'"{name}"')
        return warehouse.execute(query.read_text()).df()


@pytest.mark.parametrize("options", [{}, {"learner": "svm"}, {"learner": "boosted"}, {"time": "joined"}], ids=str)
@pytest.mark.slow
def test_the_exported_query_scores_new_rows_as_predict_does(options, tmp_path):
    model, later = relpipe.fit(shop()[0], TARGET, method="ic", sql=tmp_path / "q.sql", **options), shop(seed=1)[0]
    assert_close(in_warehouse(tmp_path / "q.sql", later), relpipe.predict(later, model))


def test_the_exported_query_of_ica_uses_the_links(tmp_path):
    (tables, _), (later, truth) = shop(600), shop(600, seed=1)
    done = run("fit", save(tmp_path / "shop", tables), TARGET, "--sql", tmp_path / "q.sql")
    assert "auto chose ica" in done.stderr
    assert accuracy(in_warehouse(tmp_path / "q.sql", later), truth) > 0.92


@pytest.mark.parametrize("all_varchar", [False, True])
@pytest.mark.slow
def test_the_query_of_files_runs_however_the_warehouse_loaded_them(all_varchar, tmp_path):
    tables = shop()[0]
    customer = tables["customer"]
    customer["segment"] = customer["segment"].map({"a": "yes", "b": "no", "c": "no"})
    customer["joined"] = pd.to_datetime(customer["joined"]).dt.strftime("%d/%m/%Y")
    customer["x"] = customer["x"].astype(object).fillna("n/a")
    source, options = save(tmp_path / "shop", tables), {"method": "ica", "iterations": 2}
    model = relpipe.fit(source, TARGET, sql=tmp_path / "q.sql", **options)
    with duckdb.connect() as warehouse:
        for name in tables:
            warehouse.read_csv(str(source / f"{name}.csv"), all_varchar=all_varchar).create(name)
        found = warehouse.execute((tmp_path / "q.sql").read_text()).df()
    assert_close(found, relpipe.predict(source, model, **IN_SQL))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.slow
def test_the_query_reads_types_and_slips_that_came_after_the_fit(saved, tmp_path):
    tables = shop()[0]
    customer = tables["customer"].assign(x=lambda it: it["x"].fillna(0).round().astype(int))
    tables["customer"] = customer
    model = relpipe.fit(save(tmp_path / "in", tables) if saved else tables, TARGET, method="ic", sql=tmp_path / "q.sql")
    tables["customer"] = customer.assign(
        x=customer["x"] + 0.4,
        store_id=customer["store_id"].where(customer["id"] > 0),
        color=customer["color"] + " ",
        segment=customer["segment"].fillna("N/A"),
    )
    expected = relpipe.predict(tables, model)
    assert len(expected) > 50
    assert_close(in_warehouse(tmp_path / "q.sql", tables), expected)


def test_names_and_values_in_the_exported_query_stay_text(tmp_path):
    odd, random = 'x"."_rows\' {far}; --', np.random.default_rng(0)
    values = random.choice(["'); drop table t; --", '"main"."t"', "a\nb"], 60)
    label = pd.Series(np.where(values == "a\nb", "it's", '"_rounds"."known_1"')).where(np.arange(60) > 9)
    tables = frames(t={"id": range(60), odd: values, "y": label})
    model = relpipe.fit(tables, "t.y", method="ic", sql=tmp_path / "q.sql")
    assert_close(in_warehouse(tmp_path / "q.sql", tables), relpipe.predict(tables, model))


def test_what_cannot_be_exported_is_refused(demo, tmp_path):
    done = run("fit", demo, "paper.area", "--method", "ic", "--learner", "c45", "--sql", tmp_path / "q.sql")
    assert done.exit_code == 2 and "the learner c45" in done.stderr and not (tmp_path / "q.sql").exists()


@pytest.mark.parametrize("options", [{"method": "ic"}, {"learner": "boosted"}], ids=str)
@pytest.mark.slow
def test_the_query_of_a_number_gives_its_intervals(options, tmp_path):
    tables, later = houses(1200)[0], houses(seed=1)[0]
    tables["house"]["price"] = np.exp(tables["house"]["price"] / 100)
    later["house"].loc[::7, "area"] = np.resize([np.nan, 1e6], 86)
    model = relpipe.fit(tables, "house.price", sql=tmp_path / "q.sql", **options)
    pd.testing.assert_frame_equal(in_warehouse(tmp_path / "q.sql", later), relpipe.predict(later, model), rtol=1e-6)


@pytest.mark.parametrize(
    "question",
    [
        {"events": "invoice", "outcome": "count(*) = 0", "within": "30d", "active": "3mo", "at": "2024-10-01"},
        {"events": "line", "outcome": "coalesce(sum(quantity * price), 0)", "within": "1mo"},
        {"events": "invoice", "outcome": "count(paid_at)", "within": "30d"},  # too late to be an earlier label
    ],
    ids=["churn", "spend", "paid"],
)
@pytest.mark.slow
def test_the_query_of_a_forecast_finds_the_day_on_which_it_runs(question, tmp_path):
    model, later = relpipe.fit(store(), "customer", sql=tmp_path / "q.sql", **question), store(seed=1)
    later["invoice"] = later["invoice"][:-9]
    found, expected = in_warehouse(tmp_path / "q.sql", later), relpipe.predict(later, model)
    assert model.chosen == "ic" and expected.iloc[:, -1].nunique() > 10
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-5)
    of_one_line = later["line"]["invoice_id"].drop_duplicates(keep=False).iloc[0]
    for stray in (later["invoice"]["placed"].max() + pd.Timedelta(days=25), pd.Timestamp("2099-01-01")):
        later["invoice"].loc[later["invoice"]["invoice_id"] == of_one_line, "placed"] = stray
        with pytest.raises(duckdb.Error, match="dated long after"):
            in_warehouse(tmp_path / "q.sql", later)
