"""What the rules of thumb say of some series: the last window, a recent mean, or the same window a season before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.durations import Duration
from relpipe._core.evidence import Floats
from relpipe._questions.forecast.series.cycles import CycleName, windows_in
from relpipe._questions.forecast.series.grid import Grid
from relpipe._questions.forecast.series.panel import ratio

RECENT = (4, 12)  # windows, of each mean
_NOUNS = {"h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}


class RuleOfThumb(NamedTuple):
    """A rule, and the column that holds what it says."""

    name: str
    column: str


def last_rule(within: Duration) -> RuleOfThumb:
    return RuleOfThumb(f"the last {_noun(within)}", "last label")


def mean_rule(within: Duration, count: int) -> RuleOfThumb:
    return RuleOfThumb(f"the mean of the last {count} {_noun(within)}s", f"mean of the last {count} labels")


def season_rule(within: Duration, cycle: CycleName) -> RuleOfThumb:
    return RuleOfThumb(f"the same {_noun(within)} a {cycle} before", f"label a {cycle} earlier")


def _noun(within: Duration) -> str:
    return "week" if within.days == 7 else _NOUNS[within.unit] if within.number == 1 else "window"


def of_recent_windows(outcomes: Floats, within: Duration) -> Iterator[tuple[str, Floats]]:
    """Yield each column that sums up the last of some (windows, rows) outcomes. One that has none to go by is NaN."""
    recent = outcomes[-max(RECENT) :]
    is_seen = ~np.isnan(recent)
    latest = len(recent) - 1 - is_seen[::-1].argmax(axis=0)
    yield last_rule(within).column, recent[latest, np.arange(recent.shape[1])]
    for count in RECENT:
        seen = is_seen[-count:].sum(axis=0)
        yield (
            mean_rule(within, count).column,
            np.where(seen > 0, ratio(np.nansum(recent[-count:], axis=0), seen), np.nan),
        )


def of_seasons(outcomes: Floats, grid: Grid, seasons: Sequence[CycleName], steps: int) -> Iterator[tuple[str, Floats]]:
    """Yield for each season the (steps, rows) outcomes of the latest windows at the same place in its cycle."""
    cutoff = len(outcomes)
    for cycle in seasons:
        windows = np.arange(cutoff, cutoff + steps)
        while (is_ahead := windows >= cutoff).any():
            windows[is_ahead] = [_one_cycle_before(grid, window, cycle) for window in windows[is_ahead].tolist()]
        yield (
            season_rule(grid.within, cycle).column,
            np.where(windows[:, None] >= 0, outcomes[windows.clip(min=0)], np.nan),
        )


def _one_cycle_before(grid: Grid, window: int, cycle: CycleName) -> int:
    if (
        cycle in ("month", "year") and grid.within.days == 1
    ):  # the same date, although months and years differ in length
        start = grid.bounds[window]
        return window - (start - Duration(1, "mo" if cycle == "month" else "y").after(start, -1)).days
    return window - windows_in(cycle, grid.within)
