"""C4.5 (Quinlan), release 8 at its defaults: gain ratio, multiway and threshold splits, and error-based pruning."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import xlogy

from relpipe._core.evidence import Floats, Ints
from relpipe._learners import trees
from relpipe._learners.attributes import class_counts, nominals
from relpipe._learners.base import PRIOR_WEIGHT, Examples, flattened
from relpipe._learners.pruning import prune
from relpipe._learners.trees import UNKNOWN, Test, Tree, TreeColumns

_LEAST_ROWS = 2  # in at least two branches
_MOST_LEVELS = 600  # keeps within Python's stack


def fit(examples: Examples, seed: int) -> Tree:
    """Grow a C4.5 tree and prune it."""
    features, names = examples.features, examples.features.indicator_names
    counted = trees.counted_indicators(features)
    counts = [names[at].name for at in counted]
    headers = trees.column_names(features, counts, examples.neighbor_names(examples.aggregate))
    categories = nominals(features, modes=True)
    recipe = trees.TreeInputs(categories, counted, None, flattened, null_is_unknown=True, names=headers)
    columns, truth = recipe.columns(features, examples.neighbors), examples.truth
    indicators = np.flatnonzero([feature.aggregate == "exists" for feature in names])
    root = trees.grow(columns, truth, partial(_best_test, columns, indicators), _MOST_LEVELS)
    prune(root, columns, truth)
    return Tree(recipe, root, examples.classes, PRIOR_WEIGHT * examples.prior)


def _information(counts: Floats) -> Floats:
    """Return the bits needed to encode the classes of all counted rows. Classes are the last axis."""
    total = counts.sum(axis=-1)
    return np.asarray((xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2))


def gain_and_split(tables: Floats, total: float) -> tuple[Floats, Floats]:
    """Return the information gain and split information of tables shaped (..., outcomes, classes).

    `total` is the number of rows; those in no outcome had a missing value.
    """
    sizes = tables.sum(axis=-1)
    gain = (_information(tables.sum(axis=-2)) - _information(tables).sum(axis=-1)) / total
    unknown = np.maximum(total - sizes.sum(axis=-1, keepdims=True), 0)
    return gain, _information(np.concatenate([sizes, unknown], axis=-1)) / total


def _best_test(columns: TreeColumns, indicators: Ints, rows: Ints, weighted: Floats) -> Test | None:
    """Return the test with the best gain ratio among those of at least average gain, or None."""
    total = weighted.sum()
    if total < 2 * _LEAST_ROWS:
        return None
    found: list[tuple[Test, float, float]] = []
    averaged: list[bool] = []
    for column, codes in enumerate(columns.codes):
        known = codes[rows] != UNKNOWN
        table = class_counts(codes[rows][known], 1, weighted[known])
        if np.count_nonzero(table.sum(axis=1) >= _LEAST_ROWS) >= 2:
            found.append((Test("nominal", column), *map(float, gain_and_split(table, total))))  # type: ignore[arg-type]
            averaged.append(codes.max() + 1 < 0.3 * len(codes))  # one with very many values would lift the average
    for test, values, tables in columns.threshold_tables(rows, weighted):
        least = np.clip(0.1 * tables[0].sum() / weighted.shape[1], _LEAST_ROWS, 25)
        cuts = np.flatnonzero(tables.sum(axis=2).min(axis=1) >= least)
        if len(cuts):
            gains, splits = gain_and_split(tables[cuts], total)
            best = int(gains.argmax())
            gain = gains[best] - math.log2(len(cuts)) / total  # the cost of naming the threshold
            if gain > 0:
                below, above = values[cuts[best] :][:2]
                threshold = _threshold(getattr(columns, test.kind)[:, test.column], below, above)
                found.append((replace(test, threshold=threshold), gain, splits[best]))
    present, tables = columns.indicator_tables(rows, weighted, indicators)
    usable = tables.sum(axis=2).min(axis=1) >= _LEAST_ROWS
    tests = (Test("indicator", int(at)) for at in present[usable])
    found += zip(tests, *gain_and_split(tables[usable], total), strict=True)

    if not found:
        return None
    gains, splits = np.array([candidate[1:] for candidate in found]).T
    counts = np.array(averaged + [True] * (len(found) - len(averaged)))
    eligible = (gains >= gains[counts if counts.any() else ~counts].mean() - 1e-3) & (gains > 1e-9)
    return found[int(np.argmax(np.where(eligible, gains / splits, -1)))][0] if eligible.any() else None


def _threshold(everywhere: Floats, below: float, above: float) -> float:
    """Return the greatest value of any example that does not exceed the midpoint of `below` and `above`."""
    return float(everywhere[(everywhere <= below / 2 + above / 2) & (everywhere < above)].max())
