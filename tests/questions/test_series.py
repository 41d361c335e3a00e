"""Seasons, trends, scales and intervals of series, against their true means. And the rules of thumb."""

import logging
import re

import demand
import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import store


def rmse(errors):
    return np.sqrt(np.square(errors).mean())


def monthly(mean, units=None, steps=3, **options):
    dates = pd.date_range("2021-01-01", periods=mean.shape[1], freq="MS")
    return demand.cut(
        demand.products(len(mean)), dates, mean, mean if units is None else units, "1mo", steps, **options
    )


def notes_of(case, caplog):
    with caplog.at_level(logging.INFO, "relpipe"):
        relpipe.query(case.tables, "select 1", target=case.target, **case.question)
    return "\n".join(caplog.messages)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in demand.KINDS if kind is not demand.airline])
def test_each_kind_of_series_is_forecast_well_and_truthfully(kind):
    case = kind(np.random.default_rng(7))
    found = case.forecast()
    rows, expected = case.beside_truth(found), found.attrs["expected"]
    real = rmse(rows["prediction"] - rows["units"])
    assert real <= 2 * rmse(rows["mean"] - rows["units"])
    assert real <= expected["high"] and expected["estimate"] <= 1.02 * expected["naive"]["score"]
    assert abs((rows["prediction"] - rows["mean"]).sum()) <= 0.08 * rows["mean"].abs().sum()
    assert 0.84 <= rows["units"].between(rows["low"], rows["high"]).mean() <= 0.96
    assert found.attrs["warnings"] == []


@pytest.mark.parametrize(
    ("kind", "sizes", "seasons"),
    [
        (demand.bakery, {"count": 5}, "the week and the month"),
        (demand.meters, {"count": 2, "steps": 2}, "the day and the week"),
        (demand.airline, {}, "the year"),
        (demand.spare_parts, {"count": 200}, None),
        (demand.rents, {}, None),
    ],
)
def test_the_seasons_that_there_are_are_found(kind, sizes, seasons, caplog):
    found = re.search(r"repeat with (.*)\.", notes_of(kind(np.random.default_rng(0), **sizes), caplog))
    assert (found and found[1]) == seasons


def test_a_peak_that_came_twice_is_foreseen_for_sparse_rows():
    rng = np.random.default_rng(0)
    mean = rng.gamma(4, 0.3, (150, 1)) * np.where(np.arange(37) % 12 == 11, 4, 1)
    case = monthly(mean, rng.poisson(mean).astype(float), steps=2, omits_zeros=True)
    found = case.forecast()
    totals = case.beside_truth(found).groupby("start")[["prediction", "mean"]].sum()
    assert (totals["prediction"] / totals["mean"]).to_numpy() == pytest.approx([1, 1], abs=0.15)
    assert "same season" in found.attrs["expected"]["reason"]


def test_a_trend_carries_on_damped_whatever_the_size():
    rng = np.random.default_rng(0)
    mean = np.array([[1e-3], [1], [1e6]]) * (100 + 4 * np.arange(48))
    case = monthly(mean, mean * rng.normal(1, 0.005, mean.shape), steps=12)
    rows = case.beside_truth(case.forecast())
    assert (rows["prediction"] / rows["mean"]).between(0.96, 1.02).all()


def test_intervals_hold_at_each_step_and_size_and_widen_with_distance():
    rng = np.random.default_rng(0)
    walks = np.exp(rng.normal(4, 2.5, (400, 1))) * demand.wander(rng, 400, 30, 0.05)
    case = monthly(walks, steps=4)
    rows = case.beside_truth(case.forecast())
    holds = rows["units"].between(rows["low"], rows["high"])
    for parts in (rows["start"], pd.qcut(rows["mean"], 3, labels=False)):
        assert holds.groupby(parts).mean().between(0.84, 0.96).all()
    widths = ((rows["high"] - rows["low"]) / rows["prediction"]).groupby(rows["start"]).median().to_numpy()
    assert (np.diff(widths) > 0).all() and widths[3] / widths[0] == pytest.approx(2, rel=0.25)


def test_rows_that_have_ended_do_not_make_up_for_the_misses_of_those_that_sell():
    rng = np.random.default_rng(0)
    mean = rng.uniform(30, 90, (900, 1)) * (np.arange(27) < np.where(np.arange(900) < 600, 6, 99)[:, None])
    case = monthly(mean, rng.poisson(mean).astype(float), omits_zeros=True)
    rows = case.beside_truth(case.forecast()).query("mean > 0")
    assert 0.86 <= rows["units"].between(rows["low"], rows["high"]).mean() <= 0.94


def test_short_and_new_rows_borrow_from_their_parent_and_ended_ones_fade():
    rng = np.random.default_rng(0)
    family = np.arange(43) % 2
    season = 1 + 0.6 * np.where(family[:, None], 1, -1) * np.sin(2 * np.pi * np.arange(39) / 12)
    mean = np.where(family, 500, 20)[:, None] * season
    units = rng.poisson(mean).astype(float)
    units[40, 26:], units[41, :34], units[42, :] = np.nan, np.nan, np.nan  # ended, short and new
    case = monthly(mean, units)
    tables = case.tables | {
        "product": demand.products(43).assign(family_id=family + 1),
        "family": pd.DataFrame({"family_id": [1, 2], "name": ["tea", "jam"]}),
    }
    found = relpipe.forecast(tables, "product", events="sales", **case.question)
    ended, short, new = found["prediction"].to_numpy().reshape(43, 3)[40:]
    assert ended.max() < 2
    assert short == pytest.approx(mean[41, -3:], rel=0.15)
    assert new == pytest.approx(mean[42, -3:], rel=0.3)


def test_one_mistyped_value_does_not_lift_a_level():
    rng = np.random.default_rng(0)
    mean = np.full((8, 33), 20.0)
    units = rng.poisson(mean).astype(float)
    units[0, 28] = 20_000
    assert monthly(mean, units).forecast()["prediction"].max() < 30


def test_a_total_of_today_in_each_row_of_a_flat_table_is_left_out():
    tables = store(size=300)
    invoices = tables["invoice"][["customer_id", "placed"]]
    flat = invoices.assign(f1=invoices.groupby("customer_id")["placed"].transform("size"))
    found = relpipe.forecast({"invoice": flat}, "invoice.customer_id", outcome="count(*) = 0", within="30d")
    assert any(warning.startswith('"invoice.f1" holds today\'s state') for warning in found.attrs["warnings"])


def test_classes_follow_their_season():
    rng = np.random.default_rng(0)
    is_summer = np.isin(np.arange(42) % 12, [4, 5, 6]) == (np.arange(30)[:, None] < 15)
    case = monthly(rng.poisson(np.where(is_summer, 30, 8)).astype(float), steps=6)
    rows = case.beside_truth(case.forecast(outcome="sum(units) > 17"))
    assert (rows["prediction"] == (rows["units"] > 17)).mean() >= 0.95


def test_reasons_say_what_moves_a_row_from_its_level():
    case = demand.airline(np.random.default_rng(0))
    for row in case.forecast(explain=True).itertuples():
        side, level, because = re.match(r"(\w+) its level of ([\d,.]+):? ?(.*)", row.reasons).groups()
        assert side == "near" or (side == "above") == (row.prediction > float(level.replace(",", "")) - 0.5)
        if row.start.month in (3, 9):
            assert because.startswith("the season adds" if row.start.month == 3 else "the season takes off")


def test_the_rule_of_thumb_is_scored_on_the_same_rows_and_wins_where_it_is_better(caplog):
    case = demand.rents(np.random.default_rng(0))
    with caplog.at_level(logging.INFO, "relpipe"):
        found = case.forecast(metric="mae", steps=None, explain=True)
    by_month = case.tables["sales"].pivot(index="date", columns="product", values="units")
    expected = found.attrs["expected"]
    assert found.attrs["method"] == "naive" and set(found["reasons"].str.partition(": ")[2]) == {
        "it repeats the last month"
    }
    assert list(found["prediction"]) == list(by_month.iloc[-1])
    assert expected["naive"] == {"name": "the last month", "score": pytest.approx(expected["estimate"])}
    errors = by_month.diff().abs().mean(axis=1)
    assert errors.iloc[-9:].mean() == pytest.approx(expected["estimate"], rel=0.35)
    assert re.search(r"Expect .* for the last month\. Checked", "\n".join(caplog.messages))


def test_no_rule_is_named_where_none_beats_the_constant():
    rng = np.random.default_rng(0)
    assert monthly(rng.normal(50, 5, (40, 20))).forecast().attrs["expected"]["naive"] is None


@pytest.mark.parametrize(("outcome", "metric"), [("sum(units)", "mae"), ("max((units % 47)::int::varchar)", None)])
def test_a_rule_that_wins_is_exported(outcome, metric, tmp_path):
    sales = demand.rents(np.random.default_rng(0), 30).tables["sales"]
    tables = {"sales": sales, "product": demand.products(30)}
    question = {"events": "sales", "outcome": outcome, "within": "1mo", "metric": metric}
    model = relpipe.fit(tables, "product", sql=tmp_path / "query.sql", **question)
    assert model.chosen == "naive"
    with duckdb.connect() as connection:
        for name, rows in tables.items():
            connection.register(name, rows)
        found = connection.sql((tmp_path / "query.sql").read_text()).df().sort_values("product", ignore_index=True)
    expected = relpipe.predict(tables, model)
    assert list(found["prediction"]) == list(expected["prediction"])
    assert found.iloc[:, 3:].to_numpy(float) == pytest.approx(expected.iloc[:, 3:].to_numpy(float), rel=1e-4)


def test_an_export_warns_that_it_does_without_seasons(tmp_path):
    case = demand.accounts(np.random.default_rng(0), count=10)
    tables = case.tables | {"product": demand.products(10)}
    model = relpipe.fit(
        tables, "product", events="sales", outcome="sum(units)", within="1mo", sql=tmp_path / "query.sql"
    )
    assert any("cannot export the seasons" in warning for warning in model.warnings)
