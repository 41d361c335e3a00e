"""Forecasts from one flat table, and of several steps: their examples, their output, and what cannot sway them."""

import demand
import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import run, save, store

AT = pd.Timestamp("2024-10-01")
MONTHLY = {"outcome": "sum(units)", "within": "1mo"}


def small(kind=demand.launches, **sizes):
    return kind(np.random.default_rng(0), **{"count": 16, "steps": 3} | sizes)


def flat_sales():
    tables = store(size=20)
    return tables["invoice"].merge(tables["line"])[["customer_id", "aisle", "placed", "quantity"]]


@pytest.mark.parametrize(("within", "window"), [("2w", pd.Timedelta(weeks=2)), ("1mo", pd.DateOffset(months=1))])
def test_the_examples_of_several_steps_equal_plain_python(within, window, engine):
    sales = flat_sales()
    question = {"outcome": "sum(quantity)", "within": within, "steps": 3, "at": AT, "engine": engine}
    found = relpipe.query({"sales": sales}, "select * from examples", target="sales.customer_id,aisle", **question)
    labels = {(row.customer_id, row.aisle, row.as_of, row.start): row.label for row in found.itertuples()}
    cutoffs = sorted(set(found["as_of"]))
    assert cutoffs[-1] == AT and len(cutoffs) > 8

    expected = {}
    for key, own in sales[sales["placed"] < AT].groupby(["customer_id", "aisle"]):
        for cutoff in (cutoff for cutoff in cutoffs if own["placed"].min() < cutoff):
            following = sorted(found["start"][found["as_of"] == cutoff].unique())
            assert following[0] == cutoff and len(following) <= 3
            assert (
                np.abs(np.diff(following) / pd.Timedelta(days=1) - (14 if within == "2w" else 30)).max(initial=0) <= 3
            )
            for start in following:
                inside = own[(own["placed"] >= start) & (own["placed"] < start + window)]
                assert cutoff == AT or start + window <= AT
                expected[*key, cutoff, start] = np.nan if cutoff == AT else inside["quantity"].sum()
    assert labels == pytest.approx(expected, nan_ok=True)
    assert sorted(found["start"][found["as_of"] == AT].unique()) == [AT, AT + window, AT + window + window]


def test_a_flat_table_gives_the_examples_of_its_distinct_rows_as_a_table():
    tables = store(size=25)
    question = {"outcome": "count(*) = 0", "within": "30d", "at": AT}
    flat = relpipe.query({"invoice": tables["invoice"]}, "from examples", target="invoice.customer_id", **question)
    tables = {"invoice": tables["invoice"], "customer": flat[["customer_id"]].drop_duplicates()}
    linked = relpipe.query(tables, "from examples", target="customer", events="invoice", **question)
    pd.testing.assert_frame_equal(
        flat.sort_values("row", ignore_index=True), linked.sort_values("row", ignore_index=True)
    )


@pytest.mark.parametrize(
    ("dates", "within", "expected"),
    [
        (pd.date_range("2021-01-01", periods=20, freq="MS"), "1mo", "2022-09-01"),
        (pd.date_range("2021-01-31", periods=20, freq=pd.offsets.MonthEnd()), "1mo", "2022-09-01"),
        (pd.date_range("2021-01-01", periods=20, freq="QS"), "3mo", "2026-01-01"),
        (pd.date_range("2021-01-04", periods=20, freq="7D"), "1w", "2021-05-24"),
        (pd.date_range("2021-01-04", periods=20, freq="60min"), "1h", "2021-01-04 20:00"),
    ],
)
def test_regular_totals_are_forecast_from_their_next_date(dates, within, expected):
    sales = pd.DataFrame({"shop": np.repeat(["a", "b"], 20), "date": np.tile(dates, 2), "units": np.arange(40) % 7})
    found = relpipe.query(
        {"sales": sales}, "select max(as_of) from examples", target="sales.shop", outcome="sum(units)", within=within
    )
    assert found.iloc[0, 0] == pd.Timestamp(expected)


def test_nothing_from_the_date_on_changes_a_forecast():
    case = small()
    sales, at = case.tables["sales"], pd.Timestamp("2024-01-01")
    later = sales[sales["date"] >= at]
    changed = [later.assign(units=later["units"] * 9 + 1, family="tea"), later.assign(product=later["product"] + "new")]
    future = pd.concat([sales[sales["date"] < at], *changed])
    found, expected = (
        relpipe.forecast({"sales": rows}, case.target, at=at, **case.question)
        for rows in (future, sales[sales["date"] < at])
    )
    pd.testing.assert_frame_equal(found, expected)
    assert found.attrs["expected"] == expected.attrs["expected"]


@pytest.mark.parametrize("outcome", ["sum(units)", "sum(units) > 100"])
def test_a_saved_model_predicts_the_same_in_memory_and_past_it(outcome, tmp_path):
    case = small()
    question = case.question | {"outcome": outcome}
    expected = relpipe.forecast(case.tables, case.target, explain=True, **question)
    assert list(expected.columns[:4]) == ["product", "as_of", "start", "prediction"]
    assert len(expected) == 3 * case.tables["sales"]["product"].nunique()
    model = relpipe.fit(case.tables, case.target, output=tmp_path / "model", **question)
    assert relpipe.Model.load(tmp_path / "model").expected == model.expected == expected.attrs["expected"]
    for limit in (None, 1000):
        found = relpipe.predict(case.tables, tmp_path / "model", explain=True, strict=True, max_collect=limit)
        pd.testing.assert_frame_equal(found.drop(columns="reasons"), expected.drop(columns="reasons"), rtol=1e-5)
        assert found["reasons"].str.len().min() > 0


def test_a_model_follows_newer_data_and_new_rows():
    case = small()
    sales = case.tables["sales"]
    model = relpipe.fit({"sales": sales[sales["date"] < "2024-01-01"]}, case.target, **case.question)
    newcomer = (
        sales[sales["date"] >= "2024-05-01"].groupby("date").head(1).assign(product="new", family="jam", units=5000)
    )
    found = relpipe.predict({"sales": pd.concat([sales, newcomer])}, model)
    assert set(found["as_of"]) == {pd.Timestamp("2024-07-01")}
    assert found["prediction"][found["product"] == "new"].between(1000, 20_000).all()


def test_a_fit_past_memory_is_as_good(engine):
    case = small(count=40)
    errors = []
    for options in ({}, {"max_collect": 1000, "engine": engine}):
        rows = case.beside_truth(case.forecast(**options))
        errors.append((rows["prediction"] - rows["mean"]).abs().mean())
    assert errors[1] <= 1.2 * errors[0]


def test_blocks_of_rows_change_no_forecast(monkeypatch):
    case = small(count=40)
    monkeypatch.setattr("relpipe._questions.forecast.series.fetching._FEWEST_POOLED", 15)
    monkeypatch.setattr("relpipe._questions.forecast.series.fetching._POOLED_CELLS", 1)
    whole = relpipe.query(case.tables, "from universal order by row", target=case.target, **case.question)
    monkeypatch.setattr("relpipe._questions.forecast.series.columns._BLOCK_CELLS", 700)
    pd.testing.assert_frame_equal(
        relpipe.query(case.tables, "from universal order by row", target=case.target, **case.question), whole
    )


def test_runs_are_appended_to_a_table_under_their_key_and_window(tmp_path):
    case, path = small(), tmp_path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.from_df(case.tables["sales"]).create("sales")
    for at in ("2024-06-01", "2024-07-01"):
        relpipe.forecast(path, case.target, at=at, into="plan", append=True, **case.question)
    with duckdb.connect(path) as connection:
        counts = connection.execute(
            "select count(distinct as_of), count(distinct start), "
            "count(distinct (product, as_of, start)) = count(*) from plan"
        )
        assert counts.fetchone() == (2, 4, True)


def test_evaluate_and_the_report_give_the_error_by_step():
    case = small(count=60)
    evaluation = relpipe.evaluate(case.tables, case.target, methods="auto", folds=3, **case.question)
    report = relpipe.report(case.tables, case.target, methods="ic", **case.question)
    for scores in (evaluation.to_dict()["steps"], report.to_dict()["evaluation"]["steps"]):
        by_step = pd.DataFrame(scores).pivot(index="step", columns="method", values="score")
        assert list(by_step.index) == [1, 2, 3] and (by_step["auto"] < by_step["majority"] / 2).all()
    assert "RMSE by step" in evaluation._repr_html_() and "RMSE by step" in report.html
    assert report.html.count('class="band"') == 4 and "The total of all" in report.html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sales.prodcut"], 'has no column "prodcut"'),
        (["sales.date"], "holds dates"),
        (["sales", "--events", "sales"], "sales.customer_id"),
        (["sales.product", "--steps", "0"], "--steps"),
        (["sales.product", "--steps", "1001"], "--steps"),
    ],
)
def test_a_wrong_question_says_what_to_change(arguments, message, tmp_path):
    result = run("forecast", save(tmp_path, small().tables), *arguments, "--outcome", "sum(units)", "--within", "1mo")
    assert result.exit_code and message in result.output


@pytest.mark.parametrize("steps", [None, 3])
def test_an_export_is_refused_before_any_table_is_read(steps, tmp_path):
    (tmp_path / "sales.parquet").write_text("not Parquet")
    with pytest.raises(relpipe.UsageError, match="cannot export"):
        relpipe.fit(tmp_path, "sales.product", steps=steps, sql=tmp_path / "query.sql", **MONTHLY)


def test_a_report_takes_a_key_for_text():
    case = small(count=3)
    sales = case.tables["sales"].assign(product=lambda rows: "<script>" + rows["product"])
    assert "<script>" not in relpipe.report({"sales": sales}, case.target, methods="ic", **case.question).html


@pytest.mark.parametrize("days_later", [1, 6])
def test_a_weekly_total_that_is_not_in_yet_is_not_taken_for_zero(days_later):
    rng = np.random.default_rng(0)
    dates = pd.date_range("2024-01-01", periods=41, freq="7D")
    mean = 100 * demand.wander(rng, 20, len(dates), 0.05)
    case = demand.cut(demand.products(20), dates, mean, mean.round(), "1w", 1)
    model = relpipe.fit(case.tables, case.target, **case.question)
    at = dates[-1] + pd.Timedelta(days=days_later)
    for found in (case.forecast(at=at), relpipe.predict(case.tables, model, at=at, strict=True)):
        assert found["prediction"].sum() == pytest.approx(mean[:, -2].sum(), rel=0.03)
    with pytest.raises(relpipe.QualityError, match="every row would look idle"):
        relpipe.predict(case.tables, model, at=dates[-1] + pd.Timedelta(days=8))


def test_a_sum_of_no_events_is_zero_inside_a_class_too():
    sales = small().tables["sales"]
    question = {"target": "sales.product", "within": "1mo"}
    numbers, classes = (
        relpipe.query(
            {"sales": sales},
            "select label from examples where label is not null order by row",
            outcome=outcome,
            **question,
        )["label"]
        for outcome in ("sum(units)", "sum(units) > 100")
    )
    assert (numbers == 0).any() and list(classes == "true") == list(numbers > 100)


def test_an_outcome_of_numbers_that_were_read_as_text_says_why(tmp_path):
    sales = small().tables["sales"].assign(units=lambda rows: (rows["units"] % 900 + 1000).map("{:,.0f}".format))
    with pytest.raises(relpipe.DataError, match=r'"sales\.units" was read as text: the comma'):
        relpipe.forecast(save(tmp_path, {"sales": sales}), "sales.product", **MONTHLY)
