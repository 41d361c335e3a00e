"""Aggregates of neighbors' labels, computed in memory."""

from collections.abc import Sequence

import numpy as np

from relpipe._core.evidence import NOTHING, Floats, Ints, Relation


def label_totals(relations: Sequence[Relation], beliefs: Floats, rows: Ints) -> Floats:
    """Return the weighted sums of the neighbors' beliefs for these rows, as (rows, relations, classes)."""
    totals = np.empty((len(rows), len(relations), beliefs.shape[1]))
    for at, relation in enumerate(relations):
        totals[:, at] = relation.totals(beliefs)[rows]
    return totals


def aggregated(totals: Floats, aggregate: str) -> Floats:
    """Turn label totals into count, mode, exists or proportion. The first class wins a tie for the mode."""
    totals = np.where(totals < NOTHING, 0.0, totals)
    if aggregate == "count":
        return totals
    whole = totals.sum(axis=2, keepdims=True)
    if aggregate == "proportion":
        return np.asarray(totals / np.where(whole > 0, whole, 1))
    if aggregate == "exists":
        return (totals > 0).astype(np.float64)
    first_best = (totals >= totals.max(axis=2, keepdims=True) - NOTHING).argmax(axis=2)
    return np.asarray((np.arange(totals.shape[2]) == first_best[..., None]) & (whole > 0), np.float64)
