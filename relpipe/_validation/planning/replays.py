"""Folds that replay earlier forecasts, for examples that have several steps or follow seasons.

A fold tests all steps of some cutoffs, and hides every label whose window had not ended by the first of them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints
from relpipe._core.evidence.folds import Fold, Holdout, Order, effective_size
from relpipe._core.names import counted

_ENOUGH_TESTED = 1500  # examples. A fold with fewer takes in more cutoffs,
_ENOUGH_TESTED_SHARE = 0.08  # unless it has this share of the known ones
_LEAST_VISIBLE = 0.1  # of the known examples, that a fold leaves to learn from
_SLACK = 0.1  # of a window, since months differ in length
_MANY_SERIES = 20  # from which they are the independent units, and not the windows
_LEAST_EFFECTIVE = 0.25  # of the tested examples, that weighting must leave them worth
_TILTS = np.linspace(-6, 6, 241)


class _Replayed(NamedTuple):
    """The cutoffs that can be replayed, the latest first."""

    cutoffs: Floats
    steps: int  # that are known of each


@dataclass(frozen=True)
class Replay:
    """Where each example lies in its series. Times are in days."""

    cutoffs: Floats
    starts: Floats  # of the window that its label covers
    steps: Ints  # from 1
    series: Ints
    spreads: Floats  # how large an error is to be expected, or NaN
    cycle: float  # the days of the longest season, or 0

    def among(self, rows: Ints) -> "Replay":
        return Replay(
            self.cutoffs[rows], self.starts[rows], self.steps[rows], self.series[rows], self.spreads[rows], self.cycle
        )

    def holdout(self, known: Ints, to_predict: Ints, most_folds: int) -> Holdout | None:
        """Replay the latest forecast whose steps are all known, the one of the same season, and then earlier ones."""
        today = float(self.cutoffs[to_predict].min())
        gap = (1 - _SLACK) * (today - self.starts[known].max())
        steps = int(self.steps[to_predict].max())
        replayed = self._replayable(known, gap, steps) if gap > 0 else None
        if replayed is None:
            return None
        folds: list[Fold] = []
        left = replayed.cutoffs
        has_same_season = False
        while len(folds) < most_folds and len(left):
            first = left[0]
            if len(folds) == 1 and self.cycle and (same := self._of_same_season(left, today)) is not None:
                first, has_same_season = same, True
            elif folds:  # forecasts that share few of their windows tell more
                apart = left[left <= self.cutoffs[folds[0].tested].min() - gap * replayed.steps / 2]
                first = apart[0] if len(apart) else left[-1]
            folds.append(self._fold(known, left[left <= first], gap))
            left = np.setdiff1d(left, self.cutoffs[folds[-1].tested])[::-1]
        if len(folds) == 1:  # stacking needs two
            folds = [
                folds[0].testing(np.arange(len(folds[0].tested)) % 2 == half)
                for half in range(min(2, len(folds[0].tested)))
            ]
        units = (
            self.series
            if len(np.unique(self.series[known])) >= _MANY_SERIES
            else np.unique(self.starts, return_inverse=True)[1]
        )
        return Holdout(
            "temporal",
            _reason(
                len(np.unique(np.concatenate([self.cutoffs[fold.tested] for fold in folds]))),
                replayed.steps,
                steps,
                has_same_season,
            ),
            self._weighted(folds, to_predict),
            clusters=units,
            asked=len(to_predict),
            asked_clusters=effective_size(np.bincount(units[to_predict])),
            unmatched=1 - replayed.steps / steps,
            by_fold=True,
            order=Order("start", "time", self.starts),
        )

    def _replayable(self, known: Ints, gap: float, steps: int) -> _Replayed | None:
        """Return the cutoffs that leave enough to learn from, and have all steps or else as many as any has."""
        cutoffs, cutoff_of_row = np.unique(self.cutoffs[known], return_inverse=True)
        steps_known = np.zeros(len(cutoffs), int)
        np.maximum.at(steps_known, cutoff_of_row, self.steps[known])
        visible = np.searchsorted(np.sort(self.starts[known]), cutoffs - gap, side="right")
        leaves_enough = visible >= max(_LEAST_VISIBLE * len(known), 1)
        if not leaves_enough.any():
            return None
        most = min(int(steps_known[leaves_enough].max()), steps)
        latest = cutoffs[leaves_enough & (steps_known >= most)].max()
        return _Replayed(cutoffs[leaves_enough & (cutoffs <= latest)][::-1], most)

    def _of_same_season(self, cutoffs: Floats, today: float) -> float | None:
        """Return the latest of some cutoffs that lies a whole number of cycles before today."""
        cycles = (today - cutoffs) / self.cycle
        distance = np.abs(cycles - cycles.round()) * self.cycle
        window = np.abs(np.diff(np.unique(self.starts))).min(initial=self.cycle)
        fitting = cutoffs[(distance <= window / 2) & (cycles > 0.5)]
        return float(fitting[0]) if len(fitting) else None

    def _fold(self, known: Ints, cutoffs: Floats, gap: float) -> Fold:
        """Test the first of some cutoffs, and as many of the next as it takes to have enough examples."""
        candidates = known[np.isin(self.cutoffs[known], cutoffs)]
        latest_first = np.sort(self.cutoffs[candidates])[::-1]
        enough = max(round(min(_ENOUGH_TESTED, _ENOUGH_TESTED_SHARE * len(known))), 1)
        first = latest_first[min(enough, len(latest_first)) - 1]
        tested = candidates[self.cutoffs[candidates] >= first]
        return Fold(known[self.starts[known] > first - gap], tested, np.ones(len(tested)), after=float(first - gap))

    def _weighted(self, folds: list[Fold], to_predict: Ints) -> tuple[Fold, ...]:
        """Tilt the weights toward larger or smaller examples, until they are expected to err as today's will."""
        sizes = self.spreads[np.concatenate([fold.tested for fold in folds])]
        wanted = self.spreads[to_predict]
        if not (np.nansum(sizes) > 0 and np.nansum(wanted) > 0):
            return tuple(folds)
        sizes = np.nan_to_num(sizes, nan=np.nanmean(sizes))
        logarithms = np.log(sizes / sizes.mean() + 1)
        weights = np.exp(np.outer(_TILTS, logarithms - logarithms.max() / 2).clip(-50, 50))
        weights /= weights.mean(axis=1, keepdims=True)
        is_usable = np.square(weights).mean(axis=1) <= 1 / _LEAST_EFFECTIVE
        mismatch = np.abs(np.log(weights @ sizes / len(sizes) / np.nanmean(wanted))) + 1e-6 * np.abs(_TILTS)
        best = weights[np.where(is_usable, mismatch, math.inf).argmin()]
        ends = np.cumsum([len(fold.tested) for fold in folds])[:-1]
        return tuple(replace(fold, weights=part) for fold, part in zip(folds, np.split(best, ends), strict=True))


def _reason(cutoffs: int, steps_known: int, steps: int, has_same_season: bool) -> str:
    reason = f"Checked by replaying {counted(cutoffs, 'earlier forecast')}"
    if steps > 1:
        reason += f" of {counted(steps_known, 'step')}"
    if has_same_season:
        reason += ", among them that of the same season"
    if steps_known < steps:
        reason += ". The history is too short to check the later steps, so they may be worse"
    return f"{reason}."
