"""From the series of some rows to what each cutoff could have said of each step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from relpipe._core.durations import Duration
from relpipe._core.evidence import Floats
from relpipe._questions.forecast.plans.cells import by_row
from relpipe._questions.forecast.series.borrowing import with_borrowed
from relpipe._questions.forecast.series.cycles import CycleName, windows_in
from relpipe._questions.forecast.series.effects import PlanEffects
from relpipe._questions.forecast.series.grid import FetchedRows, Grid
from relpipe._questions.forecast.series.panel import Panel
from relpipe._questions.forecast.series.seasons import Seasons, Stage, follow_seasons
from relpipe._questions.forecast.series.smoothing import smooth, steps_of_drift

_LEAST_HISTORY = 120  # windows
_CYCLES_OF_HISTORY = 20
_MOST_HISTORY = 2200  # windows
_NOISE_POWER = 0.75  # of a window's factor, with which its noise grows. Counts have a half, and shares a whole
_LEAST_FACTOR = 1e-6
_LEAST_SPREAD = 1e-3  # of the level, for a series that has been exact so far


class Parts(NamedTuple):
    """One cutoff's forecast, in the unit of the outcome. Each part has the shape (steps, rows)."""

    level: Floats
    trend: Floats  # this and the next two are what each adds
    season: Floats
    plans: Floats
    spread: Floats  # the typical error

    @property
    def smoothed(self) -> Floats:
        return self.level + self.trend + self.season + self.plans


def history_for(seasons: Sequence[CycleName], within: Duration) -> int:
    """Return how many windows before a cutoff are read."""
    longest = max((windows_in(name, within) for name in seasons), default=0)
    return min(max(_LEAST_HISTORY, _CYCLES_OF_HISTORY * longest), _MOST_HISTORY)


@dataclass(frozen=True)
class Forecaster:
    """Forecasts by seasons, plans and smoothing. Its first forecast must be today's, which the earlier ones follow."""

    seasons: Sequence[CycleName]
    steps: int
    _repetitions: dict[Stage, float] = field(default_factory=dict)

    def seasons_found(self, grid: Grid, rows: FetchedRows, values: Floats) -> list[CycleName]:
        """Return those of the seasons that the rows' `values` show."""
        return self._fit(grid, rows, values, [grid.past], {})[1].found

    def forecasts(self, grid: Grid, rows: FetchedRows, values: Floats, cutoffs: Sequence[int]) -> Iterator[Parts]:
        """Yield the forecast at each of some rising cutoffs. Seasons and effects are those of the first."""
        panel, seasons, effects, of_plans = self._fit(grid, rows, values, cutoffs, self._repetitions)
        if not self._repetitions:
            self._repetitions.update(seasons.repetitions)
        skipped = cutoffs[0] - panel.past
        never_negative = ~(values[skipped : cutoffs[0]] < 0).any(axis=0)
        factors = seasons.factors * of_plans * seasons.trust[:, None]
        states = smooth(panel.weighted(seasons.trust), factors, [cutoff - skipped for cutoff in cutoffs])
        for cutoff, own in zip(cutoffs, states, strict=True):
            state = with_borrowed(own, panel)
            level = np.where(never_negative, state.level.clip(min=0), state.level)
            with_trend = level + state.drift * steps_of_drift(self.steps)[:, None]
            with_trend = np.where(never_negative, with_trend.clip(min=0), with_trend)
            season = seasons.factors[cutoff - skipped :][: self.steps]
            plans = np.ones_like(season)
            if effects:
                ahead = by_row(rows.plans, [cells.ahead(cutoff, self.steps) for cells in rows.plans])
                plans = effects.factors(
                    ahead, by_row(rows.plans, [cells.past[:, cutoff - 1 : cutoff] for cells in rows.plans])
                )
            closes = grid.days[cutoff + 1 :][: self.steps, None]
            is_too_early = np.isfinite(rows.since) & (rows.since >= closes)  # for a row that is planned to begin later
            plans = np.where(is_too_early, _LEAST_FACTOR, plans)
            growth = np.sqrt(1 + np.arange(self.steps)[:, None] * np.square(state.rate))
            noise = np.maximum(state.noise, _LEAST_SPREAD * np.abs(level))
            yield Parts(
                level=np.broadcast_to(level - panel.lift, season.shape),
                trend=with_trend - level,
                season=with_trend * (season - 1),
                plans=with_trend * season * (plans - 1),
                spread=noise * growth * (season * plans) ** _NOISE_POWER,
            )

    def _fit(
        self, grid: Grid, rows: FetchedRows, values: Floats, cutoffs: Sequence[int], repetitions: Mapping[Stage, float]
    ) -> tuple[Panel, Seasons, PlanEffects | None, Floats]:
        """Return the panel, its seasons, the effects of plans, and the factors that those gave each window."""
        first = max(cutoffs[0] - history_for(self.seasons, grid.within), 0)
        panel = Panel.of(values[first : cutoffs[-1]], cutoffs[0] - first, rows.groupings, rows.pooled)
        starts = grid.bounds[first : cutoffs[-1] + self.steps]
        of_plans = np.ones((len(starts), panel.rows))
        effects = None
        if rows.plans:
            # Plans come before the year, so that a holiday's effect moves with the holiday.
            short = [name for name in self.seasons if name != "year"]
            pooled = panel.only_pooled()
            known = follow_seasons(pooled, of_plans[:, : rows.pooled], short, starts, grid.within, repetitions).factors
            planned = by_row(rows.plans, [cells.past[:, first : cutoffs[-1]] for cells in rows.plans])
            effects = PlanEffects.of(panel, planned[:, : panel.past], known)
            of_plans[: planned.shape[1]] = effects.factors(planned)
        return panel, follow_seasons(panel, of_plans, self.seasons, starts, grid.within, repetitions), effects, of_plans
