"""The scores of ranked lists of items. Each is a mean over the rows that have a true item."""

from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints, Mask

DEFAULT_TOP = 10
MOST_TOP = 1000
DEFAULT_METRIC = "map"
NO_ITEM = -1


class Lists(NamedTuple):
    """The best items of some rows. A list that is short ends with `NO_ITEM`."""

    rows: Ints
    items: Ints  # (rows, top)
    probabilities: Floats


def best_places(starts: Ints, scores: Floats, ties: Floats, top: int) -> Ints:
    """Return the places of each row's best scores, as (rows, top), or `NO_ITEM`. A row's scores begin at its start."""
    sizes = np.diff(starts)
    width = max(int(sizes.max(initial=0)), top)
    is_filled = np.arange(width) < sizes[:, None]
    keys = np.full((2, len(sizes), width), np.inf, np.float32)
    keys[:, is_filled] = -ties, -scores
    order = np.lexsort(keys)[:, :top]
    return np.where(order < sizes[:, None], starts[:-1, None] + order, NO_ITEM)


def scores_of_rows(metric: str, is_hit: Mask, relevant: Ints) -> Floats:
    """Return each row's score, given which places of its list are right, and how many true items it has."""
    top = is_hit.shape[1]
    ranks, possible = np.arange(1, top + 1), np.clip(relevant, 1, top)
    if metric == "map":
        return np.asarray((is_hit * is_hit.cumsum(axis=1) / ranks).sum(axis=1) / possible)
    if metric == "ndcg":
        gains = 1 / np.log2(ranks + 1)
        return np.asarray(is_hit @ gains / gains.cumsum()[possible - 1])
    return np.asarray(is_hit.sum(axis=1) / (np.maximum(relevant, 1) if metric == "recall" else top))
