"""A column's values decide what it is. Its name only breaks a tie."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import foreign_keys, frames, kinds, rows, save

SIZE = 1200
RANDOM = np.random.default_rng(0)
INCOMES = RANDOM.lognormal(10.8, 0.3, SIZE).astype(int)
AMOUNTS = {
    "loan_term": RANDOM.choice([12, 24, 36, 60], SIZE),
    "lease_term": RANDOM.integers(6, 73, SIZE),
    "n_tags": RANDOM.poisson(2, SIZE),
    "num_types": RANDOM.integers(1, 5, SIZE),
    "word": RANDOM.integers(50, 900, SIZE),
    "label": INCOMES,
    "class": RANDOM.integers(20_000, 90_000, SIZE),
    "age_category": RANDOM.normal(45, 12, SIZE).astype(int),
    "reynolds_number": INCOMES,
    "mach_number": RANDOM.gamma(9, 0.1, SIZE).round(3),
    "amount_repaid": RANDOM.integers(5, 9000, SIZE),
    "fee_repaid": RANDOM.uniform(5, 900, SIZE).round(2),
}
CODES = {
    "status": RANDOM.choice([1, 2, 3], SIZE, p=[0.7, 0.2, 0.1]),
    "depot_code": RANDOM.integers(1, 13, SIZE),
    "zip": RANDOM.choice(RANDOM.integers(10_000, 99_999, 80), SIZE, p=RANDOM.dirichlet(np.ones(80))),
    "product_class": RANDOM.geometric(0.1, SIZE),  # numbered from the commonest on
    "customer_no": RANDOM.triangular(1000, 1000, 1300, SIZE).astype(int),  # the oldest have bought most
    "parcel_number": np.repeat(1000 * RANDOM.normal(50, 9, SIZE // 2).astype(int) + RANDOM.integers(60, size=600), 2),
    "store_id": RANDOM.normal(45, 12, SIZE).astype(int),
    "icd_code": RANDOM.choice(["250.00", "250.0", "401.9", "428.1"], SIZE),
}


def loans(columns):
    loan = {"id": range(SIZE), "client_id": RANDOM.integers(500, size=SIZE), **columns}
    return frames(loan=loan, client={"id": range(500)})


@pytest.mark.parametrize("as_text", [False, True])
def test_amounts_stay_numbers_under_any_name(as_text, tmp_path):
    source = save(tmp_path, loans(AMOUNTS | CODES)) if as_text else loans(AMOUNTS | CODES)
    found = kinds(relpipe.schema(source), "loan")
    assert {name: found[name] for name in AMOUNTS} == dict.fromkeys(AMOUNTS, "number")
    assert {found[name] for name in CODES} == {"category", "entity"}


def test_numbers_are_tokens_in_a_table_that_lists_them():
    words = [(node, word, 1 + word % 3) for node in range(100) for word in RANDOM.choice(300, 4, replace=False)]
    source = {
        "node": pd.DataFrame({"id": range(100)}),
        "bag": pd.DataFrame(words, columns=["node_id", "term", "times"]),
    }
    assert kinds(relpipe.schema(source), "bag")["term"] == "category"


@pytest.mark.parametrize("name", ["label", "class", "account_id"])
def test_a_target_of_amounts_is_a_number_whatever_it_is_called(name):
    county = {"id": range(SIZE), "x": np.log(INCOMES), name: pd.Series(INCOMES).mask(np.arange(SIZE) < 50)}
    assert relpipe.fit(frames(county=county), f"county.{name}", method="ic").classes == ()
    with pytest.raises(relpipe.DataError, match="Use `relpipe regress`"):
        relpipe.classify(frames(county=county), f"county.{name}")


@pytest.mark.parametrize(
    ("name", "first", "spell"),
    [
        ("PolicyNumber", 1, int),
        ("c2", 1, int),
        ("c2", 0, int),
        ("policy_no", 5001, int),
        ("c2", 1, "CLM-{:04}".format),
        ("docket", 1, lambda number: f"{number * 2654435761 % 16**6:06X}"),
    ],
)
def test_a_column_that_counts_the_rows_is_the_key_of_the_next_batch_too(name, first, spell):
    def claims(start, count):
        mass = RANDOM.integers(1, 900, count)
        return pd.DataFrame({"mass": mass, name: map(spell, range(start, start + count)), "late": mass > 600})

    model = relpipe.fit({"claim": claims(first, 200)}, "claim.late", method="ic")
    batch = claims(first + 200, 30).assign(late=None).sample(frac=1, random_state=0)
    predictions = relpipe.predict({"claim": batch}, model).merge(batch, on=name)
    assert len(predictions) == 30 and (predictions["prediction"] == (predictions["mass"] > 600)).mean() > 0.9


def test_a_year_and_the_index_of_an_export_are_no_keys(tmp_path):
    pd.DataFrame({"rain": RANDOM.random(40), "year": range(1980, 2020)}).to_csv(tmp_path / "harvest.csv")
    schema = relpipe.schema(tmp_path)
    assert schema.tables[0].primary_key == () and kinds(schema, "harvest")["year"] == "number"


def test_the_key_of_an_empty_table_is_only_offered():
    source = frames(customer={"id": [1, 2, 3], "plan_id": [1, 1, 2]}, plan={"id": []}, refund={"customer_id": []})
    schema = relpipe.schema(source)
    assert foreign_keys(schema) == set()
    assert [key.table for key in schema.candidates if key.table != "customer"] == ["refund"]


@pytest.mark.parametrize(
    "numbers", [RANDOM.normal(50, 9, 70).round(1), RANDOM.integers(18, 90, 70), RANDOM.integers(0, 9, 70)]
)
def test_numbers_among_remarks_stay_numbers(numbers, engine):
    remarks = ["not measured", "see notes", "<0.5"] * 10
    source = frames(t={"id": range(100), "x": [*map(str, numbers), *remarks]})
    assert rows(source, "select x from t order by id", engine=engine) == [(x,) for x in [*numbers, *[None] * 30]]
    assert "30 values unlike the rest" in relpipe.schema(source, engine=engine).warnings[0]


@pytest.mark.parametrize(
    "cells",
    [
        [*range(36, 46)] * 7 + ["S", "M", "XL"] * 10,
        [*range(85100, 85170), *(f"{code}A" for code in range(85100, 85130))],
        [1, 2] * 35 + ["three or more"] * 30,
    ],
)
def test_sizes_and_codes_among_numbers_are_kept(cells):
    source = frames(t={"id": range(100), "x": list(map(str, cells))})
    assert rows(source, "select x from t") == [(str(cell),) for cell in cells]


def test_fullwidth_digits_are_digits(engine):
    source = frames(t={"id": [1, 2], "x": ["\uff11\uff12\uff0e\uff15", "3.25"]})
    assert rows(source, "select x from t order by id", engine=engine) == [(12.5,), (3.25,)]
