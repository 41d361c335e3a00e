"""What is known at one cutoff, or with some pairs hidden: the pairs, and the history of each pair, row and item."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.evidence.pairs import PairEvidence, Side, TimedPairs
from relpipe._graph.pairs.products import Matrix, identity, scaled, sums, unit_rows

Value = TypeVar("Value")

_SCALES_IN_HISTORY = 24  # a window that is shorter than such a part of the history is too short to decay by
_SLOWER = 4  # times the scale, for the slow decay
_BY_OCCASION = 0.8  # what an event's weight is multiplied by for each later occasion of its row
_SPANS = {"quarter window": 0.25, "window": 1, "3 windows": 3}
_LEAST_WEIGHT = 0.05  # of a pair, however old


class Snapshot:
    """Only the `visible` events enter it, so no feature of a pair has seen that pair while it is hidden."""

    def __init__(self, evidence: PairEvidence, cutoff: float, visible: Mask) -> None:
        self.evidence, self.cutoff = evidence, cutoff
        self._visible = visible
        rows, items = evidence.events.first[visible], evidence.events.second[visible]
        is_first = np.ones(len(rows), bool)
        is_first[1:] = (rows[1:] != rows[:-1]) | (items[1:] != items[:-1])
        self._firsts = np.flatnonzero(is_first)  # of each pair, among the visible events
        self._rows, self._items = rows[is_first], items[is_first]
        self.counts = np.diff(self._firsts, append=len(rows)).astype(np.float32)  # of each pair's events
        self.row_sizes = np.bincount(self._rows, minlength=evidence.rows.count)
        self.item_sizes = np.bincount(self._items, minlength=evidence.items.count)
        self._starts = np.concatenate([[0], np.cumsum(self.row_sizes)]).astype(np.int32)
        self.pairs = self.matrix(np.ones(len(self._items), np.float32))

    def matrix(self, values: Floats) -> Matrix:
        """Return a value of each pair as a matrix of rows and items."""
        return sparse.csr_array((values, self._items, self._starts), self.evidence.shape)

    @cached_property
    def weights(self) -> Matrix:
        """The pairs, of which the recent ones weigh more. Without time, those with more of their first amount do."""
        if not self.evidence.has_time:
            amounts = next(iter(self.amounts.values()), None)
            if amounts is None:
                return self.pairs
            places = pd.Series(amounts).groupby(self._rows).rank().to_numpy() / (self.row_sizes[self._rows] + 1)
            return self.matrix((0.5 + places).astype(np.float32))
        return self.matrix(np.sqrt(self.of_pairs["slowly decayed count"]) + np.float32(_LEAST_WEIGHT))

    @cached_property
    def popularity(self) -> Floats:
        """How many rows have each item or, with time, have had it lately."""
        if not self.evidence.has_time:
            return self.item_sizes.astype(np.float32)
        return self._by_item(np.exp(-self.of_pairs["days since last"] / np.float32(self._scale)))

    @cached_property
    def of_pairs(self) -> dict[str, Floats]:
        """The features of each pair that exists."""
        if not self.evidence.has_time:
            return {}
        ages = (self.cutoff - self.evidence.events.moments[self._visible]).astype(np.float32)
        lasts = self._firsts + self.counts.astype(int) - 1
        later_occasions = (
            self._occasions[self.evidence.events.first[self._visible]] - self.evidence.occasions[self._visible]
        )
        later_occasions = later_occasions.astype(np.float32)
        return {
            "count": self.counts,
            "days since last": ages[lasts],
            "days since first": ages[self._firsts],
            "decayed count": self._by_pair(np.exp(-ages / np.float32(self._scale))),
            "slowly decayed count": self._by_pair(np.exp(-ages / np.float32(_SLOWER * self._scale))),
            "occasions since last": later_occasions[lasts],
            "count decayed by occasion": self._by_pair(np.float32(_BY_OCCASION) ** later_occasions),
        }

    @cached_property
    def amounts(self) -> dict[str, Floats]:
        """The mean of each pair's amounts, on a scale like the logarithm."""
        means = {}
        for name, values in self.evidence.amounts.items():
            means[name] = self._by_pair(np.arcsinh(np.nan_to_num(values[self._visible]))) / self.counts
        return means

    @cached_property
    def of_rows(self) -> dict[str, Floats]:
        """The features of each row."""
        sizes = self.row_sizes
        features: dict[str, np.ndarray] = {
            "items": sizes,
            "usual popularity": _ratio(self._by_row(np.log1p(self.item_sizes)[self._items]), sizes),
        }
        features |= {f"avg({name})": _ratio(self._by_row(values), sizes) for name, values in self.amounts.items()}
        if self.evidence.has_time:
            pairs = self.of_pairs
            features["occasions"] = self._occasions
            features["repeat rate"] = _ratio(self._by_row(self.counts), sizes)
            features["decayed count"] = self._by_row(pairs["decayed count"])
            features["days since last"] = _extreme(np.fmin, self._rows, pairs["days since last"], len(sizes))
            features["days since first"] = _extreme(np.fmax, self._rows, pairs["days since first"], len(sizes))
        return self._with_content(features, self.evidence.rows)

    @cached_property
    def of_items(self) -> dict[str, Floats]:
        """The features of each item. With time, its counts are shares, so that they do not grow with the business."""
        sizes = self.item_sizes
        rows = max(int(np.count_nonzero(self.row_sizes)), 1)
        features: dict[str, Floats] = {"share of rows": sizes / rows}
        features |= {f"avg({name})": _ratio(self._by_item(values), sizes) for name, values in self.amounts.items()}
        if self.evidence.has_time:
            since_last = self.of_pairs["days since last"]
            for name, span in _SPANS.items():
                is_recent = since_last <= span * self._scale
                active = int(np.count_nonzero(self._by_row(is_recent.astype(np.float32))))
                features[f"share in last {name}"] = self._by_item(is_recent.astype(np.float32)) / max(active, 1)
            floor = 1 / rows
            features["trend"] = (features["share in last window"] + floor) / (
                features["share in last 3 windows"] + floor
            )
            features["latest trend"] = (features["share in last quarter window"] + floor) / (
                features["share in last window"] + floor
            )
            features["repeat rate"] = self._by_item((self.counts > 1).astype(np.float32)) / (sizes + 3)
            features["days since last"] = _extreme(np.fmin, self._items, since_last, len(sizes))
            features["days since first"] = _extreme(np.fmax, self._items, self.of_pairs["days since first"], len(sizes))
        return self._with_content(features, self.evidence.items)

    def known(self, pairs: TimedPairs, shape: tuple[int, int]) -> Matrix:
        """Return the links or tokens that are known by the cutoff."""
        return self.remembered(pairs, "matrix", lambda: pairs.matrix(pairs.moments < self.cutoff, shape))

    def links(self, side: Side, pairs: TimedPairs) -> Matrix:
        return self.known(pairs, (side.count, side.count))

    def content(self, side: Side) -> Matrix:
        """Return the tokens of each row or item, weighted by how rare they are, with the length 1."""

        def compute() -> Matrix:
            tokens = self.known(side.tokens, (side.count, len(side.vocabulary)))
            return unit_rows(scaled(tokens, columns=np.log1p(side.count / sums(tokens, axis=0))))

        return self.remembered(side.tokens, "content", compute)

    def remembered(self, pairs: TimedPairs, name: object, compute: Callable[[], Value]) -> Value:
        """Return something that is computed from some links or tokens alone. Only its latest form is kept."""
        state = pairs.known_by(self.cutoff)
        kept = cast(tuple[int, Value] | None, pairs.memo.get(name))
        if kept is None or kept[0] != state:
            kept = pairs.memo[name] = state, compute()
        return kept[1]

    def banned(self, rows: Ints) -> Matrix | None:
        """Return the items that are not to be listed for some rows."""
        banned = self.pairs[rows] if self.evidence.only_new else None
        if self.evidence.are_rows:
            itself = identity(self.evidence.rows.count)[rows]
            banned = itself if banned is None else banned + itself
        return banned

    @cached_property
    def _scale(self) -> float:
        span = self.cutoff - self.evidence.events.moments.min()
        return max(self.evidence.window, float(span) / _SCALES_IN_HISTORY)

    @cached_property
    def _occasions(self) -> Ints:
        latest = np.zeros(self.evidence.rows.count, self.evidence.occasions.dtype)
        np.maximum.at(latest, self.evidence.events.first[self._visible], self.evidence.occasions[self._visible])
        return latest

    def _by_pair(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._firsts) if len(values) else values

    def _by_row(self, values: Floats) -> Floats:
        return np.bincount(self._rows, values, self.evidence.rows.count).astype(np.float32)

    def _by_item(self, values: Floats) -> Floats:
        return np.bincount(self._items, values, self.evidence.items.count).astype(np.float32)

    def _with_content(self, features: dict[str, np.ndarray], side: Side) -> dict[str, Floats]:
        for links in side.links:
            features[f"count({links.name})"] = np.diff(self.links(side, links).indptr)
        for name, (positions, values, moments) in side.numbers.items():
            is_known = moments < self.cutoff
            sizes = np.bincount(positions[is_known], minlength=side.count)
            totals = np.bincount(positions[is_known], values[is_known], side.count)
            features[name] = totals if name.startswith("count(") else _ratio(totals, sizes)
        if self.evidence.has_time and not np.isnan(side.since).all():
            features["days since it was added"] = self.cutoff - side.since
        return {name: values.astype(np.float32) for name, values in features.items()}


def _ratio(totals: np.ndarray, sizes: Ints) -> Floats:
    return np.where(sizes > 0, totals / np.maximum(sizes, 1), np.nan)


def _extreme(pick: np.ufunc, positions: Ints, values: Floats, count: int) -> Floats:
    extremes = np.full(count, np.nan, np.float32)
    pick.at(extremes, positions, values)
    return extremes
