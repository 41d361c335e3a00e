"""C4.5's error-based pruning.

A subtree is replaced by a leaf, or by its largest branch, if that is predicted to make no more errors.
"""

import math

import numpy as np

from relpipe._core.evidence import Floats, Ints
from relpipe._learners.trees import UNKNOWN, Node, TreeColumns, branches

_CONFIDENCE = 0.25
_DEVIATE = 0.6925  # C4.5 interpolates the normal deviate of that confidence from a table


def prune(root: Node, columns: TreeColumns, truth: Floats) -> None:
    """Prune the tree in place. `truth` holds the one-hot training labels."""
    _collapse(root)
    _Pruner(root, columns, truth).prune(root, np.arange(len(truth)), np.ones(len(truth)))


def predicted_errors(rows: float, errors: float) -> float:
    """Return the upper confidence limit of the number of errors at a leaf."""
    if rows <= 0:
        return 0.0
    if errors < 1:
        without = rows * (1 - math.pow(_CONFIDENCE, 1 / rows))
        return without + errors * (predicted_errors(rows, 1) - without) if errors > 0 else without
    if errors + 0.5 >= rows:
        return errors + 0.67 * (rows - errors)
    square, wrong = _DEVIATE**2, errors + 0.5
    margin = math.sqrt(square * (wrong * (1 - wrong / rows) + square / 4))
    return rows * (wrong + square / 2 + margin) / (rows + square)


def _errors(counts: Floats) -> float:
    return float(counts.sum() - counts.max())


def _leaf_errors(counts: Floats) -> float:
    return predicted_errors(counts.sum(), _errors(counts))


def _collapse(node: Node) -> float:
    """Undo the splits that correct no training error, and return the subtree's errors."""
    below = 0.0
    for child in node.children.values():
        below += _collapse(child)
    if node.test is None or below >= _errors(node.counts) - 1e-3:
        node.test, node.children = None, {}
        return _errors(node.counts)
    return below


class _Pruner:
    """Prunes bottom-up and caches its results.

    Word features make chains of hundreds of tests, each of which tries raising its largest branch.
    """

    def __init__(self, root: Node, columns: TreeColumns, truth: Floats) -> None:
        self._columns, self._truth = columns, truth
        self._settled: dict[Node, tuple[Ints, Floats, float]] = {}  # the rows it was last pruned for, and its errors
        tests, everyone = {node.test for node in root.walk() if node.test}, np.arange(len(truth))
        self._whole_rows = not any((columns.outcomes(test, everyone) == UNKNOWN).any() for test in tests)
        self._indicated = {it.column: set(columns.having(it.column).tolist()) for it in tests if it.kind == "indicator"}

    def prune(self, node: Node, rows: Ints, weights: Floats) -> float:
        """Prune the subtree for these rows, and return the errors predicted for what is left."""
        before = self._settled.get(node)
        if before and np.array_equal(rows, before[0]) and np.array_equal(weights, before[1]):
            return before[2]
        node.counts = weights @ self._truth[rows]
        errors = _leaf_errors(node.counts)
        while node.test is not None:
            parts = {it: rest for it, *rest in branches(self._columns.outcomes(node.test, rows), rows, weights)}
            node.children = {outcome: node.children.get(outcome) or Node(node.counts) for outcome in parts}
            as_tree = 0.0
            for outcome, child in node.children.items():
                as_tree += self.prune(child, *parts[outcome])  # type: ignore[arg-type]
            largest = max(node.children.values(), key=lambda child: child.counts.sum(), default=None)
            as_branch = self._if_raised(largest, rows, weights) if largest else errors
            if not parts or errors <= min(as_tree, as_branch) + 0.1:
                node.test, node.children = None, {}
            elif largest and as_branch <= as_tree + 0.1:
                node.test, node.children = largest.test, largest.children
            else:
                errors = as_tree
                break
        self._settled[node] = rows, weights, errors
        return errors

    def _if_raised(self, branch: Node, rows: Ints, weights: Floats) -> float:
        """Return the errors predicted for a pruned branch if all these rows went down it.

        If no missing value splits a row between branches, the rows that the branch already has stay where they are, and
        only the others are sent down.
        """
        errors = 0.0
        if self._whole_rows:
            own, _, errors = self._settled[branch]
            rows = np.setdiff1d(rows, own, assume_unique=True)
            weights = np.ones(len(rows))
        pending: list[tuple[Node | None, Ints, Floats]] = [(branch, rows, weights)]
        while pending:
            node, rows, weights = pending.pop()
            row_set = set(rows.tolist()) if self._indicated else set()
            while (
                node
                and node.test
                and node.test.kind == "indicator"
                and self._indicated[node.test.column].isdisjoint(row_set)
            ):
                node = node.children.get(0)
            parts = list(branches(self._columns.outcomes(node.test, rows), rows, weights)) if node and node.test else []
            if node and parts:
                pending += [(node.children.get(outcome), some, shares) for outcome, some, shares in parts]
            else:
                held = node.counts if node and self._whole_rows else np.zeros(self._truth.shape[1])
                errors += _leaf_errors(held + weights @ self._truth[rows]) - _leaf_errors(held)
        return errors
