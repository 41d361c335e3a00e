"""Each past cutoff sees the events as today's does: late, interrupted, ended, or with strays after their end."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from applications import Application, dates, numbered, recorded_late

CHURN = {"events": "order", "outcome": "count(*) = 0", "within": "30d", "active": "90d"}


@pytest.fixture(scope="module")
def app():
    return Application(3, customers=600)


def query(tables, select, **options):
    return relpipe.query(tables, select, target="customer", **CHURN | options)


def cutoffs(tables, **options):
    return query(tables, "select distinct as_of from examples order by 1", **options).as_of


def with_orders(app, orders):
    return app.clean() | {"order": orders}


@pytest.mark.parametrize("kinds", [[], ["touched"]])
def test_late_rows_count_from_when_they_were_recorded_and_labels_from_when_they_happened(kinds, app):
    orders = recorded_late(app, app.live(kinds)["order"], 14)
    cutoff = cutoffs(with_orders(app, orders)).iloc[-4]
    columns = 'id, label, "count(order, last 30d)" as recent, "since_last(order.date)" as idle'
    found = query(with_orders(app, orders), f"select {columns} from universal where as_of = '{cutoff}'")
    found = found.set_index("id")

    seen = orders[orders.recorded < cutoff]
    recent = seen[seen.recorded >= cutoff - pd.Timedelta(days=30)].groupby("customer_id").size()
    assert found.recent.to_dict() == recent.reindex(found.index, fill_value=0).to_dict()
    assert found.idle.to_dict() == (cutoff - seen.groupby("customer_id").date.max())[found.index].dt.days.to_dict()
    stayed = orders.customer_id[orders.date.between(cutoff, cutoff + pd.Timedelta(days=30), "left")]
    assert list(found.label == "false") == list(found.index.isin(stayed))


def test_a_day_of_shipping_is_no_date_of_recording(app, caplog):
    orders = app.clean()["order"]
    shipped = orders.date + pd.to_timedelta(orders.id % 15, "D")
    with caplog.at_level("INFO", "relpipe"):
        cutoffs(with_orders(app, orders.assign(f1=shipped.mask(shipped >= dates(app.today)))))
    assert 'Blank until their date has passed: "order.f1"' in " ".join(caplog.messages)
    assert "arrive after" not in caplog.text and "today's state" not in caplog.text


def test_no_window_of_an_outage_is_learned_from_and_the_idle_time_leaves_it_out(app, caplog):
    orders = app.clean()["order"]
    start, end = dates([app.today - 45, app.today - 20])
    tables = with_orders(app, orders[~orders.date.between(start, end, "left")])
    with caplog.at_level("INFO", "relpipe"):
        learned_from = cutoffs(tables).iloc[:-1]
    assert len(learned_from) > 5 and learned_from.max() + pd.Timedelta(days=27) <= start
    assert f"from {start.date()} to {(end - pd.Timedelta(days=1)).date()}" in caplog.text

    idle = query(tables, 'select id, "since_last(order)" as days from universal where label is null')
    last = tables["order"].groupby("customer_id").date.max()[idle.id]
    assert list(idle.days) == list((dates(app.today) - last).dt.days - 25 * (last < start))


def test_a_pause_that_comes_every_year_is_no_outage(caplog):
    app = Application(4, customers=400, today=800)
    orders = app.clean()["order"]
    with caplog.at_level("INFO", "relpipe"):
        found = cutoffs(with_orders(app, orders[orders.date.dt.month != 8]))
    assert found.diff().max() == pd.Timedelta(days=30)
    assert "from 20" not in caplog.text


@pytest.mark.parametrize("strays", [["2022-03-25"], ["2099-01-01", "2099-03-01", "2099-03-02", "2099-12-30"]])
def test_the_data_ends_where_its_flow_ends(strays, app, caplog):
    orders = app.clean()["order"]
    orders.loc[100 : 99 + len(strays), "date"] = pd.to_datetime(strays)
    assert cutoffs(with_orders(app, orders)).max() == dates(app.today)
    assert f"dated {strays[0]} or later" in caplog.text


def subscribers():
    """Customers who cancel once, by pure chance, with the day on which each does."""
    random = np.random.default_rng(0)
    starts = random.integers(0, 400, 2000)
    ends = starts + np.ceil(random.exponential(250, len(starts)))
    customer = numbered({"joined": dates(starts), "region": random.choice(["north", "south"], len(starts))})
    cancellation = numbered({"customer_id": customer.id[ends < 420], "date": dates(ends[ends < 420])})
    return {"customer": customer, "cancellation": cancellation}, pd.Series(dates(ends), customer.id)


def test_an_event_that_happens_once_ends_its_row():
    tables, ends = subscribers()
    question = {"events": "cancellation", "outcome": "count(*) > 0", "within": "60d", "active": None}
    examples = query(tables, "select id, as_of, label from examples", **question)
    assert (ends[examples.id].to_numpy() >= examples.as_of).all()
    assert set(examples.id[examples.label.isna()]) == set(ends.index[ends >= dates(420)])


def test_a_rare_event_that_can_repeat_ends_no_row():
    tables, _ = subscribers()
    random = np.random.default_rng(1)
    claims = numbered({"customer_id": random.integers(1, 2001, 500), "date": dates(random.integers(0, 420, 500))})
    tables = {"customer": tables["customer"].drop(columns="joined"), "claim": claims}
    question = {"events": "claim", "outcome": "count(*) > 0", "within": "60d", "active": None}
    assert len(query(tables, "select id from examples where label is null", **question)) == 2000


@pytest.fixture(scope="module")
def month_old_model(app, tmp_path_factory):
    """A model's file, the orders that it was fitted on, and those of the month since."""
    orders = app.clean()["order"]
    is_old = orders.date < dates(app.today - 30)
    path = tmp_path_factory.mktemp("model") / "churn.relpipe"
    relpipe.fit(with_orders(app, orders[is_old]), "customer", method="ic", output=path, **CHURN)
    return path, orders[is_old], orders[~is_old]


def test_strict_passes_a_whole_feed(app, month_old_model):
    model, old, new = month_old_model
    assert relpipe.predict(with_orders(app, pd.concat([old, new])), model, strict=True).attrs["warnings"] == []


@pytest.mark.parametrize(
    "broken",
    [
        lambda new: new.tail(1),
        lambda new: new.iloc[::-10],
        lambda new: new.assign(customer_id=new.customer_id + 10**5),
        lambda new: new[~new.date.dt.day.between(5, 20)],
    ],
    ids=["one row", "a tenth", "unknown customers", "an outage"],
)
def test_strict_fails_on_a_broken_feed(broken, app, month_old_model):
    model, old, new = month_old_model
    with pytest.raises(relpipe.QualityError, match='"order"'):
        relpipe.predict(with_orders(app, pd.concat([old, broken(new)])), model, strict=True)


def test_a_date_long_after_the_events_is_refused_by_predict(app, month_old_model):
    model, old, _ = month_old_model
    with pytest.raises(relpipe.QualityError, match="no event in the 30 days before"):
        relpipe.predict(with_orders(app, old), model, at=dates(app.today))
