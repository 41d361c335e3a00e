"""Blanks that mean "not yet": a duration, a date, and an outcome over that date."""

import logging

import deliveries
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import relpipe
from relpipe._core.evidence.survival_curve import SurvivalCurve
from relpipe._questions.open_rows.censoring import UNITS, find_censoring

LAST_DAY = deliveries.FIRST_DAY + pd.Timedelta(days=deliveries.SPAN - 1)
LATE = "delivered > promised"


@pytest.fixture(scope="module")
def case():
    return deliveries.orders(3, count=1500, open_share=0.2)


def test_the_survival_curve_equals_that_of_scipy():
    rng = np.random.default_rng(0)
    times, is_open = rng.exponential(size=200), rng.random(200) < 0.4
    expected = stats.ecdf(stats.CensoredData.right_censored(times, is_open)).sf
    places = np.linspace(0.01, 3, 40)
    assert SurvivalCurve.of(times, is_open).reaching(places) == pytest.approx(expected.evaluate(places))


@pytest.mark.parametrize("unit", UNITS)
def test_the_unit_of_a_duration_is_found_from_its_values(unit):
    rng = np.random.default_rng(0)
    starts, days = rng.random(1500) * 900, rng.lognormal(4, 0.7, 1500)
    values = np.where(starts + days > 900, np.nan, days / UNITS[unit])
    values[starts.argmin()] *= 1000  # a slip
    found = find_censoring(starts, values, "x")
    assert found.unit == unit and found.end == pytest.approx(900, abs=2)


@pytest.mark.parametrize("fall", [0, 1, 2])
@pytest.mark.parametrize("blanks", ["latest", "random", "more often lately"])
def test_prices_are_no_durations_even_if_they_fall(fall, blanks):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        starts = rng.integers(0, 700, 600).astype(float)
        prices = 30 * 1.6**seed * rng.lognormal(-fall * starts / 700, 0.4)
        chances = {"latest": starts > 500, "random": 0.25, "more often lately": (starts / 700) ** 3}[blanks]
        assert find_censoring(starts, np.where(rng.random(600) < chances, np.nan, prices), "price") is None


@pytest.mark.parametrize("shape", ["lognormal", "exponential", "two humps"])
def test_open_rows_are_predicted_nearly_as_well_as_the_truth_allows(shape):
    case = deliveries.orders(1, count=4000, shape=shape, open_share=0.25)
    found = relpipe.regress(case.source("lead_days"), "order.lead_days", metric="mae")
    truth = case.days[case.is_open]
    error = np.abs(found["prediction"] - truth).mean()
    assert (found["low"] > case.waited[case.is_open]).all()
    assert 0.85 <= np.mean((found["low"] <= truth) & (truth <= found["high"])) <= 0.95
    assert error <= 1.15 * np.abs(case.medians[case.is_open] - truth).mean()
    assert found.attrs["expected"]["low"] <= error <= found.attrs["expected"]["high"]


def test_a_date_is_its_start_plus_the_duration_on_either_backend(case, engine):
    days = relpipe.regress(case.source("lead_days"), "order.lead_days", metric="mae", method="ic")
    source = case.source("delivered")
    source["order"] = source["order"].assign(**{it: source["order"][it].dt.date for it in ("placed", "delivered")})
    for options in ({}, {"max_collect": 1000, "engine": engine}):
        dates = relpipe.regress(source, "order.delivered", metric="mae", method="ic", **options)
        assert dates["low"].min() > LAST_DAY
        for column in ("prediction", "low", "high"):
            taken = (dates[column] - case.table["placed"][case.is_open].to_numpy()).dt.days
            assert taken.tolist() == days[column].tolist()


def test_an_order_past_its_promised_date_is_late_for_certain(case):
    found = relpipe.classify(case.source("delivered", "promised"), "order", outcome=LATE, metric="log-loss")
    promised = case.table["promised"][case.is_open]
    is_late = case.days[case.is_open] > (promised - case.table["placed"][case.is_open]).dt.days.to_numpy()
    is_overdue = (promised <= LAST_DAY).to_numpy()
    assert is_overdue.sum() > 50 and (found["p_true"][is_overdue] == 1).all()
    assert found["p_true"][~is_overdue].max() < 1
    assert found["p_true"][~is_overdue].mean() == pytest.approx(is_late[~is_overdue].mean(), abs=0.08)


@pytest.mark.parametrize(
    ("outcome", "of_days"),
    [
        ("date_diff('day', promised, delivered)", lambda late: late),
        (
            "case when delivered is not null then greatest(date_diff('day', promised, delivered), 0) end",
            lambda late: late.clip(0),
        ),
    ],
)
def test_a_number_over_the_date_follows_from_the_date(case, outcome, of_days):
    source = case.source("delivered", "promised")
    dates = relpipe.regress(source, "order.delivered", metric="mae", method="ic")
    found = relpipe.regress(source, "order", outcome=outcome, metric="mae", method="ic")
    late = (dates["prediction"] - case.table["promised"][case.is_open].to_numpy()).dt.days.to_numpy()
    assert found["prediction"].to_numpy() == pytest.approx(of_days(late), abs=1)


def test_what_is_set_while_a_row_waits_changes_nothing(case):
    table = case.table
    shipped = table["placed"] + pd.to_timedelta(np.floor(case.days / 3), "D")
    whole = case.source("delivered", "status", "lead_days")["order"].assign(
        shipped=shipped.where(shipped <= LAST_DAY), stars=np.where(case.is_open, np.nan, 1 + case.days % 5)
    )
    found, clean = (relpipe.regress(it, "order.delivered") for it in ({"order": whole}, case.source("delivered")))
    pd.testing.assert_frame_equal(found, clean)


@pytest.mark.parametrize("open_share", [0.05, 0.45])
def test_what_grows_while_a_row_waits_changes_nothing(open_share):
    case = deliveries.orders(5, count=3000, open_share=open_share)
    random = np.random.default_rng(0)
    so_far = np.minimum(case.days, case.waited) / np.median(case.days)
    growing = {
        "replies": random.poisson(1 + 4 * np.sqrt(so_far)),
        "cost": (so_far * random.lognormal(4, 0.4, len(so_far))).round(2),
        "balance": np.where(case.is_open, random.lognormal(4, 1, len(so_far)), 0),
        "reminder": np.where(so_far > 1, "sent", "none"),
    }
    clean = case.source("lead_days")
    found = relpipe.regress({"order": clean["order"].assign(**growing)}, "order.lead_days", method="ic")
    pd.testing.assert_frame_equal(found, relpipe.regress(clean, "order.lead_days", method="ic"))


def test_a_column_that_drifts_over_time_is_still_learned_from(case, caplog):
    table = case.source("lead_days")["order"]
    table = table.assign(weight=table["weight"] * np.exp(-(table["placed"] - deliveries.FIRST_DAY).dt.days / 500))
    with caplog.at_level(logging.INFO, "relpipe"):
        relpipe.regress({"order": table}, "order.lead_days", method="ic")
    assert any('means "not yet"' in it for it in caplog.messages)
    assert not any("Not learned from" in it for it in caplog.messages)


def test_a_date_plus_a_whole_number_counts_days(case):
    table = case.source("delivered", "promised")["order"]
    table = table.assign(terms=(table["promised"] - table["placed"]).dt.days, placed=table["placed"].dt.date)
    source = {"order": table.drop(columns="promised")}
    found, spelled_out = (
        relpipe.classify(source, "order", outcome=f"delivered > placed + {days}", method="ic")
        for days in ("terms", "to_days(cast(terms as integer))")
    )
    pd.testing.assert_frame_equal(found, spelled_out)


def test_later_events_of_a_row_do_not_tell_how_long_it_took(case):
    rows = np.repeat(np.arange(len(case.days)), np.minimum(case.days, case.waited).astype(int) // 20)
    weeks = 20 * (1 + pd.Series(rows).groupby(rows).cumcount().to_numpy())
    scan = pd.DataFrame(
        {"order_id": rows + 1, "scanned": case.table["placed"].to_numpy()[rows] + pd.to_timedelta(weeks, "D")}
    )
    found = relpipe.regress(case.source("lead_days") | {"scan": scan}, "order.lead_days")
    truth = case.days[case.is_open]
    assert np.mean((found["low"] <= truth) & (truth <= found["high"])) >= 0.85


def test_rows_that_may_never_end_are_named_and_do_not_lengthen_the_others(case):
    endless = deliveries.orders(2, open_share=0.05, never=0.15)
    found = relpipe.regress(endless.source("lead_days"), "order.lead_days", metric="mae")
    [warning] = found.attrs["warnings"]
    assert "may never end" in warning and 12 <= int(warning.split()[1].rstrip("%")) <= 18
    truth, ends = endless.days[endless.is_open], np.isfinite(endless.days[endless.is_open])
    best = np.abs(endless.medians[endless.is_open] - truth)[ends].mean()
    assert np.abs(found["prediction"] - truth)[ends].mean() <= 1.25 * best
    assert not relpipe.regress(case.source("lead_days"), "order.lead_days").attrs["warnings"]


def test_a_saved_model_counts_the_wait_up_to_the_end_of_later_data(case, tmp_path):
    source = case.source("delivered", "promised")
    relpipe.fit(source, "order.delivered", output=tmp_path / "model")
    pd.testing.assert_frame_equal(
        relpipe.predict(source, tmp_path / "model"), relpipe.regress(source, "order.delivered")
    )

    today = LAST_DAY + pd.Timedelta(days=60)
    still_open = source["order"][case.is_open]
    newest = still_open.tail(60).assign(order_id=range(9000, 9060), placed=pd.date_range(end=today, periods=60))
    pd.concat([still_open, newest]).to_csv(tmp_path / "order.csv", index=False)
    found = relpipe.predict(tmp_path / "order.csv", tmp_path / "model")
    assert len(found) == len(still_open) + 60 and found["low"].min() > today


def test_a_saved_outcome_predicts_a_file_of_open_rows(case, tmp_path):
    source = case.source("delivered", "promised")
    relpipe.fit(source, "order", outcome=LATE, output=tmp_path / "model")
    source["order"][case.is_open].to_csv(tmp_path / "order.csv", index=False)
    found = relpipe.predict(tmp_path / "order.csv", tmp_path / "model")
    assert found["p_true"].to_numpy() == pytest.approx(relpipe.classify(source, "order", outcome=LATE)["p_true"])


def test_evaluate_and_the_report_replay_the_same_dates(case):
    source = case.source("lead_days")
    evaluation = relpipe.evaluate(source, "order.lead_days")
    scores = {result.method: result for result in evaluation.results}
    assert list(scores) == ["majority", "ic", "auto"] and scores["auto"].rmse < scores["majority"].rmse
    assert 0.85 <= scores["auto"].coverage <= 0.95
    report = relpipe.report(source, "order.lead_days")
    assert report.expected.estimate == pytest.approx(scores["auto"].rmse, rel=0.1)
    assert "replaying 3 earlier dates" in report.html


def test_reasons_name_the_wait_and_what_makes_a_row_slow(case):
    found = relpipe.regress(case.source("lead_days"), "order.lead_days", explain=True)
    waited = case.waited[case.is_open]
    said = found["reasons"].str.extract(r"open for ([\d,]+) days?")[0].str.replace(",", "").astype(float)
    assert said.count() > 50 and (said.dropna() == waited[said.notna()]).all()
    is_new_and_slow = (waited < 40) & (case.table["vendor"][case.is_open] == "f").to_numpy()
    assert found["reasons"][is_new_and_slow].str.contains("vendor").mean() > 0.8


@pytest.mark.parametrize("options", [{"method": "drn"}, {"features": 2}])
def test_options_that_cannot_learn_from_open_rows_get_a_warning(case, options):
    found = relpipe.regress(case.source("lead_days"), "order.lead_days", **options)
    assert any('means "not yet", which cannot be modeled' in warning for warning in found.attrs["warnings"])


def test_random_folds_turn_it_off(case, caplog):
    with caplog.at_level(logging.INFO, "relpipe"):
        found = relpipe.regress(case.source("lead_days"), "order.lead_days", split="kfold")
    assert found.attrs["method"] != "survival" and not any("not yet" in message for message in caplog.messages)
