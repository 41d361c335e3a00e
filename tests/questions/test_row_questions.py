"""Questions of a table's own rows: a filter, an outcome of their own, and dates as targets."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import rows, run, save


@pytest.fixture(scope="module")
def deal():
    rng = np.random.default_rng(0)
    size, region = rng.integers(10, 100, 400), rng.choice(["north", "south", "west"], 400)
    paid = np.where(
        rng.random(400) < 0.2, np.nan, (size * np.where(region == "north", 0.4, 0.9) + rng.normal(0, 3, 400))
    )
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, 400), "D")
    return pd.DataFrame(
        {
            "size": size,
            "region": region,
            "opened": opened,
            "paid": paid.round(1),
            "renews": (opened + pd.to_timedelta(size + rng.integers(0, 4, 400), "D")).where(~np.isnan(paid)),
            "tier": np.where(
                np.isnan(paid), None, np.where(region == "west", "other", np.where(size > 50, "big", "small"))
            ),
        }
    )


def test_a_filter_gives_the_result_of_a_table_that_holds_only_its_rows(deal, engine):
    table = deal[["size", "region", "tier"]].assign(deal_id=np.arange(1, 401))
    kept = table[table["region"] != "west"]
    for options in ({}, {"max_collect": 1000, "engine": engine}):
        found = relpipe.classify({"deal": table}, "deal.tier", where="region <> 'west'", method="ic", **options)
        expected = relpipe.classify({"deal": kept}, "deal.tier", method="ic")
        assert list(found) == ["deal_id", "prediction", "probability", "p_big", "p_small"]
        pd.testing.assert_frame_equal(found, expected, atol=1e-4, check_dtype=False)


def test_rows_without_a_key_keep_their_numbers_under_a_filter(deal, tmp_path):
    source = save(tmp_path, {"deal": deal[["size", "region", "paid"]]})
    model = relpipe.fit(source, "deal.paid", where="size >= 40 and region like '%th'")
    wanted = deal["paid"].isna() & (deal["size"] >= 40) & (deal["region"] != "west")
    assert relpipe.predict(source, model)["row"].tolist() == (deal.index[wanted] + 1).tolist()
    counts = "select (select count(*) from universal), (select count(*) from deal)"
    assert rows(source, counts, "deal.paid", where="size >= 40") == [((deal["size"] >= 40).sum(), 400)]
    assert (
        relpipe.evaluate(source, "deal.paid", where="size >= 40", methods="ic").rows
        == deal["paid"][deal["size"] >= 40].count()
    )


def test_an_outcome_is_predicted_where_it_is_null(deal, engine):
    source = {"deal": deal[["size", "region", "paid"]].assign(deal_id=deal.index)}
    found = relpipe.classify(source, "deal", outcome="paid < 0.6 * size", method="ic", engine=engine)
    is_blank = deal["paid"].isna()
    assert found["deal_id"].tolist() == deal.index[is_blank].tolist() and found["prediction"].dtype == bool
    assert np.mean(found["prediction"].to_numpy() == (deal["region"][is_blank] == "north")) > 0.9
    labels = rows(source, 'select outcome from universal order by "row"', "deal", outcome="paid / size")
    assert np.array(labels, float).ravel() == pytest.approx((deal["paid"] / deal["size"]).to_numpy(), nan_ok=True)


def test_what_gives_an_outcome_away_is_no_feature(deal):
    table = deal[["size", "region", "paid"]].assign(
        with_tax=deal["paid"].fillna(0) * 1.2, state=deal["paid"].isna().map({True: "open", False: "shut"})
    )
    features = "select distinct regexp_extract(feature, '^\\w+') from features order by 1"
    assert rows({"deal": table}, features, "deal", outcome="paid < 0.6 * size") == [("region",), ("size",)]
    assert rows({"deal": table.dropna()}, features, "deal", outcome="paid < 0.6 * size") == [("region",)]


def test_whole_numbers_are_classes_for_classify_and_a_saved_model_keeps_that(deal, tmp_path):
    source = {"deal": deal[["size", "region", "paid"]]}
    question = {"outcome": "(paid > 30)::int + (paid > 60)::int", "where": "region <> 'west'"}
    relpipe.fit(source, "deal", task="classify", output=tmp_path / "model", **question)
    found = relpipe.predict(source, tmp_path / "model")
    assert [name for name in found if name.startswith("p_")] == ["p_0", "p_1", "p_2"]
    pd.testing.assert_frame_equal(found, relpipe.classify(source, "deal", **question))


def test_the_exported_query_has_the_filter_the_outcome_and_the_flags(deal, tmp_path):
    table = deal[["size", "region", "paid"]].assign(deal_id=np.arange(1, 401))
    question = {"outcome": "paid < 0.6 * size", "where": "size > 30", "flag": "25%", "method": "ic"}
    model = relpipe.fit({"deal": table}, "deal", sql=tmp_path / "query.sql", **question)
    with duckdb.connect() as warehouse:
        warehouse.register("deal", table)
        exported = warehouse.sql((tmp_path / "query.sql").read_text()).df()
    expected = relpipe.predict({"deal": table}, model)
    assert exported["deal_id"].tolist() == expected["deal_id"].tolist()
    assert exported["p_true"].to_numpy() == pytest.approx(expected["p_true"], abs=1e-6)
    assert exported["flagged"].tolist() == expected["flagged"].tolist()


@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%Y-%m-%d 06:30"])
def test_a_date_is_predicted_as_a_date_with_errors_in_days(deal, tmp_path, spelling, engine):
    table = deal[["size", "opened", "renews"]].assign(
        deal_id=deal.index, **{it: deal[it].dt.strftime(spelling) for it in ("opened", "renews")}
    )
    source = save(tmp_path, {"deal": table})
    found = relpipe.regress(source, "deal.renews", method="ic", engine=engine, max_collect=1000)
    blank = deal[deal["renews"].isna()]
    days = (found["prediction"] - blank["opened"].to_numpy()) / pd.Timedelta(days=1)
    assert np.abs(days - blank["size"].to_numpy() - 1.5).max() < 3
    assert (found["low"] <= found["prediction"]).all() and (found["prediction"] <= found["high"]).all()
    assert 0.8 < found.attrs["expected"]["estimate"] < 2


def test_a_date_without_another_is_written_as_a_date(deal, tmp_path):
    born = pd.Timestamp("2000-01-01") - pd.to_timedelta(100 * deal["size"], "D")
    source = save(tmp_path / "source", {"deal": deal[["size"]].assign(born=born.where(deal["paid"].notna()))})
    assert "for always 19" in run("regress", source, "deal.born", "-o", tmp_path / "out.csv").stderr
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["prediction"].str.fullmatch(r"\d{4}-\d\d-\d\d").all()
    assert (pd.to_datetime(written["prediction"]) - born[deal["paid"].isna()].to_numpy()).abs().max().days < 60


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "size >"}, "is not valid SQL"),
        ({"where": "sise > 1"}, 'has no column "sise". Did you mean "size"'),
        ({"where": "size"}, "is of type BIGINT. Write one condition"),
        ({"where": "size = 'large'"}, "cannot be computed"),
        ({"where": "region = 'North'"}, 'no row of "deal" meets `where`. "region" has values such as .*\'north\''),
        ({"where": "paid > 3"}, "which the rows to predict lack"),
        ({"where": "size > avg(size)"}, 'cannot call "avg"'),
        ({"where": "size in (select 1)"}, "cannot hold a subquery"),
        ({"where": "getenv('HOME') = ''"}, 'cannot call "getenv"'),
        ({"where": "true; drop table deal"}, "must be one expression"),
        ({"where": "opened < current_date"}, "must mean the same on any day"),
        ({"where": "opened < as_of"}, 'has no column "as_of"'),
        ({"outcome": "paid > 3"}, "name only its table"),
    ],
)
def test_bad_sql_is_refused_with_what_to_change(deal, options, message):
    with pytest.raises(relpipe.DataError, match=message):
        relpipe.regress({"deal": deal}, "deal.paid", **options)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [("paid > 1e9", "never varies"), ("1", "reads no column"), ("sum(paid)", "pass --events and --within too")],
)
def test_a_bad_outcome_is_refused(deal, outcome, message):
    with pytest.raises(relpipe.DataError, match=message):
        relpipe.classify({"deal": deal}, "deal", outcome=outcome)


@pytest.mark.parametrize("field", ["where", "outcome"])
def test_a_model_file_can_run_nothing_but_its_expressions(deal, tmp_path, field):
    source = {"deal": deal[["size", "region", "paid"]]}
    model = relpipe.fit(source, "deal", outcome="paid > 30", where="size > 20", method="ic")
    object.__setattr__(model._recipe.question, field, "(select count(*) from read_text('*')) > 0")
    model.save(tmp_path / "model")
    with pytest.raises(relpipe.DataError, match="cannot hold a subquery"):
        relpipe.predict(source, tmp_path / "model")
