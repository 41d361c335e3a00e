"""Finding or starting a SparkSession."""

import atexit
import os
import re
import shutil
import signal
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from relpipe._core import machine, parallel
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import option
from relpipe._core.options import SourceOptions
from relpipe._core.temporary import TemporaryFolder
from relpipe._engines.base import LEAST_RESULT

_MOST_COLLECTED = 1_000_000_000  # bytes by default, since all that is fetched passes through the driver
_DRIVER_MEMORY = 4 * 2**30  # bytes of heap by default
_DRIVER_SHARE = 0.5  # of the memory at most by default, which leaves the rest to Python and to the JVM itself
_LEAST_DRIVER_MEMORY = 2**29  # bytes; Spark refuses to start with much less


def default_collect() -> int:
    """Return the bytes of features and links that may be fetched from Spark, unless the user says otherwise."""
    return min(_MOST_COLLECTED, machine.learnable_bytes())


def _driver_memory(options: SourceOptions) -> str:
    """Return the size of the driver's heap, as Spark's settings write it."""
    wanted = options.memory_limit or min(_DRIVER_MEMORY, _DRIVER_SHARE * machine.memory())
    return f"{max(int(wanted), _LEAST_DRIVER_MEMORY) // 2**20}m"


def session_for(given: Any, options: SourceOptions) -> Any:
    """Return the caller's session or a running one as it is, or start one that lasts until the process ends."""
    if missing := [name for name in ("pyspark", "sqlglot", "pyarrow") if find_spec(name) is None]:
        raise DataError(f'Spark needs {", ".join(missing)}. In relpipe\'s folder, run: pip install ".[spark]"')
    from pyspark.sql import SparkSession

    session = given or SparkSession.getActiveSession() or SparkSession._instantiatedSession
    if session is None:
        return _start(options)
    if not isinstance(session, SparkSession) or "connect" in type(session).__module__:
        raise UsageError("pass a classic SparkSession, or a dict of its DataFrames. Spark Connect is not supported.")
    if session.sparkContext._jsc is None:
        raise UsageError("this SparkSession is stopped. Pass one that is running.")
    if options.master not in (None, running := session.sparkContext.master):
        master = option("master", options.master)
        raise UsageError(f"Spark is already running on {running}, so {master} cannot apply. Drop it.")
    return session


def _start(options: SourceOptions) -> Any:
    """Start Spark, with the JVM's output sent to a log file."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway
    from pyspark.sql import SparkSession

    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home) / "bin") if home else None):
        raise DataError("Spark needs Java 17 or later. Install it (on Debian, default-jre-headless), or set JAVA_HOME.")
    folder = TemporaryFolder()
    scratch = folder.path
    atexit.register(folder.__exit__)  # which also keeps it for as long as the session may last
    if (options.master or "").startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # a local cluster's workers read nothing else
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # rows pass as Arrow, not as pandas
    log, interrupt = scratch / "spark.log", signal.getsignal(signal.SIGINT)
    try:
        with log.open("ab") as file:  # what goes wrong reaches the user as an exception, in one line
            launch = SparkConf(loadDefaults=False).set("spark.driver.memory", _driver_memory(options))
            gateway = SparkContext._gateway or launch_gateway(launch, {"stdout": file, "stderr": file})  # type: ignore[no-untyped-call]
        SparkContext._ensure_initialized(gateway=gateway)
        return SparkSession.builder.config(conf=_settings(SparkConf(), options, scratch)).getOrCreate()
    except Exception as error:  # Py4J, the launcher and the JVM each raise their own
        cause = getattr(error, "java_exception", None)
        logged = re.search(r"(?m)^(?:Error|Exception|Unrecognized).*", log.read_text(errors="replace"))
        why = cause.getMessage() if cause else logged[0] if logged else error
        master = option("master")
        if "Master URL" in str(why):
            raise UsageError(f"{why}. {master} takes local[N], yarn, or a URL of spark:// or k8s://.") from error
        fix = f"Check {master}, and that Java is 17 or later."
        raise DataError(f"cannot start Spark: {first_line(Exception(why))}. {fix}") from error
    finally:
        if signal.getsignal(signal.SIGINT) is not interrupt:  # PySpark's would turn Ctrl-C into a failed job
            signal.signal(signal.SIGINT, interrupt)


def _settings(stated: Any, options: SourceOptions, scratch: Path) -> Any:
    """Add relpipe's settings to a SparkConf, keeping what spark-submit and spark-defaults.conf have stated."""
    master = stated.get("spark.master", "local[*]")
    master = options.master or (f"local[{parallel.threads()}]" if master == "local[*]" else master)
    ours = {"spark.driver.maxResultSize": f"{max(int(options.max_collect or default_collect()), LEAST_RESULT)}b"}
    if stated.get("spark.sql.catalogImplementation") != "hive":
        ours["spark.sql.warehouse.dir"] = scratch.as_uri()  # or it is made in the current folder
    if master.startswith("local"):
        ours |= {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.shuffle.partitions": str(4 * parallel.threads()),
        }
    for name, value in ours.items():
        stated.setIfMissing(name, value)
    return stated.setMaster(master).set("spark.ui.showConsoleProgress", "false").setAppName("relpipe")
