"""The series of many rows over the same windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints, Mask

TINY = 1e-12

_SIGNED = 0.1  # of a series' absolute total. With more of it below zero, its effects are not shares of its level
_ONE_OFF = 10.0  # times the next largest value of a series, from which one is taken for a mistake or a bulk order
_FEWEST_TO_JUDGE = 12  # values other than zero, for that
_LIFT = 6.0  # times the usual size of such a series, which is added to it so that shares act like sums


class Pooling(NamedTuple):
    """One way to put rows in groups."""

    groups: Ints  # of each row
    summing: sparse.csr_array  # (rows, groups), which sums the pooled rows of each group


@dataclass(frozen=True)
class Panel:
    """Series on their own scales. Every matrix has a line for each window, and a column for each row.

    The first `pooled` rows are those from which all rows borrow. They are the same whichever others are in the panel.
    """

    values: Floats  # (outcome + lift) / size, and 0 where there is none
    is_seen: Mask  # whether a window has an outcome
    past: int  # the number of windows that anything may be learned from
    size: Floats
    lift: Floats
    groupings: Sequence[Ints]  # each numbers the rows that share a parent or a category, from 0
    pooled: int

    @classmethod
    def of(cls, outcomes: Floats, past: int, groupings: Sequence[Ints], pooled: int) -> "Panel":
        """Scale outcomes, which are NaN where there is none, by what their first `past` windows show."""
        is_seen = ~np.isnan(outcomes)
        filled = np.where(is_seen, outcomes, 0.0)
        before = filled[:past]
        _cut_back_one_offs(before)
        usual_size = np.abs(before).sum(axis=0) / np.maximum(np.count_nonzero(before, axis=0), 1)
        is_signed = -before.clip(max=0).sum(axis=0) > _SIGNED * np.abs(before).sum(axis=0)
        if is_signed[:pooled].sum() > _SIGNED * pooled:  # then the others are above zero only by chance
            is_signed[:] = True
        lift = np.where(is_signed, _LIFT * usual_size, 0.0)
        size = np.where(usual_size > 0, usual_size + lift, 1.0)
        return cls(np.where(is_seen, (filled + lift) / size, 0.0), is_seen, past, size, lift, groupings, pooled)

    @property
    def rows(self) -> int:
        return len(self.size)

    @property
    def is_signed(self) -> bool:
        """Whether the rows that all borrow from lie on either side of zero."""
        return bool(np.count_nonzero(self.lift[: self.pooled]) > _SIGNED * self.pooled)

    def weighted(self, weights: Floats) -> "Panel":
        """Return the panel with each window's values times a weight. The factors that go with it need the same."""
        return replace(self, values=self.values * weights[: len(self.values), None])

    def only_pooled(self) -> "Panel":
        """Return the panel of the rows from which all borrow."""
        pooled = slice(self.pooled)
        groupings = [groups[pooled] for groups in self.groupings]
        return Panel(
            self.values[:, pooled],
            self.is_seen[:, pooled],
            self.past,
            self.size[pooled],
            self.lift[pooled],
            groupings,
            self.pooled,
        )

    @cached_property
    def spans(self) -> tuple[Ints, Ints]:
        """Each row's first window with an outcome, and the one after its last. Only the `past` counts."""
        is_seen = self.is_seen[: self.past]
        return is_seen.argmax(axis=0), self.past - is_seen[::-1].argmax(axis=0)

    def poolings(self) -> Iterator[Pooling]:
        """Yield each way to pool several rows, the widest first. Rows with a lift are kept apart from the others."""
        for groups in [np.zeros(self.rows, int), *self.groupings] if self.rows > 1 else ():
            apart = 2 * groups + (self.lift > 0)
            cells = np.ones(self.pooled), (np.arange(self.pooled), apart[: self.pooled])
            yield Pooling(apart, sparse.csr_array(cells, (self.rows, apart.max() + 1)))

    def expected(self, factors: Floats, width: int) -> Floats:
        """Return what each past window would hold if a row followed these factors around its moving average.

        The average covers `width` windows. Near a series' ends it is that of the nearest full stretch, carried on.
        """
        exposure = factors[: self.past] * self.is_seen[: self.past]
        totals = _running_totals(self.values[: self.past])
        exposures = _running_totals(exposure)
        width = min(width, self.past)
        averages = ratio(totals[width:] - totals[:-width], exposures[width:] - exposures[:-width])

        first, end = self.spans
        latest = np.maximum(end - width, 0)
        earliest = np.minimum(first, latest)
        wanted = np.arange(self.past)[:, None] - (width - 1) / 2
        nearest = np.clip(np.floor(wanted).astype(int), earliest, latest)
        level = np.take_along_axis(averages, nearest, axis=0)
        rows = np.arange(self.rows)
        before_latest = np.maximum(latest - width, earliest)
        slope = (averages[latest, rows] - averages[before_latest, rows]) / width
        carried_on = level + slope * np.maximum(wanted - latest, 0)
        return np.asarray(np.maximum(carried_on, level / 2).clip(min=0) * exposure)


def _cut_back_one_offs(values: Floats) -> None:
    """Lower a value that dwarfs all others of its series to the next largest, unless it may start a new level."""
    if len(values) < _FEWEST_TO_JUDGE:
        return
    sizes = np.abs(values)
    second, largest = np.partition(sizes, -2, axis=0)[-2:]
    rows = np.flatnonzero((largest > _ONE_OFF * second) & (np.count_nonzero(sizes, axis=0) >= _FEWEST_TO_JUDGE))
    windows = sizes[:, rows].argmax(axis=0)
    values[windows, rows] *= np.where(windows < len(values) - 1, second[rows] / largest[rows], 1)


def _running_totals(values: Floats) -> Floats:
    totals = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, and give 0 where the denominator is next to nothing."""
    result = np.zeros(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)))
    return np.asarray(np.divide(numerator, denominator, out=result, where=denominator > TINY))
