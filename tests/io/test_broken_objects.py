"""Databases with views that fail, virtual tables, or settings that change how values are spelled."""

import datetime
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

import relpipe
from databases import only
from helpers import network, rows, run
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._io.opening import open_source
from relpipe._io.source import Layout, NotATable

TABLES = network(120)[0]
EXPECTED = relpipe.classify(TABLES, "node.label", method="ic")


@pytest.fixture
def shop(database):
    database.clear()
    database.fill(TABLES)
    yield database
    database.clear()


def assert_passed_over(source, *names):
    for _ in range(2):
        result = run("classify", source, "node.label", "--method", "ic", "--into", "guesses", "--replace")
        assert result.exit_code == 0, result.stderr
    pd.testing.assert_frame_equal(relpipe.query(source, "from guesses order by id"), EXPECTED)
    listing = run("schema", source)
    assert listing.exit_code == 0
    for name in names:
        assert result.stderr.count(f'cannot read "{name}"') == listing.stderr.count(f'cannot read "{name}"') == 1
        with pytest.raises(relpipe.DataError, match=f'the database itself cannot read "{name}"'):
            relpipe.classify(source, f"{name}.amount")


def test_a_broken_view_is_passed_over_and_named(shop):
    if shop.kind == "postgresql":  # which lets no table go that a view reads
        shop.run("create materialized view broken as select id as node_id, x as amount from node with no data")
        shop.run("create view above as select * from broken")
    else:
        shop.fill({"gone": pd.DataFrame({"node_id": [1], "amount": [0.5]})})
        shop.run("create view broken as select * from gone")
        shop.run("create view above as select * from broken")
        shop.run("drop table gone")
    assert_passed_over(shop.source, "broken", "above")


def test_a_view_that_fails_only_as_it_runs_is_passed_over(shop):
    failing = {"sqlite": "json_extract('{' || source, '$.a')"}.get(shop.kind, "(select target from link)")
    shop.run(f"create view failing as select source as node_id, {failing} as amount from link")
    assert_passed_over(shop.source, "failing")


@only("postgresql")
def test_a_view_that_is_only_locked_is_an_error(shop):
    shop.run("create table sale as select source as node_id, target as amount from link")
    shop.run("create view sales as select * from sale")
    impatient = sa.create_engine(shop.source, connect_args={"options": "-c lock_timeout=50"}, poolclass=sa.NullPool)
    with shop.engine.begin() as other:
        source = open_source(impatient, None)
        other.exec_driver_sql("lock table sale")
        [view] = [table for table in source.tables if table.name == "sales"]
        with closing(DuckDB()) as engine, pytest.raises(relpipe.DataError, match="lock timeout") as raised:
            view.copy(engine, sql.table("sales"), Layout())
    assert not isinstance(raised.value, NotATable)


@pytest.fixture
def notes(tmp_path):
    """A SQLite file with a full-text index of its own text, one of the target's table, and an unknown module."""
    path = tmp_path / "notes.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in TABLES.items():
            frame.to_sql(name, connection, index=False)
        connection.executescript("""
            create virtual table manual using fts5(body);
            insert into manual values ('how to brew tea');
            create virtual table search using fts5(id, label, content='node');
            insert into search(search) values ('rebuild');
            pragma writable_schema = on;
            insert into sqlite_master
                values ('table', 'vectors', 'vectors', 0, 'CREATE VIRTUAL TABLE vectors USING vec0(amount float[4])');
        """)
    return path


def test_an_unknown_virtual_table_is_passed_over_and_an_index_gives_no_label_away(notes):
    assert_passed_over(notes, "vectors")
    assert rows(notes, "from manual") == [("how to brew tea",)]


@pytest.mark.parametrize("table", ["manual", "manual_content", "manual_data", "vectors"])
def test_a_virtual_table_and_its_shadow_tables_are_never_replaced(table, notes):
    result = run("classify", notes, "node.label", "--method", "ic", "--into", table, "--replace")
    assert result.exit_code == 1 and ("virtual table" in result.stderr or "shadow table" in result.stderr)
    with closing(sqlite3.connect(notes)) as connection:
        assert connection.execute("select count(*) from manual where manual match 'tea'").fetchall() == [(1,)]


SETTINGS = [
    {"intervalstyle": "iso_8601", "datestyle": "'German, DMY'", "timezone": "'Asia/Kathmandu'"},
    {"intervalstyle": "sql_standard", "extra_float_digits": "-10", "bytea_output": "escape"},
    {"intervalstyle": "postgres_verbose", "client_encoding": "LATIN1", "quote_all_identifiers": "on"},
    {"client_encoding": "SQL_ASCII", "standard_conforming_strings": "off", "timezone": "'Europe/Amsterdam'"},
]


@only("postgresql")
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: next(iter(settings.values())))
def test_postgresqls_settings_change_no_value(settings, shop):
    shop.run("""create table odd as select
        interval '-1 day +02:00:00' as span, array[interval '1 hour'] as spans, date '2020-02-03' as day,
        timestamptz '1900-02-03 04:05:06+00' as moment, cast(0.1234567890123456 as float8) as x,
        cast('z' as bytea) as bytes, '日本' as word, cast(1234.5 as money) as price""")
    select = "select span::double, spans, day, epoch(moment), x, bytes, word, price from odd"
    moment = datetime.datetime(1900, 2, 3, 4, 5, 6, tzinfo=datetime.UTC).timestamp()
    day = datetime.datetime(2020, 2, 3)
    expected = [(-22 * 3600, '["1:00:00"]', day, moment, 0.1234567890123456, "7a", "日本", 1234.5)]
    with shop.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as owner:
        try:
            for name, value in settings.items():
                owner.exec_driver_sql(f"alter database shop set {name} = {value}")
            assert rows(shop.source, select) == expected
            for _ in range(2):
                relpipe.classify(shop.source, "node.label", method="ic", into="history", append=True)
        finally:
            owner.exec_driver_sql("alter database shop reset all")
    pd.testing.assert_frame_equal(shop.run("select * from history order by id")[list(EXPECTED)], EXPECTED)


def test_shadow_tables_are_no_data(notes):
    assert {table.name for table in relpipe.schema(notes).tables} == {"node", "link", "manual", "search"}
