"""Deciding how a forecast's series are followed: by which seasons, and from which groups they borrow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from relpipe._core import log, parallel
from relpipe._core.durations import from_day
from relpipe._engines import sql
from relpipe._questions.forecast.series.columns import followed_values
from relpipe._questions.forecast.series.cycles import CycleName, cycles_of, windows_in
from relpipe._questions.forecast.series.fetching import SeriesSource, StoredSeries
from relpipe._questions.forecast.series.forecasting import Forecaster, history_for
from relpipe._questions.forecast.series.grid import Grid
from relpipe._questions.forecast.terms import Smoothing, Terms


def find_smoothing(source: SeriesSource, terms: Terms, first_day: float) -> Smoothing | None:
    """Look for seasons in a sample of the rows. Classes without seasons or steps are left to their history."""
    if not terms.earlier:
        return None
    cycles = cycles_of(terms.within)
    grid = Grid.around(from_day(source.at), terms.within, first_day, history_for(cycles, terms.within), 1)
    cycles = [name for name in cycles if grid.past > windows_in(name, terms.within)]
    has_steps = (terms.steps or 1) > 1
    groupings = tuple(source.groupings)
    if not source.is_class and not cycles:
        return Smoothing((), groupings, False, None)
    if not (cycles or has_steps) or not len(pool := source.pool(grid.past)):
        return None
    with log.working("Looking for seasons"), parallel.single_threaded_blas():
        with source.views.engine.registered(pd.DataFrame({"place": pool})) as wanted:
            rows = sql.text(
                "(select place, id from {entities} where place in (select place from {wanted}))",
                entities=source.entities,
                wanted=wanted,
            )
            series = StoredSeries.of(source, grid, "_pooled_series", rows)
        pooled = series.fetch(pool, len(pool))
        of_class = (
            _followed_class(series.classes, pooled.outcomes) if source.is_class and not source.follows_number else None
        )
        values = followed_values(pooled.followed, series.classes, of_class)
        seasons = Forecaster(cycles, 1).seasons_found(grid, pooled, values) if cycles else []
    source.views.drop("_pooled_series")
    if source.is_class and not (series.classes and (seasons or has_steps)):
        return None
    return Smoothing(tuple(seasons), groupings, source.is_class, of_class)


def _followed_class(classes: Sequence[str], outcomes: np.ndarray) -> str | None:
    """Return the commonest class, or of two the second, as true is."""
    if len(classes) <= 2:
        return classes[-1] if classes else None
    return classes[int(np.bincount(outcomes[~np.isnan(outcomes)].astype(int), minlength=1).argmax())]


def report_seasons(seasons: Sequence[CycleName]) -> None:
    """Say which seasons were found."""
    if seasons:
        *others, last = (f"the {name}" for name in seasons)
        log.note(f"The outcomes repeat with {' and '.join(filter(None, [', '.join(others), last]))}.")
