"""Rows that repeat with their id count once. Rows that only look alike all count."""

import json

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import foreign_keys, rows, save, write
from relpipe import DataError

COUNT = 300
OVERLAP = 60


def sales(name="id", ids=None):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            name: np.arange(COUNT) + 5001 if ids is None else ids,
            "customer_id": random.integers(1, 81, COUNT),
            "day": (np.datetime64("2024-01-01") + np.sort(random.integers(0, 200, COUNT)).astype("m8[D]")).astype(str),
            "amount": random.gamma(2, 20, COUNT).round(2),
            "status": random.choice(["open", "paid"], COUNT),
        }
    )


def customers(name="id"):
    return pd.DataFrame({name: range(1, 81), "score": np.random.default_rng(1).normal(size=80).round(3)})


def lines(owner="order_id", number="line_no"):
    random = np.random.default_rng(2)
    orders = np.repeat(np.arange(150) + 700, random.integers(1, 5, 150))
    table = pd.DataFrame({owner: orders})
    table[number] = table.groupby(owner).cumcount() + 1
    return table.assign(price=random.gamma(2, 20, len(table)).round(2))


def with_overlap(table, **later):
    return pd.concat([table, table.tail(OVERLAP).assign(**later)])


def count(source, table="sale", **options):
    return rows(source, f"select count(*) from {table}", **options)[0][0]


@pytest.mark.parametrize(
    "table",
    [
        sales(),
        sales("beleg"),
        sales("伝票", [f"A-{number * 7:05}" for number in range(COUNT)]),
        sales("ref", 10**8 + np.arange(COUNT) ** 3).sample(frac=1, random_state=0),
        sales("beleg").iloc[:, ::-1],
        lines(),
        lines("auftrag", "pos"),
    ],
)
def test_rows_that_repeat_with_their_id_count_once(tmp_path, table):
    source = save(tmp_path, {"sale": with_overlap(table), "customer": customers()})
    assert rows(source, "select * from sale") == rows(save(tmp_path / "clean", {"sale": table}), "select * from sale")


def test_the_warning_names_the_table_the_count_and_the_id(tmp_path):
    [warning] = relpipe.schema(save(tmp_path, {"sale": with_overlap(sales("beleg"))})).warnings
    assert warning.startswith('Left out of "sale": 60 rows with the same "beleg"')


@pytest.mark.parametrize("name", ["id", "beleg"])
def test_the_last_export_has_the_say(tmp_path, name):
    table = sales(name).assign(shipped=None)
    source = save(tmp_path, {"sale": with_overlap(table, status="sent", shipped="2024-09-01")})
    assert rows(source, "select count(*), count(shipped), count_if(status = 'sent') from sale") == [(COUNT, 60, 60)]
    assert "the last is kept" in relpipe.schema(source).warnings[0]


def test_exports_that_were_sorted_by_their_id_count_once(tmp_path):
    table = with_overlap(sales(), status="sent").sort_values("id", kind="stable")
    assert count(save(tmp_path, {"sale": table})) == COUNT


def test_a_load_time_says_which_of_several_parts_is_the_last(tmp_path, engine):
    table = sales("beleg").assign(loaded="2024-08-01", note="1.50")
    later = table.tail(OVERLAP).assign(
        loaded="2024-09-01", status=lambda rows: rows.status.mask(rows.index % 3 == 0, "x")
    )
    save(tmp_path / "sale.csv", {"part-0": later, "part-1": table})
    query = "select count(*), count(case when status = 'x' then 1 end) from sale"
    assert rows(tmp_path, query, engine=engine) == [(COUNT, 20)]


@pytest.mark.parametrize(("stamp", "changed"), [("stand", 0), ("loaded_at", 15)])
def test_whole_exports_with_their_dates_count_once(tmp_path, stamp, changed):
    later = sales().assign(**{stamp: "2024-09-01"})
    later.loc[later.index < changed, "status"] = "sent"
    assert count(save(tmp_path, {"sale": pd.concat([sales().assign(**{stamp: "2024-08-01"}), later])})) == COUNT


def test_a_parent_that_was_exported_twice_is_still_found(tmp_path):
    tables = {"sale": sales().rename(columns={"customer_id": "kunde"}), "stamm": customers("kunde")}
    clean = foreign_keys(relpipe.schema(save(tmp_path / "clean", tables)))
    twice = relpipe.schema(save(tmp_path / "twice", tables | {"stamm": pd.concat([tables["stamm"]] * 2)}))
    assert len(clean) == 1
    assert foreign_keys(twice) == clean


def test_a_short_list_that_was_exported_twice_counts_once(tmp_path):
    states = pd.DataFrame({"status": ["open", "paid"] * 2, "meaning": ["to be paid", "all settled"] * 2})
    assert count(save(tmp_path, {"sale": sales(), "stufen": states}), "stufen") == 2


def versions(start):
    first = customers("customer_id").assign(tier="a", **{start: "2020-01-01"})
    return pd.concat([first, first.tail(30).assign(tier="b", **{start: "2023-01-01"})])


def panel(**periods):
    """Each customer in each of four periods. Little changes between them."""
    [(name, values)] = periods.items()
    table = customers("customer_id").merge(pd.DataFrame({name: values}), how="cross")
    return table.assign(joined="2020-01-01", is_active=table.index % 47 > 0).sort_values(name)


def flat_orders():
    """A row for each of an order's items, which is all that they differ in."""
    random = np.random.default_rng(3)
    table = sales("order_id")
    table = table.loc[table.index.repeat(random.choice([1, 1, 1, 2, 3], COUNT))]
    return table.assign(item=random.choice(["tea", "jam", "rye"], len(table)))


def payments():
    """Each customer pays the same amount once or twice."""
    return with_overlap(customers("customer_id").rename(columns={"score": "amount"}))


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("sale", with_overlap(sales().drop(columns="id"))),
        ("sale", with_overlap(lines().drop(columns="line_no"))),
        ("link", with_overlap(pd.DataFrame({"customer_id": range(1, 81), "other_customer_id": range(80, 0, -1)}))),
        ("payment", payments()),
        ("customers", versions("valid_from")),
        ("customers", versions("ab")),
        ("customers", panel(month=["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"])),
        ("customers", panel(wave=["spring", "summer", "autumn", "winter"])),
        ("orders", flat_orders()),
        ("orders", lines().drop(columns="line_no")),
        ("orders", lines().drop(columns="price").assign(day=lambda table: table.order_id / 7)),
        ("visit", customers("patient").sample(400, replace=True, random_state=0)),
    ],
)
def test_rows_that_are_no_copies_all_count(tmp_path, name, table):
    parents = {} if name == "customers" else {"customer": customers()}
    assert count(save(tmp_path, {name: table, **parents}), name) == len(table)


@pytest.mark.parametrize(("key", "expected"), [('["day", "amount"]', COUNT), ("[]", COUNT + OVERLAP)])
def test_the_schema_file_says_what_the_id_is(tmp_path, key, expected):
    source = save(tmp_path, {"sale": with_overlap(sales())})
    write(source, relpipe_toml=f"version = 1\n[tables.sale]\nprimary_key = {key}\n")
    assert count(source) == expected


def test_the_records_of_a_copy_go_with_it(tmp_path):
    orders = [{"id": number, "items": [{"mass": number}, {"mass": 1}]} for number in [*range(40), *range(30, 40)]]
    source = write(tmp_path, sale_jsonl="\n".join(map(json.dumps, orders)))
    assert (count(source), count(source, "sale_items")) == (40, 80)


def labeled():
    table = sales(ids=[f"{number:04}" for number in range(COUNT)])
    return table.assign(status=table.status.mask(table.index % 4 == 0))


def test_a_label_that_one_copy_has_is_known_and_two_labels_are_refused(tmp_path):
    table = labeled()
    predicted = relpipe.classify(save(tmp_path, {"sale": with_overlap(table, status=None)}), "sale.status", method="ic")
    assert predicted["id"].tolist() == table["id"][table.status.isna()].tolist()
    with pytest.raises(DataError, match=r'"id" has the duplicate value "02.*disagree on the target'):
        relpipe.classify(save(tmp_path, {"sale": with_overlap(table, status="paid")}), "sale.status")


@pytest.mark.parametrize("name", ["id", "beleg"])
def test_a_model_counts_a_feed_once_that_was_loaded_twice(tmp_path, name):
    customer = customers().assign(kind=["a", "b", "b", None] * 20)
    clean = save(tmp_path / "clean", {"customer": customer, "sale": sales(name)})
    twice = save(tmp_path / "twice", {"customer": with_overlap(customer), "sale": pd.concat([sales(name)] * 2)})
    model = relpipe.fit(clean, "customer.kind", method="ic")
    predicted = relpipe.predict(twice, model, strict=True)
    assert predicted.equals(relpipe.predict(clean, model))
    assert any('"sale": 300 rows' in warning for warning in predicted.attrs["warnings"])
