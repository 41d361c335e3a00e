"""The table that --into writes has the source's key: its types, its values and a primary key."""

import duckdb
import pytest
import sqlalchemy as sa

import relpipe
from helpers import run

ROWS, BLANK = 12, 4
UUID = "'00000000-0000-4000-8000-0000000000{:02}'"
HEX = "ff00e2{:026x}"
COMMON = {
    "smallint": "{}",
    "bigint": "90071992547409{:02}",
    "decimal(22, 0)": "15000000000000050{:02}",
    "decimal(30, 0)": "1500000000000005000000000{:02}",
    "decimal(6, 2)": "{}.50",
    "decimal(30, 10)": "1500000000000005.00000000{:02}",
    "varchar(9)": "'00{}'",
    "char(9)": "'é {}'",
    "text": "' a {}'",
    "date": "'2024-01-{:02}'",
    "time": "'10:00:{:02}'",
    "boolean, smallint": "true, {}",
}
MYSQL = {
    "binary(16)": f"x'{HEX}'",
    "varbinary(20)": f"x'{HEX}'",
    "blob": f"x'{HEX}'",
    "bit(12)": "{}",
    "datetime(3)": "'2024-01-02 03:04:05.1{:02}'",
    "timestamp(6)": "'2024-01-02 03:04:05.0000{:02}'",
    "bigint unsigned": "184467440737095515{:02}",
    "int unsigned, char(2)": "{}, 'ab'",
    "year": "20{:02}",
    "double": "{}.1",
    "varchar(9) collate latin1_german1_ci": "'ü{}'",
    "enum({})".format(",".join(f"'{at}%'" for at in range(1, ROWS + 1))): "'{}%'",
}
TYPES = {
    "duckdb": {
        "uuid": UUID,
        "blob": f"unhex('{HEX}')",
        "hugeint": "1500000000000005000000000{:02}",
        "ubigint": "184467440737095515{:02}",
        "timestamp": "'2024-01-02 03:04:05.1{:02}'",
        "timestamp_ns": "'2024-01-02 03:04:05.0000000{:02}'",
        "timestamptz": "'2024-01-02 03:04:{:02}+02'",
        "double": "{}.1",
        "enum({})".format(",".join(f"'e{at}'" for at in range(1, ROWS + 1))): "'e{}'",
    },
    "sqlite": {
        "blob": f"x'{HEX}'",
        "": f"case when {{0}} % 2 then x'{HEX.replace(':', '0:')}' else {{0}} end",
        "integer": "{}",
        "uuid": UUID,
        "real": "{}.1",
        "datetime": "'2024-01-02T03:04:{:02}Z'",
        "timestamp": "'2024-01-02 03:04:05.1{:02}'",
    },
    "postgresql": {
        "uuid": UUID,
        "bytea": f"'\\x{HEX}'",
        "numeric": "15000000000000050{:02}",
        "real": "{}.1",
        "timestamp(3)": "'2024-01-02 03:04:05.1{:02}'",
        "timestamptz": "'2024-01-02 03:04:{:02}+02'",
        "int, timestamp": "{}, 'infinity'",
        "interval": "'{} days 1.5 seconds'",
        "inet": "'10.0.0.{}'",
        "int[]": "array[1, {}]",
        'text collate "C"': "'a{}'",
    },
    "mariadb": MYSQL | {"uuid": UUID},
    "mysql": MYSQL,
}


def execute(database, *statements):
    """Run statements as they are written, and return the rows of the last."""
    if database.engine is None:
        with duckdb.connect(database.source) as connection:
            return [connection.execute(it).fetchall() for it in statements][-1]
    with database.engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(
                statement if database.kind == "sqlite" else statement.replace("%", "%%")
            )
        return result.all() if result.returns_rows else None


def described(database, table, names):
    """The types of some columns, and the table's primary key, as the database reports them."""
    if database.engine is None:
        found = execute(database, f"describe {table}")
        return [it[1] for it in found if it[0] in names], [it[0] for it in found if it[3] == "PRI"]
    inspector = sa.inspect(database.engine)
    types = [repr(it["type"]) for it in inspector.get_columns(table) if it["name"] in names]
    if database.is_mysql:  # which shows a collation otherwise once it was named
        where = f"table_schema = 'shop' and table_name = '{table}' and column_name in {(*names, '')}"
        columns = f"select column_type, collation_name from information_schema.columns where {where}"
        types = execute(database, f"{columns} order by ordinal_position")
    return types, inspector.get_pk_constraint(table)["constrained_columns"]


def create(database, kinds, values, *, declared=True):
    names = ["id", "part"][: len(kinds)]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    key = ", ".join(name + "(20)" * (database.is_mysql and kinds[0] in ("text", "blob")) for name in names)
    labels = ["null" if at < BLANK else f"'{'ab'[at % 2]}'" for at in range(ROWS)]
    rows = ", ".join(
        f"({value}, {at % 2}.5, {label})" for at, (value, label) in enumerate(zip(values, labels, strict=True))
    )
    execute(
        database,
        "drop view if exists seen",
        *(f"drop table {it}" for it in database.tables() if it.isidentifier()),
        f"create table device ({columns}, watts real, label varchar(1){f', primary key ({key})' * declared})",
        f"insert into device values {rows}",
    )
    return names


def joined_back(database, names):
    relpipe.classify(database.source, "device.label", method="majority", into="guesses")
    on = " and ".join(f"device.{it} = guesses.{it}" for it in names)
    return tuple(execute(database, f"select count(*), count(label) from device join guesses on {on}")[0])


@pytest.mark.slow
def test_every_type_of_key_joins_back(database):
    failed = {}
    for kind, value in (COMMON | TYPES[database.kind]).items():
        if database.kind == "sqlite" and kind.startswith("decimal(30"):  # SQLite itself rounds these
            continue
        kinds = kind.split(", ") if "(" not in kind.partition(", ")[0] else [kind]
        names = create(database, kinds, [value.format(at + 1) for at in range(ROWS)])
        try:
            found = joined_back(database, names), described(database, "guesses", names)
        except relpipe.DataError as error:
            found = str(error)
        if found != ((BLANK, 0), (described(database, "device", names)[0], names)):
            failed[kind] = found
    assert failed == {}


def test_a_key_that_the_source_does_not_declare_is_one_too(database):
    values = [f"'{'kK'[at % 2]}{at // 2}'" for at in range(ROWS)]  # MySQL takes k0 and K0 for one by default
    names = create(database, ["integer" if database.kind == "sqlite" else "text"], values, declared=False)
    assert joined_back(database, names) == (BLANK, 0) and described(database, "guesses", names)[1] == ["id"]


def test_a_predicted_foreign_key_joins_its_table(database):
    kind, value = next(iter(TYPES[database.kind].items()))
    create(database, ["int"], range(ROWS))
    one, other = value.format(1), value.format(2)
    execute(
        database,
        f"create table site (id {kind} primary key)",
        f"insert into site values ({one}), ({other})",
        f"create table meter (id int primary key, site_id {kind}, foreign key (site_id) references site (id))",
        f"insert into meter values (1, {one}), (2, {one}), (3, {other}), (4, null)",
    )
    relpipe.classify(database.source, "meter.site_id", method="majority", into="guesses")
    found = execute(database, f"select count(*) from guesses join site on prediction = site.id where site.id = {one}")
    execute(database, "drop table meter")
    assert found == [(1,)]


def test_a_forecast_is_keyed_by_its_date_too(database):
    names = create(database, ["smallint"], range(ROWS))
    days = [(at, f"2024-{month:02}-{at + 1:02}") for at in range(ROWS) for month in range(1, 13) if (at + month) % 3]
    execute(
        database, "create table visit (device_id smallint, day date)", f"insert into visit values {str(days)[1:-1]}"
    )
    question = {"events": "visit", "outcome": "count(*) = 0", "within": "30d", "method": "majority"}
    relpipe.forecast(database.source, "device", into="guesses", **question)
    assert described(database, "guesses", names) == (described(database, "device", names)[0], ["id", "as_of"])


def test_files_and_frames_have_every_digit_of_a_key(tmp_path):
    path = tmp_path / "device.parquet"
    rows = "select (1500000000000005000 + i)::decimal(22, 0) as id, case when i > 0 then 'c' || i % 2 end as label"
    duckdb.execute(f"copy ({rows} from range(9) as it (i)) to '{path}'")
    assert relpipe.classify(path, "label", method="majority")["id"].tolist() == [1500000000000005000]
    assert "\n1500000000000005000," in run("classify", path, "label", "--format", "csv").stdout
