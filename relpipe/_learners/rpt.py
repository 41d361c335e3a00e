"""The relational probability tree (Neville, Jensen, Friedland and Hay): binary splits on aggregates, chosen by
chi-square and stopped when none is significant.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse, special

from relpipe._core.evidence import Floats, Ints
from relpipe._learners import trees
from relpipe._learners.attributes import multisets, neighbor_modes
from relpipe._learners.base import Examples, class_shares, flattened
from relpipe._learners.trees import Test, Tree, TreeColumns

_LEVEL = 0.05  # divided by the number of attributes
_DEPTH = 7


def fit(examples: Examples, seed: int) -> Tree:
    """Grow a tree, testing each split at a significance level with Bonferroni's correction."""
    features, names, classes = examples.features, examples.features.indicator_names, examples.classes
    groups = multisets(features)
    counted = trees.counted_indicators(features)
    totals = sparse.lil_array((len(names), len(counted)))
    for place, at in enumerate(counted):
        totals[groups[names[at].attribute], place] = 1
    counts = [names[at].name for at in counted]
    proportions = ["proportion" + name[5:] for name in counts]
    aggregates = (examples.aggregate, "proportion", "mode")
    of_neighbors = [name for aggregate in aggregates for name in examples.neighbor_names(aggregate)]
    degrees = [f"degree({name})" for name in examples.relation_names]
    headers = trees.column_names(features, counts + proportions, of_neighbors + degrees)
    recipe = trees.TreeInputs((), counted, totals.tocsr(), neighbor_columns, null_is_unknown=False, names=headers)
    columns = recipe.columns(features, examples.neighbors)
    attributes = len({feature.attribute for feature in features.names}) + len(examples.relation_names)
    indicators = np.flatnonzero([feature.aggregate != "count" for feature in names])
    choose = partial(_best_test, columns, indicators, _LEVEL / max(attributes, 1))
    root = trees.grow(columns, examples.truth, choose, _DEPTH)
    return Tree(recipe, root, classes, (examples.prior > 0).astype(float))  # Laplace's correction


def neighbor_columns(neighbors: Floats) -> Floats:
    """Derive a tree's columns from neighbor aggregates: count (and so Exists), proportion, mode and degree."""
    modes = neighbor_modes(neighbors)[:, :, None] == np.arange(neighbors.shape[2])
    return np.hstack([*map(flattened, (neighbors, class_shares(neighbors), modes)), neighbors.sum(axis=2)])


def chi_square(tables: Floats) -> Floats:
    """Return Pearson's statistic for each table in an array of (tables, 2 outcomes, classes)."""
    total = tables.sum(axis=(1, 2), keepdims=True)
    expected = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True) / total
    return np.asarray((np.square(tables - expected) / np.where(expected > 1e-9, expected, np.inf)).sum(axis=(1, 2)))


def _best_test(columns: TreeColumns, indicators: Ints, level: float, rows: Ints, weighted: Floats) -> Test | None:
    """Return the test with the largest chi-square, or None if it is not significant at `level`."""
    present, tables = columns.indicator_tables(rows, weighted, indicators)
    scores = chi_square(tables)
    found = [(float(scores.max()), Test("indicator", int(present[scores.argmax()])))] if len(present) else []
    for test, values, tables in columns.threshold_tables(rows, weighted):
        scores = chi_square(tables)
        below, above = values[scores.argmax() :][:2]
        middle = below / 2 + above / 2
        found.append((float(scores.max()), replace(test, threshold=float(middle if middle < above else below))))
    score, test = max(found, key=lambda pair: round(pair[0], 9), default=(0.0, Test("indicator", 0)))
    return test if special.chdtrc(np.count_nonzero(weighted.any(axis=0)) - 1, score) < level else None
