"""The report's charts of how far probabilities can be trusted: precision by the share accepted, and calibration."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence.folds import Holdout
from relpipe._validation.acceptance import Threshold, precision_curve
from relpipe._validation.validated import Validated

_PRECISIONS = (0.99, 0.95, 0.9, 0.8)
_MOST_BINS, _ROWS_PER_BIN = 10, 20


@dataclass(frozen=True)
class Certainty:
    """Both charts, from held-out rows."""

    steps: list[Threshold]
    accepted: dict[float, float]  # for some usual precisions, the share of the rows that would be accepted
    bins: list[tuple[float, float, int]]  # of rows with similar probabilities: their mean, the share right, how many
    held_out: Validated


def lay_out(found: Validated, holdout: Holdout) -> Certainty | None:
    """Chart the held-out rows, or return None if they are too few."""
    if not (steps := precision_curve(found, holdout)):
        return None
    accepted = {wanted: max((it.share for it in steps if it.least >= wanted), default=0.0) for wanted in _PRECISIONS}
    stated, right = found.predictions.max(axis=1), found.predictions.argmax(axis=1) == found.truth
    rows = np.flatnonzero(found.weights > 0)
    count = min(max(len(rows) // _ROWS_PER_BIN, 1), _MOST_BINS)
    edges = np.unique(np.quantile(stated[rows], np.linspace(0, 1, count + 1)[1:-1]))
    place, bins = np.searchsorted(edges, stated[rows]), []
    for its in (rows[place == at] for at in np.unique(place)):
        mean, share = (float(np.average(it[its], weights=found.weights[its])) for it in (stated, right))
        bins.append((mean, share, len(its)))
    return Certainty(steps, accepted, bins, found)
