"""Naive Bayes over a row's aggregates: Gaussian for numbers, categorical for categories, Bernoulli for each Exists."""

import numpy as np

from relpipe._learners import bayes
from relpipe._learners.base import Examples


def fit(examples: Examples, seed: int) -> bayes.Bayes:
    """Fit naive Bayes with one term for each number, category and Exists indicator."""
    features, truth = examples.features, examples.truth
    parts: list[bayes.Part] = []
    for column, feature in enumerate(features.number_names):
        if feature.aggregate in ("value", "component", "rows", "avg"):  # sum, min and max would count it again
            parts += bayes.Gaussian.fit(examples, column)
    counts = features.indicators.T @ truth
    is_exists = np.array([feature.aggregate == "exists" for feature in features.indicator_names], bool)
    columns = np.flatnonzero(is_exists & counts.any(axis=1))
    present = (counts[columns] + 1) / (truth.sum(axis=0) + 2)
    parts.append(bayes.Weighted(columns, np.log(present) - np.log1p(-present), np.log1p(-present).sum(axis=0)))
    return bayes.assemble(examples, parts)
