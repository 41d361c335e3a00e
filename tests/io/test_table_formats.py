"""Delta and Iceberg tables as their own libraries write them, and the formats that are refused."""

import datetime
import json
import shutil
import struct
import sys
import uuid
import zlib
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import clusters
import relpipe
from helpers import network, rows, run, write

needs_libraries = pytest.mark.needs("deltalake and pyiceberg")
REGIONS = ["north", "a/b c%", None]
EVERYTHING = "select id, region, price, note from sale order by id"
# What each writer leaves: ids 0 to 11 without 3, a new price for 4, and one more row with a new column.
CURRENT = [(key, REGIONS[key % 3], 99.5 if key == 4 else key / 2, None) for key in range(12) if key != 3]
CURRENT.append((12, "north", 6.0, "new"))


def sales(keys, **columns):
    made = {"id": keys, "region": [REGIONS[key % 3] for key in keys], "price": [key / 2 for key in keys]}
    return pytest.importorskip("pyarrow").table(made | columns)


def write_delta(folder):
    deltalake = pytest.importorskip("deltalake")
    for keys in (range(6), range(6, 12)):
        deltalake.write_deltalake(folder, sales(list(keys)), mode="append", partition_by=["region"])
    table = deltalake.DeltaTable(folder)
    table.optimize.compact()
    table.delete("id = 3")
    table.create_checkpoint()
    table.update({"price": "99.5"}, predicate="id = 4")
    deltalake.write_deltalake(folder, sales([12], note=["new"]), mode="append", schema_mode="merge")


def iceberg_catalog():
    catalog = pytest.importorskip("pyiceberg.catalog.memory").InMemoryCatalog("test")
    catalog.create_namespace("shop")
    return catalog


def write_iceberg(folder):
    table = iceberg_catalog().create_table("shop.sale", sales([0]).schema, location=f"file://{folder}")
    table.append(sales(list(range(6))))
    with table.update_spec() as spec:
        spec.add_identity("region")
    table.append(sales(list(range(6, 12))))
    table.overwrite(table.scan().to_arrow())
    table.delete("id = 3")
    table.upsert(sales([4], price=[99.5]), join_cols=["id"])
    with table.update_schema() as schema:
        schema.union_by_name(sales([12], remark=["new"]).schema)
    table.append(sales([12], remark=["new"]))
    with table.update_schema() as schema:
        schema.rename_column("remark", "note")
    return table


WRITERS = {"Delta": write_delta, "Iceberg": write_iceberg}


@pytest.fixture(params=[pytest.param(name, marks=needs_libraries) for name in WRITERS])
def table_format(request):
    return request.param


@pytest.mark.parametrize("name", ["sale", "sale.parquet"])
def test_only_the_current_rows_are_read_whatever_the_folder_is_called(name, table_format, engine, tmp_path):
    WRITERS[table_format](tmp_path / name)
    write(tmp_path, shop_csv="shop_id,city\n1,Oslo\n")
    sources = [tmp_path, tmp_path / name]
    for source in [*sources, *(path.as_uri() for path in sources if engine == "spark")]:
        assert rows(source, EVERYTHING, engine=engine) == CURRENT


def test_a_copy_is_read_from_its_own_files_and_a_moved_table_too(table_format, tmp_path):
    original, copy = tmp_path / "first" / "sale", tmp_path / "a [copy] #1 100%" / "sale"
    WRITERS[table_format](original)
    shutil.copytree(original, copy)
    for file in original.rglob("*.parquet"):
        file.write_bytes(b"no longer what the copy has")
    assert rows(copy, EVERYTHING) == CURRENT
    shutil.rmtree(original)
    assert rows(copy.parent, EVERYTHING) == CURRENT


def test_a_table_that_lacks_a_file_is_refused(table_format, tmp_path):
    WRITERS[table_format](tmp_path / "sale")
    max((tmp_path / "sale").glob("**/region=north/*.parquet"), key=lambda file: file.stat().st_mtime_ns).unlink()
    with pytest.raises(relpipe.DataError, match=f'^cannot read the {table_format} table "sale": .*$'):
        relpipe.schema(tmp_path)


def test_without_the_extra_a_table_is_refused_by_name_and_can_be_left_out(table_format, tmp_path, monkeypatch):
    WRITERS[table_format](tmp_path / "sale.parquet")
    write(tmp_path, shop_csv="shop_id,city\n1,Oslo\n")
    for package in ("deltalake", "pyiceberg"):
        monkeypatch.setitem(sys.modules, package, None)
    result = run("schema", tmp_path)
    assert result.exit_code == 1 and f'the {table_format} table "sale"' in result.stderr
    assert f'pip install ".[{table_format.lower()}]"' in result.stderr
    assert run("schema", tmp_path, "--ignore", "sale").exit_code == 0


@needs_libraries
def test_predictions_from_compacted_delta_tables_equal_those_from_their_rows(tmp_path):
    deltalake, tables = pytest.importorskip("deltalake"), network(120)[0]
    for name, frame in tables.items():
        for part in (frame[:50], frame[50:]):
            deltalake.write_deltalake(tmp_path / name, part, mode="append")
        deltalake.DeltaTable(tmp_path / name).optimize.compact()
    found, expected = (relpipe.classify(source, "node.label", method="ica") for source in (tmp_path, tables))
    pd.testing.assert_frame_equal(found, expected)


@needs_libraries
def test_deltas_rows_come_in_the_same_order_each_time(tmp_path):
    for key in range(12):
        pytest.importorskip("deltalake").write_deltalake(tmp_path / "sale", sales([key, key + 51]), mode="append")
    assert len({tuple(rows(tmp_path, "select id from sale")) for _ in range(6)}) == 1


def commit(folder, version, *actions):
    (folder / "_delta_log" / f"{version:020}.json").write_text("".join(json.dumps(it) + "\n" for it in actions))


def first_action(folder, kind):
    actions = map(json.loads, (folder / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    return next(action[kind] for action in actions if kind in action)


@needs_libraries
def test_rows_that_a_deletion_vector_removes_are_not_read(tmp_path):
    """The library writes no deletion vectors, so this one is laid out by the Delta protocol."""
    folder = tmp_path / "sale"
    pytest.importorskip("deltalake").write_deltalake(folder, sales(list(range(6))))
    bitmap = struct.pack("<iqi", 1681511377, 1, 0) + pytest.importorskip("pyroaring").BitMap([1, 4]).serialize()
    file = folder / f"deletion_vector_{uuid.UUID(int=0)}.bin"
    file.write_bytes(b"\1" + struct.pack(">i", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 2}
    needs = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    added = first_action(folder, "add")
    commit(
        folder,
        1,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **needs}},
        {"remove": {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": added | {"deletionVector": vector}},
    )
    assert rows(tmp_path, "select id from sale") == [(0,), (2,), (3,), (5,)]


@needs_libraries
def test_deltas_mapped_columns_have_their_names_and_an_unknown_feature_is_refused(tmp_path):
    folder, mapped = tmp_path / "sale", {"delta.columnMapping.mode": "name"}
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(folder, sales([0, 1], Day=[datetime.date(2020, 1, 2)] * 2), configuration=mapped)
    assert "id" not in duckdb.read_parquet(str(next(folder.rglob("*.parquet")))).columns
    assert rows(folder, "select id, price, year(Day) from sale") == [(0, 0, 2020), (1, 0.5, 2020)]
    needs = {"readerFeatures": ["ofTomorrow"], "writerFeatures": ["ofTomorrow"]}
    commit(folder, 1, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **needs}})
    with pytest.raises(relpipe.DataError, match=r'cannot read the Delta table "sale".*ofTomorrow'):
        relpipe.schema(folder)


@needs_libraries
def test_icebergs_current_version_is_found_without_its_catalog(tmp_path):
    folder, catalog = tmp_path / "sale", iceberg_catalog()
    write_iceberg(folder)  # and dropped, which leaves its files
    short_log = {"write.metadata.previous-versions-max": "2"}
    table = catalog.create_table("shop.sale", sales([0]).schema, location=str(folder), properties=short_log)
    for key in range(6):
        table.append(sales([3 * key]))
    assert rows(folder, "select count(*) from sale") == [(6,)]
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[1].snapshot_id).commit()
    assert rows(folder, "select count(*) from sale") == [(2,)]

    current = next(folder.glob(f"metadata/{table.metadata_location.rpartition('/')[2]}"))
    shutil.copy(current, current.with_name(f"{current.name[:6]}of-a-failed-commit.metadata.json"))
    with pytest.raises(relpipe.DataError, match=r"only its catalog knows which of .*failed-commit"):
        relpipe.schema(folder)
    assert rows(current, "select count(*) from sale") == [(2,)]


def add_delete_file(table, content, deletes):
    """The library writes no delete files, so this one is added to a snapshot directly."""
    manifest, path = pytest.importorskip("pyiceberg.manifest"), f"{table.location()}/data/deletes-{content}.parquet"
    pytest.importorskip("pyarrow.parquet").write_table(pytest.importorskip("pyarrow").table(deletes), path)
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent[content],
        file_path=path,
        file_format=manifest.FileFormat.PARQUET,
        partition=pytest.importorskip("pyiceberg.typedef").Record(),
        record_count=1,
        file_size_in_bytes=Path(path).stat().st_size,
    )
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)


@needs_libraries
def test_icebergs_deletes_by_position_hold_in_a_copy_and_those_by_value_are_refused(tmp_path):
    table = iceberg_catalog().create_table("shop.sale", sales([0]).schema, location=str(tmp_path / "sale"))
    table.append(sales([0, 1, 2]))
    [task] = table.scan().plan_files()
    add_delete_file(table, "POSITION_DELETES", {"file_path": [task.file.file_path], "pos": [1]})
    assert rows(shutil.copytree(tmp_path / "sale", tmp_path / "other"), "select id from other") == [(0,), (2,)]
    add_delete_file(table, "EQUALITY_DELETES", {"id": [2]})
    with pytest.raises(relpipe.DataError, match=r'cannot read the Iceberg table "sale".*equality deletes'):
        relpipe.schema(tmp_path / "sale")


def test_names_that_only_resemble_those_of_a_format_are_ordinary(tmp_path):
    write(tmp_path, delta_20240101_20240131_csv="id\n1\n", base_20240101_csv="id\n2\n")
    write(tmp_path / "metadata", **{"sale.metadata_json": "{}"})
    assert {table.name for table in relpipe.schema(tmp_path).tables} == {"delta_20240101_20240131", "base_20240101"}


@needs_libraries
def test_an_empty_table_has_its_columns(table_format, tmp_path):
    if table_format == "Delta":
        pytest.importorskip("deltalake").DeltaTable.create(tmp_path / "sale", sales([0]).schema)
    else:
        iceberg_catalog().create_table("shop.sale", sales([0]).schema, location=str(tmp_path / "sale"))
    assert rows(tmp_path, "select count(price) from sale") == [(0,)]


MARKS = {
    "Hudi": [".hoodie/hoodie.properties"],
    "Paimon": ["schema/schema-0", "snapshot/snapshot-1"],
    "Lance": ["_versions/1.manifest"],
    "Hive ACID": ["delta_0000001_0000001_0000/000000_0"],
    "DuckLake": [f"ducklake-{uuid.UUID(int=1)}.parquet"],
}


def marked(folder, files):
    for file in ["a.parquet", *files]:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        duckdb.execute(f"copy (select 1 as id) to '{folder / file}' (format parquet)")
    return folder


@pytest.mark.parametrize("name", MARKS)
def test_other_table_formats_are_refused_by_name(name, tmp_path):
    folder = marked(tmp_path / "sale.parquet", MARKS[name])
    for source in (tmp_path, folder):
        with pytest.raises(relpipe.DataError, match=f'does not read the {name} table "sale"'):
            relpipe.schema(source)


@clusters.on_spark
def test_a_format_is_recognized_on_a_file_system_that_only_the_cluster_reads(spark, tmp_path):
    marked(tmp_path / "sale", MARKS["Hudi"])
    spark._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.test.link./lake", tmp_path.as_uri())
    for source in ("viewfs://test/lake", "viewfs://test/lake/sale", tmp_path.as_uri()):
        with pytest.raises(relpipe.DataError, match='does not read the Hudi table "sale"'):
            relpipe.schema(source, engine="spark")


def test_a_table_with_a_log_is_no_plain_part_of_another(engine, tmp_path):
    marked(tmp_path / "sale.parquet" / "year=2020", ["_delta_log/0.json"])
    with pytest.raises(relpipe.DataError, match="year=2020 is a table in the format Delta"):
        relpipe.schema(tmp_path, engine=engine)


@clusters.on_spark
def test_of_a_streams_files_only_those_that_it_committed_are_read(spark, tmp_path):
    spark.range(3).write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema("id long").parquet(str(tmp_path / "in")).writeStream.trigger(availableNow=True)
    folder = tmp_path / "sale.parquet"
    stream.start(str(folder), "parquet", checkpointLocation=str(tmp_path / "state")).awaitTermination()
    marked(folder, [])
    assert rows(folder, "from sale order by id") == [(0,), (1,), (2,)]
