"""Real Spark against DuckDB. The tests that take the fixture `engine` run on it too."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import clusters
import protocol
import relpipe
from helpers import accuracy, features, network, rows, save, shop, started, store, write
from relpipe._core.errors import EngineError
from relpipe._core.options import OutputOptions, SourceOptions
from relpipe._engines import open_engine, sql
from relpipe._engines.base import BlockWork
from relpipe._engines.duckdb import DuckDB
from relpipe._graph.dataset import Dataset
from relpipe._io.readers.lakehouse import open_lakehouse
from relpipe._io.source import Keys
from relpipe._io.writers.write_back import plan_write_back

pytestmark = [clusters.on_spark, pytest.mark.needs("Spark")]


def alike(found, expected, within=1e-9):
    if isinstance(expected, dict):
        return list(found) == list(expected) and alike(list(found.values()), list(expected.values()), within)
    if isinstance(expected, list | tuple):
        return len(found) == len(expected) and all(alike(*pair, within) for pair in zip(found, expected, strict=True))
    return found == (pytest.approx(expected, rel=within, abs=within) if isinstance(expected, float) else expected)


def assert_close(found, expected):
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, rtol=0, atol=1e-7)


def test_what_the_dialects_spell_alike_means_the_same(spark):
    expressions = [
        "7 / 2",
        "floor(cast('1e200' as double))",
        "floor(cast(-2.5 as double))",
        *(f"cast(cast('{it}' as double) as varchar)" for it in ("1e7", "0.0005", "1.5e-7", "2e22", "12345678.25")),
        "regexp_replace('a.a.a', '(a)[.]', '<\\1$>')",
        "regexp_replace('a.a.a', 'a', 'b', 'g')",
        "regexp_full_match('ab', 'a|x')",
        "regexp_matches('ab', 'a')",
        "'ab' ~ 'a'",
        "strlen('é') - length('é')",
        "trim('  xa x', ' x')",
        "isodow(date '2024-12-29')",
        "epoch(timestamp '1969-12-31 23:59:58.5')",
        "cast(try_strptime('3/2/68', '%d/%m/%y') as date)",
        "cast(try_strptime('690131', '%y%m%d') as date)",
        "try_strptime('31/2/2024', '%d/%m/%Y') is null",
        "greatest(1, null)",
        "(select quantile_cont(x, 0.3) filter (where x > 1) from (values (1), (2), (null), (7)) as t(x))",
        "(select quantile_disc(x, 0.6) from (values (1), (2), (null), (7), (9)) as t(x))",
        "epoch(make_timestamp(1000000 * cast(1711843201 as bigint)) - interval '1' month - interval '-5' hour)",
        sql.literal("it's \\ a\n${x} `"),
    ]
    select = f"select {', '.join(f'{it} as e{at}' for at, it in enumerate(expressions))}"
    with closing(DuckDB()) as local, closing(open_engine(spark, SourceOptions())) as cluster:
        found, expected = (dict(zip(expressions, it.rows(select)[0], strict=True)) for it in (cluster, local))
    assert found == expected


@pytest.fixture(scope="module")
def cora(spark, data, tmp_path_factory):
    """A fold of it on DuckDB and on Spark, and the labels."""
    truth = protocol.labels("cora")
    folder = protocol.blanked_copy(
        "cora", protocol.hidden_keys(truth, "dense")[0], tmp_path_factory.mktemp("in") / "cora"
    )
    with relpipe.connect(folder) as local, relpipe.connect(folder, engine="spark") as cluster:
        yield local, cluster, truth


def test_on_cora_drn_agrees_on_every_row(cora):
    expected, found = (relpipe.classify(it, "node.label", method="drn") for it in cora[:2])
    assert len(found) > 500
    assert_close(found, expected)


def test_on_cora_the_default_is_as_accurate_as_duckdbs_past_memory(cora):
    local, cluster, truth = cora
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dataset, "size", 10**12)  # a connection keeps its limit
        expected, found = (relpipe.classify(it, "node.label") for it in (local, cluster))
    right = [(it["prediction"] == it["id"].astype(str).map(truth)).mean() for it in (found, expected)]
    assert found.attrs["method"] == "stacked" and right[0] == pytest.approx(right[1], abs=0.01) and right[0] > 0.885


def test_on_cora_the_diagnosis_is_the_same(cora):
    expected, found = (relpipe.diagnose(it, "node.label").to_dict() for it in cora[:2])
    assert alike(found, expected)


@pytest.fixture(scope="module")
def shops(spark, tmp_path_factory):
    """One folder on DuckDB and on Spark, where a table is in parts as Spark writes them."""
    tables = shop(150)[0]
    purchases, folder = tables.pop("purchase"), tmp_path_factory.mktemp("shop")
    save(folder / "purchase.csv", {"part-0": purchases[:200], "part-1": purchases[200:]})
    tables.pop("link").to_parquet(folder / "link.parquet")
    with relpipe.connect(save(folder, tables)) as local, relpipe.connect(folder, engine="spark") as cluster:
        yield local, cluster


def test_the_schema_and_the_macros_are_the_same(shops):
    expected, found = (relpipe.schema(it).to_dict() for it in shops)
    assert found == expected and len(found["foreign_keys"]) == 4
    for query in ("from chi_square('customer', 'color', 'segment')", "from customer order by id"):
        assert_close(*(relpipe.query(it, query) for it in reversed(shops)))


def test_select_gives_the_same_ranking(shops):
    assert_close(*(relpipe.select(it, "customer.segment") for it in reversed(shops)))


def test_what_spark_cannot_run_is_said_in_one_line(shops):
    for query, says in (("select nothing from customer", "nothing"), ("from nowhere", "nowhere does not exist")):
        with pytest.raises(relpipe.DataError, match=f"^the SQL failed.*{says}.*$"):
            relpipe.query(shops[1], query)


def test_csv_that_executors_read_may_be_untidy(spark, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("relpipe._engines.spark._LARGE_SOURCE", 0)  # so that the tables are stored as Parquet
    write(tmp_path / "t.csv", part_csv='id; name; n\r1; "a; b"; 2\r;;\r2; c ; 3\rTotal;; 5\r')
    found = rows(tmp_path / "t.csv", "from t order by id", engine="spark")
    assert found == [("1", "a; b", 2), ("2", "c", 3), ("Total", None, 5)]
    assert 'starts with "Total" is read as data' in "\n".join(caplog.messages)
    write(tmp_path / "t.csv", part_csv="id,n\n" + "1,2\n" * 9 + "3,4,5\n")
    with pytest.raises(relpipe.DataError, match=r'cannot read the table "t".*3,4,5'):
        relpipe.schema(tmp_path / "t.csv", engine="spark")


@pytest.fixture(scope="module")
def catalog(spark):
    """The tables of a network as the database `net`."""
    tables = network(200)[0]
    tables["node"]["color"] = tables["node"]["color"].replace("red", "${env:HOME} \\${x}")
    spark.sql("create database net")
    for name, frame in tables.items():
        records = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        spark.createDataFrame(records, list(frame)).write.saveAsTable(f"net.{name}")
    return tables


def as_frame(result):
    return pd.DataFrame([it.asDict() for it in result.orderBy("id").collect()])


def test_a_callers_session_is_the_source_and_is_left_as_it_was(spark, catalog):
    spark.catalog.setCurrentDatabase("net")
    settings, options = spark.conf.getAll, {"method": "wvrn", "iterations": 3}
    returned = relpipe.classify(spark, "node.label", into="guess", **options)
    assert returned.empty
    assert_close(as_frame(spark.table("net.guess")), relpipe.classify(catalog, "node.label", **options))
    assert sorted(it.tableName for it in spark.sql("show tables").collect()) == ["guess", "link", "node"]
    assert spark.conf.getAll == settings and not spark.sql("show tables in global_temp").count()
    spark.sql("create view net.again as select * from net.node")
    for name, says in (("guess", "already exists"), ("again", "is a view")):
        with pytest.raises(relpipe.DataError, match=says):
            plan_write_back(open_lakehouse(spark, spark), OutputOptions(into=name), ["node"])
    with pytest.raises(relpipe.DataError, match='the task reads "node"'):
        plan_write_back(open_lakehouse(spark, spark), OutputOptions(into="node", replace=True), ["again"])
    spark.sql("drop view net.again")
    with pytest.raises(relpipe.UsageError, match="already running"):
        relpipe.schema(spark, master="local[7]")


def test_append_adds_a_run_to_a_catalog_once(spark, catalog):
    spark.catalog.setCurrentDatabase("net")
    frame, sink = relpipe.classify(catalog, "node.label", method="drn"), open_lakehouse(spark, spark).sink
    for day, model, is_new in ((1, "a", True), (2, "a", False), (3, "b", True)):
        rows = frame.assign(run_at=pd.Timestamp(2025, 1, day), model_id=model)
        assert sink.append(rows, "net", "history", Keys(("id", "run_at"))) == is_new
    assert spark.table("net.history").count() == 2 * len(frame)
    with pytest.raises(relpipe.DataError, match="made otherwise"):
        sink.append(rows.drop(columns="p_a"), "net", "history", Keys(("id", "run_at")))
    spark.sql("drop table net.history")


def test_the_executors_append_the_likeliest_classes_and_a_repeated_run_once(spark, catalog):
    spark.catalog.setCurrentDatabase("net")
    model = relpipe.fit(catalog, "node.label", method="drn", precision=0.6)
    for _ in range(2):
        relpipe.predict(spark, model, top=2, into="runs", append=True)
    written = as_frame(spark.table("net.runs"))
    spark.sql("drop table net.runs")
    assert_close(written.drop(columns=["run_at", "model_id"]), relpipe.predict(catalog, model, top=2))
    assert abs(written["run_at"] - pd.Timestamp.now("UTC").tz_localize(None)).max() < pd.Timedelta(hours=1)
    assert written["model_id"].str.startswith("node.label:").all()


def test_a_model_goes_from_one_engine_to_the_other_and_into_a_warehouse(spark, catalog, tmp_path):
    spark.catalog.setCurrentDatabase("net")
    model = relpipe.fit("catalog:net", "node.label", method="ic", engine="spark", sql=tmp_path / "q.sql")
    expected = relpipe.classify(catalog, "node.label", method="ic")
    assert_close(relpipe.predict(catalog, model), expected)
    assert_close(as_frame(spark.sql((tmp_path / "q.sql").read_text())), expected)

    model, frames = relpipe.fit(catalog, "node.label", method="ica"), {it: spark.table(it) for it in catalog}
    relpipe.predict(frames, model, output=tmp_path / "out.csv")
    assert_close(pd.read_csv(tmp_path / "out.csv"), relpipe.predict(catalog, model, max_collect="1kB"))


def test_other_methods_collect_within_the_limit_and_are_refused_past_it(spark, catalog):
    with relpipe.connect("catalog:net", engine="spark") as database:
        found, expected = (
            relpipe.evaluate(it, "node.label", methods="gibbs", samples=20) for it in (database, catalog)
        )
    assert [it.log_loss for it in found.results] == pytest.approx([it.log_loss for it in expected.results])
    with pytest.raises(relpipe.DataError, match="past `max_collect` 2kB, and the method gibbs needs them in memory"):
        relpipe.classify("catalog:net", "node.label", method="gibbs", engine="spark", max_collect="2kB")


def test_a_folder_that_holds_something_else_is_never_replaced(spark, catalog, tmp_path):
    folder = save(tmp_path / "mine.parquet", catalog)
    with pytest.raises(relpipe.DataError, match="holds no predictions"):
        relpipe.classify(catalog, "node.label", engine="spark", output=folder.as_uri())
    assert (folder / "node.csv").exists()


def test_the_command_runs_on_a_cluster_with_separate_executors(tmp_path):
    clusters.require()
    (tables, truth), source, output = network(1500), tmp_path / "net", tmp_path / "out.parquet"
    for name, frame in tables.items():
        (source / name).mkdir(parents=True)
        for number, part in enumerate(np.array_split(np.arange(len(frame)), 2)):
            frame.iloc[part].to_parquet(source / name / f"part-{number}.parquet", index=False)
    save(output, {"part-stale": pd.DataFrame({"id": [1]})})
    (output / "_relpipe").touch()
    (tmp_path / "events").mkdir()
    logged = {"enabled": "true", "dir": tmp_path / "events", "compress": "false", "rolling.enabled": "false"}
    settings = {f"spark.eventLog.{name}": value for name, value in logged.items()} | clusters.QUICK
    settings["spark.executor.extraJavaOptions"] = settings["spark.driver.extraJavaOptions"]
    (tmp_path / "spark-defaults.conf").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    words = ["classify", source.as_uri(), "node.label", "--master", "local-cluster[2,1,1024]", "--method", "ica"]
    environment = {**os.environ, "SPARK_CONF_DIR": str(tmp_path)}
    process = started("-m", "relpipe", *words, "--iterations", 2, "-o", output.as_uri(), env=environment)
    said = process.communicate(timeout=900)[1]
    assert process.returncode == 0, said
    assert "with ica" in said and "warn" not in said.lower()
    found = pd.read_parquet(output)
    assert len(found) == tables["node"]["label"].isna().sum() and accuracy(found, truth) > 0.9
    for _ in range(300):  # the JVM outlives the command for a moment, and renames its log as it ends
        [events] = (tmp_path / "events").glob("app-*")
        if events.suffix != ".inprogress":
            break
        time.sleep(0.1)
    assert set(re.findall(r'"SparkListenerTaskEnd".*?"Executor ID":"(\w+)"', events.read_text())) == {"0", "1"}
    assert '"spark.ui.enabled":"false"' in events.read_text()
    assert set(re.findall(r'"Host":"([^"]+)"', events.read_text())) == {"127.0.0.1"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_only_that(ending, demo, tmp_path):
    clusters.require()
    words = ["classify", demo, "paper.area", "--engine", "spark", "-o", tmp_path / "out.csv"]
    process = started("-m", "relpipe", *words, env={**os.environ, "TMPDIR": str(tmp_path)})
    while process.poll() is None and len(list(tmp_path.glob("relpipe-*"))) < 2:  # the session's, and the engine's
        time.sleep(0.1)
    time.sleep(2)
    process.send_signal(ending)
    assert process.communicate(timeout=120)[1].strip() == "Aborted!"
    assert not list(tmp_path.glob("*relpipe-*")) and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(("lacking", "says"), [("pyspark", 'pip install ".[spark]"'), ("java", "Java 17")])
def test_one_line_says_what_to_install(lacking, says, demo, tmp_path):
    clusters.require()
    hide = "import sys; sys.modules['pyspark'] = None; " if lacking == "pyspark" else ""
    code = f"{hide}from relpipe._cli.main import main; main()"
    environment = {**os.environ, "PATH": str(tmp_path), "JAVA_HOME": ""}
    done = subprocess.run(
        [sys.executable, "-c", code, "schema", demo, "--engine", "spark"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and says in done.stderr


def test_a_forecast_has_the_same_features_and_its_query_runs_in_sparks_warehouse(spark, tmp_path):
    tables, later = (
        {"customer": sales["customer"], "invoice": sales["invoice"].drop(columns="paid_at")}
        for sales in (store(), store(seed=1))
    )
    question = {"events": "invoice", "outcome": "count(*) = 0", "within": "2mo", "active": "90d"}
    query = tmp_path / "query.sql"

    def as_parquet(frames, folder):
        folder.mkdir()
        for name, frame in frames.items():
            frame.to_parquet(folder / f"{name}.parquet", coerce_timestamps="us")
        return folder

    def in_warehouse(folder):
        for name in tables:
            spark.read.parquet(str(folder / f"{name}.parquet")).createTempView(name)
        try:
            return spark.sql(query.read_text()).toPandas().sort_values("customer_id", ignore_index=True)
        finally:
            for name in tables:
                spark.catalog.dropTempView(name)

    source = as_parquet(tables, tmp_path / "source")
    with relpipe.connect(source, engine="spark") as cluster:
        on_spark = features(cluster, "customer", **question)
        model = relpipe.fit(cluster, "customer", sql=query, **question)
    on_duckdb = features(tables, "customer", **question)
    assert len(on_duckdb) > 5000 and on_spark == pytest.approx(on_duckdb)

    expected = relpipe.predict(tables, model)["p_true"].tolist()
    assert in_warehouse(source)["p_true"].tolist() == pytest.approx(expected, abs=1e-5)
    exported = in_warehouse(as_parquet(later, tmp_path / "later"))
    assert exported["p_true"].nunique() > 10
    pd.testing.assert_frame_equal(exported, relpipe.predict(later, model), check_dtype=False, rtol=1e-4, atol=1e-5)


def test_what_the_executors_lack_is_found(spark, monkeypatch):
    from relpipe._engines import spark_blocks

    monkeypatch.setattr(spark_blocks, "_NEEDED", {"relpipe": "relpipe", "no_such_package": "no_such_package"})
    with closing(open_engine(spark, SourceOptions())) as cluster:
        assert cluster.missing_for_blocks() == "no_such_package"


def test_a_python_worker_that_hangs_is_ended_with_a_clear_error(spark, monkeypatch):
    from relpipe._engines import spark as engine

    def hanging(start, inputs):
        time.sleep(600)

    monkeypatch.setitem(engine._SETTINGS, "spark.sql.execution.pyspark.udf.idleTimeoutSeconds", "3")
    with closing(open_engine(spark, SourceOptions())) as cluster, pytest.raises(EngineError, match="stopped answering"):
        cluster.map_blocks(sql.table("hung"), [], BlockWork(hanging, {"position": "int"}, 1, 1))
