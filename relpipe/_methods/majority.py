"""The baseline: every row gets the class shares of the known rows."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._methods.fitted import Fitted


@dataclass(frozen=True)
class Majority(Fitted):
    """Predicts the class prior for every row."""

    prior: Floats
    reads_labels = False  # of other rows, when it predicts

    def infer(self, evidence: Evidence) -> Floats:
        rows = population_of(evidence)
        return rows.for_hidden(lambda labels: np.tile(self.prior, (len(labels), 1)), rows.labels)


def fit(evidence: Evidence, options: MethodOptions) -> Majority:
    """Record the class shares of the known rows."""
    return Majority(evidence.prior)
