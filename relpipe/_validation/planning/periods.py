"""Rows to predict that are later than the known ones, and folds that test later rows after the same gap."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._core.differences import is_significant, sampled, share_in_words, shares_differ
from relpipe._core.evidence import Evidence, Feature, Floats, Ints
from relpipe._core.evidence.folds import Fold, Order
from relpipe._core.names import quoted, words

# The least share of the rows to predict that must lie beyond the known ones, by the source of the order.
_LEAST_BEYOND = {"time": 0.1, "date": 0.1, "category": 0.5, "number": 0.8, "key": 0.3}
_DATED = ("time", "date", "category")
_STRAGGLERS = 0.02  # of the known rows, which may lie among the rows to predict
_SLACK = 0.1  # months differ in length
LEAST_VISIBLE = 0.35  # of the known rows, in any fold
_ENOUGH_TESTED, _MOST_TESTED_SHARE = 300, 0.08  # a shorter period is stretched to the smaller of these
_ROWS_PER_PERIOD = 10  # at least, on average
_PERIOD = r"(19|20)\d\d(\D{0,2}\d\d?)?"
_TIME_WORDS = frozenset({"year", "month", "week", "quarter", "period", "date", "time", "timestamp", "season"})
_KEY_PARTS, _MOST_COLUMNS = 6, 200


@dataclass(frozen=True)
class Later:
    """The rows to predict that lie beyond the known ones in some order."""

    order: Order
    rows: Ints
    edge: float  # the last known value before them

    @property
    def gap(self) -> float:
        return float(np.quantile(self.order.values[self.rows], 0.02, method="lower") - self.edge)

    @property
    def span(self) -> float:
        return float(np.ptp(np.quantile(self.order.values[self.rows], [0.02, 0.98], method="lower")))

    def in_words(self, share: float) -> tuple[str, str]:
        """Return which rows are held out, and why."""
        order, later = self.order, self.order.sign > 0
        name, subject = quoted(plain_names([order.name])[0]), share_in_words(share)
        if order.source == "key":
            end = "last" if later else "first"
            return f"the {end} known rows", f"{subject} come {end} by their key, and the rows change along it"
        if order.source == "number":
            side, end = ("higher", "highest") if later else ("lower", "lowest")
            return f"the rows with the {end} {name}", f"{subject} have a {side} one than the known rows"
        days = round(self.gap) if order.name.startswith("days(") else 0
        gap = f" after a gap of {days:,} days" if days > 1 and self.gap > _SLACK * self.span else ""
        side, end = ("later", "latest") if later else ("earlier", "earliest")
        return f"the {end} known rows by {name}{gap}", f"{subject} are {'that much ' * bool(gap)}{side}"


def find_later(evidence: Evidence, asked: Ints, time: Order | None) -> Later | None:
    """Return the order in which the most rows to predict lie beyond the known ones. Dates go before other orders."""
    known, some = sampled(evidence.known), sampled(asked)
    orders, found = [*filter(None, [time]), *_orders(evidence, known, some)], []
    for order in orders:
        mine, theirs = order.values[known], order.values[some]
        if np.isnan(mine).mean() > 0.5:
            continue
        for sign in (1, -1):
            edge, in_known, share = _beyond(sign * mine[~np.isnan(mine)], sign * theirs)
            enough = share >= _LEAST_BEYOND[order.source] and np.nanmin(sign * mine) < edge
            if enough and shares_differ(share, len(some), in_known, len(known), 2 * len(orders)):
                found.append((order, sign, edge, share))
    dated = max((share for order, *_, share in found if order.source in _DATED), default=0)
    found = [it for it in found if it[0].source in _DATED or it[3] > dated + 0.3]
    for order, sign, edge, _ in sorted(found, key=lambda it: (it[0].source == "key", -round(it[3], 1))):
        if order.source != "key" or _changes_along_the_key(evidence):
            return beyond(replace(order, values=sign * order.values, sign=sign), evidence.known, asked, edge)
    return None


def beyond(order: Order, known: Ints, asked: Ints, edge: float) -> Later:
    """Return the rows to predict that lie past an edge, which moves up to the last known value before most of them."""
    rows, values = asked[order.values[asked] > edge], order.values[known]
    if len(rows):
        edge = values[values < np.quantile(order.values[rows], 0.02, method="lower")].max()
    return Later(order, rows[order.values[rows] > edge], float(edge))


def _beyond(known: Floats, asked: Floats) -> tuple[float, float, float]:
    """Return the end of the known values, and the shares of the known rows and of the rows to predict past it."""
    last, nearly = known.max(), np.quantile(known, 1 - _STRAGGLERS, method="higher")
    edge = last if np.mean(asked > last) >= 0.8 * np.mean(asked > nearly) else nearly
    return float(edge), float(np.mean(known > edge)), float(np.mean(asked > edge))


def _orders(evidence: Evidence, known: Ints, asked: Ints) -> Iterator[Order]:
    """Yield a row's dates, those of its numbers and periods that may set the rows to predict apart, and its key."""
    features = evidence.features
    mine, theirs = features.numbers[sampled(known, 1000)], features.numbers[sampled(asked, 200)]
    low, high = np.sort(np.nan_to_num(mine), axis=0)[[len(mine) // 10, -1 - len(mine) // 10]]
    apart = np.maximum((theirs > high).mean(axis=0), (theirs < low).mean(axis=0)) > 0.6
    for at, feature in enumerate(features.number_names):
        is_date = is_time(feature, mine[:, at])
        if feature.aggregate == "value" and (is_date or apart[at]):
            yield Order(feature.name, "date" if is_date else "number", features.numbers[:, at])
    for name, columns in new_categories(evidence, asked).items():
        texts = [str(features.indicator_names[at].category) for at in columns]
        # Years, "2024-06" and "2024Q2" are periods. The numbers of a key are not.
        pattern = _PERIOD if name in evidence.paths else rf"\d+|{_PERIOD}"
        if len(texts) * _ROWS_PER_PERIOD <= len(features) and all(re.fullmatch(pattern, it) for it in texts):
            ranked = sorted(texts, key=lambda text: [int(it) for it in re.findall(r"\d+", text)])
            place = {text: at + 1.0 for at, text in enumerate(ranked)}
            values = features.indicators[:, columns] @ np.array([place[it] for it in texts])
            yield Order(name, "category", np.where(values > 0, values, np.nan))
    yield Order("key", "key", np.arange(len(evidence.labels), dtype=float))


def is_time(feature: Feature, values: Floats) -> bool:
    """Return whether a number is a date, a year, or named as a time is."""
    values = values[np.isfinite(values)]
    are_years = bool(len(values)) and values.min() >= 1800 and values.max() <= 2200 and not (values % 1).any()
    return feature.attribute.startswith("days(") or are_years or bool(_TIME_WORDS & set(words(feature.attribute)[-1:]))


def plain_names(attributes: Iterable[str]) -> list[str]:
    """Name a date once, and not by its days, its month and its weekday."""
    parts = (name.partition("(") for name in attributes)
    return list(dict.fromkeys(c[:-1] if b and a in ("days", "month", "weekday") else a + b + c for a, b, c in parts))


def new_categories(evidence: Evidence, asked: Ints) -> dict[str, list[int]]:
    """Return the indicators of each single-valued attribute in which many rows to predict have an unknown value."""
    features = evidence.features
    is_new = (features.indicators.T @ (evidence.labels >= 0).astype(float)) == 0
    rows = np.bincount(features.indicators[sampled(asked)].indices, minlength=len(is_new)) * is_new
    shares: dict[str, float] = {}
    for at in np.flatnonzero(rows).tolist():
        feature = features.indicator_names[at]
        if feature.aggregate == "equals" and not feature.attribute.startswith(("month(", "weekday(")):
            shares[feature.attribute] = shares.get(feature.attribute, 0) + rows[at] / len(sampled(asked))
    found: dict[str, list[int]] = {name: [] for name, share in shares.items() if share >= 0.05}
    for at, feature in enumerate(features.indicator_names if found else ()):
        if feature.aggregate == "equals" and feature.attribute in found:
            found[feature.attribute].append(at)
    return found


def _changes_along_the_key(evidence: Evidence) -> bool:
    """Return whether the classes' shares, or what the features say of them, differ between early and late keys."""
    known = sampled(evidence.known)
    truth, features = evidence.one_hot(evidence.labels[known]), evidence.features.take(known)
    table = np.array([part.sum(axis=0) for part in np.array_split(truth, _KEY_PARTS)])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(known)
    freedom = (_KEY_PARTS - 1) * (len(evidence.classes) - 1)
    if is_significant((np.square(table - expected) / np.maximum(expected, 1)).sum(), freedom=freedom):
        return True
    common = np.argsort(-features.indicators.sign().sum(axis=0), kind="stable")[:_MOST_COLUMNS]
    numbers = sparse.csr_array(np.arcsinh(np.nan_to_num(features.numbers[:, :_MOST_COLUMNS])))
    columns = sparse.hstack([numbers, features.indicators[:, common]]).toarray()
    commonest = truth[:, evidence.prior.argmax(), None]
    products = (columns - columns.mean(axis=0)) * (commonest - commonest.mean())
    trend = np.linspace(-1, 1, len(known))
    chi_squares = np.square(trend @ products) / (np.square(trend).sum() * products.var(axis=0) + 1e-12)
    return bool(is_significant(chi_squares, products.shape[1]).any())


def period_folds(later: Later, known: Ints, most: int) -> tuple[list[Fold], float]:
    """Return folds from the latest period back, and the share of the reach into the future that they fall short of.

    A fold tests a period as long as that of the rows to predict. It hides all from the gap before that period on.
    Earlier folds weigh less, since they learn from fewer rows than the final model does.
    """
    gap, span = (later.gap, later.span) if len(later.rows) else (0.0, 0.0)
    for scale in (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.0):
        if folds := _periods(later, known, scale * gap, scale * span, most):
            if len(folds) == 1:  # stacking needs two, to score each by what it learned from the other
                halves = np.random.default_rng(0).permutation(len(folds[0].tested)) % 2
                folds = [folds[0].testing(halves == half) for half in np.unique(halves)]
            return folds, 1 - scale
    return [], 1.0


def _periods(later: Later, known: Ints, gap: float, span: float, most: int) -> list[Fold]:
    values = later.order.values[known]
    left, folds = np.sort(values[values <= later.edge]), list[Fold]()
    least = max(round(min(_ENOUGH_TESTED, _MOST_TESTED_SHARE * len(known))), 1)
    while len(folds) < most and len(left) > least:
        start = min(left[left >= left[-1] - (1 + _SLACK) * span][0], left[-least])
        visible = left[(left < start) & (left <= start - (1 - _SLACK) * gap)]
        # Without a gap or a span nothing is left to shorten, so any earlier rows must do.
        if len(visible) < (LEAST_VISIBLE * len(known) if gap or span or folds else 1):
            break
        tested = known[(values >= start) & (values <= left[-1])]
        weights = np.full(len(tested), (len(visible) / len(known)) ** 2)
        folds.append(Fold(known[values > visible[-1]], tested, weights, float(visible[-1])))
        left = left[left < start]
    return folds
