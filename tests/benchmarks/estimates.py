"""The accuracy that `auto` states, against what it then has on the blank rows. Run from the project's root:

python tests/benchmarks/estimates.py --databases 8
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from measuring import report

import relpipe
import unlike


def measure(job):
    kind, seed, split = job
    tables, truth, options = unlike.blanked(kind, seed)
    predictions = relpipe.classify(tables, "sale.label", split=split, threads=1, **options)
    return {
        "kind": kind,
        "seed": seed,
        "real": unlike.real_accuracy(predictions, truth),
        **predictions.attrs["expected"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", type=int, default=8, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--split", default="auto")
    parser.add_argument("--output", help="a CSV file for each database's figures")
    arguments = parser.parse_args()
    kinds = [kind for kind in unlike.KINDS for _ in range(arguments.databases)]
    jobs = [(kind, arguments.first_seed + at, arguments.split) for at, kind in enumerate(kinds)]
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(pool.map(measure, jobs))
    found = found.assign(
        error=found["estimate"] - found["real"], held=found["real"].between(found["low"], found["high"])
    )
    if arguments.output:
        found.to_csv(arguments.output, index=False)
    print("| Rows to predict | Real | Stated less real | Median error | Width | Held |\n" + "|---" * 6 + "|")
    for kind, its in [*found.groupby("kind", sort=False), ("all", found)]:
        figures = f"{its['real'].mean():.3f} | {its['error'].mean():+.3f} | {its['error'].abs().median():.3f}"
        print(f"| {kind} | {figures} | {np.mean(its['high'] - its['low']):.3f} | {its['held'].sum()} of {len(its)} |")
    report("intervals that miss the real accuracy", 100 * (1 - found["held"].mean()), 10, "%")
    report("median error", 100 * found["error"].abs().median(), 3, " points")


if __name__ == "__main__":
    main()
