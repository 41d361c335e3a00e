"""Which of a plan's features can be combined, and the SQL of the combinations for the view `features`."""

from collections.abc import Mapping
from functools import partial
from typing import LiteralString

from relpipe._core.evidence.combinations import EARTH_RADIUS, Combination, Operands
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import Attribute
from relpipe._features.column_sets.dates import is_year
from relpipe._features.column_sets.places import Coordinates
from relpipe._features.plan import Plan

_MOST_DATES = 5
_MOST_PLACES = 3
_FEWEST_VALUES = 3  # of an amount in whole numbers

# As `Combination.values` computes them.
_FORMULAS: dict[str, LiteralString] = {
    "difference": "{a} - {b}",
    "product": "{a} * {b}",
    "ratio": "{a} / nullif({b}, 0)",
    "plane distance": "sqrt(power({a} - {c}, 2) + power({b} - {d}, 2))",
    "distance": "case when {a} + {b} + {c} + {d} is not null and ({a} <> 0 or {b} <> 0) and ({c} <> 0 or {d} <> 0) "
    "then 2 * {radius} * asin(sqrt(least(1, power(sin(radians({c} - {a}) / 2), 2) "
    "+ cos(radians({a})) * cos(radians({c})) * power(sin(radians({d} - {b}) / 2), 2)))) end",
}


def operands_of(plan: Plan) -> Operands:
    """Return the dates, places and amounts that a row has one of each. A forecast has its history instead."""
    if plan.question.events:
        return Operands()
    content = [attribute for attribute in plan.attributes if attribute.content and not attribute.cycle]
    places = [it for it in plan.column_sets if isinstance(it, Coordinates)]
    parts = {(it.path, column) for it in plan.column_sets if not it.is_amount for column in it.columns}
    amounts = {
        f"sum({attribute.name})" if attribute.many else attribute.name: largest
        for attribute in content
        if (attribute.path.name, attribute.column) not in parts and (largest := _largest_amount(plan, attribute))
    }
    dates = [it for it in content if it.form == "date" and not it.many]
    return Operands(
        dates=tuple(it.name for it in sorted(dates[:_MOST_DATES], key=partial(_place_in_table, plan))),
        places=tuple((*place.attribute_names(plan), place.is_planar) for place in places)[:_MOST_PLACES],
        amounts=tuple(sorted(amounts, key=lambda name: (-amounts[name], name))),
    )


def _place_in_table(plan: Plan, attribute: Attribute) -> tuple[int, int]:
    """Order dates as they mostly happen: a parent's first, and then as the columns of their table."""
    columns = list(plan.database.tables[attribute.path.table].profiles)
    return -len(attribute.path.hops), columns.index(str(attribute.column))


def _largest_amount(plan: Plan, attribute: Attribute) -> float | None:
    """Return the largest value of a column that holds amounts: numbers that are never negative, and are no years."""
    if attribute.form != "number" or attribute.column is None or attribute.name.startswith("age("):
        return None
    profile = plan.database.tables[attribute.path.table].profiles[attribute.column]
    varies = profile.family == "real" or (profile.family == "whole" and profile.distinct >= _FEWEST_VALUES)
    return profile.high if varies and profile.low >= 0 and not is_year(profile) else None


def select_combinations(views: Namespace, plan: Plan) -> list[Sql]:
    """Return a SELECT of the cells of the candidates, if there are any."""
    candidates = operands_of(plan).candidates()
    if not candidates:
        return []
    names = dict.fromkeys(name for candidate in candidates for name in candidate.operands)
    columns = {name: sql.name(f"operand_{number}") for number, name in enumerate(names)}
    operands = (
        sql.text(
            "coalesce(max(case when feature = {name} then value end), {default}) as {column}",
            name=name,
            default=0.0 if name.startswith("sum(") else sql.NULL,
            column=column,
        )
        for name, column in columns.items()
    )
    cells = (_cell(candidate, columns) for candidate in candidates)
    return [views.step("aggregates/combinations", operands=sql.commas(operands), cells=sql.commas(cells))]


def _cell(candidate: Combination, columns: Mapping[str, Sql]) -> Sql:
    operands = {letter: columns[name] for letter, name in zip("abcd", candidate.operands, strict=False)}
    value = sql.text(_FORMULAS[candidate.kind], radius=EARTH_RADIUS, **operands)
    return sql.text("{'feature': {name}, 'value': cast({value} as double)}", name=candidate.name, value=value)
