"""Rewriting an outcome's aggregates so that no label depends on the order in which the engine meets the events."""

from dataclasses import dataclass

from relpipe._core.names import option
from relpipe._engines import sql
from relpipe._engines.base import Engine, explained
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._questions.expressions.syntax import Node, as_sql, as_tree, columns_in
from relpipe._schema.staging import StagedTable

BY_POSITION = frozenset({"first", "last", "any_value"})  # which mean nothing without an ORDER BY
BY_EXTREME = frozenset({"arg_max", "arg_min", "max_by", "min_by"})
SUMS = frozenset({"sum", "avg", "mean"})
SPREADS = frozenset({"stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"})


@dataclass(frozen=True)
class TieBreaker:
    """Settles the order of the aggregates over a table of events. docs/forecasting.md gives the rules."""

    parser: DuckDB
    engine: Engine
    events: StagedTable

    def settle(self, aggregate: Node) -> None:
        """Change an aggregate in place. A call with too few arguments is left for the engine to refuse."""
        name = aggregate["function_name"].lower()
        arguments = [argument["expression"] for argument in aggregate["arguments"]]
        if not arguments or not columns_in(arguments[0]):  # a constant is the same in any order
            return
        value, has_order = arguments[0], bool(aggregate["order_bys"]["orders"])
        if name == "mode":  # the class that is met first wins a tie
            _extend_order(aggregate, [value])
        elif name in BY_POSITION or (name in BY_EXTREME and has_order):
            aggregate["distinct"] = False  # it changes no pick, and would forbid ordering by another column
            _extend_order(aggregate, [*self._key(), value])
        elif name in BY_EXTREME and len(arguments) > 1:
            self._extend_ranking(aggregate, value, arguments[1])
        elif name in SPREADS or (name in SUMS and self._is_float(value)):
            self._add_smallest_first(aggregate, value)

    def _key(self) -> list[Node]:
        return [as_tree(self.parser, sql.name(column)) for column in self.events.primary_key]

    def _extend_ranking(self, aggregate: Node, value: Node, ranking: Node) -> None:
        """Rank by the key and the value too. A struct is never NULL, so a filter passes over the blank events."""
        fields = (
            sql.text("{name}: {part}", name=f"part_{position}", part=self._sql(part))
            for position, part in enumerate([ranking, *self._key(), value])
        )
        conditions = [sql.text("{part} is not null", part=self._sql(part)) for part in (value, ranking)]
        if aggregate["filter"]:
            conditions.append(self._sql(aggregate["filter"]))
        struct = sql.joined("", [sql.text("{"), sql.commas(fields), sql.text("}")])
        aggregate["arguments"][1]["expression"] = as_tree(self.parser, struct)
        aggregate["filter"] = as_tree(self.parser, sql.joined(" and ", conditions))
        if len(aggregate["arguments"]) == 2:
            aggregate["distinct"] = False

    def _add_smallest_first(self, aggregate: Node, value: Node) -> None:
        """The last digits of a sum of floats depend on its order. In this one, a refund cancels its charge."""
        if aggregate["function_name"].lower() == "mean":  # Spark's dialect knows it by its other name alone
            aggregate.update(function_name="avg", qualified_name={"path": ["avg"]})
        aggregate["order_bys"]["orders"] = []
        if not aggregate["distinct"]:  # which allows no order but that of its argument
            _extend_order(aggregate, [as_tree(self.parser, sql.text("abs({value})", value=self._sql(value)))])
        _extend_order(aggregate, [value])

    def _is_float(self, value: Node) -> bool:
        select = "(select {value} as value from {table} as events)"
        with explained(f"{option('outcome')} cannot be computed", "Correct it."):
            types = self.engine.columns(sql.text(select, value=self._sql(value), table=self.events.relation))
        return types["value"] in ("DOUBLE", "FLOAT")

    def _sql(self, node: Node) -> Sql:
        return sql.subquery(as_sql(self.parser, node))


def _extend_order(aggregate: Node, expressions: list[Node]) -> None:
    """Add expressions to an aggregate's ORDER BY, in the direction of its last one."""
    orders = aggregate["order_bys"]["orders"]
    direction = "DESCENDING" if orders and orders[-1]["type"] == "DESCENDING" else "ASCENDING"
    orders += [{"type": direction, "null_order": "ORDER_DEFAULT", "expression": each} for each in expressions]
