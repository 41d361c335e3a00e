"""Sources other than delimited text."""

import contextlib
import datetime
import sqlite3

import duckdb
import openpyxl
import pandas as pd
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

import relpipe
from helpers import foreign_keys, rows, write

TABLES = """
create table node (id integer primary key, label text, boss integer references node (id));
create table pair (one integer references node (id), other integer references node (id));
insert into node values (1, 'a', null), (2, 'b', null), (3, null, null);
insert into pair values (3, 2);
"""
KEYS = {"node.boss -> node.id", "pair.one -> node.id", "pair.other -> node.id"}


def assert_declared_keys_are_followed(source):
    schema = relpipe.schema(source)
    assert foreign_keys(schema) == KEYS and {key.origin for key in schema.foreign_keys} == {"declared"}
    assert relpipe.classify(source, "node.label", method="drn")[["id", "prediction"]].to_numpy().tolist() == [[3, "b"]]


@pytest.mark.parametrize("given_as", ["path", "folder", "url", "engine"])
def test_sqlite(given_as, tmp_path):
    path = tmp_path / "my #1.db" if given_as == "path" else tmp_path / "my.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(TABLES)
    before, url = path.read_bytes(), f"sqlite:///{path}"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    assert_declared_keys_are_followed({"path": path, "folder": tmp_path, "url": url, "engine": engine}[given_as])
    assert path.read_bytes() == before


def test_sqlite_columns_that_break_their_own_type_lose_nothing(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "t.sqlite")) as connection:
        connection.executescript(
            "create table t (a int, b int, c text); insert into t values (1, 1, '007'), ('n/a', 1.6, '7');"
        )
    assert rows(tmp_path / "t.sqlite", "from t") == [(1, 1, "007"), (None, 1.6, "7")]


def test_a_duckdb_file(tmp_path):
    with contextlib.closing(duckdb.connect(tmp_path / "my.duckdb")) as connection:
        connection.execute(TABLES + "create schema old; create table old.node as select 5 as x;")
    before = (tmp_path / "my.duckdb").read_bytes()
    assert_declared_keys_are_followed(tmp_path / "my.duckdb")
    assert rows(tmp_path / "my.duckdb", "from old.node") == [(5,)]
    assert (tmp_path / "my.duckdb").read_bytes() == before


def test_a_duckdb_connection_is_left_open_and_as_it_was():
    connection = duckdb.connect()
    connection.execute(TABLES)
    connection.register("extra", pd.DataFrame({"x": [1.5]}))
    before = connection.execute("show all tables").fetchall()
    assert_declared_keys_are_followed(connection)
    assert rows(connection, "from extra") == [(1.5,)]
    assert connection.execute("show all tables").fetchall() == before


def test_parquet_files_and_folders_of_parts(tmp_path):
    folder = write(tmp_path / "a [1]")
    (folder / "parts.parquet").mkdir()
    for path, value in (("one.parquet", 1), ("parts.parquet/0.parquet", 2), ("parts.parquet/1.parquet", 3)):
        duckdb.connect().execute(f"copy (select {value} as x, ['p', 'q'] as tags) to '{folder / path}'")
    assert rows(folder, "select x, tags[2] from one union all select x, tags[2] from parts order by 1") == [
        (1, "q"),
        (2, "q"),
        (3, "q"),
    ]


def test_a_frames_named_index_is_a_column():
    frame = pd.DataFrame({"label": pd.Categorical(["a", "b", None])}, index=pd.Index([5, 6, 7], name="id"))
    assert relpipe.classify({"t": frame}, "t.label")["id"].tolist() == [7]


def test_each_sheet_of_a_workbook_is_a_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "paper"
    for row in (
        ["Our papers"],
        [],
        [None, "id", "code", "day"],
        [None, 1, "007", datetime.date(2020, 1, 2)],
        [],
        [None, 2, 7, None],
    ):
        book.active.append(row)
    cites = book.create_sheet("cites")
    for row in (["citing", "cited"], [1, 2]):
        cites.append(row)
    book.create_sheet("blank")
    book.save(tmp_path / "book.xlsx")
    assert rows(tmp_path / "book.xlsx", "from paper") == [(1, "007", datetime.datetime(2020, 1, 2)), (2, "7", None)]
    assert foreign_keys(relpipe.schema(tmp_path / "book.xlsx")) == {
        "cites.citing -> paper.id",
        "cites.cited -> paper.id",
    }


def test_json_lines_with_gaps_nesting_and_lists(tmp_path):
    write(
        tmp_path,
        t_jsonl='{"id": 1, "home": {"zip": "007"}, "tags": ["a", "b"], "y": "u"}\n\n{"ID": 2, "ok": true, "y": "v"}\n',
    )
    assert rows(tmp_path, "select id, home_zip, ok from t") == [(1, "007", None), (2, None, True)]
    assert (1, "exists(tags = 'b')", 1) in rows(tmp_path, "from features", "t.y")
    with pytest.raises(relpipe.DataError, match="line 2 is not valid JSON"):
        relpipe.schema(write(tmp_path, t_jsonl='{"id": 1}\n{"id": \n'))


@pytest.mark.parametrize("blank", ["\t", "", "\t?"])
@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.slow
def test_linqs(separator, blank, tmp_path):
    content = f"p1\t1\t0\t1\tAI\np2\t0\t0\t0\tDB\np3\t0\t1\t0{blank}\np4\t0\t1\t1{blank}\np5\t0\t0\t0{blank}\n"
    write(tmp_path, x_content=content.replace("\t", separator), x_cites=f"p1{separator}p3\n")
    assert rows(tmp_path, "from node_word") == [("p1", "w0"), ("p1", "w2"), ("p3", "w1"), ("p4", "w1"), ("p4", "w2")]
    assert rows(tmp_path / "x.content", "select cited, citing from cites") == [("p1", "p3")]
    assert relpipe.classify(tmp_path, "node.label")["id"].tolist() == ["p3", "p4", "p5"]


def test_netkit(tmp_path):
    schema = "% films\n@nodetype film\n@attribute id KEY\n@attribute class CATEGORICAL\n@nodedata n.csv\n"
    schema += "@edgetype shares film film\n@reversible\n@edgedata e.rn\n"
    write(tmp_path, x_arff=schema, n_csv="f1,hit\nf2,flop\nf3,?\n", e_rn="f3,f2,2.5\nf1,f2\n")
    assert rows(tmp_path, "select source, target, weight from shares") == [("f3", "f2", 2.5), ("f1", "f2", 1)]
    assert relpipe.classify(tmp_path, "film.class", method="drn")[["id", "prediction"]].to_numpy().tolist() == [
        ["f3", "flop"]
    ]


FACTS = """// people
smokes(Person1)  /* a long
comment */
?smokes(Person3)
friends(Person1, Person2)
friends(Person2, Person3)
!friends(Person1, Person3)
livesIn(Person1, "New York, NY")
livesIn(Person2, "New York, NY")
"""


@pytest.mark.parametrize(
    "program", [None, "smokes(person)\nfriends(person, person)\nlivesIn(person, city!)\n1.5 smokes(x)\nsmokes(x)"]
)
def test_alchemy_with_and_without_declared_types(program, tmp_path):
    write(tmp_path, town_db=FACTS, **({"x_mln": program} if program else {}))
    assert rows(tmp_path, "select id, smokes, source from person order by id") == [
        ("Person1", True, "town"),
        ("Person2", False, "town"),
        ("Person3", None, "town"),
    ]
    assert rows(tmp_path, "from friends") == [("Person1", "Person2"), ("Person2", "Person3")]
    assert rows(tmp_path, f"select id from {'city' if program else 'livesIn_2'}") == [("New York, NY",)]
    assert relpipe.classify(tmp_path, "person.smokes", method="drn")[["id", "prediction"]].to_numpy().tolist() == [
        ["Person3", False]
    ]


def test_once_an_alchemy_target_is_negated_somewhere_silence_leaves_it_open(tmp_path):
    write(tmp_path, town_db=FACTS.replace("?smokes", "!smokes"))
    assert relpipe.classify(tmp_path, "person.smokes")["id"].tolist() == ["Person2"]


@pytest.mark.parametrize(
    ("facts", "says"),
    [("a(X)\nb X\n", "line 2 is not a fact"), ("a(X)\n!a(X)\n", "line 2 contradicts"), ("a(X)\na(X, Y)", "takes 1")],
)
def test_a_bad_fact_is_named_by_line(facts, says, tmp_path):
    with pytest.raises(relpipe.DataError, match=says):
        relpipe.schema(write(tmp_path, x_db=facts))


def pieces(*words):
    return st.lists(
        st.sampled_from([*words, "\n", "\n", " ", "\t", "\0", "é", '"', "a", "A", "1", "0"]), max_size=30
    ).map("".join)


GARBAGE = {
    "t_csv": pieces(",", ",", ";", "id", "1.5", "1,5", "NA", "01/02/2024", "\r", "sep=", "Total", "id,a\n1,2\n"),
    "t_txt": pieces(",", "|", "a b\n", "1 2\n"),
    "t_jsonl": pieces(
        "{", "}", "[", "]", ":", ",", '{"a": 1}', '{"": {"b": [1]}}', '{"a": "\\ud800", "A": null}', "{}"
    ),
    "t_content": pieces("p\t1\t0\tAI\n", "?", "nan"),
    "t_db": pieces(
        "(", ")", ",", "!", "?", "//", "/*", "*/", "p(A)\n", "P(B)\n", "id(A, B)\n", "source(A)\n", 'q("\0")\n'
    ),
    "t_arff": pieces(
        "@nodetype n\n",
        "@attribute id KEY\n",
        "@attribute ",
        "@nodedata t.arff\n",
        "@edgetype e n n\n",
        "@edgedata .\n",
    ).map("@nodetype m\n@attribute id KEY\n@nodedata t.arff\n".__add__),
    "relpipe_toml": pieces(
        *(
            "[tables.x]\n",
            "[tables.x.columns]\n",
            "tables",
            "=",
            "[",
            "]",
            "{}",
            "primary_key=",
            "foreign_keys=",
            "time=",
            "header=",
        ),
        *('["id"]\n', '"id"\n', "[{}]\n", "true\n", 'id="date"\n', 'id={kind="date",format="%Q"}\n', 'separator="a"\n'),
    ).map("version = 1\n".__add__),
}


@pytest.mark.parametrize("file", GARBAGE)
@settings(max_examples=60)
@given(st.data())
@pytest.mark.slow
def test_a_parser_gives_a_schema_or_one_of_our_own_errors(tmp_path_factory, file, drawn):
    folder = write(tmp_path_factory.mktemp("garbage"), x_csv="id\n1\n", **{file: drawn.draw(GARBAGE[file])})
    try:
        assert relpipe.schema(folder).tables
    except relpipe.RelpipeError as error:
        assert type(error).__name__ != "EngineError" and "\n" not in str(error)
