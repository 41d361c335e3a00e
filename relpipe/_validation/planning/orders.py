"""Whether the rows to predict are later than the known ones: by a date, a period, a number or their key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.differences import TINY, is_significant, sampled, shares_differ
from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.folds import Order
from relpipe._validation.planning.columns import is_time, with_new_categories

# The share of the rows to predict that must lie beyond the known rows, by the source of the order. The less surely a
# source stands for time, the more it takes. A key has a further test of its own.
_LEAST_SHARE_BEYOND = {"time": 0.1, "date": 0.1, "category": 0.5, "number": 0.8, "key": 0.3}
_CALENDAR_SOURCES = ("time", "date", "category")
_LEAD_OVER_CALENDAR = 0.3  # of the rows to predict, that a number or the key must set apart beyond what a date does
_STRAGGLERS = 0.02  # of the rows on either side, which may lie among those of the other side
_MOST_BLANK = 0.5  # of the known rows, in a column that can order them
_NEARLY_AS_MANY = 0.8  # of the rows to predict that lie past the stragglers, which must lie past all known rows

# A plain number is tried as an order only if a small sample shows the rows to predict at one of its ends.
_SCREENED = 1000  # rows on each side
_LEAST_SHARE_AT_AN_END = 0.6  # of the rows to predict, past the first or last decile of the known rows

_PERIOD = r"(19|20)\d\d(\D{0,2}\d\d?)?"  # 2024, 2024-06 or 2024Q2
_LEAST_ROWS_PER_PERIOD = 10  # on average. Categories with fewer are codes
_KEY_RANGES = 6  # equal parts of the key, whose class shares are compared
_MOST_TREND_COLUMNS = 200  # numbers, and as many indicators, since they are made dense


@dataclass(frozen=True)
class LaterRows:
    """The rows to predict that lie beyond the known ones in some order."""

    order: Order
    rows: Ints
    edge: float  # the last known value before them

    @classmethod
    def past(cls, edge: float, order: Order, known: Ints, to_predict: Ints) -> "LaterRows":
        """Take the rows to predict that lie past an edge, and move it up to the last known value before most."""
        rows = to_predict[order.values[to_predict] > edge]
        if len(rows):
            start = np.quantile(order.values[rows], _STRAGGLERS, method="lower")
            known_values = order.values[known]
            edge = known_values[known_values < start].max()
        return cls(order, rows[order.values[rows] > edge], float(edge))

    @property
    def gap(self) -> float:
        """The distance from the last known value to the first of these rows."""
        return float(self._ends[0] - self.edge) if len(self.rows) else 0.0

    @property
    def span(self) -> float:
        """The distance from the first of these rows to the last."""
        return float(np.ptp(self._ends)) if len(self.rows) else 0.0

    @property
    def _ends(self) -> Floats:
        return np.quantile(self.order.values[self.rows], [_STRAGGLERS, 1 - _STRAGGLERS], method="lower")


class _Separation(NamedTuple):
    """An order in which rows to predict lie beyond the known ones."""

    order: Order
    edge: float  # the end of the known values
    share: float  # of the rows to predict, past the edge

    @property
    def is_by_calendar(self) -> bool:
        return self.order.source in _CALENDAR_SOURCES


def find_later_rows(evidence: Evidence, to_predict: Ints, time: Order | None) -> LaterRows | None:
    """Find the order in which the most rows to predict lie beyond the known ones, if there is any.

    A date is preferred to a number, and the key comes last. `time` is the order of the option `time`.
    """
    separations = list(_separations(evidence, sampled(to_predict), time))
    calendar_share = max((separation.share for separation in separations if separation.is_by_calendar), default=0)
    separations.sort(key=lambda separation: (separation.order.source == "key", -round(separation.share, 1)))
    for separation in separations:
        if not separation.is_by_calendar and separation.share <= calendar_share + _LEAD_OVER_CALENDAR:
            continue
        if separation.order.source != "key" or _changes_along_the_key(evidence):
            return LaterRows.past(separation.edge, separation.order, evidence.known, to_predict)
    return None


def _separations(evidence: Evidence, to_predict: Ints, time: Order | None) -> Iterator[_Separation]:
    """Yield each order, forward or reversed, in which clearly more rows to predict than known rows lie at the end."""
    known = sampled(evidence.known)
    orders = [
        *([time] if time else []),
        *_orders_of_numbers(evidence.features, known, to_predict),
        *_orders_of_periods(evidence, to_predict),
        Order("key", "key", np.arange(len(evidence.labels), dtype=float)),
    ]
    for order in orders:
        is_blank = np.isnan(order.values[known])
        if is_blank.mean() > _MOST_BLANK:
            continue
        for sign in (1, -1):
            known_values = sign * order.values[known[~is_blank]]
            values_to_predict = sign * order.values[to_predict]
            edge = _end_of_known_values(known_values, values_to_predict)
            share = float(np.mean(values_to_predict > edge))
            known_share = float(np.mean(known_values > edge))
            is_enough = share >= _LEAST_SHARE_BEYOND[order.source] and known_values.min() < edge
            if is_enough and shares_differ(share, len(to_predict), known_share, len(known), tests=2 * len(orders)):
                yield _Separation(replace(order, values=sign * order.values, sign=sign), edge, share)


def _end_of_known_values(known_values: Floats, values_to_predict: Floats) -> float:
    """Return the last known value, or the last but for stragglers if those lie among the rows to predict."""
    last = known_values.max()
    last_but_stragglers = np.quantile(known_values, 1 - _STRAGGLERS, method="higher")
    past_all = np.mean(values_to_predict > last)
    past_all_but_stragglers = np.mean(values_to_predict > last_but_stragglers)
    return float(last if past_all >= _NEARLY_AS_MANY * past_all_but_stragglers else last_but_stragglers)


def _orders_of_numbers(features: Features, known: Ints, to_predict: Ints) -> Iterator[Order]:
    """Yield each date, and each other number in which most rows to predict are unusually high or unusually low."""
    known_numbers = features.numbers[sampled(known, _SCREENED)]
    numbers_to_predict = features.numbers[sampled(to_predict, _SCREENED)]
    ascending = np.sort(np.nan_to_num(known_numbers), axis=0)
    decile = len(ascending) // 10
    share_low = (numbers_to_predict < ascending[decile]).mean(axis=0)
    share_high = (numbers_to_predict > ascending[-1 - decile]).mean(axis=0)
    is_at_an_end = np.maximum(share_low, share_high) > _LEAST_SHARE_AT_AN_END
    for column, feature in enumerate(features.number_names):
        if feature.aggregate != "value" or feature.is_of_calendar:
            continue
        if is_time(feature, known_numbers[:, column]):
            yield Order(feature.name, "date", features.numbers[:, column])
        elif is_at_an_end[column]:
            yield Order(feature.name, "number", features.numbers[:, column])


def _orders_of_periods(evidence: Evidence, to_predict: Ints) -> Iterator[Order]:
    """Yield each attribute whose categories name periods, if rows to predict are in new ones. Its values are ranks."""
    features = evidence.features
    for name, columns in with_new_categories(evidence, to_predict).items():
        categories = [str(features.indicator_names[column].category) for column in columns]
        # Any whole number may count periods, unless it is the key of another table.
        pattern = _PERIOD if name in evidence.paths else rf"\d+|{_PERIOD}"
        are_few = len(categories) * _LEAST_ROWS_PER_PERIOD <= len(features)
        if are_few and all(re.fullmatch(pattern, category) for category in categories):
            in_order = sorted(categories, key=_numbers_in)
            rank_of = {category: float(rank) for rank, category in enumerate(in_order, start=1)}
            ranks = features.indicators[:, columns] @ np.array([rank_of[category] for category in categories])
            yield Order(name, "category", np.where(ranks > 0, ranks, np.nan))


def _numbers_in(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _changes_along_the_key(evidence: Evidence) -> bool:
    """Return whether the classes' shares, or what the features say of them, differ between early and late keys."""
    known = sampled(evidence.known)
    one_hot = evidence.one_hot(evidence.labels[known])
    is_commonest_class = one_hot[:, evidence.prior.argmax(), None]
    return _class_shares_change(one_hot) or _covariances_change(evidence.features.take(known), is_commonest_class)


def _class_shares_change(one_hot: Floats) -> bool:
    """Return whether consecutive ranges of some rows have different class shares, by Pearson's chi-square test."""
    rows, classes = one_hot.shape
    observed = np.array([part.sum(axis=0) for part in np.array_split(one_hot, _KEY_RANGES)])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / rows
    chi_square = (np.square(observed - expected) / np.maximum(expected, 1)).sum()
    return bool(is_significant(chi_square, freedom=(_KEY_RANGES - 1) * (classes - 1)))


def _covariances_change(features: Features, outcome: Floats) -> bool:
    """Return whether any feature's covariance with an outcome has a linear trend from the first row to the last."""
    commonest = np.argsort(-features.indicators.sign().sum(axis=0), kind="stable")[:_MOST_TREND_COLUMNS]
    numbers = np.arcsinh(np.nan_to_num(features.numbers[:, :_MOST_TREND_COLUMNS]))  # so that outliers count little
    columns = sparse.hstack([sparse.csr_array(numbers), features.indicators[:, commonest]]).toarray()
    products = (columns - columns.mean(axis=0)) * (outcome - outcome.mean())
    trend = np.linspace(-1, 1, len(features))
    chi_squares = np.square(trend @ products) / (np.square(trend).sum() * products.var(axis=0) + TINY)
    return bool(is_significant(chi_squares, tests=len(chi_squares)).any())
