"""The times behind the ratios in docs/results.md, against an earlier commit. From the project's root:

python tests/benchmarks/earlier.py b478adf
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import duckdb
import generating
import numpy as np
import pandas as pd
from forecasts import flags
from measuring import protocol, report, with_cores

import relpipe

ROOT = Path(__file__).parents[2]
MOST = 1.1  # times the earlier time, unless a run is to be quicker
LONG, BUSY = 10, 1.7  # the seconds from which a run is to keep so many cores busy


def whole(code, *words, is_cold=False):
    with tempfile.TemporaryDirectory() as empty:
        cache = [f"NUMBA_CACHE_DIR={empty}"] * is_cold
        return with_cores("env", f"PYTHONPATH={code}", *cache, sys.executable, "-P", "-m", "relpipe", *words)


def many_classes(folder, rows=4000, classes=100):
    """Rows with five numbers and five links each, of which most stay within a class."""
    random = np.random.default_rng(0)
    label = np.arange(rows) % classes
    node = pd.DataFrame(random.normal(size=(classes, 5))[label] + random.normal(size=(rows, 5))).add_prefix("x")
    node = node.assign(id=range(rows), label=pd.Series(label).astype(str).radd("c").mask(random.random(rows) < 0.2))
    source = random.integers(rows, size=5 * rows)
    alike = random.integers(rows // classes, size=len(source)) * classes + label[source]
    target = np.where(random.random(len(source)) < 0.7, alike, random.integers(rows, size=len(source)))
    folder.mkdir()
    duckdb.from_df(node).to_parquet(str(folder / "node.parquet"))
    duckdb.from_df(pd.DataFrame({"source": source, "target": target})).to_parquet(str(folder / "link.parquet"))
    return folder


def commands(scratch, earlier):
    """The name of each run, the words of its commands, and the share of the earlier time that it may take."""
    output = ("-o", scratch / "out.parquet", "-q")
    for name in ("cora", "citeseer", "tolokers", "mutagenesis"):
        source = protocol.blanked_copy(name, protocol.hidden_keys(protocol.labels(name), "dense")[0], scratch / name)
        words = "classify", source, protocol.TARGETS[name], *output
        yield f"classify on {name}", [words], 0.65 if name == "cora" else MOST
        if name == "cora":
            yield "classify on cora, with an empty cache", [words], 0.6
    demo, model = relpipe.demo(scratch / "demo"), scratch / "area.relpipe"
    whole(earlier, "fit", demo, "paper.area", "-o", model, "-q")
    yield "predict on the demo", [("predict", demo, model, *output)], 0.6
    of_cora = scratch / "cora", "node.label"
    for method in ("ica", "gibbs", "mln"):
        yield f"classify with {method} on cora", [("classify", *of_cora, "--method", method, *output)], MOST
    yield "diagnose on cora", [("diagnose", *of_cora, "-q")], MOST
    yield "evaluate on cora", [("evaluate", protocol.DATA / "cora", "node.label", "-q")], MOST
    yield "schema on netbox", [("schema", protocol.KEYS / "netbox", "-q")], MOST

    tasks = {"top3": ["classify"], "dnf": ["classify"], "position": ["regress", "--metric", "mae"]}
    question = "task.label", "--time", "date", *output
    of_f1 = [(*words, protocol.f1_with_task(name, scratch)[0], *question) for name, words in tasks.items()]
    yield "the three tasks of f1", of_f1, 1 / 3
    of_retail = []
    for name, question in protocol.RETAIL.items():
        (scratch / name).mkdir()
        of_retail.append(
            ("forecast", protocol.past_retail(name, scratch / name), "customer", *flags(question), *output)
        )
    yield "the two forecasts of retail", of_retail, 0.6

    source = many_classes(scratch / "classes")
    yield "100 classes past memory", [("classify", source, "node.label", "--max-collect", "10kB", *output)], 1 / 3
    for rows in (100_000, 1_000_000):
        generating.write(source := scratch / str(rows), rows)
        yield f"classify on {rows:,} rows", [("classify", source, "node.label", *output)], MOST
    yield "diagnose on a million rows", [("diagnose", source, "node.label", "-q")], MOST
    generating.write(source := scratch / "spark", 3000)
    limits = "--engine", "spark", "--max-collect", "10kB"
    yield "3,000 rows on Spark", [("classify", source, "node.label", *limits, *output)], 0.6


def compare(name, each, most, earlier, runs):
    """Alternate between the two, so that a slow minute slows both."""

    def measure(code):
        seconds, peaks, cores = np.transpose([whole(code, *words, is_cold="empty cache" in name) for words in each])
        return seconds.sum(), peaks.max(), np.average(cores, weights=seconds)

    then, now = np.median([[measure(code) for code in (earlier, ROOT)] for _ in range(runs)], axis=0)
    report(f"{name}: {then[0]:.3g} s then, {now[0]:.3g} s and {now[1]:.0f} MB now", now[0] / then[0], most, "times")
    if now[0] > LONG * len(each):
        report("which keeps busy", now[2], unit="cores", least=BUSY)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("words", nargs="*", help="keep only the commands whose names hold one of these")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # Spark's workers import from the current folder first
        (earlier := Path(folder, "earlier")).mkdir()
        archive = subprocess.run(["git", "archive", arguments.commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        for code in (earlier, ROOT):  # the first run compiles
            whole(code, "classify", protocol.DATA / "cora", "node.label", "-q")
        for name, each, most in commands(Path(folder), earlier):
            if not arguments.words or any(word in name for word in arguments.words):
                compare(name, each, most, earlier, arguments.runs)


if __name__ == "__main__":
    main()
