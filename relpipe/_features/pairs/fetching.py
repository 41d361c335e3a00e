"""Fetching the evidence of a question of pairs. It grows with the events, and never with rows times items."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np

from relpipe._core import log
from relpipe._core.durations import as_day, from_day
from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.evidence.pairs import TODAY, PairEvidence, Side, TimedPairs
from relpipe._core.names import listed, option
from relpipe._engines import sql
from relpipe._engines.base import explained
from relpipe._engines.sql import Sql
from relpipe._features.pairs.content import ContentColumn, content_columns, fetch_numbers, fetch_tokens, joined_tokens
from relpipe._features.pairs.summaries import Summaries
from relpipe._paths.joins import value_names
from relpipe._questions.expressions.rows import RowExpression
from relpipe._questions.pairs.parts import RowParts
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.routes import Route
from relpipe._schema import schema_file

_MOST_AMOUNTS = 3
_MOST_RETURNED = 0.8  # of the links. No more would be, if a fifth of each direction were missing by itself
_LEAST_APART = 0.1  # of another path's pairs, which must be none of the question's


class PairFetcher:
    """Fetches the parts of one task. For a model, what its fit has `left_out` is given."""

    def __init__(self, parts: RowParts, left_out: Collection[str] | None = None) -> None:
        self._whole, self._parts = parts.whole, parts.count
        self._task, self._engine = parts.whole.task, parts.whole.engine
        self._cutoff = as_day(self._task.at) if self._task.at else TODAY
        self._judges = left_out is None  # only the first part of a fit does
        self.left_out = list(left_out or ())  # the columns and paths that repeat the pairs
        self.read: dict[str, set[str]] = defaultdict(set)  # the columns, by table
        if where := self._task.terms.where:
            self.read[self._task.terms.rows.table] |= set(where.columns)
            if not self._meeting_filter(self._whole, self._cutoff, most=1).size:
                raise where.unmet(self._task.timing, self._task.terms.rows.table, self._task.at)

    def fetch(self, part: Positions, windows: Sequence[tuple[datetime, datetime]] = ()) -> tuple[PairEvidence, Ints]:
        """Return a part's evidence, and the position of each of its rows among all.

        `windows` are the earlier ones that a forecast learns from.
        """
        task, terms = self._task, self._task.terms
        with log.working("Fetching pairs"):
            events, occasions, amounts = self._events(part)
            rows = self._items if part.are_rows else self._side(part, 0)
            items = self._items
            others = [self._pairs(part, terms.rows.table, route) for route in task.routes.others]
        others = [pairs for pairs in others if not self._repeats(pairs, events, items.count)]
        if self.left_out and self._judges:
            log.note(
                f"Not learned from, since they repeat or sum up today's pairs: {listed(self.left_out)}. "
                f"If a column never changes, list it under `fixed` in {schema_file.FILE_NAME}."
            )
        self._judges = False
        if task.at and terms.within:
            windows = [(task.at, terms.within.after(task.at)), *windows]
        cutoffs, ends = ([as_day(window[end]) for window in windows] or [TODAY] for end in (0, 1))
        is_own, in_whole = part.own_rows(rows.count)
        is_active = [is_own & self._active(rows.count, events, cutoff) for cutoff in cutoffs]
        is_asked = is_active
        if terms.where:
            meeting = (_marked(self._meeting_filter(part, cutoff), rows.count) for cutoff in cutoffs)
            is_asked = [active & meets for active, meets in zip(is_active, meeting, strict=True)]
        evidence = PairEvidence(
            rows,
            items,
            events,
            occasions,
            amounts,
            others,
            self._is_offered,
            cutoffs,
            ends,
            is_active,
            is_asked,
            terms.only_new,
            are_rows=part.are_rows,
            is_mutual=terms.is_mutual or (part.are_rows and not task.at and _go_both_ways(events, is_own)),
            is_own=is_own,
            parts=self._parts,
        )
        return evidence, in_whole

    @cached_property
    def _items(self) -> Side:
        return self._side(self._whole, 1)

    def _events(self, part: Positions) -> tuple[TimedPairs, np.ndarray, dict[str, Floats]]:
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
        self.read[table.name] |= set(names)
        values = value_names(len(names) + 1)[1:]
        select = sql.step(
            "pairs/events",
            pairs=part.pairs(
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

    def _pairs(self, positions: Positions, table: str, route: Route) -> TimedPairs:
        select = sql.text(
            'select distinct "first", "second", moment from ({pairs}) as pairs where moment < {cutoff} order by all',
            pairs=positions.pairs(table, route),
            cutoff=self._cutoff,
        )
        return TimedPairs(route.name, *self._engine.arrays(select).values())

    def _side(self, positions: Positions, number: int) -> Side:
        task, table = self._task, positions.tables[number]
        select = "select coalesce({time}, 'nan') as since from {table} as own order by {position}"
        time = task.timing.of_target(table)
        since = self._engine.arrays(
            sql.text(select, time=time, table=positions.of(table), position=positions.position)
        )["since"]
        contents = self._kept(table, content_columns(task, task.routes.content[number]))
        numbers = {it: fetch_numbers(positions, table, it, self._cutoff) for it in contents if it.is_number}
        tokens = {it: fetch_tokens(positions, table, it, self._cutoff) for it in contents if not it.is_number}
        if self._judges:
            summaries, found = Summaries(positions, number), numbers | tokens
            for content in contents:
                if summaries.hold(content, found[content]):
                    self.left_out.append(_name(table, content))
        contents = self._kept(table, contents)
        for content in contents:
            self.read[content.path.table] |= {content.column.name} if content.column else set()
        return Side(
            since,
            *joined_tokens(table, [tokens[it] for it in contents if not it.is_number]),
            {it.name: numbers[it] for it in contents if it.is_number},
            [self._pairs(positions, table, route) for route in task.routes.links[number]],
        )

    def _kept(self, table: str, contents: Sequence[ContentColumn]) -> list[ContentColumn]:
        """Return the columns of a side that are not left out."""
        return [content for content in contents if _name(table, content) not in self.left_out]

    def _repeats(self, pairs: TimedPairs, events: TimedPairs, width: int) -> bool:
        """Return whether another path without a time has hardly any pair of its own, and so shows hidden ones."""
        if self._judges and not np.isfinite(pairs.moments).any() and len(pairs.first):
            own, others = (it.first.astype(np.int64) * width + it.second for it in (events, pairs))
            self.left_out += [pairs.name] * bool(np.isin(others, own).mean() > 1 - _LEAST_APART)
        return pairs.name in self.left_out

    @cached_property
    def _is_offered(self) -> Mask:
        terms, count = self._task.terms, self._items.count
        if not terms.items_where:
            return np.ones(count, bool)
        expression = RowExpression.read("items_where", terms.items_where, self._task.database.tables[terms.items.table])
        expression.check_condition(self._engine)
        self.read[terms.items.table] |= set(expression.columns)
        items = sql.text("{it} as typed", it=self._whole.of(terms.items.table))
        offered = self._meeting(items, expression.over_typed)
        if not offered.size:
            raise expression.unmet(self._engine)
        return _marked(offered, count)

    def _meeting_filter(self, positions: Positions, cutoff: float, most: int | None = None) -> Ints:
        """Return the rows that meet the filter by what was known at a cutoff, or at `most` so many."""
        task, table, where = self._task, self._task.terms.rows.table, self._task.terms.where
        assert where
        rows = sql.text(
            "(select {columns} from {table} as own) as entities, (select {moment} as moment) as cutoffs",
            columns=sql.commas([positions.position, *where.inputs(task.timing, table)]),
            table=positions.of(table),
            moment=cutoff if task.at else 0.0,
        )
        with explained(f"{option('where')} cannot be computed", "Correct it."):
            return self._meeting(rows, where.condition(task.timing, table), most)

    def _active(self, count: int, events: TimedPairs, cutoff: float) -> Mask:
        if not (active := self._task.terms.active):
            return np.ones(count, bool)
        is_recent = (events.moments >= as_day(active.after(from_day(cutoff), -1))) & (events.moments < cutoff)
        return _marked(events.first[is_recent], count)

    def _meeting(self, rows: Sql, condition: Sql, most: int | None = None) -> Ints:
        select = sql.text(
            "select {it} as position from {rows} where {condition} limit {most}",
            it=self._whole.position,
            rows=rows,
            condition=condition,
            most=most or sql.NULL,
        )
        return self._engine.arrays(select)["position"]


def _go_both_ways(links: TimedPairs, is_own: Mask) -> bool:
    """Return whether nearly every link is stored in both directions. One would then give the other away."""
    first, second = links.first.astype(np.int64), links.second.astype(np.int64)
    backwards = (second * len(is_own) + first)[is_own[first]]
    return bool(np.isin(backwards, first * len(is_own) + second).sum() > _MOST_RETURNED * len(backwards))


def _marked(positions: Ints, count: int) -> Mask:
    return np.bincount(positions, minlength=count) > 0


def _name(table: str, content: ContentColumn) -> str:
    return f"{table}.{content.name}"
