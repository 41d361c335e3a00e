"""The whole synthetic experiment against its bounds. Run from the project's root:

python tests/benchmarks/synthetic.py
"""

import time

from measuring import report

import relpipe
from helpers import floor


def main():
    began = time.perf_counter()
    found = relpipe.reproduce("synthetic")
    report("the full run", (time.perf_counter() - began) / 60, 20, "minutes")
    errors = [each for each in found.rows if each.measure == "error"]
    for method in ("ic", "drn"):
        gaps = [abs(it.measured - floor(it.setting, method)) for it in errors if it.method == method and it.known]
        report(f"{method}'s largest distance from its floor", max(gaps), 0.02)
    for method in ("mln", "rdn"):
        its = [each for each in errors if each.method == method and each.known]
        excess = [it.measured - max(it.published, floor(it.setting, method)) for it in its]
        report(f"{method}'s largest excess over the published error or the floor", max(excess), 0.03)


if __name__ == "__main__":
    main()
