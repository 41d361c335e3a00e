"""A column that holds lists of records is a child table, in every kind of source."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import features, foreign_keys, rows, run, save, write

RANDOM = np.random.default_rng(0)
LISTS = [
    [
        {"sku": f"S{RANDOM.integers(30):02}", "mass": int(mass)}
        for mass in RANDOM.integers(1, 3000, RANDOM.integers(1, 5))
    ]
    for _ in range(200)
]
MEANS = [np.mean([item["mass"] for item in items]) for items in LISTS]
LABELS = pd.Series(np.where(np.array(MEANS) > 1500, "freight", "post"))
ORDERS = pd.DataFrame({"order_no": np.arange(200) + 700, "items": LISTS, "label": LABELS.mask(np.arange(200) < 40)})


def as_json_lines(folder, orders=ORDERS, name="order"):
    return write(folder, **{f"{name}_jsonl": orders.to_json(orient="records", lines=True)})


def as_json_in_csv(folder):
    return save(folder, {"order": ORDERS.assign(items=ORDERS["items"].map(json.dumps))})


def as_parquet(folder):
    lines = as_json_lines(folder / "lines") / "order.jsonl"
    duckdb.execute(f"copy (from read_json('{lines}')) to '{folder}/order.parquet'")
    return folder


@pytest.mark.parametrize("source_in", [as_json_lines, as_json_in_csv, as_parquet, lambda _: {"order": ORDERS}])
def test_its_records_are_aggregated(source_in, tmp_path, engine):
    found = features(source_in(tmp_path), "order.label", engine=engine)
    assert [found[700 + row, "avg(order_items.mass)"] for row in range(200)] == pytest.approx(MEANS)


def test_its_fields_are_flattened_and_may_hold_keys_and_more_records(tmp_path):
    lines = [
        {"id": 7, "lines": [{"id": 1, "product_id": 31, "size": {"cm": 2.5}, "taxes": [{"rate": 7}, {"rate": 1}]}]},
        {"id": 8, "lines": []},
        {"id": 9, "lines": [{"ID": 2, "product_id": 35, "size": None, "a/b's": "x"}, None]},
        {"id": 10},
    ]
    write(tmp_path, order_jsonl="\n".join(map(json.dumps, lines)), product_csv="product_id\n31\n35\n")
    assert foreign_keys(relpipe.schema(tmp_path)) == {
        "order_lines.order_record -> order.record",
        "order_lines.product_id -> product.product_id",
        "order_lines_taxes.order_lines_record -> order_lines.record",
    }
    joined = (
        'select o.id, l.id, size_cm, "a/b\'s" from "order" o join order_lines l on o.record = order_record order by 1'
    )
    assert rows(tmp_path, joined) == [(7, 1, 2.5, None), (9, 2, None, "x")]
    assert rows(tmp_path, "select sum(rate) from order_lines_taxes") == [(8,)]


@pytest.mark.parametrize("cell", ['[{"a": 1}, 2]', "[{'a': 1}]", "[{sic}] as it was said"])
def test_a_column_with_anything_else_stays_as_it_is(cell):
    source = {"t": pd.DataFrame({"id": [1, 2], "x": ['[{"a": 1}]', cell]})}
    assert [table.name for table in relpipe.schema(source).tables] == ["t"]


def test_it_can_be_named_like_any_table(tmp_path):
    source = as_json_lines(tmp_path)
    names = {name for _, name in features(source, "label")}  # the file is still one table, so the target may be bare
    assert run("schema", source, "-o", source / "relpipe.toml").exit_code == 0
    assert {name for _, name in features(source, "order.label")} == names
    (source / "relpipe.toml").unlink()
    assert not any("mass" in name for _, name in features(source, "order.label", ignore="order_items.mass"))
    for ignored in ("order_items", "order.items"):
        assert features(source, "order.label", ignore=ignored) == {}
    assert relpipe.fit(source, "order_items.mass", method="majority").known == sum(map(len, LISTS))


def test_its_records_can_be_the_events_of_a_forecast(tmp_path):
    days = pd.date_range("2024-01-01", "2024-12-31").astype(str)
    visits = [[{"on": day} for day in days[start :: 5 if start % 2 else 70]] for start in range(40)]
    source = as_json_lines(tmp_path, pd.DataFrame({"id": range(40), "visits": visits}), "member")
    question = {"events": "member_visits", "outcome": "count(*) > 2", "within": "30d", "method": "ic"}
    assert relpipe.forecast(source, "member", **question)["prediction"].tolist() == [False, True] * 20


def test_a_model_reads_the_next_batch_alike(tmp_path, engine):
    source = as_json_lines(tmp_path / "fit")
    relpipe.fit(source, "order.label", method="ic", output=tmp_path / "m")
    expected = relpipe.predict(source, tmp_path / "m")
    assert (expected["prediction"] == LABELS[:40]).mean() > 0.85
    batch = as_json_lines(tmp_path / "next", ORDERS[:40][::-1], "orders_of_may")
    pd.testing.assert_frame_equal(relpipe.predict(batch, tmp_path / "m", engine=engine), expected)
    empty = as_json_lines(tmp_path / "empty", ORDERS[:2].assign(items=[[], []]))
    assert len(relpipe.predict(empty, tmp_path / "m")) == 2
    with pytest.raises(relpipe.DataError, match=r'needs lists of records in "order\.items"'):
        relpipe.predict(as_json_lines(tmp_path / "without", ORDERS.drop(columns="items")), tmp_path / "m")


def test_no_query_is_exported_for_a_table_that_no_warehouse_has(tmp_path):
    with pytest.raises(relpipe.UsageError, match=r"order\.items"):
        relpipe.fit({"order": ORDERS}, "order.label", method="ic", sql=tmp_path / "m.sql")


RECORDS = [{"id": number, "tags": {"size": number / 2}} for number in range(12)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"object": "list", "has_more": False, "data": RECORDS}, indent=2),
        json.dumps({"result": {"errors": [], "items": RECORDS}}),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps(RECORDS[:5]) + json.dumps(RECORDS[5:]),
    ],
)
def test_records_that_are_wrapped_indented_or_in_pages(text, tmp_path):
    assert rows(write(tmp_path, t_json=text), "from t") == [(number, number / 2) for number in range(12)]
