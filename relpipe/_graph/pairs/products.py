"""Products of sparse matrices of which only each row's largest cells are kept, so that no step lists all pairs."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.compiled import compiled, inlined
from relpipe._core.evidence import Floats, Ints, Mask

Matrix: TypeAlias = sparse.csr_array

_CELLS_AT_ONCE = 2_000_000
_UNTOUCHED, _TOUCHED, _CHOSEN, _BANNED = range(4)


class StackedRows(NamedTuple):
    """The rows of several matrices, one after the other."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrices: Sequence[Matrix]) -> "StackedRows":
        lengths = np.concatenate([np.diff(matrix.indptr) for matrix in matrices])
        return cls(
            np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]),
            np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32, casting="same_kind"),
            np.concatenate([matrix.data for matrix in matrices], dtype=np.float32),
        )


class Cells(NamedTuple):
    """Some columns of each row, with their values in each of several products."""

    starts: Ints  # of each row's columns
    columns: Ints
    values: Floats  # (cells, products)

    @property
    def rows(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class Products:
    """Several products with the same columns. Their right sides are fixed, and their left sides come in blocks."""

    def __init__(self, rights: Sequence[Matrix], quotas: Sequence[int], is_allowed: Mask | None = None) -> None:
        distinct = list({id(right): right for right in rights}.values())
        starts = np.cumsum([0, *(right.shape[0] for right in distinct)])
        places = {id(right): start for right, start in zip(distinct, starts, strict=False)}
        self._offsets = np.array([places[id(right)] for right in rights], np.int64)
        self._right = StackedRows.of(distinct)
        self._quotas = np.array(quotas, np.int64)
        is_allowed = np.ones(rights[0].shape[1], bool) if is_allowed is None else is_allowed
        self._states = np.where(is_allowed, _UNTOUCHED, _BANNED).astype(np.int8)

    def largest(self, lefts: Sequence[Matrix], banned: Matrix | None = None) -> Cells:
        """Return for each row the columns that are among the largest positive ones of any product, but for `banned`."""
        banned = sparse.csr_array((lefts[0].shape[0], 1)) if banned is None else banned
        starts, columns, _ = StackedRows.of([banned])
        left, states = StackedRows.of(lefts), self._states.copy()
        return Cells(*_largest(*left, *self._right, self._offsets, self._quotas, starts, columns, states))


def largest_of_product(left: Matrix, right: Matrix, most: int, banned: Matrix | None = None) -> Matrix:
    """Return a product with at most so many positive cells in each row."""
    most = min(most, right.shape[1])
    products = Products([right], [most])

    def of_block(rows: slice) -> Matrix:
        chosen = products.largest([left[rows]], None if banned is None else banned[rows])
        return sparse.csr_array(
            (chosen.values[:, 0], chosen.columns, chosen.starts), (len(chosen.starts) - 1, right.shape[1])
        )

    size = min(_CELLS_AT_ONCE // max(most, 1), max(left.shape[0] // 8, 256))
    return sparse.csr_array(sparse.vstack(parallel.each(of_block, parallel.blocks(left.shape[0], size)), format="csr"))


def largest_of_rows(matrix: Matrix, most: int) -> Matrix:
    """Return a matrix of positive cells with at most so many in each row."""
    if np.diff(matrix.indptr).max(initial=0) <= most:
        return matrix
    return largest_of_product(matrix, identity(matrix.shape[1]), most)


def largest_of_dense(scores: Floats, columns: Ints, width: int, most: int) -> Matrix:
    """Return the largest of some scores of some `columns`, as a sparse matrix that is so wide."""
    count = min(most, scores.shape[1])
    best = np.sort(np.argpartition(scores, -count, axis=1)[:, -count:], axis=1)
    cells = np.take_along_axis(scores, best, axis=1).ravel(), columns[best].ravel(), count * np.arange(len(scores) + 1)
    return sparse.csr_array(cells, (len(scores), width))


def dots(left: Matrix, right: Matrix, chosen: Cells) -> Floats:
    """Return, for each chosen cell, the dot product of its row of `left` with the row of `right` at its column."""
    own, other = (
        StackedRows.of([left]),
        StackedRows(
            right.indptr.astype(np.int64),
            right.indices.astype(np.int32, copy=False),
            right.data.astype(np.float32, copy=False),
        ),
    )
    return _dots(*own, *other, chosen.starts, chosen.columns, left.shape[1])


def identity(size: int) -> Matrix:
    return sparse.csr_array(sparse.eye_array(size, dtype=np.float32, format="csr"))


def scaled(matrix: Matrix, rows: Floats | None = None, columns: Floats | None = None) -> Matrix:
    """Return a matrix with each row and each column multiplied by a factor of its own."""
    values = matrix.data.astype(np.float32)
    if rows is not None:
        values *= np.repeat(rows.astype(np.float32), np.diff(matrix.indptr))
    if columns is not None:
        values *= columns.astype(np.float32)[matrix.indices]
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def sums(matrix: Matrix, axis: int = 1) -> Floats:
    """Return the sum of each row or, along the axis 0, of each column. One of nothing is 1, to divide by."""
    totals = np.asarray(matrix.sum(axis=axis), np.float32)
    return np.where(totals > 0, totals, np.float32(1))


def unit_rows(matrix: Matrix) -> Matrix:
    """Return a matrix whose rows have the length 1, so that their dot products are cosines."""
    return scaled(matrix, sums(matrix.power(2)) ** -0.5)


def transposed(matrix: Matrix) -> Matrix:
    return sparse.csr_array(matrix.T)


@inlined
def _replace_least(heap: Floats, owners: Ints, size: int, value: float, owner: int) -> None:
    """Put a value in the place of the least in a binary heap."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[place], owners[place] = heap[child], owners[child]
        place = child
    heap[place], owners[place] = value, owner


@compiled
def _largest(
    left_starts: Ints,
    left_columns: Ints,
    left_values: Floats,
    right_starts: Ints,
    right_columns: Ints,
    right_values: Floats,
    offsets: Ints,
    quotas: Ints,
    banned_starts: Ints,
    banned: Ints,
    states: Ints,
) -> tuple[Ints, Ints, Floats]:
    count, width, products = len(banned_starts) - 1, len(states), len(quotas)
    most = min(quotas.sum(), width)
    starts = np.zeros(count + 1, np.int64)
    columns = np.empty(count * most, np.int32)
    values = np.empty((count * most, products), np.float32)
    totals = np.zeros((products, width), np.float32)
    touched = np.empty(width + 1, np.int32)
    heap, owners = np.empty(quotas.max() + 1, np.float32), np.empty(quotas.max() + 1, np.int32)
    usual = states.copy()
    end = 0
    for row in range(count):
        for at in range(banned_starts[row], banned_starts[row + 1]):
            states[banned[at]] = _BANNED
        size = 0
        for product in range(products):
            total = totals[product]
            for at in range(left_starts[product * count + row], left_starts[product * count + row + 1]):
                inner, factor = left_columns[at] + offsets[product], left_values[at]
                for cell in range(right_starts[inner], right_starts[inner + 1]):
                    column = right_columns[cell]
                    state = states[column]
                    if state == _UNTOUCHED:
                        states[column] = _TOUCHED
                        touched[size] = column
                        size += 1
                    if state != _BANNED:
                        total[column] += factor * right_values[cell]
        for product in range(products):
            total, quota = totals[product], quotas[product]
            if quota == 0:
                continue
            for place in range(quota):
                heap[place], owners[place] = 0, -1
            for at in range(size):
                if total[touched[at]] > heap[0]:
                    _replace_least(heap, owners, quota, total[touched[at]], touched[at])
            for place in range(quota):
                if owners[place] >= 0:
                    states[owners[place]] = _CHOSEN
        for at in range(size):
            column = touched[at]
            if states[column] == _CHOSEN:
                columns[end] = column
                for product in range(products):
                    values[end, product] = totals[product, column]
                end += 1
            states[column] = _UNTOUCHED
            for product in range(products):
                totals[product, column] = 0
        for at in range(banned_starts[row], banned_starts[row + 1]):
            states[banned[at]] = usual[banned[at]]
        starts[row + 1] = end
    return starts, columns[:end].copy(), values[:end].copy()


@compiled
def _dots(
    left_starts: Ints,
    left_columns: Ints,
    left_values: Floats,
    right_starts: Ints,
    right_columns: Ints,
    right_values: Floats,
    starts: Ints,
    columns: Ints,
    width: int,
) -> Floats:
    found = np.zeros(len(columns), np.float32)
    spread = np.zeros(width, np.float32)
    for row in range(len(starts) - 1):
        for at in range(left_starts[row], left_starts[row + 1]):
            spread[left_columns[at]] = left_values[at]
        for at in range(starts[row], starts[row + 1]):
            total = np.float32(0)
            for cell in range(right_starts[columns[at]], right_starts[columns[at] + 1]):
                total += spread[right_columns[cell]] * right_values[cell]
            found[at] = total
        for at in range(left_starts[row], left_starts[row + 1]):
            spread[left_columns[at]] = 0
    return found
