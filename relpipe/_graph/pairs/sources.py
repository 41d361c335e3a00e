"""The sources of candidates. Each scores items for a row by a product of two sparse matrices."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.evidence.pairs import Side, TimedPairs
from relpipe._graph.pairs import linear
from relpipe._graph.pairs.products import (
    Matrix,
    Products,
    identity,
    largest_of_dense,
    largest_of_product,
    largest_of_rows,
    scaled,
    sums,
    transposed,
    unit_rows,
)
from relpipe._graph.pairs.snapshot import Snapshot

# What a source goes by. A reason names one of these.
Basis = Literal["own", "other", "popular", "together", "linked rows", "linked items", "like items", "like rows"]

POPULAR = "popularity"
FAVORITES = "own past"
TOGETHER = "co-occurrence"
LIKE_ITEMS = "like its items"
ALIKE = "likeness"
BY_TOKEN = "common for its content"

_TIERS = 4  # by which one list of popular items is longer than the one before
_HEAD_PER_CANDIDATE = 25  # items that the linear models score
_MOST_TOKENS = 1500  # that the linear model of content reads
_FEWEST_TOKENS = 20  # for that model to add anything to their shares
_PRIOR_ROWS = 5  # by which the share of an item among a token's rows is shrunk


class CandidateSource(NamedTuple):
    """`left(rows) @ right` scores the items for some rows."""

    name: str
    basis: Basis
    left: Callable[[Ints], Matrix]
    right: Matrix
    share: float  # of the breadth, that it may propose


class Sources:
    """The sources of one snapshot. `breadth` is about how many candidates a row gets, and bounds all work for it."""

    def __init__(self, snapshot: Snapshot, breadth: int, is_offered: Mask) -> None:
        self._snapshot, self._evidence, self._breadth, self._is_offered = (
            snapshot,
            snapshot.evidence,
            breadth,
            is_offered,
        )
        self._identity = identity(self._evidence.items.count)
        self.recent = largest_of_rows(snapshot.weights, 2 * breadth)  # a row that has everything costs no more
        self._had = sparse.csr_array(
            (np.ones_like(self.recent.data), self.recent.indices, self.recent.indptr), self.recent.shape
        )
        # The largest linear model takes one core, so it is fitted beside the others.
        groups = parallel.each(lambda make: list(make()), [self._of_ease, self._all_others])
        self.all = [*groups[1], *groups[0]]

    def _all_others(self) -> Iterator[CandidateSource]:
        evidence = self._evidence
        yield self._popular()
        if not evidence.only_new:
            favorites = self._snapshot.matrix(self._snapshot.of_pairs["slowly decayed count"] + np.float32(1e-6))
            yield CandidateSource(FAVORITES, "own", favorites.__getitem__, self._identity, 0.7)
        yield from self._of_other_pairs()
        yield from self._of_walks()
        for links in evidence.rows.links:
            yield from self._of_linked_rows(links)
        for links in evidence.items.links:
            matrix = largest_of_rows(self._snapshot.links(evidence.items, links), self._breadth)
            onward = scaled(matrix, sums(matrix) ** -0.5)
            yield CandidateSource(f"its items' {links.name}", "linked items", self.recent.__getitem__, onward, 0.2)
        if evidence.are_rows:
            yield from self._of_common_neighbors()
        if evidence.items.vocabulary:
            yield from self._of_items_content()
        if evidence.rows.vocabulary and not evidence.are_rows:
            yield from self._of_rows_content()

    def _popular(self) -> CandidateSource:
        """A row that has many of the most popular items already takes a longer list of them."""
        popularity = self._snapshot.popularity
        order = np.argsort(-popularity, kind="stable")
        order = order[self._is_offered[order]]
        values = (popularity[order] + 1e-3) / max(popularity.max(), 1)
        lengths = [min(self._breadth, len(order))]
        while lengths[-1] < len(order):
            lengths.append(min(_TIERS * lengths[-1], len(order)))
        cells = (np.concatenate([it[:length] for length in lengths]) for it in (values, order))
        lists = sparse.csr_array((*cells, np.cumsum([0, *lengths])), (len(lengths), len(popularity)))
        needed = self._breadth // 2 + 1 + self._snapshot.row_sizes * self._evidence.only_new
        tiers = np.searchsorted(lengths[:-1], needed)
        return CandidateSource(POPULAR, "popular", lambda rows: identity(len(lengths))[tiers[rows]], lists, 0.35)

    def _of_other_pairs(self) -> Iterator[CandidateSource]:
        cutoff = self._snapshot.cutoff
        for pairs in self._evidence.others:
            is_known = pairs.moments < cutoff
            ages = (cutoff - pairs.moments[is_known]) / self._evidence.window if self._evidence.has_time else 0
            weights = np.where(np.isfinite(ages), 1 / (1 + ages), 1) * np.ones(np.count_nonzero(is_known))
            matrix = sparse.csr_array((weights, (pairs.first[is_known], pairs.second[is_known])), self._evidence.shape)
            yield CandidateSource(pairs.name, "other", matrix.__getitem__, self._identity, 0.3)

    def _of_walks(self) -> Iterator[CandidateSource]:
        """Yield the walks of three links: to an item of the row, to a row that has it too, and to an item of that."""
        had, breadth = self._had, self._breadth
        row_sizes, item_sizes = sums(had), sums(had, axis=0)
        of_items = largest_of_rows(transposed(scaled(self.recent, row_sizes**-0.5)), 50 * breadth)
        onward = scaled(had, row_sizes**-0.5, item_sizes**-0.5)
        together = largest_of_product(scaled(of_items, item_sizes**-0.5), onward, breadth, self._identity)
        yield CandidateSource(TOGETHER, "together", self.recent.__getitem__, together, 0.3)
        sharper = scaled(together, sums(together) ** -1)
        latest = self.recent.power(4) if self._evidence.has_time else self.recent
        yield CandidateSource("walks of three links", "together", latest.__getitem__, sharper, 0.2)

        unit = unit_rows(scaled(self.recent, columns=item_sizes**-0.25))
        owners = Products([largest_of_rows(transposed(unit), 2 * breadth)], [max(breadth // 3, 10)])
        count = had.shape[0]
        itself = identity(count)

        def similar_rows(rows: Ints) -> Matrix:
            chosen = owners.largest([unit[rows]], itself[rows])
            found = sparse.csr_array((chosen.values[:, 0] ** 2, chosen.columns, chosen.starts), (len(rows), count))
            return scaled(found, sums(found) ** -1)

        yield CandidateSource("items of similar rows", "together", similar_rows, self.recent, 0.3)

    @cached_property
    def _head(self) -> Ints:
        """The commonest items."""
        sizes = sums(self._snapshot.weights, axis=0) * (self._snapshot.item_sizes > 0)
        head = np.argsort(-sizes, kind="stable")[: _HEAD_PER_CANDIDATE * self._breadth]
        return np.sort(head[sizes[head] > 0])

    def _of_scores(self, name: str, basis: Basis, scores: Callable[[Ints], Floats], share: float) -> CandidateSource:
        """Return the source of a linear model, which scores the `_head`."""
        head, width, most = self._head, self._evidence.items.count, 2 * self._breadth
        had = self._snapshot.pairs[:, head] if self._evidence.only_new else None

        def left(rows: Ints) -> Matrix:
            found = scores(rows)
            if had is not None:
                found[had[rows].nonzero()] = -1
            return largest_of_dense(found, head, width, most)  # it must not hold `self`, or that is freed late

        return CandidateSource(name, basis, left, self._identity, share)

    def _of_ease(self) -> Iterator[CandidateSource]:
        if len(self._head) > 1:
            pairs = self.recent[:, self._head]
            weights = linear.ease(pairs)
            yield self._of_scores("item-to-item model", "together", lambda rows: pairs[rows] @ weights, 0.5)

    def _of_ridge(self, name: str, basis: Basis, inputs: Matrix | Floats, penalty: float) -> CandidateSource:
        weights, intercept = linear.ridge(inputs, self._had[:, self._head], penalty)
        return self._of_scores(name, basis, lambda rows: inputs[rows] @ weights + intercept, 0.3)

    def _of_linked_rows(self, links: TimedPairs) -> Iterator[CandidateSource]:
        snapshot, had = self._snapshot, self._had
        whole = snapshot.links(self._evidence.rows, links)
        degrees = sums(whole)
        near = largest_of_rows(scaled(whole, columns=degrees**-0.5), 5 * self._breadth)
        ones = sparse.csr_array((np.ones_like(near.data), near.indices, near.indptr), near.shape)
        has_items = (snapshot.row_sizes > 0).astype(np.float32)
        votes, careful = (scaled(it, sums(scaled(it, columns=has_items)) ** -1) for it in (ones, near))
        yield CandidateSource(neighbors_name(links.name), "linked rows", votes.__getitem__, had, 0.3)
        yield CandidateSource(f"weighted share of {links.name}", "linked rows", careful.__getitem__, had, 0.1)
        second = largest_of_product(careful, had, self._breadth)
        onward = scaled(near, sums(near) ** -1)
        yield CandidateSource(f"{links.name} of {links.name}", "linked rows", onward.__getitem__, second, 0.1)
        if len(self._head) and whole.nnz:
            embedding = snapshot.remembered(links, "embedding", lambda: linear.spectral_embedding(whole))
            yield self._of_ridge(f"embedding of {links.name}", "linked rows", embedding, 5)

    def _of_common_neighbors(self) -> Iterator[CandidateSource]:
        had = self._had
        yield CandidateSource("common neighbors", "linked rows", had.__getitem__, had, 0)
        allocated = scaled(had, columns=sums(had) ** -1)
        yield CandidateSource(
            neighbors_name(self._evidence.events.name), "linked rows", allocated.__getitem__, had, 0.5
        )
        if not self._evidence.is_mutual:
            yield CandidateSource("the other way round", "other", transposed(had).__getitem__, self._identity, 0.3)

    def _postings(self, content: Matrix) -> Matrix:
        """Return the rows or items of each token. A token that very many have tells little, and gets only some."""
        return largest_of_rows(transposed(content), 5 * self._breadth)

    def _of_items_content(self) -> Iterator[CandidateSource]:
        items = self._evidence.items
        content = self._snapshot.content(items)

        def most_alike() -> Matrix:
            return largest_of_product(content, self._postings(content), self._breadth // 2, self._identity).power(2)

        alike = self._snapshot.remembered(items.tokens, ("alike", self._breadth), most_alike)
        yield CandidateSource(LIKE_ITEMS, "like items", self.recent.__getitem__, alike, 0.2)
        if self._evidence.are_rows:
            yield CandidateSource(ALIKE, "like rows", alike.__getitem__, self._identity, 0.2)
            yield CandidateSource("neighbors of rows like it", "like rows", alike.__getitem__, self._had, 0.2)
            postings = self._postings(self.smoothed_content)
            strongest = largest_of_rows(self.smoothed_content, self._breadth // 3)
            yield CandidateSource("likeness over the links", "like rows", strongest.__getitem__, postings, 0.3)

    @cached_property
    def smoothed_content(self) -> Matrix:
        """The content of rows that link to each other, averaged with that of their neighbors, twice over."""
        walk = self._had + self._identity
        walk = scaled(walk, sums(walk) ** -0.5, sums(walk) ** -0.5)
        content = self._snapshot.content(self._evidence.rows)
        for _ in range(2):
            content = largest_of_product(walk, content, 2 * self._breadth)
        return unit_rows(content)

    def _of_rows_content(self) -> Iterator[CandidateSource]:
        rows: Side = self._evidence.rows
        content = self._snapshot.content(rows)
        has_items = (self._snapshot.row_sizes > 0).astype(np.float32)
        owners = transposed(scaled(self._snapshot.known(rows.tokens, content.shape), has_items))
        shares = largest_of_product(scaled(owners, (sums(owners) + _PRIOR_ROWS) ** -1), self.recent, 2 * self._breadth)
        weights = content.power(2)
        yield CandidateSource(BY_TOKEN, "like rows", weights.__getitem__, shares, 0.2)
        if len(rows.vocabulary) >= _FEWEST_TOKENS and len(self._head):
            commonest = np.sort(np.argsort(-sums(owners), kind="stable")[:_MOST_TOKENS])
            yield self._of_ridge("model of its content", "like rows", content[:, commonest], 2)


def neighbors_name(links: str) -> str:
    """Return the name of the source that is the vote of the rows along some links."""
    return f"vote of {links}"
