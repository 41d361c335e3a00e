"""How often diagnose is right. Run from the project's root: python tests/benchmarks/verdicts.py [SEED]

The true gain is that of ica over ic on the rows whose labels diagnose never sees.
"""

import sys
from collections import Counter

import numpy as np
from measuring import report

import relpipe
from helpers import accuracy, network

DATABASES = 120


def main():
    random, wrong, cases = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0), Counter(), Counter()
    for _ in range(DATABASES):
        settings = {
            "size": random.choice([1000, 2000, 5000]),
            "shares": [(0.5, 0.5), (0.8, 0.2), (0.4, 0.35, 0.25)][random.integers(3)],
            "homophily": random.choice([-0.8, -0.4, 0, 0, 0.1, 0.3, 0.6, 0.9]),
            "degree": random.choice([1, 3, 8, 20]),
            "signal": random.choice([0, 0.7, 1.5, 2.5, 4]),
            "known": random.choice([0.05, 0.2, 0.5, 0.8]),
        }
        tables, truth = network(**settings, seed=random.integers(2**32))
        with relpipe.connect(tables) as database:
            found = relpipe.diagnose(database, "node.label")
            ica, ic = (accuracy(relpipe.classify(database, "node.label", method=it), truth) for it in ("ica", "ic"))
        if 0.005 <= ica - ic <= 0.03:
            continue
        helps = bool(ica - ic > 0.03)
        cases[helps] += 1
        wrong["the verdict"] += (found.verdict == "collective") != helps
        wrong["the paper's rule"] += (found.expectation == "better") != helps
    print(f"Of {DATABASES} databases, {cases[True]} gain over 3 points and {cases[False]} under 0.5.")
    for name, count in wrong.items():
        report(f"{name} is wrong in", 100 * count / cases.total(), 10 if name == "the verdict" else None, "%")


if __name__ == "__main__":
    main()
