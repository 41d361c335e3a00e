"""The inside of a time, and a date that is split over columns."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import features, save

WHEN = pd.Series(pd.date_range("2023-01-01", periods=400, freq="37h17min", tz="Australia/Sydney"))


def readings(when=WHEN):
    load = np.where(WHEN.dt.hour.between(8, 17), 90, 40) + np.random.default_rng(0).normal(0, 3, len(when))
    return pd.DataFrame({"id": range(len(when)), "at": when, "load": np.where(when.index % 5, load, np.nan)})


def source_of(form, folder):
    if form == "csv":
        return save(folder, {"reading": readings()})
    if form == "parquet":
        readings().to_parquet(folder / "reading.parquet")
        return folder
    return {"reading": readings()}


@pytest.mark.parametrize(
    "form", ["csv", "frame", pytest.param("parquet", marks=pytest.mark.needs("Polars and pyarrow"))]
)
def test_every_cycle_goes_by_the_local_clock(form, tmp_path):
    found = features(source_of(form, tmp_path), "reading.load")
    for row, moment in WHEN.items():
        assert found[row, f"hour(at) = '{moment.hour}'"] == found[row, f"weekday(at) = '{moment.isoweekday()}'"] == 1
        assert found[row, "time_of_day(at)"] == pytest.approx(moment.hour + moment.minute / 60)
        assert (found[row, "day_of_month(at)"], found[row, "day_of_year(at)"]) == (moment.day, moment.day_of_year)


def test_both_engines_read_the_same_cycles_and_split_dates(engine, tmp_path):
    local = WHEN.dt.tz_localize(None)
    table = readings().assign(year=local.dt.year, month=local.dt.month_name(), day=local.dt.day)
    found = features(save(tmp_path, {"reading": table}), "reading.load", engine=engine)
    for row, moment in local.items():
        assert found[row, f"hour(at) = '{moment.hour}'"] == 1
        assert found[row, "days(date(year, month, day))"] == moment.normalize().timestamp() / 86400


def test_a_cycle_that_the_data_does_not_cover_is_no_feature():
    days = pd.Series(pd.date_range("2024-01-01", periods=400, freq="D")).head(50)
    table = pd.DataFrame({"id": range(50), "at": days, "load": np.arange(50) % 7 + 0.5})
    names = {name.partition("(")[0] for _, name in features({"reading": table}, "reading.load")}
    assert names == {"days", "month", "weekday", "day_of_week"}


def test_a_saved_model_reads_times_in_utc_by_the_clock_of_the_fit(tmp_path):
    relpipe.fit({"reading": readings()}, "reading.load", method="ic", output=tmp_path / "model")
    found = relpipe.predict({"reading": readings(WHEN.dt.tz_convert("UTC"))}, tmp_path / "model", explain=True)
    expected = np.where(WHEN.dt.hour.between(8, 17), 90, 40)[::5]
    assert np.abs(found["prediction"] - expected).mean() < 4
    assert found["reasons"].str.contains(r"at is between \d+:00 and \d+:00").mean() > 0.8


@pytest.mark.parametrize(
    ("names", "spelled"), [(["a", "b", "c"], False), (["c", "month", "day"], True)], ids=["by values", "month names"]
)
def test_blanks_after_a_split_date_are_later(names, spelled):
    random = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 1000, 1500), "D"))
    parts = dict(
        zip(names, [days.dt.year, days.dt.month_name() if spelled else days.dt.month, days.dt.day], strict=True)
    )
    amount = pd.Series(random.normal(50, 5, 1500)).mask(days > "2023-06-10")
    source = {"sale": pd.DataFrame({"id": range(1500), **parts, "amount": amount})}
    assert features(source, "sale.amount")[0, f"days(date({', '.join(names)}))"] == days[0].timestamp() / 86400
    assert relpipe.regress(source, "sale.amount", method="ic").attrs["expected"]["split"] == "temporal"


def test_numbers_that_only_have_the_ranges_of_a_date_are_none():
    random = np.random.default_rng(0)
    columns = {"built": (1950, 2020), "floor": (1, 13), "flats": (1, 32), "rent": (300, 2000)}
    table = pd.DataFrame({name: random.integers(*bounds, 2000) for name, bounds in columns.items()})
    assert not any("date(" in name for _, name in features({"house": table}, "house.rent", task="regress"))
