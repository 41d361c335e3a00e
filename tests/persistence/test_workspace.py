import shutil
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

import relpipe
from helpers import network, rows, run, save

VIEWS = ["universal", "features", "links", "memberships", "neighbor_count", "neighbor_exists", "neighbor_mode"]
VIEWS += ["contingency", "autocorrelation", "join_cites", "join_wrote_author", "join_journal"]


def ask(path, sql):
    with closing(duckdb.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def test_every_view_works_after_the_file_is_moved_and_the_source_is_gone(demo, tmp_path):
    source = shutil.copytree(demo, tmp_path / "source")
    relpipe.classify(source, "paper.area", method="majority", workspace=tmp_path / "first.duckdb")
    shutil.rmtree(source)
    moved = (tmp_path / "first.duckdb").rename(tmp_path / "second.duckdb")
    for view in VIEWS:
        assert len(ask(moved, f"select * from paper_area.{view}")) > 0, view
    assert ask(moved, "select count(*) from paper_area.universal") == [(900,)]
    assert ask(moved, "select count(*) from paper") == [(900,)]


def test_a_plain_client_in_another_folder_reads_coras_workspace(data, tmp_path):
    assert (
        run(
            "evaluate", data / "cora", "node.label", "--methods", "drn", "--workspace", tmp_path / "cora.duckdb"
        ).exit_code
        == 0
    )
    script = """
import duckdb
connection = duckdb.connect("../cora.duckdb", read_only=True)
print(len(connection.execute("select * from node_label.universal").fetchall()))
print(connection.execute("select sum(count) from node_label.contingency where path = 'cites'").fetchall()[0][0])
for macro in ("contingency_table", "chi_square", "mutual_information"):
    print(len(connection.execute(f"from {macro}('node_label.join_cites', 'label', 'neighbor_label')").fetchall()) > 0)
"""
    (tmp_path / "elsewhere").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "elsewhere", capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["2708", "10556", "True", "True", "True"]


def test_a_rerun_refreshes_its_own_objects_and_keeps_the_users(tmp_path):
    tables, _ = network(50)
    path = tmp_path / "w.duckdb"
    relpipe.query(tables, "select 1", target="node.color", workspace=path)
    relpipe.query(tables, "select 1", target="node.label", workspace=path)
    ask(path, "create table mine as select 1; create view node_label.mine as select 2")
    assert ask(path, "select count(*) from node_color.universal") == [(50,)]

    changed = relpipe.classify(network(70)[0], "node.label", method="majority", workspace=path)
    assert ask(path, "select count(*) from node_label.universal") == [(70,)]
    assert ask(path, "from mine union all from node_label.mine") == [(1,), (2,)]
    assert any("node_color" in warning for warning in changed.attrs["warnings"])
    assert ask(path, "select count(*) from duckdb_views() where schema_name = 'node_color'") == [(0,)]


def test_a_table_that_relpipe_did_not_make_is_never_replaced(tmp_path):
    path = tmp_path / "w.duckdb"
    ask(path, "create table NODE as select 'precious' as x")
    with pytest.raises(relpipe.DataError, match="did not make"):
        relpipe.schema(network(20)[0], workspace=path)
    assert ask(path, "from node") == [("precious",)]


def test_a_file_that_is_no_workspace_is_left_as_it_is(tmp_path):
    (tmp_path / "w.duckdb").write_text("notes")
    result = run("schema", save(tmp_path / "s", network(20)[0]), "--workspace", tmp_path / "w.duckdb")
    assert result.exit_code == 1 and (tmp_path / "w.duckdb").read_text() == "notes"


def test_a_workspace_is_a_source_too(demo, tmp_path):
    expected = relpipe.classify(demo, "paper.area", method="ica", workspace=tmp_path / "w.duckdb")
    assert relpipe.classify(tmp_path / "w.duckdb", "paper.area", method="ica").equals(expected)
    assert rows(tmp_path / "w.duckdb", "select count(*) from paper_area.universal") == [(900,)]
