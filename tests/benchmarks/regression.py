"""R² and coverage of `regress` on the counties. Run from the project's root:

python tests/benchmarks/regression.py --methods ic,ic:boosted,drn,wvrn,auto
"""

import argparse

import numpy as np
from measuring import protocol


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="ic,ic:boosted,drn,wvrn,stacked,auto")
    methods = parser.parse_args().methods.split(",")
    print(f"| Target | {' | '.join(methods)} | Coverage of {methods[-1]} |\n" + "|---" * (len(methods) + 2) + "|")
    for column in protocol.COUNTY_TARGETS:
        found = [np.mean(protocol.county_scores(column, method), axis=0) for method in methods]
        print(f"| {column} | " + " | ".join(f"{r2:.3f}" for r2, _ in found) + f" | {found[-1][1]:.1%} |", flush=True)


if __name__ == "__main__":
    main()
