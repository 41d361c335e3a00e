"""Forecasts under a filter, and of a date that is named as the time of their events."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import rows, save

FIRST = pd.Timestamp("2023-01-01")
DAYS = 500
AT = FIRST + pd.Timedelta(days=420)
ENDING = {"events": "customer.cancelled_at", "outcome": "count(*) > 0", "within": "30d"}
SPEND = {"events": "invoice", "outcome": "coalesce(sum(amount), 0)", "within": "30d"}

# Each with its meaning in Python, for a customer at a cutoff.
FILTERS = {
    "plan <> 'trial'": lambda row, cutoff: row.plan in ("basic", "pro"),
    "cancelled_at is null and seats between 2 and 7": lambda row, cutoff: (
        not row.cancelled_at < cutoff and 2 <= row.seats <= 7
    ),
    "status = 'active'": lambda row, cutoff: not row.cancelled_at < cutoff,
    "signed_up < as_of - interval 45 day or plan = 'pro'": (
        lambda row, cutoff: row.signed_up < cutoff - pd.Timedelta(days=45) or row.plan == "pro"
    ),
}


def day(offsets):
    return FIRST + pd.to_timedelta(offsets, "D")


def crm(seed, size=300):
    rng = np.random.default_rng(seed)
    start, plan = rng.integers(0, DAYS, size), rng.choice(["trial", "basic", "pro", None], size)
    end = start + np.ceil(rng.exponential(np.where(plan == "trial", 40, 400)))
    customer = pd.DataFrame(
        {
            "customer_id": np.arange(1, size + 1),
            "signed_up": day(start),
            "plan": plan,
            "seats": rng.integers(1, 10, size),
            "cancelled_at": day(np.where(end < DAYS, end, np.nan)),
            "status": np.where(end < DAYS, "gone", "active"),
        }
    )
    whose = rng.integers(0, size, 30 * size)
    issued = rng.integers(0, DAYS, len(whose))
    is_real = (issued >= start[whose]) & (issued < end[whose])
    invoice = pd.DataFrame({"customer_id": whose + 1, "issued": day(issued), "amount": rng.integers(1, 90, len(whose))})
    return {"customer": customer, "invoice": invoice[is_real].reset_index(drop=True)}


def examples(tables, **question):
    found = rows(tables, "select customer_id, as_of, label from examples", "customer", at=AT, **question)
    return {(customer, pd.Timestamp(cutoff)): label for customer, cutoff, label in found}


@pytest.mark.parametrize(("seed", "where"), list(enumerate(FILTERS)))
def test_the_examples_under_a_filter_equal_plain_python(seed, where, engine):
    tables = crm(seed)
    found = examples(tables, where=where, engine=engine, **SPEND)
    expected = {}
    invoice = tables["invoice"]
    for cutoff in {cutoff for _, cutoff in found}:
        in_window = invoice[(invoice["issued"] >= cutoff) & (invoice["issued"] < cutoff + pd.Timedelta(days=30))]
        totals = in_window.groupby("customer_id")["amount"].sum()
        for row in tables["customer"].itertuples():
            if row.signed_up < cutoff and FILTERS[where](row, cutoff):
                expected[row.customer_id, cutoff] = None if cutoff == AT else totals.get(row.customer_id, 0)
    assert found == expected and len({cutoff for _, cutoff in found}) > 8


@pytest.mark.parametrize(("seed", "where"), list(enumerate(FILTERS))[1:3])
def test_no_later_value_changes_which_rows_meet_a_filter(seed, where):
    tables = crm(seed)
    customer = tables["customer"]
    before = examples(tables, where=where, **SPEND)
    moment = FIRST + pd.Timedelta(days=300)
    rng = np.random.default_rng(seed)
    later = day(np.where(rng.random(len(customer)) < 0.4, rng.integers(300, DAYS, len(customer)), np.nan))
    cancelled = customer["cancelled_at"].where(
        customer["cancelled_at"] < moment, later.where(later > customer["signed_up"])
    )
    changed = customer.assign(cancelled_at=cancelled, status=np.where(cancelled.isna(), "active", "gone"))
    after = examples(tables | {"customer": changed}, where=where, **SPEND)
    assert set(before) != set(after)
    assert {key for key in before if key[1] <= moment} == {key for key in after if key[1] <= moment}


def test_a_filter_on_todays_state_is_refused():
    tables = crm(0, 1500)
    tables["customer"] = tables["customer"].drop(columns="cancelled_at")
    with pytest.raises(relpipe.DataError, match="holds today's state, so it would choose"):
        relpipe.forecast(tables, "customer", where="status = 'active'", **SPEND)


def test_a_date_that_is_known_ahead_can_be_declared(tmp_path):
    tables = crm(0)
    customer = tables["customer"] = tables["customer"].assign(
        renews=lambda it: it["signed_up"] + pd.Timedelta(days=365)
    )
    source = save(tmp_path, tables)
    question = SPEND | {"where": "renews between as_of and as_of + interval 200 day", "at": AT}
    with pytest.raises(relpipe.DataError, match="list it under `planned`"):
        relpipe.forecast(source, "customer", **question)
    (source / "relpipe.toml").write_text('version = 1\n[tables.customer]\nplanned = ["renews"]\n')
    wanted = customer["customer_id"][customer["renews"].between(AT, AT + pd.Timedelta(days=200))]
    model = relpipe.fit(source, "customer", **question)
    assert relpipe.predict(source, model, at=AT)["customer_id"].tolist() == wanted.tolist()


def test_the_examples_of_an_ending_equal_plain_python(engine):
    tables = crm(1)
    found = examples(tables, engine=engine, **ENDING)
    expected = {
        (row.customer_id, cutoff): None
        if cutoff == AT
        else str(row.cancelled_at < cutoff + pd.Timedelta(days=30)).lower()
        for cutoff in {cutoff for _, cutoff in found}
        for row in tables["customer"].itertuples()
        if row.signed_up < cutoff and not row.cancelled_at < cutoff
    }
    assert found == expected and "true" in found.values()


def test_an_ending_is_forecast_from_one_table_without_its_status(tmp_path):
    customer = crm(2, 1500)["customer"]
    question = ENDING | {"metric": "roc-auc", "where": "seats > 1"}
    relpipe.fit({"customer": customer}, "customer", output=tmp_path / "model", **question)
    found = relpipe.predict({"customer": customer}, tmp_path / "model")
    still_there = customer[customer["cancelled_at"].isna() & (customer["seats"] > 1)]
    assert found["customer_id"].tolist() == still_there["customer_id"].tolist()
    is_trial = (still_there["plan"] == "trial").to_numpy()
    assert found["p_true"][is_trial].mean() == pytest.approx(1 - np.exp(-30 / 40), abs=0.15)
    assert found["p_true"][~is_trial].mean() == pytest.approx(1 - np.exp(-30 / 400), abs=0.03)
    clean = relpipe.forecast({"customer": customer.drop(columns="status")}, "customer", **question)
    assert found["p_true"].to_numpy() == pytest.approx(clean["p_true"], abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_under_an_ending_a_fixed_plan_is_kept_and_an_overwritten_score_is_not(seed):
    customer = crm(seed, 1500)["customer"].drop(columns="status")
    noise = np.random.default_rng(seed).normal(size=len(customer))
    customer["health"] = (noise - 1.5 * customer["cancelled_at"].notna()).round(2)
    [warning] = relpipe.forecast({"customer": customer}, "customer", **ENDING).attrs["warnings"]
    assert warning.startswith('"customer.health" holds today\'s state')


def test_a_named_date_is_the_time_of_the_events():
    tables = crm(3)
    invoice = tables["invoice"]
    paid = invoice["issued"] + pd.to_timedelta(np.random.default_rng(0).integers(0, 50, len(invoice)), "D")
    invoice["paid"] = paid.where(paid < day(DAYS))
    found = examples(tables, **SPEND | {"events": "invoice.paid"})
    cutoff = max(cutoff for _, cutoff in found if cutoff < AT)
    totals = invoice[(invoice["paid"] >= cutoff) & (invoice["paid"] < AT)].groupby("customer_id")["amount"].sum()
    totals = totals[tables["customer"].set_index("customer_id")["signed_up"] < cutoff]
    assert {
        customer: label for (customer, when), label in found.items() if when == cutoff and label
    } == totals.to_dict()


@pytest.mark.parametrize(
    ("table", "question", "message"),
    [
        ("customer", SPEND | {"where": "plan = 'gold'"}, 'no row of "customer" meets `where` at 20'),
        ("customer", SPEND | {"where": "amount > 5"}, 'table "customer" has no column "amount"'),
        ("invoice.customer_id", SPEND | {"where": "amount > 5"}, '"amount" varies within each'),
        ("customer", ENDING | {"events": "customer.plan"}, '"customer.plan" holds no dates'),
        ("customer", ENDING | {"events": "customer.canceled_at"}, 'Did you mean "cancelled_at"'),
        ("customer", ENDING | {"active": "30d"}, "is not for a forecast of when rows end"),
    ],
)
def test_a_wrong_question_says_what_to_change(table, question, message):
    with pytest.raises(relpipe.RelpipeError, match=message):
        relpipe.forecast(crm(0), table, **question)
