"""A large table is typed from a sample and a quick test, and a wide one in blocks. One odd cell still counts."""

import datetime

import pandas as pd
import pytest

import relpipe
from helpers import kinds, rows, save
from relpipe._engines import duckdb
from relpipe._schema import profiles, shapes

ROWS, ODD = 2000, 1234
# By name: the usual cells, the odd one, and what that is read as.
COLUMNS = {
    "fraction_late": ("{}", "1.6", 1.6),
    "zeros_late": ("{}", "007", "007"),
    "thousands_late": ("{}.25", "1,234.5", 1234.5),
    "marker_late": ("{}.25", "N/A", None),
    "exponent_late": ("{}.25", "1e3", 1000),
    "padded_word": ("w{}", " tin\xa0", "tin"),
    "zone_late": ("2024-01-02 03:04:05", "2024-01-02 03:04+02", datetime.datetime(2024, 1, 2, 1, 4)),
    "time_late": ("2024-01-02", "2024-01-02T03:04:05", datetime.datetime(2024, 1, 2, 3, 4, 5)),
    "spelling_late": ("2024-01-02", "31/01/2024", datetime.datetime(2024, 1, 31)),
    "no_such_day": ("2024-01-02", "2024-02-31", None),
    "percent_late": ("0.{}", "5%", "5%"),
}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(shapes, "_MANY_ROWS", 1000)
    monkeypatch.setattr(duckdb, "_TALL", 10)
    monkeypatch.setattr(shapes, "_SAMPLE", 50)
    monkeypatch.setattr(profiles, "_CELLS_AT_ONCE", 1000)
    cells = {
        name: [odd if at == ODD else usual.format(at % 90) for at in range(ROWS)]
        for name, (usual, odd, _) in COLUMNS.items()
    }
    color = ["Red" if at == ODD else ("red", "blue")[at % 2] for at in range(ROWS)]
    return save(tmp_path, {"t": pd.DataFrame({"id": range(ROWS), **cells, "color": color, "y": ["a", "b"] * 1000})})


def test_a_cell_that_the_sample_misses_is_read_right(source):
    assert rows(source, f"select {', '.join(COLUMNS)} from t where id = {ODD}") == [
        tuple(read for *_, read in COLUMNS.values())
    ]
    assert kinds(relpipe.schema(source), "t")["percent_late"] == "ignored"


def test_letter_case_is_still_reported(source):
    said = relpipe.fit(source, "t.y", method="majority").warnings
    assert sum("differ only in letter case" in each for each in said) == 1


def test_the_blocks_of_a_wide_table_stay_row_for_row(tmp_path):
    wide = pd.DataFrame({f"x{column}": [row + column + 0.5 for row in range(5)] for column in range(600)})
    assert rows(save(tmp_path, {"t": wide}), "from t") == [tuple(row) for row in wide.to_numpy()]
