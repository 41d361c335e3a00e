"""Letting any whole number be added to a date as days. SQL allows that only for the narrow integer types."""

import copy

from relpipe._core.errors import EngineError
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql
from relpipe._questions.expressions.syntax import Node, as_sql, as_tree, children, nodes
from relpipe._schema.staging import StagedTable

_WIDE_INTEGERS = ("BIGINT", "HUGEINT", "UINTEGER", "UBIGINT")


def narrow_days(parser: DuckDB, node: Node, table: StagedTable) -> None:
    """Change a tree in place."""
    operands = list(children(node))
    for operand in operands:
        narrow_days(parser, operand, table)
    if node.get("function_name") not in ("+", "-") or len(operands) != 2:
        return
    types = [_type_of(parser, operand, table) for operand in operands]
    for operand, its_type in zip(operands, types, strict=True):
        if "DATE" in types and its_type in _WIDE_INTEGERS:
            narrowed = as_tree(parser, sql.text("cast({it} as integer)", it=as_sql(parser, operand)))
            operand.clear()
            operand.update(narrowed)


def _type_of(parser: DuckDB, node: Node, table: StagedTable) -> str | None:
    """Return the type of an expression, in which whole numbers count as integers however they are stored."""
    node = copy.deepcopy(node)
    try:
        for column in [each for each in nodes(node) if each["class"] == "COLUMN_REF"]:
            blank = as_tree(parser, _blank(table, column["column_names"][-1]))
            column.clear()
            column.update(blank)
        [(found,)] = parser.rows(sql.text("select typeof({value})", value=as_sql(parser, node)))
    except EngineError:  # which is reported when the expression is computed
        return None
    return str(found)


def _blank(table: StagedTable, column: str) -> Sql:
    profile = table.profiles.get(column)
    if profile is None or (profile.family == "date" and profile.type != "DATE"):
        return sql.text("cast(null as timestamp)")
    declared = table.rules.columns.get(column)
    family = "date" if not profile.filled and declared and declared.kind == "date" else profile.family
    kinds = {"date": "cast(null as date)", "whole": "cast(null as bigint)", "real": "cast(null as double)"}
    return sql.text(kinds.get(family, "null"))
