import os

import pytest
from hypothesis import HealthCheck, settings

import clusters
import relpipe
from protocol import DATA

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything, so there a skip means that something was not tested."""
    report = yield
    if report.skipped and os.environ.get("RELPIPE_FAIL_ON_SKIP"):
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


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = clusters.start(tmp_path_factory.mktemp("warehouse"), **clusters.QUICK)
    yield session
    session.stop()


@pytest.fixture(scope="session", params=["duckdb", pytest.param("spark", marks=clusters.on_spark)])
def engine(request):
    """Each engine's name in turn. On Spark, relpipe finds the session that is running."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param
