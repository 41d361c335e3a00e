"""auto beside ic and drn on generated networks. Run from the project's root: python tests/benchmarks/robustness.py"""

import itertools

import numpy as np
from measuring import report

from helpers import dataset_of, network
from relpipe import _methods
from relpipe._core.options import MethodOptions
from relpipe._core.parallel import single_threaded_blas

ROWS, SEEDS = 1000, 6
LINKS = {"alike": 0.7, "noise": 0.0, "opposite": -0.7}
ATTRIBUTES = {"none": None, "noise": 0.0, "weak": 0.7, "strong": 3.0}
KNOWN = (6, 15, 50, 500)


def accuracies(homophily, signal, seed):
    """By known labels, then auto, ic and drn."""
    tables, _ = network(ROWS, homophily=homophily, signal=signal or 0, known=1, seed=seed)
    if signal is None:
        tables["node"] = tables["node"][["id", "label"]]
    evidence = dataset_of(tables, "node.label").evidence
    firsts = np.unique(evidence.labels, return_index=True)[1]
    order = np.concatenate([firsts, np.setdiff1d(np.arange(ROWS), firsts)])
    found = []
    for trial in (evidence.hiding(order[known:]) for known in KNOWN):
        beliefs = (_methods.fit(name, trial, MethodOptions()).infer(trial) for name in ("auto", "ic", "drn"))
        found.append([np.mean(each.argmax(axis=1) == evidence.labels[trial.hidden]) for each in beliefs])
    return found


def main():
    print("auto, and its lead over the better of ic and drn:\n")
    print("| Links | Attributes | " + " | ".join(f"{known} known" for known in KNOWN) + " |\n" + "|---" * 6 + "|")
    leads = []
    for links, attributes in itertools.product(LINKS, ATTRIBUTES):
        with single_threaded_blas():
            means = np.mean([accuracies(LINKS[links], ATTRIBUTES[attributes], seed) for seed in range(SEEDS)], axis=0)
        leads.append(means[:, 0] - means[:, 1:].max(axis=1))
        cells = (f"{auto:.3f} ({lead:+.3f})" for auto, lead in zip(means[:, 0], leads[-1], strict=True))
        print(f"| {links} | {attributes} | " + " | ".join(cells) + " |", flush=True)
    report("the most that auto is behind", -np.min(leads), 0.03)


if __name__ == "__main__":
    main()
