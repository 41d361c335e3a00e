"""R² and coverage of `regress` on the counties. Run from the project's root:

python tests/benchmarks/regression.py --methods ic,ic:boosted,drn,wvrn,auto
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import generating
import numpy as np
from measuring import command, protocol, report
from sklearn.metrics import r2_score


def at_scale(rows=1_000_000):
    found = {}
    for name in ("classify", "regress"):
        with tempfile.TemporaryDirectory() as scratch:
            source, output = Path(scratch, "source"), Path(scratch, "out.parquet")
            truth = generating.write(source, rows, numbers=name == "regress")
            found[name] = np.min([command(name, source, "node.label", "-o", output, "-q") for _ in range(2)], axis=0)
            predicted = duckdb.read_parquet(str(output)).df()
    truth = truth[predicted["id"]]
    report("R² on a million rows", r2_score(truth, predicted["prediction"]))
    report("coverage", 100 * np.mean((predicted["low"] <= truth) & (truth <= predicted["high"])), unit="%")
    for what, ours, theirs in zip(("seconds", "megabytes"), found["regress"], found["classify"], strict=True):
        report(f"{ours:.4g} {what}, against {theirs:.4g} for classify", ours / theirs, 1.5, "times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="ic,ic:boosted,drn,wvrn,stacked,auto")
    parser.add_argument("--scale", action="store_true", help="measure a million rows instead, beside classify")
    arguments = parser.parse_args()
    if arguments.scale:
        at_scale()
        return
    methods = arguments.methods.split(",")
    print(f"| Target | {' | '.join(methods)} | Coverage of {methods[-1]} |\n" + "|---" * (len(methods) + 2) + "|")
    for column in protocol.COUNTY_TARGETS:
        found = [np.mean(protocol.county_scores(column, method), axis=0) for method in methods]
        print(f"| {column} | " + " | ".join(f"{r2:.3f}" for r2, _ in found) + f" | {found[-1][1]:.1%} |", flush=True)


if __name__ == "__main__":
    main()
