"""The sums over neighbors that every round of a method is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

from relpipe._engines import columns, sql
from relpipe._engines.columns import each, exact, listed, named
from relpipe._engines.sql import Sql


@dataclass(frozen=True)
class SqlNeighbors:
    """The neighbors of some rows, along some relations."""

    rows: Sql
    edges: Sql | None
    members: Sql | None
    timed: bool
    rounded: bool = True  # whether terms are, so that their order cannot matter

    def totals(self, state: Sql, width: int = 1) -> Sql:
        """Sum what each row's neighbors hold in `state`.

        A state has the columns (position, class, c0, ...). It holds a label with its weight in c0, or under class 0 a
        belief in each of `width` classes.
        """
        sums = listed(width, "sum({c})")
        return sql.step("inference/totals", sums=sums, passed=sql.union(self._passed(state, width, sums)))

    def _passed(self, state: Sql, width: int, sums: Sql) -> Iterator[Sql]:
        def weighted(by: str, source: str, *, twice: bool = False) -> list[Sql]:
            unit = sql.text("{it} * {it}" if twice else "{it}", it=sql.name(by, "unit"))
            terms = each(width, "{weight} * {source}.{c}", weight=sql.name(by, "weight"), source=sql.name(source))
            return [exact(term, unit) if self.rounded else term for term in terms]

        if self.edges:
            passed = named(weighted("edges", "state"))
            yield sql.step("inference/through_links", edges=self.edges, state=state, passed=passed)
        if self.members:
            yield sql.step(
                "inference/through_entities_in_time" if self.timed else "inference/through_entities",
                members=self.members,
                rows=self.rows,
                state=state,
                sums=sums,
                zeros=columns.zeros(width),
                running=listed(width, "sum({c}) over so_far"),
                passed=named(weighted("members", "state")),
                received=named(weighted("members", "totals", twice=True)),
                returned=named(sql.text("-{it}", it=it) for it in weighted("given", "given", twice=True)),
            )
        if not (self.edges or self.members):
            nothing = "select 0 as relation, position, 0 as class, {zeros} from {rows} where false"
            yield sql.text(nothing, zeros=columns.zeros(width), rows=self.rows)
