"""The query of `fit --sql` against `predict`, in sessions of other time zones and on columns of other types."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from clusters import on_spark
from helpers import save, shop, store

pytestmark = pytest.mark.slow
ZONES = ["America/Los_Angeles", "Asia/Kathmandu"]
# A timestamp in UTC as each type, in SQL that does not depend on the session.
TIMES = {
    "timestamptz": "timezone('UTC', {0})",
    "timestamp": "{0}",
    "text": "strftime({0}, '%Y-%m-%d %H:%M:%S')",
    "text with a zone": "strftime({0} + interval 2 hour, '%Y-%m-%dT%H:%M:%S+02:00')",
    "date": "cast({0} as date)",
}


def loaded(tables, times="timestamp", zone="UTC"):
    """A warehouse whose timestamps have one of the `TIMES`."""
    warehouse = duckdb.connect()
    warehouse.execute(f"set TimeZone = '{zone}'")
    for name, frame in tables.items():
        stamps = frame.select_dtypes("datetime").columns
        values = (
            TIMES[times].format(f"cast({column} as timestamp)") if column in stamps else column for column in frame
        )
        columns = ", ".join(f"{value} as {column}" for value, column in zip(values, frame, strict=True))
        warehouse.from_df(frame).select(columns).create(name)
    return warehouse


def source_of(tables, times, folder):
    """The tables as a DuckDB file or, for "csv", as files whose times have an offset."""
    if times == "csv":
        with loaded(tables, "text with a zone") as warehouse:
            return save(folder / "files", {name: warehouse.table(name).df() for name in tables})
    path = folder / f"{times}.duckdb"
    if not path.exists():
        with loaded(tables, times) as warehouse:
            warehouse.execute(f"attach '{path}' as file; copy from database memory to file")
    return path


def assert_close(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-5)


def customers(size=200):
    """Their class follows the weekday on which they joined, at any hour."""
    random = np.random.default_rng(0)
    joined = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400 * 24, size=size), "h"))
    label = pd.Series(np.where(joined.dt.day_of_week < 3, "early", "late")).mask(random.random(size) < 0.3)
    return {"customer": pd.DataFrame({"id": range(size), "joined": joined, "label": label})}


@pytest.mark.parametrize("fitted_on", [*TIMES, "csv"])
def test_times_of_any_type_give_the_same_in_any_zone(fitted_on, tmp_path):
    tables, query = customers(), tmp_path / "q.sql"
    model = relpipe.fit(source_of(tables, fitted_on, tmp_path), "customer.label", method="ic", sql=query)
    of_moments, of_days = (relpipe.predict(source_of(tables, kind, tmp_path), model) for kind in ("timestamp", "date"))
    assert of_moments["p_early"].nunique() > 20
    for times in TIMES:
        for zone in ZONES:
            with loaded(tables, times, zone) as warehouse:
                assert_close(warehouse.execute(query.read_text()).df(), of_days if times == "date" else of_moments)


@pytest.mark.parametrize(
    ("fitted_on", "outcome"),
    [
        ("timestamptz", "count(*) filter (where hour(placed) < 12 and placed > '2024-01-20 23:00+11') = 0"),
        ("csv", "count(*) filter (where epoch(placed::timestamptz) % 86400 < 40000) = 0"),
    ],
)
def test_a_forecast_is_the_same_in_any_zone(fitted_on, outcome, tmp_path):
    tables, query = store(), tmp_path / "q.sql"
    del tables["line"]
    source, question = source_of(tables, fitted_on, tmp_path), {"events": "invoice", "within": "1mo", "active": "90d"}
    expected = relpipe.predict(source, relpipe.fit(source, "customer", outcome=outcome, sql=query, **question))
    assert expected["p_true"].nunique() > 10
    for times, zone in zip(["timestamptz", "timestamp"], ZONES, strict=True):
        with loaded(tables, times, zone) as warehouse:
            assert_close(warehouse.execute(query.read_text()).df(), expected)


@pytest.mark.parametrize("times", ["timestamptz", "timestamp"])
@pytest.mark.parametrize("constant", ["'2024-06-01 23:00+11'", "timestamptz '2024-06-01 21:00:00 Asia/Tokyo'"])
def test_a_time_with_a_zone_in_an_outcome_is_that_moment(constant, times, tmp_path):
    tables = store(size=25)
    tables["invoice"].loc[200:202, "placed"] = pd.to_datetime(
        ["2024-06-01 11:00", "2024-06-01 12:00", "2024-06-01 23:00"]
    )
    question = {"events": "invoice", "within": "1mo", "at": "2024-10-01"}
    question["outcome"] = f"count(*) filter (where placed between '2024-06-01 10:30' and {constant})"
    found = relpipe.query(source_of(tables, times, tmp_path), "from examples", target="customer", **question)
    assert found["label"].sum() == 2


def test_a_zoned_key_and_a_zoned_category_stay_what_they_are(tmp_path):
    customer, query = customers()["customer"], tmp_path / "q.sql"
    customer["id"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(customer["id"], "h")
    customer["joined"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(customer["joined"].dt.day_of_week, "D")
    tables, schema = {"customer": customer}, tmp_path / "relpipe.toml"
    schema.write_text('version = 1\n[tables.customer]\nprimary_key = ["id"]\ncolumns = { joined = "category" }\n')
    source = source_of(tables, "timestamptz", tmp_path)
    expected = relpipe.predict(source, relpipe.fit(source, "customer.label", method="ic", sql=query, schema=schema))
    with loaded(tables, "timestamptz", ZONES[0]) as warehouse:
        found = warehouse.execute(query.read_text()).df()
    assert_close(found.assign(id=found["id"].dt.tz_convert("UTC")), expected)


def sniffed(source, query, **options):
    """Run a query on the files of a folder as DuckDB types them. Return the result and the types of `customer`."""
    with duckdb.connect() as warehouse:
        for file in source.iterdir():
            warehouse.read_csv(str(file), **options).create(file.stem)
        types = dict(row[:2] for row in warehouse.execute("describe customer").fetchall())
        return warehouse.execute(query.read_text()).df(), types


@pytest.mark.parametrize("from_files", [True, False])
@pytest.mark.parametrize("words", ["yes/no", "Y/N", "t/f", "true/false", "True/False", "YES/NO", "1/0"])
def test_words_that_were_loaded_as_booleans_are_the_same_words(words, from_files, tmp_path):
    tables, query, (yes, no) = shop()[0], tmp_path / "q.sql", words.split("/")
    customer, purchase = tables["customer"], tables["purchase"]
    customer["segment"] = customer["segment"].map({"a": yes, "b": no, "c": no})
    customer["member"] = customer["member"].map({True: yes, False: no}).mask(customer["id"] % 11 == 0)
    purchase["item"] = np.where(purchase["item"].isin(["tea", "oil"]), yes, no)
    source = save(tmp_path / "shop", tables)
    model = relpipe.fit(source if from_files else tables, "customer.segment", method="ica", iterations=2, sql=query)
    with duckdb.connect() as warehouse:
        for name in tables:
            warehouse.read_csv(str(source / f"{name}.csv")).create(name)
        for table, column in [("customer", "segment"), ("customer", "member"), ("purchase", "item")]:
            warehouse.execute(f"alter table {table} alter {column} type boolean")  # read_csv keeps Y and 1 as they are
        found = warehouse.execute(query.read_text()).df()
    expected = relpipe.predict(source if from_files else tables, model, max_collect="1kB")
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-7)


def test_a_boolean_that_stands_for_two_spellings_is_refused(tmp_path):
    customer, query = shop()[0]["customer"], tmp_path / "q.sql"
    customer["member"] = np.where(customer["member"], np.resize(["yes", "Yes"], len(customer)), "no")
    source = save(tmp_path / "shop", {"customer": customer})
    model = relpipe.fit(source, "customer.segment", method="ic", sql=query)
    with pytest.raises(duckdb.Error, match='member" is BOOLEAN, which cannot tell "Yes", "yes" apart'):
        sniffed(source, query)
    assert_close(sniffed(source, query, all_varchar=True)[0], relpipe.predict(source, model))


def test_clocks_and_spelled_numbers_are_read_as_in_the_files(tmp_path):
    (tables, truth), query = shop(), tmp_path / "q.sql"
    customer = tables["customer"][["id", "segment", "x"]].dropna(subset="x")
    customer["opens"] = truth.map({"a": "9:30", "b": "9:30", "c": "14:00"})
    customer["call"] = [f"{int(abs(x) * 3)}:{row % 60:02}" for row, x in enumerate(customer["x"])]
    customer["paid"] = customer["x"].abs().map("${:.2f}".format)
    customer["height"] = customer["x"].map("{:.2f}".format).str.replace(".", ",")
    customer["x"] = customer["x"].astype(object).mask(customer["id"] == 5, "ask again")
    source = save(tmp_path / "shop", {"customer": customer})
    expected = relpipe.predict(source, relpipe.fit(source, "customer.segment", method="ic", sql=query))
    found, types = sniffed(source, query)
    assert (types["opens"], types["call"], types["height"]) == ("TIME", "TIME", "VARCHAR")
    assert_close(found, expected)
    found, types = sniffed(source, query, decimal=",", sep=",")
    assert types["height"] == "DOUBLE"
    assert_close(found, expected)


@on_spark
def test_sparks_query_reads_booleans_and_refuses_a_session_of_another_zone(spark, tmp_path):
    customer, query = customers()["customer"], tmp_path / "q.sql"
    customer["label"] = customer["label"].map({"early": "yes", "late": "no"})
    source = save(tmp_path / "shop", {"customer": customer})
    model = relpipe.fit(source, "customer.label", method="ic", engine="spark", sql=query)
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "UTC")
    table = session.read.csv(str(source / "customer.csv"), header=True, inferSchema=True)
    table.withColumn("label", table["label"].cast("boolean")).createTempView("customer")
    found = session.sql(query.read_text()).toPandas().sort_values("id", ignore_index=True)
    assert_close(found, relpipe.predict(source, model))
    session.conf.set("spark.sql.session.timeZone", "Europe/London")
    with pytest.raises(Exception, match=r"Set spark\.sql\.session\.timeZone to UTC"):
        session.sql(query.read_text()).collect()
