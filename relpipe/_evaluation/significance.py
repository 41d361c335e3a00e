"""Whether two methods' accuracies on the same folds differ by more than chance."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests

from relpipe._evidence import Floats


def corrected_t_test(differences: Floats, test_to_train: float) -> float | None:
    """Two-tailed, with Nadeau and Bengio's variance for folds whose training rows overlap.

    None where the folds all differ by the same amount, other than zero: there is then no variance to judge by.
    """
    variance = (1 / len(differences) + test_to_train) * differences.var(ddof=1)
    if variance < 1e-24:
        return 1.0 if abs(differences.mean()) < 1e-12 else None
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), len(differences) - 1))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction for making all of these comparisons."""
    if not p_values:
        return []
    corrected = multipletests([1.0 if each is None else each for each in p_values], method="holm")[1]
    return [None if each is None else float(new) for each, new in zip(p_values, corrected, strict=True)]
