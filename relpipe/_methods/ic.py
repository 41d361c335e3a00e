"""Independent classification, which predicts each row from its content alone."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.options import MethodOptions
from relpipe._learners import find_learner
from relpipe._learners.base import Classifier, Examples, describe, no_neighbors


@dataclass(frozen=True)
class Independent:
    """A fitted classifier that ignores links."""

    model: Classifier

    def infer(self, evidence: Evidence) -> Floats:
        return self.predict(evidence, evidence.hidden)

    def predict(self, evidence: Evidence, rows: Ints) -> Floats:
        """Return the class probabilities of any rows, known or hidden."""
        conditional = self.model.given(evidence.features.take(rows))
        return conditional(np.arange(len(rows)), no_neighbors(len(rows), len(evidence.classes)))

    def describe(self) -> list[str]:
        return describe(self.model)


def fit(evidence: Evidence, options: MethodOptions) -> Independent:
    """Fit the learner on the features of the known rows."""
    known, classes = evidence.known, evidence.classes
    neighbors = no_neighbors(len(known), len(classes))
    examples = Examples(evidence.features.take(known), evidence.labels[known], classes, neighbors)
    return Independent(find_learner(options.learner)(examples, options.seed))
