"""Folders that hold one table in parts."""

import duckdb
import pytest

import relpipe
from helpers import rows, write


def part(path, select):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.execute(f"copy ({select}) to '{path}' (format parquet)")


def test_a_folder_above_the_table_gives_it_no_value(tmp_path):
    folder = tmp_path / "region=EU" / "[run=1]" / "sale.parquet"
    part(folder / "part-0.parquet", "select 1 as id, 'Asia' as region")
    assert rows(folder.parent, "from sale") == rows(folder, "from sale") == [(1, "Asia")]
    assert rows(folder / "part-0.parquet", 'from "part-0"') == [(1, "Asia")]


def test_parts_keep_their_own_types_and_columns(tmp_path):
    part(tmp_path / "sale.parquet" / "a.parquet", "select 1 as id, 1 as price")
    part(tmp_path / "sale.parquet" / "b", "select 'new' as tag, 1.6::double as PRICE, 2 as id")
    write(tmp_path / "sale.parquet", README_md="Exported nightly.")
    assert rows(tmp_path, "select id, price, tag from sale") == [(1, 1, None), (2, 1.6, "new")]
    assert not relpipe.schema(tmp_path).warnings


def test_a_type_that_rounds_a_part_is_named(tmp_path):
    part(tmp_path / "sale.parquet" / "a.parquet", "select 9007199254740993 as serial")
    part(tmp_path / "sale.parquet" / "b.parquet", "select 1.5::double as serial")
    assert '"serial"' in relpipe.schema(tmp_path).warnings[0]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_subfolders_give_columns_and_unfinished_work_is_skipped(form, tmp_path):
    places = ["year=2020/_shop=a%2Fb", "year=2021/_shop=__HIVE_DEFAULT_PARTITION__", "year=2022/_shop=007"]
    places += ["_temporary/0/year=2020", ".spark-staging-1/year=2020", "year=2020/_shop=c/_temporary"]
    for at, place in enumerate(places):
        folder = tmp_path / f"sale.{form}" / place
        if form == "csv":
            write(folder, part_csv=f"id,price\n{at},2\n", _SUCCESS_crc="")
        else:
            part(folder / "part.parquet", f"select {at} as id, 2 as price")
    assert rows(tmp_path, "from sale") == [(0, 2, 2020, "a/b"), (1, 2, 2021, None), (2, 2, 2022, "007")]


def test_a_delta_table_is_named(tmp_path):
    part(tmp_path / "sale.parquet" / "a.parquet", "select 1 as id")
    part(tmp_path / "sale.parquet" / "_delta_log" / "0.checkpoint.parquet", "select 2 as id")
    with pytest.raises(relpipe.DataError, match='Delta table "sale"'):  # its log is damaged, so no file is read
        relpipe.schema(tmp_path)
