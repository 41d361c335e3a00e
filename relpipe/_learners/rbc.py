"""The relational Bayesian classifier (Neville, Jensen and Gallagher): naive Bayes in which each value of a related
multiset is an independent draw.
"""

from relpipe._learners import bayes
from relpipe._learners.attributes import multisets
from relpipe._learners.base import Examples


def fit(examples: Examples, seed: int) -> bayes.Bayes:
    features = examples.features
    counts = features.indicators.T @ examples.truth
    parts: list[bayes.Part] = [bayes.Weighted(it, bayes.smoothed(counts[it])) for it in multisets(features).values()]
    sizes = {each.path: column for column, each in enumerate(features.number_names) if each.aggregate == "rows"}
    for column, feature in enumerate(features.number_names):
        if feature.aggregate in ("value", "avg"):
            # A path that ends at a parent has as many rows as the path that it continues.
            counted = next(
                (path for path in sorted(sizes, reverse=True) if f"{feature.path}.".startswith(f"{path}.")), None
            )
            parts += bayes.Gaussian.fit(
                examples, column, sizes[counted] if counted and feature.aggregate == "avg" else None
            )
    return bayes.assemble(examples, parts)
