"""Output files, and what a kill, a full disk or Ctrl-C leaves of them."""

import csv
import json
import logging
import os
import signal
import time
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

import relpipe
from helpers import network, run, save, started

READERS = {
    "csv": pd.read_csv,
    "parquet": lambda path: duckdb.read_parquet(str(path)).df(),
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for name, frame in network(40_000, known=0.1, degree=2)[0].items():
        duckdb.from_df(frame).to_parquet(str(folder / f"{name}.parquet"))
    return folder


@pytest.mark.parametrize("ending", READERS)
def test_each_format_holds_the_predictions_and_a_rerun_gives_the_same_bytes(ending, tmp_path):
    source, path, written = save(tmp_path / "source", network()[0]), tmp_path / f"out.{ending.upper()}", set()
    for _ in range(2):
        assert run("classify", source, "node.label", "--method", "ica", "--explain", "-o", path).exit_code == 0
        written.add(path.read_bytes())
    expected = relpipe.classify(source, "node.label", method="ica", explain=True)
    pd.testing.assert_frame_equal(READERS[ending](path), expected)
    assert len(written) == 1


@pytest.mark.parametrize("form", ["csv", "tsv"])
@pytest.mark.parametrize("limit", [None, "1KB"], ids=["from memory", "from the engine"])
def test_line_breaks_in_a_value_are_quoted(form, limit, tmp_path):
    ids = ["a\rb", "c\nd", "e\r\nf", *map(str, range(60))]
    node = pd.DataFrame({"id": ids, "x": range(63), "label": [None] * 3 + ["a", "b"] * 30})
    relpipe.classify({"node": node}, "label", method="ic", output=tmp_path / f"out.{form}", max_collect=limit)
    with (tmp_path / f"out.{form}").open(newline="") as file:
        assert [row[0] for row in csv.reader(file, delimiter="," if form == "csv" else "\t")] == ["id", *ids[:3]]
    assert (tmp_path / f"out.{form}").read_bytes().count(b"\r") == 2


def test_in_a_workbook_text_stays_text(tmp_path):
    texts = ["=1+1", "{=1+1}", "+1", "@A1", "007", "http://example.com", "<r><t>x</t></r>", "#N/A", "a&b"]
    node = pd.DataFrame({"id": 2**53 + np.arange(27), "label": [*texts, *texts, *[None] * 9]})
    link = pd.DataFrame({"source": node["id"][:9].to_numpy(), "target": node["id"][18:].to_numpy()})
    source = save(tmp_path / "source", {"node": node, "link": link})
    assert (
        run("classify", source, "node.label", "--method", "drn", "--missing", "", "-o", tmp_path / "out.xlsx").exit_code
        == 0
    )
    cells = [row[:2] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)]
    assert [(key.value, label.value) for key, label in cells] == list(
        zip(link["target"].astype(str), texts, strict=True)
    )
    assert {cell.data_type for row in cells for cell in row} == {"s"}


def test_what_a_sheet_cannot_hold_is_refused(demo, tmp_path):
    for sql, said in (("from range(1048576)", "1,048,575 rows"), ("select repeat('x', 40000)", "32,767")):
        result = run("query", demo, sql, "-o", tmp_path / "out.xlsx")
        assert result.exit_code == 1 and said in result.stderr and not list(tmp_path.iterdir())


def wait_for(child, found):
    while not found() and child.poll() is None:
        time.sleep(0.001)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda it: it.name)
@pytest.mark.parametrize("moment", ["reading", "writing"])
@pytest.mark.slow
def test_a_signal_leaves_the_old_file(how, moment, large, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    (path := folder / "out.jsonl").write_text("old")
    command = ("-m", "relpipe", "classify", large, "node.label", "--method", "drn", "-o", path)
    with started(*command, env=os.environ | {"TMPDIR": str(scratch)}) as child:
        wait_for(child, lambda: any(scratch.glob("relpipe-*") if moment == "reading" else folder.glob(".relpipe-*")))
        time.sleep(0.02)
        child.send_signal(how)
        said = child.communicate()[1]
    assert child.returncode != 0 and path.read_text() == "old" and "Traceback" not in said
    assert how == signal.SIGKILL or [*folder.iterdir(), *scratch.iterdir()] == [path]


def test_the_draft_of_a_killed_run_goes_after_a_day(demo, tmp_path):
    old, fresh = tmp_path / ".relpipe-1.part", tmp_path / ".relpipe-2.part"
    old.touch(), fresh.touch(), os.utime(old, (0, 0))
    run("query", demo, "select 1", "-o", tmp_path / "out.csv")
    assert {each.name for each in tmp_path.iterdir()} == {fresh.name, "out.csv"}


@pytest.mark.parametrize(("command", "name"), [*(("classify", f"out.{it}") for it in READERS), ("fit", "model")])
@pytest.mark.slow
def test_a_full_disk_leaves_the_old_file(command, name, large, tmp_path):
    (path := tmp_path / name).write_text("old")
    with started(
        "-m", "relpipe", command, large, "node.label", "--method", "drn", "-qo", path, largest_file=500
    ) as child:
        said = child.communicate()[1]
    assert child.returncode == 1 and said.startswith("Error: cannot write") and said.count("\n") == 1, said
    assert "no space is left on its disk" in said
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_full_standard_output_is_an_error(demo):
    with (
        Path("/dev/full").open("w") as full,
        started("-m", "relpipe", "query", demo, "select 1", "--format", "csv", stdout=full) as child,
    ):
        assert child.communicate()[1].startswith("Error: cannot write the result: No space") and child.returncode == 1


def rows_in(workspace):
    with duckdb.connect(str(workspace), read_only=True) as connection:
        return connection.execute("select (select count(*) from node), count(*) from node_label.universal").fetchall()[
            0
        ]


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.slow
def test_a_workspace_is_the_old_or_the_new(existing, fault, large, tmp_path):
    path = tmp_path / "work.duckdb"
    if existing:
        relpipe.query(network(50)[0], "select 1", target="node.label", workspace=path)
    size = path.stat().st_size if existing else 0
    command = ("query", large, "select 1", "--target", "node.label", "--workspace", path)
    with started("-m", "relpipe", *command, "-q", **({} if fault == "kill" else {"largest_file": 300_000})) as child:
        if fault == "kill":
            wait_for(child, lambda: sum(each.stat().st_size for each in os.scandir(tmp_path)) > size + 100_000)
            child.kill()
        said = child.communicate()[1]
    assert fault == "kill" or (child.returncode == 1 and said.startswith("Error: cannot write") and "no space" in said)
    assert (rows_in(path) if path.exists() else None) in ((50, 50) if existing else None, (40_000, 40_000))
    assert run(*command).exit_code == 0 and rows_in(path) == (40_000, 40_000)


def test_a_workspace_records_its_format_and_a_newer_one_is_refused(tmp_path):
    relpipe.schema(network(20)[0], workspace=tmp_path / "work.duckdb")
    with duckdb.connect(str(tmp_path / "work.duckdb")) as connection:
        assert connection.execute("select distinct format_version from _relpipe.objects").fetchall() == [(1,)]
        connection.execute("update _relpipe.objects set format_version = 2")
    with pytest.raises(relpipe.DataError, match="has format 2"):
        relpipe.schema(network(20)[0], workspace=tmp_path / "work.duckdb")


@pytest.mark.parametrize(("least", "code"), [(0.7, 0), (0.99, 1), (85, 2)])
@pytest.mark.slow
def test_min_accuracy_fails_a_pipeline_after_giving_the_scores(least, code, tmp_path):
    result = run("evaluate", save(tmp_path, network()[0]), "node.label", "--min-accuracy", least, "--format", "json")
    assert result.exit_code == code and ("--min-accuracy" in result.stderr) == bool(code)
    assert code == 2 or len(json.loads(result.stdout)["results"]) == 5


@pytest.mark.slow
def test_auto_counts_toward_min_accuracy_only_when_it_is_listed():
    x = np.random.default_rng(0).normal(size=(2, 400))
    tables = {"node": pd.DataFrame({"id": range(400), "x": x[0], "y": x[1], "label": x[0] * x[1] > 0})}
    with pytest.raises(relpipe.QualityError) as error:
        relpipe.evaluate(tables, "node.label", min_accuracy=0.8)
    last = error.value.evaluation.results[-1]
    assert last.method == "auto" and last.accuracy > 0.8
    relpipe.evaluate(tables, "node.label", methods="auto", min_accuracy=0.8)


@pytest.mark.slow
def test_the_notes_lead_with_the_finding(tmp_path):
    notes = run("classify", save(tmp_path, network()[0]), "node.label").stderr.splitlines()
    assert notes[0].startswith("Predicted ") and "% right" in notes[0] and len(notes) <= 5


def test_the_baseline_does_not_pass_for_a_method():
    tables = network(shares=(0.8, 0.2), homophily=-1)[0]
    with pytest.raises(relpipe.QualityError) as error:
        relpipe.evaluate(tables, "node.label", methods="wvrn", min_accuracy=0.7)
    assert error.value.evaluation.results[0].accuracy > 0.7


@pytest.mark.slow
def test_the_library_prints_nothing_logs_and_shows_in_a_notebook(capfd, caplog, tmp_path):
    tables, _ = network()
    tables["node"] = tables["node"].rename(columns={"label": "<label>"})
    with caplog.at_level(logging.INFO, "relpipe"):
        model = relpipe.fit(tables, "node.<label>", method="ic", learner="boosted", output=tmp_path / "model")
        relpipe.predict(tables, tmp_path / "model", explain=True)
        results = [model, relpipe.schema(tables), relpipe.evaluate(tables, "node.<label>")]
    assert capfd.readouterr() == ("", "") and "Predicted" in "\n".join(caplog.messages)
    assert all("<table" in it._repr_html_() and "&lt;label&gt;" in it._repr_html_() for it in results)
    assert "Links help" in relpipe.diagnose(tables, "node.<label>")._repr_html_()
