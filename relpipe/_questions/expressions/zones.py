"""Rewriting an expression's times as plain timestamps in UTC, so that it means the same in a session of any zone."""

from relpipe._core.errors import EngineError
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._questions.expressions.syntax import Node, as_sql, as_tree, children, columns_in, nodes
from relpipe._schema.staging import StagedTable

_COMPARISONS = ("COMPARISON", "BETWEEN", "OPERATOR")


def remove_zones(parser: DuckDB, root: Node, table: StagedTable) -> None:
    """Change a tree in place. `parser` runs in UTC."""

    def is_time(node: Node) -> bool:
        # A name that is no column is `as_of`.
        return any(
            column not in table.profiles or table.profiles[column].family == "date" for column in columns_in(node)
        )

    for node in list(nodes(root)):
        if _casts_to_timestamptz(parser, node) and (is_time(node) or not columns_in(node)):
            _move_to_utc(parser, node["child"])
            node["type_expr"] = as_tree(parser, sql.text("cast(null as timestamp)"))["type_expr"]
        elif node["class"] in _COMPARISONS and is_time(node):
            for operand in children(node):
                _move_to_utc(parser, operand)


def _casts_to_timestamptz(parser: DuckDB, node: Node) -> bool:
    if node["class"] != "CAST":
        return False
    of_null = as_sql(parser, node | {"child": as_tree(parser, sql.NULL)})
    try:
        [(kind,)] = parser.rows(sql.text("select typeof({value})", value=of_null))
    except EngineError:  # an unknown type, which is reported when the expression is computed
        return False
    return bool(kind == "TIMESTAMP WITH TIME ZONE")


def _move_to_utc(parser: DuckDB, node: Node) -> None:
    """Respell a text such as '2024-06-01 12:00+02' without its zone, which a plain timestamp would ignore."""
    if node["class"] != "CONSTANT":
        return
    select = sql.text(
        "select cast(moment as varchar) from (select cast(try_cast(text as timestamptz) as timestamp) as moment, text "
        "from (select cast({constant} as varchar) as text)) where moment <> try_cast(text as timestamp)",
        constant=as_sql(parser, node),
    )
    for (text,) in parser.rows(select):
        node.update(as_tree(parser, sql.literal(text)))
