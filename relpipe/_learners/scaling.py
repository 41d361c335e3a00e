"""One matrix for learners that need comparable scales and no gaps."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relpipe._evidence import Features, Floats, Ints

_DENSE_SHARE = 0.3


@dataclass(frozen=True)
class Scaling:
    """Each attribute gets about the same total weight, whether it is one number or a thousand words.

    One penalty then suits every table, so that nothing needs tuning.
    """

    numbers: Ints  # the columns that vary among the training rows
    center: Floats
    spread: Floats
    offset: Floats
    number_scale: Floats
    marks: Ints
    mark_scale: Floats

    @classmethod
    def fit(cls, features: Features) -> "Scaling":
        filled = np.where(np.isnan(features.numbers), 0.0, features.numbers)
        seen = ~np.isnan(features.numbers)
        varies = np.where(seen, filled, np.inf).min(axis=0) < np.where(seen, filled, -np.inf).max(axis=0)
        numbers = np.flatnonzero(varies)
        values = features.numbers[:, numbers]
        low, center, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0) if len(numbers) else np.zeros((3, 0))
        spread = np.where(high > low, high - low, np.nanmax(np.abs(values - center), axis=0, initial=0))
        squeezed = _squeezed(values, center, spread)
        paths = _groups([(each.path, each.aggregate == "value" and each.attribute) for each in features.number_names])[
            numbers
        ]
        number_scale = 1 / (squeezed.std(axis=0) * np.sqrt(np.bincount(paths)[paths]))

        # A mark on a single row can only memorize that row.
        support = np.bincount(features.marks.indices, minlength=features.marks.shape[1])
        marks = np.flatnonzero(support > (len(features) > 50))
        energy = _damped(features.marks[:, marks]).power(2).sum(axis=0) / len(features)
        attributes = _groups([each.attribute for each in features.mark_names])[marks]
        mark_scale = 1 / np.sqrt(np.maximum(np.bincount(attributes, energy), 1)[attributes])
        return cls(numbers, center, spread, squeezed.mean(axis=0), number_scale, marks, mark_scale)

    def apply(self, features: Features, extra: Floats | None = None) -> sparse.csr_array | Floats:
        """Numbers, marks, and then the `extra` columns as they are."""
        numbers = (
            _squeezed(features.numbers[:, self.numbers], self.center, self.spread) - self.offset
        ) * self.number_scale
        marks = _damped(features.marks[:, self.marks])
        marks.data *= self.mark_scale[marks.indices]
        extra = np.zeros((len(features), 0)) if extra is None else extra
        width = numbers.shape[1] + marks.shape[1] + extra.shape[1]
        if numbers.size + marks.nnz + extra.size >= _DENSE_SHARE * len(features) * width:
            return np.hstack([numbers, marks.toarray(), extra])
        return sparse.hstack([sparse.csr_array(numbers), marks, sparse.csr_array(extra)], format="csr")


def _squeezed(values: Floats, center: Floats, spread: Floats) -> Floats:
    """Nearly linear in the bulk and logarithmic in the tails, so that one outlier cannot flatten the rest."""
    return np.nan_to_num(np.arcsinh((values - center) / spread), nan=0.0, posinf=700.0, neginf=-700.0)


def _damped(marks: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.log2(1 + marks.data), marks.indices, marks.indptr), shape=marks.shape)


def _groups(keys: list[object]) -> Ints:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
