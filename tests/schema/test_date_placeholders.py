"""A date such as 9999-12-31 stands for none. An old or a distant date that may be real does not."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import frames, rows, save


def days(first, count, step=1):
    return [str(np.datetime64(first) + np.timedelta64(step * number, "D")) for number in range(count)]


RECENT = days("2020-03-02", 200, 3)
BIRTHS = days("1931-05-06", 200, 120)


def read(folder, dates, **options):
    source = save(folder, frames(t={"id": range(len(dates)), "x": dates}))
    return [day for (day,) in rows(source, "select cast(cast(x as date) as varchar) from t order by id", **options)]


@pytest.mark.parametrize(
    ("real", "placeholders"),
    [
        (RECENT, ["9999-01-01"] * 300),
        (RECENT, ["9999-12-31"]),
        (RECENT, ["9999-12-31 23:59:59"] * 3 + ["2999-01-01", "2099-12-31", "2099-12-31"]),
        (RECENT, ["0001-01-01"] * 3 + ["1753-01-01"] * 3 + ["1970-01-01"] * 3),
        (RECENT, ["2262-04-11"] * 2),
        (BIRTHS, ["1900-01-01"] * 9),
        (RECENT[:2], ["9999-12-31"] * 9),
    ],
)
def test_a_placeholder_is_blank(tmp_path, real, placeholders):
    assert read(tmp_path, real + placeholders) == real + [None] * len(placeholders)


@pytest.mark.parametrize(
    "dates",
    [
        BIRTHS + ["1970-01-01"] * 9,
        RECENT + ["2024-12-31"] * 50,
        RECENT + ["1987-06-05"] * 9,
        [f"{year}-01-01" for year in (1900, 1900, *range(1920, 1990))],
        days("2150-01-01", 200) * 2,
        ["1500-01-01", *days("1500-01-01", 20, 9000)],
    ],
)
def test_a_date_that_may_be_real_stays(tmp_path, dates):
    assert read(tmp_path, dates) == dates


def test_both_engines_blank_the_same_days(tmp_path, engine):
    assert read(tmp_path, [*RECENT, "9999-12-31", "1900-01-01", "1900-01-01"], engine=engine) == RECENT + [None] * 3


def test_a_version_that_has_always_held_keeps_its_start(tmp_path):
    price = {"valid_from": ["1900-01-01"] * 200 + RECENT, "valid_to": RECENT + ["9999-12-31"] * 200}
    source = save(tmp_path, frames(price=price))
    assert rows(source, "select count(valid_from), count(valid_to) from price") == [(400, 200)]


def contracts(no_end):
    random = np.random.default_rng(0)
    ends = np.where(random.random(200) < 0.4, no_end, RECENT)
    size = random.normal(size=200).round(2)
    label = np.where(size + (ends > "2021") * (ends != no_end) > 0.5, "a", "b")
    label = np.where(np.arange(200) % 5 == 0, None, label)
    return pd.DataFrame({"id": range(200), "ends": ends, "size": size, "label": label})


def test_a_model_reads_the_placeholder_of_its_fit_as_blank_in_a_single_row(tmp_path):
    marked, blank = contracts("2099-12-31"), contracts("")
    relpipe.fit(save(tmp_path / "fit", {"t": marked}), "t.label", method="ic").save(tmp_path / "m.relpipe")
    one = (blank["ends"] == "") & blank["label"].isna()
    predicted = relpipe.predict(save(tmp_path / "new", {"t": marked[one].head(1)}), tmp_path / "m.relpipe")
    expected = relpipe.classify(save(tmp_path / "blank", {"t": blank}), "t.label", method="ic").set_index("id")
    assert predicted["p_a"][0] == pytest.approx(expected["p_a"][predicted["id"][0]])


def test_a_key_keeps_its_placeholder_which_is_still_no_time(tmp_path):
    pay = {"person": range(200), "until": RECENT[:190] + ["9999-01-01"] * 10, "grade": ["a", "b"] * 99 + [None] * 2}
    source = save(tmp_path, frames(pay=pay))
    (source / "relpipe.toml").write_text('version = 1\n[tables.pay]\nprimary_key = ["person", "until"]\n')
    predicted = relpipe.classify(source, "pay.grade", method="majority")
    assert [str(day)[:10] for day in predicted["until"]] == ["9999-01-01"] * 2
    [(latest,)] = rows(source, "select max(value) from features where feature = 'days(until)'", "pay.grade")
    assert latest == np.datetime64(RECENT[189]).astype(int)
