"""Ridge regression, against scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV

from relpipe._learners.solvers import ridge


@pytest.mark.parametrize("shape", [(200, 12), (30, 80), (40, 40)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("noise", [0.01, 3])
def test_the_line_and_its_penalty_are_those_of_scikit_learn(shape, container, noise):
    random = np.random.default_rng(1)
    matrix = random.normal(2, 1, shape) * (random.random(shape) < 0.4)
    matrix[:, -1] = matrix[:, 0]
    values = 50 + matrix[:, :4].sum(axis=1) + random.normal(0, noise, shape[0])
    expected = RidgeCV(np.logspace(-2, 5, 15)).fit(matrix, values)
    line = ridge.fit(container(matrix), values)
    assert line.penalty == expected.alpha_
    np.testing.assert_allclose([*line.weights, line.intercept], [*expected.coef_, expected.intercept_], atol=1e-6)
