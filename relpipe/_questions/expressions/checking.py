"""Checking a user's expression.

DuckDB's own parser reads it, every node of the tree must be of a kind listed here, and the SQL that runs is written
from that tree and not taken from the text.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import find_name, listed, option, quoted
from relpipe._engines.duckdb import DuckDB
from relpipe._questions.expressions.syntax import Node, children, parse_script
from relpipe._schema.staging import StagedTable

_LONGEST = 10_000  # characters


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KINDS = _names("CONSTANT COLUMN_REF FUNCTION COMPARISON CONJUNCTION OPERATOR BETWEEN CASE CAST TYPE")
_SCALARS = _names(
    "+ - * / // % ** ^ || ~~ !~~ ~~* !~~* abs sign round floor ceil ceiling trunc sqrt pow power exp ln "
    "log log2 log10 least greatest nullif ifnull if lower upper trim ltrim rtrim length len left right "
    "substr substring concat contains starts_with ends_with split_part regexp_matches regexp_full_match "
    "year quarter month week day dayofweek isodow hour minute epoch date_part date_diff datediff date_trunc "
    "to_years to_months to_weeks to_days to_hours to_minutes to_seconds "
    "isfinite isnan prefix suffix replace list_contains dayofyear make_date"
)


@dataclass(frozen=True)
class Grammar:
    """What the SQL of one option may be."""

    option: str
    table: StagedTable  # whose columns it may read
    advice: str  # that ends every refusal
    aggregates: Collection[str] = ()  # if there are any, every column must be inside one
    ordered: Collection[str] = ()  # those of them that need an order
    further_names: Collection[str] = ()  # that it may read besides the columns

    def parse(self, parser: DuckDB, text: str) -> tuple[Node, tuple[str, ...]]:
        """Return an expression's tree and the columns that it reads, or raise if it holds what is not allowed."""
        if len(text) > _LONGEST:
            raise self.refusal(f"is longer than {_LONGEST:,} characters")
        try:
            root = self._only_expression(parser, text)
            return root, tuple(dict.fromkeys(self._checked(root, may_read=not self.aggregates)))
        except RecursionError as error:
            raise self.refusal("is nested too deeply") from error

    def refusal(self, problem: str) -> DataError:
        return DataError(f"{option(self.option)} {problem}. {self.advice}")

    def _only_expression(self, parser: DuckDB, text: str) -> Node:
        found = parse_script(parser, f"select {text}")
        plain = parse_script(parser, "select 1")["statements"][0]["node"]
        if found["error"] and found["error_type"] == "parser":
            raise self.refusal(f"is not valid SQL: {first_line(Exception(found['error_message'])).rstrip('.')}")
        select = found["statements"][0]["node"] if len(found.get("statements", ())) == 1 else {}
        if len(select.get("select_list", ())) != 1 or select | {"select_list": []} != plain | {"select_list": []}:
            narrowing = "; `filter (where ...)` narrows it" if self.aggregates else ""
            raise self.refusal(f"must be one expression, with no FROM, WHERE or second statement{narrowing}")
        return dict(select["select_list"][0], alias="")

    def _checked(self, node: Node, *, may_read: bool) -> Iterator[str]:
        """Raise on what is not allowed, and yield the columns that a tree reads. It gets their exact names."""
        if node["class"] not in _KINDS:
            what = {"SUBQUERY": "a subquery", "WINDOW": "a window function"}.get(node["class"], node["class"].lower())
            whose = "the events'" if self.aggregates else "a row's"
            raise self.refusal(f"may read only {whose} own columns, and cannot hold {what}")
        if node["class"] == "COLUMN_REF":
            node["column_names"] = [column := self._column(*node["column_names"])]
            if not may_read:
                raise self.refusal(f"has {quoted(column)} outside any aggregate")
            yield column
        if node["class"] == "FUNCTION":
            may_read = self._is_aggregate(node) or may_read
        for child in children(node):
            yield from self._checked(child, may_read=may_read)

    def _column(self, *names: str) -> str:
        *table, name = names
        own = self.table.name_in_source
        if table and ".".join(table).casefold() != own.casefold():
            raise self.refusal(f"may read only the columns of {quoted(own)}, and not {quoted('.'.join(table))}")
        if name.casefold() in ("current_date", "current_timestamp") and name not in self.table.profiles:
            raise self.refusal(f"cannot read {name}, since it must mean the same on any day")
        lacking = f"{option(self.option)}: table {quoted(own)} has no column"
        return find_name(name, list(dict.fromkeys([*self.table.profiles, *self.further_names])), lacking)

    def _is_aggregate(self, call: Node) -> bool:
        """Return whether a function is an aggregate, or raise if it may not be called."""
        name = call["function_name"].lower()
        if name not in {*self.aggregates, *_SCALARS} or call["qualified_name"]["path"][:-1] not in ([], ["main"]):
            allowed = "comparisons, arithmetic, CASE and the common functions of numbers, text and dates"
            if self.aggregates:
                allowed = f"arithmetic and the aggregates {listed(sorted(set(self.aggregates) - {'count_star'}), 40)}"
            raise self.refusal(f"cannot call {quoted(name.removesuffix('_star'))}. It may use {allowed}")
        if name in self.ordered and not call["order_bys"]["orders"]:
            raise self.refusal(f"needs an order for {name}, as in {name}(status order by placed)")
        return name in self.aggregates
