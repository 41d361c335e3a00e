"""Text and many classes, on the first fold of the protocol. Name some of the parts below to run only those.

Run from the project's root: python tests/benchmarks/text.py [script] [classes] [embed]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import command, process, protocol, report

import products

MODEL = "Xenova/all-MiniLM-L6-v2"


class Trial:
    """Some tables in a folder, with the first fold's labels blanked in the first of them."""

    def __init__(self, scratch, tables, split):
        self.folder, self.name = Path(tempfile.mkdtemp(dir=scratch)), next(iter(tables))
        self.output, rows = self.folder.with_suffix(".csv"), tables[self.name]
        self.truth = rows.set_index("id")["label"]
        hidden = protocol.hidden_keys(self.truth.to_dict(), split)[0]
        for name, table in (
            tables | {self.name: rows.assign(label=rows["label"].mask(rows["id"].isin(hidden)))}
        ).items():
            table.to_csv(self.folder / f"{name}.csv", index=False)

    def relpipe(self, *flags):
        """Accuracy, seconds and megabytes."""
        return self._scored(command("classify", self.folder, f"{self.name}.label", "-o", self.output, "-q", *flags))

    def script(self, column):
        script = Path(__file__).with_name("peer_text.py")
        return self._scored(process(sys.executable, script, self.folder / f"{self.name}.csv", column, self.output))

    def _scored(self, costs):
        found = pd.read_csv(self.output)
        return (found["prediction"] == found["id"].map(self.truth)).mean(), *costs


def public(name, *tables):
    return {it: pd.read_csv(protocol.DATA / name / f"{it}.csv") for it in ("node", *tables)}


def script(scratch):
    aisles = products.products()
    departments = aisles.assign(label=[f"department {int(it.split()[1]) // 6}" for it in aisles["label"]])
    for title, tables, column, split in (
        ("page-names", public("page-names"), "name", "sparse"),
        ("page-names", public("page-names"), "name", "dense"),
        ("cora-text without links", public("cora-text"), "abstract", "sparse"),
        ("cora-text without links", public("cora-text"), "abstract", "dense"),
        ("22 departments", {"product": departments}, "name", "dense"),
        ("130 aisles", {"product": aisles}, "name", "dense"),
        ("130 aisles with orders", {"product": aisles, **products.orders(aisles)}, "name", "dense"),
    ):
        trial = Trial(scratch, tables, split)
        (theirs, their_time, _), (ours, our_time, _) = trial.script(column), trial.relpipe()
        report(f"{title}, {split}: accuracy, against the script's {theirs:.4f}", ours, least=round(theirs - 0.005, 4))
        report(f"time, against {their_time:.1f} s", our_time, None if len(tables) > 1 else 3 * their_time + 10, "s")


def classes(scratch):
    for count in (25, 50, 100, 200, 400):
        accuracy, seconds, peak = Trial(scratch, products.linked(classes=count), "dense").relpipe()
        report(f"8,000 linked rows in {count} classes: accuracy {accuracy:.3f}, {peak:.0f} MB", seconds, unit="s")


def embed(scratch):
    for title, tables, split, least in (
        ("page-names", public("page-names"), "sparse", 0.77),
        ("page-names", public("page-names"), "dense", 0),
        ("cora-text without links", public("cora-text"), "sparse", 0.7),
        ("cora-text without links", public("cora-text"), "dense", 0),
        ("cora-text", public("cora-text", "link"), "sparse", 0),
        ("cora-text", public("cora-text", "link"), "dense", 0),
        ("130 aisles", {"product": products.products()}, "dense", 0),
    ):
        trial = Trial(scratch, tables, split)
        plain, (embedded, seconds, _) = trial.relpipe()[0], trial.relpipe("--embed", MODEL)
        what = f"{title}, {split}, --embed in {seconds:.0f} s: accuracy, against {plain:.4f} without"
        report(what, embedded, least=round(max(least, plain - 0.005), 4))


if __name__ == "__main__":
    for part in (script, classes, embed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(folder)
