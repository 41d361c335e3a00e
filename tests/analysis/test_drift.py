"""`predict` warns where today's data is unlike the fit's, and only there."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import FIXTURES, run, save

START = pd.Timestamp("2024-01-01")


def store(days=400, seed=0):
    """A shop after some days. Customers join and order at steady rates, and a fifth of them have no segment yet."""
    random = np.random.default_rng(seed)
    joined = np.sort(random.uniform(-400, 700, 1100))
    customer = pd.DataFrame(
        {
            "customer_id": range(1100),
            "joined": joined,
            "income": random.lognormal(10, 0.6, 1100).round(2),
            "region": random.choice(["north", "south", "east"], 1100),
            "segment": pd.Series(random.choice(["a", "b"], 1100)).mask(random.random(1100) < 0.2),
        }
    )
    day = np.sort(random.uniform(0, 700, 9000))
    buyer = (random.random(9000) * np.searchsorted(joined, day)).astype(int)
    price = random.lognormal(3, 1, 9000).round(2)
    order = pd.DataFrame(
        {"order_id": range(9000), "customer_id": buyer, "day": day, "price": price, "shipped": day + 6}
    )
    customer, order = customer[joined < days].copy(), order[day < days].copy()
    order["shipped"] = order["shipped"].where(order["shipped"] < days)
    for table, column in ((customer, "joined"), (order, "day"), (order, "shipped")):
        table[column] = START + pd.to_timedelta(table[column] // 1, "D")
    return {"customer": customer, "orders": order}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "segment.relpipe"
    relpipe.fit(store(), "customer.segment", method="ic", output=path)
    return path


def changed(table, change, days=460):
    tables = store(days)
    return tables | {table: change(tables[table])}


def since_the_fit(orders):
    return orders["day"] >= START + pd.Timedelta(days=400)


def batch():
    customer, orders = store(460).values()
    blank = customer[customer["segment"].isna()].head(60)
    return {"customer": blank, "orders": orders[orders["customer_id"].isin(blank["customer_id"])]}


@pytest.mark.parametrize(
    "today",
    [
        store,
        lambda: store(403),
        lambda: store(700),
        lambda: store(400, seed=1),
        lambda: changed("orders", lambda it: it.assign(price=it["price"] * 1.2)),
        batch,
    ],
    ids=["the same", "three days on", "grown", "another sample", "inflation", "a batch"],
)
def test_growth_and_noise_are_no_change(model, today):
    assert relpipe.predict(today(), model, strict=True).attrs["warnings"] == []


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("orders", lambda it: it[~since_the_fit(it)], '"orders" has no row after 2025-02-03'),
        ("orders", lambda it: it.iloc[::5], "77% fewer"),
        ("orders", lambda it: it[it["order_id"] % 9 < 5], "44% fewer"),
        ("orders", lambda it: pd.concat([it, it.assign(order_id=it["order_id"] + 9000)]), "loaded twice"),
        ("customer", lambda it: it.iloc[::4], '"customer" has 213 rows'),
        ("orders", lambda it: it.assign(day=pd.NaT), '"orders.day" is blank in 100% of its rows'),
        ("orders", lambda it: it.assign(price=it["price"] * 100), '"orders.price" is about 100 times larger'),
        (
            "orders",
            lambda it: it.assign(price=it["price"].mask(since_the_fit(it), it["price"] / 100)),
            "times smaller than it was, in the rows since",
        ),
        ("orders", lambda it: it.assign(price=it["price"].mask(since_the_fit(it))), "blank in 100% of the rows since"),
        ("orders", lambda it: it.assign(price=0.0), "blank or zero in 100%"),
        (
            "orders",
            lambda it: it[it["customer_id"].isin(store(460)["customer"].dropna()["customer_id"])],
            'nothing in "orders"',
        ),
        (
            "customer",
            lambda it: it.assign(income=it["income"].where(it["segment"].notna())),
            "100% of the rows to predict",
        ),
        (
            "customer",
            lambda it: it.assign(region=it["region"].replace({"north": "N", "south": "S"})),
            'values of "region"',
        ),
    ],
)
def test_a_change_is_named_with_its_size(model, table, change, words):
    assert any(words in it for it in relpipe.predict(changed(table, change), model).attrs["warnings"])


def test_strict_fails_and_writes_nothing(model, tmp_path):
    folder = save(tmp_path / "today", changed("orders", lambda it: it.assign(price=it["price"] * 100)))
    result = run("predict", folder, model, "--strict", "-o", tmp_path / "out.csv", "--workspace", tmp_path / "w.duckdb")
    assert result.exit_code == 1 and "orders.price" in result.stderr and list(tmp_path.iterdir()) == [folder]
    with pytest.raises(relpipe.QualityError):
        relpipe.predict(folder, model, strict=True)


def test_a_model_without_a_profile_says_so_under_strict():
    old = FIXTURES / "models-1"
    assert relpipe.predict(old / "shop", old / "ic.relpipe").attrs["warnings"] == []
    assert "no profile" in relpipe.predict(old / "shop", old / "ic.relpipe", strict=True).attrs["warnings"][0]


def test_a_model_is_checked_alike_on_every_engine(model, engine):
    today = changed("orders", lambda it: it.assign(price=it["price"] * 100)[~since_the_fit(it)])
    with pytest.raises(relpipe.QualityError, match=r"no row after 2025-02-03.* 100 times larger"):
        relpipe.predict(today, model, strict=True, engine=engine)
