"""The SQL that numbers a question's rows and items in key order, and lists its pairs by those positions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._core.evidence import Ints, Mask
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.base import exact_columns
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.joins import joined_on, reached, value_names
from relpipe._paths.paths import Hop
from relpipe._paths.timing import NO_TIME, Timing
from relpipe._questions.examples import keys_as_written
from relpipe._questions.pairs.routes import Route
from relpipe._questions.pairs.task import PairTask
from relpipe._targets.written import row_id


class Positions:
    """Holds a copy of the table of each side, with each row's position."""

    def __init__(self, task: PairTask, views: Namespace | None = None) -> None:
        self.task = task
        self.engine = task.database.engine
        self.views = views or Namespace(self.engine, "_paired_positions")
        self.tables = task.terms.rows.table, task.terms.items.table
        self.are_rows = self.tables[0] == self.tables[1]  # whether the items are the rows themselves
        taken = [column for table in self.tables for column in task.database.tables[table].profiles]
        self.position = sql.name(distinct_names([*dict.fromkeys(taken), "_position"])[-1])
        self._copies = {name: self._copy(number, name) for number, name in enumerate(dict.fromkeys(self.tables))}

    def _copy(self, number: int, name: str) -> Sql:
        table = self.task.database.tables[name]
        order = sql.commas(map(sql.name, table.primary_key))
        select = sql.text(
            "select cast(row_number() over ({order}) - 1 as integer) as {position}, * from {table} where {is_named}",
            order=sql.text("order by {it}", it=order) if table.primary_key else sql.text(""),
            position=self.position,
            table=table.relation,
            is_named=sql.text("{it} is not null", it=table.key(table.primary_key)) if table.primary_key else True,
        )
        return self.views.table(f"_side_{number}", select)

    def of(self, table: str) -> Sql:
        """Return the copy of a side's table."""
        return self._copies[table]

    def own_rows(self, count: int) -> tuple[Mask, Ints]:
        """Return which of its rows are here for their own sake, and the positions of those among all rows."""
        return np.ones(count, bool), np.arange(count)

    def count_pairs(self) -> int:
        """Count the distinct pairs. A link that counts for both of its ends is one."""
        route = self.task.routes.pairs
        distinct = '(select distinct "first", "second" from ({pairs}) as pairs) as pairs'
        return self.engine.count(sql.text(distinct, pairs=self.pairs(self.tables[0], route))) // (1 + route.is_mutual)

    def reached(
        self,
        table: str,
        hops: Sequence[Hop],
        values: Sequence[Sql],
        timing: Timing | None = None,
        known_from: str | None = None,
    ) -> Sql:
        """Return a SELECT of the `position` of each row of a side with all that it reaches: moment, v0, v1, ..."""
        timing = timing or self.task.timing
        if not hops:
            moment = sql.text("coalesce({it}, 'inf')", it=timing.day(table, known_from)) if known_from else NO_TIME
            named = (
                sql.text(", {value} as {name}", value=it, name=name)
                for it, name in zip(values, value_names(len(values)), strict=True)
            )
            select = "select {position} as position, {moment} as moment{values} from {table} as own"
            return sql.text(
                select, position=self.position, moment=moment, values=sql.joined("", named), table=self.of(table)
            )
        return sql.step(
            "pairs/reached",
            position=self.position,
            id=joined_on(timing.database, hops[0])[0],
            table=self.of(table),
            far=reached(timing, hops, values, known_from),
        )

    def pairs(self, first: str, route: Route, amounts: Sequence[Sql] = (), timing: Timing | None = None) -> Sql:
        """Return a SELECT of the `first`, `second` and `moment` of each pair along a route, and v1, v2, ..."""
        *hops, last = route.path.hops
        near, far = joined_on(self.task.database, last)
        names = sql.joined("", (sql.text(", near.{it}", it=it) for it in value_names(len(amounts) + 1)[1:]))
        return sql.step(
            "pairs/both_ways" if route.is_mutual else "pairs/one_way",
            near=self.reached(first, hops, [near, *amounts], timing),
            position=self.position,
            id=far,
            table=self.of(route.path.table),
            amounts=names,
            is_reflexive=first == route.path.table,
        )

    def keys(self, table: str) -> Sql:
        """Return a SELECT of each position of a side with its key, as it was written, as key_0, key_1, ..."""
        source = self.task.source
        whole = source.tables[table]
        keys = sql.commas(
            sql.aliased(value, f"key_{number}") for number, value in enumerate(keys_as_written(source, whole))
        )
        own = self.task.database.tables[table]
        return sql.step(
            "pairs/keys",
            position=self.position,
            own_id=own.key(own.primary_key) if own.primary_key else sql.text("{it} + 1", it=self.position),
            table=self.of(table),
            id=row_id(whole, "typed"),
            keys=keys,
            written=whole.with_written,
        )

    @cached_property
    def key_frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The keys of the rows and of the items, in order, under their names in the predictions."""
        frames = []
        for table, names in zip(self.tables, self.task.key_names, strict=True):
            relation = sql.text("({keys}) as keyed", keys=self.keys(table))
            select = "select {columns} from {relation} order by position"
            found = self.engine.frame(sql.text(select, columns=exact_columns(self.engine, relation), relation=relation))
            frames.append(found.drop(columns="position").set_axis(names, axis="columns"))
        return frames[0], frames[1]
