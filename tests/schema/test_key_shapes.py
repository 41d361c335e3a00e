"""Polymorphic keys, lists of ids, tenants' keys, loose matches and views: found, declared, followed and saved."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import features, foreign_keys, frames, rows, run, save

IDS = np.arange(1, 61)
LABELS = np.where(IDS % 5 == 0, None, np.where(IDS % 2, "odd", "even"))


def comments(kinds=("post", "photo")):
    """Each post has one comment with its id as the tone, and each photo two with the opposite."""
    comment = {"owner_type": np.repeat([kinds[0], kinds[1], kinds[1]], 60), "owner_id": np.tile(IDS, 3)}
    tables = frames(post={"id": IDS, "label": LABELS}, photo={"id": IDS, "size": IDS % 7})
    return tables | frames(comment={"id": range(1, 181), **comment, "tone": np.concatenate([IDS, -IDS, -IDS]) + 0.5})


@pytest.mark.parametrize(
    "kinds", [("post", "photo"), ("App\\Models\\Post", "App\\Models\\Photo"), ("Posts", "media.Photo")]
)
def test_a_type_column_says_which_table_an_id_is_of(kinds):
    schema = relpipe.schema(comments(kinds)).to_dict()
    assert schema["foreign_keys"] == [] and list(schema)[-1] == "other_keys"
    assert {it["references"]: it["where"] for it in schema["other_keys"]} == {
        "post": {"owner_type": kinds[0]},
        "photo": {"owner_type": kinds[1]},
    }
    found = features(comments(kinds), "post.label")
    assert (found[7, "count(comment)"], found[7, "sum(comment.tone)"]) == (1, 7.5)


def test_two_spellings_of_one_type_are_one_key(tmp_path):
    tables = comments()
    tables["comment"].loc[:29, "owner_type"] = "App\\Post"
    run("schema", save(tmp_path, tables), "-o", tmp_path / "relpipe.toml", "-q")
    for source in (tables, tmp_path):
        where = {it["references"]: it["where"] for it in relpipe.schema(source).to_dict()["other_keys"]}
        assert where["post"] == {"owner_type": ["App\\Post", "post"]}
        found = features(source, "post.label")
        assert (found[7, "sum(comment.tone)"], found[47, "sum(comment.tone)"]) == (7.5, 47.5)


def test_the_type_may_be_a_key_to_a_table_of_types():
    tables = comments((3, 4)) | frames(
        django_content_type={"id": [1, 2, 3, 4], "model": ["user", "log", "post", "photo"]}
    )
    tables["comment"] = tables["comment"].rename(columns={"owner_type": "content_type_id", "owner_id": "object_id"})
    assert features(tables, "post.label")[7, "sum(comment.tone)"] == 7.5


def playlists(spell=json.dumps):
    lists = [[int(it), int(it) + 100, 200] for it in IDS]
    track = {"id": range(1, 201), "tempo": np.arange(1, 201) + 0.5, "label": ["a", "b", None, "a"] * 50}
    return frames(playlist={"id": IDS, "track_ids": list(map(spell, lists)), "label": LABELS}, track=track)


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        list,
        lambda it: [*map(float, it)],
        lambda it: "|".join(map(str, it)),
        lambda it: "{" + str(it)[1:-1] + "}",
    ],
)
@pytest.mark.slow
def test_a_list_of_ids_is_followed_both_ways(spell):
    tables = playlists(spell)
    [key] = relpipe.schema(tables).other_keys
    assert (key.columns, key.references, key.list, key.dangling) == (("track_ids",), "track", True, 0)
    assert features(tables, "playlist.label")[7, "sum(track.tempo)"] == 7.5 + 107.5 + 200.5
    assert rows(tables, "select count(*) from join_track", "playlist.label") == [(180,)]
    found = features(tables, "track.label")
    assert (found[200, "count(playlist)"], found[107, "count(playlist)"]) == (60, 1)


def test_a_list_of_a_tables_own_ids_links_its_rows():
    person = {"id": IDS, "person_ids": [f"{it % 60 + 1};{(it + 1) % 60 + 1}" for it in IDS], "label": LABELS}
    linked = "select target from links where path = 'person_ids' and source = 7 order by 1"
    assert rows(frames(person=person), linked, "person.label") == [(8,), (9,)]


def test_ids_that_count_within_a_tenant_make_composite_keys():
    tenant, number = np.repeat([1, 2, 3], 20), np.tile(np.arange(1, 21), 3)
    customer = {"tenant_id": tenant, "id": number, "label": LABELS}
    invoice = {"tenant_id": tenant, "id": number, "customer_id": 21 - number, "total": 100 * tenant + 21.5 - number}
    tables = frames(tenant={"id": [1, 2, 3]}, customer=customer, invoice=invoice, plan={"id": range(1, 21)})
    assert foreign_keys(relpipe.schema(tables)) == {
        "invoice.tenant_id+customer_id -> customer.tenant_id+id",
        *(f"{name}.tenant_id -> tenant.id" for name in ("customer", "invoice")),
    }
    assert features(tables, "customer.label")["2|7", "sum(invoice.total)"] == 207.5


def sales(child="c{}", parent="C{}"):
    sale = {"customer_id": [*map(parent.format, IDS), *map(child.format, IDS)], "total": np.tile(IDS, 2) + 0.5}
    return frames(customer={"id": list(map(parent.format, IDS)), "label": LABELS}, sale=sale)


@pytest.mark.parametrize(("child", "parent"), [("c{}", "C{}"), ("C{}  ", "C{}"), ("{}", "{:05}")])
def test_text_keys_match_without_case_and_padding_and_that_is_said(child, parent):
    schema = relpipe.schema(sales(child, parent))
    assert [(key.match, key.dangling) for key in schema.foreign_keys] == [("loose", 0)]
    assert ["In 60 rows" in it and "without regard to letter case or padding" in it for it in schema.warnings] == [True]
    assert features(sales(child, parent), "customer.label")[parent.format(7), "sum(sale.total)"] == 15


def test_they_do_not_where_two_parents_would_be_equal_or_the_file_says_so(tmp_path):
    tables = sales()
    tables["customer"].loc[60] = ["c1", "odd"]
    schema = relpipe.schema(tables)
    assert schema.foreign_keys[0].dangling == 59 and 'would then both be "c1"' in schema.warnings[0]
    declared = (
        'version = 1\n[tables.sale]\nforeign_keys = [{{ columns = ["customer_id"], references = "customer"{} }}]\n'
    )
    for name, its, more, dangling in (("a", sales(), "", 0), ("b", sales(), ', match = "exact"', 60)):
        (save(tmp_path / name, its) / "relpipe.toml").write_text(declared.format(more))
        assert relpipe.schema(tmp_path / name).foreign_keys[0].dangling == dangling
    (save(tmp_path / "c", tables) / "relpipe.toml").write_text(declared.format(', match = "loose"'))
    with pytest.raises(relpipe.DataError, match='are both "c1"'):
        relpipe.schema(tmp_path / "c")


@pytest.mark.parametrize(
    ("make", "target"), [(comments, "post.label"), (playlists, "playlist.label"), (sales, "customer.label")]
)
@pytest.mark.slow
def test_each_shape_survives_the_schema_file_a_model_and_an_export(make, target, tmp_path):
    source = save(tmp_path / "source", make())
    expected = relpipe.classify(source, target, method="ic")
    relpipe.fit(source, target, method="ic", output=tmp_path / "model", sql=tmp_path / "score.sql")
    assert relpipe.predict(source, tmp_path / "model").p_odd.to_numpy() == pytest.approx(expected.p_odd, abs=1e-6)
    with duckdb.connect() as warehouse:
        for file in source.iterdir():
            warehouse.read_csv(str(file)).create(file.stem)
        scored = warehouse.execute((tmp_path / "score.sql").read_text()).df().sort_values("id")
    assert scored.p_odd.to_numpy() == pytest.approx(expected.p_odd, abs=1e-6)
    run("schema", source, "-o", tmp_path / "relpipe.toml", "-q")
    declared = relpipe.schema(source, schema=tmp_path / "relpipe.toml")
    assert {key.origin for key in (*declared.foreign_keys, *declared.other_keys)} == {"declared"}
    pd.testing.assert_frame_equal(
        relpipe.classify(source, target, method="ic", schema=tmp_path / "relpipe.toml"), expected
    )


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ('where = "post"', "columns and their values"),
        ('match = "fuzzy"', '"exact" or "loose"'),
        ('where = { kind = "post" }', 'no column "kind"'),
    ],
)
def test_a_wrong_shape_in_the_file_is_named(entry, says, tmp_path):
    key = f'{{ columns = ["owner_id"], references = "post", {entry} }}'
    (save(tmp_path, comments()) / "relpipe.toml").write_text(f"version = 1\n[tables.comment]\nforeign_keys = [{key}]\n")
    with pytest.raises(relpipe.DataError, match=says):
        relpipe.schema(tmp_path)


@pytest.mark.parametrize(("connect", "name"), [(sqlite3.connect, "shop.sqlite"), (duckdb.connect, "shop.duckdb")])
def test_a_view_over_the_targets_table_is_no_evidence(connect, name, tmp_path, caplog):
    with closing(connect(str(tmp_path / name))) as database:
        database.execute("create table post (id integer primary key, label text)")
        database.executemany("insert into post values (?, ?)", list(zip(IDS.tolist(), LABELS, strict=True)))
        database.execute("create table raw_vote as select id as n, id % 7 as stars from post")
        database.execute('create view listing as select id as post_id, label as shown from "post"')
        database.execute("create view front as select post_id, shown as title from listing")
        database.execute("create view vote as select n as post_id, stars from raw_vote")
        database.commit()
    with caplog.at_level("INFO", "relpipe"):
        names = {name for _, name in features(tmp_path / name, "post.label", ignore="raw_vote")}
    assert any("vote.stars" in it for it in names) and not any("listing" in it or "front" in it for it in names)
    assert 'the views "front", "listing", which read "post"' in "".join(caplog.messages)
