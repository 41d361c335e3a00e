"""What planning needs to know of a column: whether it is a time, whether it has new values, and how to name it."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from relpipe._core.differences import LEAST_DIFFERENCE, sampled
from relpipe._core.evidence import HIDDEN, Evidence, Feature, Floats, Ints
from relpipe._core.evidence.features import CYCLE_PREFIXES
from relpipe._core.names import words

_FIRST_YEAR = 1800  # whole numbers from here to the next are taken for years
_LAST_YEAR = 2200
_TIME_WORDS = frozenset({"year", "month", "week", "quarter", "period", "date", "time", "timestamp", "season"})


def counts_days(name: str) -> bool:
    """Return whether an attribute is a date, as a number of days."""
    return name.startswith("days(")


def is_time(feature: Feature, values: Floats) -> bool:
    """Return whether a number is a date, holds only years, or has a name that ends as that of a time does."""
    values = values[np.isfinite(values)]
    is_year = (values >= _FIRST_YEAR) & (values <= _LAST_YEAR) & (values % 1 == 0)
    are_years = len(values) > 0 and bool(is_year.all())
    is_named_as_time = not _TIME_WORDS.isdisjoint(words(feature.attribute)[-1:])
    return counts_days(feature.attribute) or are_years or is_named_as_time


def plain_name(attribute: str) -> str:
    """Return an attribute's name as a user knows it: `month(ordered_on)` gives `ordered_on`."""
    return attribute.partition("(")[2][:-1] if attribute.startswith(("days(", *CYCLE_PREFIXES)) else attribute


def plain_names(attributes: Iterable[str]) -> list[str]:
    """Return the plain names of some attributes, each only once."""
    return list(dict.fromkeys(map(plain_name, attributes)))


def with_new_categories(evidence: Evidence, to_predict: Ints) -> dict[str, list[int]]:
    """Find the single-valued attributes in which many rows to predict have a category that no known row has.

    Return the indicator columns of each of them, by its name.
    """
    features = evidence.features
    to_predict = sampled(to_predict)
    is_known = (evidence.labels != HIDDEN).astype(float)
    is_new = (features.indicators.T @ is_known) == 0
    rows_with_new_category = np.bincount(features.indicators[to_predict].indices, minlength=len(is_new)) * is_new

    new_shares: dict[str, float] = defaultdict(float)
    for column in np.flatnonzero(rows_with_new_category).tolist():
        feature = features.indicator_names[column]
        comes_round_again = feature.is_of_calendar
        if feature.aggregate == "equals" and not comes_round_again:
            new_shares[feature.attribute] += rows_with_new_category[column] / len(to_predict)

    columns: dict[str, list[int]] = {name: [] for name, share in new_shares.items() if share >= LEAST_DIFFERENCE}
    for column, feature in enumerate(features.indicator_names):
        if feature.aggregate == "equals" and feature.attribute in columns:
            columns[feature.attribute].append(column)
    return columns
