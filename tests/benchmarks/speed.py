"""Time and memory on Cora. Run from the project's root: python tests/benchmarks/speed.py"""

import tempfile
from pathlib import Path

import numpy as np
from measuring import command, fastest, protocol, report
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from helpers import dataset_of
from relpipe import _methods
from relpipe._core.options import MethodOptions


def markov_logic(task, hidden):
    fold = task.grounded(MethodOptions()).hiding(hidden)
    return _methods.fit("mln", fold, MethodOptions()).infer(fold)


def main():
    cora = protocol.DATA / "cora"
    task = dataset_of(cora, "node.label")
    evidence = task.evidence
    train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(evidence.labels, evidence.labels))
    fold, words = evidence.hiding(test), evidence.features.indicators.astype(np.float64)
    with threadpool_limits(1):
        content = fastest(lambda: LogisticRegression().fit(words[train], evidence.labels[train]))
        ica = fastest(lambda: _methods.fit("ica", fold, MethodOptions()).infer(fold))
        sampler = _methods.fit("gibbs", fold, MethodOptions())
        sweeps = fastest(lambda: sampler.infer(fold))
        logic = fastest(lambda: markov_logic(task, test), repeats=2)
    report("scikit-learn's logistic fit on one fold's words", content, unit="s")
    report("ica, fit and inference on that fold", ica, unit="s")
    report("their ratio", ica / content, 5)
    report("1,100 Gibbs sweeps on that fold", sweeps, 1, "s")
    report("mln on that fold: grounded, learned and inferred", logic, 10, "s")
    with tempfile.TemporaryDirectory() as scratch:
        copy = protocol.blanked_copy(
            "cora", protocol.hidden_keys(protocol.labels("cora"), "dense")[0], Path(scratch) / "cora"
        )
        report(
            "peak memory of `classify --method mln`",
            command("classify", copy, "node.label", "--method", "mln", "-q")[1],
            1000,
            "MB",
        )
        diagnosing, classifying = (
            min(command(*words, copy, "node.label", "-q")[0] for _ in range(3))
            for words in (["diagnose"], ["classify", "--method", "ica"])
        )
        report("`relpipe classify --method ica` on that fold", classifying, unit="s")
        report("`relpipe diagnose` over that", diagnosing / classifying, 1.5)
    seconds, megabytes = command("evaluate", cora, "node.label", "--quiet")
    report("`relpipe evaluate` on Cora", seconds, unit="s")
    report("its peak memory", megabytes, 600, "MB")
    report("`relpipe --help`", min(command("--help")[0] for _ in range(5)), 0.3, "s")


if __name__ == "__main__":
    main()
