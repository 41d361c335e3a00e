"""Translating DuckDB's SQL to Spark's.

sqlglot does most of it, and raises on what it knows it cannot do. The rules here are for what it passes on unchanged
although Spark would fail or, worse, mean something else.
"""

import re
from collections.abc import Callable
from functools import cache

import sqlglot
from sqlglot import exp

from relpipe._core.errors import DataError, EngineError

Node = exp.Expr
_SERIAL = "relpipe_serial"
_JAVA_DATES = {
    "d": "d",
    "m": "M",
    "Y": "y",
    "y": "yy",
    "b": "MMM",
    "B": "MMMM",
    "H": "H",
    "I": "h",
    "M": "m",
    "S": "s",
    "f": "SSSSSS",
    "p": "a",
}
_JAVA_PACKED = {"d": "dd", "m": "MM", "Y": "yyyy", "H": "HH", "M": "mm", "S": "ss"}
# Java writes 1.0E7 and 1.0E-4, where DuckDB keeps to plain digits from 0.0001 to 1e16.
_DOUBLE_AS_TEXT = r"""
case
    when not contains(cast(:a as string), 'E') then cast(:a as string)
    when abs(:a) >= 1e-4 and abs(:a) < 1e16
        then regexp_replace(cast(cast(cast(:a as string) as decimal(38, 21)) as string), '(?<=\\d)0+$', '')
    else regexp_replace(
        regexp_replace(regexp_replace(cast(:a as string), '(\\.0)?E', 'e'), 'e(?=\\d)', 'e+'), '(?<=e-)(?=\\d$)', '0'
    )
end
"""
# Spark has no ORDER BY in an aggregate. So the numbers are listed, the smallest first, and folded by Welford's method.
_IN_ORDER = """
aggregate(
    sort_array({listing}(case when :a is not null then named_struct('size', abs(:a), 'number', :a) end)),
    named_struct('n', 0d, 'total', 0d, 'mean', 0d, 'squares', 0d),
    (so_far, item) -> named_struct(
        'n', so_far.n + 1,
        'total', so_far.total + item.number,
        'mean', so_far.mean + (item.number - so_far.mean) / (so_far.n + 1),
        'squares', so_far.squares + pow(item.number - so_far.mean, 2) * so_far.n / (so_far.n + 1)
    ),
    whole -> case when whole.n > 0 then {result} end
)
"""
_ORDERED_RESULTS: dict[type[Node], str] = {
    exp.Sum: "whole.total",
    exp.Avg: "whole.total / whole.n",
    exp.Variance: "try_divide(whole.squares, whole.n - 1)",
    exp.VariancePop: "whole.squares / whole.n",
    exp.Stddev: "sqrt(try_divide(whole.squares, whole.n - 1))",
    exp.StddevSamp: "sqrt(try_divide(whole.squares, whole.n - 1))",
    exp.StddevPop: "sqrt(whole.squares / whole.n)",
}
_FUNCTIONS = {
    "strlen": "octet_length(:a)",
    "isfinite": "abs(cast(:a as double)) < cast('inf' as double)",
    "nfc_normalize": ":a",  # Spark has no such function; docs/scaling.md says so
    "error": "raise_error(:a)",
    "hash": "xxhash64(:a)",
    # DuckDB writes an interval back from its syntax tree as one of these.
    "to_seconds": "make_dt_interval(0, 0, 0, :a)",
    "to_minutes": "make_dt_interval(0, 0, :a)",
    "to_hours": "make_dt_interval(0, :a)",
    "to_weeks": "make_dt_interval(7 * :a)",
    "to_months": "make_ym_interval(0, :a)",
    "to_years": "make_ym_interval(:a)",
}


def parse(script: str) -> list[Node]:
    """Parse a script in DuckDB's dialect into its statements."""
    try:
        return [node for node in sqlglot.parse(script, "duckdb") if node and not isinstance(node, exp.Semicolon)]
    except sqlglot.errors.SqlglotError as error:
        raise EngineError(re.sub(r"\x1b\[\d*m", "", str(error))) from error


def for_spark(statement: Node) -> str:
    """Return a statement as Spark SQL. The syntax tree that is passed in is modified."""
    holder = exp.Paren(this=statement)
    for node in reversed(list(statement.walk())):  # children first
        if (rule := _RULES.get(type(node))) and (new := rule(node)) is not node:
            node.replace(new)
    try:
        return str(holder.this.sql("spark", unsupported_level=sqlglot.ErrorLevel.RAISE, copy=False))
    except sqlglot.errors.UnsupportedError as error:
        raise EngineError(f"Spark cannot run this SQL: {error}") from error


@cache
def _template(text: str) -> Node:
    return sqlglot.parse_one(text, "spark")


def _spark(template: str, **parts: Node | str) -> Node:
    """Build an expression from a template in Spark SQL. A part that is a string becomes a constant."""
    nodes = {
        name: exp.Literal.string(it) if isinstance(it, str) else exp.Paren(this=it.copy()) for name, it in parts.items()
    }
    return exp.Paren(this=exp.replace_placeholders(_template(template), **nodes))


def _constant(node: Node, what: str) -> str:
    if not node.is_string:
        raise EngineError(f"On Spark, {what} must be a constant.")
    return str(node.name)


def _match(node: Node) -> Node:
    """Translate a full match of a regular expression to an anchored `rlike`."""
    if isinstance(node, exp.RegexpLike) and not node.args.get("full_match"):
        return node
    return _spark("rlike(:a, :b)", a=node.this, b=rf"\A(?:{_constant(node.expression, 'a pattern')})\z")


def _replace(node: Node) -> Node:
    """Translate `regexp_replace`.

    DuckDB replaces the first match unless told otherwise, and Spark all. A group is \\1 in DuckDB and $1 in Spark.
    """
    pattern, first = _constant(node.expression, "a pattern"), node.args.get("modifiers") is None
    if not first and node.args["modifiers"].name != "g":
        raise EngineError("On Spark, regexp_replace takes no option but 'g'.")
    text = _constant(node.args["replacement"], "a replacement").replace("$", r"\$")
    text = re.sub(r"\\([1-9])", lambda found: f"${int(found[1]) + first}", text)
    if first:
        pattern, text = rf"\A((?s:.*?))(?:{pattern})", "${before}" + text
        pattern = pattern.replace(r"\A(", r"\A(?<before>", 1)
    return exp.Anonymous(this="regexp_replace", expressions=[node.this, *map(exp.Literal.string, (pattern, text))])


def _anonymous(node: Node) -> Node:
    """Translate the functions that sqlglot does not know."""
    name, arguments = node.name.lower(), node.expressions
    if name == "count_star":  # as DuckDB writes count(*) back from its syntax tree
        return exp.Count(this=exp.Star())
    if name == "list_extract":
        return _spark("try_element_at(:a, :b)", a=arguments[0], b=arguments[1])
    if name == "try_strptime":
        patterns = arguments[1].expressions if isinstance(arguments[1], exp.Array) else arguments[1:]
        return exp.Coalesce(
            this=exp.Null(), expressions=[_date(arguments[0], _constant(pattern, "a format")) for pattern in patterns]
        )
    return _spark(_FUNCTIONS[name], a=arguments[0]) if name in _FUNCTIONS and len(arguments) == 1 else node


def _date(value: Node, pattern: str) -> Node:
    """Build the expression that parses a date by a strptime pattern, which Spark needs in Java's notation."""

    def java(found: re.Match[str]) -> str:
        if not found[1]:
            return "'" + found[0].replace("'", "''") + "'"
        if found[1] not in _JAVA_DATES:
            raise DataError(
                f"Spark cannot read dates by {found[0]}, in the format {pattern}. Spell them as 2024-12-31."
            )
        packed = re.search(f"%.{found[0]}|{found[0]}%", pattern)
        return (_JAVA_DATES | _JAVA_PACKED if packed else _JAVA_DATES)[found[1]]

    moment = _spark("try_to_timestamp(:a, :b)", a=value, b=re.sub(r"%(.)|[^%]+", java, pattern))
    if "%y" not in pattern:
        return moment
    return _spark("timestampadd(year, if(year(:a) > 2068, -100, 0), :a)", a=moment)


def _cast(node: Node) -> Node:
    to = node.args["to"]
    if to.is_type("timestampntz", "timestamp", "timestamptz"):  # all times are in UTC
        node.set("to", exp.DataType.build("timestamptz"))
    elif to.is_type("int128"):
        node.set("to", exp.DataType.build("decimal(38, 0)"))
    elif to.is_type(*exp.DataType.TEXT_TYPES) and isinstance(node.this, exp.Cast) and node.this.is_type("double"):
        return _spark(_DOUBLE_AS_TEXT, a=node.this)
    return node


def _ordered(node: Node) -> Node:
    """Translate a sum, mean or spread with an ORDER BY, which asks for the same last digits in any order of rows."""
    aggregate = node.this if isinstance(node, exp.Filter) else node
    if isinstance(node.parent, exp.Filter) or type(aggregate) not in _ORDERED_RESULTS:
        return node
    if not isinstance(aggregate.this, exp.Order):
        return node
    value, listing = aggregate.this.this, "collect_list"
    if isinstance(value, exp.Distinct):
        value, listing = value.expressions[0], "collect_set"
    number = _spark("cast(:a as double)", a=value)
    if isinstance(node, exp.Filter):
        number = _spark("case when :b then :a end", a=number, b=node.expression.this)
    return _spark(_IN_ORDER.format(listing=listing, result=_ORDERED_RESULTS[type(aggregate)]), a=number)


def _quantile(node: Node) -> Node:
    """Translate `quantile_cont` and `quantile_disc`. Spark takes their values from a WITHIN GROUP."""
    share = node.expression.this if isinstance(node.expression, exp.Order) else node.expression
    name = "percentile_cont" if isinstance(node, exp.PercentileCont) else "percentile_disc"
    values = exp.Order(expressions=[exp.Ordered(this=node.this, nulls_first=True)])
    return exp.WithinGroup(this=exp.Anonymous(this=name, expressions=[share]), expression=values)


def _length(node: Node) -> Node:
    return _spark("size(:a)", a=node.this) if isinstance(node.this, exp.Split) else node


def _window(node: Node) -> Node:
    if isinstance(node.this, exp.RowNumber) and not (node.args.get("order") or node.args.get("alias")):
        raise DataError(
            "on Spark rows have no order, so they cannot be numbered. Give the target's table a `primary_key` in "
            "relpipe.toml."
        )
    return exp.Paren(this=node.copy()) if node.args.get("alias") and node.arg_key != "windows" else node  # over w - 1


def _select(node: Node) -> Node:
    """Keep hints, drop LIMIT NULL, and turn a positional join into a join on row numbers."""
    for comment in (it for it in node.pop_comments() if re.fullmatch(r"\+ \w+\(\w+\) ", it)):
        node.set("hint", exp.Hint(expressions=[exp.var(comment[1:].strip())]))
    if (limit := node.args.get("limit")) and isinstance(limit.expression, exp.Null):
        node.set("limit", None)
    for join in (join for join in node.args.get("joins") or () if join.method.upper() == "POSITIONAL"):
        # Both sides are projections of one stored table, so their rows lie alike in the same partitions.
        sides = [node.args["from_"].this, join.this]
        names = [side.alias_or_name for side in sides]
        for side, name in zip(sides, names, strict=True):
            numbered = exp.select("*", f"monotonically_increasing_id() as {_SERIAL}").from_(side.copy())
            side.replace(numbered.subquery(exp.to_identifier(name)))
        join.set("method", None)
        join.set("on", exp.column(_SERIAL, names[0]).eq(exp.column(_SERIAL, names[1])))
    return node


def _cte(node: Node) -> Node:
    node.set("materialized", None)
    return node


_RULES: dict[type[Node], Callable[[Node], Node]] = {
    exp.RegexpFullMatch: _match,
    exp.RegexpLike: _match,
    exp.RegexpReplace: _replace,
    exp.Anonymous: _anonymous,
    exp.Cast: _cast,
    exp.TryCast: _cast,
    exp.Length: _length,
    exp.PercentileCont: _quantile,
    exp.PercentileDisc: _quantile,
    **dict.fromkeys([exp.Filter, *_ORDERED_RESULTS], _ordered),
    exp.Window: _window,
    exp.Select: _select,
    exp.CTE: _cte,
    exp.Div: lambda node: _spark("try_divide(cast(:a as double), cast(:b as double))", a=node.this, b=node.expression),
    exp.Floor: lambda node: _spark("if(abs(:a) < 4e15, floor(:a), :a)", a=node.this),  # Spark's gives a bigint
    exp.Ceil: lambda node: _spark("if(abs(:a) < 4e15, ceil(:a), :a)", a=node.this),
    exp.ToDays: lambda node: _spark("make_dt_interval(:a)", a=node.this),
    exp.TimeToUnix: lambda node: _spark("unix_micros(cast(:a as timestamp)) / 1e6", a=node.this),
}
