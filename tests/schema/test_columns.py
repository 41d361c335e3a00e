"""Column kinds, the target's labels, time, and the limits."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import features, frames, kinds, network, rows, run, save, write


def said(source, target, **options):
    return " ".join(relpipe.classify(source, target, method="ic", **options).attrs["warnings"])


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    random, count = np.random.default_rng(0), 120
    table = pd.DataFrame(
        {
            "id": np.arange(count) + 500,
            "budget": random.normal(size=count).round(2),
            "rating": random.choice(["G", "PG", "unknown", None], count),
            "sequel": random.choice([True, False], count),
            "released": pd.date_range("2020-01-01", periods=count),
            "plot": [
                " ".join(random.choice(["war", "Love", "space", "dog", "heist", "city"], 5)) for _ in range(count)
            ],
            "genres": [
                "|".join(random.choice(["Drama", "Sci-Fi", "Film Noir"], 2, replace=False)) for _ in range(count)
            ],
            "serial_number": random.permutation(10**6)[:count],
            "studio": [f"S{at % 30}" for at in range(count)],
            "planet": "Earth",
            "remarks": None,
            "hit": random.choice(["yes", "no"], count),
        }
    )
    table.to_csv(folder := tmp_path_factory.mktemp("films") / "film.csv")
    return folder


def test_each_kind_is_recognized(films):
    assert kinds(relpipe.schema(films), "film") == {
        **dict.fromkeys(["column1", "planet", "remarks"], "ignored"),
        **dict.fromkeys(["id", "serial_number"], "identifier"),
        **dict.fromkeys(["rating", "hit"], "category"),
        **{
            "budget": "number",
            "sequel": "boolean",
            "released": "date",
            "plot": "text",
            "genres": "list",
            "studio": "entity",
        },
    }


def test_each_kind_gives_its_features_and_the_rest_are_dropped_with_a_note(films):
    found = features(films, "hit")
    names = {name for _, name in found}
    assert {
        "exists(plot = 'love')",
        "exists(genres = 'Film Noir')",
        "sequel = 'true'",
        "rating = 'unknown'",
        "rating is null",
    } <= names
    assert (found[500, "days(released)"], found[500, "weekday(released) = '3'"]) == (18262, 1)
    assert not any(word in name for name in names for word in ("serial", "planet", "remarks", "column1", "hit"))
    notes = run("evaluate", films, "hit", "--methods", "majority").stderr
    assert all(
        each in notes for each in ("film.column1 (a row index)", "film.planet (constant)", "film.remarks (empty)")
    )


def test_null_unknown_and_an_unseen_category_are_three_things():
    table = {
        "id": range(63),
        "city": [None, "unknown", "Oslo"] * 20 + [None, "unknown", "Lima"],
        "y": list("abc") * 20 + [None] * 3,
    }
    found = relpipe.classify(frames(t=table), "t.y", method="ic")
    assert found["prediction"].tolist()[:2] == ["a", "b"]
    assert found.loc[2, ["p_a", "p_b", "p_c"]].tolist() == pytest.approx([1 / 3] * 3, abs=0.01)


def test_extreme_numbers_are_summed_in_their_own_unit(engine):
    visit = {"t_id": [1, 1, 2], "tiny": [1e-20, 2e-20, np.inf], "huge": [1e200, 3e200, np.nan]}
    tables = frames(t={"id": [1, 2, 3], "y": ["a", "b", None]}, visit=visit)
    found = features(tables, "t.y", engine=engine)
    assert (found[1, "sum(visit.tiny)"], found[1, "avg(visit.huge)"]) == pytest.approx((3e-20, 2e200), rel=1e-9, abs=0)
    assert np.isfinite(relpipe.classify(tables, "t.y", method="ic")["probability"]).all()


@pytest.mark.parametrize(
    ("classes", "options", "predicted", "says"),
    [
        (("gold", "silver"), {}, [3, 4], "is read as missing"),
        (("0", "1"), {}, [3, 4], "is read as missing"),
        (("EU", "APAC"), {}, [4], "is read as a class"),
        (("EU", "APAC"), {"missing": "NA"}, [3, 4], ""),
        (("gold", "silver"), {"missing": ""}, [4], ""),
        (("0", "1"), {"missing": [""]}, [4], ""),
    ],
)
def test_na_in_the_target_is_read_one_way_and_says_which(classes, options, predicted, says, tmp_path):
    write(tmp_path, t_csv=f"id,y\n1,{classes[0]}\n2,{classes[1]}\n3,NA\n4,\n5,{classes[0]}\n6,{classes[1]}\n")
    found = relpipe.classify(tmp_path, "t.y", **options)
    assert found["id"].tolist() == predicted and ("p_NA" in found) == (predicted == [4])
    assert [says in each for each in found.attrs["warnings"]] == [True] * bool(says)


def test_labels_that_differ_only_in_case_or_padding_are_reported(tmp_path):
    write(tmp_path, t_csv="id,y\n1,gold\n2,Gold\n3,tin\n4,tin \n5,\n6,gold\n")
    found = relpipe.classify(tmp_path, "t.y")
    assert '"Gold", "gold"; "tin", "tin "' in found.attrs["warnings"][0]
    assert list(found.columns[3:]) == ["p_Gold", "p_gold_2", "p_tin"]


@pytest.mark.parametrize(("one", "other"), [("1", "1.0"), ("01", "1"), ("1.1", "1.10")])
def test_labels_that_spell_one_number_in_two_ways_are_reported(one, other, tmp_path):
    labels = [one, other, "2", ""] * 3
    write(tmp_path, t_csv="id,y\n" + "".join(f"{at},{label}\n" for at, label in enumerate(labels)))
    assert f'one number in different ways: "{one}", "{other}".' in said(tmp_path, "t.y")


@pytest.mark.parametrize("leak", ["category", "number", "blank", "rows"])
@pytest.mark.slow
def test_a_column_that_gives_the_target_away_is_named(leak):
    tables, truth = network(300, shares=(0.7, 0.3))
    assert said(tables, "node.label") == ""
    noise = np.random.default_rng(0).random(300)
    columns = {
        "category": truth.map({"a": "open", "b": "closed"}),
        "number": noise + (truth == "b"),
        "blank": pd.Series(noise).where(truth == "b"),
    }
    if leak == "rows":
        tables["refund"], name = pd.DataFrame({"node_id": np.flatnonzero(truth == "b")}), "refund"
    else:
        tables["node"]["outcome"], name = columns[leak], "node.outcome"
    assert said(tables, "node.label").endswith(f"--ignore {name}")
    assert said(tables, "node.label", ignore=name) == ""


TIMED = frames(
    loan={
        "id": [1, 2, 3, 4],
        "client_id": [1, 1, 1, 2],
        "day": ["2020-01-01", "2020-02-01", "2020-02-01", "2020-03-01"],
        "y": ["a", "b", "a", None],
    },
    client={"id": [1, 2], "age": [30, 40]},
    payment={
        "client_id": [1, 1, 1, 2],
        "paid": ["2019-12-31", "2020-01-01", "2020-02-01", None],
        "amount": [1.5, 10, 100, 7],
    },
    link={"source": [1, 2, 4], "target": [4, 3, 2]},
)


def test_with_a_time_related_rows_count_only_if_strictly_earlier():
    found = features(TIMED, "loan.y", time="day")
    assert [found.get((row, "sum(client.payment.amount)")) for row in (1, 2, 3, 4)] == [1.5, 11.5, 11.5, None]
    assert features(TIMED, "loan.y")[1, "sum(client.payment.amount)"] == 111.5
    assert rows(TIMED, "select count(*) from join_client_payment", "loan.y", time="loan.day") == [(5,)]


def test_with_a_time_neighbors_labels_count_only_if_strictly_earlier(tmp_path):
    schema = write(tmp_path, s_toml='version = 1\n[tables.loan]\ntime = "day"') / "s.toml"
    found = rows(
        TIMED,
        "select path, row, label from neighbor_count where path in ('link', 'client_id')",
        "loan.y",
        schema=schema,
    )
    assert sorted(found) == [("client_id", 2, "a"), ("client_id", 3, "a"), ("link", 4, "a"), ("link", 4, "b")]


def test_a_time_that_is_no_time_is_refused():
    with pytest.raises(relpipe.DataError, match="must hold dates or numbers"):
        relpipe.classify(network(20)[0], "node.label", time="color")


@pytest.mark.parametrize(("option", "value"), [("max_paths", 1), ("max_features", 10), ("max_cells", 2000)])
@pytest.mark.slow
def test_past_a_limit_it_says_what_was_cut_and_the_option_that_lifts_it(option, value, demo):
    assert f"--{option.replace('_', '-')}" in said(demo, "paper.area", **{option: value})
    assert len(features(demo, "paper.area", **{option: value})) < len(features(demo, "paper.area"))


def test_too_many_classes_are_refused():
    with pytest.raises(relpipe.DataError, match="max_classes"):
        relpipe.classify(network(50)[0], "node.label", max_classes=2)


def test_the_depth_says_what_it_leaves_out(demo):
    assert "within --depth 0" in run("classify", demo, "paper.area", "--method", "majority", "--depth", "0").stderr


def test_a_large_parent_is_never_multiplied_out(tmp_path):
    """The literal join has 400 million rows, and the pairs that share the shop as many."""
    count = 20_000
    tables = frames(
        shop={"id": [1]},
        customer={"id": range(count), "shop_id": 1, "y": ["a", "b", "a", None] * (count // 4)},
        sale={"shop_id": 1, "amount": np.arange(count) / 2},
    )
    sql = """select distinct "count(shop.sale)", (select max(neighbors) from neighbor_count) from universal"""
    assert rows(save(tmp_path, tables), sql, "customer.y") == [(count, count // 2)]


def test_an_identifier_is_unused_only_if_it_has_no_part_in_a_key():
    table = pd.DataFrame(
        {"id": range(40), "serial": [f"s{at}" for at in range(40)], "same": 1, "label": ["a", "b"] * 20}
    )
    with relpipe.connect({"node": table}) as connected:
        database = connected._catalog.stage()
        unused = [name for name, column in database.columns["node"].items() if database.is_unused("node", column)]
    assert unused == ["serial", "same"]
