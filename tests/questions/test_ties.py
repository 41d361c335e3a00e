"""No label of a forecast, and no feature of its history, depends on the order of the rows."""

from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from clusters import on_spark
from helpers import features
from relpipe._core.options import SourceOptions
from relpipe._engines import sql
from relpipe._questions.forecast.outcome import read_outcome
from relpipe._schema.catalog import Catalog

AT, WINDOW = pd.Timestamp("2024-05-01"), pd.Timedelta(days=10)
QUESTION = {"events": "visit", "within": "10d"}


def visits(size=1500, customers=12, *, keyed=True):
    """Many visits share a day, and amounts such as 0.1 have sums that depend on their order."""
    random = np.random.default_rng(0)
    visit = pd.DataFrame(
        {
            "visit_id": 100 + random.permutation(size),
            "customer_id": random.integers(1, customers + 1, size),
            "day": AT - pd.to_timedelta(5 * random.integers(1, 13, size), "D"),
            "status": random.choice(["lost", "open", "won"], size),
            "amount": random.choice([0.1, 0.2, 0.7, 1e7 / 3], size),
            "stars": pd.Series(random.integers(1, 4, size), dtype="Int64").mask(random.random(size) < 0.3),
        }
    )
    customer = pd.DataFrame({"customer_id": range(1, customers + 1)})
    return {"customer": customer, "visit": visit if keyed else visit.drop(columns="visit_id")}


def shuffled(tables, seed=1):
    return {name: table.sample(frac=1, random_state=seed, ignore_index=True) for name, table in tables.items()}


def labels(tables, outcome, **options):
    select = "select customer_id, as_of, label from examples where label is not null"
    found = relpipe.query(tables, select, target="customer", outcome=outcome, at=AT, **QUESTION, **options)
    return found.set_index(["customer_id", "as_of"])["label"].sort_index()


def by_window(tables):
    visit = tables["visit"]
    return visit.assign(as_of=AT + (visit["day"] - AT) // WINDOW * WINDOW)


PICKS = {  # the columns that rank the events before any tie, and the place of the winner
    "arg_max(status, day)": (["day"], "last"),
    "arg_min(status, day)": (["day"], "first"),
    "max_by(status, stars)": (["stars"], "last"),
    "min_by(status, stars)": (["stars"], "first"),
    "last(status order by day)": (["day"], "last"),
    "first(status order by day)": (["day"], "first"),
    "first(status order by day desc)": (["day"], "last"),
    "any_value(status order by day)": (["day"], "first"),
    "last(status order by day, amount)": (["day", "amount"], "last"),
    "arg_max(status, day order by amount desc)": (["day", "amount"], "last"),
    "arg_max(status, day, 2)[1]": (["day"], "last"),
}


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize(
    "outcome", [next(iter(PICKS)), *(pytest.param(outcome, marks=pytest.mark.slow) for outcome in list(PICKS)[1:])]
)
def test_a_tie_goes_by_the_key_or_else_by_the_value(outcome, keyed):
    tables, (ranking, place) = visits(keyed=keyed), PICKS[outcome]
    ranked = by_window(tables).dropna(subset=ranking).sort_values([*ranking, "visit_id" if keyed else "status"])
    expected = ranked.groupby(["customer_id", "as_of"])["status"].agg(place)
    found = labels(shuffled(tables), outcome)
    assert len(found) > 40 and found.tolist() == expected[found.index].tolist()


ON_BOTH_ENGINES = [
    "arg_max(stars, day) filter (where status <> 'open')",
    "min_by(amount, stars)",
    "sum(amount) * 1e9",  # the factors keep the last digits from being rounded away
    "sum(distinct amount) * 1e9",
    "avg(amount) filter (where stars > 1) * 1e9",
    "mean(amount) * 1e9",
    "(stddev(amount) + stddev_samp(amount) + stddev_pop(amount)) * 1e9",
    "(variance(stars) + var_samp(stars) + var_pop(stars)) * 1e17",
    "median(amount) + min(amount) + max(amount) + count(stars) + sum(stars) + avg(stars)",
]
ON_DUCKDB = [
    "mode(status)",
    "mode(status order by day)",
    "mode(distinct status)",
    "mode() within group (order by status desc)",
    "first(distinct status order by status)",
    "arg_max(distinct status, day)",
    "last(stars order by status)",
    "sum(amount order by day) * 1e9",
    "quantile_disc(amount, 0.4) + quantile_cont(stars, 0.4) + first(1 order by day) + sum(1e0)",
]


@pytest.mark.parametrize("outcome", ON_BOTH_ENGINES + ON_DUCKDB)
@pytest.mark.slow
def test_every_aggregate_gives_the_same_labels_in_any_order(outcome):
    tables = visits(400, keyed=False)
    expected = labels(tables, outcome)
    pd.testing.assert_series_equal(labels(shuffled(tables), outcome), expected, check_exact=True)


@pytest.mark.parametrize(
    "outcome",
    ["mode(status) || last(status order by day) || arg_max(status, day)", "(sum(amount) + stddev(amount)) * 1e9"],
)
@pytest.mark.slow
def test_the_labels_are_the_same_on_any_number_of_threads(outcome):
    tables = visits(400_000, customers=4000)  # more rows than DuckDB gives to one thread
    expected = labels(tables, outcome, threads=1)
    pd.testing.assert_series_equal(labels(shuffled(tables), outcome, threads=4), expected, check_exact=True)


@pytest.mark.parametrize("outcome", ON_BOTH_ENGINES)
@on_spark
def test_spark_gives_the_same_labels_in_any_order(outcome, spark):
    def by_customer(tables, engine):
        with closing(Catalog(tables, SourceOptions(engine=engine))) as catalog:
            database = catalog.stage("customer", 2)
            events = database.tables["visit"]
            select = sql.text(
                "select {outcome} from {events} as events group by customer_id order by customer_id",
                outcome=read_outcome(outcome, events, database.engine).expression,
                events=events.relation,
            )
            return [label for (label,) in database.engine.rows(select)]

    tables = visits(200)
    found = by_customer(tables, "spark")
    assert found == by_customer(shuffled(tables), "spark")
    assert found == pytest.approx(by_customer(tables, "duckdb"), rel=1e-12)


@pytest.mark.parametrize("outcome", ["string_agg(status, ',')", "list(status)[1]", "any_value(status)"])
def test_an_aggregate_that_follows_the_rows_is_refused(outcome):
    with pytest.raises(relpipe.DataError, match=r"cannot call|needs an order"):
        labels(visits(100), outcome)


@pytest.mark.slow
def test_the_history_is_the_same_in_any_order():
    """It has the last few events, and the earlier labels."""
    tables, question = visits(600), QUESTION | {"outcome": "arg_max(status, day)"}
    expected = features(tables, "customer", **question)
    assert any("last 3" in name for _, name in expected) and any("earlier" in name for _, name in expected)
    assert features(shuffled(tables), "customer", **question) == expected


@pytest.mark.slow
def test_an_exported_query_breaks_ties_as_predict_does(tmp_path):
    tables = visits(3000, customers=60)
    tables["visit"]["status"] = tables["visit"]["status"].mask(tables["visit"]["visit_id"] % 2 == 0, "won")
    question = QUESTION | {"outcome": "last(status order by day) = arg_min(status, day)", "method": "ic"}
    expected = relpipe.predict(tables, relpipe.fit(tables, "customer", sql=tmp_path / "q.sql", **question))
    with duckdb.connect() as warehouse:
        for name, table in shuffled(tables).items():
            warehouse.from_df(table).create(name)
        found = warehouse.execute((tmp_path / "q.sql").read_text()).df()
    assert "label 10d earlier" in (tmp_path / "q.sql").read_text()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-5)


@on_spark
def test_sparks_examples_have_the_same_labels(spark):
    tables, outcome = visits(400), "coalesce(sum(amount), 0) * 1e9 + arg_max(stars, day)"
    pd.testing.assert_series_equal(labels(shuffled(tables), outcome, engine="spark"), labels(tables, outcome))
