"""What is known ahead is used, and nothing else from a forecast's date on."""

import logging

import demand
import numpy as np
import pandas as pd
import pytest

import relpipe

PRODUCTS, WEEKS, STEPS = 25, 45, 2
DATES = pd.date_range("2024-01-01", periods=WEEKS + STEPS, freq="7D")


def promoted_sales(share=0.2, *, all_at_once=False):
    """Sales that triple in some weeks, and a table with a row for each product and week that says which."""
    rng = np.random.default_rng(0)
    is_on = np.broadcast_to(
        rng.random((1 if all_at_once else PRODUCTS, len(DATES))) < share, (PRODUCTS, len(DATES))
    ).copy()
    if all_at_once:
        is_on[:, -2:] = [False, True]
    mean = rng.uniform(80, 160, (PRODUCTS, 1)) * np.where(is_on, 3, 1)
    case = demand.cut(
        demand.products(PRODUCTS), DATES, mean, (mean * rng.normal(1, 0.05, mean.shape)).round(), "1w", STEPS
    )
    names = np.repeat(demand.products(PRODUCTS)["product"].to_numpy(), len(DATES))
    return case, pd.DataFrame({"product": names, "day": np.tile(DATES, PRODUCTS), "is_on": is_on.ravel()})


def days(count):
    return pd.to_timedelta(count, unit="D")


def entered(weeks):
    starts = weeks[weeks["is_on"]]
    return pd.DataFrame(
        {"product": starts["product"], "f1": starts["day"] - days(20 + starts.index % 30), "f2": starts["day"]}
    )


def ranges(weeks):
    starts = weeks[weeks["is_on"]]
    return pd.DataFrame({"product": starts["product"], "f1": starts["day"], "f2": starts["day"] + days(6), "f3": 0.5})


def grid(weeks):
    return pd.DataFrame({"product": weeks["product"], "f1": weeks["day"], "f2": np.where(weeks["is_on"], 4.5, 7.25)})


def listed(weeks):
    return weeks[weeks["is_on"]].drop(columns="is_on")


def largest_error(case, **options):
    found = case.forecast(**options)
    rows = case.beside_truth(found)
    assert len(rows) == PRODUCTS * STEPS and found.attrs["warnings"] == []
    return (rows["prediction"] / rows["mean"] - 1).abs().max()


@pytest.mark.parametrize("shape", [entered, ranges, grid, listed])
def test_plans_are_found_by_their_values_and_used(shape, caplog):
    case, weeks = promoted_sales()
    case.tables["t2"] = shape(weeks)
    with caplog.at_level(logging.INFO, "relpipe"):
        assert largest_error(case) < 0.12
    assert 'Taken as a plan that is known ahead: "t2"' in "\n".join(caplog.messages)


@pytest.mark.parametrize("shape", [ranges, grid])
def test_plans_give_the_same_features_on_each_engine(shape, engine):
    case, weeks = promoted_sales()
    case.tables["t2"] = shape(weeks)
    select = 'select product, start, "effect of the plans" as effect from universal where label is null'
    found = relpipe.query(case.tables, select, target=case.target, engine=engine, **case.question)
    rows = found.merge(weeks, left_on=["product", "start"], right_on=["product", "day"])
    assert len(rows) == PRODUCTS * STEPS and list(rows["effect"] > 0) == list(rows["is_on"])


def test_a_calendar_without_any_key_is_for_all_rows(tmp_path):
    case, weeks = promoted_sales(all_at_once=True)
    daily = pd.DataFrame({"f1": pd.date_range(DATES[0], DATES[-1] + days(6))})
    case.tables["t2"] = daily.assign(
        f2=np.where(daily["f1"].isin(weeks["day"][weeks["is_on"]] + days(3)), "fair", None)
    )
    assert largest_error(case) < 0.12

    model = relpipe.fit(case.tables, case.target, output=tmp_path / "model", **case.question)
    pd.testing.assert_frame_equal(relpipe.predict(case.tables, tmp_path / "model", strict=True), case.forecast())
    run_out = case.tables | {"t2": case.tables["t2"].iloc[:-14]}
    with pytest.raises(relpipe.QualityError, match='plans in "t2" reached 14 days ahead'):
        relpipe.predict(run_out, model, strict=True)


def test_rows_that_await_their_outcome_are_plans():
    case, weeks = promoted_sales()
    rows = grid(weeks).rename(columns={"f1": "date"}).merge(case.tables["sales"], how="left")
    case.tables["sales"] = rows.assign(visitors=rows["units"] * 2)
    assert largest_error(case) < 0.12


def features_of(case, **options):
    return relpipe.query(case.tables, "from universal order by row", target=case.target, **case.question | options)


@pytest.mark.parametrize("ahead", [np.nan, 0])
def test_a_column_that_is_filled_in_afterwards_is_no_plan(ahead):
    case, weeks = promoted_sales()
    sold = weeks.rename(columns={"day": "date"}).merge(case.tables["sales"], how="left")["units"]
    case.tables["t2"] = grid(weeks).assign(f3=sold.fillna(ahead))
    assert [name for name in features_of(case) if "planned" in name] == ["avg(t2.f2, planned)"]


def test_a_cutoff_sees_only_the_plans_that_were_entered_before_it():
    case, weeks = promoted_sales()
    plans = entered(weeks)
    plans["f1"] = plans["f2"] - days(1 + plans.index % 20)
    case.tables["t2"] = plans[plans["f1"] < DATES[WEEKS]]
    found = features_of(case)
    by_hand = [
        ((plans["product"] == row.product) & (plans["f2"] == row.start) & (plans["f1"] < row.as_of)).sum()
        for row in found.itertuples()
    ]
    assert list(found["count(t2, planned)"]) == by_hand and 0 < sum(by_hand) < len(found) / 5


def test_a_cutoff_sees_only_as_far_ahead_as_today_does():
    case, weeks = promoted_sales()
    case.tables["t2"] = grid(weeks[weeks["day"] < DATES[-1]])
    found = features_of(case)
    assert list(found["avg(t2.f2, planned)"].isna()) == list(found["step"] == 2)


def test_other_events_that_run_past_the_end_change_nothing_until_they_are_declared(tmp_path, caplog):
    case, weeks = promoted_sales()
    visits = listed(weeks).assign(day=lambda rows: rows["day"] + pd.to_timedelta(rows.index * 37 % 160, unit="h"))
    at = DATES[WEEKS]
    case.tables["visit"] = visits[visits["day"] < at]
    expected = case.forecast(at=at)
    case.tables["visit"] = visits
    with caplog.at_level(logging.INFO, "relpipe"):
        pd.testing.assert_frame_equal(case.forecast(at=at), expected)
    assert '"visit" runs past the last event' in "\n".join(caplog.messages)

    (tmp_path / "relpipe.toml").write_text('version = 1\n[tables.visit]\nplanned = ["day"]\n')
    assert largest_error(case, schema=tmp_path / "relpipe.toml") < 0.12


def test_a_backtest_uses_a_table_that_ends_with_the_events_only_if_it_is_declared(tmp_path):
    case, weeks = promoted_sales()
    case.tables = {"sales": pd.concat([case.tables["sales"], case.future.drop(columns="mean")]), "price": grid(weeks)}
    assert not any("planned" in name for name in features_of(case, at=DATES[WEEKS]))
    (tmp_path / "relpipe.toml").write_text('version = 1\n[tables.price]\nplanned = ["f1"]\n')
    assert largest_error(case, at=DATES[WEEKS], schema=tmp_path / "relpipe.toml") < 0.12

    (tmp_path / "relpipe.toml").write_text('version = 1\n[tables.price]\nplanned = ["f2"]\n')
    with pytest.raises(relpipe.DataError, match="planned must name dates"):
        case.forecast(schema=tmp_path / "relpipe.toml")


def test_a_table_with_one_plan_for_each_row_is_used(caplog):
    case, weeks = promoted_sales()
    case.tables["t2"] = entered(weeks).groupby("product").tail(2).groupby("product").sample(1, random_state=0)
    case.tables["product"] = demand.products(PRODUCTS + 5)
    with caplog.at_level(logging.INFO, "relpipe"):
        found = relpipe.query(case.tables, "from universal", target="product", events="sales", **case.question)
    assert found["count(t2, planned)"].max() == 1
    assert "Blank until" not in "\n".join(caplog.messages)


def test_a_date_that_is_put_off_whenever_it_passes_is_no_plan():
    rng = np.random.default_rng(0)
    case, _ = promoted_sales()
    names = np.tile(demand.products(PRODUCTS)["product"], 8)
    has_left = rng.random(len(names)) < 0.4
    following = DATES[WEEKS] + days(
        np.where(has_left, -rng.integers(1, 200, len(names)), rng.integers(0, 30, len(names)))
    )
    case.tables["t2"] = pd.DataFrame(
        {"product": names, "f1": DATES[0] + days(rng.integers(0, 100, len(names))), "f2": following}
    )
    case.tables["t2"].loc[::9, "f1"] = following[::9] - days(30)
    assert not any("planned" in name for name in features_of(case))


def test_rows_that_are_planned_to_begin_are_forecast_from_then_on(tmp_path, caplog):
    rng = np.random.default_rng(0)
    first = np.r_[rng.integers(0, WEEKS - 1, 117), WEEKS, WEEKS + 1, WEEKS + 1]
    mean = np.where(np.arange(len(DATES)) >= first[:, None], rng.uniform(45, 55, (120, 1)), np.nan)
    case = demand.cut(demand.products(120), DATES, mean, rng.normal(mean, 2).round(), "1w", STEPS)
    tables = case.tables | {"product": demand.products(120).assign(launch=DATES[first])}
    with caplog.at_level(logging.INFO, "relpipe"):
        assert len(relpipe.forecast(tables, "product", events="sales", **case.question)) == 117 * STEPS
    assert '3 rows of "product" whose "launch" is still to come' in "\n".join(caplog.messages)

    (tmp_path / "relpipe.toml").write_text('version = 1\n[tables.product]\nplanned = ["launch"]\n')
    relpipe.fit(
        tables, "product", events="sales", schema=tmp_path / "relpipe.toml", output=tmp_path / "model", **case.question
    )
    found = relpipe.predict(tables, tmp_path / "model")
    assert found["prediction"].to_numpy()[-6:] == pytest.approx([50, 50, 0, 50, 0, 50], abs=8)
