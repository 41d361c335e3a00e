"""Use any scikit-learn classifier as a learner, on the same scaled inputs as the linear learners."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._core.errors import DataError, first_line
from relpipe._core.evidence import Features, Floats, Ints
from relpipe._core.names import find_name
from relpipe._learners.base import Classifier, Conditional, Examples, Prior, softmax, spread_over
from relpipe._learners.linear import Inputs


@dataclass(frozen=True)
class SklearnLearner:
    """A fitted scikit-learn classifier, with the scaling of its inputs."""

    inputs: Inputs
    classifier: Any
    classes: int

    def given(self, features: Features) -> Conditional:
        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            matrix = as_accepted(self.inputs.matrix(features.take(rows), neighbors), self.classifier)
            return spread_over(self._probabilities(matrix), self.classifier.classes_, self.classes)

        return conditional

    def _probabilities(self, matrix: Any) -> Floats:
        if hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.predict_proba(matrix))
        if hasattr(self.classifier, "decision_function"):
            margins = self.classifier.decision_function(matrix)
            return softmax(margins if margins.ndim == 2 else np.column_stack([-margins, margins]))
        return np.asarray(self.classifier.predict(matrix)[:, None] == self.classifier.classes_, dtype=float)


def fit(template: Any, examples: Examples, seed: int) -> Classifier:
    """Fit a clone of the caller's classifier."""
    inputs = Inputs.fit(examples)
    matrix = inputs.matrix(examples.features, examples.neighbors)
    if len(np.unique(examples.labels)) < 2 or not matrix.shape[1]:
        return Prior(examples.prior)
    weights = {
        name: _weights_by_number(value, examples)
        for name, value in template.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    return SklearnLearner(
        inputs, fitted_clone(template, matrix, examples.labels, seed, **weights), len(examples.classes)
    )


def fitted_clone(template: Any, matrix: Any, truth: Any, seed: int, **parameters: Any) -> Any:
    """Fit a clone of the caller's estimator, with every `random_state` that it leaves as None set to the seed."""
    from sklearn.base import clone  # only a caller's own estimator loads it

    estimator = clone(template)
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed), **parameters)
    try:
        estimator.fit(as_accepted(matrix, estimator), truth)
    except ValueError as error:
        raise DataError(
            f"{type(template).__name__} cannot learn from these rows: {first_line(error)}. Try another learner."
        ) from error
    return estimator


def _weights_by_number(weights: dict[Any, float], examples: Examples) -> dict[int, float]:
    """Key class weights by class number, since the classifier is given numbers instead of labels."""
    by_class = {_class_named(label, examples.classes): weight for label, weight in weights.items()}
    return {int(number): by_class.get(examples.classes[number], 1.0) for number in np.unique(examples.labels)}


def _class_named(label: Any, classes: tuple[str, ...]) -> str:
    """Return the class that a key of `class_weight` refers to, by numeric value or by name."""
    same = [name for name in classes if not isinstance(label, str) and _equals(name, label)]
    return same[0] if same else find_name(str(label), classes, "class_weight: the target has no class")


def _equals(text: str, number: Any) -> bool:
    try:
        return bool(float({"true": "1", "false": "0"}.get(text.lower(), text)) == number)
    except ValueError:
        return False


def as_accepted(matrix: Any, classifier: Any) -> Any:
    """Convert a sparse array to a format that the classifier accepts."""
    from sklearn.utils import get_tags  # only a caller's own estimator loads it

    if not sparse.issparse(matrix):
        return matrix
    if not get_tags(classifier).input_tags.sparse:
        return matrix.toarray()
    # Unlike an array, a matrix narrows its indices to the 32 bits that many estimators demand.
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
