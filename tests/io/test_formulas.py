"""Text that a spreadsheet would run, in each way that a CSV or TSV is written."""

import csv
import io
from collections import Counter

import pandas as pd
import pytest

import clusters
import relpipe
from helpers import run, save

RUN = [
    "=1+1",
    "=",
    '=HYPERLINK("http://example.com","x")',
    "+SUM(A1:A2)",
    "-2+3+cmd|' /C calc'!A0",
    "@SUM(1+1)",
    "-LOG10 (5)",
    "+1+\nABS(2)",
    "+ZÄHLENWENNSÄ(A1)",
    "+'other.xlsx'!A1",
    "-[other.xlsx]Sheet1!A1",
]
LEFT = ["-abc", "@name", "+4917", "+49 (0) 17", "-5", "-", "a=b", "SUM(1)", "x\n=1", "'=1", "@wow!", "-a|b"]


def source():
    ids = [*RUN, *LEFT, *(f"known {number}" for number in range(60))]
    labels = [None] * len(RUN + LEFT) + ["=a", "-b"] * 30
    return {"node": pd.DataFrame({"=id": ids, "x": [number % 2 - 0.5 for number in range(len(ids))], "label": labels})}


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "keys.toml").write_text('version = 1\n[tables.node]\nprimary_key = "=id"\n')
    return tmp_path / "keys.toml"


def cells(text, form):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter="," if form == "csv" else "\t"))


def assert_escaped(header, rows, warnings):
    assert header == ["'=id", "prediction", "probability", "p_-b", "p_=a"]
    assert [row[0] for row in rows] == [f"'{text}" if text in RUN else text for text in sorted(RUN + LEFT)]
    assert Counter(row[1] for row in rows) == {"'=a": 11, "-b": 12}
    [warning] = [text for text in warnings if "apostrophe" in text]
    assert f"{1 + len(RUN) + 11} texts" in warning
    assert all(name in warning for name in ("Parquet", "JSON Lines", "xlsx"))


@pytest.mark.parametrize(("form", "limit"), [("csv", None), ("tsv", "1KB")])
def test_predictions_in_a_file_from_memory_or_from_the_engine(form, limit, engine, schema, tmp_path):
    path = tmp_path / f"out.{form}"
    options = {"method": "ic", "schema": schema, "engine": engine, "max_collect": limit}
    returned = relpipe.classify(source(), "label", output=path, **options)
    header, *rows = cells(path.read_bytes().decode(), form)
    assert_escaped(header, rows, returned.attrs["warnings"])


@clusters.on_spark
@pytest.mark.parametrize("learner", ["logistic", "boosted"], ids=["from the engine", "from memory"])
def test_predictions_in_a_clusters_folder(learner, spark, schema, tmp_path):
    folder = tmp_path / "out.csv"
    options = {"method": "ic", "learner": learner, "schema": schema, "engine": "spark"}
    returned = relpipe.classify(source(), "label", output=folder.as_uri(), **options)
    parts = [cells(part.read_bytes().decode(), "csv") for part in sorted(folder.glob("part-*"))]
    assert_escaped(parts[0][0], [row for part in parts for row in part[1:]], returned.attrs["warnings"])


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_the_exact_formats_keep_the_text(ending, schema, tmp_path):
    path = tmp_path / f"out.{ending}"
    returned = relpipe.classify(source(), "label", method="ic", schema=schema, output=path, max_collect="1KB")
    written = relpipe.query(path, 'select "=id" from out')["=id"]
    assert sorted(written) == sorted(RUN + LEFT)
    assert not any("apostrophe" in text for text in returned.attrs["warnings"])


def test_any_commands_result_on_standard_output(tmp_path):
    folder = save(tmp_path, {"t": pd.DataFrame({"=x": [1, 2]})})
    select = """select chr(9) || '=a' as "@f(x)", -1.5 as n, ['=b'] as list, null::varchar as blank, '-c' as key"""
    result = run("query", folder, select, "--format", "csv")
    assert cells(result.stdout, "csv") == [
        ["'@f(x)", "n", "list", "blank", "key"],
        ["'\t=a", "-1.5", '["=b"]', "", "-c"],
    ]
    assert "apostrophe before 2 texts" in result.stderr
    assert "'=x" in cells(run("schema", folder, "--format", "csv").stdout, "csv")[1]
    assert "apostrophe" not in run("query", folder, "select '-c' as key", "--format", "csv").stderr
