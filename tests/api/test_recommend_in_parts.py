"""Recommending past the limit of memory, where the rows are taken in parts."""

import re

import numpy as np
import pandas as pd
import pytest

import relpipe
from baskets import before, club, list_scores, market, sold
from relpipe._features.pairs.fetching import PairFetcher
from relpipe._questions.pairs import parts

AT = pd.Timestamp("2024-11-01")
NEXT = {"items": "product", "within": "30d", "at": AT}
PAIR = ["customer_id", "product_id"]


@pytest.fixture
def fetched(monkeypatch):
    """The evidence of each part that is fetched. Parts may be far smaller than they usually are."""
    monkeypatch.setattr(parts, "LEAST_RESULT", 0)
    monkeypatch.setattr(parts, "_FEWEST_ROWS", 150)
    found, fetch = [], PairFetcher.fetch

    def recording(*arguments):
        evidence, positions = fetch(*arguments)
        found.append(evidence)
        return evidence, positions

    monkeypatch.setattr(PairFetcher, "fetch", recording)
    return found


@pytest.fixture(scope="module")
def shop():
    return market(customers=450)


def test_each_part_holds_its_own_events_and_all_rows_get_lists_as_right_as_stated(shop, fetched):
    found = relpipe.recommend(shop, "customer", explain=True, max_collect="10kB", **NEXT)
    past = sold(before(shop, AT))
    sizes = [len(evidence.events.first) for evidence in fetched]
    events = len(past[[*PAIR, "placed"]].drop_duplicates())
    assert len(sizes) == 3 and sum(sizes) == events and max(sizes) < 0.45 * events
    assert found["customer_id"].tolist() == np.repeat(np.arange(450) + 1, 10).tolist()
    assert found["rank"].tolist() == [*range(1, 11)] * 450 and (found["as_of"] == AT).all()

    truth = sold(shop).query("@AT <= placed < '2024-12-01'")[PAIR]
    expected, real = found.attrs["expected"], list_scores(found[PAIR], truth)["map"]
    whole = relpipe.recommend(shop, "customer", explain=True, **NEXT)
    assert expected["low"] <= real <= expected["high"] and real > 0.85 * list_scores(whole[PAIR], truth)["map"]
    assert found.dtypes.tolist() == whole.dtypes.tolist()

    times = past.groupby(PAIR)["placed"].nunique()
    told = found.assign(times=found["reasons"].str.extract(r"bought (\d+) times")[0]).dropna(subset="times")
    assert len(told) > 1000
    assert told["times"].astype(int).tolist() == times[pd.MultiIndex.from_frame(told[PAIR])].tolist()
    assert not found["reasons"].str.contains(r"bought by \d").any()  # a part cannot count all buyers


def test_a_saved_model_writes_its_parts_without_fetching_them(shop, fetched, tmp_path):
    question = NEXT | {"new": True, "top": 3, "where": "region <> 'N'", "max_collect": "10kB"}
    model = relpipe.fit(shop, "customer", **question)
    assert len(fetched) == 1 and model.to_dict()["backend"] == "sql"
    header = relpipe.predict(shop, model, at=AT, max_collect="10kB", output=tmp_path / "lists.csv")
    written = pd.read_csv(tmp_path / "lists.csv", parse_dates=["as_of"])
    assert header.empty and list(header) == list(written)
    pd.testing.assert_frame_equal(written, relpipe.recommend(shop, "customer", **question), check_dtype=False)
    assert set(written["customer_id"]) == set(shop["customer"].query("region != 'N'")["customer_id"])
    assert written.merge(sold(before(shop, AT))[PAIR]).empty
    held_out = relpipe.query(shop, "from held_out", target="customer", **question)
    truth = sold(shop).query("'2024-10-02' <= placed < @AT")[PAIR].drop_duplicates()
    assert len(held_out.query("label").merge(truth)) == held_out["label"].sum() > 0


def test_a_part_has_the_items_of_its_rows_friends(fetched):
    tables = club(size=600)
    likes = tables["likes"]
    is_hidden = likes["member_id"] % 5 == 0
    known = tables | {"likes": likes[~is_hidden]}
    found = relpipe.recommend(known, "member", items="likes.hobby", top=3, explain=True, max_collect="10kB")
    expected, real = found.attrs["expected"], list_scores(found[["member_id", "hobby"]], likes[is_hidden], 3)["map"]
    assert len(fetched) == 4 and expected["low"] <= real <= expected["high"] and real > 0.4
    friends = pd.concat([tables["friend"], tables["friend"].set_axis(["friend_id", "member_id"], axis=1)])
    checked = 0
    for member, hobby, reasons in found[["member_id", "hobby", "reasons"]].head(150).itertuples(index=False):
        if told := re.search(r"at least (\d+) of its (\d+) friends", reasons):
            own = set(friends["friend_id"][friends["member_id"] == member])
            owners = set(known["likes"]["member_id"][known["likes"]["hobby"] == hobby])
            assert (int(told[1]), int(told[2])) == (len(own & owners), len(own))
            checked += 1
    assert checked > 50


def test_hidden_links_are_not_given_away_by_the_neighbors_that_a_part_holds(fetched):
    random = np.random.default_rng(0)
    link = pd.DataFrame(random.integers(1500, size=(4500, 2)), columns=["page_id", "to_page_id"])
    page = pd.DataFrame({"page_id": range(1500), "topic": random.choice(list("abcdefgh"), 1500)})
    found = relpipe.recommend({"page": page, "link": link}, "page", items="page", max_collect="300kB")
    assert len(fetched) > 5 and found.attrs["expected"]["estimate"] < 0.02
    known = {pair for ends in link.itertuples(index=False) for pair in (tuple(ends), ends[::-1])}
    assert found["page_id"].nunique() == 1500
    assert known.isdisjoint(zip(found["page_id"], found["page_id_2"], strict=True))
