"""A second test of a season, which no trend or jump can pass: do the changes from bin to bin come again?"""

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints
from relpipe._questions.forecast.series.cycles import Cycle
from relpipe._questions.forecast.series.panel import TINY, ratio

_COARSE_BINS = 4  # in which a smooth season shows, where the changes between its own bins are mostly noise
_VARIANCE = 1.5  # of a correlation between the changes of noise, relative to that between independent values
_STANDARD_ERRORS = 1.3
_MOST_CORRELATION = 0.999


def changes_repeat(cycle: Cycle, values: Floats, exposures: Floats) -> bool:
    """Return whether the changes of some (windows, series) values correlate with those of a cycle before."""
    bins = cycle.bin_of_window[: len(values)]
    coarse = [bins * _COARSE_BINS // cycle.bins] if cycle.bins >= 2 * _COARSE_BINS else []
    return any(_repeat(each, values, exposures) for each in [bins, *coarse])


def _repeat(bins: Ints, values: Floats, exposures: Floats) -> bool:
    is_new_visit = np.r_[True, bins[1:] != bins[:-1]]
    summing = sparse.csr_array((np.ones(len(bins)), (np.cumsum(is_new_visit) - 1, np.arange(len(bins)))))
    exposed = summing @ exposures
    levels = ratio(summing @ values, exposed)
    has_change = (exposed[1:] > TINY) & (exposed[:-1] > TINY) & ~np.isclose(levels[1:], levels[:-1])
    changes = np.diff(levels, axis=0) * has_change
    count = has_change.sum(axis=0).astype(float)
    changes = (changes - ratio(changes.sum(axis=0), count)) * has_change
    changes = ratio(changes, np.sqrt(ratio(np.square(changes).sum(axis=0), count)))

    bin_of_change = bins[is_new_visit][1:]
    by_bin = np.argsort(bin_of_change, kind="stable")
    is_same_bin = np.diff(bin_of_change[by_bin]) == 0
    earlier, later = changes[by_bin[:-1][is_same_bin]], changes[by_bin[1:][is_same_bin]]
    is_pair = (earlier != 0) & (later != 0)
    sizes = np.sqrt(np.square(earlier[is_pair]).sum() * np.square(later[is_pair]).sum())
    correlation = np.clip((earlier * later).sum() / (sizes + TINY), 0, _MOST_CORRELATION)
    return bool(np.arctanh(correlation) * np.sqrt(max(is_pair.sum() - 3, 0) / _VARIANCE) >= _STANDARD_ERRORS)
