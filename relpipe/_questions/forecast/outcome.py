"""Checking a forecast's outcome. Model files hold it, so it may do nothing but aggregate the events' columns.

DuckDB's own parser reads it, every node of the tree must be of a kind listed here, and the SQL that runs is written
from that tree and not taken from the text.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import find_name, listed, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._questions.forecast.syntax import Node, as_sql, as_tree, children, columns_in, nodes, parse_script
from relpipe._questions.forecast.ties import BY_EXTREME, BY_POSITION, SPREADS, SUMS, TieBreaker
from relpipe._questions.forecast.zones import remove_zones
from relpipe._schema.staging import StagedTable

_LONGEST = 10_000  # characters


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KINDS = _names("CONSTANT COLUMN_REF FUNCTION COMPARISON CONJUNCTION OPERATOR BETWEEN CASE CAST TYPE")
_COUNTS = _names("count_star count")
_ORDERLESS = _names("min max median quantile_cont quantile_disc count_if countif bool_or bool_and")
_AGGREGATES = _COUNTS | _ORDERLESS | BY_POSITION | BY_EXTREME | SUMS | SPREADS | {"mode"}
_SCALARS = _names(
    "+ - * / // % ** ^ || ~~ !~~ ~~* !~~* abs sign round floor ceil ceiling trunc sqrt pow power exp ln "
    "log log2 log10 least greatest nullif ifnull if lower upper trim ltrim rtrim length len left right "
    "substr substring concat contains starts_with ends_with split_part regexp_matches regexp_full_match "
    "year quarter month week day dayofweek isodow hour minute epoch date_part date_diff datediff date_trunc "
    "to_years to_months to_weeks to_days to_hours to_minutes to_seconds"
)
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
    if len(text) > _LONGEST:
        raise _refusal(f"is longer than {_LONGEST:,} characters")
    with closing(DuckDB(1)) as parser:
        try:
            root = _expression(parser, text)
            columns = tuple(dict.fromkeys(_checked(root, events, aggregated=False)))
        except RecursionError as error:
            raise _refusal("is nested too deeply") from error
        aggregates = [it for it in nodes(root) if it.get("function_name", "").lower() in _AGGREGATES]
        if not aggregates:
            raise _refusal("has no aggregate")
        # A model file knows the terms by their names, so those come from the text as it was written.
        names = [name for node in aggregates for name, _ in _terms(parser, node)]
        remove_zones(parser, root, events)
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


def _refusal(problem: str) -> DataError:
    return DataError(f"{option('outcome')} {problem}. {_EXAMPLE}")


def _expression(parser: DuckDB, text: str) -> Node:
    """Return the tree of the one expression that the text must be."""
    found, plain = parse_script(parser, f"select {text}"), parse_script(parser, "select 1")["statements"][0]["node"]
    if found["error"] and found["error_type"] == "parser":
        raise _refusal(f"is not valid SQL: {first_line(Exception(found['error_message'])).rstrip('.')}")
    select = found["statements"][0]["node"] if len(found.get("statements", ())) == 1 else {}
    if len(select.get("select_list", ())) != 1 or select | {"select_list": []} != plain | {"select_list": []}:
        raise _refusal(
            "must be one expression, with no FROM, WHERE or second statement; `filter (where ...)` narrows it"
        )
    return dict(select["select_list"][0], alias="")


def _checked(node: Node, events: StagedTable, *, aggregated: bool) -> Iterator[str]:
    """Raise on what is not allowed, and yield the columns that a tree reads. It gets their exact names."""
    if node["class"] not in _KINDS:
        what = {"SUBQUERY": "a subquery", "WINDOW": "a window function"}.get(node["class"], node["class"].lower())
        raise _refusal(f"may read only the events' own columns, and cannot hold {what}")
    if node["class"] == "COLUMN_REF":
        *table, name = node["column_names"]
        if table and ".".join(table).casefold() != events.name.casefold():
            raise _refusal(f"may read only the columns of {quoted(events.name)}, and not {quoted('.'.join(table))}")
        lacking = f"{option('outcome')}: table {quoted(events.name)} has no column"
        node["column_names"] = [column := find_name(name, list(events.profiles), lacking)]
        if not aggregated:
            raise _refusal(f"has {quoted(column)} outside any aggregate")
        yield column
    if node["class"] == "FUNCTION":
        name, orders = node["function_name"].lower(), node["order_bys"]["orders"]
        if name not in _AGGREGATES | _SCALARS or node["qualified_name"]["path"][:-1] not in ([], ["main"]):
            allowed = listed(sorted(_AGGREGATES - {"count_star"}), 40)
            raise _refusal(f"cannot call {quoted(name)}. It may use arithmetic and the aggregates {allowed}")
        if name in BY_POSITION and not orders:
            raise _refusal(f"needs an order for {name}, as in {name}(status order by placed)")
        aggregated = aggregated or name in _AGGREGATES
    for child in children(node):
        yield from _checked(child, events, aggregated=aggregated)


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
