"""How often each test rejects a true null. Run from the project's root: python tests/benchmarks/significance.py

Each network has two attributes and two link tables of the same strength. Two ICAs see one of each, so neither is
better.
"""

import numpy as np
import pandas as pd
from measuring import report
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from helpers import dataset_of
from relpipe._analysis.evaluation.comparison import compare
from relpipe._backends.memory.validation import cross_validation
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._methods import MethodSpec
from relpipe._validation.planning.planner import Planner

NETWORKS, ROWS = 400, 300
PROTOCOLS = {
    "5 folds": {},
    "5 folds, 4 repeats": {"repeats": 4},
    "snowball": {"split": "snowball"},
    "own graph, 30% known": {"known": (30,)},
}


class OneSide(ClassifierMixin, BaseEstimator):
    """The inputs are the two attributes and then, for each link table, a count for each class."""

    def __init__(self, side=0):
        self.side = side

    def fit(self, X, y):
        self.model_ = LinearDiscriminantAnalysis().fit(self._own(X), y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._own(X))

    def _own(self, X):
        X = X.toarray() if sparse.issparse(X) else X
        assert X.shape[1] in (2, 6)
        return np.hstack([X[:, [self.side]], X[:, 2:][:, 2 * self.side : 2 * self.side + 2]])


def twins(random):
    label = np.arange(ROWS) % 2
    node = pd.DataFrame(random.normal(size=(ROWS, 2)) + 0.7 * label[:, None]).add_prefix("x")
    tables = {"node": node.assign(id=range(ROWS), label=np.array(["a", "b"])[label])}
    for name in ("follows", "likes"):
        source = random.integers(ROWS, size=2 * ROWS)
        target = 2 * random.integers(ROWS // 2, size=2 * ROWS) + (label[source] ^ (random.random(2 * ROWS) < 0.3))
        tables[name] = pd.DataFrame({"source": np.r_[source, target], "target": np.r_[target, source]})
    return dataset_of(tables, "node.label").evidence


def main():
    random, specs = np.random.default_rng(0), [MethodSpec(str(it), "ica", MethodOptions(OneSide(it))) for it in (0, 1)]
    networks = [twins(random) for _ in range(NETWORKS)]
    for name, options in PROTOCOLS.items():
        for test, limit in (("corrected", 7), ("paired", None)):
            protocol = EvaluationOptions(test=test, **options)
            validations = (cross_validation(each, Planner(protocol)) for each in networks)
            found = [compare("", each, specs, protocol).comparisons[0].p_value for each in validations]
            report(f"{name}, {test}", 100 * np.mean([it is not None and it < 0.05 for it in found]), limit, "%")


if __name__ == "__main__":
    main()
