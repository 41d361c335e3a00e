"""Dates in any usual spelling are read to the moment, and a table of events never loses its time in silence."""

from datetime import datetime
from email.utils import format_datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import features, frames, kinds, rows, save, write
from relpipe._engines import sql
from relpipe._schema.dates.spelling import Spelling

# Whole minutes in UTC, over both of a year's offsets, every hour of the day and every month.
MOMENTS = pd.Series(pd.date_range("2024-01-03 00:18", periods=60, freq="221h"))
DAYS = MOMENTS.dt.normalize()
MONTHS = MOMENTS.dt.to_period("M").dt.start_time
SECONDS = (MOMENTS - pd.Timestamp(0)).dt.total_seconds().astype(int)
SERIALS = (MOMENTS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
NEW_YORK = MOMENTS.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
BERLIN = NEW_YORK.dt.tz_convert("Europe/Berlin")
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
SPANISH = "ene feb mar abr may jun jul ago sep oct nov dic"
SPANISH_DAYS = "lun mar mié jue vie sáb dom"


def each(spell, moments=MOMENTS):
    return [spell(moment) for moment in moments]


def ordinal(day):
    return f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


TO_THE_MINUTE = {
    "offset": NEW_YORK.dt.strftime("%Y-%m-%d %H:%M:%S %z"),
    "half an hour's offset": NEW_YORK.dt.tz_convert("Asia/Kolkata").dt.strftime("%d/%m/%Y %H:%M GMT+5:30"),
    "PM": MOMENTS.dt.strftime("%Y-%m-%d %I:%M %p"),
    "p.m.": each(lambda t: f"{t:%Y/%m/%d %I:%M} {'p.m.' if t.hour >= 12 else 'a.m.'}"),
    "browser": each(lambda t: f"{t.month}/{t.day}/{t.year}, {t.hour % 12 or 12}:{t:%M:%S}\u202f{t:%p}"),
    "month's name": each(lambda t: f"{t:%b} {t.day}, {t:%Y, %I:%M %p}"),
    "sentence": each(lambda t: f"{t:%A, %B} {ordinal(t.day)}, {t:%Y at %I:%M%p}"),
    "American zones": NEW_YORK.dt.strftime("%m/%d/%Y %H:%M:%S %Z"),
    "European zones": BERLIN.dt.strftime("%Y-%m-%d %H:%M:%S %Z"),
    "British summer": BERLIN.dt.tz_convert("Europe/London").dt.strftime("%Y-%m-%d %H:%M:%S %Z"),
    "region": BERLIN.dt.strftime("%Y-%m-%d %H:%M:%S Europe/Berlin"),
    "RFC 2822": each(lambda t: format_datetime(t.to_pydatetime()), NEW_YORK),
    "HTTP": MOMENTS.dt.strftime("%a, %d %b %Y %H:%M:%S GMT"),
    "Unix's date": each(lambda t: f"{t:%a %b} {t.day:2} {t:%H:%M:%S %Z %Y}", NEW_YORK),
    "JavaScript": NEW_YORK.dt.strftime("%a %b %d %Y %H:%M:%S GMT%z (Eastern Time)"),
    "Go": BERLIN.dt.strftime("%Y-%m-%d %H:%M:%S.000000000 %z %Z"),
    "web server": BERLIN.dt.strftime("%d/%b/%Y:%H:%M:%S %z"),
    "in a log": BERLIN.dt.strftime("[%d/%b/%Y:%H:%M:%S %z]"),
    ".NET": SECONDS.map("/Date({}000+0200)/".format),
    "Oracle": MOMENTS.dt.strftime("%d-%b-%y %I.%M.%S.%f %p").str.upper(),
    "SAS": MOMENTS.dt.strftime("%d%b%Y:%H:%M:%S").str.upper(),
    "camera": MOMENTS.dt.strftime("%Y:%m:%d %H:%M:%S"),
    "file name": MOMENTS.dt.strftime("%Y-%m-%d_%H-%M-%S"),
    "packed": MOMENTS.dt.strftime("%Y%m%d%H%M%S"),
    "packed ISO": MOMENTS.dt.strftime("%Y%m%dT%H%M%SZ"),
    "clock first": MOMENTS.dt.strftime("%H:%M %d.%m.%Y"),
    "German": each(lambda t: f"{t.day}. {GERMAN.split()[t.month - 1]} {t:%Y, %H:%M} Uhr"),
    "Spanish": each(lambda t: f"{SPANISH_DAYS.split()[t.weekday()]}, {t.day} {SPANISH.split()[t.month - 1]} {t:%Y %R}"),
    "Chinese": each(lambda t: f"{t.year}年{t.month}月{t.day}日 {'下午' if t.hour >= 12 else '上午'}{t:%I:%M}"),
    "serial": SERIALS.map("{:.8f}".format),
    "nanoseconds": (SECONDS * 10**9).astype(str),
    "three exports joined": [
        (f"{moment:%Y-%m-%dT%H:%M}Z", f"{moment:%d %B %Y %H:%M}", str(seconds))[row % 3]
        for row, (moment, seconds) in enumerate(zip(MOMENTS, SECONDS, strict=True))
    ],
}
COARSER = {
    "whole serial": (np.floor(SERIALS).astype(int).astype(str), DAYS),
    "month": (MOMENTS.dt.strftime("%Y-%m"), MONTHS),
    "month first": (MOMENTS.dt.strftime("%m/%Y"), MONTHS),
    "named month": (MOMENTS.dt.strftime("%B %Y"), MONTHS),
    "spreadsheet's month": (MOMENTS.dt.strftime("%b-%y"), MONTHS),
    "packed month": (MOMENTS.dt.strftime("%Y%m"), MONTHS),
    "quarter": (each(lambda t: f"{t.year}-Q{t.quarter}"), MOMENTS.dt.to_period("Q").dt.start_time),
    "week": (MOMENTS.dt.strftime("%G-W%V"), DAYS - pd.to_timedelta(DAYS.dt.day_of_week, "D")),
}
SPELLINGS = {name: (cells, MOMENTS) for name, cells in TO_THE_MINUTE.items()} | COARSER


def test_every_spelling_is_read_to_the_moment(engine):
    columns = {f"date {name}": list(cells) for name, (cells, _) in SPELLINGS.items()}
    read = relpipe.query(frames(t={"id": range(60), **columns}), "select * from t order by id", engine=engine)
    wrong = [name for name, (_, moments) in SPELLINGS.items() if read[f"date {name}"].tolist() != moments.tolist()]
    assert wrong == []


def shop(dates, name="c3"):
    """Visits that each see the purchases before them. No name says that the purchases have a time."""
    amounts = np.arange(len(dates)) + 0.5
    visit = {"id": [1, 2, 3], "customer_id": 1, "day": ["2024-03-01", "2024-09-01", "2025-03-01"], "y": ["a", "b", "a"]}
    return frames(visit=visit, customer={"id": [1]}, purchase={"customer_id": 1, name: list(dates), "amount": amounts})


NUMBERS = {
    "seconds": SECONDS,
    "seconds, then milliseconds": SECONDS * np.where(MOMENTS.index < 30, 1, 1000),
    "microseconds": SECONDS * 10**6,
    "serial": SERIALS,
    "packed": MOMENTS.dt.strftime("%Y%m%d%H%M%S").astype(int),
    "packed hours": MOMENTS.dt.strftime("%Y%m%d%H").astype(int),
    "packed day": MOMENTS.dt.strftime("%y%m%d").astype(int),
}


@pytest.mark.parametrize("cells", [*NUMBERS.values(), TO_THE_MINUTE["offset"]], ids=[*NUMBERS, "text"])
def test_a_row_sees_only_earlier_events_whatever_their_column_is_called(cells, tmp_path):
    expected = [(day > MOMENTS).sum() ** 2 / 2 for day in pd.to_datetime(shop(cells)["visit"]["day"])]
    for source in (shop(cells), save(tmp_path, shop(cells))):
        found = features(source, "visit.y", time="day")
        assert [found[row, "sum(customer.purchase.amount)"] for row in (1, 2, 3)] == expected


@pytest.mark.parametrize("amounts", [np.linspace(30_000, 54_000, 60), np.linspace(4e8, 4e9, 60)])
def test_amounts_of_the_size_of_times_stay_amounts(amounts):
    found = features(shop(amounts, "size"), "visit.y", time="day")
    assert found[1, "sum(customer.purchase.size)"] == pytest.approx(amounts.sum())


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        ([f"0{day}/0{month}/2024 10:18 PM" for day in (1, 2) for month in (3, 4)], "day first or month first"),
        (DAYS.dt.strftime("%y/%m/%d"), "day first or year first"),
        ([f"{day:%d/%m/%Y}" if row % 2 else f"{day:%m/%d/%Y}" for row, day in enumerate(DAYS)], "and others the month"),
        (MOMENTS.dt.strftime("day %j of %Y, %H:%M"), "not one that relpipe can infer"),
    ],
)
def test_events_whose_dates_cannot_be_read_are_refused_and_never_count_as_timeless(cells, says, tmp_path):
    with pytest.raises(relpipe.DataError, match=f'"purchase.c3" cannot be read.*{says}'):
        features(shop(cells), "visit.y", time="day")
    schema = write(tmp_path, s_toml='version = 1\n[tables.purchase]\ntime = ""') / "s.toml"
    assert features(shop(cells), "visit.y", time="day", schema=schema)[1, "count(customer.purchase)"] == len(cells)


@pytest.mark.parametrize("cells", [SECONDS * 10**7 + 621_355_968 * 10**9, SECONDS - 978_307_200, 124_001 + DAYS.index])
def test_a_count_from_another_epoch_is_not_taken_for_unix_time(cells, tmp_path):
    with pytest.raises(relpipe.DataError, match=r'"purchase\.sale_date" cannot be read'):
        features(save(tmp_path, shop(cells, "sale_date")), "visit.y", time="day")


@pytest.mark.parametrize(
    "spell",
    [
        "1.{0}.{1}",
        "{0} x {1}0 x 20",
        "INV-2024-0{0}-1{1}",
        "2024-0{0}-1{1}-A",
        "2024-0{0}-1{1}-0012",
        "Part {0} (200{1})",
        "20{0}0-0{1}1",
        "Jan-{0}{1}",
    ],
)
def test_codes_and_titles_that_hold_a_date_stay_text(spell):
    cells = [spell.format(first, second) for first in range(1, 10) for second in range(1, 10)]
    assert rows(frames(t={"id": range(81), "x": cells}), "select x from t") == [(cell,) for cell in cells]


def test_a_typing_error_does_not_turn_the_order_round():
    cells = [*DAYS.dt.strftime("%d/%m/%y"), "31/02/24"]  # valid only as 24 February 2031
    assert rows(frames(t={"x": cells}), "from t") == [*((day,) for day in DAYS), (None,)]


def test_remarks_among_dates_are_blank_and_named():
    cells = [*DAYS.dt.strftime("%d %b %Y"), *["not yet"] * 20]
    assert rows(frames(t={"x": cells}), "select count(x), max(x) from t") == [(60, DAYS.max())]
    assert '20 values unlike the rest, such as "not yet"' in relpipe.schema(frames(t={"x": cells})).warnings[0]


def test_an_abbreviation_of_several_zones_is_named():
    source = frames(t={"x": ["2024-06-30 22:18 IST"]})
    assert rows(source, "from t") == [(datetime(2024, 6, 30, 22, 18),)]
    assert 'the time zone "IST"' in relpipe.schema(source).warnings[0]


def test_a_month_is_still_a_key_and_comes_back_as_it_was_written(tmp_path):
    months = MONTHS.drop_duplicates().dt.strftime("%Y-%m").tolist()
    period = {"month": months, "y": ["a", "b"] * (len(months) // 2 - 1) + [None, None]}
    source = save(tmp_path, frames(period=period, sale={"month": months * 2, "amount": np.repeat([1, 2], len(months))}))
    assert relpipe.classify(source, "period.y", method="ic")["month"].tolist() == months[-2:]
    assert rows(source, 'select distinct "sum(sale.amount)" from universal', "period.y") == [(3,)]
    assert rows(source, "select min(month) from sale") == [(datetime(2024, 1, 1),)]


def test_a_declared_format_comes_first_and_settles_the_order(tmp_path):
    write(tmp_path, t_csv='id,x\n1,01/02/2024\n2,"03/04/2024, 10:18 PM"\n3,12/31/2024\n')
    write(tmp_path, relpipe_toml='version = 1\n[tables.t.columns]\nx = { kind = "date", format = "%d/%m/%Y" }')
    assert rows(tmp_path, "select x from t") == [(datetime(2024, 2, 1),), (datetime(2024, 4, 3, 22, 18),), (None,)]
    assert kinds(relpipe.schema(tmp_path), "t")["x"] == "date"


def test_the_sql_does_not_depend_on_the_zone_of_its_connection():
    moment = Spelling(declared="%d/%m/%Y %H:%M %z").moment(sql.name("x"))
    cells = sql.values([["2024-06-30T22:18"], ["2024-06-30 22:18:00.0Z"], ["01/07/2024 00:18 +0200"]])
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'Asia/Tokyo'")
        read = connection.execute(f"select distinct {moment} from {cells} as cells (x)").fetchall()
    assert read == [(datetime(2024, 6, 30, 22, 18),)]
