"""What a report costs beside the predictions alone. Run from the project's root: python tests/benchmarks/reports.py

Words after that keep only the sources whose names hold one of them.
"""

import sys
import tempfile
from pathlib import Path

import generating
from measuring import command, protocol, report

from helpers import houses, network, save, shop

MOST_TIMES, REPEATS = 3, 2
CHURN = ["--events", "invoice", "--outcome", "count(*) = 0", "--within", "60d", "--active", "90d"]
SPEND = ["--events", "line", "--outcome", "coalesce(sum(quantity * unit_price), 0)", "--within", "30d"]


def demo(kind):
    return lambda folder: command("demo", folder, "--kind", kind, "-q")


def cora(folder):
    protocol.blanked_copy("cora", protocol.hidden_keys(protocol.labels("cora"), "dense")[0], folder)


def generated(rows, **options):
    return lambda folder: generating.write(folder, rows, **options)


def saved(make, rows, without=None):
    return lambda folder: save(folder, {name: table for name, table in make(rows)[0].items() if name != without})


# Each source has a function that writes it, the command to compare with, and the question.
SOURCES = {
    "the demo": (demo("papers"), "classify", ["paper.area"]),
    "Cora, a fifth hidden": (cora, "classify", ["node.label"]),
    "20,000 linked rows, a tenth known": (generated(20_000), "classify", ["node.label"]),
    "100,000 linked rows, a tenth known": (generated(100_000), "classify", ["node.label"]),
    "20,000 linked rows, 70% known": (saved(network, 20_000), "classify", ["node.label"]),
    "100,000 linked rows, 70% known": (saved(network, 100_000), "classify", ["node.label"]),
    "5,000 rows with child tables and no direct links": (saved(shop, 5000, "link"), "classify", ["customer.segment"]),
    "a number of 3,000 houses": (saved(houses, 3000), "regress", ["house.price"]),
    "a number of 20,000 linked rows": (generated(20_000, numbers=True), "regress", ["node.label"]),
    "a forecast of churn": (demo("shop"), "forecast", ["customer", *CHURN]),
    "a forecast of spending": (demo("shop"), "forecast", ["customer", *SPEND]),
}


def main(words):
    for name, (write, predicting, question) in SOURCES.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch) / "source"
            write(source)
            alone, whole = (
                min(command(verb, source, *question, "-q", "-o", Path(scratch) / output)[0] for _ in range(REPEATS))
                for verb, output in ((predicting, "predictions.csv"), ("report", "report.html"))
            )
        report(f"{name}: `report` in {whole:.1f} s, over `{predicting}` in {alone:.1f} s", whole / alone, MOST_TIMES)


if __name__ == "__main__":
    main(sys.argv[1:])
