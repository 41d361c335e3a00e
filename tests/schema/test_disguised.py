"""Vectors and durations, which are numbers in disguise."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, features, kinds, rows, save

HOUR, DAY = 3600, 86400
SPELLINGS = {
    "clock": {"3:25": 205, "1:03:25": HOUR + 205, "0:07.5": 7.5, "59:59": HOUR - 1, "-0:30": -30},
    "units": {"1h 30m": 5400, "1h30m15s": 5415, "90 min": 5400, "1.5 Hours": 5400, "1,5 h": 5400, "-2h15m": -8100},
    "words": {
        "2 days, 3 hours and 5 mins": 2 * DAY + 11100,
        "3 weeks": 21 * DAY,
        "250 ms": 0.25,
        "6 months": 180 * DAY,
    },
    "printed": {
        "2 days 03:00:00": 51 * HOUR,
        "1 day, 2:03:04": 93784,
        "-1 days +23:00:00": -HOUR,
        "0 days 00:00:01.5": 1.5,
    },
    "iso": {"PT1H30M": 5400, "P2DT3H": 51 * HOUR, "P1M": 30 * DAY, "PT1M": 60, "P1Y2MT0.5S": 425.25 * DAY + 0.5},
}
SIZE = 300
HIDDEN = np.arange(SIZE) % 4 == 0
VECTORS = np.random.default_rng(0).normal(size=(SIZE, 40)).round(4)
TRUTH = pd.Series(np.where(VECTORS[:, :5].sum(axis=1) > 0, "a", "b"))


def table(values, labels=None):
    labels = ["a", "b", None] * len(values) if labels is None else labels
    return {"item": pd.DataFrame({"id": range(len(values)), "it": values, "label": labels[: len(values)]})}


def test_durations_are_read_in_seconds(engine):
    columns = {name: pd.Series([*cells, "N/A"]) for name, cells in SPELLINGS.items()}
    item = pd.DataFrame({"id": range(7), **columns, "label": list("abababa")})
    found = features({"item": item}, "item.label", engine=engine)
    for name, cells in SPELLINGS.items():
        assert [found.get((row, name)) for row in range(len(cells) + 1)] == [*cells.values(), None]


def test_a_typed_duration_is_read_as_its_export_is(tmp_path):
    tables = table(pd.to_timedelta(["5s", "4000s", "90000.5s", None, "-60s"]))
    expected = {(0, "it"): 5, (1, "it"): 4000, (2, "it"): 90_000.5, (3, "it is null"): 1, (4, "it"): -60}
    for source in (tables, save(tmp_path, tables)):
        assert kinds(relpipe.schema(source), "item")["it"] == "duration"
        assert features(source, "item.label") == expected


@pytest.mark.parametrize(
    "values",
    [
        ["1960s", "1970s", "1980s"],
        ["866m", "12m", "3.5 m"],
        ["2D", "3D", "5M"],
        ["09:00", "12:30"] * 3,
        ["14:30", "14:30:15", "15:10"],
        ["1-2 days", "3-5 days", "6-9 days"],
        ["1,2,3", "2,3,4", "1,2,4"],
        ["1.2.3", "1.2.4", "2.0.1"],
        ["1.5|2.5", "2.5|3.5|4.5", "1.5|4.5"],
    ],
)
def test_look_alikes_are_neither(values):
    assert kinds(relpipe.schema(table(values)), "item")["it"] not in ("duration", "vector")


def test_a_stray_among_durations_is_named():
    schema = relpipe.schema(table([*(f"{it} min" for it in range(40)), "all day"]))
    assert kinds(schema, "item")["it"] == "duration" and '"all day", read as missing' in schema.warnings[0]


def test_a_duration_is_a_reason_and_a_target(tmp_path):
    length = np.random.default_rng(0).integers(60, 3600, SIZE)
    spelled, truth = (
        pd.Series([f"{it // 60}:{it % 60:02}" for it in length]),
        pd.Series(np.where(length > 1500, "a", "b")),
    )
    found = relpipe.classify(table(spelled, truth.mask(HIDDEN)), "item.label", explain=True)
    assert accuracy(found, truth) > 0.95 and found["reasons"].str.contains(r": it = \d+:\d\d").mean() > 0.8
    tables = table(length / 7, spelled.mask(HIDDEN))
    relpipe.fit(tables, "item.label", output=tmp_path / "model")
    assert relpipe.predict(tables, tmp_path / "model")["prediction"].to_numpy() == pytest.approx(
        length[HIDDEN], abs=150
    )


SAVED_AS = {
    "typed": lambda it: it.tolist(),
    "json": lambda it: json.dumps(it.tolist()),
    "numpy": str,
    "postgresql": lambda it: "{" + ",".join(map(str, it)) + "}",
    "bars": lambda it: "|".join(map(str, it)),
}


def test_a_vector_gives_its_numbers_however_it_was_saved(engine):
    columns = {name: [*map(spell, VECTORS[:3]), None] for name, spell in SAVED_AS.items()}
    tables = {"item": pd.DataFrame({"id": range(4), **columns, "label": list("abab")})}
    expected = {(row, f"{name}[{at + 1}]"): it for name in SAVED_AS for (row, at), it in np.ndenumerate(VECTORS[:3])}
    assert features(tables, "item.label", engine=engine) == pytest.approx(expected)


def test_a_vector_in_json_lines_is_the_same(tmp_path):
    tables = table(VECTORS[:4].tolist())
    tables["item"].to_json(tmp_path / "item.jsonl", orient="records", lines=True)
    assert features(tmp_path, "item.label") == features(tables, "item.label")


def test_the_vectors_of_related_rows_are_averaged():
    source = duckdb.connect()
    source.execute("create table shop (id int primary key, label text); insert into shop values (1, 'a'), (2, 'b')")
    source.execute("create table photo (shop_id int references shop (id), tone float[2])")
    source.execute("insert into photo values (1, [1, 2]), (1, [2, 6]), (2, [0.5, 0]), (2, null)")
    select = 'select "photo.tone[1]", "photo.tone[2]" from universal order by id'
    assert rows(source, select, "shop.label") == [(1.5, 4), (0.5, 0)]


@pytest.mark.parametrize("options", [{}, {"method": "ic"}, {"method": "ic", "max_collect": "1KB"}])
def test_a_vector_is_learned_from_and_is_one_reason(options):
    found = relpipe.classify(table(VECTORS.tolist(), TRUTH.mask(HIDDEN)), "item.label", explain=True, **options)
    assert accuracy(found, TRUTH) > 0.8
    assert (found["reasons"].str.partition(": ")[2] == "it points to " + found["prediction"]).mean() > 0.9


def test_a_model_refuses_a_vector_of_another_length(tmp_path):
    tables = table(VECTORS.tolist(), TRUTH.mask(HIDDEN))
    relpipe.fit(tables, "item.label", output=tmp_path / "model")
    as_text = table([json.dumps(it) for it in VECTORS.tolist()], TRUTH.mask(HIDDEN))
    assert relpipe.predict(as_text, tmp_path / "model").equals(relpipe.classify(tables, "item.label"))
    with pytest.raises(relpipe.DataError, match="had 40 numbers in each cell at the fit, and has 39 now"):
        relpipe.predict(table(VECTORS[:, 1:].tolist(), TRUTH.mask(HIDDEN)), tmp_path / "model")
    with pytest.raises(relpipe.DataError, match="its lists have 1 to 40 numbers"):
        relpipe.predict(table([[0.5], *VECTORS[1:].tolist()], TRUTH.mask(HIDDEN)), tmp_path / "model")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([VECTORS[0].tolist(), VECTORS[1, :30].tolist()], "30 to 40 numbers"),
        ([str(it) for it in np.random.default_rng(0).normal(size=(2, 1536))], "cut short"),
    ],
)
def test_vectors_that_cannot_be_read_are_named(values, cause):
    schema = relpipe.schema(table(values))
    assert kinds(schema, "item")["it"] == "ignored" and cause in schema.warnings[0]
