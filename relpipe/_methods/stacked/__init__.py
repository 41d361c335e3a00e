"""Stacking: many cheap base models, called views, each predicted out of fold, and a small model that blends them."""

from dataclasses import replace

from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods.stacked.model import Stacked
from relpipe._methods.stacked.training import Training


def fit(evidence: Evidence, options: MethodOptions) -> Stacked:
    """Train a stack on the known rows."""
    training = Training(evidence, options)
    model = training.model()
    return replace(model, validated=training.tested.predicting(training.validated()) if len(training.rows) else None)
