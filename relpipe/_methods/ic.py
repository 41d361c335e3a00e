"""Independent classification: each row from its content alone."""

from dataclasses import dataclass

import numpy as np

from relpipe._evidence import Evidence, Floats
from relpipe._learners import find_learner
from relpipe._learners.base import Examples, Model, no_neighbors
from relpipe._options import Settings


@dataclass(frozen=True)
class Independent:
    model: Model

    def infer(self, evidence: Evidence) -> Floats:
        rows = len(evidence.hidden)
        conditional = self.model.given(evidence.features.take(evidence.hidden))
        return conditional(np.arange(rows), no_neighbors(rows, len(evidence.classes)))


def fit(evidence: Evidence, settings: Settings) -> Independent:
    known, classes = evidence.known, evidence.classes
    examples = Examples(
        evidence.features.take(known), evidence.labels[known], classes, no_neighbors(len(known), len(classes))
    )
    return Independent(find_learner(settings.learner)(examples, settings.seed))
