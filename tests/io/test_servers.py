import datetime
import logging
import traceback

import pytest
import sqlalchemy as sa

import relpipe
import servers
from helpers import foreign_keys, rows, run
from relpipe._io.readers import server_rows as reader

SCRIPT = [
    "create table region (code varchar(3) primary key, tax numeric(4, 2))",
    """create table client (id bigint primary key, home varchar(3), joined date, vip boolean, segment varchar(9),
        foreign key (home) references region (code))""",
    """create table knows (one bigint, other bigint,
        foreign key (one) references client (id), foreign key (other) references client (id))""",
    "create table unrelated (id integer primary key, x integer)",
    "insert into region values ('007', 0.25), ('7', 0.5), ('NA', 0.75)",
    """insert into client values (9007199254740993, '007', '2020-01-02', true, 'gold'), (2, '7', null, false, 'tîn'),
        (3, 'NA', '2021-03-04', null, null), (4, '7', '2021-03-05', true, 'gold')""",
    "insert into knows values (3, 2), (4, 9007199254740993)",
    "create view spending as select id as client_id, id * 0 + 1.5 as amount from client",
]


@pytest.fixture(scope="module", params=["postgresql", "mariadb"])
def engine(request):
    with getattr(servers, request.param)() as url:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        extra = [
            "create schema crm",
            "create table crm.note as select id as client_id, array[home, 'b'] as tags from client",
        ]
        with engine.begin() as connection:
            for statement in SCRIPT + extra * (request.param == "postgresql"):
                connection.execute(sa.text(statement))
        yield engine


def address(engine, **changes):
    """As people type it: without a driver."""
    return engine.url.set(drivername=engine.dialect.name, **changes).render_as_string(hide_password=False)


def test_keys_are_reflected_and_views_and_other_schemas_join_in(engine):
    expected = {
        "client.home -> region.code",
        "knows.one -> client.id",
        "knows.other -> client.id",
        "spending.client_id -> client.id",
    }
    if engine.dialect.name == "postgresql":
        expected.add("note.client_id -> client.id")
        assert rows(engine, "select count(*) from crm.note") == [(4,)]
        assert (2, "exists(note.tags = 'b')", 1) in rows(engine, "from features", "public.client.segment")
    assert foreign_keys(relpipe.schema(address(engine))) == expected


def test_values_arrive_whole(engine):
    assert rows(
        engine,
        "select id, home, joined, vip::integer, tax from client join region on home = code order by id desc limit 1",
    ) == [(9007199254740993, "007", datetime.datetime(2020, 1, 2), 1, 0.25)]


def test_classify_reads_only_the_tables_that_it_reaches_and_only_reads(engine):
    statements = []
    watched = sa.create_engine(engine.url, poolclass=sa.NullPool)
    sa.event.listen(
        watched, "before_cursor_execute", lambda connection, cursor, text, *_: statements.append(text.lower())
    )
    found = relpipe.classify(watched, "client.segment", method="drn")
    assert found[["id", "prediction"]].to_numpy().tolist() == [[3, "tîn"]]
    assert any("from knows" in each for each in statements) and not any("from unrelated" in each for each in statements)
    assert {each.split()[0] for each in statements} <= {"select", "show", "describe", "set"}


def test_rows_are_streamed_in_chunks_through_a_server_side_cursor(engine, monkeypatch):
    streamed, chunks, append = [], [], reader.append_text_rows
    watched = sa.create_engine(engine.url, poolclass=sa.NullPool)
    sa.event.listen(
        watched, "before_cursor_execute", lambda _, cursor, text, *__: streamed.append(type(cursor).__name__)
    )
    monkeypatch.setattr(reader, "_CHUNK_CELLS", 10)
    monkeypatch.setattr(reader, "append_text_rows", lambda *given: (chunks.append(len(given[2])), append(*given)))
    assert rows(watched, "select count(*) from client") == [(4,)]
    assert chunks == [2, 2] and streamed[-1] in ("ServerCursor", "SSCursor")


def test_the_password_is_in_no_output_or_file(engine, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    results = [
        run(
            "classify",
            address(engine),
            "client.segment",
            "--workspace",
            tmp_path / "w.duckdb",
            "-o",
            tmp_path / "out.json",
        ),
        run("schema", address(engine), "-o", tmp_path / "relpipe.toml"),
    ]
    assert [each.exit_code for each in results] == [0, 0]
    with relpipe.connect(address(engine)) as database:
        said = repr(database) + "\n".join(caplog.messages) + "".join(each.output for each in results)
    assert "s3cr" not in said and not any(b"s3cr" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("fault", ["password", "database", "query", "unescaped", "driver", "scheme"])
def test_the_password_is_in_no_error(engine, fault):
    source = {
        "password": address(engine, password="s3cr-wrong"),
        "database": address(engine, database="nothing"),
        "query": address(engine, database="nothing", query={"password": servers.PASSWORD}),
        "unescaped": address(engine).replace("%40", "@").replace("%2F", "/"),
        "driver": address(engine).replace("://", "+nodriver://"),
        "scheme": address(engine).replace("://", ":/"),
    }[fault]
    result = run("schema", source)
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "s3cr" not in result.output
    with pytest.raises(relpipe.DataError) as raised:
        relpipe.schema(source)
    assert "s3cr" not in "".join(traceback.format_exception(raised.value))


def test_exact_numbers_keep_their_digits(engine):
    kind = "numeric" if engine.dialect.name == "postgresql" else "decimal(30, 2)"
    with engine.begin() as connection:
        connection.exec_driver_sql(f"create table ledger (serial_no {kind}, huge {kind}, amount {kind})")
        connection.exec_driver_sql(f"insert into ledger values (1500000000000005005, {10**25 + 1}, 1.25), (1e3, 7, 2)")
    try:
        found = rows(engine, "from ledger order by amount")
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql("drop table ledger")
    assert found == [(1500000000000005005, str(10**25 + 1), 1.25), (1000, "7", 2)]


def test_what_stands_for_no_date_is_blank_and_the_rest_stay_dates(engine):
    if engine.dialect.name == "postgresql":
        columns = "day date, moment timestamptz, days date[], span tsrange"
        rest = ", '{infinity}', '[2020-01-01,infinity)'"
        odd = [f"'{it}', '{it}'{rest}" for it in ("infinity", "-infinity", "0044-03-15 BC")]
    else:
        columns, rest = "day date, moment datetime", ""
        odd = [f"'{it}', '{it}'" for it in ("0000-00-00", "2020-00-00", "2020-03-00")]
    with engine.begin() as connection:
        connection.exec_driver_sql(f"create table term ({columns})")
        zone = "+00" if rest else ""
        for values in [f"'2020-01-02', '2020-01-02 03:04:05{zone}'{rest}", *odd]:
            connection.exec_driver_sql(f"insert into term values ({values})")
    try:
        found = rows(engine, "select count(*), count(day), min(day), count(moment), hour(min(moment)) from term")
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql("drop table term")
    assert found == [(4, 1, datetime.datetime(2020, 1, 2), 1, 3)]
