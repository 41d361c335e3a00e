"""A million rows and ten million links. Run from the project's root: python tests/benchmarks/scale.py"""

import tempfile
from pathlib import Path

from measuring import command, report

from helpers import network


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in network(1_000_000, degree=20, homophily=0.3)[0].items():
            frame.to_csv(Path(scratch) / f"{name}.csv", index=False)
        seconds, megabytes = command("diagnose", scratch, "node.label")
        report("`relpipe diagnose`, from CSV files", seconds, 30, "s")
        report("its peak memory", megabytes, unit="MB")


if __name__ == "__main__":
    main()
