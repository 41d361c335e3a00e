"""Linear models that score the commonest items for a row: from its items, its content, or its place in a graph."""

import numpy as np
from scipy import linalg, sparse

from relpipe._core.evidence import Floats
from relpipe._graph.pairs.products import Matrix, scaled, sums

_MOST_ROWS = 50_000  # that a model is fitted on
_PENALTY_OF_EASE = 4  # times the mean number of rows of an item. Half of it grows with the item's own
_ITERATIONS = 19  # of the subspace iteration
_SPARE_VECTORS = 32
_SHIFT = 0.4  # of the eigenvalues, so that the negative ones lose
_MOST_CELLS = 20_000_000  # of an embedding
_MOST_DIMENSIONS = 256


def ease(pairs: Matrix) -> Floats:
    """Return the item-to-item weights of Steck, "Embarrassingly Shallow Autoencoders for Sparse Data"."""
    pairs = pairs[:: pairs.shape[0] // _MOST_ROWS + 1]
    gram = _gram(pairs)
    sizes, usual = gram.diagonal(), max(gram.diagonal().mean(), 1)
    gram[np.diag_indices_from(gram)] += _PENALTY_OF_EASE * (usual + np.sqrt(usual * sizes)) / 2
    inverse = _inverse(gram)
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    return inverse


def ridge(inputs: Matrix | Floats, pairs: Matrix, penalty: float) -> tuple[Floats, Floats]:
    """Return the weights and the intercept that give the share of each item in a row, from the rows that have any."""
    rows = np.flatnonzero(np.diff(pairs.indptr))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    inputs, pairs = inputs[rows], pairs[rows]
    count = max(len(rows), 1)
    means, shares = (np.asarray(it.sum(axis=0), np.float32) / count for it in (inputs, pairs))
    gram = _gram(inputs) - count * np.outer(means, means)
    gram[np.diag_indices_from(gram)] += penalty
    moments = pairs.T @ inputs
    moments = (moments.toarray() if sparse.issparse(moments) else moments).T - count * np.outer(means, shares)
    weights = _inverse(gram) @ moments
    return weights, shares - means @ weights


def spectral_embedding(links: Matrix) -> Floats:
    """Return the leading eigenvectors of a graph's normalized adjacency, with each row of length 1."""
    count = links.shape[0]
    dimensions = max(min(_MOST_DIMENSIONS, _MOST_CELLS // count, count // 20), 2)
    factors = sums(links) ** -0.5
    normalized = scaled(links, factors, factors)
    vectors = np.random.default_rng(0).standard_normal((count, min(dimensions + _SPARE_VECTORS, count)), np.float32)
    for iteration in range(_ITERATIONS):
        vectors = normalized @ vectors + np.float32(_SHIFT) * vectors
        if iteration % 3 == 0 or iteration == _ITERATIONS - 1:
            vectors = linalg.qr(vectors, mode="economic")[0]
    values, rotation = linalg.eigh(vectors.T @ (normalized @ vectors))
    embedding = vectors @ (rotation[:, -dimensions:] * np.maximum(values[-dimensions:], 0))
    embedding[np.diff(links.indptr) == 0] = 0
    lengths = np.linalg.norm(embedding, axis=1, keepdims=True)
    return np.asarray(embedding / np.maximum(lengths, 1e-12), np.float32)


def _gram(inputs: Matrix | Floats) -> Floats:
    gram = inputs.T @ inputs
    return np.asarray(gram if isinstance(gram, np.ndarray) else gram.toarray(), np.float32)


def _inverse(gram: Floats) -> Floats:
    """Invert a positive definite matrix by its Cholesky factor."""
    factor, _ = linalg.lapack.spotrf(gram, lower=True)
    lower, _ = linalg.lapack.spotri(factor, lower=True, overwrite_c=True)
    inverse = lower + lower.T
    inverse[np.diag_indices_from(inverse)] /= 2
    return np.ascontiguousarray(inverse)
