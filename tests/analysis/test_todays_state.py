"""What an application overwrites is left out, whatever it is called. What never changes is kept."""

import re

import numpy as np
import pandas as pd
import pytest

import clusters
import relpipe
from applications import Application, Renamed, churn_labels, dates, numbered, recorded_late
from helpers import save

CHURN = {"events": "order", "outcome": "count(*) = 0", "within": "30d", "active": "90d"}
FEATURES = "select distinct feature from features"


@pytest.fixture(scope="module")
def app():
    return Application(1, customers=1500)


def left_out(caplog):
    """Return the columns and tables that the warnings name as today's state."""
    return set(re.findall(r'"([^"]+)" holds today\'s state', "\n".join(caplog.messages)))


def feature_names(source, target="customer", **options):
    return " ".join(relpipe.query(source, FEATURES, target=target, **options).feature)


def accuracy(app, forecast):
    """Return the accuracy to expect, by each customer's true chance."""
    chance = app.chance_of_churn[forecast.id].to_numpy()
    return np.where(forecast.p_true > 0.5, chance, 1 - chance).mean()


def test_nothing_of_clean_tables_is_left_out_or_cautioned_of(app, caplog):
    with caplog.at_level("INFO", "relpipe"):
        names = feature_names(app.clean(visits=True), **CHURN)
    assert "today" not in " ".join(caplog.messages)
    assert "plan" in names and "size" in names and "visit" in names


@pytest.mark.parametrize(
    "kinds",
    [
        ["order_count", "tier", "last_order", "days_to_next", "by_quarter", "voucher"],
        pytest.param(["spend", "segment", "idle_days", "is_latest", "latest"], marks=pytest.mark.slow),
        pytest.param(["mean_basket", "score", "last_seen", "touched", "by_month"], marks=pytest.mark.slow),
        pytest.param(["points", "recent_spend", "is_dormant", "has_left", "customers_orders"], marks=pytest.mark.slow),
    ],
    ids="-".join,
)
def test_state_is_found_under_names_that_mean_nothing(kinds, app, tmp_path, caplog):
    renamed = Renamed.of(app.live(kinds), np.random.default_rng(0))
    names = renamed.names
    features = feature_names(renamed.save(tmp_path / "shop"), names["customer"], **CHURN | {"events": names["order"]})
    for kind in kinds:
        name = names.get(kind) or names.get(("customer", kind)) or names["order", kind]
        assert name not in features, kind
        assert any(name in named for named in left_out(caplog)), kind
    assert names["customer", "plan"] in features and names["customer", "size"] in features


@pytest.mark.slow
def test_a_live_database_is_forecast_as_well_as_its_clean_tables_and_as_well_as_stated(app):
    live = relpipe.forecast(app.live(["spend", "last_order", "days_to_next", "by_quarter"]), "customer", **CHURN)
    clean = relpipe.forecast(app.clean(), "customer", **CHURN)
    assert accuracy(app, live) > accuracy(app, clean) - 0.01
    assert live.attrs["expected"]["low"] < accuracy(app, live) < live.attrs["expected"]["high"]


def test_a_backtest_is_judged_at_the_end_of_the_data(app, caplog):
    features = feature_names(app.live(["spend", "idle_days"]), at=dates(app.today - 120), **CHURN)
    assert left_out(caplog) == {"customer.spend", "customer.idle_days"}
    assert "spend" not in features and "plan" in features


@pytest.mark.slow
@pytest.mark.parametrize("days_before_the_end", [0, 120])
def test_state_is_found_under_time(days_before_the_end, app, caplog):
    task = churn_labels(app)
    task = task[task.date <= dates(app.today - days_before_the_end)]
    task = task.assign(label=task.label.mask(task.date == task.date.max()))
    features = feature_names(app.live(["order_count", "last_order"]) | {"task": task}, "task.label", time="date")
    assert left_out(caplog) == {"customer.order_count", "customer.last_order"}
    assert "order_count" not in features and "plan" in features


def test_children_without_a_time_that_follow_their_row_are_left_out(caplog):
    """Reminders are sent once an invoice is overdue, so the newest invoices have none. Its lines come with it."""
    random = np.random.default_rng(0)
    day = np.sort(random.integers(0, 400, 4000))
    lines = random.integers(1, 6, len(day))
    is_late = random.random(len(day)) < lines / 8
    is_known = day < 370
    invoice = numbered({"issued": dates(day), "paid": np.where(is_known, np.where(is_late, "late", "soon"), None)})
    reminders = is_late * is_known * random.integers(1, 4, len(day))
    tables = {
        "invoice": invoice,
        "line": numbered({"invoice_id": invoice.id.repeat(lines), "units": random.integers(1, 9, lines.sum())}),
        "reminder": numbered({"invoice_id": invoice.id.repeat(reminders)}),
    }
    features = feature_names(tables, "invoice.paid", time="issued")
    assert left_out(caplog) == {"reminder"}
    assert "reminder" not in features and "count(line)" in features


def appointments(outcome_of):
    """Patients who each have a habit, and their appointments, of which those of the last month have no outcome yet."""
    random = np.random.default_rng(0)
    patient = numbered({"distance": random.gamma(2, 5, 1500).round(1)})
    who = random.integers(len(patient), size=8000)
    day = np.sort(random.integers(0, 430, len(who)))
    habit = random.normal(size=len(patient)) + patient.distance.to_numpy() / 5
    outcome = pd.Series(outcome_of(habit[who] + random.normal(size=len(who)))).mask(day >= 400)
    return patient, numbered({"patient_id": who + 1, "date": dates(day), "outcome": outcome})


@pytest.mark.parametrize("has_rows_to_predict", [True, False])
@pytest.mark.parametrize(
    ("outcome_of", "summaries"),
    [
        (lambda risk: (risk > 3).astype(float), {"f1": "sum", "f2": lambda outcomes: int(outcomes.mean() > 0.3)}),
        (lambda risk: (10 * risk).round(1), {"f1": "max", "f2": lambda outcomes: outcomes.dropna().tail(3).mean()}),
    ],
    ids=["classes", "numbers"],
)
def test_a_parents_summary_of_the_labels_is_left_out(outcome_of, summaries, has_rows_to_predict, caplog):
    patient, appointment = appointments(outcome_of)
    patient = patient.join(appointment.groupby("patient_id").outcome.agg(**summaries), on="id")
    tables = {"patient": patient, "appointment": appointment if has_rows_to_predict else appointment.dropna()}
    assert "patient.distance" in feature_names(tables, "appointment.outcome", time="date")
    assert left_out(caplog) == {"patient.f1", "patient.f2"}


def test_a_total_of_quantity_times_price_is_found_though_no_feature_equals_it(app, caplog):
    random = np.random.default_rng(0)
    orders = app.clean()["order"].drop(columns="amount")
    customers = orders.customer_id.to_numpy() - 1
    units = np.ceil(random.lognormal(1, 0.8, len(app.customer))[customers] * random.gamma(9, 1 / 9, len(orders)))
    price = (random.lognormal(2, 0.6, len(app.customer))[customers] * random.gamma(9, 1 / 9, len(orders))).round(2)
    total = pd.Series(units * price).groupby(customers + 1).sum().round(2).rename("f1")
    tables = app.clean() | {
        "order": orders.assign(units=units, price=price),
        "customer": app.customer.join(total, "id"),
    }
    assert "customer.size" in feature_names(tables, **CHURN)
    assert left_out(caplog) == {"customer.f1"}


def test_a_parents_status_is_left_out_unless_it_is_listed_as_fixed(app, tmp_path, caplog):
    source = save(tmp_path, app.live(["has_left"]))
    (source / "relpipe.toml").write_text('version = 1\n[tables.customer.columns]\nhas_left = "category"\n')
    assert "has_left" not in feature_names(source, **CHURN)
    caplog.clear()
    (source / "relpipe.toml").write_text('version = 1\n[tables.customer]\nfixed = ["has_left"]\n')
    assert "has_left" in feature_names(source, **CHURN)
    assert left_out(caplog) == set()


def test_a_fixed_column_must_exist(app, tmp_path):
    source = save(tmp_path, app.clean())
    (source / "relpipe.toml").write_text('version = 1\n[tables.customer]\nfixed = ["plam"]\n')
    with pytest.raises(relpipe.DataError, match="plam"):
        feature_names(source, **CHURN)


@pytest.mark.slow
def test_predictions_that_are_unlike_the_backtests_get_no_score_and_none_is_accepted(app, tmp_path):
    source = save(tmp_path / "shop", app.live(["days_to_next"]))
    (source / "relpipe.toml").write_text('version = 1\n[tables.order]\nfixed = ["days_to_next"]\n')
    forecast = relpipe.forecast(source, "customer", precision=0.95, **CHURN)
    assert forecast.p_true.mean() > 0.9 > 0.5 > app.chance_of_churn[forecast.id].mean()
    assert forecast.attrs["expected"] is None and not forecast.accepted.any()
    assert any(warning.startswith("No score is stated") for warning in forecast.attrs["warnings"])

    relpipe.fit(source, "customer", precision=0.95, output=tmp_path / "model", **CHURN)
    assert not relpipe.predict(source, tmp_path / "model").accepted.any()
    relpipe.report(source, "customer", output=tmp_path / "report.html", **CHURN)
    assert "No score is stated" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_strong_season_is_no_reason_to_withhold_the_score():
    app = Application(2, customers=1000, today=800, season=0.7)
    forecast = relpipe.forecast(app.clean(), "customer", **CHURN)
    assert forecast.attrs["warnings"] == []
    assert forecast.attrs["expected"]["low"] < accuracy(app, forecast) < forecast.attrs["expected"]["high"]


@pytest.mark.slow
def test_a_saved_model_needs_none_of_what_was_left_out(app, tmp_path):
    live = app.live(["spend", "last_order", "by_quarter"])
    relpipe.fit(live, "customer", method="ic", output=tmp_path / "model", **CHURN)
    of_live, of_clean = (relpipe.predict(tables, tmp_path / "model") for tables in (live, app.clean()))
    pd.testing.assert_frame_equal(of_live, of_clean)


@clusters.on_spark
def test_spark_leaves_out_the_same_and_gives_the_same_history_of_late_rows_and_an_outage(spark, tmp_path, caplog):
    app = Application(1, customers=500)
    tables = app.live(["idle_days", "touched"])
    orders = recorded_late(app, tables["order"], 10)
    is_lost = orders.date.between(*dates([200, 230]))
    source = save(tmp_path, tables | {"order": orders[~is_lost]})
    select = 'select id, as_of, label, "since_last(order.date)", "count(order, last 90d)" from universal order by 1, 2'
    on_spark = relpipe.query(source, select, target="customer", engine="spark", **CHURN)
    assert left_out(caplog) == {"customer.idle_days", "order.touched"}
    pd.testing.assert_frame_equal(
        on_spark, relpipe.query(source, select, target="customer", **CHURN), check_dtype=False
    )
