"""Seasonal indices: by what factor a window's place in a cycle moves a row from its moving average.

An index is kept as far as it repeats from one cycle to the next. That of all rows comes first, then that of each group
on what is left, and last the row's own. So a short or sparse series gets the seasons of the rows that are like it.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.durations import Duration
from relpipe._core.evidence import Floats
from relpipe._questions.forecast.series.changes import changes_repeat
from relpipe._questions.forecast.series.cycles import Cycle, CycleName, windows_in
from relpipe._questions.forecast.series.panel import TINY, Panel, Pooling, ratio

_KEPT_PER_CYCLE: dict[CycleName, float] = {"day": 0.97, "week": 0.97, "month": 0.95, "year": 0.8}  # of a weight
_SHORTEST_AVERAGE = 12  # windows
_STRETCHES_OF_A_YEAR = 10  # within each of which weeks or days share the broad shape of the year
_PEAK = 3.0  # standard errors, from which a bin that repeats stands out by itself
_USUAL_MISFIT = 2.0  # times the median of the bins, up to which a bin is trusted in full
_SEVERAL_VISITS = 1.2  # that a bin must be worth, to show whether it repeats
_LEAST_FACTOR = 0.001
_PRESUMED_PAIRS = 30.0  # that the other series' repetition counts as, beside a series' own pairs of cycles
_LEAST_REPETITION = 0.02  # the correlation between cycles, below which a season is not worth following
_STANDARD_ERRORS = 2.5  # that it must reach


Stage = tuple[CycleName, int]  # a cycle, and the number of a way to pool the rows


class Seasons(NamedTuple):
    """What following some cycles gave."""

    factors: Floats  # (windows, rows)
    trust: Floats  # of each window, up to 1. One whose place in the year is erratic says little of the level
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
    seasons = Seasons(np.ones(known.shape), np.ones(len(known)), [], {})
    first, end = panel.spans
    for name in names:
        count = windows_in(name, within)
        if panel.past < count:
            continue
        width = count * math.ceil(_SHORTEST_AVERAGE / count)
        has_full_cycle = end - first >= count
        cycle = Cycle.of(name, count, starts, panel.past)
        before = known * seasons.factors
        for number, pooling in enumerate([*panel.poolings(), None]):
            expected = panel.expected(known * seasons.factors, width) * has_full_cycle
            surplus = panel.values[: panel.past] * has_full_cycle - expected
            if pooling:
                bins = _Bins.of(cycle, surplus @ pooling.summing, expected @ pooling.summing)
            else:
                bins = _Bins.of(cycle, surplus, expected)
            usual, pairs = bins.usual_repetition(None if pooling else panel.pooled)
            seasons.repetitions[name, number] = usual
            is_likely = usual >= _LEAST_REPETITION and usual * math.sqrt(pairs) >= _STANDARD_ERRORS
            if is_likely and not repetitions and name not in seasons.found:
                seasons.found.extend([name] if _is_confirmed(panel, before, cycle, pooling) else [])
            nearby = count // _STRETCHES_OF_A_YEAR | 1 if name == "year" else 1
            indices = bins.indices(repetitions.get((name, number), usual), nearby)[cycle.bin_of_window]
            seasons.factors[:] *= indices[:, pooling.groups] if pooling else indices
        if name == "year":
            seasons.trust[:] = _trust(panel.only_pooled(), (known * seasons.factors)[:, : panel.pooled], cycle, width)
    seasons.factors[:] = np.maximum(seasons.factors, _LEAST_FACTOR)
    return seasons


def _is_confirmed(panel: Panel, factors: Floats, cycle: Cycle, pooling: Pooling | None) -> bool:
    past = slice(panel.past)
    values, exposures = panel.values[past], factors[past] * panel.is_seen[past]
    if pooling:
        return changes_repeat(cycle, values @ pooling.summing, exposures @ pooling.summing)
    return changes_repeat(cycle, values[:, : panel.pooled], exposures[:, : panel.pooled])


def _trust(panel: Panel, factors: Floats, cycle: Cycle, width: int) -> Floats:
    """Return less than 1 for the windows whose bins fit far worse than most, as those around a moving holiday do."""
    expected = panel.expected(factors, width)
    bins = cycle.bin_of_window[: panel.past]
    errors = np.bincount(bins, np.square(panel.values[: panel.past] - expected).sum(axis=1), cycle.bins)
    sizes = np.bincount(bins, np.square(expected).sum(axis=1), cycle.bins)
    misfit = ratio(errors.astype(float), sizes.astype(float))
    usual = _USUAL_MISFIT * np.median(misfit) + TINY
    return np.asarray(usual / np.maximum(misfit, usual))[cycle.bin_of_window]


class _Bins(NamedTuple):
    """What some series have shown in the bins of one cycle."""

    surplus: Floats  # (bins, series): how far the outcomes lay above what was expected, as a share of that
    visits: Floats  # (bins, series): how many cycles that is worth
    agreement: Floats  # (bins, series): from 0 where one visit has all of the surplus, to 1 where all have the same
    variance: Floats  # of each series' surpluses in single visits
    repetition: Floats  # each series' correlation between cycles
    pairs: Floats  # the number of pairs of visits that this rests on
    covered: Floats  # the share of the variance that lies in the bins with several visits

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
        products = ratio(np.square(surpluses) - squared_surpluses, np.square(exposures) - squared_exposures)
        squares = ratio(squared_surpluses, squared_exposures)
        visits = ratio(np.square(exposures), squared_exposures)
        weights = exposures * (visits > _SEVERAL_VISITS)
        repeated = (weights * squares).sum(axis=0)
        repetition = ratio((weights * products).sum(axis=0), repeated).clip(-1, 1)
        total = (exposures * squares).sum(axis=0)
        pairs = (visits * (visits - 1) / 2).clip(min=0).sum(axis=0) * (repeated > TINY)
        shares = ratio(surpluses, exposures)
        agreement = ratio(products, np.square(shares)).clip(0, 1) * (visits > _SEVERAL_VISITS)
        variance = ratio(total, exposures.sum(axis=0))
        return cls(shares, visits, agreement, variance, repetition, pairs, ratio(repeated, total))

    def usual_repetition(self, among_first: int | None) -> tuple[float, float]:
        """Return the mean correlation between cycles, and the number of pairs that it rests on."""
        pairs = self.pairs[:among_first]
        return float(self.repetition[:among_first] @ pairs / max(pairs.sum(), TINY)), float(pairs.sum())

    def indices(self, usual: float, nearby: int) -> Floats:
        """Return each series' index in each bin: the broad shape of so many `nearby` bins, and the bin's own detail.

        Each is shrunk as far as it may be noise. A peak that comes in every cycle is kept whole, and in its place.
        """
        pairs = self.pairs * self.covered
        repetition = (pairs * self.repetition + _PRESUMED_PAIRS * usual) / (pairs + _PRESUMED_PAIRS)
        season = self.variance * repetition.clip(0, 1)
        noise = self.variance - season
        broad = np.zeros_like(self.surplus)
        detail = season
        if nearby > 1:
            visits = _around(self.visits, nearby)
            for _ in range(2):
                rest = self.surplus - (self.surplus - broad) * self._peaks(self.surplus - broad, noise)
                broad = ratio(_around(self.visits * rest, nearby), visits)
            broad *= ratio(season * visits, season * visits + noise)
            seen = (self.visits * np.square(self.surplus - broad)).sum(axis=0) - noise * (self.visits > 0).sum(axis=0)
            detail = ratio(seen, self.visits.sum(axis=0)).clip(0, season)
        kept = ratio(detail * self.visits, detail * self.visits + noise)
        kept = np.maximum(kept, self._peaks(self.surplus - broad, noise))
        return np.asarray(np.maximum(1 + broad + kept * (self.surplus - broad), _LEAST_FACTOR))

    def _peaks(self, departures: Floats, noise: Floats) -> Floats:
        """Return how much of each departure is a peak or a trough that repeats."""
        squares = np.square(departures) * self.visits
        return np.asarray(self.agreement * ratio(squares - _PEAK**2 * noise, squares).clip(min=0))


def _around(values: Floats, count: int) -> Floats:
    """Sum each bin with its neighbors, the nearer ones weighing more."""
    weights = 1 - np.abs(np.arange(1 - count, count)) / count
    from scipy import ndimage  # every command loads this module, and only a forecast needs it

    return np.asarray(ndimage.convolve1d(values, np.square(weights), axis=0, mode="wrap"))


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
