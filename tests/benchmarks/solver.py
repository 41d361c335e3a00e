"""relpipe's solver for texts against scikit-learn's, on the first fold of the sets in text.py.

Each solver runs in a process of its own, and does what a stack asks of it: it fits five folds and then all known rows,
in threads. All have the same objective. Each of scikit-learn's gets the loosest tolerance at which it scores within
.003 of relpipe's. CPU time counts the solver's imports and compilation, and peak memory is that of the process.

Run from the project's root: python tests/benchmarks/solver.py [a part of a set's title ...]
"""

import json
import os
import pickle
import resource
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

# A fit has imported scikit-learn before it comes to a text, so that import counts against no solver.
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.svm import LinearSVC, LinearSVR

from relpipe._core import parallel
from relpipe._learners.text.grams import Cut
from relpipe._learners.text.weighting import Vocabulary

FOLDS = 5
MOST_WEIGHTS = 12_000_000  # n-grams times classes, as in a stack
MOST_PASSES = 15  # as in relpipe's solver
TOLERANCES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
ALLOWED_LOSS = 0.003  # of accuracy or R²

FOR_CLASSES = {
    "LinearSVC, dual": partial(LinearSVC, C=0.5, dual=True, max_iter=MOST_PASSES, random_state=0),
    "LinearSVC, primal": partial(LinearSVC, C=0.5, dual=False),
}
FOR_NUMBERS = {
    "LinearSVR, dual": partial(
        LinearSVR, C=0.5, loss="squared_epsilon_insensitive", dual=True, max_iter=MOST_PASSES, random_state=0
    ),
    "Ridge": partial(Ridge, alpha=1.0, solver="sparse_cg"),
}


class Problem(NamedTuple):
    """The known and the hidden rows of a set. Outputs are one-hot labels, or one column of standardized numbers."""

    matrix: sparse.csr_array
    outputs: np.ndarray
    hidden_matrix: sparse.csr_array
    hidden_outputs: np.ndarray

    @property
    def has_classes(self):
        return self.outputs.shape[1] > 1

    def score(self, model):
        """Accuracy or R² on the hidden rows."""
        weights, intercepts = model
        scores = self.hidden_matrix @ weights + intercepts
        if self.has_classes:
            return float(np.mean(scores.argmax(axis=1) == self.hidden_outputs.argmax(axis=1)))
        return float(r2_score(self.hidden_outputs, scores))


def fit(problem, solver, tolerance, rows):
    """The weights and the intercepts that a solver finds from some of the known rows."""
    outputs = problem.outputs[rows]
    if solver == "relpipe":
        from relpipe._learners.text import machine

        return machine.solve(problem.matrix, rows, outputs)
    targets = outputs.argmax(axis=1) if problem.has_classes else outputs[:, 0]
    model = (FOR_CLASSES | FOR_NUMBERS)[solver](tol=tolerance).fit(problem.matrix[rows], targets)
    return np.atleast_2d(model.coef_).T.astype(np.float32), np.float32(model.intercept_)


def measure_here(problem_file, solver, tolerance, result_file):
    """Do the fits of a stack in this process, and write down what they cost."""
    problem = pickle.loads(Path(problem_file).read_bytes())
    fit_rows = partial(fit, problem, solver, float(tolerance))
    known = np.arange(len(problem.outputs))
    training_sets = [known[known % FOLDS != fold] for fold in range(FOLDS)]
    with parallel.single_threaded_blas():
        began = time.process_time()
        models = parallel.each(fit_rows, [*training_sets, known])
        seconds = time.process_time() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        weights_alone, _ = fit_rows(training_sets[0])
    weights_in_thread, _ = models[0]
    result = {
        "score": problem.score(models[-1]),
        "seconds": seconds,
        "megabytes": peak / 1e6,
        "is_same": np.array_equal(weights_alone, weights_in_thread),
    }
    Path(result_file).write_text(json.dumps(result))


def measure(problem_file, solver, tolerance=0.0):
    from measuring import process

    result_file = problem_file.with_suffix(".json")
    process(sys.executable, __file__, "--measure", problem_file, solver, str(tolerance), result_file)
    return json.loads(result_file.read_text())


def loosest_tolerance(problem, solver, least_score):
    known = np.arange(len(problem.outputs))
    for tolerance in TOLERANCES:
        if problem.score(fit(problem, solver, tolerance, known)) >= least_score:
            return tolerance
    return TOLERANCES[-1]


def problem_of(table, column, split, target):
    """Weight the n-grams of a column as a stack does. As a number, the target is 1 for the commonest class."""
    from measuring import protocol

    labels = table["label"]
    is_hidden = np.isin(np.arange(len(table)), protocol.hidden_keys(dict(enumerate(labels)), split)[0])
    if target == "classes":
        outputs = np.eye(labels.nunique(), dtype=np.float32)[labels.factorize(sort=True)[0]]
    else:
        numbers = (labels == labels.mode()[0]).to_numpy(np.float32)[:, None]
        outputs = (numbers - numbers[~is_hidden].mean()) / numbers[~is_hidden].std()
    counts = Cut(table[column].fillna("")).counts()
    vocabulary = Vocabulary.of(counts[~is_hidden], MOST_WEIGHTS // outputs.shape[1])
    matrix = vocabulary.weighted(counts)
    return Problem(matrix[~is_hidden], outputs[~is_hidden], matrix[is_hidden], outputs[is_hidden])


def text_sets():
    """Each set's title, with the arguments of `problem_of`."""
    from text import public

    import products

    names = public("page-names")["node"]
    abstracts = public("cora-text")["node"]
    aisles = products.products()
    departments = aisles.assign(label=[int(label.split()[1]) // 6 for label in aisles["label"]])
    return {
        "page-names, 5% known": (names, "name", "sparse", "classes"),
        "page-names, 80% known": (names, "name", "dense", "classes"),
        "cora-text, 5% known": (abstracts, "abstract", "sparse", "classes"),
        "cora-text, 80% known": (abstracts, "abstract", "dense", "classes"),
        "22 departments": (departments, "name", "dense", "classes"),
        "130 aisles": (aisles, "name", "dense", "classes"),
        "page-names as a number": (names, "name", "dense", "number"),
    }


def print_row(title, solver, result):
    is_same = "yes" if result["is_same"] else "no"
    figures = f"{result['score']:.4f} | {result['seconds']:.2f} | {result['megabytes']:.0f}"
    print(f"| {title} | {solver} | {figures} | {is_same} |", flush=True)


def compare(title, problem, scratch):
    problem_file = scratch / "problem.pickle"
    problem_file.write_bytes(pickle.dumps(problem))
    os.environ["NUMBA_CACHE_DIR"] = str(scratch / "numba")
    print_row(title, "relpipe, cold cache", measure(problem_file, "relpipe"))
    ours = measure(problem_file, "relpipe")
    print_row(title, "relpipe, warm cache", ours)
    for solver in FOR_CLASSES if problem.has_classes else FOR_NUMBERS:
        tolerance = loosest_tolerance(problem, solver, ours["score"] - ALLOWED_LOSS)
        print_row(title, f"{solver}, tol={tolerance:g}", measure(problem_file, solver, tolerance))


def main(wanted):
    print("| Set | Solver | Accuracy or R² | CPU seconds | Peak MB | Same in a thread as alone |")
    print("|---|---|---|---|---|---|")
    for title, arguments in text_sets().items():
        if not wanted or any(part in title for part in wanted):
            with tempfile.TemporaryDirectory() as scratch:
                compare(title, problem_of(*arguments), Path(scratch))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # the limit on passes is meant
    if sys.argv[1:2] == ["--measure"]:
        measure_here(*sys.argv[2:])
    else:
        main(sys.argv[1:])
