"""Fetching the evidence of a question of pairs. It grows with the events, and never with rows times items."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from relpipe._core import log
from relpipe._core.durations import as_day, from_day
from relpipe._core.evidence import Floats, Mask
from relpipe._core.evidence.pairs import TODAY, PairEvidence, Side, TimedNumbers, TimedPairs
from relpipe._core.names import listed, option
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.sql import Sql
from relpipe._features.pairs.content import ContentColumn, content_columns, fetch_numbers, fetch_tokens
from relpipe._paths.joins import value_names
from relpipe._questions.expressions.rows import RowExpression
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.routes import Route
from relpipe._schema import schema_file

_MOST_AMOUNTS = 3
_OF_THE_PAIRS = 0.7  # the rank correlation from which a number is taken to sum up today's pairs
_LEAST_APART = 0.1  # of another path's pairs, which must be none of the question's
_FEWEST_TO_JUDGE = 20


@dataclass(frozen=True)
class Fetched:
    """The evidence, and what a model must know of how it was read."""

    evidence: PairEvidence
    left_out: tuple[str, ...]  # the columns and paths that repeat the pairs
    read: dict[str, set[str]]  # the columns, by table


class PairFetcher:
    """Fetches one task. For a model, what its fit has `left_out` is given."""

    def __init__(self, positions: Positions, left_out: Collection[str] | None = None) -> None:
        self._positions, self._task, self._engine = positions, positions.task, positions.engine
        self._cutoff = as_day(self._task.at) if self._task.at else TODAY
        self._is_fit = left_out is None
        self._left_out = list(left_out or ())
        self._read: dict[str, set[str]] = defaultdict(set)

    def fetch(self, windows: Sequence[tuple[datetime, datetime]] = ()) -> Fetched:
        """`windows` are the earlier ones that a forecast learns from."""
        task, terms = self._task, self._task.terms
        with log.working("Fetching pairs"):
            events, occasions, amounts = self._events()
            rows = self._side(0, events.first, events)
            items = rows if terms.rows.table == terms.items.table else self._side(1, events.second, events)
            others = [self._pairs(terms.rows.table, route) for route in task.routes.others]
        if task.at and terms.within:
            windows = [(task.at, terms.within.after(task.at)), *windows]
        cutoffs, ends = ([as_day(window[end]) for window in windows] or [TODAY] for end in (0, 1))
        is_active = [self._active(rows.count, events, cutoff) for cutoff in cutoffs]
        evidence = PairEvidence(
            rows,
            items,
            events,
            occasions,
            amounts,
            [pairs for pairs in others if not self._repeats(pairs, events, items.count)],
            self._offered(items.count),
            cutoffs,
            ends,
            is_active,
            [self._meeting_filter(rows.count, cutoff) & its for cutoff, its in zip(cutoffs, is_active, strict=True)],
            terms.only_new,
            are_rows=items is rows,
            is_mutual=terms.is_mutual,
        )
        if self._left_out and self._is_fit:
            log.note(
                f"Not learned from, since they repeat or sum up today's pairs: {listed(self._left_out)}. "
                f"If a column never changes, list it under `fixed` in {schema_file.FILE_NAME}."
            )
        return Fetched(evidence, tuple(self._left_out), self._read)

    def _events(self) -> tuple[TimedPairs, np.ndarray, dict[str, Floats]]:
        task, route = self._task, self._task.routes.pairs
        table = task.database.tables[route.table]
        dates = task.timing.of(table.name)
        names = [
            column.name
            for column in task.database.columns[table.name].values()
            if column.kind in ("number", "weight")
            and column.name not in {*dates.overwritten, *dates.revealed, *table.moved}
        ]
        is_of_pair = len(route.path.hops) > 1 and not route.path.hops[-2].forward
        names = names[:_MOST_AMOUNTS] if is_of_pair else []
        self._read[table.name] |= set(names)
        values = value_names(len(names) + 1)[1:]
        select = sql.step(
            "pairs/events",
            pairs=self._positions.pairs(
                task.terms.rows.table, route, [table.profiles[it].as_number(sql.name(it)) for it in names]
            ),
            occasion=sql.text('dense_rank() over (partition by "first" order by moment)' if task.at else "1"),
            amounts=sql.joined(
                "", (sql.text(", coalesce(try_cast(max({it}) as float), 'nan') as {it}", it=it) for it in values)
            ),
            cutoff=self._cutoff,
        )
        first, second, moments, occasions, *amounts = self._engine.arrays(select).values()
        return TimedPairs(route.name, first, second, moments), occasions, dict(zip(names, amounts, strict=True))

    def _pairs(self, table: str, route: Route) -> TimedPairs:
        select = sql.text(
            'select distinct "first", "second", moment from ({pairs}) as pairs where moment < {cutoff} order by all',
            pairs=self._positions.pairs(table, route),
            cutoff=self._cutoff,
        )
        return TimedPairs(route.name, *self._engine.arrays(select).values())

    def _side(self, number: int, of_events: np.ndarray, events: TimedPairs) -> Side:
        positions, task = self._positions, self._task
        table = positions.tables[number]
        select = "select coalesce({time}, 'nan') as since from {table} as own order by {position}"
        time = task.timing.of_target(table)
        since = self._engine.arrays(
            sql.text(select, time=time, table=positions.of(table), position=positions.position)
        )["since"]
        contents = [
            it for it in content_columns(task, task.routes.content[number]) if _name(table, it) not in self._left_out
        ]
        numbers = {it: fetch_numbers(positions, table, it, self._cutoff) for it in contents if it.is_number}
        if self._is_fit and numbers:
            history = pd.DataFrame({"position": of_events, "moment": events.moments}).groupby("position")["moment"]
            summaries = history.agg(["size", "max"] if task.at else ["size"]).rank()
            self._left_out += [
                _name(table, it) for it, values in numbers.items() if self._sums_up(it, values, summaries)
            ]
        contents = [it for it in contents if _name(table, it) not in self._left_out]
        for content in contents:
            self._read[content.path.table] |= {content.column.name} if content.column else set()
        tokens, vocabulary = fetch_tokens(positions, table, [it for it in contents if not it.is_number], self._cutoff)
        links = [self._pairs(table, route) for route in task.routes.links[number]]
        return Side(since, tokens, vocabulary, {it.name: numbers[it] for it in contents if it.is_number}, links)

    def _sums_up(self, content: ContentColumn, numbers: TimedNumbers, summaries: pd.DataFrame) -> bool:
        """Return whether a number without a time follows how many pairs there are today, or when the last was.

        Such a number would show a trial the pairs that it hides. The history says the same without doing so.
        """
        fixed = self._task.database.tables[content.path.table].rules.fixed
        if np.isfinite(numbers.moments).any() or (content.column and content.column.name in fixed):
            return False
        by_position = pd.Series(numbers.values).groupby(numbers.positions)
        both = summaries.join((by_position.mean() if content.column else by_position.sum()).rename("own"), how="inner")
        both = both.loc[:, both.nunique() > 1].rank()
        if len(both) < _FEWEST_TO_JUDGE or "own" not in both:
            return False
        return bool((both.corr()["own"].drop("own").abs() >= _OF_THE_PAIRS).any())

    def _repeats(self, pairs: TimedPairs, events: TimedPairs, width: int) -> bool:
        """Return whether another path without a time has hardly any pair of its own, and so shows hidden ones."""
        if self._is_fit and not np.isfinite(pairs.moments).any() and len(pairs.first):
            own, others = (it.first.astype(np.int64) * width + it.second for it in (events, pairs))
            self._left_out += [pairs.name] * bool(np.isin(others, own).mean() > 1 - _LEAST_APART)
        return pairs.name in self._left_out

    def _offered(self, count: int) -> Mask:
        terms = self._task.terms
        if not terms.items_where:
            return np.ones(count, bool)
        expression = RowExpression.read("items_where", terms.items_where, self._task.database.tables[terms.items.table])
        expression.check_condition(self._engine)
        self._read[terms.items.table] |= set(expression.columns)
        is_offered = self._meeting(
            sql.text("{it} as typed", it=self._positions.of(terms.items.table)), expression.over_typed, count
        )
        if not is_offered.any():
            raise expression.unmet(self._engine)
        return is_offered

    def _meeting_filter(self, count: int, cutoff: float) -> Mask:
        """Return which rows meet the filter by what was known at a cutoff."""
        task, terms = self._task, self._task.terms
        is_asked = np.ones(count, bool)
        if where := terms.where:
            self._read[terms.rows.table] |= set(where.columns)
            rows = sql.text(
                "(select {columns} from {table} as own) as entities, (select {moment} as moment) as cutoffs",
                columns=sql.commas([self._positions.position, *where.inputs(task.timing, terms.rows.table)]),
                table=self._positions.of(terms.rows.table),
                moment=cutoff if task.at else 0.0,
            )
            with explained(f"{option('where')} cannot be computed", "Correct it."):
                is_asked = self._meeting(rows, where.condition(task.timing, terms.rows.table), count)
            if cutoff == self._cutoff and not is_asked.any():
                raise where.unmet(task.timing, terms.rows.table, task.at)
        return is_asked

    def _active(self, count: int, events: TimedPairs, cutoff: float) -> Mask:
        if not (active := self._task.terms.active):
            return np.ones(count, bool)
        is_recent = (events.moments >= as_day(active.after(from_day(cutoff), -1))) & (events.moments < cutoff)
        return np.bincount(events.first[is_recent], minlength=count) > 0

    def _meeting(self, rows: Sql, condition: Sql, count: int) -> Mask:
        select = sql.text(
            "select {it} as position from {rows} where {condition}",
            it=self._positions.position,
            rows=rows,
            condition=condition,
        )
        return np.bincount(self._engine.arrays(select)["position"], minlength=count) > 0


def _name(table: str, content: ContentColumn) -> str:
    return f"{table}.{content.name}"
