"""The relational probability tree (Neville, Jensen, Friedland and Hay): binary splits on aggregates, scored by
chi-square, and kept only where a randomization test finds the score significant.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd
from scipy import sparse, special

from relpipe._core.evidence import Feature, Floats, Ints
from relpipe._learners import trees
from relpipe._learners.attributes import multisets, neighbor_modes
from relpipe._learners.base import Examples, class_shares, flattened
from relpipe._learners.rpt.cuts import best_cuts, best_threshold
from relpipe._learners.rpt.pseudosamples import Aggregated, Exchanged, Pseudosamples, Relabeled, owners_of
from relpipe._learners.rpt.significance import is_significant
from relpipe._learners.trees import Test, Tree, TreeColumns

_LEVEL = 0.05  # divided by the number of attributes
_DEPTH = 7
_KEPT_CELLS = 20_000_000  # of the pseudosamples of neighbors, which serve every node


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
    search = _Search(examples, columns, [*features.number_names, *2 * [names[at] for at in counted]], seed)
    root = trees.grow(columns, examples.truth, search.best_test, _DEPTH)
    return Tree(recipe, root, classes, (examples.prior > 0).astype(float))  # Laplace's correction


def neighbor_columns(neighbors: Floats) -> Floats:
    """Derive a tree's columns from neighbor aggregates: count (and so Exists), proportion, mode and degree."""
    modes = neighbor_modes(neighbors)[:, :, None] == np.arange(neighbors.shape[2])
    return np.hstack([*map(flattened, (neighbors, class_shares(neighbors), modes)), neighbors.sum(axis=2)])


def _without_degree(neighbors: Floats) -> Floats:
    """Derive the columns of one relation that depend on the labels."""
    return neighbor_columns(neighbors)[:, :-1]


class _Search:
    """Finds the test of each node. All features of one attribute are tested together, by the best of their scores."""

    def __init__(self, examples: Examples, columns: TreeColumns, numbers: list[Feature], seed: int) -> None:
        names, (_, relations, classes) = examples.features.indicator_names, examples.neighbors.shape
        indicators = [at for at, it in enumerate(names) if it.aggregate != "count"]
        self._tests = [
            *(Test("indicator", at) for at in indicators),
            *(Test("number", at) for at in range(len(numbers))),
            *(Test("neighbors", at) for at in range(columns.neighbors.shape[1])),
        ]
        dense = (sparse.csr_array(it) for it in (columns.number, columns.neighbors))
        self._columns = sparse.hstack([columns.indicators[:, indicators].sign(), *dense], format="csr")
        self._features = [*(names[at] for at in indicators), *numbers]
        # An attribute is its name, or a relation's number. Being blank is one of its own, as a degree is.
        attributes: list[Hashable] = [(it.attribute, it.aggregate == "null") for it in self._features]
        attributes += [
            *np.tile(np.repeat(range(relations), classes), 3),
            *(("degree", at, 0) for at in range(relations)),
        ]
        self._attribute_of, self._attributes = pd.factorize(pd.Series(attributes, dtype=object))
        self._examples, self._owners = examples, owners_of(examples.features.objects)
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._source: Callable[[int], Pseudosamples] = cache(self._pseudosamples)
        self._relabeled = lru_cache(_KEPT_CELLS // (1 + columns.neighbors.size) + 1)(self._relabel)

    def best_test(self, rows: Ints, weighted: Floats) -> Test | None:
        """Return the test with the largest chi-square among those that are significant, or None.

        An attribute that plain chi-square finds insignificant gets no pseudosamples.
        """
        labels, weights, level = (
            self._examples.labels[rows],
            weighted.sum(axis=1),
            _LEVEL / max(len(self._attributes), 1),
        )
        columns = self._columns[rows]
        [scores], _ = best_cuts(columns, labels, weights)
        ranked = np.argsort(-scores.round(6), kind="stable")
        ranked = ranked[special.chdtrc(np.count_nonzero(weighted.any(axis=0)) - 1, scores[ranked]) < level]
        for best in ranked[np.sort(np.unique(self._attribute_of[ranked], return_index=True)[1])]:
            source = self._source(self._attribute_of[best]).among(rows)
            if is_significant(scores[best], source, labels, weights, level, self._random):
                test = self._tests[int(best)]
                if test.kind == "indicator":
                    return test
                return replace(test, threshold=best_threshold(columns[:, [best]], labels, weights))
        return None

    def _pseudosamples(self, number: int) -> Pseudosamples:
        attribute, its = self._attributes[number], np.flatnonzero(self._attribute_of == number)
        if not isinstance(attribute, tuple):
            if self._examples.relabeled:
                rows = np.arange(len(self._examples.labels))
                return Relabeled(partial(self._of_relation, attribute), _without_degree, rows)
        elif its[0] < len(self._features):
            for objects in (it for it in self._examples.features.objects if attribute[0] in it.values):
                aggregates = frozenset(self._features[at].aggregate for at in its)
                return Aggregated(objects.reach, objects.values[attribute[0]], aggregates)
        return Exchanged.of(self._columns[:, its], self._owners)

    def _relabel(self, number: int) -> Floats:
        assert self._examples.relabeled
        return self._examples.relabeled(np.random.default_rng([self._seed, number]))

    def _of_relation(self, relation: int, number: int) -> Floats:
        return self._relabeled(number)[:, relation, None]
