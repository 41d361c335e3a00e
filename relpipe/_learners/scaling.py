"""Scale features into one matrix, for learners that need comparable scales and no missing values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.base import column_support

_DENSE_SHARE = 0.3
PATH_VARIANCE = 8.0
_ALWAYS_KEPT = 25  # related attributes, however little they seem to say
_LEAST_Z = 4.0


@dataclass(frozen=True)
class Scaling:
    """Scales each attribute to about the same total variance, whether it is one number or a thousand words.

    One penalty then suits every table, so that nothing needs tuning. A large schema gives hundreds of related
    attributes, mostly noise; beyond the most promising few, only those that clearly vary with the class are used.
    """

    numbers: Ints  # the columns in use
    center: Floats
    spread: Floats
    offset: Floats
    indicators: Ints
    scale: Floats  # of the numbers, then of the indicators

    @classmethod
    def fit(cls, features: Features, labels: Ints) -> "Scaling":
        """Choose the columns to use and learn their scales."""
        numbers, center, spread = robust_range(features.numbers)
        scaled = arcsinh_scale(features.numbers[:, numbers], center, spread)
        # An indicator set in a single row can only memorize that row, but a small table has nothing else.
        indicators = np.flatnonzero(column_support(features.indicators) > (len(features) > 50))
        logged = log_counts(features.indicators[:, indicators])

        names = [*(features.number_names[at] for at in numbers), *(features.indicator_names[at] for at in indicators)]
        attribute = group_numbers([feature.attribute for feature in names])
        path = group_numbers([feature.path for feature in names])
        classes = np.eye(labels.max() + 1)[labels]
        sums = np.vstack([scaled.T @ classes, logged.T @ classes])
        means = sums.sum(axis=1) / len(features)
        squares = np.concatenate([np.square(scaled).mean(axis=0), logged.power(2).sum(axis=0) / len(features)])
        variance = np.maximum(squares - means**2, 1e-12)

        own = np.array([feature.own for feature in names], dtype=bool)
        z = _z_scores(sums, means, variance, classes.sum(axis=0), attribute)
        # The number of a day in its cycle is there for trees. A line seldom follows it.
        is_cycle = np.array([it.is_of_calendar and it.aggregate == "value" for it in names], dtype=bool)
        is_clear = (z >= _LEAST_Z)[attribute]
        is_promising = _most_promising(z, attribute[own | is_cycle])[attribute]
        used = is_clear | ((own | is_promising) & ~is_cycle)
        scale = np.where(np.arange(len(names)) < len(numbers), 1 / np.sqrt(variance), 1.0) * used
        # Selected words keep the scale that they had among all, or the penalty would weaken just where they overfit.
        variance = variance / np.array([feature.kept for feature in names])
        for group, most in ((attribute, 1.0), (path, PATH_VARIANCE)):
            scale /= np.sqrt(np.maximum(np.bincount(group, variance * scale**2) / most, 1))[group]
        whole = cls(numbers, center, spread, means[: len(numbers)], indicators, scale)
        return whole._only(used)

    def _only(self, used: np.ndarray) -> "Scaling":
        numbers, indicators = used[: len(self.numbers)], used[len(self.numbers) :]
        kept = {name: getattr(self, name)[numbers] for name in ("numbers", "center", "spread", "offset")}
        return replace(self, **kept, indicators=self.indicators[indicators], scale=self.scale[used])

    def apply(self, features: Features, extra: Floats | None = None) -> sparse.csr_array | Floats:
        """Return the scaled numbers, the scaled indicators and then the `extra` columns unchanged."""
        numbers = arcsinh_scale(features.numbers[:, self.numbers], self.center, self.spread) - self.offset
        numbers *= self.scale[: len(self.numbers)]
        indicators = log_counts(features.indicators[:, self.indicators])
        indicators.data *= self.scale[len(self.numbers) + indicators.indices]
        extra = np.zeros((len(features), 0)) if extra is None else extra
        width = numbers.shape[1] + indicators.shape[1] + extra.shape[1]
        if numbers.size + indicators.nnz + extra.size >= _DENSE_SHARE * len(features) * width:
            return np.hstack([numbers, indicators.toarray(), extra])
        return sparse.hstack([sparse.csr_array(numbers), indicators, sparse.csr_array(extra)], format="csr")


def _z_scores(sums: Floats, means: Floats, variance: Floats, sizes: Floats, attribute: Ints) -> Floats:
    """Return how much each attribute's means differ by class: a chi-square over its columns, as a z-score."""
    present = sizes > 0
    chi_square = (np.square(sums - means[:, None] * sizes)[:, present] / sizes[present]).sum(axis=1) / variance
    freedom = np.bincount(attribute) * max(present.sum() - 1, 1)
    return np.asarray((np.bincount(attribute, chi_square) - freedom) / np.sqrt(2 * freedom))


def _most_promising(z: Floats, passed_over: Ints) -> np.ndarray:
    """Return a mask of the few attributes with the highest z-scores, but for some."""
    z = z.copy()
    z[passed_over] = -np.inf
    return np.asarray(np.argsort(np.argsort(-z, kind="stable")) < _ALWAYS_KEPT)


def robust_range(numbers: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the columns that vary, with the median and the spread of each.

    The spread runs from the 10th to the 90th percentile or, if those are equal, is the largest deviation.
    """
    gaps = np.isnan(numbers)
    varying = np.flatnonzero(np.where(gaps, np.inf, numbers).min(axis=0) < np.where(gaps, -np.inf, numbers).max(axis=0))
    values = numbers[:, varying]
    low, center, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0) if len(varying) else np.zeros((3, 0))
    return varying, center, np.where(high > low, high - low, np.nanmax(np.abs(values - center), axis=0, initial=0))


def arcsinh_scale(values: Floats, center: Floats, spread: Floats) -> Floats:
    """Scale values almost linearly near the center and logarithmically in the tails.

    One outlier then cannot flatten the rest. A missing value becomes zero.
    """
    return np.nan_to_num(np.arcsinh((values - center) / spread), nan=0.0, posinf=700.0, neginf=-700.0)


def log_counts(indicators: sparse.csr_array) -> sparse.csr_array:
    """Return log2(1 + count) for each stored entry."""
    logged = np.log2(1 + indicators.data)
    return sparse.csr_array((logged, indicators.indices, indicators.indptr), indicators.shape)


def group_numbers(keys: Sequence[Hashable]) -> Ints:
    """Number the distinct keys in order of first appearance, and return each key's number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
