"""The candidates of some rows, with the features of each pair, of its row and of its item."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._graph.pairs.products import Cells, Matrix, Products, dots, largest_of_product, unit_rows
from relpipe._graph.pairs.snapshot import Snapshot
from relpipe._graph.pairs.sources import POPULAR, Basis, Sources

_PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class CandidatePairs:
    """The candidates of a block of rows, row after row."""

    block: Ints  # the positions of the rows
    chosen: Cells
    features: dict[str, Floats]

    @cached_property
    def rows(self) -> Ints:
        return self.block[self.chosen.rows]

    @property
    def items(self) -> Ints:
        return self.chosen.columns

    def matrix(self, names: Sequence[str], kept: Ints | Mask | slice = slice(None)) -> Floats:
        """Return some features as columns. One that today's data does not give is unknown."""
        matrix = np.full((len(self.items[kept]), len(names)), np.nan, np.float32, order="F")
        for column, name in enumerate(names):
            if name in self.features:
                matrix[:, column] = self.features[name][kept]
        return matrix

    def values_in(self, matrix: Matrix) -> Floats:
        """Return the cell of each candidate in a matrix of all rows and items."""
        return dots(matrix[self.block], _identity_of(matrix.shape[1]), self.chosen)


def _identity_of(size: int) -> Matrix:
    return sparse.csr_array((np.ones(size, np.float32), np.arange(size), np.arange(size + 1)), (size, size))


class Proposer:
    """Makes the candidates of a snapshot, a block of rows at a time."""

    def __init__(self, snapshot: Snapshot, breadth: int, top: int, is_offered: Mask) -> None:
        self.snapshot, self._breadth = snapshot, breadth
        self.sources = Sources(snapshot, breadth, is_offered)
        every = self.sources.all
        # Popularity alone must be able to fill a list.
        quotas = [max(math.ceil(it.share * breadth), top * (it.name == POPULAR or it.share >= 0.5)) for it in every]
        self._products = Products([source.right for source in every], quotas, is_offered)
        self._of_sides = snapshot.of_rows, snapshot.of_items
        self._of_pairs = snapshot.of_pairs | {f"avg({name})": values for name, values in snapshot.amounts.items()}
        self._content = snapshot.content(snapshot.evidence.items)

    def blocks(self, rows: Ints) -> list[Ints]:
        return [rows[block] for block in parallel.blocks(len(rows), max(_PAIRS_AT_ONCE // (2 * self._breadth), 1))]

    def candidates(self, block: Ints) -> CandidatePairs:
        """Return the candidates of the rows at some positions."""
        chosen = self._products.largest(
            [source.left(block) for source in self.sources.all], self.snapshot.banned(block)
        )
        rows, items = block[chosen.rows], chosen.columns
        of_rows, of_items = self._of_sides
        features = dict(self._of_sources(chosen))
        features |= self._of_content(block, chosen)
        if not self.snapshot.evidence.only_new:
            features |= self._of_history(block, chosen)
        features |= {f"row: {name}": values[rows] for name, values in of_rows.items()}
        features |= {f"item: {name}": values[items] for name, values in of_items.items()}
        for name in self.snapshot.amounts:
            features[f"item less row: avg({name})"] = features[f"item: avg({name})"] - features[f"row: avg({name})"]
        return CandidatePairs(block, chosen, features)

    def basis_of(self, feature: str) -> Basis | None:
        """Return what a feature of the pair goes by, or None for one of the row or the item alone."""
        if feature.startswith("pair: "):
            return "own"
        if feature.startswith("content: "):
            return "like items" if feature.endswith("its items") else "like rows"
        name = feature.removesuffix(", against the best")
        return next((source.basis for source in self.sources.all if source.name == name), None)

    def _of_sources(self, chosen: Cells) -> Iterator[tuple[str, Floats]]:
        sizes = np.diff(chosen.starts)
        starts = chosen.starts[:-1][sizes > 0]
        for source, column in zip(self.sources.all, chosen.values.T, strict=True):
            values = np.ascontiguousarray(column)
            if source.name == POPULAR:  # its list ends somewhere, and the item's popularity does not
                popularity = self.snapshot.popularity
                yield POPULAR, popularity[chosen.columns] / max(popularity.max(), 1)
                continue
            yield source.name, values
            if source.share >= 0.3:
                best = np.repeat(np.maximum.reduceat(values, starts), sizes[sizes > 0]) if len(values) else values
                yield f"{source.name}, against the best", values / np.maximum(best, np.float32(1e-12))

    def _of_content(self, block: Ints, chosen: Cells) -> dict[str, Floats]:
        content = self._content
        if not content.shape[1]:
            return {}
        taste = unit_rows(largest_of_product(self.sources.recent[block], content, 2 * self._breadth))
        features = {"content: cosine with its items": dots(taste, content, chosen)}
        if self.snapshot.evidence.are_rows:
            smoothed = self.sources.smoothed_content
            features["content: cosine"] = dots(content[block], content, chosen)
            features["content: cosine over the links"] = dots(smoothed[block], smoothed, chosen)
            features["content: cosine of the row with the item's links"] = dots(content[block], smoothed, chosen)
            features["content: cosine of the row's links with the item"] = dots(smoothed[block], content, chosen)
        return features

    def _of_history(self, block: Ints, chosen: Cells) -> dict[str, Floats]:
        pairs = self.snapshot.pairs
        own = pairs[block]
        sizes = np.diff(own.indptr)
        # Each pair's place among the block's is looked up as if it were its value.
        numbered = sparse.csr_array((np.arange(1, own.nnz + 1, dtype=np.float32), own.indices, own.indptr), own.shape)
        found = dots(numbered, _identity_of(pairs.shape[1]), chosen).astype(np.int64) - 1
        exists = found >= 0
        places = (found + (pairs.indptr[block] - np.cumsum(sizes) + sizes)[chosen.rows])[exists]
        features: dict[str, Floats] = {}
        for name, values in self._of_pairs.items():
            features[name] = np.full(len(found), np.nan, np.float32)
            features[name][exists] = values[places]
        occasions = self._of_sides[0]["occasions"][block[chosen.rows]]
        gap = (features["days since first"] - features["days since last"]) / np.where(
            features["count"] > 1, features["count"] - 1, np.nan
        )
        features["share of occasions"] = features["count"] / np.maximum(occasions, 1)
        features["usual gap"] = gap
        features["gaps since last"] = features["days since last"] / np.maximum(gap, 1e-3)
        return {f"pair: {name}": values for name, values in features.items()}
