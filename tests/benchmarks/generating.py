"""The large generated database: five classes, 20 numeric columns, ten links a row."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

CLASSES, COLUMNS, LINKS_A_ROW = 5, 20, 10
MEAN_SPREAD = 0.25  # of a column's class means, where its noise is 1
WITHIN_CLASS, KNOWN = 0.7, 0.1


def write(folder, rows, seed=0, *, numbers=False):
    """Writes node.parquet and link.parquet, and returns the true labels. With `numbers`, those are blurred."""
    random = np.random.default_rng(seed)
    truth = random.integers(CLASSES, size=rows)
    means = random.normal(size=(CLASSES, COLUMNS)) * MEAN_SPREAD
    node = pd.DataFrame(means[truth] + random.normal(size=(rows, COLUMNS)), columns=[f"x{at}" for at in range(COLUMNS)])
    node.insert(0, "id", np.arange(rows))
    node["label"] = pd.Series(truth, dtype="Int64").where(random.random(rows) < KNOWN)

    source = random.integers(rows, size=rows * LINKS_A_ROW)
    shift = np.where(random.random(len(source)) < WITHIN_CLASS, 0, random.integers(1, CLASSES, size=len(source)))
    wanted = (truth[source] + shift) % CLASSES
    by_class, sizes = np.argsort(truth, kind="stable"), np.bincount(truth)
    target = by_class[(np.cumsum(sizes) - sizes)[wanted] + random.integers(sizes[wanted])]
    if numbers:
        truth = truth + 0.5 * node["x0"].to_numpy() + 0.5 * random.normal(size=rows)
        node["label"] = pd.Series(truth).where(node["label"].notna())
    Path(folder).mkdir(parents=True, exist_ok=True)
    duckdb.from_df(node).to_parquet(str(Path(folder) / "node.parquet"))
    duckdb.from_df(pd.DataFrame({"source": source, "target": target})).to_parquet(str(Path(folder) / "link.parquet"))
    return truth
