"""auto beside PyTorch Geometric, featuretools and scikit-network, in one run. From the project's root:

pip install ".[peers]" && python tests/benchmarks/peers.py
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import generating
import numpy as np
import pandas as pd
from measuring import command, process, protocol, report
from scipy import sparse

# The peer's script, and the most of its time that auto should take.
SETS = {
    "cora": ("gcn", 0.5),
    "citeseer": ("gcn", 0.5),
    "tolokers": ("gcn", 0.2),
    "mutagenesis": ("featuretools", None),
}


def beside_a_process(name, scratch, folds):
    """Both from raw files to written predictions, on the protocol's dense folds."""
    (peer, limit), truth, output = SETS[name], protocol.labels(name), scratch / "predictions.csv"
    script, runs = Path(__file__).with_name(f"peer_{peer}.py"), []

    def score():
        found = pd.read_csv(output, converters={0: str, 1: str})
        return protocol.score(name, [found.assign(expected=found.iloc[:, 0].map(truth).str.lower())])

    for number, hidden in enumerate(protocol.hidden_keys(truth, "dense")[:folds]):
        copy = protocol.blanked_copy(name, hidden, scratch / f"{name}-{number}")
        ours = (*command("classify", copy, protocol.TARGETS[name], "-o", output, "-q"), score())
        runs.append([ours, (*process(sys.executable, script, copy, output), score())])
    for at, who in enumerate(("auto", peer)):
        (seconds, megabytes, _), mean = np.median(runs, axis=0)[at], np.mean(runs, axis=0)[at, 2]
        report(f"{name}, {who}: scores {mean:.3f} in {megabytes:.0f} MB and", seconds, unit="s")
    report(f"{name}, the ratio of their times", np.divide(*np.median(runs, axis=0)[:, 0]), limit)


def generated(scratch, rows, *options):
    """The median seconds and megabytes of three runs from Parquet to Parquet, and the accuracy."""
    folder, output = scratch / str(rows), scratch / "predictions.parquet"
    truth = generating.write(folder, rows)
    runs = [command("classify", folder, "node.label", "-o", output, "-q", *options) for _ in range(3)]
    found = pd.read_parquet(output)
    return *np.median(runs, axis=0), np.mean(found["prediction"] == truth[found["id"]])


def diffusion(folder, rows):
    """Only the fit is timed: the graph is in memory already."""
    from sknetwork.classification import DiffusionClassifier

    truth, link = generating.write(folder, rows), pd.read_parquet(folder / "link.parquet")
    labels = pd.read_parquet(folder / "node.parquet")["label"].fillna(-1).to_numpy(int)
    graph = sparse.csr_matrix((np.ones(len(link)), (link["source"], link["target"])), (rows, rows))
    graph, times = (graph + graph.T).sign(), []
    for _ in range(3):
        began = time.perf_counter()
        found = DiffusionClassifier().fit_predict(graph, labels)
        times.append(time.perf_counter() - began)
    return np.median(times), np.mean((found == truth)[labels < 0])


def at_scale(scratch, rows=1_000_000):
    seconds, megabytes, accuracy = generated(scratch, rows)
    theirs, their_accuracy = diffusion(scratch / str(rows), rows)
    report("a million rows, auto's accuracy", accuracy, least=0.995)
    report("its time", seconds, unit="s")
    report("its peak memory", megabytes, 2500, "MB")
    report(f"scikit-network's diffusion scores {their_accuracy:.3f} in", theirs, unit="s")
    report("the ratio of their times", seconds / theirs, 4)
    tenth = generated(scratch, rows // 10)
    report(f"time over that of a tenth of the rows ({tenth[0]:.1f} s)", seconds / tenth[0], 12)
    report(f"memory over that of a tenth of the rows ({tenth[1]:.0f} MB)", megabytes / tenth[1], 12)
    for options in (("--threads", "1"), ("--memory-limit", "500MB")):
        seconds, megabytes, accuracy = generated(scratch, rows, *options)
        report(f"with {' '.join(options)}: scores {accuracy:.4f} in {megabytes:.0f} MB and", seconds, unit="s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default=",".join([*SETS, "million"]))
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.sets.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            if name == "million":
                at_scale(Path(scratch))
            else:
                beside_a_process(name, Path(scratch), arguments.folds)


if __name__ == "__main__":
    main()
