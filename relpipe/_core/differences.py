"""Whether the rows to predict differ from known rows by more than chance."""

import numpy as np
import numpy.typing as npt
from scipy import special

from relpipe._core.evidence import Floats, Ints, Mask

_FALSE_ALARMS = 0.002  # for each kind of difference that is looked for
MOST_COMPARED = 20_000  # rows on each side


def shares_differ(
    first: npt.ArrayLike, first_rows: float, second: npt.ArrayLike, second_rows: float, tests: int = 1
) -> Mask:
    """Return whether two samples have different shares, by the G-test with Bonferroni's correction for `tests`."""
    first, second = np.clip(first, 0, 1), np.clip(second, 0, 1)
    pooled = np.clip((first * first_rows + second * second_rows) / (first_rows + second_rows), 1e-12, 1 - 1e-12)

    def divergence(share: Floats) -> Floats:
        return np.asarray(special.rel_entr(share, pooled) + special.rel_entr(1 - share, 1 - pooled))

    return is_significant(2 * (first_rows * divergence(first) + second_rows * divergence(second)), tests)


def is_significant(chi_square: npt.ArrayLike, tests: int = 1, freedom: int = 1) -> Mask:
    """Return whether a statistic is too large to be chance, as one of so many tests."""
    return np.asarray(np.asarray(chi_square) > special.chdtri(freedom, _FALSE_ALARMS / max(tests, 1)))


def sampled(rows: Ints, most: int = MOST_COMPARED) -> Ints:
    """Return at most so many of some rows, in order, and always the same ones."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def share_in_words(share: float) -> str:
    """Return the subject of a sentence about a share of the rows to predict."""
    return "the rows to predict" if share > 0.995 else f"{share:.0%} of the rows to predict"
