"""A million rows and ten million links. Run from the project's root: python tests/benchmarks/scale.py"""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
from measuring import command, report

from helpers import network


def main():
    tables = network(1_000_000, degree=20, homophily=0.3)[0]
    for form in ("parquet", "csv"):
        with tempfile.TemporaryDirectory() as scratch:
            for name, frame in tables.items():
                getattr(duckdb.from_df(frame), f"to_{form}")(str(Path(scratch) / f"{name}.{form}"))
            runs = [command("diagnose", scratch, "node.label", "-q") for _ in range(3)]
        seconds, megabytes = np.median(runs, axis=0)
        report(f"`relpipe diagnose` from {form}, the median of three runs", seconds, 30, "s")
        report("its peak memory", megabytes, unit="MB")


if __name__ == "__main__":
    main()
