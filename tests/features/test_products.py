"""The sparse products behind a recommender's candidates, against dense arithmetic."""

import numpy as np
import pytest
from scipy import sparse

from relpipe._graph.pairs.linear import ease
from relpipe._graph.pairs.products import Products, dots


def matrix(random, rows, columns):
    return sparse.csr_array(random.random((rows, columns)) * (random.random((rows, columns)) < 0.2))


@pytest.mark.parametrize("seed", range(5))
def test_each_product_proposes_its_largest_cells(seed):
    random = np.random.default_rng(seed)
    lefts, rights = [matrix(random, 30, size) for size in (8, 15)], [matrix(random, size, 40) for size in (8, 15)]
    banned, is_allowed, quotas = matrix(random, 30, 40), random.random(40) < 0.9, (3, 5)
    chosen = Products(rights, quotas, is_allowed).largest(lefts, banned)
    dense = np.array([(left @ right).toarray() for left, right in zip(lefts, rights, strict=True)])
    dense *= is_allowed & (banned.toarray() == 0)
    is_best = [(it >= np.sort(it)[:, [-quota]]) & (it > 0) for it, quota in zip(dense, quotas, strict=True)]
    assert sorted(zip(chosen.rows, chosen.columns, strict=True)) == list(
        zip(*np.nonzero(np.any(is_best, axis=0)), strict=True)
    )
    np.testing.assert_allclose(chosen.values, dense[:, chosen.rows, chosen.columns].T, rtol=1e-5)
    np.testing.assert_allclose(dots(lefts[0], sparse.csr_array(rights[0].T), chosen), chosen.values[:, 0], rtol=1e-5)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    pairs = (matrix(np.random.default_rng(0), 80, 6) > 0).astype(np.float32)
    dense = pairs.toarray().astype(float)
    sizes = dense.sum(axis=0)
    penalties = 2 * (sizes.mean() + np.sqrt(sizes.mean() * sizes))
    weights = ease(pairs)
    for item in range(6):
        others = np.delete(dense, item, axis=1)
        expected = np.linalg.solve(others.T @ others + np.diag(np.delete(penalties, item)), others.T @ dense[:, item])
        np.testing.assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-5)
