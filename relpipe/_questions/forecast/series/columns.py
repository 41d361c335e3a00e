"""The columns that each example gets from its row's series and plans, computed for a block of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpipe._core import log, parallel
from relpipe._core.durations import from_day
from relpipe._core.evidence import Floats, Ints
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._questions.forecast.cutoffs import Cutoffs
from relpipe._questions.forecast.plans.cells import by_row
from relpipe._questions.forecast.series import rules
from relpipe._questions.forecast.series.fetching import SeriesSource, StoredSeries
from relpipe._questions.forecast.series.forecasting import Forecaster, Parts, history_for
from relpipe._questions.forecast.series.grid import FetchedRows, Grid
from relpipe._questions.forecast.series.naming import LEVEL, PLANS, SEASON, SMOOTHED, SPREAD, TREND, ZEROS, columns_of
from relpipe._questions.forecast.terms import Terms

_BLOCK_CELLS = 1_500_000  # rows times windows
_MOST_FITS = 16  # of the seasons, on one grid. Each serves the cutoffs up to the next


class _Wanted(NamedTuple):
    """Some examples. Every array has an entry for each."""

    place: Ints
    cutoff: Ints  # its number
    step: Ints  # from 0
    past: Ints  # the number of windows before its cutoff on its grid

    def take(self, rows: Ints) -> "_Wanted":
        return _Wanted(*(values[rows] for values in self))


class SeriesColumns(NamedTuple):
    """The finished columns."""

    relation: Sql  # with the place, cutoff and step of each example
    values: Mapping[str, Sql]  # each column over that relation as `series`, by its name
    today: StoredSeries


@dataclass(frozen=True)
class ColumnMaker:
    """Makes the columns of the examples in a table of their places, cutoffs and steps."""

    source: SeriesSource
    terms: Terms
    chosen: Sql
    first_day: float

    def create(self, cutoffs: Cutoffs) -> SeriesColumns:
        """Store the series on each grid that the cutoffs lie on, and compute today's columns and then the others."""
        views = self.source.views
        anchors: dict[datetime, dict[int, int]] = defaultdict(dict)  # the windows back to each cutoff
        anchors[from_day(self.source.at)][0] = 0
        for number in cutoffs.dates:
            anchor, back = cutoffs.position(number)
            anchors[anchor][number] = back
        tables: list[Sql] = []
        stored = [self._store(anchor, backs, number) for number, (anchor, backs) in enumerate(anchors.items(), start=1)]
        with log.working("Following each series"), parallel.single_threaded_blas():
            for series, backs in zip(stored, anchors.values(), strict=True):
                for frame in self._frames(series, backs, stored[0].classes):
                    with views.engine.registered(frame) as relation:
                        tables.append(views.table(f"_series_block_{len(tables) + 1}", sql.select_all(relation)))
        blanks = (sql.aliased(sql.text("cast(null as double)"), f"c{number}") for number in range(len(self._names)))
        nothing = sql.text("select 0 as place, 0 as cutoff, 0 as step, {blanks} where false", blanks=sql.commas(blanks))
        relation = sql.subquery(sql.union([nothing, *map(sql.select_all, tables)]))
        values = {
            name: self._value(name, sql.name("series", f"c{number}"), stored[0].classes)
            for number, name in enumerate(self._names)
        }
        return SeriesColumns(relation, values, stored[0])

    @cached_property
    def _names(self) -> list[str]:
        return columns_of(self.terms)

    @cached_property
    def _forecaster(self) -> Forecaster:
        return Forecaster(self.terms.smoothing.seasons if self.terms.smoothing else (), self.terms.steps or 1)

    @cached_property
    def _history(self) -> int:
        return history_for(self._forecaster.seasons, self.terms.within)

    def _store(self, anchor: datetime, backs: Mapping[int, int], number: int) -> StoredSeries:
        most_past = max(backs.values()) + self._history
        grid = Grid.around(anchor, self.terms.within, self.first_day, most_past, self._forecaster.steps)
        return StoredSeries.of(
            self.source, grid, f"_series_{number}", self.source.entities if self.terms.smoothing else None
        )

    def _frames(self, series: StoredSeries, backs: Mapping[int, int], classes: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Yield the columns of the examples on one grid, in frames of a bounded size."""
        grid = series.grid
        pool = self.source.pool(min(self._history, grid.past)) if self.terms.smoothing else np.zeros(0, np.int64)
        select = "select place, cutoff, step from {chosen} where cutoff in ({numbers}) order by place, cutoff, step"
        found = self.source.views.engine.arrays(
            sql.text(select, chosen=self.chosen, numbers=sql.commas(map(sql.literal, backs)))
        )
        past_of_cutoff = np.zeros(max(backs) + 1, np.int64)
        past_of_cutoff[list(backs)] = [grid.past - back for back in backs.values()]
        wanted = _Wanted(found["place"], found["cutoff"], found["step"], past_of_cutoff[found["cutoff"]])

        plan_count = sum(len(plan.features) for plan in self.terms.plans)
        block_rows = max(_BLOCK_CELLS // (len(grid.bounds) * (1 + plan_count // 4)), 1)
        of_pool = series.fetch(pool, len(pool)) if len(pool) else None
        jobs = [(examples, others) for fit in _fits(wanted) for examples, others in _blocks(fit, pool, block_rows)]
        # The first job is today's, and sets what the others follow.
        batches = [
            jobs[:1],
            *(jobs[1:][block] for block in parallel.blocks(len(jobs) - 1, parallel.threads()) if jobs[1:]),
        ]
        frames: list[pd.DataFrame] = []
        for batch in filter(None, batches):
            work = []
            for examples, others in batch:
                places = np.concatenate([pool, others])
                rows = of_pool if of_pool and not len(others) else series.fetch(places, len(pool))
                work.append(
                    partial(self._frame, series, rows, pd.Index(places).get_indexer(examples.place), examples, classes)
                )
            frames += parallel.each(lambda job: job(), work)
            if sum(frame.size for frame in frames) >= _BLOCK_CELLS:
                yield pd.concat(frames, ignore_index=True)
                frames = []
        if frames:
            yield pd.concat(frames, ignore_index=True)

    def _frame(
        self, series: StoredSeries, rows: FetchedRows, lines: Ints, wanted: _Wanted, classes: Sequence[str]
    ) -> pd.DataFrame:
        """Compute the columns of some examples, given each one's line among the rows."""
        grid, smoothing = series.grid, self.terms.smoothing
        cutoffs = np.unique(wanted.past).tolist()
        with_past = [cutoff for cutoff in cutoffs if cutoff and smoothing]
        forecasts: Iterator[Parts] = iter(())
        if with_past and smoothing:
            values = followed_values(rows.followed, series.classes, smoothing.of_class)
            forecasts = self._forecaster.forecasts(grid, rows, values, with_past)
        # Every grid numbers its own classes, and the columns hold the numbers of today's.
        renumbered = np.r_[pd.Index(classes).get_indexer(pd.Index(series.classes)), -1].astype(float)
        table = np.full((len(self._names), len(lines)), np.nan)
        for cutoff in cutoffs:
            here = np.flatnonzero(wanted.past == cutoff)
            shape = self._forecaster.steps, rows.outcomes.shape[1]
            for name, matrix in self._at_cutoff(grid, rows, cutoff, next(forecasts) if cutoff in with_past else None):
                if name in self._names:
                    column = np.broadcast_to(matrix, shape)[wanted.step[here], lines[here]]
                    is_class = self._holds_classes(name)
                    table[self._names.index(name), here] = (
                        renumbered[np.nan_to_num(column, nan=-1).astype(int)] if is_class else column
                    )
        columns = {f"c{number}": _rounded(column) for number, column in enumerate(table)}
        return pd.DataFrame({"place": wanted.place, "cutoff": wanted.cutoff, "step": wanted.step, **columns})

    def _at_cutoff(
        self, grid: Grid, rows: FetchedRows, cutoff: int, parts: Parts | None
    ) -> Iterator[tuple[str, Floats]]:
        """Yield every column that can be made at one cutoff, as (steps, rows) or for all steps alike."""
        steps = self._forecaster.steps
        if rows.plans:
            ahead = by_row(rows.plans, [cells.ahead(cutoff, steps) for cells in rows.plans])
            yield from zip(
                (plan.name_of(feature) for plan in self.terms.plans for feature in plan.features), ahead, strict=True
            )
        if parts is None:
            return
        yield from zip((SMOOTHED, LEVEL, TREND, SEASON, PLANS, SPREAD), (parts.smoothed, *parts), strict=True)
        before = rows.outcomes[:cutoff]
        yield from rules.of_recent_windows(before, grid.within)
        yield from rules.of_seasons(before, grid, self._forecaster.seasons, steps)
        recent = before[-max(rules.RECENT) :]
        yield ZEROS, (recent == 0).sum(axis=0) / np.maximum((~np.isnan(recent)).sum(axis=0), 1)

    def _holds_classes(self, name: str) -> bool:
        of_seasons = (rules.season_rule(self.terms.within, cycle).column for cycle in self._forecaster.seasons)
        return self.source.is_class and name in of_seasons

    def _value(self, name: str, number: Sql, classes: Sequence[str]) -> Sql:
        if not self._holds_classes(name):
            return sql.text("case when isfinite({number}) then {number} end", number=number)
        cases = (
            sql.text("when {position} then {name}", position=position, name=name)
            for position, name in enumerate(classes)
        )
        return sql.text(
            "case {number} when -1 then cast(null as varchar) {cases} end", number=number, cases=sql.joined(" ", cases)
        )


def followed_values(outcomes: Floats, classes: Sequence[str], of_class: str | None) -> Floats:
    """Return the numbers that are smoothed: the outcomes as they are, or whether each is one class."""
    if of_class is None:
        return outcomes
    number = classes.index(of_class) if of_class in classes else -1
    return np.where(np.isnan(outcomes), np.nan, outcomes == number)


def _fits(wanted: _Wanted) -> Iterator[_Wanted]:
    """Yield the examples that share one fit of the seasons: today's, and then each run of earlier cutoffs."""
    is_today = wanted.cutoff == 0
    if is_today.any():
        yield wanted.take(np.flatnonzero(is_today))
    cutoffs = np.unique(wanted.past[~is_today])
    for run in np.array_split(cutoffs, min(_MOST_FITS, len(cutoffs))) if len(cutoffs) else ():
        yield wanted.take(np.flatnonzero(~is_today & (wanted.past >= run[0]) & (wanted.past <= run[-1])))


def _blocks(wanted: _Wanted, pool: Ints, most_rows: int) -> Iterator[tuple[_Wanted, Ints]]:
    """Cut examples, which are in the order of their places, into blocks. Yield each with its rows outside the pool."""
    places = np.unique(wanted.place)
    for block in parallel.blocks(len(places), most_rows):
        first, end = np.searchsorted(wanted.place, [places[block][0], places[block][-1] + 1])
        yield wanted.take(np.arange(first, end)), np.setdiff1d(places[block], pool)


def _rounded(values: Floats) -> Floats:
    """Keep ten digits or so, so that neither the order of a sum nor the other rows of a block change a feature."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fractions * 2**32) / 2**32, exponents))
