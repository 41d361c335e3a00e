"""--into, on real databases."""

import signal
import sqlite3
import time
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import relpipe
from helpers import network, run, save, started

TABLES = network(120)[0]
EXPECTED = relpipe.classify(TABLES, "node.label", method="drn")


@pytest.fixture
def shop(database):
    database.run("drop view if exists seen")
    for table in database.tables():
        database.run(f'drop table "{table.replace(chr(34), chr(34) * 2)}"')
    database.fill(TABLES)
    return database


def classify(shop, *options):
    return run("classify", shop.source, "node.label", "--method", "drn", *options)


def test_predictions_go_to_a_new_table_and_nothing_else_changes(shop):
    result = classify(shop, "--into", "guesses")
    assert (result.exit_code, result.stdout) == (0, "") and shop.tables() == {"node", "link", "guesses"}
    pd.testing.assert_frame_equal(shop.run("select * from guesses order by id"), EXPECTED)
    pd.testing.assert_frame_equal(shop.run("select * from node order by id"), TABLES["node"])


def test_a_table_is_replaced_only_on_request_and_a_rerun_gives_the_same(shop, tmp_path):
    shop.fill({"guesses": pd.DataFrame({"old": [1]})})
    result = classify(shop, "--into", "GUESSES")
    assert result.exit_code == 1 and "--replace" in result.stderr and list(shop.run("select * from guesses")) == ["old"]
    relpipe.fit(shop.source, "node.label", method="drn", output=tmp_path / "model")
    for _ in range(2):
        assert classify(shop, "--into", "GUESSES", "--replace").exit_code == 0
        assert run("predict", shop.source, tmp_path / "model", "--into", "guesses", "--replace").exit_code == 0
        pd.testing.assert_frame_equal(shop.run("select * from guesses order by id"), EXPECTED)
    assert shop.tables() == {"node", "link", "guesses"}


@pytest.mark.parametrize("table", ["node", "LINK", "seen", "hidden_base"])
def test_what_the_task_reads_is_never_replaced(table, shop):
    shop.fill({"hidden_base": pd.DataFrame({"k": np.arange(240) // 2, "amount": np.arange(240) / 7})})
    shop.run("create view seen as select k as node_id, amount from hidden_base")
    result = classify(shop, "--into", table, "--replace", "--ignore", "hidden_base")
    assert result.exit_code == 1 and "the task reads" in result.stderr
    assert "prediction" not in shop.run(f"select * from {table.lower()}")


def test_names_and_values_stay_text(shop):
    label = "'); drop table node; %s :x"
    shop.fill({"node": TABLES["node"].assign(label=label + TABLES["node"]["label"])})
    relpipe.classify(shop.source, "node.label", method="drn", into="a b'%(c)s", explain=True)
    written = shop.run('select * from "a b\'%(c)s" order by id')
    assert written["prediction"].tolist() == (label + EXPECTED["prediction"]).tolist()
    assert list(written)[3:] == [f"p_{label}a", f"p_{label}b", f"p_{label}c", "reasons"]


def test_with_nothing_to_predict_no_stale_row_is_left(shop):
    classify(shop, "--into", "guesses")
    shop.run("update node set label = 'a' where label is null")
    assert classify(shop, "--into", "guesses", "--replace").exit_code == 0
    assert shop.run("select * from guesses").shape == (0, 6)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
@pytest.mark.slow
def test_a_kill_in_the_write_leaves_the_old_table_or_the_new(how, shop):
    """The child writes the same table over and over, so the signal meets it at some point of a write."""
    shop.fill({"guesses": pd.DataFrame({"id": range(30_000), "turn": 0})})
    script = """
import itertools, sys, pandas
from relpipe._core.options import OutputOptions
from relpipe._io.opening import open_source
from relpipe._io.source import Keys
from relpipe._io.writers.write_back import plan_write_back
writer = plan_write_back(open_source(sys.argv[1], None), OutputOptions(into="guesses", replace=True), ())
print(flush=True)
for turn in itertools.count(1):
    writer.write(pandas.DataFrame({"id": range(30_000), "turn": turn}), Keys(("id",)))
"""
    for delay in (0.05, 0.3):
        with started("-c", script, shop.source) as child:
            child.stdout.readline()
            time.sleep(delay)
            child.send_signal(how)
        assert len(relpipe.classify(shop.source, "node.label", method="drn")) == len(EXPECTED)
        assert shop.run("select count(*) as n, count(distinct turn) from guesses").to_numpy().tolist() == [[30_000, 1]]
    assert classify(shop, "--into", "guesses", "--replace").exit_code == 0 and shop.tables() == {
        "node",
        "link",
        "guesses",
    }


@pytest.mark.slow
def test_a_lock_or_a_dropped_connection_is_named_and_the_old_table_stays(shop):
    shop.fill({"guesses": pd.DataFrame({"old": [1]})})
    if shop.kind == "duckdb":
        with started(
            "-c", "import duckdb, sys; it = duckdb.connect(sys.argv[1], True); print(flush=True); input()", shop.source
        ) as reader:
            reader.stdout.readline()
            result = classify(shop, "--into", "guesses", "--replace")
            reader.kill()
        said = result.stderr
    elif shop.kind == "sqlite":
        with closing(sqlite3.connect(shop.source)) as writer:
            writer.execute("begin immediate")
            said = classify(shop, "--into", "guesses", "--replace").stderr
    else:
        engine = sa.create_engine(shop.source)

        @sa.event.listens_for(engine, "before_cursor_execute")
        def drop(connection, cursor, statement, *_):
            if statement.startswith("INSERT"):
                driver = connection.connection.driver_connection
                mysql = shop.is_mysql
                shop.run(
                    f"kill {driver.thread_id()}"
                    if mysql
                    else f"select pg_terminate_backend({driver.info.backend_pid}, 5000)"
                )

        with pytest.raises(relpipe.DataError) as error:
            relpipe.classify(engine, "node.label", method="drn", into="guesses", replace=True)
        said = str(error.value)
        engine.dispose()
    assert {"duckdb": "close any program", "sqlite": "Close the program"}.get(shop.kind, "connection was lost") in said
    assert list(shop.run("select * from guesses")) == ["old"]


def test_a_callers_connection_stays_open_and_clean(shop):
    if shop.engine:
        engine = sa.create_engine(shop.engine.url, isolation_level="AUTOCOMMIT")
        relpipe.classify(engine, "node.label", method="drn", into="guesses")
        assert engine.pool.checkedout() == 0
        with engine.connect() as connection:  # still commits each statement by itself
            connection.execute(sa.text("delete from guesses"))
        engine.dispose()
        assert shop.run("select * from guesses").empty
        return
    with duckdb.connect(shop.source) as connection:
        connection.execute("create schema scored; begin")
        relpipe.classify(connection, "node.label", method="drn", into="Scored.guesses")
        assert {it[1:3] for it in connection.execute("show all tables").fetchall()} == {
            ("main", "node"),
            ("main", "link"),
            ("scored", "guesses"),
        }
        connection.execute("rollback")
        assert len(connection.execute("show all tables").fetchall()) == 2


def test_a_slip_is_named(shop):
    assert 'no schema "nowhere"' in classify(shop, "--into", "nowhere.guesses").stderr
    assert classify(shop, "--replace").exit_code == classify(shop, "--into", " ").exit_code == 2
    if shop.kind in ("postgresql", "mariadb", "mysql"):
        assert "too long" in classify(shop, "--into", "x" * 70).stderr
    assert shop.tables() == {"node", "link"}


def test_files_take_no_table(tmp_path):
    result = run("classify", save(tmp_path, TABLES), "node.label", "--into", "guesses")
    assert result.exit_code == 2 and "-o FILE" in result.stderr


def test_a_connection_that_is_open_here_is_named(tmp_path):
    path = str(tmp_path / "net.duckdb")
    with duckdb.connect(path) as connection:
        connection.from_df(network(60)[0]["node"]).create("node")
        with pytest.raises(relpipe.DataError, match=r"this process has it open already.*pass its connection"):
            relpipe.schema(path)
    with duckdb.connect(path, read_only=True) as connection, pytest.raises(relpipe.DataError, match="is read-only"):
        relpipe.classify(connection, "node.label", method="ic", into="guess")


@pytest.mark.slow
def test_append_adds_each_new_run_and_no_retry(shop, tmp_path):
    relpipe.fit(shop.source, "node.label", method="drn", output=tmp_path / "model")
    adding = ("--into", "history", "--append", "--explain")
    assert classify(shop, *adding).exit_code == 0
    retry = run("predict", shop.source, tmp_path / "model", *adding)
    first = shop.run("select * from history order by id")
    assert retry.exit_code == 0 and list(first) == [*EXPECTED, "reasons", "run_at", "model_id"]
    pd.testing.assert_frame_equal(first[list(EXPECTED)], EXPECTED)

    for change in (f"'a' where id = {EXPECTED['id'][0]}", f"null where id = {EXPECTED['id'][0]}"):
        shop.run(f"update node set label = {change}")
        assert run("predict", shop.source, tmp_path / "model", *adding).exit_code == 0
    assert run("classify", shop.source, "node.label", "--method", "ic", *adding).exit_code == 0
    runs = shop.run("select count(*) as n, min(model_id) as model from history group by run_at order by run_at")
    assert (runs["n"] - len(EXPECTED)).tolist() == [0, -1, 0, 0]
    assert (runs["model"] == first["model_id"][0]).tolist() == [True, True, True, False]
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        shop.run("insert into history select * from history")
    assert shop.tables() == {"node", "link", "history"}


@pytest.mark.slow
def test_append_refuses_a_table_that_was_made_otherwise(shop):
    classify(shop, "--into", "plain")
    classify(shop, "--into", "history", "--append")
    shop.run("create table unkeyed as select * from history")
    for table, *options in (["plain"], ["history", "--top", 2], ["unkeyed"], ["link"]):
        before = shop.run(f"select * from {table}")
        result = classify(shop, "--into", table, "--append", *options)
        assert result.exit_code == 1 and ("made otherwise" in result.stderr or table == "link"), result.stderr
        pd.testing.assert_frame_equal(shop.run(f"select * from {table}"), before)


def test_query_reads_the_predictions_that_a_task_passes_over(shop):
    classify(shop, "--into", "guesses")
    joined = "select count(*) from guesses join node using (id) where label is null"
    assert relpipe.query(shop.source, joined).iat[0, 0] == len(EXPECTED)
    listed = relpipe.query(shop.source, "show tables", target="node.label")["name"].tolist()
    assert listed[:3] == ["universal", "known", "features"] and listed.index("guesses") > listed.index("contingency")
