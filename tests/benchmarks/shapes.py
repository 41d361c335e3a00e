"""Schemas whose literal joins or paths explode. Run from the project's root: python tests/benchmarks/shapes.py"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command, report

from helpers import save

CHILDREN = 500_000


def labels(signal, random):
    return pd.Series(np.where(signal + random.normal(size=len(signal)) > 0, "yes", "no")).mask(
        random.random(len(signal)) < 0.2
    )


def children(random):
    """All but a few thousand belong to parent 1."""
    return pd.DataFrame(
        {
            "id": np.arange(CHILDREN + 5000),
            "parent_id": np.concatenate([np.ones(CHILDREN, int), random.integers(2, 1001, 5000)]),
            "amount": random.normal(size=CHILDREN + 5000).round(3),
            "channel": random.choice(["web", "shop", "phone"], CHILDREN + 5000),
        }
    )


def large_parent(random, target_table):
    """The child table has a sibling of its size, so their literal join has 250 billion rows."""
    tables = {"parent": pd.DataFrame({"id": np.arange(1, 1001), "amount": random.normal(size=1000).round(3)})}
    tables |= {"child": children(random), "event": children(random)}
    tables[target_table]["label"] = labels(tables[target_table]["amount"].to_numpy(), random)
    return tables, f"{target_table}.label"


def cycles(random, rows=5000):
    """Sixty tables in a ring, each with two more keys to random tables."""
    names = [
        f"{first}{second}" for first in ("red", "blue", "green", "gray", "pink", "gold") for second in "bcdfghjklm"
    ]
    tables = {}
    for at, name in enumerate(names):
        parents = [names[(at + 1) % 60], *random.choice([each for each in names if each != name], 2, replace=False)]
        keys = {f"{parent}_id": random.integers(rows, size=rows) for parent in parents}
        columns = {"amount": random.normal(size=rows).round(3), "color": random.choice(list("pqrs"), rows)}
        tables[name] = pd.DataFrame({"id": np.arange(rows), **keys, **columns})
    tables[names[0]]["label"] = labels(tables[names[0]]["amount"].to_numpy(), random)
    return tables, f"{names[0]}.label"


def main():
    random = np.random.default_rng(0)
    for name, (tables, target) in {
        "500,000 children of one parent, target on the parent": large_parent(random, "parent"),
        "500,000 children of one parent, target on the children": large_parent(random, "child"),
        "60 tables of 5,000 rows, 3 keys each": cycles(random),
    }.items():
        with tempfile.TemporaryDirectory() as scratch:
            source = save(Path(scratch) / "source", tables)
            seconds, megabytes = command("classify", source, target, "-o", Path(scratch) / "out.csv")
        report(name, seconds, 60, "s")
        report("its peak memory", megabytes, 2000, "MB")


if __name__ == "__main__":
    main()
