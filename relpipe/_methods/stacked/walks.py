"""Average columns of values over a relation: one hop away ("near"), two ("far"), or by diffusion ("around")."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import NOTHING, Evidence, Floats, Ints, Links, Relation
from relpipe._core.evidence.population import Population, Spread, population_of
from relpipe._graph.deferred import kept, rowwise

Reach = Literal["own", "near", "far", "around"]

# Saved models depend on these four.
_ONWARD = np.float32(0.85)  # the chance that a diffusion takes another step, as is usual in PageRank
_ENOUGH_REACHED = 5000  # rows around a typical row, after which further steps blur more than they add
_FEWEST_STEPS = 2  # of a diffusion, since one step is the reach "near"
_MOST_STEPS = 8  # which bounds the time where rows have few neighbors

_BLOCK_LINKS = 500_000  # that one thread follows at once


def walk_along(evidence: Evidence, relation: int) -> Walk:
    """Return the walk of one of an evidence's relations, cached on that relation."""

    def make() -> Walk:
        population = population_of(evidence)
        links = population.links_in_memory(relation)
        if links is None:
            return EngineWalk(population, relation)
        return MatrixWalk(links, population.spread(relation))

    return evidence.relations[relation].cached("walk", make)


class Walk(ABC):
    """Averages values over one relation. It works in single precision, which halves the memory that a hop reads."""

    def __init__(self, spread: Spread) -> None:
        weight = spread.degree  # of each row's links together
        self.unit = np.float32(spread.unit)  # a typical link's weight
        self.degree = (weight / self.unit).astype(np.float32)  # in typical links
        # A row's sums times `inverse` are its neighbors' mean, or zero if it has none.
        self.inverse = ((weight > NOTHING) / np.maximum(weight, NOTHING)).astype(np.float32)
        # The same, with the row itself counted as one more neighbor.
        self.inverse_with_own = (1 / (weight + self.unit)).astype(np.float32)
        steps_to_reach_enough = math.ceil(math.log(_ENOUGH_REACHED) / math.log(max(spread.fan_out, 2)))
        self.steps = int(np.clip(steps_to_reach_enough, _FEWEST_STEPS, _MOST_STEPS))

    @abstractmethod
    def sums(self, values: Floats) -> Floats:
        """Return the weighted sum of the neighbors' values."""

    def averaged(self, reach: Reach, values: Floats) -> Floats:
        """Return the mean of the values at the given reach."""
        if reach == "around":
            return self._diffused(values, self.sums)
        if reach == "far":
            values = self.averaged("near", values)
        means = self.sums(values)
        means *= self.inverse
        return means

    def smoothed(self, beliefs: Floats, is_fixed: np.ndarray) -> Floats:
        """Move beliefs toward those of the surrounding rows, except in the cells that are fixed."""
        onward: Floats = rowwise(np.where, is_fixed, np.float32(0), _ONWARD)
        staying = kept((1 - onward) * beliefs)
        onward_per_link = onward * self.inverse_with_own
        smoothed = beliefs
        for _ in range(self.steps):
            smoothed = onward_per_link * (self.sums(smoothed) + self.unit * smoothed) + staying
        return smoothed

    def _diffused(self, values: Floats, sums: Callable[[Floats], Floats]) -> Floats:
        """Apply personalized PageRank, normalized on both sides, with each row also its own neighbor."""
        normalizer = np.sqrt(self.inverse_with_own)
        staying = kept((1 - _ONWARD) * values)
        diffused = values
        for _ in range(self.steps):  # in place, since these arrays can be very large
            leaving = normalizer * diffused
            diffused = sums(leaving)
            leaving *= self.unit
            diffused += leaving
            diffused *= _ONWARD * normalizer
            diffused += staying
        return diffused


class EngineWalk(Walk):
    """A walk over links that stay in an engine, where each hop is a join and a GROUP BY."""

    def __init__(self, population: Population, relation: int) -> None:
        super().__init__(population.spread(relation))
        self._population = population
        self.relation = relation

    def sums(self, values: Floats) -> Floats:
        return self._population.sums(self.relation, values)


class MatrixWalk(Walk):
    """A walk over a relation in memory."""

    def __init__(self, relation: Relation, spread: Spread) -> None:
        super().__init__(spread)
        self._relation = replace(relation)  # a copy that does not remember this walk, so that neither outlives its use
        if isinstance(relation, Links):
            links = relation.matrix
            self._matrix = sparse.csr_array((links.data.astype(np.float32), links.indices, links.indptr), links.shape)

    def sums(self, values: Floats) -> Floats:
        if not isinstance(self._relation, Links):
            return self._relation.sums(values).astype(np.float32)
        values = np.ascontiguousarray(values)
        sums = np.empty_like(values)

        def fill(block: tuple[slice, sparse.csr_array]) -> None:
            rows, links = block
            sums[rows] = links @ values

        parallel.each(fill, self._blocks)
        return sums

    def averaged_for(self, rows: Ints, reach: Reach, values: Floats) -> Floats:
        """Return some rows of `averaged`, sparing the last hop of the others."""
        if reach == "around" or not isinstance(self._relation, Links):
            return self.averaged(reach, values)[rows]
        if reach == "far":
            values = self.averaged("near", values)
        return np.asarray(self._matrix[rows] @ values * self.inverse[rows])

    def transposed(self, reach: Reach, values: Floats) -> Floats:
        """Apply the transpose of the linear map `averaged`."""
        if reach == "around":
            return self._diffused(values, self._transposed_sums)
        if reach == "far":
            values = self.transposed("near", values)
        return self._transposed_sums(self.inverse * values)

    def _transposed_sums(self, values: Floats) -> Floats:
        if isinstance(self._relation, Links):
            return np.asarray(self._matrix.T @ values)
        return self._backward_in_time.sums(values).astype(np.float32)

    @cached_property
    def _backward_in_time(self) -> Relation:
        """The shared entities with any times reversed, so that a row sees the later members."""
        assert not isinstance(self._relation, Links)
        times = self._relation.times
        return replace(self._relation, times=None if times is None else -times)

    @cached_property
    def _blocks(self) -> list[tuple[slice, sparse.csr_array]]:
        """Runs of consecutive rows, each with its part of the matrix."""
        row_count = self._matrix.shape[0]
        block_count = self._matrix.nnz // _BLOCK_LINKS + 1
        runs = parallel.blocks(row_count, row_count // block_count + 1)
        return [(rows, _rows_without_copy(self._matrix, rows)) for rows in runs]


def _rows_without_copy(matrix: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """Return consecutive rows of a matrix, sharing its arrays. Slicing would copy them."""
    first = matrix.indptr[rows.start]
    last = matrix.indptr[rows.stop]
    block = sparse.csr_array((rows.stop - rows.start, matrix.shape[1]), dtype=matrix.dtype)
    block.data = matrix.data[first:last]
    block.indices = matrix.indices[first:last]
    block.indptr = matrix.indptr[rows.start : rows.stop + 1] - first
    return block
