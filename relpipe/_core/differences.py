"""Whether the rows to predict differ from known rows by more than chance."""

import numpy as np
import numpy.typing as npt
from scipy import special

from relpipe._core.evidence import Features, Floats, Ints, Mask

LEAST_DIFFERENCE = 0.05  # of the rows to predict. A difference that concerns fewer hardly moves a score
CLEARLY_RARER = 0.9  # the most that a share of the rows to predict can be of the known rows' share, to count as lower
TINY = 1e-12  # stands in for a zero that would be divided by

_FALSE_ALARMS = 0.002  # the chance of one, for each kind of difference that is looked for
_MOST_COMPARED = 20_000  # rows on each side, which show a share to within a hundredth
_FEWEST_COMPARED = 1000  # rows on each side, however wide they are


def shares_differ(
    first: npt.ArrayLike, first_rows: float, second: npt.ArrayLike, second_rows: float, tests: int = 1
) -> Mask:
    """Return whether two samples have different shares, by the G-test with Bonferroni's correction for `tests`."""
    first = np.clip(first, 0, 1)
    second = np.clip(second, 0, 1)
    pooled = np.clip((first * first_rows + second * second_rows) / (first_rows + second_rows), TINY, 1 - TINY)

    def divergence(share: Floats) -> Floats:
        return np.asarray(special.rel_entr(share, pooled) + special.rel_entr(1 - share, 1 - pooled))

    return is_significant(2 * (first_rows * divergence(first) + second_rows * divergence(second)), tests)


def is_significant(chi_square: npt.ArrayLike, tests: int = 1, freedom: int = 1) -> Mask:
    """Return whether a statistic is too large to be chance, as one of so many tests."""
    return np.asarray(np.asarray(chi_square) > special.chdtri(freedom, _FALSE_ALARMS / max(tests, 1)))


def sampled(rows: Ints, most: int = _MOST_COMPARED) -> Ints:
    """Return at most so many of some rows, in order, and always the same ones."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def rows_within(cells: int, features: Features) -> int:
    """Return how many rows to compare on each side, so that their dense numbers take about so many cells at most."""
    return int(np.clip(cells // (len(features.number_names) + 1), _FEWEST_COMPARED, _MOST_COMPARED))
