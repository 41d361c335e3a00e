import naming
import numpy as np
import pandas as pd
import pytest

import protocol
import relpipe
from helpers import foreign_keys, frames, kinds, save


def ids(count, among):
    return np.random.default_rng(count).integers(1, among + 1, count)


@pytest.mark.parametrize(
    ("table", "key", "column"),
    [
        ("customers", "id", "customer_id"),
        ("Customer", "CustomerId", "CustomerID"),
        ("dim_customer", "customer_key", "customer_key"),
        ("customer", "id", "customerid"),
        ("customer", "id", "billing_customer_id"),
        ("customer", "c_custkey", "o_custkey"),
        ("department", "id", "dept_id"),
        ("categories", "id", "category_id"),
        ("district", "A1", "district_id"),
        ("people", "id", "person"),
        ("user", "id", "buyer_id"),
    ],
)
def test_usual_ways_to_name_a_key(table, key, column):
    tables = {
        table: pd.DataFrame({key: range(1, 51), "size": ids(50, 7)}),
        "sale": pd.DataFrame({"id": range(1, 301), column: ids(300, 50)}),
    }
    assert foreign_keys(relpipe.schema(tables)) == {f"sale.{column} -> {table}.{key}"}


def test_small_integers_that_fit_inside_an_id_range_are_no_keys():
    tables = frames(
        product={"id": range(1, 101), "price": ids(100, 90)},
        rating={"id": range(1, 401), "text_length": ids(400, 300)},
        sale={
            "id": range(1, 61),
            "quantity": ids(60, 9),
            "age": 17 + ids(60, 60),
            "rating": ids(60, 5),
            "target": ids(60, 2),
        },
    )
    assert relpipe.schema(tables).foreign_keys == ()


def test_an_edge_list_with_any_names_is_found_by_its_two_ends():
    tables = frames(
        user={"id": range(1, 101)},
        post={"id": range(1, 1001)},
        knows={"one": ids(400, 100), "other": ids(401, 100)[1:]},
    )
    assert foreign_keys(relpipe.schema(tables)) == {"knows.one -> user.id", "knows.other -> user.id"}


def test_a_few_dangling_values_are_tolerated_and_counted():
    tables = frames(paper={"id": range(1, 51)}, review={"paper_id": [*ids(97, 50), 777, 777, 888]})
    [key] = relpipe.schema(tables).foreign_keys
    assert (key.references, key.dangling, key.origin) == ("paper", 3, "discovered")
    assert "named after the table" in key.reason


def test_a_name_alone_is_not_enough():
    assert relpipe.schema(frames(paper={"id": range(1, 51)}, review={"paper_id": 900 + ids(97, 50)})).foreign_keys == ()


def test_a_key_that_could_point_anywhere_is_listed_as_doubtful():
    tables = frames(
        employee={"id": range(1, 9)},
        genre={"id": range(1, 26)},
        customer={"id": range(1, 41), "zone_id": 2 + ids(40, 3)},
    )
    schema = relpipe.schema(tables)
    assert schema.foreign_keys == ()
    assert ("zone_id", "employee") in {(*key.columns, key.references) for key in schema.candidates}


def test_two_tables_with_the_same_unique_column_get_one_key_between_them():
    tables = frames(
        facts={"sku_code": list("abcdef"), "x": range(6)}, labels={"sku_code": list("fedcba"), "y": [0, 1] * 3}
    )
    assert len(relpipe.schema(tables).foreign_keys) == 1


def test_text_keys_that_are_mostly_numbers_stay_text(tmp_path):
    keys = [*map(str, range(100, 160)), "smith99"]
    pd.DataFrame({"id": keys}).to_csv(tmp_path / "node.csv", index=False)
    pd.DataFrame({"cited": keys, "citing": [*keys[1:], keys[0]]}).to_csv(tmp_path / "cites.csv", index=False)
    schema = relpipe.schema(tmp_path)
    assert [key.dangling for key in schema.foreign_keys] == [0, 0] and schema.warnings == ()
    assert relpipe.query(tmp_path, "select count(cited) as n from cites")["n"][0] == 61


def spanning(count, among, seed):
    return np.random.default_rng(seed).permutation(np.arange(count) % among + 1)


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ("id home_team_id away_team_id home_shots away_shots", "home_team_id away_team_id"),
        ("id home_team_id away_team_id home_crowd away_crowd", "home_team_id away_team_id"),
        ("id round home away", "home away"),
        ("id stage home away", "home away"),
        ("id home_club away_club stage", "home_club away_club"),
        ("id white_id black_id stage", "white_id black_id"),
        ("id home_shots away_shots", ""),
        ("id math art", ""),
    ],
)
def test_a_number_that_spans_the_ids_is_not_the_end_of_a_link(columns, keys):
    match = {name: spanning(380, 380 if name == "id" else 20, seed) for seed, name in enumerate(columns.split())}
    schema = relpipe.schema(frames(team={"id": range(1, 21)}, match=match))
    assert foreign_keys(schema) == {f"match.{name} -> team.id" for name in keys.split()}


@pytest.mark.parametrize(("users", "movies"), [(100, 100), (50, 300)])
@pytest.mark.parametrize("name", ["score", "liked"])
def test_a_number_beside_a_real_key_to_the_same_table_stays_a_number(name, users, movies):
    review = {"user_id": spanning(900, users, 0), "movie_id": spanning(900, movies, 1), name: spanning(900, movies, 2)}
    schema = relpipe.schema(frames(user={"id": range(1, users + 1)}, movie={"id": range(1, movies + 1)}, review=review))
    assert foreign_keys(schema) == {"review.user_id -> user.id", "review.movie_id -> movie.id"}
    assert kinds(schema, "review")[name] == "number"


def test_an_amount_named_after_a_role_is_no_key():
    person = {"id": range(1, 101), "mother": ids(100, 99), "mother_age": 17 + ids(100, 30), "num_replies": ids(100, 9)}
    assert foreign_keys(relpipe.schema(frames(person=person))) == {"person.mother -> person.id"}


@pytest.mark.parametrize("spoiled", [["customer"], ["sale"], ["customer", "sale"]])
def test_a_stray_word_among_ids_neither_makes_a_key_nor_hides_one(spoiled, tmp_path):
    tables = frames(
        customer={"id": range(1, 301)},
        sale={"id": range(1, 1201), "buyer_id": spanning(1200, 300, 0), "boxes": [*ids(1199, 30), "many"]},
    )
    for name in spoiled:
        tables[name]["id"] = tables[name]["id"].astype(str).replace("7", "7a")
    schema = relpipe.schema(save(tmp_path, tables))
    assert foreign_keys(schema) == {"sale.buyer_id -> customer.id"}
    assert ("99% of" if "customer" in spoiled else "100% of") in schema.foreign_keys[0].reason


def test_padded_ids_are_codes_but_two_padded_counters_are_not_one_key():
    customer, sale = ([f"{at:05}" for at in range(1, count)] for count in (31, 121))
    tables = frames(customer={"id": customer}, sale={"id": sale, "payer": customer[:6] * 20})
    assert foreign_keys(relpipe.schema(tables)) == {"sale.payer -> customer.id"}


@pytest.mark.parametrize("key", ["DeptNo", "id"])
def test_a_short_name_is_followed_where_its_values_span_the_key(key):
    schema = relpipe.schema(
        frames(Departments={key: range(1, 7)}, staff={"id": range(1001, 1101), "Dept": ids(100, 6)})
    )
    assert foreign_keys(schema) == {f"staff.Dept -> Departments.{key}"}


def test_the_ids_of_a_table_that_is_not_there_are_no_candidates_for_larger_ones():
    schema = relpipe.schema(frames(product={"id": range(1, 41)}, sale={"id": range(1, 301), "store_id": ids(300, 8)}))
    assert schema.foreign_keys == schema.candidates == ()


def test_codes_that_would_fit_any_ids_without_their_zeros_are_not_reported():
    assert relpipe.schema(frames(sale={"id": range(1, 61), "region": ["01", "02", "05"] * 20})).warnings == ()


@pytest.mark.parametrize("name", naming.SCHEMAS)
def test_keys_in_many_naming_habits_are_found_and_none_is_false(name):
    tables, true = naming.generated(name)
    found = foreign_keys(relpipe.schema(tables))
    assert found <= true and true - found <= {"project.dnum -> department.dno"}


def test_the_public_databases_reach_their_targets(data):
    names = sorted(it.stem for it in protocol.KEYS.glob("*.json"))
    right, false, missed, listed = np.sum([list(map(len, protocol.found_keys(name))) for name in names], axis=0)
    assert len(names) == 21 and right >= 0.97 * (right + false) and right >= 0.95 * (right + missed)
    assert listed >= 0.9 * missed


def test_a_column_of_nulls_is_no_key():
    sale = {"id": range(1, 61), "coupon_id": pd.Series([None] * 60, dtype="Int64")}
    assert relpipe.schema(frames(coupon={"id": range(1, 9)}, sale=sale)).foreign_keys == ()


def test_a_natural_key_is_followed_but_not_a_copy_beside_the_id():
    product = {"id": range(1, 31), "sku": [f"S-{it}" for it in range(30)], "name": [f"tea {it}" for it in range(30)]}
    product["sku"][7] = None
    picks = ids(200, 7)
    line = {"product_id": picks + 1, "product_name": np.array(product["name"])[picks]}
    schema = relpipe.schema(frames(product=product, stock={"sku": np.array(product["sku"])[picks - 1]}, line=line))
    assert foreign_keys(schema) == {"stock.sku -> product.sku", "line.product_id -> product.id"}


def test_tables_of_the_same_pairs_are_siblings_unless_one_is_a_choice_that_many_rows_keep_to():
    part, supplier = np.divmod(np.random.default_rng(0).choice(40 * 30, 120, replace=False), 30)
    offer = pd.DataFrame({"part_id": part + 1, "supplier_id": supplier + 1})
    tables = frames(part={"id": range(1, 41)}, supplier={"id": range(1, 31)}, offer=offer, audit=offer[:90])
    schema = relpipe.schema(tables | {"delivery": offer.sample(600, replace=True, random_state=0)})
    assert {it for it in foreign_keys(schema) if "+" in it} == {
        "delivery.part_id+supplier_id -> offer.part_id+supplier_id"
    }
    assert [(key.table, key.references) for key in schema.candidates] == [("audit", "offer")]
