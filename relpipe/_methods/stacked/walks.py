"""Average columns of values over a relation: one hop away ("near"), two ("far"), or by diffusion ("around")."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import NOTHING, Floats, Ints, Links, Relation

Reach = Literal["own", "near", "far", "around"]

_ONWARD = np.float32(0.85)  # the chance that a diffusion takes another step
_REACHED = 5000  # rows around a typical row, after which further steps blur more than they add
_MOST_STEPS = 8
_BLOCK_LINKS = 500_000


class Walk:
    """Averages values over one relation. It works in single precision, which halves the memory that a hop reads."""

    def __init__(self, relation: Relation) -> None:
        self._relation = replace(relation)  # a copy that does not remember this walk, so that neither outlives its use
        matrix = relation.matrix
        self.unit = np.float32(matrix.data.mean() if matrix.nnz else 1)  # a typical link's weight
        if isinstance(relation, Links):
            data = matrix.data.astype(np.float32)
            self._matrix = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
            weight = np.asarray(matrix.sum(axis=1))[:, None]
            fan_out = matrix.nnz / max(np.count_nonzero(weight), 1)
        else:
            self.unit *= self.unit
            weight = relation.totals(np.ones((matrix.shape[0], 1)))
            fan_out = weight.sum() / self.unit / max(np.count_nonzero(weight), 1)
        self.degree = (weight / self.unit).astype(np.float32)
        self.inverse = ((weight > NOTHING) / np.maximum(weight, NOTHING)).astype(np.float32)
        self.with_own = (1 / (weight + self.unit)).astype(np.float32)
        self.steps = int(np.clip(math.ceil(math.log(_REACHED) / math.log(max(fan_out, 2))), 2, _MOST_STEPS))

    @classmethod
    def of(cls, relation: Relation) -> "Walk":
        """Return the relation's walk, cached on it."""
        return relation.cached("walk", lambda: cls(relation))

    def sums(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Return the weighted sum of the neighbors' values, for all rows or for the given ones."""
        if not isinstance(self._relation, Links):
            return _take(self._relation.sums(values), rows).astype(np.float32)
        if rows is not None:
            return np.asarray(self._matrix[rows] @ values)
        sums, values = np.empty_like(values, order="C"), np.ascontiguousarray(values)

        def fill(block: tuple[slice, sparse.csr_array]) -> None:
            sums[block[0]] = block[1] @ values

        parallel.each(fill, self._blocks)
        return sums

    def averaged(self, reach: Reach, values: Floats, rows: Ints | None = None) -> Floats:
        """Return the mean of the values at the given reach, for all rows or for the given ones."""
        if reach == "around":
            return _take(self._diffused(values, self.sums), rows)
        if reach == "far":
            values = self.averaged("near", values)
        sums = self.sums(values, rows)
        sums *= _take(self.inverse, rows)
        return sums

    def transposed(self, reach: Reach, values: Floats) -> Floats:
        """Apply the transpose of the linear map `averaged`."""
        if reach == "around":
            return self._diffused(values, self._reversed)
        once = self._reversed(self.inverse * values)
        return self.transposed("near", once) if reach == "far" else once

    def smoothed(self, beliefs: Floats, fixed: np.ndarray) -> Floats:
        """Move beliefs toward those of the surrounding rows, except in the `fixed` cells."""
        onward = np.where(fixed, np.float32(0), _ONWARD)
        staying, onward, smoothed = (1 - onward) * beliefs, onward * self.with_own, beliefs
        for _ in range(self.steps):
            smoothed = onward * (self.sums(smoothed) + self.unit * smoothed) + staying
        return smoothed

    def _diffused(self, values: Floats, sums: Callable[[Floats], Floats]) -> Floats:
        """Apply personalized PageRank, normalized on both sides, with each row also its own neighbor."""
        root, staying, diffused = np.sqrt(self.with_own), (1 - _ONWARD) * values, values
        for _ in range(self.steps):
            leaving = root * diffused
            diffused = sums(leaving)
            leaving *= self.unit
            diffused += leaving
            diffused *= _ONWARD * root
            diffused += staying
        return diffused

    def _reversed(self, values: Floats) -> Floats:
        if isinstance(self._relation, Links):
            return np.asarray(self._matrix.T @ values)
        return self._later(values).astype(np.float32)

    @cached_property
    def _later(self) -> Callable[[Floats], Floats]:
        """The transpose of `sums` for shared entities, which with times sums over later members."""
        assert not isinstance(self._relation, Links)
        times = self._relation.times
        return replace(self._relation, times=None if times is None else -times).sums

    @cached_property
    def _blocks(self) -> list[tuple[slice, sparse.csr_array]]:
        """Blocks of consecutive rows, which share the matrix's arrays instead of copying them."""
        matrix, blocks = self._matrix, []
        count, width = matrix.shape
        for rows in parallel.blocks(count, count // (matrix.nnz // _BLOCK_LINKS + 1) + 1):
            first, last = matrix.indptr[rows.start], matrix.indptr[rows.stop]
            block = sparse.csr_array((rows.stop - rows.start, width), dtype=np.float32)
            block.data, block.indices = matrix.data[first:last], matrix.indices[first:last]
            block.indptr = matrix.indptr[rows.start : rows.stop + 1] - first
            blocks.append((rows, block))
        return blocks


def _take(values: Floats, rows: Ints | None) -> Floats:
    return values if rows is None else values[rows]
