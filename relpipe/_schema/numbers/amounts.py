"""Recognizing amounts by their histogram.

Amounts are commonest around some size, and thin out gradually from there. Codes and ids are spread evenly or in clumps.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

if TYPE_CHECKING:  # that package imports SciPy, which reading a source does not need
    from relpipe._core.evidence import Floats

_SAMPLE = 5000  # different values
_OFTEN = 5  # cells for each value. With fewer, the counts of neighbors differ mostly by chance
_MOST_UNEVEN_GAPS = 3.0  # the mean gap over the median one. Between values drawn at random it is about 1.44
_BINS = 12
_FEWEST_BINS = 8  # a curve fits fewer by chance
_DEGREE = 3  # of the curve through the logarithms of the counts, which is enough for a skewed peak
_LEAST_FIT = 0.85  # its R². Twelve counts in random order reach that about once in a thousand times
_LEAST_UNEVEN = 4.0  # chi-square for each degree of freedom, which even counts pass less often than that


def looks_like_amounts(engine: Engine, table: Sql, number: Sql) -> bool:
    """Return whether the histogram of some numbers is uneven and smooth."""
    sample = engine.arrays(sql.step("columns/value_counts", table=table, number=number, most=_SAMPLE))
    order = np.argsort(sample["value"])
    values, cells = sample["value"][order].astype(float), sample["cells"][order].astype(float)
    if len(values) < _FEWEST_BINS or _is_jagged(cells) or _is_clumped(values):
        return False
    counts = _histogram(values, cells)
    if len(counts) < _FEWEST_BINS or np.var(counts, ddof=1) < _LEAST_UNEVEN * counts.mean():
        return False
    places, logarithms = np.arange(len(counts)), np.log1p(counts)
    curve = np.polynomial.Polynomial.fit(places, logarithms, _DEGREE)
    if np.var(logarithms - curve(places)) > (1 - _LEAST_FIT) * np.var(logarithms):
        return False
    # Classes are often numbered from the commonest on, which gives them the histogram of a count.
    is_numbered = values[0] in (0, 1) and values[-1] <= 2 * len(values)
    return not (is_numbered and counts.argmax() == 0)


def _is_jagged(cells: Floats) -> bool:
    """Return whether numbers that repeat often do so with little regard to how often their neighbors do."""
    logarithms = np.log(cells)
    # Steps between unrelated counts have twice the variance of the counts.
    return bool(cells.mean() >= _OFTEN and np.var(np.diff(logarithms)) > np.var(logarithms))


def _is_clumped(values: Floats) -> bool:
    """Return whether the middle half of some sorted values lies in clumps, as codes made of several fields do."""
    gaps = np.diff(values[len(values) // 4 : -len(values) // 4])
    return bool(gaps.mean() > _MOST_UNEVEN_GAPS * np.median(gaps))


def _histogram(values: Floats, cells: Floats) -> Floats:
    """Count the cells in bins of equal width, without the outermost hundredth on either side."""
    low, high = np.quantile(values, [0.01, 0.99], weights=cells, method="inverted_cdf")
    if np.any(values % 1):
        return np.histogram(values, _BINS, (low, high), weights=cells)[0] if low < high else np.zeros(1)
    # Each bin must hold equally many of the values that can occur, such as the multiples of 6.
    step = math.gcd(*(int(value - low) for value in values))
    possible = int(high - low) // step + 1
    width = max(possible // _BINS, 1)
    bins = possible // width
    return np.histogram((values - low) / step, bins, (-0.5, bins * width - 0.5), weights=cells)[0]
