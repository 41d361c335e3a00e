"""DuckDB's syntax trees of expressions: from SQL to a tree, through its nodes, and back to SQL."""

import json
from collections.abc import Iterator
from typing import Any

from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sql import Sql

Node = dict[str, Any]


def parse_script(parser: DuckDB, script: str) -> Node:
    """Return the trees of some statements, or the description of their error."""
    return dict(json.loads(parser.rows(sql.text("select json_serialize_sql({script})", script=script))[0][0]))


def as_tree(parser: DuckDB, expression: Sql) -> Node:
    """Return the tree of an expression of our own."""
    return dict(parse_script(parser, f"select {expression}")["statements"][0]["node"]["select_list"][0])


def as_sql(parser: DuckDB, node: Node) -> Sql:
    """Return the SQL of a tree."""
    whole = parse_script(parser, "select 1")
    whole["statements"][0]["node"]["select_list"] = [node]
    [(text,)] = parser.rows(sql.text("select json_deserialize_sql({tree})", tree=json.dumps(whole)))
    return Sql(text.removeprefix("SELECT "))


def children(value: Any) -> Iterator[Node]:
    """Yield the expressions directly beneath a node."""
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from [each] if isinstance(each, dict) and "class" in each else children(each)


def nodes(node: Node) -> Iterator[Node]:
    """Yield a node and all expressions beneath it."""
    yield node
    for child in children(node):
        yield from nodes(child)


def columns_in(node: Node) -> list[str]:
    """Return the names of the columns that a tree reads."""
    return [each["column_names"][-1] for each in nodes(node) if each["class"] == "COLUMN_REF"]
