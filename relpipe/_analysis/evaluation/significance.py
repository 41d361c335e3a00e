"""Whether two methods' accuracies on the same splits differ by more than chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from relpipe._core.evidence import Floats


class Estimate(NamedTuple):
    """A mean with its uncertainty. There is no interval or p-value where the values leave no variance to judge by."""

    mean: float
    standard_error: float | None = None
    low: float | None = None  # of the 95% interval
    high: float | None = None
    p_value: float | None = None  # two-tailed, against a mean of zero


def t_test(values: Floats, test_to_train: float = 0.0) -> Estimate:
    """Test a mean against zero. With a ratio, the variance is Nadeau and Bengio's for overlapping training rows."""
    mean = float(values.mean())
    if np.ptp(values) < 1e-12:
        return (
            Estimate(0.0, 0.0, 0.0, 0.0, 1.0)
            if abs(mean) < 1e-12 and len(values) > 1
            else Estimate(mean, 0.0 if len(values) > 1 else None)
        )
    widened = DescrStatsW(mean + (values - mean) * np.sqrt(1 + len(values) * test_to_train))
    return Estimate(mean, *map(float, (widened.std_mean, *widened.tconfint_mean(), widened.ttest_mean()[1])))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's correction for making all of these comparisons."""
    if not p_values:
        return []
    corrected = multipletests([1.0 if each is None else each for each in p_values], method="holm")[1]
    return [None if each is None else float(new) for each, new in zip(p_values, corrected, strict=True)]
