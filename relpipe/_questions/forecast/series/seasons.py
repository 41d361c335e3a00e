"""Seasonal indices: by what factor a window's place in a cycle moves a row from its moving average.

An index is kept as far as it repeats from one cycle to the next. That of all rows comes first, then that of each group
on what is left, and last the row's own. So a short or sparse series gets the seasons of the rows that are like it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.durations import Duration
from relpipe._core.evidence import Floats
from relpipe._questions.forecast.series.cycles import Cycle, CycleName, windows_in
from relpipe._questions.forecast.series.panel import TINY, Panel, ratio

_KEPT_PER_CYCLE: dict[CycleName, float] = {"day": 0.97, "week": 0.97, "month": 0.95, "year": 0.8}  # of a weight
_SHORTEST_AVERAGE = 12  # windows
_COARSE_BINS = 13  # of a year of many windows, whose broad shape is estimated before its single weeks or days
_LEAST_FACTOR = 0.001
_PRESUMED_PAIRS = 30.0  # that the other series' repetition counts as, beside a series' own pairs of cycles
_LEAST_REPETITION = 0.02  # the correlation between cycles, below which a season is not worth following
_STANDARD_ERRORS = 2.5  # that it must reach


Stage = tuple[CycleName, int, int]  # a cycle, its number of bins, and the number of a way to pool the rows


class Seasons(NamedTuple):
    """What following some cycles gave."""

    factors: Floats  # (windows, rows)
    found: list[CycleName]  # those that repeat by more than luck
    repetitions: dict[Stage, float]  # the usual correlation between cycles


def follow_seasons(
    panel: Panel,
    known: Floats,
    names: Sequence[CycleName],
    starts: Sequence[datetime],
    within: Duration,
    repetitions: Mapping[Stage, float],
) -> Seasons:
    """Estimate the factors of some cycles for the windows with these starts, beyond the factors that are `known`.

    An earlier cutoff has seen too few cycles to tell how far they repeat, so it may be given today's `repetitions`.
    """
    seasons = Seasons(np.ones(known.shape), [], {})
    first, end = panel.spans
    for name in names:
        count = windows_in(name, within)
        if panel.past < count:
            continue
        width = count * math.ceil(_SHORTEST_AVERAGE / count)
        has_full_cycle = end - first >= count
        for cycle in _resolutions(name, count, starts, panel.past):
            for number, pooling in enumerate([*panel.poolings(), None]):
                expected = panel.expected(known * seasons.factors, width) * has_full_cycle
                surplus = panel.values[: panel.past] * has_full_cycle - expected
                if pooling:
                    bins = _Bins.of(cycle, surplus @ pooling.summing, expected @ pooling.summing)
                else:
                    bins = _Bins.of(cycle, surplus, expected)
                usual, pairs = bins.usual_repetition(None if pooling else panel.pooled)
                seasons.repetitions[name, cycle.bins, number] = usual
                if usual >= _LEAST_REPETITION and usual * math.sqrt(pairs) >= _STANDARD_ERRORS:
                    seasons.found.extend({name} - set(seasons.found))
                indices = bins.indices(repetitions.get((name, cycle.bins, number), usual))
                factors = _spread(cycle, is_coarse=cycle.bins < count) @ indices
                seasons.factors[:] *= factors[:, pooling.groups] if pooling else factors
    return seasons


def _resolutions(name: CycleName, count: int, starts: Sequence[datetime], anchor: int) -> Iterator[Cycle]:
    if name == "year" and count > 2 * _COARSE_BINS:
        yield Cycle.of(name, _COARSE_BINS, starts, anchor)
    yield Cycle.of(name, count, starts, anchor)


class _Bins(NamedTuple):
    """What some series have shown in the bins of one cycle."""

    surplus: Floats  # (bins, series): how far the outcomes lay above what was expected, as a share of that
    visits: Floats  # (bins, series): how many cycles that is worth
    repetition: Floats  # each series' correlation between cycles
    pairs: Floats  # the number of pairs of visits that this rests on

    @classmethod
    def of(cls, cycle: Cycle, surplus: Floats, expected: Floats) -> "_Bins":
        to_visits, to_bins = _summing(cycle, len(surplus))
        surplus = to_visits @ surplus
        expected = to_visits @ expected
        surpluses = to_bins @ surplus
        exposures = to_bins @ expected
        squared_surpluses = to_bins.power(2) @ np.square(surplus)
        squared_exposures = to_bins.power(2) @ np.square(expected)

        # Products of different visits to one bin measure the season alone, and squares the season with the noise.
        pair_weight = (np.square(exposures) - squared_exposures).sum(axis=0)
        season = ratio((np.square(surpluses) - squared_surpluses).sum(axis=0), pair_weight)
        total = ratio(squared_surpluses.sum(axis=0), squared_exposures.sum(axis=0))
        visits = ratio(np.square(exposures), squared_exposures)
        pairs = (visits * (visits - 1) / 2).clip(min=0).sum(axis=0) * (total > TINY)
        return cls(ratio(surpluses, exposures), visits, ratio(season, total).clip(-1, 1), pairs)

    def usual_repetition(self, among_first: int | None) -> tuple[float, float]:
        """Return the mean correlation between cycles, and the number of pairs that it rests on."""
        pairs = self.pairs[:among_first]
        return float(self.repetition[:among_first] @ pairs / max(pairs.sum(), TINY)), float(pairs.sum())

    def indices(self, usual: float) -> Floats:
        """Return each series' index in each bin, shrunk toward 1 as far as it may be noise."""
        repetition = ((self.pairs * self.repetition + _PRESUMED_PAIRS * usual) / (self.pairs + _PRESUMED_PAIRS)).clip(
            0, 1
        )
        kept = ratio(repetition * self.visits, repetition * self.visits + 1 - repetition)
        return np.asarray(np.maximum(1 + kept * self.surplus, _LEAST_FACTOR))


def _summing(cycle: Cycle, past: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the matrices that sum past windows by their visit to a bin, and visits by bin. Recent ones weigh more."""
    bins = cycle.bin_of_window[:past]
    is_new_visit = np.r_[True, bins[1:] != bins[:-1]]
    visit_of_window = np.cumsum(is_new_visit) - 1
    count = int(is_new_visit.sum())
    cycles_ago = (count - 1 - np.arange(count)) // cycle.bins
    weights = _KEPT_PER_CYCLE[cycle.name] ** cycles_ago
    to_visits = sparse.csr_array((np.ones(past), (visit_of_window, np.arange(past))), (count, past))
    return to_visits, sparse.csr_array((weights, (bins[is_new_visit], np.arange(count))), (cycle.bins, count))


def _spread(cycle: Cycle, *, is_coarse: bool) -> sparse.csr_array:
    """Return the matrix that gives each window the index of its bin or, if bins are coarse, one between two."""
    count = len(cycle.places)
    if not is_coarse:
        return sparse.csr_array((np.ones(count), (np.arange(count), cycle.bin_of_window)), (count, cycle.bins))
    before = np.floor(cycle.places).astype(int)
    share_of_next = cycle.places - before
    bins = np.r_[before, before + 1] % cycle.bins
    cells = np.r_[1 - share_of_next, share_of_next], (np.tile(np.arange(count), 2), bins)
    return sparse.csr_array(cells, (count, cycle.bins))
