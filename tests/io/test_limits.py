"""Files that unpack to too much, and what is left in the temporary folder."""

import gzip
import os
import zipfile

import duckdb
import pytest

import relpipe
from helpers import network, rows, started, write
from relpipe._core import unpacking


@pytest.fixture
def low_limit(monkeypatch):
    """tests/benchmarks/reading.py tries the real one."""
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 100_000)


def test_gzip_is_refused_only_past_both_limits(low_limit, tmp_path):
    ordinary = "id\n" + "".join(f"{at}\n" for at in range(50_000))
    for text, count in ((ordinary, 50_000), ("id\n" + "1\n" * 40_000, 40_000)):
        (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
        assert rows(tmp_path, "select count(*) from t") == [(count,)]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"id\n" + b"1\n" * 500_000))
    with pytest.raises(relpipe.DataError, match=r"t\.csv\.gz unpacks to more than"):
        relpipe.schema(tmp_path)


def test_parquet_is_refused_past_them(low_limit, tmp_path):
    select = "select repeat('x', 100000) || i as note from range(50) as it (i)"
    duckdb.execute(f"copy ({select}) to '{tmp_path / 't.parquet'}' (compression zstd)")
    with pytest.raises(relpipe.DataError, match=r"t\.parquet unpacks to more than"):
        relpipe.schema(tmp_path)


@pytest.mark.parametrize("name", ["m.relpipe", "m.xlsx"])
def test_an_archive_is_refused_past_them(name, low_limit, tmp_path):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 2_000_000)
    with pytest.raises(relpipe.DataError, match=f"{name} unpacks to more than"):
        (relpipe.schema if name.endswith("xlsx") else relpipe.Model.load)(tmp_path / name)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("x" * 9_000_000, "line 3 is longer than 8 MB"),
        ('"' + "é" * 5_000_000 + '"', "line 3 is longer than 8 MB"),
        ('"' + "a line\n" * 1_300_000, "line 3 has a quote that is not closed within 8 MB"),
    ],
    ids=["plain", "quoted", "open"],
)
def test_a_row_that_is_too_long_is_named(cell, cause, tmp_path):
    with pytest.raises(relpipe.DataError, match=f"t.csv, {cause}"):
        relpipe.schema(write(tmp_path, t_csv=f"id,note\n1,a\n2,{cell}\n3,b\n"))


@pytest.mark.slow
def test_the_temporary_folder_of_a_killed_run_goes_and_no_other(tmp_path):
    script = "from relpipe._engines.duckdb import DuckDB; it = DuckDB(); print(flush=True); input()"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    own = write(tmp_path / "relpipe-demo", paper_csv="id\n1\n")
    with started("-c", script, env=environment) as running:
        running.stdout.readline()
        kept = set(tmp_path.iterdir())
        with started("-c", script, env=environment) as killed:
            killed.stdout.readline()
            killed.kill()
        assert len(kept) == 2 and len(set(tmp_path.iterdir())) == 3
        with started("-c", script, env=environment) as later:
            later.communicate("\n")
        assert set(tmp_path.iterdir()) == kept
        running.communicate("\n")
    assert list(tmp_path.iterdir()) == [own]


@pytest.mark.slow
def test_a_full_temporary_folder_is_named(tmp_path):
    (tmp_path / "node.csv.gz").write_bytes(gzip.compress(network(400)[0]["node"].to_csv().encode()))
    with started("-m", "relpipe", "schema", tmp_path, largest_file=500) as child:
        assert "is full. Make room, or set TMPDIR" in child.communicate()[1]
