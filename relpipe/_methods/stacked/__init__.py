"""Stacking: many cheap base models, each predicted out of fold, and a small model that blends them.

`training` tells the steps in order, `candidates` lists the base models, and `model` is the fitted stack.
"""

from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods.fitted import Fitted
from relpipe._methods.stacked.training import train


def fit(evidence: Evidence, options: MethodOptions) -> Fitted:
    """Train a stack on the known rows."""
    return train(evidence, options).model
