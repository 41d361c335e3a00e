"""Recommending, from the question to the lists, a saved model, its views and its scores."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import relpipe
from baskets import before, club, list_scores, market, sold
from databases import only
from helpers import FIXTURES, rows, run, save
from relpipe import DataError, QualityError, UsageError

AT = pd.Timestamp("2024-11-01")
NEXT = {"items": "product", "within": "30d", "at": AT}
PAIR = ["customer_id", "product_id"]


@pytest.fixture(scope="module")
def shop():
    return market()


@pytest.fixture(scope="module")
def model(shop):
    return relpipe.fit(shop, "customer", **NEXT)


@pytest.fixture(scope="module")
def lists(shop):
    return relpipe.recommend(shop, "customer", explain=True, **NEXT)


def bought_next(shop, at=AT):
    events = sold(shop)
    return events[events["placed"].between(at, at + pd.Timedelta(30, "D"), "left")][PAIR]


def test_lists_are_as_right_and_as_likely_as_they_say(shop, lists):
    assert list(lists) == ["customer_id", "as_of", "rank", "product_id", "probability", "reasons"]
    assert lists["rank"].tolist() == [*range(1, 11)] * 150 and not lists.duplicated(PAIR).any()
    assert (lists.groupby("customer_id")["probability"].diff().dropna() <= 0).all()
    expected, real = lists.attrs["expected"], list_scores(lists[PAIR], bought_next(shop))["map"]
    assert expected["low"] <= real <= expected["high"] and real > 2 * expected["baseline"]
    hits = len(lists.merge(bought_next(shop).drop_duplicates()))
    assert lists["probability"].sum() == pytest.approx(hits, rel=0.25)


def test_reasons_are_facts(shop, lists):
    history = sold(before(shop, AT))
    names = shop["product"].set_index("name")["product_id"]
    told = set()
    for customer, product, reasons in zip(lists["customer_id"], lists["product_id"], lists["reasons"], strict=True):
        own = history[history["customer_id"] == customer]
        dates = own[own["product_id"] == product]["placed"]
        for reason in reasons.split("; "):
            if found := re.fullmatch(r"bought (once|\d+ times), (?:last )?(\d+) days? ago", reason):
                assert found[1] == {1: "once"}.get(dates.nunique(), f"{dates.nunique()} times")
                assert int(found[2]) == (AT - dates.max()).days
            elif found := re.fullmatch(r'(?:often bought with|similar to) "(.*)"(?:, which it bought)?', reason):
                assert names[found[1]] in set(own["product_id"])
            elif found := re.fullmatch(r"bought by (\d+) customers", reason):
                assert int(found[1]) == history[history["product_id"] == product]["customer_id"].nunique()
            else:
                assert reason == f'bought by others with region "{shop["customer"]["region"][customer - 1]}"'
            told.add(reason.split()[1])
    assert {"once,", "2"} <= told


@pytest.mark.parametrize("seed", range(2))
def test_nothing_from_the_date_on_changes_anything(shop, lists, seed):
    random = np.random.default_rng(seed)
    invoice, line = shop["invoice"].copy(), shop["line"].copy()
    is_later = invoice["placed"] >= AT
    invoice.loc[is_later, "customer_id"] = random.integers(1, 151, is_later.sum())
    invoice.loc[is_later, "placed"] = AT + pd.to_timedelta(random.integers(0, 55, is_later.sum()), "D")
    of_later = line["invoice_id"].isin(invoice["invoice_id"][is_later])
    line.loc[of_later, "product_id"] = random.choice(shop["product"]["product_id"], of_later.sum())
    line.loc[of_later, "quantity"] = random.integers(100, size=of_later.sum())
    source = shop | {"invoice": invoice, "line": line.sample(frac=1, random_state=seed)} if seed else before(shop, AT)
    found = relpipe.recommend(source, "customer", explain=True, threads=1 + seed, **NEXT)
    pd.testing.assert_frame_equal(found, lists)


def test_a_saved_model_gives_the_same_lists_and_serves_new_rows_and_items(shop, model, lists, tmp_path):
    model.save(tmp_path / "next.relpipe")
    pd.testing.assert_frame_equal(relpipe.predict(shop, tmp_path / "next.relpipe", at=AT, explain=True), lists)
    today = before(shop, AT)
    today["customer"] = pd.concat([shop["customer"], pd.DataFrame({"customer_id": [900, 901], "region": ["N", "W"]})])
    new = pd.DataFrame(
        {"product_id": ["new tea", "new oil"], "name": ["Fine tea", "Fine oil"], "aisle": ["tea", "oil"]}
    )
    today["product"] = pd.concat([shop["product"], new])
    found = relpipe.predict(today, tmp_path / "next.relpipe", top=62).merge(today["product"]).merge(today["customer"])
    firsts = found[(found["customer_id"] >= 900) & (found["rank"] <= 10)]
    suits = firsts["aisle"] == firsts["region"].map({"N": "tea", "W": "oil"})
    assert (suits.groupby(firsts["region"]).mean() >= 0.6).tolist() == [True, True]  # a quarter would by chance
    ranks = found[found["product_id"].isin(new["product_id"])].groupby(["region", "aisle"])["rank"].mean()
    assert ranks["N", "tea"] < ranks["N", "oil"] and ranks["W", "oil"] < ranks["W", "tea"]
    with pytest.raises(QualityError, match="pairs, where the fit had"):
        relpipe.predict(today | {"line": today["line"][::10]}, model, strict=True)


def test_one_flat_file_with_filters_and_only_new_items(shop):
    flat = sold(shop).merge(shop["product"]).merge(shop["customer"])
    question = {"items": "product_id", "within": "30d", "at": AT, "new": True, "top": 3, "active": "30d"}
    found = relpipe.recommend(
        {"sales": flat}, "sales.customer_id", where="region = 'N'", items_where="aisle <> 'rye'", **question
    )
    past = flat[flat["placed"] < AT]
    active = past[(past["placed"] >= AT - pd.Timedelta(30, "D")) & (past["region"] == "N")]
    assert set(found["customer_id"]) == set(active["customer_id"]) and found.merge(past[PAIR]).empty
    assert "rye" not in set(found.merge(shop["product"])["aisle"])


def test_rows_that_a_filter_leaves_without_a_past_learn_from_the_others(shop):
    customer = pd.concat([shop["customer"], pd.DataFrame({"customer_id": [900, 901], "region": ["N", "W"]})])
    found = relpipe.recommend(shop | {"customer": customer}, "customer", top=3, where="customer_id >= 900", **NEXT)
    assert found.merge(shop["product"])["aisle"].tolist() == ["tea"] * 3 + ["oil"] * 3
    assert found.attrs["expected"] is None


def test_missing_pairs_come_from_the_links():
    tables = club()
    is_hidden = np.random.default_rng(1).random(len(tables["likes"])) < 0.2
    known = tables | {"likes": tables["likes"][~is_hidden]}
    found = relpipe.recommend(known, "member", items="likes.hobby", top=3, explain=True)
    assert list(found)[:4] == ["member_id", "rank", "hobby", "probability"] and found.merge(known["likes"]).empty
    real, expected = (
        list_scores(found[["member_id", "hobby"]], tables["likes"][is_hidden], 3)["map"],
        found.attrs["expected"],
    )
    assert (
        expected["split"] == "pairs" and expected["low"] <= real <= expected["high"] and real > 4 * expected["baseline"]
    )
    friends = pd.concat(
        [tables["friend"], tables["friend"].set_axis(["friend_id", "member_id"], axis=1)]
    ).drop_duplicates()
    counts = found["reasons"].str.extract(r"(\d+) of its (\d+) friends").dropna().astype(int)
    assert len(counts) > 100
    for place, (having, total) in counts.head(40).iterrows():
        own = friends["friend_id"][friends["member_id"] == found["member_id"][place]]
        owners = known["likes"]["member_id"][known["likes"]["hobby"] == found["hobby"][place]]
        assert (having, total) == (own.isin(owners).sum(), len(own))
    scores = relpipe.score(tables, found, target="member", items="likes.hobby")
    assert scores.loc[0, ["metric", "score"]].tolist() == [
        "precision",
        pytest.approx(len(found.merge(tables["likes"])) / len(found)),
    ]


def test_rows_with_an_empty_list_are_validated_whole():
    tables = club()
    likes = tables.pop("likes")
    tables["member"]["hobbies"] = (
        likes.groupby("member_id")["hobby"].agg("|".join).mask(tables["member"].index % 5 == 0)
    )
    model = relpipe.fit(tables, "member", items="member.hobbies", top=3)
    found = relpipe.predict(tables, model)
    real = list_scores(found[["member_id", "hobbies"]], likes[likes["member_id"] % 5 == 0], 3)["map"]
    assert model.expected.split == "rows" and model.expected.low <= real <= model.expected.high and real > 0.4


def test_missing_links_are_neither_known_ones_nor_loops():
    tables = club()
    found = relpipe.recommend(tables, "member", items="member", top=3, explain=True)
    listed = set(zip(found["member_id"], found["member_id_2"], strict=True))
    known = {pair for ends in tables["friend"].itertuples(index=False) for pair in (tuple(ends), ends[::-1])}
    assert listed.isdisjoint(known) and all(row != item for row, item in listed)
    assert np.mean([row % 8 == item % 8 for row, item in listed]) > 0.8


def test_random_pairs_promise_no_more_than_popularity_and_a_summary_of_them_is_left_out(caplog):
    random = np.random.default_rng(0)
    pairs = pd.DataFrame(
        {"user_id": random.integers(300, size=2500), "song_id": random.zipf(1.3, 2500) % 80}
    ).drop_duplicates()
    song = pd.DataFrame({"song_id": range(80), "listeners": np.bincount(pairs["song_id"], minlength=80) * 1.5})
    song["tier"] = pd.qcut(song["listeners"].rank(method="first"), 3, ["rare", "known", "hit"]).astype(str)
    song["genre"] = random.choice(["folk", "jazz", "soul"], 80)
    tables = {"user": pd.DataFrame({"user_id": range(300)}), "song": song, "play": pairs, "rated": pairs[::2]}
    with caplog.at_level("INFO", "relpipe"):
        expected = relpipe.fit(tables, "user", items="song", events="play").expected
    assert expected.estimate == expected.baseline
    assert any('"song.listeners", "song.tier", "rated.song"' in message for message in caplog.messages)


def test_the_views_and_the_evaluation_agree_with_the_estimate(shop, model, lists):
    with relpipe.connect(shop) as database:
        held_out = relpipe.query(database, "from held_out", target="customer", **NEXT)
        joined = "select count(*) from predictions join candidates using (customer_id, product_id)"
        assert rows(database, joined, "customer", **NEXT) == [(len(lists),)]
        counts = relpipe.query(
            database,
            'select customer_id, product_id, "pair: count" as n from features where n > 0',
            target="customer",
            **NEXT,
        )
    past = sold(before(shop, AT)).groupby(PAIR)["placed"].nunique()
    assert counts["n"].tolist() == past[pd.MultiIndex.from_frame(counts[PAIR])].tolist()
    truth = bought_next(shop, AT - pd.Timedelta(30, "D"))
    assert list_scores(held_out[PAIR], truth)["map"] == pytest.approx(model.expected.estimate)
    assert held_out["label"].sum() == len(held_out.merge(truth.drop_duplicates()))
    with pytest.raises(QualityError, match="the best MAP") as failure:
        relpipe.evaluate(shop, "customer", min_score=0.99, **NEXT)
    scores = {result.method: result.score for result in failure.value.evaluation.results}
    assert (scores["auto"], scores["majority"]) == (model.expected.estimate, model.expected.baseline)


@only("duckdb", "sqlite", "postgresql")
def test_appended_lists_are_scored_and_never_learned_from(database, shop, model):
    database.clear()
    database.fill(shop)
    runs = [relpipe.predict(database.source, model, at=at, into="picks", append=True) for at in (AT, "2024-12-20")]
    expected = list_scores(runs[0][PAIR], bought_next(shop))
    for metric in expected.index:
        found = relpipe.score(database.source, "picks", model=model, metric=metric)
        assert found["score"][0] == pytest.approx(expected[metric]) and found["scored"][1] == 0
        assert found["stated"].notna().all() == (metric == "map")
    assert "picks" not in [table.name for table in relpipe.schema(database.source).tables]
    with pytest.raises(DataError, match="another outcome, window"):
        relpipe.score(database.source, "picks", target="customer", items="product", within="7d")
    database.clear()


def test_the_command_line_names_items_and_writes_the_report_and_a_workspace(shop, tmp_path):
    source = save(tmp_path / "shop", shop)
    question = source, "customer", "--items", "product", "--within", "30d", "--top", "2"
    printed = run("recommend", *question, "--workspace", tmp_path / "work.duckdb")
    assert re.search(r"\n +1 +2024-12-26 +1 +Fine \w+ number\d+ +0\.\d+", printed.stdout)
    assert re.search(
        r"Expect about [\d.]+ of each 2 to be bought \([\d.]+ to [\d.]+\), against [\d.]+ for the best sellers",
        printed.stderr,
    )
    assert rows(tmp_path / "work.duckdb", "select count(*) from predictions") == [(300,)]
    assert run("report", *question, "-o", tmp_path / "report.html").exit_code == 0
    page = (tmp_path / "report.html").read_text()
    assert "Right at each rank" in page and "Fine " in page and "<script" not in page
    assert re.search(r"\nauto +\w+ .* 0\.\d+", run("evaluate", *question).stdout)


def test_each_refusal_says_what_to_change(shop):
    wishes = sold(shop)[[*PAIR, "placed"]][::5]
    refusals = [
        (shop | {"wish": wishes}, {}, DataError, 'several paths.*"wish", "line"'),
        ({name: shop[name] for name in ("customer", "product")}, {}, DataError, "no table pairs"),
        (shop | {"line": shop["line"][::150]}, {"within": None, "at": None}, DataError, "too few pairs"),
        (shop, {"within": "6mo"}, DataError, "too little history"),
        (shop | {"invoice": shop["invoice"].drop(columns="placed")}, {}, DataError, "have no time"),
        (shop, {"items_where": "aisle = 'fig'"}, DataError, "no row of .product. meets"),
        (shop, {"items": None}, UsageError, "say what to recommend"),
        (shop, {"within": None}, UsageError, "is for a forecast"),
    ]
    for source, options, error, words in refusals:
        with pytest.raises(error, match=words):
            relpipe.recommend(source, "customer", **NEXT | options)
    for options, words in (({"method": "ica"}, "not for lists"), ({"metric": "rmse"}, "Use map")):
        with pytest.raises(UsageError, match=words):
            relpipe.fit(shop, "customer", **NEXT | options)
    with pytest.raises(UsageError, match="not on Spark"):
        relpipe.recommend(shop, "customer", engine="spark", **NEXT)


@pytest.mark.parametrize("name", ["next", "tags"])
def test_a_saved_recommender_keeps_its_lists(name):
    folder = FIXTURES / "models-4"
    found = relpipe.predict(folder / "market", folder / f"{name}.relpipe")
    expected = pd.read_csv(folder / f"{name}.csv")
    assert found.iloc[:, -2].tolist() == expected.iloc[:, -2].tolist()
    assert found["probability"].tolist() == pytest.approx(expected["probability"].tolist(), abs=1e-3)
    assert json.dumps(relpipe.Model.load(folder / f"{name}.relpipe").to_dict())


@pytest.mark.parametrize("new", [False, True])
def test_the_baseline_of_past_lists_is_that_of_the_items_that_were_most_popular(shop, lists, new):
    past, truth = sold(before(shop, AT)), bought_next(shop)
    recency = np.exp((past.groupby(PAIR)["placed"].max() - AT).dt.days / 30)
    popular = recency.groupby("product_id").sum().sort_values(ascending=False).index
    had = set(zip(past["customer_id"], past["product_id"], strict=True)) if new else set()
    pairs = [(row, item) for row in range(1, 151) for item in popular if (row, item) not in had]
    best = pd.DataFrame(pairs, columns=PAIR).groupby("customer_id").head(10)
    truth = truth[~pd.MultiIndex.from_frame(truth).isin(had)]
    found = relpipe.score(shop, lists, target="customer", items="product", within="30d", new=new)
    assert found["baseline"][0] == pytest.approx(list_scores(best, truth)["map"])


@pytest.mark.parametrize("spell", ["m{}".format, int])
def test_two_columns_that_hold_the_same_things_are_links(spell, tmp_path):
    once = club()["friend"].map(spell).set_axis(["member_a", "member_b"], axis=1)
    links = pd.concat([once, once.set_axis(["member_b", "member_a"], axis=1)]).drop_duplicates()
    relpipe.fit({"links": links}, "links.member_a", items="links.member_b", output=tmp_path / "links.relpipe")
    found = relpipe.predict({"links": links}, tmp_path / "links.relpipe")
    assert list(found) == ["member_a", "rank", "member_b", "probability"] and len(found) == 4000
    assert (found["member_a"] != found["member_b"]).all() and found.merge(links).empty
    # Friends are drawn at random from 50, so a hidden one can hardly be found unless its other direction shows.
    assert relpipe.Model.load(tmp_path / "links.relpipe").expected.estimate < 0.15


def test_users_and_films_that_are_both_numbered_from_1_are_no_links():
    random = np.random.default_rng(0)
    seen = pd.DataFrame({"user": random.integers(1, 101, 1500), "film": random.zipf(1.2, 1500) % 100 + 1})
    found = relpipe.recommend({"seen": seen}, "seen.user", items="seen.film", top=50)
    assert (found["user"] == found["film"]).any()


def test_a_filter_for_the_rows_without_items_keeps_their_score():
    tables = club()
    likes = tables.pop("likes")
    hobbies = likes.groupby("member_id")["hobby"].agg("|".join)
    tables["member"]["hobbies"] = hobbies.mask(hobbies.index % 12 == 0)
    question = {"items": "member.hobbies", "top": 3}
    found = relpipe.recommend(tables, "member", where="hobbies is null", **question)
    expected, real = found.attrs["expected"], list_scores(found[["member_id", "hobbies"]], likes, 3)["map"]
    assert len(found) == 3 * 34 and expected["split"] == "rows" and expected["low"] <= real <= expected["high"]
    assert relpipe.fit(tables, "member", **question).expected.split == "pairs"  # they are too few to speak for all
