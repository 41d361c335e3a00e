"""The pairs that a ranker learns from: every true candidate of some rows, and a sample of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._graph.pairs.candidates import CandidatePairs
from relpipe._graph.pairs.products import Matrix

_FEWEST_OTHERS = 50  # of a row
_OTHERS_PER_TRUE = 2


class PairExamples(NamedTuple):
    """Some candidates, row after row. A row without a true one teaches no order, and is left out."""

    inputs: Floats
    is_true: Mask
    sizes: Ints  # of each row

    @classmethod
    def of(cls, candidates: CandidatePairs, truth: Matrix, names: Sequence[str], seed: Sequence[int]) -> "PairExamples":
        is_true = candidates.values_in(truth) > 0
        rows, sizes = candidates.chosen.rows, np.diff(candidates.chosen.starts)
        found = np.bincount(rows, is_true, len(sizes))
        rates = (found > 0) * (_FEWEST_OTHERS + _OTHERS_PER_TRUE * found) / np.maximum(sizes - found, 1)
        kept = is_true | (
            np.random.default_rng([*seed, *candidates.block[:1].tolist()]).random(len(rows)) < rates[rows]
        )
        return cls(
            candidates.matrix(names, kept), is_true[kept], np.bincount(rows[kept], minlength=len(sizes))[found > 0]
        )

    @classmethod
    def joined(cls, parts: Sequence["PairExamples"]) -> "PairExamples":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
