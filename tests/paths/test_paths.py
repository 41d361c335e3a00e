"""Shapes of schema that break other tools. Nothing here is declared."""

import itertools

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, features, foreign_keys, frames, rows, save, write

LABELS = ["a", "b", "a", None]


def links(source, target):
    return set(rows(source, "select * from links", target))


def names(source, target, **options):
    return {name for _, name in features(source, target, **options)}


def test_a_self_reference_with_a_cycle_keeps_manager_and_reports_apart():
    tables = frames(employee={"id": [1, 2, 3, 4], "manager_id": [2, 1, 1, None], "level": LABELS})
    assert links(tables, "employee.level") == {
        *(("manager_id", *pair, 1) for pair in [(1, 2), (2, 1), (3, 1)]),
        *(("employee[manager_id]", *pair, 1) for pair in [(2, 1), (1, 2), (1, 3)]),
        *(("employee.manager_id", *pair, 1) for pair in [(1, 2), (2, 1), (3, 1), (1, 3)]),
    }
    assert names(tables, "employee.level") == set()


def test_two_keys_to_one_table_give_two_paths():
    tables = frames(
        team={"id": [1, 2, 3], "budget": [10.5, 20.5, 30.5]},
        match={"id": [1, 2, 3, 4], "home_team_id": [1, 2, 3, 1], "away_team_id": [2, 3, 1, 3], "result": LABELS},
    )
    found = features(tables, "match.result")
    assert (found[4, "home_team_id.budget"], found[4, "away_team_id.budget"]) == (10.5, 30.5)


def test_nothing_that_crosses_a_direct_link_is_content():
    tables = frames(
        node={"id": [1, 2, 3, 4], "x": [1.5, 2, 3, 4], "label": LABELS},
        link={"source": [1, 2, 3], "target": [2, 3, 4], "year": [2001, 2005, 2009]},
    )
    assert names(tables, "node.label") == {"x"}


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::5])
def test_both_arms_of_a_diamond_in_any_table_order(order):
    tables = list(
        frames(
            sale={"id": [1, 2, 3, 4], "store_id": [1, 1, 2, 2], "customer_id": [1, 2, 1, 2], "kind": LABELS},
            store={"id": [1, 2], "region_id": [1, 2]},
            customer={"id": [1, 2], "region_id": [2, 1]},
            region={"id": [1, 2], "tax": [0.1, 0.2]},
        ).items()
    )
    found = features(dict(tables[at] for at in order), "sale.kind")
    assert (found[1, "store.region.tax"], found[1, "customer.region.tax"]) == (0.1, 0.2)


def test_two_to_many_paths_do_not_multiply_each_other():
    tables = frames(
        customer={"id": [1, 2, 3, 4], "segment": LABELS},
        order={"customer_id": [1, 1, 1], "total": [1.5, 2.5, 5]},
        call={"customer_id": [1, 1], "minutes": [3.5, 4]},
    )
    found = features(tables, "customer.segment")
    assert [found[1, name] for name in ("count(order)", "sum(order.total)", "count(call)")] == [3, 9, 2]


def test_a_composite_key(tmp_path, engine):
    tables = frames(
        line={"order_id": ["a|", "a|", "b", "b"], "line_no": [1, 2, 1, 2], "status": LABELS},
        parcel={"order_id": ["a|", "b", "b"], "line_no": [2, 2, 2], "kilos": [1.5, 2.5, 3.5]},
    )
    source = save(tmp_path, tables)
    assert "parcel.order_id+line_no -> line.order_id+line_no" in foreign_keys(relpipe.schema(source))
    found = features(source, "line.status", engine=engine)
    assert (found["a\\||2", "sum(parcel.kilos)"], found["b|2", "sum(parcel.kilos)"]) == (1.5, 6)
    assert relpipe.classify(source, "line.status").iloc[:, :2].to_dict("records") == [{"order_id": "b", "line_no": 2}]


def test_a_key_that_is_both_primary_and_foreign():
    tables = frames(
        user={"id": [1, 2, 3, 4, 5], "age": [30, 41, 52, 63, 30]},
        profile={"user_id": [1, 2, 3, 5], "plan": LABELS},
        follows={"source": [1, 2, 4], "target": [5, 3, 5]},
    )
    schema = relpipe.schema(tables)
    assert schema.tables[1].primary_key == ("user_id",) and "profile.user_id -> user.id" in foreign_keys(schema)
    assert features(tables, "profile.plan")[3, "user.age"] == 52
    assert {link[1:3] for link in links(tables, "profile.plan")} == {(1, 5), (5, 1), (2, 3), (3, 2)}


@pytest.mark.parametrize("kind", ["int32", "float64", "str", "Int64", "category"])
def test_keys_of_different_types_meet(kind):
    visit = pd.DataFrame({"node_id": pd.Series([1, 1, 4]).astype(kind), "x": [1.5, 2, 3]})
    found = features(frames(node={"id": [1, 2, 3, 4], "label": LABELS}) | {"visit": visit}, "node.label")
    assert (found[1, "count(visit)"], found[4, "count(visit)"]) == (2, 1)


def test_007_never_meets_7(tmp_path, engine):
    write(tmp_path, agent_csv="id,side\n007,a\n7,b\n8,a\n9,\n", job_csv="agent_id,fee\n7,1.5\n8,2.5\n7,3\n")
    assert {row for row, name in features(tmp_path, "agent.side", engine=engine) if name == "count(job)"} == {"7", "8"}


def test_a_key_named_unlike_its_parent_is_found_by_its_values():
    codes = [f"X{number}" for number in range(30)]
    tables = frames(
        staff={"badge": codes, "grade": np.arange(30) % 4},
        customer={"id": np.arange(30) * 7919 + 13, "age": np.arange(30) % 9},
        ticket={
            "id": range(60),
            "handler": codes * 2,
            "opener": list(np.arange(30) * 7919 + 13) * 2,
            "state": LABELS * 15,
        },
    )
    assert foreign_keys(relpipe.schema(tables)) == {"ticket.handler -> staff.badge", "ticket.opener -> customer.id"}


def test_weights_of_repeated_links_add_up():
    tables = frames(
        node={"id": [1, 2, 3, 4], "label": LABELS},
        link={"source": [4, 4, 4, 2], "target": [1, 1, 2, 4], "weight": [0.5, 2, 1, 1.5]},
    )
    found = rows(
        tables, "select label, neighbors, weight from neighbor_count where path = 'link' and row = 4", "node.label"
    )
    assert sorted(found) == [("a", 1, 2.5), ("b", 1, 1.5)]


def test_empty_tables_are_harmless(tmp_path):
    write(
        tmp_path, node_csv="id,x,label\n1,1.5,a\n2,2.5,b\n3,1.5,\n", link_csv="source,target\n", visit_csv="node_id,x\n"
    )
    assert ("visit", "node") in {(key.table, key.references) for key in relpipe.schema(tmp_path).candidates}
    assert relpipe.classify(tmp_path, "node.label", method="ica")["prediction"].tolist() == ["a"]
    declared = '[tables.visit]\nforeign_keys = [{ columns = ["node_id"], references = "node" }]'
    write(tmp_path, relpipe_toml=f"version = 1\n{declared}")
    assert "visit.node_id -> node.id" in foreign_keys(relpipe.schema(tmp_path))
    assert relpipe.classify(tmp_path, "node.label", method="ica")["prediction"].tolist() == ["a"]


@pytest.mark.slow
def test_a_table_without_a_key_counts_its_rows_from_1(tmp_path):
    size = 300_000  # several of DuckDB's row groups, which it may read in parallel
    hidden = [1, 150_000, size - 1]
    table = pd.DataFrame({"side": np.where(np.arange(size) % 3, "left", "right")})
    table["label"] = (table["side"] == "left").mask(table.index.isin(hidden))
    found = relpipe.classify(save(tmp_path, {"t": table}) / "t.csv", "label", method="ic")
    assert found[["row", "prediction"]].to_numpy().tolist() == [[2, "True"], [150_001, "False"], [size, "True"]]


def test_a_target_that_is_a_foreign_key_is_cut():
    tables = frames(
        genre={"id": [1, 2], "loudness": [0.5, 9.5]},
        track={"id": [1, 2, 3, 4], "length": [1.5, 2, 3, 4], "genre_id": [1, 2, 1, None]},
    )
    assert names(tables, "track.genre_id") == {"length"}
    assert rows(tables, "select * from memberships", "track.genre_id") == []


def test_a_link_table_is_one_step_of_the_depth(demo):
    assert "exists(wrote.author.sector = 'industry')" in names(demo, "paper.area", depth=1)
    assert not any("journal." in name or "wrote" in name for name in names(demo, "paper.area", depth=0))


def test_authors_link_rows_and_words_do_not():
    pairs = list(itertools.product(range(40), range(3)))
    tables = frames(
        node={"id": range(40), "label": LABELS * 10},
        node_word={"node_id": [a for a, _ in pairs], "word": [f"w{(a + b) % 30}" for a, b in pairs]},
        node_author={"node_id": range(40), "author": [f"Name{at // 2}" for at in range(40)]},
    )
    assert [relation.name for relation in dataset_of(tables, "node.label").evidence.relations] == ["node_author.author"]


def test_a_repeated_name_in_one_flat_table_links_its_rows():
    tables = frames(movie={"director": ["Lee", "Lee", "Kim", "Kim"], "hit": ["yes", "yes", "no", None]})
    assert set(rows(tables, "select * from neighbor_mode", "hit")) == {
        ("director", 1, "yes"),
        ("director", 2, "yes"),
        ("director", 4, "no"),
    }


def test_odd_names_work_everywhere(tmp_path):
    table, key, target = 'my "order"; --', "select", "it's a.label\n$1 {x}"
    source = {
        table: pd.DataFrame(
            {key: list("pqrs"), "row": [1.5, 2, 3, 4], "_row": [1, 1, 2, 2], "Prediction": list("uuvv"), target: LABELS}
        ),
        "group": pd.DataFrame({"from": list("pqr"), "to": list("qrs")}),
        "features": pd.DataFrame(
            {"select": list("ppqr"), "value": ["x'); drop table t; --", "a\n--", "{far}", "{far}"]}
        ),
    }
    found = relpipe.classify(source, f"{table}.{target}", method="ica", workspace=tmp_path / "it's.duckdb")
    assert found[key].tolist() == ["s"]
    views = rows(source, "select view_name from duckdb_views() where not internal", f"{table}.{target}")
    assert {("universal",), ("join_group",), ("join_features",), ("autocorrelation",)} <= set(views)
    assert "exists(features.value = 'x''); drop table t; --')" in names(source, f"{table}.{target}")
