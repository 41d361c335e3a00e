"""The limits of a container, read from a folder that is laid out as Linux lays out /proc and /sys."""

import os

import pytest

from relpipe._core import machine, parallel
from relpipe._core.options import SourceOptions
from relpipe._engines import sessions, sql
from relpipe._engines.duckdb import DuckDB

GIB = 2**30
HOST_CORES = 64
HOST_MEMORY = 256 * GIB
NO_LIMIT_IN_VERSION_1 = 9223372036854771712
OTHER_MOUNT = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"


def version_2(group, files, top="/"):
    mount = f"30 22 0:26 {top} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
    return {"groups": [f"0::{group}"], "mounts": [mount], "files": files}


def version_1(group, files, top="/"):
    """It has a mount for each set of controllers, beside one of version 2 that has none."""
    mounts = ["35 22 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"]
    groups = ["0::/"]
    for number, name in enumerate(["cpuset", "cpu,cpuacct", "memory"], 1):
        mounts.append(f"4{number} 22 0:3{number} {top} /sys/fs/cgroup/{name} rw - cgroup cgroup rw,{name}")
        groups.append(f"{number}:{name}:{group}")
    return {"groups": groups, "mounts": mounts, "files": files}


def limits_1(folder, quota, memory):
    return {
        f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100_000,
        f"memory/{folder}/memory.limit_in_bytes": memory,
    }


def limits_2(folder, quota, memory):
    return {f"{folder}/cpu.max": f"{quota} 100000", f"{folder}/memory.max": memory}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Put the process on a large host, and return a function that puts it into control groups there."""
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_physical_memory", lambda: HOST_MEMORY)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(HOST_CORES)), raising=False)

    def write(layout):
        files = {f"sys/fs/cgroup/{name}": text for name, text in layout["files"].items()}
        files["proc/self/cgroup"] = "\n".join(layout["groups"])
        files["proc/self/mountinfo"] = "\n".join([OTHER_MOUNT, *layout["mounts"]])
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


LIMITED = {
    "2, its own namespace": version_2("/", limits_2(".", 250_000, 2 * GIB)),
    "2, on the host": version_2("/pods/one", limits_2("pods/one", 300_000, 2 * GIB)),
    "2, by a parent": version_2("/pods/one", limits_2("pods", 300_000, 2 * GIB) | limits_2("pods/one", "max", "max")),
    "2, each by another group": version_2("/a/b", limits_2("a", 800_000, 2 * GIB) | limits_2("a/b", 300_000, 8 * GIB)),
    "2, not by a sibling": version_2("/a", limits_2("a", 300_000, 2 * GIB) | limits_2("b", 100_000, GIB)),
    "2, mounted from a name with a space": version_2("/a b/c", limits_2("c", 300_000, 2 * GIB), top=r"/a\040b"),
    "1, mounted from its group": version_1("/docker/a", limits_1(".", 300_000, 2 * GIB), top="/docker/a"),
    "1, nested in that": version_1(
        "/docker/a/b", limits_1(".", 800_000, 8 * GIB) | limits_1("b", 300_000, 2 * GIB), top="/docker/a"
    ),
    "1, by a parent": version_1("/a/b", limits_1("a", 300_000, 2 * GIB) | limits_1("a/b", -1, NO_LIMIT_IN_VERSION_1)),
    "1, by a parent that is not mounted": version_1(
        "/task/a",
        limits_1(".", 300_000, NO_LIMIT_IN_VERSION_1)
        | {"memory/memory.stat": f"cache 0\nhierarchical_memory_limit {2 * GIB}\nhierarchical_memsw_limit {GIB}"},
        top="/task/a",
    ),
}
UNLIMITED = {
    "no groups": None,
    "2": version_2("/a", limits_2("a", "max", "max")),
    "1": version_1("/a", limits_1("a", -1, NO_LIMIT_IN_VERSION_1)),
    "more than the host has": version_2("/", limits_2(".", 100 * 100_000, 2 * HOST_MEMORY)),
    "empty files": version_2("/", {"cpu.max": "", "memory.max": ""}),
}


@pytest.mark.parametrize("name", LIMITED)
def test_the_tightest_limit_of_the_own_group_and_those_above_it_holds(name, enter):
    enter(LIMITED[name])
    assert (parallel.threads(), machine.memory()) == (3, 2 * GIB)


@pytest.mark.parametrize("name", UNLIMITED)
def test_without_a_limit_the_host_counts(name, enter):
    if UNLIMITED[name]:
        enter(UNLIMITED[name])
    assert (parallel.threads(), machine.memory(), machine.container_memory()) == (HOST_CORES, HOST_MEMORY, None)


def settings_of(engine):
    try:
        [settings] = engine.rows(sql.text("select current_setting('threads'), current_setting('memory_limit')"))
        return (*settings, engine.collect_limit)
    finally:
        engine.close()


def test_duckdb_stays_within_a_container_unless_told_otherwise(enter):
    enter(version_2("/", limits_2(".", 50_000, 5 * GIB)))
    assert settings_of(DuckDB()) == (1, "4.0 GiB", 5 * GIB // 4)
    assert settings_of(DuckDB(2, 6 * GIB, 3 * GIB)) == (2, "6.0 GiB", 3 * GIB)


@pytest.mark.parametrize(
    ("memory", "heap", "collected"), [(2 * GIB, "1024m", GIB // 2), ("max", "4096m", 1_000_000_000)]
)
def test_the_defaults_of_spark_stay_within_a_container(memory, heap, collected, enter):
    enter(version_2("/", limits_2(".", 300_000, memory)))
    assert (sessions._driver_memory(SourceOptions()), sessions.default_collect()) == (heap, collected)
    assert sessions._driver_memory(SourceOptions(memory_limit=3 * GIB)) == "3072m"


@pytest.mark.needs("Spark")
def test_local_spark_takes_the_cores_of_a_container(enter, tmp_path):
    from pyspark import SparkConf

    enter(version_2("/", limits_2(".", 300_000, "max")))
    settings = sessions._settings(SparkConf(loadDefaults=False), SourceOptions(), tmp_path)
    assert settings.get("spark.master") == "local[3]"
