"""Attribute LightGBM's scores to its inputs, by the changes of value along the path to each row's leaf."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._learners import lightgbm_wrapper

_BLOCK_LEAVES = 2_000_000  # rows times trees, that one thread looks up at once

_Node = dict[str, Any]  # as LightGBM dumps it
_Step = tuple[int, float]  # the input that a node tests, and how the value changes on the way to its child


def credit_inputs(booster: Any, inputs: Any, direction: Floats) -> sparse.csr_array:
    """Return the contributions as (rows, inputs). `direction` has a column for each of the booster's scores."""
    trees = booster.dump_model()["tree_info"]
    first_leaves = np.cumsum([0, *(tree["num_leaves"] for tree in trees)])  # with the leaves of all trees in a row
    changes_by_leaf = _changes_by_leaf(trees, first_leaves, inputs.shape[1])
    score_of_tree = np.arange(len(trees)) % direction.shape[1]

    def credit(rows: slice) -> sparse.csr_array:
        has_direction = np.abs(direction[rows]).sum(axis=1) > 0  # a row without one gets no credit from any leaf
        if not has_direction.any():
            return sparse.csr_array((len(has_direction), inputs.shape[1]))
        leaves = lightgbm_wrapper.leaves_reached(booster, inputs[rows][has_direction]) + first_leaves[:-1]
        weights = direction[rows][has_direction][:, score_of_tree]
        row_starts = np.r_[0, np.cumsum(has_direction)] * len(trees)
        shape = (len(has_direction), first_leaves[-1])
        return sparse.csr_array((weights.ravel(), leaves.ravel(), row_starts), shape) @ changes_by_leaf

    blocks = parallel.blocks(inputs.shape[0], _BLOCK_LEAVES // len(trees) + 1)
    return sparse.vstack(parallel.each(credit, blocks), format="csr")


def _changes_by_leaf(trees: list[_Node], first_leaves: Ints, input_count: int) -> sparse.csr_array:
    """Return how much each input changes the value on the path to each leaf, as (leaves of all trees, inputs)."""
    leaves = []
    columns = []
    changes = []
    for tree, first_leaf in zip(trees, first_leaves[:-1], strict=True):
        for leaf, steps in _paths(tree["tree_structure"], []):
            for column, change in steps:
                leaves.append(first_leaf + leaf)
                columns.append(column)
                changes.append(change)
    cells = (np.array(leaves, int), np.array(columns, int))
    return sparse.csr_array((np.array(changes, float), cells), (first_leaves[-1], input_count))


def _paths(node: _Node, steps: list[_Step]) -> Iterator[tuple[int, list[_Step]]]:
    """Yield the number of each leaf beneath a node, with the steps that lead to it."""
    if "split_feature" not in node:
        yield node.get("leaf_index", 0), steps
        return
    for child in (node["left_child"], node["right_child"]):
        change = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
        yield from _paths(child, [*steps, (node["split_feature"], change)])
