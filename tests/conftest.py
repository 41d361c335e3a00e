import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import clusters
import relpipe
from databases import KINDS, store
from protocol import DATA

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


EVERYTHING = os.environ.get("RELPIPE_TESTS") == "all"

# A test with one of these fixtures or parameters is outside the quick tier, as is one marked `slow` or `needs`.
NEEDS = {"data": "public data", "spark": "Spark", "chromium": "a browser"}
NEEDS |= dict.fromkeys(["postgresql", "mariadb", "mysql"], "a database server")


def pytest_collection_modifyitems(items):
    for item in [] if EVERYTHING else items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        needs = [NEEDS[name] for name in [*item.fixturenames, *parameters] if isinstance(name, str) and name in NEEDS]
        needs += [mark.args[0] for mark in item.iter_markers("needs")]
        if needs or item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason=f"needs {needs[0]}" if needs else "slow"))


def pytest_collection_finish():
    gc.freeze()  # or each full collection of garbage walks all the modules that the tests have imported


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])
    )
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"Skipped {count}: {reason}")
    if reasons:
        terminalreporter.write_line("RELPIPE_TESTS=all runs them. docs/contributing.md says what they need.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Where everything is asked for, a skip means that something was not tested."""
    report = yield
    if report.skipped and EVERYTHING:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    if not (DATA / "cora").is_dir():
        pytest.skip(f"needs the public data sets in {DATA}; set RELPIPE_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return relpipe.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def embedding_cache(tmp_path, monkeypatch):
    """An empty cache of vectors. The hub's cache of models stays where it is."""
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path("~/.cache/huggingface").expanduser())))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "relpipe" / "embeddings"


@pytest.fixture(scope="session", params=[pytest.param(it, marks=pytest.mark.xdist_group(it)) for it in KINDS])
def database(request, tmp_path_factory):
    """Each kind of database in turn. A server starts once, for the one worker that runs its tests."""
    with store(request.param, tmp_path_factory.mktemp("store")) as opened:
        yield opened


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = clusters.start(tmp_path_factory.mktemp("warehouse"), **clusters.SHARED)
    yield session
    session.stop()


@pytest.fixture(scope="session", params=["duckdb", pytest.param("spark", marks=clusters.on_spark)])
def engine(request):
    """Each engine's name in turn. On Spark, relpipe finds the session that is running."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param
