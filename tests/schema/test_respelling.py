"""At predict, a value that is only spelled otherwise than at the fit means the same."""

import itertools

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import save, store

RANDOM = np.random.default_rng(0)
MEMBER = RANDOM.random(200) < 0.5
SPELLINGS = [(False, True), (0, 1), (0.0, 1.0), ("no", "yes"), ("N", "Y"), ("f", "t"), (0, -1)]


def parcels(values, truth=MEMBER):
    label = pd.Series(np.where(truth, "kept", "sent back")).mask(np.arange(200) < 50)
    return {"parcel": pd.DataFrame({"id": range(200), "x": values, "label": label})}


@pytest.mark.parametrize("at_fit", SPELLINGS[:4])
def test_yes_and_no_in_any_spelling(at_fit, tmp_path):
    model = relpipe.fit(parcels(np.array(at_fit)[MEMBER * 1]), "parcel.label", method="ic")
    for today, as_text in itertools.product(SPELLINGS, (False, True)):
        source = parcels(np.array(today)[MEMBER * 1])
        predictions = relpipe.predict(save(tmp_path, source) if as_text else source, model, strict=True)
        assert (predictions["prediction"] == "kept").tolist() == MEMBER[:50].tolist(), today


def test_codes_that_a_spreadsheet_stripped_of_their_zeros():
    codes = RANDOM.integers(1, 9, 200)
    model = relpipe.fit(parcels([f"{code:03}" for code in codes], codes % 2 == 0), "parcel.label", method="ic")
    predictions = relpipe.predict(parcels(codes, codes % 2 == 0), model)
    assert (predictions["prediction"] == "kept").tolist() == (codes[:50] % 2 == 0).tolist()


def test_other_words_for_true_and_false_are_refused():
    model = relpipe.fit(parcels(MEMBER), "parcel.label", method="ic")
    with pytest.raises(relpipe.DataError, match='was true or false in the fit, and now has "FALSCH", "WAHR"'):
        relpipe.predict(parcels(np.where(MEMBER, "WAHR", "FALSCH")), model)


def test_a_category_in_another_letter_case():
    model = relpipe.fit(parcels(np.where(MEMBER, "CA", "NY")), "parcel.label", method="ic")
    predictions = relpipe.predict(parcels(np.where(MEMBER, "Ca", "ny")), model)
    assert (predictions["prediction"] == "kept").tolist() == MEMBER[:50].tolist()


@pytest.mark.parametrize("at_fit", ["fractions", "signs"])
def test_percentages_with_and_without_their_signs(at_fit):
    points = RANDOM.integers(20, 300, 200) / 10
    spellings = {"fractions": points / 100, "signs": [f"{point}%" for point in points], "points": points}
    model = relpipe.fit(parcels(spellings[at_fit], points > 15), "parcel.label", method="ic")
    expected = relpipe.predict(parcels(spellings[at_fit], points > 15), model)
    for today in ("signs",) if at_fit == "fractions" else ("fractions", "points"):
        pd.testing.assert_frame_equal(relpipe.predict(parcels(spellings[today], points > 15), model), expected)


def test_letters_that_are_no_answers_are_not_guessed():
    model = relpipe.fit(parcels(np.where(MEMBER, "M", "F")), "parcel.label", method="ic")
    with pytest.raises(relpipe.QualityError):
        relpipe.predict(parcels(MEMBER * 1), model, strict=True)


def test_a_flag_of_a_forecasts_events():
    tables = store()
    tables["invoice"]["gift"] = tables["invoice"]["customer_id"] % 2 == 0
    question = {"events": "invoice", "outcome": "count(*) filter (where gift) > 0", "within": "30d", "method": "ic"}
    model = relpipe.fit(tables, "customer", **question)
    today = tables | {"invoice": tables["invoice"].astype({"gift": int})}
    pd.testing.assert_frame_equal(relpipe.predict(today, model), relpipe.predict(tables, model))


def test_dates_in_the_other_order_are_refused():
    days = pd.date_range("2024-01-01", periods=200)
    model = relpipe.fit(parcels(days.strftime("%d/%m/%Y")), "parcel.label", method="ic")
    pd.testing.assert_frame_equal(
        relpipe.predict(parcels(days.strftime("%B %d, %Y")), model), relpipe.predict(parcels(days), model)
    )
    with pytest.raises(relpipe.DataError, match="cannot be read as in the fit"):
        relpipe.predict(parcels(days.strftime("%m/%d/%Y")), model)
