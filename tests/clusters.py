"""Real Spark, on loopback and without its UI."""

import os
import shutil
from importlib.util import find_spec

import pytest

on_spark = pytest.mark.xdist_group("spark")  # one worker, and so one JVM, serves them all

# Tables of a few rows are done sooner without compiling code or planning again between stages.
# With only its quick compiler the JVM keeps 48 MB of compiled code, and would compile the same methods again and again.
QUICK = {
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
}


# The session that most tests share lasts long enough to gain by the JVM's full compiler. Spark would keep a record of
# its latest thousand queries, which each collection of garbage goes through.
SHARED = QUICK | {
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -Xmn1g -XX:MetaspaceSize=512m -XX:ReservedCodeCacheSize=512m",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.ui.retainedJobs": "10",
    "spark.ui.retainedStages": "10",
    "spark.sql.constraintPropagation.enabled": "false",
}


def require():
    if not (find_spec("pyspark") and shutil.which("java")):
        pytest.skip('needs Java 17 and pip install ".[spark]"')


def start(folder, master="local[2]", **settings):
    require()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    own = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",  # planning the query of an exported forecast takes about half of it
        "spark.sql.warehouse.dir": str(folder),
    }
    return SparkSession.builder.master(master).config(map=own | settings).getOrCreate()
