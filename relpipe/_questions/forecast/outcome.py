"""Reading a forecast's outcome, which aggregates the events' columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.duckdb import DuckDB, calculator
from relpipe._engines.sql import Sql
from relpipe._questions.expressions.checking import Grammar
from relpipe._questions.expressions.days import narrow_days
from relpipe._questions.expressions.syntax import Node, as_sql, as_tree, columns_in, nodes
from relpipe._questions.expressions.zones import remove_zones
from relpipe._questions.forecast.ties import BY_EXTREME, BY_POSITION, SPREADS, SUMS, TieBreaker
from relpipe._schema.staging import StagedTable

_COUNTS = {"count_star", "count"}
_ORDERLESS = {"min", "max", "median", "quantile_cont", "quantile_disc", "count_if", "countif", "bool_or", "bool_and"}
_AGGREGATES = _COUNTS | _ORDERLESS | BY_POSITION | BY_EXTREME | SUMS | SPREADS | {"mode"}
_EXAMPLE = 'Write one aggregate over the events, such as "count(*) = 0" or "coalesce(sum(amount), 0)".'


class Value(NamedTuple):
    """Two other forms of an outcome, or of a part of it."""

    in_any_order: Sql  # it adds floats as they come, which is far quicker where the last digits do not matter
    with_zero_sums: Sql  # in which a sum of nothing is 0


@dataclass(frozen=True)
class Outcome:
    """An outcome that has passed the checks."""

    expression: Sql
    columns: tuple[str, ...]  # that its text names
    inputs: tuple[str, ...]  # all columns that `expression` reads, with those that only break ties
    terms: dict[str, Sql]  # what its aggregates take of one event, by a name for each
    whole: Value
    first_aggregate: Value  # which a class such as sum(units) > 100 is made from


def read_outcome(text: str, events: StagedTable, engine: Engine) -> Outcome:
    """Parse an outcome over the columns of a table, or raise an error that says what is not allowed."""
    grammar = Grammar("outcome", events, _EXAMPLE, _AGGREGATES, BY_POSITION)
    with calculator() as parser:
        root, columns = grammar.parse(parser, text)
        aggregates = [it for it in nodes(root) if it.get("function_name", "").lower() in _AGGREGATES]
        if not aggregates:
            raise grammar.refusal("has no aggregate")
        # A model file knows the terms by their names, so those come from the text as it was written.
        names = [name for node in aggregates for name, _ in _terms(parser, node)]
        remove_zones(parser, root, events)
        narrow_days(parser, root, events)
        terms = dict(zip(names, (term for node in aggregates for _, term in _terms(parser, node)), strict=True))
        tie_breaker = TieBreaker(parser, engine, events)
        sums = [aggregate for aggregate in aggregates if aggregate["function_name"].lower() in ("sum", "avg")]
        for aggregate in aggregates:
            if not any(aggregate is other for other in sums):
                tie_breaker.settle(aggregate)
        unordered = [as_sql(parser, node) for node in (root, aggregates[0])]
        for aggregate in sums:
            tie_breaker.settle(aggregate)
        inputs = tuple(dict.fromkeys([*columns, *columns_in(root)]))
        expression = as_sql(parser, root)
        for aggregate in (aggregate for aggregate in sums if aggregate["function_name"].lower() == "sum"):
            _put_zero_for_null(parser, aggregate)
        with_zeros = [as_sql(parser, node) for node in (root, aggregates[0])]
        return Outcome(expression, columns, inputs, terms, *map(Value, unordered, with_zeros))


def _put_zero_for_null(parser: DuckDB, aggregate: Node) -> None:
    with_zero = as_tree(parser, sql.text("coalesce({aggregate}, 0)", aggregate=as_sql(parser, aggregate)))
    aggregate.clear()
    aggregate.update(with_zero)


def _terms(parser: DuckDB, aggregate: Node) -> Iterator[tuple[str, Sql]]:
    """Yield the value that an aggregate takes of one event, and the condition that it puts to it, each with a name."""
    condition = aggregate["filter"] and as_sql(parser, aggregate["filter"])
    if condition:
        yield str(condition), sql.text("case when {it} then 1 else 0 end", it=condition)
    if aggregate["arguments"] and aggregate["function_name"].lower() not in _COUNTS:
        argument = aggregate["arguments"][0]["expression"]
        value = as_sql(parser, argument)
        name = argument["column_names"][0] if argument["class"] == "COLUMN_REF" else str(value)
        narrowed = condition and sql.text("case when {condition} then {value} end", condition=condition, value=value)
        yield (f"({name} where {condition})", narrowed) if narrowed else (name, value)
