"""Dividing the rows of a question of pairs into parts whose events fit in memory.

A part is a random share of the rows, with their neighbors and all items. So each is like the others, and a ranker that
has learned from one suits them all.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import LiteralString

import numpy as np

from relpipe._core.evidence import Ints, Mask
from relpipe._engines import columns, sql
from relpipe._engines.base import LEAST_RESULT
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Timing
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.routes import Route

_EVENT_BYTES = 100  # of an event, a link or a row's value, with its features. Learning takes twice that at the peak
_FEWEST_ROWS = 1000  # of a part
_MOST_NEIGHBORS = 1000  # of a row, whose events are read
_MOST_EVENTS = 200  # of a neighbor, that are read


class RowParts:
    """The parts of one question. If all events fit, there is one, which is the whole."""

    def __init__(self, whole: Positions) -> None:
        self.whole, self._task, self._engine = whole, whole.task, whole.engine
        self._sizes = whole.views.table("_sizes", self._sizes_of_rows())
        self.size = _EVENT_BYTES * self._total("size", self._sizes)
        self.count = 1
        limit = max(self._engine.collect_limit, LEAST_RESULT)
        if self.size > limit:
            of_neighbors = _EVENT_BYTES * self._total("1 + events * share", self._neighbors)
            most = max(self._engine.count(self._sizes) // _FEWEST_ROWS, 1)
            self.count = min(math.ceil((self.size + of_neighbors) / limit), most)

    def part(self, number: int) -> Positions:
        """Return a part. The one before it can then no longer be read."""
        if self.count == 1:
            return self.whole
        members = sql.step(
            "pairs/members",
            sizes=self._sizes,
            neighbors=self._neighbors,
            parts=self.count,
            part=number,
            are_rows=self.whole.are_rows,
        )
        return _Part(self.whole, members)

    def _total(self, value: LiteralString, table: Sql) -> float:
        select = sql.text("select coalesce(sum({value}), 0) from {table}", value=sql.text(value), table=table)
        [(total,)] = self._engine.rows(select)
        return float(total)

    def _sizes_of_rows(self) -> Sql:
        whole, routes, rows = self.whole, self._task.routes, self.whole.tables[0]
        values = sum(len(self._task.database.columns[path.table]) for path in routes.content[0])
        select = "select {position} as position, 0 as events, {values} as size from {table}"
        counted = [sql.text(select, position=whole.position, values=values, table=whole.of(rows))]
        for route in (routes.pairs, *routes.others, *routes.links[0]):
            select = 'select "first", {events}, 1 from ({pairs}) as pairs'
            counted.append(sql.text(select, events=int(route not in routes.links[0]), pairs=whole.pairs(rows, route)))
        return sql.step("pairs/sizes", counted=sql.joined(" union all ", counted), draw=columns.draw(0))

    @cached_property
    def _neighbors(self) -> Sql:
        whole, routes = self.whole, self._task.routes
        links = [sql.text('select 0 as "first", 0 as "second" where false')]
        for route in [routes.pairs] if whole.are_rows else routes.links[0]:
            links.append(sql.text('select "first", "second" from ({it}) as it', it=whole.pairs(whole.tables[0], route)))
        select = sql.step(
            "pairs/neighbors",
            links=sql.joined(" union all ", links),
            sizes=self._sizes,
            most_neighbors=_MOST_NEIGHBORS,
            most_events=_MOST_EVENTS,
        )
        return whole.views.table("_neighbors", select)


class _Part(Positions):
    """Some rows and their neighbors, numbered anew. Where the items are the rows, all keep their positions."""

    def __init__(self, whole: Positions, members: Sql) -> None:
        self._whole = whole
        views = Namespace(whole.engine, "_paired_part")
        self._members = views.table("_members", members)
        super().__init__(whole.task, views)

    def _copy(self, number: int, name: str) -> Sql:
        if name == self.tables[1]:
            return self._whole.of(name)
        select = sql.text(
            "select members.position as {position}, own.* exclude ({position}) from {table} as own "
            "join {members} as members on members.in_whole = own.{position}",
            position=self.position,
            table=self._whole.of(name),
            members=self._members,
        )
        return self.views.table("_rows", select)

    def pairs(self, first: str, route: Route, amounts: Sequence[Sql] = (), timing: Timing | None = None) -> Sql:
        return sql.step(
            "pairs/of_part",
            pairs=super().pairs(first, route, amounts, timing),
            members=self._members,
            ends_in_rows=route.path.table == self.tables[0],
            with_neighbors=route.path.table == self.tables[1],
        )

    def keys(self, table: str) -> Sql:
        if table == self.tables[1]:
            return self._whole.keys(table)
        return sql.text(
            "select members.position, keyed.* exclude (position) from ({keys}) as keyed "
            "join {members} as members on members.in_whole = keyed.position",
            keys=self._whole.keys(table),
            members=self._members,
        )

    def own_rows(self, count: int) -> tuple[Mask, Ints]:
        select = "select position, in_whole from {members} where is_own"
        own, in_whole = self.engine.arrays(sql.text(select, members=self._members)).values()
        positions = np.full(count, -1)
        positions[own] = in_whole
        return positions >= 0, positions
