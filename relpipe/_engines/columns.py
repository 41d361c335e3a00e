"""SQL over one column for each class: c0, c1, ... One wide row is far cheaper to join than a row for each class."""

from collections.abc import Iterable, Sequence
from typing import LiteralString

import numpy as np

from relpipe._engines import sql
from relpipe._engines.sql import Sql

_PRIME = 2**31 - 1


def column(number: int) -> str:
    """Return the name of a class's column."""
    return f"c{number}"


def each(count: int, template: LiteralString, values: Iterable[float] | None = None, **parts: Sql) -> list[Sql]:
    """Fill a template once for each class: {c} is its column, {k} its number and {value} its entry of `values`."""
    constants = [sql.NULL] * count if values is None else [sql.literal(float(it)) for it in values]
    return [sql.text(template, c=Sql(column(at)), k=at, value=constants[at], **parts) for at in range(count)]


def named(expressions: Iterable[Sql]) -> Sql:
    """Return a select list that names the expressions c0, c1, ..."""
    return sql.commas(sql.aliased(it, column(at)) for at, it in enumerate(expressions))


def listed(count: int, template: LiteralString = "{c}", values: Iterable[float] | None = None, **parts: Sql) -> Sql:
    """Return the select list of a template that `each` fills."""
    return named(each(count, template, values, **parts))


def bare(count: int) -> Sql:
    """Return the list c0, c1, ..."""
    return sql.commas(each(count, "{c}"))


def zeros(count: int) -> Sql:
    """Return a select list of zeros."""
    return listed(count, "cast(0 as double)")


def added(terms: Sequence[Sql]) -> Sql:
    """Add terms as a balanced tree, which stays within the parser's depth."""
    half = len(terms) // 2
    return sql.text("({a} + {b})", a=added(terms[:half]), b=added(terms[half:])) if half else terms[0]


def exact(term: Sql, unit: Sql | None = None) -> Sql:
    """Round a term to 2^-32 of `unit`, a power of two, so that sums of such terms do not depend on their order.

    Adding a large number and taking it away again does that without a decimal type, which is slow on Spark.
    """
    large = sql.text("{unit} * {large}", unit=unit or 1, large=1.5 * 2**20)
    return sql.text("(({term} + {large}) - {large})", term=term, large=large)


def exact_sum(term: Sql, unit: float) -> Sql:
    """Sum terms as `exact` rounds them, and then what that left over, so that the smallest keep their digits too."""
    rounded = exact(term, sql.literal(unit))
    rest = exact(sql.text("({term} - {it})", term=term, it=rounded), sql.literal(unit * 2.0**-32))
    return sql.text("(sum({it}) + sum({rest}))", it=rounded, rest=rest)


def draw(*seeds: int) -> Sql:
    """Return a seeded pseudo-random number in [0, 1) for each position, the same on every engine."""
    a, b, c = np.random.default_rng(seeds).integers(2**30, _PRIME, size=3).tolist()
    mixed = sql.text("((cast(position as bigint) * {a} + {b}) % {p})", a=a, b=b, p=_PRIME)
    return sql.text("((({it} * {it}) % {p} * {c}) % {p} / {p})", it=mixed, c=c, p=_PRIME)


def best(count: int, scores: Sql) -> Sql:
    """Add to each row its largest score as `top`, and that class as `best`."""
    cases = sql.joined(" ", each(count, "when {c} then {k}"))
    return sql.step("inference/best", scores=scores, columns=bare(count), cases=cases)


def normalized(count: int, masses: Sql) -> Sql:
    """Divide each row's columns by their sum."""
    return sql.step("inference/normalized", masses=masses, **_shares(count))


def softmax(count: int, scores: Sql) -> Sql:
    """Turn a table of class scores into probabilities."""
    return sql.step("inference/softmax", scores=scores, odds=listed(count, "exp({c} - top)"), **_shares(count))


def _shares(count: int) -> dict[str, Sql]:
    return {"columns": bare(count), "whole": added(each(count, "{c}")), "shares": listed(count, "{c} / whole")}


def beside_position(expressions: Sql, relation: Sql) -> Sql:
    """Select each row's position, and these columns."""
    return sql.text("select position, {expressions} from {relation} as own", expressions=expressions, relation=relation)


def rows_among(relation: Sql, wanted: Sql) -> Sql:
    """Select the rows of a relation whose position is in another."""
    return sql.step("inference/rows_among", columns=sql.text("own.*"), relation=relation, wanted=wanted)
