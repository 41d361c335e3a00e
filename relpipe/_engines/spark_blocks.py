"""Running Python on blocks of rows in Spark's executors. The rows of all inputs meet in one shuffle, as Arrow."""

import importlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyspark.sql import DataFrame

from relpipe._engines.base import Arrays, BlockWork

_NUMPY = {"int": np.int32, "bigint": np.int64, "float": np.float32}
_NEEDED = {
    "this relpipe": "relpipe._backends.sql.blocks.evaluation",
    "lightgbm with OpenMP": "lightgbm",
    "pyarrow": "pyarrow",
}


def mapped(session: Any, inputs: Sequence[Any], work: BlockWork) -> Any:
    """Return the DataFrame of what `work` gives for each block of its inputs."""
    types = [{name: kind for name, kind in frame.dtypes if name != "position"} for frame in inputs]
    packed = [_packed(at, frame, types[at]) for at, frame in enumerate(inputs)]
    starts = session.range(0, work.rows, work.size, 1).selectExpr("id as position")  # so that no block is empty
    everything = reduce(DataFrame.union, packed, _packed(-1, starts, {}))

    def of_block(table: pa.Table) -> pa.Table:
        start = table["position"][0].as_py() // work.size * work.size
        found = [_unpacked(table.filter(compute.equal(table["input"], at)), its) for at, its in enumerate(types)]
        return pa.table(dict(work.function(start, found)))

    schema = ", ".join(f"{name} {kind}" for name, kind in work.columns.items())
    with _own_python(session):
        return (
            everything.selectExpr("*", f"position div {work.size} as block")
            .groupBy("block")
            .applyInArrow(of_block, schema)
        )


def missing_on_executors(session: Any) -> str | None:
    """Return what the executors' Python lacks to run relpipe's models, if anything."""
    needed = _NEEDED

    def lacking(_: object) -> list[str]:
        """This is sent whole, since it must run where relpipe cannot be imported."""
        found = []
        for name, module in needed.items():
            try:
                importlib.import_module(module)
            except (ImportError, OSError):  # LightGBM raises the second without OpenMP
                found.append(name)
        return found

    with _own_python(session):
        [names] = session.sparkContext.parallelize([0], 1).map(lacking).collect()
    return ", ".join(names) or None


@contextmanager
def _own_python(session: Any) -> Iterator[None]:
    """Have executors on this machine run this Python, unless another is named. Spark would take the first on PATH."""
    context = session.sparkContext
    before = context.pythonExec
    if context.master.startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable
    try:
        yield
    finally:
        context.pythonExec = before


def _packed(number: int, frame: Any, types: Mapping[str, str]) -> Any:
    numbers = ", ".join(f"cast(`{name}` as double)" for name, kind in types.items() if kind != "string")
    text = next((f"`{name}`" for name, kind in types.items() if kind == "string"), "cast(null as string)")
    columns = f"cast(array({numbers}) as array<double>) as numbers", f"{text} as text"
    return frame.selectExpr(f"{number} as input", "cast(position as int) as position", *columns)


def _unpacked(table: pa.Table, types: Mapping[str, str]) -> Arrays:
    names = [name for name, kind in types.items() if kind != "string"]
    numbers = compute.list_flatten(table["numbers"]).to_numpy().reshape(len(table), len(names))
    found = {name: numbers[:, at].astype(_NUMPY.get(types[name], float)) for at, name in enumerate(names)}
    found |= {name: table["text"].to_numpy() for name in types if name not in found}
    return {"position": table["position"].to_numpy(), **found}
