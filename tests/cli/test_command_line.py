import io
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import duckdb
import pandas as pd
import pytest

import relpipe
from helpers import frames, network, run, save, write

PAPERS = "id,year,area\n1,2001,AI\n2,2002,AI\n3,2003,DB\n4,2004,DB\n5,2005,\n"


def test_help_loads_no_heavy_package():
    script = "from relpipe._cli.main import main; main(['classify', '--help'], standalone_mode=False)"
    script += "; import sys; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "duckdb", "sklearn", "scipy", "sqlalchemy", "numba", "rich"}


def test_the_public_names_are_exactly_those_of_all():
    assert [name for name in dir(relpipe) if not name.startswith("_")] == sorted(relpipe.__all__)
    assert all(getattr(relpipe, name) for name in relpipe.__all__)


@pytest.mark.slow
def test_demo_shows_that_links_help_and_can_be_run_again(tmp_path):
    for _ in range(2):
        result = run("demo", tmp_path / "d")
        assert result.exit_code == 0 and "synthetic" in result.stdout
    scores = {
        line.split()[0]: float(line.split()[1])
        for line in result.stdout.splitlines()
        if line.startswith(("ic   ", "ica "))
    }
    assert scores["ica"] > scores["ic"] + 0.1


def test_demo_never_writes_over_other_files(tmp_path):
    result = run("demo", write(tmp_path, paper_csv="mine"))
    assert result.exit_code == 1
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("paper.csv", "mine")]


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "json", "jsonl", "CSV"])
@pytest.mark.slow
def test_the_ending_picks_the_format(ending, tmp_path):
    source, output = save(tmp_path / "s", network(80)[0]), tmp_path / f"out.{ending}"
    result = run("classify", source, "NODE.Label", "--method", "ica", "-o", output)
    assert (result.exit_code, result.stdout) == (0, "")
    written = {
        "csv": pd.read_csv,
        "tsv": lambda path: pd.read_csv(path, sep="\t"),
        "parquet": lambda path: duckdb.connect().execute("from read_parquet(?)", [str(path)]).df(),
        "json": pd.read_json,
        "jsonl": lambda path: pd.read_json(path, lines=True),
    }[ending.lower()](output)
    assert list(written.columns) == ["id", "prediction", "probability", "p_a", "p_b", "p_c"]
    pd.testing.assert_frame_equal(written, relpipe.classify(source, "node.label", method="ica"))


@pytest.mark.parametrize(
    ("files", "target", "says"),
    [
        ({}, "papr.area", 'there is no table "papr". Did you mean "paper"?'),
        ({}, "paper.aera", 'table "paper" has no column "aera". Did you mean "area"?'),
        ({"paper_csv": "id,area\n1,\n2,\n"}, "paper.area", "has no known label. Fill it in"),
        ({"paper_csv": "id,area\n1,AI\n2,AI\n3,\n"}, "paper.area", 'only one class, "AI". Label some'),
        ({}, "paper.id", "is an id"),
        ({"paper_csv": "id,doi\n" + "".join(f"{n},d{n}\n" for n in range(40)) + "41,\n"}, "paper.doi", "is an id"),
        ({"paper_csv": "id,fee\n" + "".join(f"{n},{n % 30}.5\n" for n in range(90))}, "paper.fee", "continuous number"),
        ({"paper_csv": PAPERS + "2,2009,DB\n"}, "paper.area", 'duplicate value "2" (2 rows). Correct'),
        ({"paper_csv": PAPERS + ",2009,DB\n"}, "paper.area", "is blank in 1 row"),
        (
            {"paper_csv": PAPERS + "6,2009,DB,x\n"},
            "paper.area",
            "paper.csv, line 7 has 4 fields where the header has 3",
        ),
        ({"paper_csv": ""}, "paper.area", "paper.csv is empty"),
        ({"other_parquet": "not parquet"}, "paper.area", "cannot read other.parquet"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_old_output(files, target, says, tmp_path):
    source = write(tmp_path / "s", **({"paper_csv": PAPERS} | files))
    output = write(tmp_path / "o", out_csv="old") / "out.csv"
    result = run("classify", source, target, "-o", output)
    assert result.exit_code == 1
    assert says in result.stderr and result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
    assert [path.read_text() for path in output.parent.iterdir()] == ["old"]


def test_a_duplicate_key_in_a_parent_is_refused_rather_than_multiplying_rows(tmp_path):
    write(tmp_path, paper_csv="id,venue_id,area\n1,1,a\n2,2,b\n3,3,\n", venue_csv="id,x\n1,1.5\n2,2.5\n3,1\n3,2\n")
    assert 'of table "venue" has the duplicate value "3"' in run("classify", tmp_path, "paper.area").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--method", "best"],
        ["--hops", "0"],
        ["--seed", "-1"],
        ["-o", "out.pdf"],
        ["--encoding", "klingon"],
        ["--depth", "-1"],
    ],
)
def test_wrong_usage_exits_2(arguments, tmp_path):
    assert run("classify", write(tmp_path, paper_csv=PAPERS), "paper.area", *arguments).exit_code == 2


def test_with_nothing_to_predict_it_says_so_and_writes_only_the_header(tmp_path):
    source = write(tmp_path / "s", paper_csv=PAPERS.replace("2005,", "2005,DB"))
    result = run("classify", source, "paper.area", "-o", write(tmp_path, out_csv="stale") / "out.csv")
    assert result.exit_code == 0 and "Nothing to predict" in result.stderr and "relpipe evaluate" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "id,prediction,probability,p_AI,p_DB\n"


def test_odd_links_are_counted_and_never_fatal(tmp_path):
    write(tmp_path, paper_csv=PAPERS, cites_csv="citing,cited\n1,2\n1,2\n1,2\n3,3\n3,4\n4,5\n5,1\n2,99\n98,97\n")
    result = run("classify", tmp_path, "paper.area", "--format", "json")
    assert [row["id"] for row in json.loads(result.stdout)] == [5]
    for said in ('2 of 9 rows of "cites" name a row of "paper" that does not exist', "1 self-link", "2 repeated links"):
        assert result.stderr.count(said) == 1
    assert run("classify", tmp_path, "paper.area", "--quiet").stderr == ""


def test_the_source_is_never_written_over_and_old_predictions_are_not_read(tmp_path):
    write(tmp_path, paper_csv=PAPERS)
    assert run("classify", tmp_path, "paper.area", "-o", tmp_path / "paper.csv").exit_code == 1
    assert (tmp_path / "paper.csv").read_text() == PAPERS
    outputs = []
    for _ in range(2):
        assert run("classify", tmp_path, "paper.area", "-o", tmp_path / "out.csv").exit_code == 0
        outputs.append((tmp_path / "out.csv").read_text())
    assert outputs[0] == outputs[1]
    assert [table.name for table in relpipe.schema(tmp_path).tables] == ["paper"]


@pytest.mark.parametrize(
    "classes", [("1.10", "1.1"), ("007", "7"), ("True", "False"), ("0.0", "1.0"), ("yes", "no"), ("1", "2")]
)
def test_keys_and_classes_come_back_as_written(classes, tmp_path):
    lines = [f"0{at}0,{'uv'[at % 2]},{classes[at % 2] if at > 1 else ''}" for at in range(10)]
    result = run("classify", write(tmp_path, t_csv="\n".join(["id,x,y", *lines])), "t.y", "--format", "csv")
    found = pd.read_csv(io.StringIO(result.stdout), dtype=str)
    assert found[["id", "prediction"]].to_numpy().tolist() == [["000", classes[0]], ["010", classes[1]]]
    assert set(found.columns[3:]) == {f"p_{each}" for each in classes}


@pytest.mark.parametrize("classes", [(True, False), (1.0, 2.0), ("1", "2")])
def test_a_frames_keys_and_classes_keep_their_types(classes):
    found = relpipe.classify(
        frames(t={"id": list("123456"), "x": list("uvuvuv"), "y": [*classes, *classes, None, None]}), "t.y"
    )
    assert found["id"].tolist() == ["5", "6"]
    assert [(each, type(each)) for each in found["prediction"].tolist()] == [(each, type(each)) for each in classes]


def test_colliding_output_names_are_numbered(tmp_path):
    write(tmp_path, t_csv="Prediction,y\nk1,a\nk2,A\nk3,a\nk4,\n")
    assert list(relpipe.classify(tmp_path, "t.y").columns) == [
        "Prediction",
        "prediction_2",
        "probability",
        "p_A",
        "p_a_2",
    ]


def test_query_shows_data_as_text_and_only_reads(tmp_path):
    write(tmp_path, t_csv="id,note\n1,[bold]x\x1b[2J\n")
    assert "[bold]x\\x1b[2J" in run("query", tmp_path, "select note from t").stdout
    assert "only reads" in run("query", tmp_path, "delete from t").stderr
    assert "--target" in run("query", tmp_path, "from universal").stderr
    failed = run("query", tmp_path, "select nope from t")
    assert failed.exit_code == 1 and failed.stderr.count("\n") == 1


def test_a_database_serves_many_calls_until_it_is_closed(demo, capsys):
    with relpipe.connect(demo) as database:
        relpipe.query(database, "drop table cites; select 1")
        assert len(relpipe.query(database, "from links", target="paper.area"))
        assert relpipe.query(database, "from links", target="paper.area", ignore="cites").empty
    assert capsys.readouterr() == ("", "")
    with pytest.raises(relpipe.UsageError, match="closed"):
        relpipe.schema(database)


def test_schema_json_has_the_promised_keys(demo):
    found = json.loads(run("schema", demo, "--format", "json").stdout)
    assert {"name": "paper", "rows": 900, "primary_key": ["paper_id"]}.items() <= found["tables"][3].items()
    wanted = {"table": "cites", "columns": ["cited"], "references": "paper", "referenced_columns": ["paper_id"]}
    assert (wanted | {"origin": "discovered", "dangling": 0}).items() <= found["foreign_keys"][0].items()


def test_reading_the_default_fit_and_a_saved_model_load_only_what_they_use(tmp_path):
    source, model = save(tmp_path / "network", network(300)[0]), tmp_path / "label.relpipe"
    script = """
import sys
from relpipe._cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    never = {"numba", "sklearn", "scipy.stats", "statsmodels", "sqlalchemy", "sqlglot", "jinja2"}
    runs = [
        (["schema", source], {*never, "scipy"}),
        (["fit", source, "node.label", "-o", model], never),
        (["predict", source, model], {*never, "scipy.optimize"}),
    ]
    for words, unwanted in runs:
        done = subprocess.run([sys.executable, "-c", script, *words, "-q"], capture_output=True, text=True, check=True)
        loaded = set(done.stderr.split())
        assert "duckdb" in loaded and not unwanted & loaded


@pytest.mark.slow
def test_a_terminal_shows_progress_from_the_opening_to_the_end(demo, tmp_path):
    ours, theirs = os.openpty()
    words = [sys.executable, "-m", "relpipe", "classify", demo, "paper.area", "-o", tmp_path / "out.csv"]
    shown = b""
    with subprocess.Popen(words, stderr=theirs, env=os.environ | {"TERM": "xterm"}), io.FileIO(ours) as terminal:
        os.close(theirs)
        with suppress(OSError):  # which is how Linux says that the other end is closed
            while more := terminal.read(65536):
                shown += more
    assert re.search(rb"(?s)Opening the source.*Running classify.*Learning.*Predicted", shown)
