"""Attribute LightGBM's scores to its inputs, by the changes of value along the path to each row's leaf."""

from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Floats

_BLOCK_LEAVES = 2_000_000  # rows times trees


def credit_inputs(booster: Any, inputs: Any, direction: Floats) -> sparse.csr_array:
    """Return the contributions as (rows, inputs). `direction` has a column for each of the booster's scores."""
    trees = booster.dump_model()["tree_info"]
    starts = np.cumsum([0, *(tree["num_leaves"] for tree in trees)])
    cells: list[tuple[float, int, int]] = [(0.0, 0, 0)]
    for tree, start in zip(trees, starts, strict=False):
        pending: list[tuple[dict[str, Any], list[tuple[float, int]]]] = [(tree["tree_structure"], [])]
        while pending:
            node, steps = pending.pop()
            if "split_feature" not in node:
                cells += [(change, start + node.get("leaf_index", 0), column) for change, column in steps]
                continue
            for child in (node["left_child"], node["right_child"]):
                change = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
                pending.append((child, [*steps, (change, node["split_feature"])]))
    changes, leaves, columns = zip(*cells, strict=True)
    by_leaf = sparse.csr_array((changes, (leaves, columns)), (starts[-1], inputs.shape[1]))
    score = np.arange(len(trees)) % direction.shape[1]

    def credit(rows: slice) -> sparse.csr_array:
        counts = np.abs(direction[rows]).sum(axis=1) > 0  # a row without a direction gets no credit from any leaf
        if not counts.any():
            return sparse.csr_array((len(counts), inputs.shape[1]))
        reached = booster.predict(inputs[rows][counts], pred_leaf=True, num_threads=1) + starts[:-1]
        ends = np.r_[0, np.cumsum(counts)] * len(trees)
        weights = direction[rows][counts][:, score].ravel()
        return sparse.csr_array((weights, reached.ravel(), ends), (len(counts), starts[-1])) @ by_leaf

    blocks = parallel.blocks(inputs.shape[0], _BLOCK_LEAVES // len(trees) + 1)
    return sparse.vstack(parallel.each(credit, blocks), format="csr")
