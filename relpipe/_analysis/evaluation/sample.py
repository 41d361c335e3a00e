"""A sample of linked rows in which each row has about as many direct links as it has in the whole.

A part of a graph loses the links that leave it, which in a well-mixed graph is nearly all of them. So each row outside
the sample has a stand-in, a sampled row of the same class, to which those links lead instead. The stand-in does not see
them. If it did, its neighbors would be picked by its own class, and the sample would be easier than the whole.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints, Links
from relpipe._validation.planning.snowball import snowball


def linked_sample(evidence: Evidence, predictions: Floats, size: int, random: np.random.Generator) -> Evidence:
    """Return about `size` rows as a graph of their own. `predictions` are those for the rows without a label."""
    sorts = _sorts(evidence, predictions, random)
    rows = snowball(replace(evidence, labels=_strata(evidence)), size / len(evidence.labels), random)
    sample, stand_ins = evidence.among(rows), _stand_ins(sorts, rows, random)
    relations = tuple(
        _redirected(whole, rows, stand_ins) if isinstance(whole, Links) else part
        for whole, part in zip(evidence.relations, sample.relations, strict=True)
    )
    return replace(sample, relations=relations)


def _strata(evidence: Evidence) -> Ints:
    """Number each row by its label and its degree. A snowball that ignores degrees takes too many well-linked rows."""
    degrees = np.zeros(len(evidence.labels))
    for relation in evidence.relations:
        if isinstance(relation, Links) and relation.direction == "both":
            degrees += np.diff(relation.matrix.indptr)
    doublings = np.log2(1 + degrees).astype(np.int64)
    return np.unique(evidence.labels * (doublings.max() + 1) + doublings, return_inverse=True)[1]


def _sorts(evidence: Evidence, predictions: Floats, random: np.random.Generator) -> Ints:
    """Number each row by its class and by whether that is known. Rows with one number can stand in for each other.

    An unknown class is drawn from the prediction. Taking the likeliest one would make neighbors too alike.
    """
    labels = evidence.labels.astype(np.int64)
    labels[evidence.hidden] = evidence.target.drawn_classes(predictions, random)
    return np.asarray(2 * labels + (evidence.labels == HIDDEN))


def _stand_ins(sorts: Ints, rows: Ints, random: np.random.Generator) -> Ints:
    """Return each row's place in the sample: its own, that of a random row of its sort, or -1 if there is none."""
    places = np.full(len(sorts), -1)
    for sort in np.unique(sorts[rows]):
        places[sorts == sort] = random.choice(np.flatnonzero(sorts[rows] == sort), np.count_nonzero(sorts == sort))
    places[rows] = np.arange(len(rows))
    return places


def _redirected(links: Links, rows: Ints, stand_ins: Ints) -> Links:
    """Return the links of the sampled rows, each to its end's stand-in. None leads a row to itself, or repeats."""
    cells = sparse.coo_array(links.matrix[rows])
    ends = stand_ins[cells.col].astype(cells.row.dtype)
    kept = np.flatnonzero((ends >= 0) & (ends != cells.row))
    kept = kept[np.unique(cells.row[kept].astype(np.int64) * len(rows) + ends[kept], return_index=True)[1]]
    return replace(links, matrix=sparse.csr_array((cells.data[kept], (cells.row[kept], ends[kept])), (len(rows),) * 2))
