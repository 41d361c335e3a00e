"""The relational Bayesian classifier (Neville, Jensen and Gallagher): naive Bayes in which each value of a related
multiset is an independent draw.
"""

from relpipe._learners import bayes
from relpipe._learners.attributes import multisets
from relpipe._learners.base import Examples


def fit(examples: Examples, seed: int) -> bayes.Bayes:
    """Fit the classifier, with a multinomial term for each multiset and a Gaussian term for each number."""
    features = examples.features
    counts = features.indicators.T @ examples.truth
    parts: list[bayes.Part] = [bayes.Weighted(it, bayes.smoothed(counts[it])) for it in multisets(features).values()]
    sizes = {each.path: column for column, each in enumerate(features.number_names) if each.aggregate == "rows"}
    for column, feature in enumerate(features.number_names):
        if feature.aggregate in ("value", "component", "avg"):
            # A path that ends at a parent has as many rows as the path that it continues.
            counted = max((path for path in sizes if f"{feature.path}.".startswith(f"{path}.")), default=None)
            draws_column = sizes[counted] if counted and feature.aggregate == "avg" else None
            parts += bayes.Gaussian.fit(examples, column, draws_column)
    return bayes.assemble(examples, parts)
