"""--into beside what shares a table's rows or depends on it: partitions, children, views, and the types it has."""

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa

import clusters
import relpipe
from databases import only
from helpers import network, rows, run, store
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._core.options import OutputOptions
from relpipe._io.opening import open_source
from relpipe._io.source import Keys
from relpipe._io.writers.write_back import plan_write_back

TABLES = network(120)[0]
EXPECTED = relpipe.classify(TABLES, "node.label", method="ic")
YES_OR_NO = pd.DataFrame({"id": [1, 2], "prediction": [True, False], "probability": [0.75, 0.5]})
AS_TEXT = YES_OR_NO.assign(prediction=["true", "false"])


@pytest.fixture
def shop(database):
    database.clear()
    database.fill(TABLES)
    yield database
    database.clear()


def classify(shop, *options, target="node.label"):
    return run("classify", shop.source, target, "--method", "ic", *options)


def count(shop, table):
    return shop.run(f"select count(*) as n from {table}").iat[0, 0]


def write(source, frame, table, session=None, **options):
    writer = plan_write_back(open_source(source, None, session), OutputOptions(into=table, **options), ())
    return writer.write(frame, Keys(("id",)))


def as_run(frame, day):
    return frame.assign(run_at=pd.Timestamp(2025, 1, day).as_unit("us"), model_id="a")


HIERARCHIES = {
    "partitions": [
        "create table item (like node) partition by range (id)",
        "create table item_old partition of item for values from (0) to (60)",
        "create table item_new partition of item for values from (60) to (999) partition by range (id)",
        "create table old.item_last partition of item_new default",
        "insert into item select * from node",
    ],
    "children": [
        "create table item as select * from node where id < 30",
        "create table item_old () inherits (item)",
        "create table item_new () inherits (item)",
        "create table old.item_last () inherits (item_new)",
        "insert into item_old select * from node where id between 30 and 59",
        "insert into old.item_last select * from node where id >= 60",
    ],
}


@pytest.fixture(params=HIERARCHIES)
def items(request, shop):
    for statement in ["create schema old", *HIERARCHIES[request.param]]:
        shop.run(statement)
    return shop


@only("postgresql")
def test_a_part_of_a_table_that_is_read_is_never_written(items):
    items.run("create materialized view stored as select * from item")
    for target, table, mode in [
        ("item.label", "item_new", "--replace"),
        ("item.label", "old.item_last", "--replace"),
        ("item.label", "item_old", "--append"),
        ("stored.label", "old.item_last", "--replace"),
    ]:
        result = classify(items, "--into", table, mode, "--ignore", "node", "--ignore", "link", target=target)
        assert result.exit_code == 1 and "the task reads" in result.stderr, result.stderr
    assert count(items, "item") == 120


@only("postgresql")
def test_the_parent_of_a_table_that_is_read_is_never_written(items):
    items.run("create view latest as select * from old.item_last")
    for table, mode in [("item", "--replace"), ("item_new", "--replace"), ("item", "--append")]:
        result = classify(items, "--into", table, mode, "--ignore", "node", "--ignore", "link", target="latest.label")
        assert result.exit_code == 1 and f'the task reads "{table}", by way of "latest"' in result.stderr
    assert count(items, "item") == 120


@only("postgresql")
def test_no_part_of_a_table_that_is_not_read_is_replaced_either(items):
    for table, says in [("item_old", 'of "item"'), ("old.item_last", 'of "item_new"'), ("item", '"item_new" is a')]:
        with pytest.raises(relpipe.DataError, match=f"{says}.*neither is replaced"):
            write(items.source, YES_OR_NO, table, replace=True)
    assert count(items, "item") == 120


@only("postgresql")
def test_runs_are_appended_to_a_partitioned_table(shop):
    classify(shop, "--into", "first", "--append")
    shop.run("create table history (like first including all) partition by range (run_at)")
    shop.run("create table history_all partition of history default")
    for _ in range(2):
        assert classify(shop, "--into", "history", "--append").exit_code == 0
    assert count(shop, "history_all") == len(EXPECTED)


@only("postgresql")
def test_a_view_of_a_part_or_a_materialized_one_gives_no_label_away(items):
    items.run("create view latest as select id as item_id, label as copied from old.item_last")
    items.run("create materialized view stored as select id as item_id, label as copied from item")
    found = relpipe.query(items.source, "select distinct feature from features", target="item.label", ignore="node")
    assert "x" in set(found["feature"]) and not found["feature"].str.contains("copied").any()


@only("mariadb")
def test_a_member_of_a_merge_table_is_never_replaced(shop):
    shop.run("create table item_new engine = myisam as select * from node")
    shop.run("create table item like item_new")
    shop.run("alter table item engine = merge union = (item_new)")
    result = classify(shop, "--into", "item_new", "--replace", "--ignore", "item_new", target="item.label")
    assert result.exit_code == 1 and 'the task reads "item_new"' in result.stderr and count(shop, "item") == 120


def test_views_show_the_table_that_replaces_theirs(shop):
    classify(shop, "--into", "guesses", "--explain")
    shop.run("create view dashboard as select prediction, count(*) as n from guesses group by prediction")
    shop.run("create view total as select sum(n) as n from dashboard")
    shop.run(f"update node set label = 'a' where id = {EXPECTED['id'][0]}")
    result = classify(shop, "--into", "guesses", "--replace", "--top", 2)
    assert result.exit_code == 0, result.stderr
    assert shop.run("select n from total").iat[0, 0] == len(EXPECTED) - 1
    expected = relpipe.classify(shop.source, "node.label", method="ic", top=2)
    pd.testing.assert_frame_equal(shop.run("select * from guesses order by id"), expected)


def test_a_view_that_would_lose_a_column_is_named_and_nothing_changes(shop):
    classify(shop, "--into", "guesses", "--explain")
    shop.run("create view dashboard as select max(reasons) as why from guesses")
    before = shop.run("select * from dashboard")
    result = classify(shop, "--into", "guesses", "--replace")
    assert result.exit_code == 1 and 'the view "dashboard" uses "reasons"' in result.stderr
    pd.testing.assert_frame_equal(shop.run("select * from dashboard"), before)


@only("duckdb", "sqlite")
def test_a_view_that_counts_on_the_number_of_columns_is_kept_working(shop):
    write(shop.source, AS_TEXT, "guesses")
    shop.run("create view both_ as select * from guesses union all select 3, 'true', 1.0")
    with pytest.raises(relpipe.DataError, match='the view "both_" would fail'):
        write(shop.source, AS_TEXT.assign(reasons="x"), "guesses", replace=True)
    assert count(shop, "both_") == 3


@only("postgresql")
def test_in_postgresql_a_table_under_views_gets_new_columns_types_and_key_in_place(shop):
    shop.run('create table "100% guesses" (old text primary key, id int, prediction int, probability text)')
    shop.run("create schema old")
    shop.run('create materialized view old.stored as select id, prediction from "100% guesses"')
    with pytest.raises(relpipe.DataError, match='the view "stored" uses "prediction" of "100% guesses" as INTEGER'):
        write(shop.source, EXPECTED, "100% guesses", replace=True)
    numbers = EXPECTED.assign(prediction=7)
    write(shop.source, numbers, "100% guesses", replace=True)
    pd.testing.assert_frame_equal(shop.run('select * from "100% guesses" order by id'), numbers)
    assert sa.inspect(shop.engine).get_pk_constraint("100% guesses")["constrained_columns"] == ["id"]
    shop.run("refresh materialized view old.stored")
    assert count(shop, "old.stored") == len(EXPECTED)


def test_under_a_view_yes_or_no_stays_text_where_it_was(shop):
    write(shop.source, AS_TEXT.head(0), "guesses")
    shop.run("create view leaving as select id from guesses where prediction = 'true'")
    write(shop.source, YES_OR_NO, "guesses", replace=True)
    assert shop.run("select id from leaving")["id"].tolist() == [1]
    assert shop.run("select prediction from guesses order by id")["prediction"].tolist() == ["true", "false"]


@pytest.mark.parametrize("dtype", ["bool", "boolean", "object"])
def test_booleans_are_appended_to_a_column_of_text_as_the_same_text(dtype, shop):
    same = YES_OR_NO.astype({"prediction": dtype})
    assert write(shop.source, as_run(AS_TEXT, 1), "history", append=True)
    assert not write(shop.source, as_run(same, 2), "history", append=True)
    assert write(shop.source, as_run(same.assign(probability=0.875), 3), "history", append=True)
    assert not write(shop.source, as_run(same.assign(probability=0.875), 4), "history", append=True)
    assert (
        shop.run("select prediction from history order by run_at, id")["prediction"].tolist() == ["true", "false"] * 2
    )


def test_text_is_appended_to_a_boolean_column_and_what_does_not_fit_is_refused(shop):
    write(shop.source, as_run(YES_OR_NO, 1), "history", append=True)
    assert not write(shop.source, as_run(AS_TEXT, 2), "history", append=True)
    for values in (["yes", "tea"], [0.25, 1.0]):
        with pytest.raises(relpipe.DataError, match=r'"prediction" of "history" is of type \w+, which cannot hold'):
            write(shop.source, as_run(AS_TEXT.assign(prediction=values), 3), "history", append=True)
    assert count(shop, "history") == 2


def test_in_a_callers_duckdb_a_view_in_another_schema_counts():
    connection = duckdb.connect()
    write(connection, AS_TEXT, "guesses")
    connection.execute("create schema bi; create view bi.sure as select probability from main.guesses")
    with pytest.raises(relpipe.DataError, match='the view "sure" uses "probability"'):
        write(connection, AS_TEXT.drop(columns="probability"), "guesses", replace=True)


@clusters.on_spark
def test_a_spark_catalog_keeps_its_types_and_its_views(spark):
    spark.sql("create database nightly")
    try:
        source = "catalog:nightly"
        assert write(source, as_run(AS_TEXT, 1), "history", spark, append=True)
        assert not write(source, as_run(YES_OR_NO, 2), "history", spark, append=True)
        assert write(source, as_run(YES_OR_NO.assign(probability=0.875), 3), "history", spark, append=True)
        stored = spark.sql("select prediction from nightly.history order by run_at, id").collect()
        assert [row[0] for row in stored] == ["true", "false"] * 2

        write(source, AS_TEXT.assign(reasons="x"), "guesses", spark)
        spark.sql("create view nightly.leaving as select id from nightly.guesses where prediction = 'true'")
        spark.sql("create view nightly.broken as select * from nightly.history")
        spark.sql("drop table nightly.history")
        writer = plan_write_back(open_source(source, None, spark), OutputOptions(into="guesses", replace=True), ())
        writer.write(
            YES_OR_NO.head(0), Keys(("id",)), spark.createDataFrame([(5, True)], "id long, prediction boolean")
        )
        assert [row[0] for row in spark.table("nightly.leaving").collect()] == [5]
        assert dict(spark.table("nightly.guesses").dtypes)["prediction"] == "string"
        with pytest.raises(relpipe.DataError, match='the view "leaving" uses "prediction"'):
            write(source, AS_TEXT.drop(columns="prediction"), "guesses", spark, replace=True)
    finally:
        spark.sql("drop database nightly cascade")


def test_a_nightly_run_does_not_learn_from_the_dashboard_over_its_predictions(shop):
    classify(shop, "--into", "guesses")
    shop.run("create view dashboard as select id as node_id, probability as sure from guesses")
    shop.run("create view above as select * from dashboard")
    result = classify(shop, "--into", "guesses", "--replace")
    assert result.exit_code == 0 and 'predictions in "guesses": "above", "dashboard"' in result.stderr, result.stderr
    pd.testing.assert_frame_equal(shop.run("select * from guesses order by id"), EXPECTED)
    assert rows(shop.source, "select count(*) from above") == [(len(EXPECTED),)]


@only("postgresql")
def test_a_nightly_forecast_runs_under_a_view_of_all_its_columns(shop):
    tables = store()
    shop.fill({"customer": tables["customer"], "invoice": tables["invoice"].drop(columns="paid_at")})
    question = {"events": "invoice", "outcome": "count(*) = 0", "within": "60d", "method": "majority"}
    first = relpipe.forecast(shop.source, "customer", into="churn", **question)
    shop.run("create view leaving as select customer_id, as_of, p_true, prediction from churn")
    relpipe.forecast(shop.source, "customer", into="churn", replace=True, **question)
    assert count(shop, "leaving") == len(first) > 0


@pytest.mark.parametrize("command", ["classify", "audit"])
def test_a_view_that_would_lose_a_column_is_named_before_the_fit(command, shop, monkeypatch):
    words = [command, shop.source, "node.label", "--method", "ic", "--into", "guesses", "--replace"]
    run(*words, "--explain", "--top", 2)
    shop.run("create view dashboard as select id, prediction, prediction_2, reasons from guesses")
    assert run(*words, "--explain", "--top", 3).exit_code == 0
    monkeypatch.delattr(LabelPipeline, "backend")
    assert 'the view "dashboard" uses "prediction_2", "reasons"' in run(*words).stderr


@only("postgresql")
def test_a_child_is_read_once_unless_it_is_named(shop, tmp_path):
    shop.run("create table sale as select source as node_id, target / 7.0 as amount from link")
    shop.run("create table sale_new () inherits (sale)")
    shop.run("insert into sale_new select id, x from node")
    assert {table.name for table in relpipe.schema(shop.source).tables} == {"node", "link", "sale"}
    assert rows(shop.source, "select count(*) from sale_new") == [(120,)]
    (tmp_path / "named.toml").write_text("version = 1\n[tables.sale_new]\n")
    named = {"method": "ic", "schema": tmp_path / "named.toml"}
    model, expected = (call(shop.source, "node.label", **named) for call in (relpipe.fit, relpipe.classify))
    assert not expected.equals(relpipe.classify(shop.source, "node.label", method="ic"))
    pd.testing.assert_frame_equal(relpipe.predict(shop.source, model), expected)


@only("postgresql")
def test_children_with_columns_of_their_own_are_tables_that_give_no_label_away(shop):
    shop.run("create table base (like node)")
    shop.run("create table car (doors int, primary key (id)) inherits (base)")
    shop.run("create table repair (car_id bigint references car, cost float) inherits (base)")
    shop.run("insert into car select *, id % 3 from node")
    shop.run("insert into repair (id, car_id, cost) select 1000 + id, id, x from node")
    select, others = "select distinct feature from features", ["node", "link"]
    of_child = relpipe.query(shop.source, select, target="car.label", ignore=others)["feature"]
    assert of_child.str.contains("repair.cost").any() and not of_child.str.contains("base").any()
    of_parent = relpipe.query(shop.source, select, target="base.label", ignore=others)["feature"]
    assert "x" in set(of_parent) and not of_parent.str.contains("car").any()
