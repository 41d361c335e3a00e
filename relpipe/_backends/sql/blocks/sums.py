"""Sums over neighbors as `Deferred` arrays. Each is one round of join and GROUP BY, for the rows that are asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from relpipe._backends.sql.blocks.evaluation import Evaluator
from relpipe._backends.sql.blocks.sources import Reader, Subset, read_columns, rows_to_store, stored
from relpipe._backends.sql.graph import SqlGraph
from relpipe._backends.sql.scratch import Owned, Scratch
from relpipe._core import parallel
from relpipe._core.evidence import NOTHING, Floats, RelationKind
from relpipe._core.evidence.population import Spread
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._graph.deferred import Deferred, rowwise

_MOST_CELLS, _WIDTHS = 100_000_000, (8, 128)  # of one round: rows times columns, and columns
_MOST_BROADCAST = 100_000_000  # bytes of a state that Spark sends to all executors, in place of shuffling the links

Round = Callable[[int, Sql, Sql | None], Sql]  # the SELECT of the sums of so many columns, for some rows or for all


class _Summed:
    """The source of one round's sums. Each part of the columns has a statement and a table of its own."""

    def __init__(self, sums: "NeighborSums", select: Round, values: Deferred, parts: Sequence[slice]) -> None:
        self._sums, self._select, self._values, self._parts = sums, select, [values], parts
        self._stored: dict[Subset | None, list[Owned]] = {}
        self.row_bytes = 8.0 * values.example.size
        self.reader: Reader = partial(read_columns, values.example)

    def tables(self, rows: Subset | None) -> Sequence[Sql]:
        dataset = self._sums.dataset
        rows = rows_to_store(rows, self._stored, dataset)
        if rows not in self._stored:
            state = self._sums.evaluator.stored(self._values[0])
            asked = rows.table if rows else None
            selects = [self._select(part.stop - part.start, state.part(part), asked) for part in self._parts]
            self._stored[rows] = self._sums.scratch.each_owned("sums", selects, are_small=dataset.plan.is_small)
        if rows is None:  # nothing more can be asked, so the tables before it may go
            self._values, self._stored = [], {None: self._stored[None]}
        return [owned.table for owned in self._stored[rows]]


class NeighborSums:
    """Sums along the relations of a graph."""

    def __init__(self, dataset: Dataset, scratch: Scratch, graph: SqlGraph) -> None:
        self.dataset, self.scratch, self._graph = dataset, scratch, graph
        self.evaluator = Evaluator(scratch, dataset.plan.rows.count)
        self._spreads: dict[RelationKind, Spread] = {}
        self._sizes: dict[RelationKind, int] = {}

    def along(self, kind: RelationKind, values: Floats, *, weighted: bool = True) -> Floats:
        """Return for each row the sum of its neighbors' (rows, columns) values."""
        return self._in_rounds(
            kind, values, self._through_entities if kind.direction == "shared" else self._through_links, weighted
        )

    def latest(self, kind: RelationKind, values: Floats) -> Floats:
        """Return the sums over the latest earlier members of each row's entities whose values are not all zero."""
        return self._in_rounds(kind, values, self._of_latest, True, values.shape[1])

    def size(self, kind: RelationKind) -> int:
        """Return the number of a relation's links or memberships."""
        if not self._graph.has(kind):
            return 0
        if kind.direction == "shared":
            return self._graph.shared(kind).members
        self.spread(kind)
        return self._sizes[kind]

    def spread(self, kind: RelationKind) -> Spread:
        if not self._graph.has(kind):
            return Spread(0 * self._ones, 1.0, 0.0)
        if kind not in self._spreads:
            self._spreads[kind] = self._of_entities(kind) if kind.direction == "shared" else self._of_links(kind)
        return self._spreads[kind]

    def _in_rounds(self, kind: RelationKind, values: Floats, select: Any, weighted: bool, most: int = 0) -> Floats:
        if not self._graph.has(kind):
            return rowwise(np.zeros_like, values)
        most = most or int(np.clip(_MOST_CELLS // self.dataset.plan.rows.count, *_WIDTHS))
        width = values.shape[1]
        parts = parallel.blocks(width, math.ceil(width / math.ceil(width / most)))  # of equal widths
        of_part = partial(select, kind, values.dtype == np.float32, weighted)
        state = cast(Deferred, values)
        return cast(Floats, Deferred(state.example, _Summed(self, of_part, state, parts)))

    def _through_links(
        self, kind: RelationKind, single: bool, weighted: bool, width: int, state: Sql, rows: Sql | None
    ) -> Sql:
        values, sums = columns.each(width, "cast({c} as double)"), columns.each(width, "sum(state.{c})")
        if not single or (weighted and self._graph.is_weighted(kind)):
            terms = columns.each(width, "edges.weight * state.{c}" if weighted else "state.{c}")
            sums = [columns.exact_sum(it, self._unit(kind) if weighted else 1.0) for it in terms]
        else:  # it is enough to round each row's values, once
            values = list(map(columns.exact, values))
        is_small = self.dataset.plan.rows.count * (8 * width + 48) <= min(
            self.scratch.engine.collect_limit, _MOST_BROADCAST
        )
        return sql.step(
            "inference/link_sums",
            hint=sql.text("/*+ broadcast(state) */ " if is_small else ""),
            edges=self._graph.edges(kind, rows),
            state=columns.beside_position(columns.named(values), state),
            sums=_as_stored(sums, single),
        )

    def _unit(self, kind: RelationKind) -> float:
        return self._graph.unit([self._graph.kinds.index(kind)])

    def _through_entities(
        self, kind: RelationKind, single: bool, weighted: bool, width: int, state: Sql, rows: Sql | None
    ) -> Sql:
        neighbors = self._graph.neighbors(
            rows or self.dataset.views["_index"], [self._graph.kinds.index(kind)], weighted=weighted
        )
        given = sql.text("0 as class, {them}", them=columns.listed(width, "cast({c} as double)"))
        totals = replace(neighbors, rounded=single).totals(sql.subquery(columns.beside_position(given, state)), width)
        return columns.beside_position(_as_stored(columns.each(width, "{c}"), single), sql.subquery(totals))

    def _of_latest(
        self, kind: RelationKind, single: bool, weighted: bool, width: int, state: Sql, rows: Sql | None
    ) -> Sql:
        unit = self._unit(kind)
        return sql.step(
            "inference/latest_sums",
            members=self._graph.members(kind),
            rows=rows or self.dataset.views["_index"],
            state=state,
            given=columns.named(
                columns.exact_sum(it, unit) for it in columns.each(width, "members.weight * state.{c}")
            ),
            blanks=columns.listed(width, "cast(null as double)"),
            carried=columns.listed(width, "last_value({c} ignore nulls) over so_far"),
            sums=_as_stored(
                [columns.exact_sum(it, unit) for it in columns.each(width, "members.weight * carried.{c}")], single
            ),
        )

    @cached_property
    def _ones(self) -> Floats:
        select = columns.beside_position(columns.listed(1, "{value}", [1.0]), self.dataset.views["_index"])
        return stored(self.scratch.owned("ones", select))

    def _of_links(self, kind: RelationKind) -> Spread:
        weight = sql.text("cast(count(*) as double)")
        weight = columns.exact_sum(sql.name("weight"), self._unit(kind)) if self._graph.is_weighted(kind) else weight
        table = self.scratch.owned(
            "degrees", sql.step("inference/degrees", edges=self._graph.edges(kind, None), weight=weight)
        )
        select = "select coalesce(sum(c0), 0), cast(coalesce(sum(links), 0) as bigint), count(*) from {it}"
        [(total, links, linked)] = self.scratch.engine.rows(sql.text(select, it=table.table))
        self._sizes[kind] = links
        return Spread(stored(table), total / links if links else 1.0, links / max(linked, 1))

    def _of_entities(self, kind: RelationKind) -> Spread:
        degree, unit = cast(Deferred, self.along(kind, self._ones)), self._graph.shared(kind).mean ** 2
        select = "select sum(c0) / greatest(count(*), 1) from {it} where c0 > {nothing}"
        [(mean,)] = self.scratch.engine.rows(sql.text(select, it=degree.source.tables(None)[0], nothing=NOTHING))
        return Spread(rowwise(lambda it: it * (it > NOTHING), degree), unit, (mean or 0) / unit)


def _as_stored(sums: Sequence[Sql], single: bool) -> Sql:
    kind = sql.text("float" if single else "double")
    return columns.named(sql.text("cast({it} as {kind})", it=it, kind=kind) for it in sums)
