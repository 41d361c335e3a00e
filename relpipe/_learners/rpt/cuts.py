"""The threshold of each column that has the largest chi-square, compiled."""

import numpy as np
from scipy import sparse

from relpipe._core.compiled import compiled, inlined
from relpipe._core.evidence import Floats, Ints

_NEXT_TO_NONE = 1e-9  # rows; a class that a node lacks expects none, which cannot be divided by


def best_cuts(
    columns: sparse.csr_array, labels: Ints, weights: Floats, least_expected: float = 1.0
) -> tuple[Floats, Floats]:
    """Return Pearson's statistic and the threshold of each column's best cut, both as (samples, columns).

    `columns` holds one or more samples of the same rows, one below the other. A row's NaN leaves it out of that table.
    A cell counts as expecting at least `least_expected` rows. Otherwise any word that happens to be in two rows of a
    rare class would outscore the words that matter, in the data and in every pseudosample.
    """
    scores, thresholds = np.zeros((2, columns.shape[0] // len(labels), columns.shape[1]))
    if (columns.data == 1).all():  # as words are, whose one cut needs no sorting
        _count(*_listed(columns), labels.astype(np.int64), weights, least_expected, scores)
        return scores, 0.5 * (scores > 0)
    cells = columns.tocsc()
    values = cells.data.astype(float, copy=False)
    _scan(*_listed(cells), values, labels.astype(np.int64), weights, least_expected, scores, thresholds)
    return scores, thresholds


def best_threshold(column: sparse.csr_array, labels: Ints, weights: Floats) -> float:
    """Return the threshold at which one column has the largest chi-square, with every cell expecting what it does.

    The floor of `best_cuts` is for comparing columns. Within a column, it would pass over a cut that sets the few rows
    of a rare class apart, for a wider one that mixes them with others.
    """
    _, thresholds = best_cuts(column, labels, weights, _NEXT_TO_NONE)
    return float(thresholds[0, 0])


def _listed(cells: sparse.csr_array | sparse.csc_array) -> tuple[Ints, Ints]:
    """Return a matrix's starts and places in one pair of types, so that each loop is compiled once."""
    return cells.indptr.astype(np.int64), cells.indices.astype(np.int32, copy=False)


@inlined
def _chi_square(taken: Floats, totals: Floats, share: float, least_expected: float) -> float:
    """Return Pearson's statistic of a cut that takes this share of the rows, and these counts of the classes."""
    score = 0.0
    for label in range(len(totals)):
        expected = share * totals[label]
        inside, outside = max(expected, least_expected), max(totals[label] - expected, least_expected)
        score += (taken[label] - expected) ** 2 * (1 / inside + 1 / outside)
    return score


@compiled
def _count(starts: Ints, places: Ints, labels: Ints, weights: Floats, least_expected: float, scores: Floats) -> None:
    """Score indicators, which are listed by row, from the classes of the rows that have each."""
    rows, totals = len(labels), np.bincount(labels, weights).astype(np.float64)
    total, taken, sides = totals.sum(), np.zeros((scores.shape[1], len(totals))), np.zeros(scores.shape[1])
    for sample in range(len(scores)):
        for row in range(rows):
            for at in range(starts[sample * rows + row], starts[sample * rows + row + 1]):
                taken[places[at], labels[row]] += weights[row]
                sides[places[at]] += weights[row]
        for column in range(len(sides)):
            if sides[column] > 0 and total - sides[column] > 1e-9:
                scores[sample, column] = _chi_square(taken[column], totals, sides[column] / total, least_expected)
        taken[:], sides[:] = 0, 0


@compiled
def _scan(
    starts: Ints,
    places: Ints,
    values: Floats,
    labels: Ints,
    weights: Floats,
    least_expected: float,
    scores: Floats,
    thresholds: Floats,
) -> None:
    """Cut off the negative values from below and the positive ones from above, so that no zero is ever visited."""
    rows, everyone = len(labels), np.bincount(labels, weights).astype(np.float64)
    totals, taken = everyone.copy(), everyone.copy()
    order = np.empty(rows, np.int64)
    for column in range(len(starts) - 1):
        end = starts[column]
        while end < starts[column + 1]:
            sample, start, size, alike = places[end] // rows, end, 0, True
            first = sample * rows
            for label in range(len(totals)):
                totals[label] = everyone[label]
            while end < starts[column + 1] and places[end] < first + rows:
                if np.isnan(values[end]):
                    totals[labels[places[end] - first]] -= weights[places[end] - first]
                else:
                    order[size], size = end, size + 1
                    alike &= values[end] == values[order[0]]
                end += 1
            if not alike:
                order[:size] = order[:size][np.argsort(values[order[:size]])]
            total, has_zeros = totals.sum(), end - start < rows
            for step in (1, -1):
                at, side = 0 if step > 0 else size - 1, 0.0
                taken[:] = 0
                while 0 <= at < size and step * values[order[at]] < 0:
                    value, row = values[order[at]], places[order[at]] - first
                    taken[labels[row]] += weights[row]
                    side, at = side + weights[row], at + step
                    following = values[order[at]] if 0 <= at < size else 0.0
                    following = 0.0 if has_zeros and step * following > 0 else following
                    if following != value and total - side > 1e-9:
                        score = _chi_square(taken, totals, side / total, least_expected)
                        if score > scores[sample, column] + 1e-9:
                            below, above = min(value, following), max(value, following)
                            middle = below / 2 + above / 2
                            scores[sample, column] = score
                            thresholds[sample, column] = middle if middle < above else below
