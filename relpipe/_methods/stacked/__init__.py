"""Stacking: many cheap views of a row, each predicted out of fold, and a small model that combines them."""

from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._methods.stacked.model import Stacked
from relpipe._methods.stacked.training import Training


def fit(evidence: Evidence, options: MethodOptions) -> Stacked:
    return Training(evidence, options).model()
