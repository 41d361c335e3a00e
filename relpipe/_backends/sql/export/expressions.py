"""Trees and curves as SQL expressions over the columns x0, x1, ..."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql

_LARGEST = 1e300


def number(value: float) -> Sql:
    """Write a double briefly. With an exponent, no engine takes it for a decimal."""
    text = repr(float(np.clip(value, -_LARGEST, _LARGEST)))
    return Sql(f"({text}{'' if 'e' in text else 'e0'})")


def inputs_used(booster: Any) -> list[int]:
    """Return the inputs that a LightGBM model tests."""
    return [int(it) for it in np.flatnonzero(booster.feature_importance())]


def tree_sums(booster: Any) -> list[Sql]:
    """Return each raw score of a LightGBM model."""
    model = booster.dump_model()
    trees, count = [Sql(_tree(it["tree_structure"])) for it in model["tree_info"]], model["num_tree_per_iteration"]
    return [columns.added(trees[at::count]) for at in range(count)]


def _tree(node: Mapping[str, Any]) -> str:
    """A blank follows its own branch if the test saw any in training, and otherwise counts as zero."""
    if "leaf_value" in node:
        return number(node["leaf_value"])
    assert node["decision_type"] == "<=" and node["missing_type"] != "Zero"
    value, threshold = f"x{int(node['split_feature'])}", number(node["threshold"])
    left, right = _tree(node["left_child"]), _tree(node["right_child"])
    if node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0:
        return f"case when {value} > {threshold} then {right} else {left} end"
    return f"case when {value} <= {threshold} then {left} else {right} end"


def in_single_precision(value: Sql) -> Sql:
    """Round a value as trees that were trained on such values need it. NULL stays NULL."""
    within = "case when {it} > 1e38 then 1e38 when {it} < -1e38 then -1e38 else {it} end"
    return sql.text("cast(cast({it} as float) as double)", it=sql.text(within, it=value))


def interpolated(value: Sql, knots: Floats, levels: Floats) -> Sql:
    """Return the SQL of NumPy's `interp`."""
    pieces = [f"when {value} < {number(knots[0])} then {number(levels[0])}"]
    for at in np.flatnonzero(np.diff(knots) > 0):
        slope = number((levels[at + 1] - levels[at]) / (knots[at + 1] - knots[at]))
        line = f"{number(levels[at])} + {slope} * ({value} - {number(knots[at])})"
        pieces.append(f"when {value} < {number(knots[at + 1])} then {line}")
    return Sql(f"case {' '.join(pieces)} else {number(levels[-1])} end")


def arcsinh(value: Sql) -> Sql:
    return sql.text("sign({it}) * ln(abs({it}) + sqrt({it} * {it} + 1))", it=sql.subquery(value))


def clipped(value: Sql, low: Sql, high: Sql) -> Sql:
    return sql.text("least(greatest({it}, {low}), {high})", it=value, low=low, high=high)


def adding(select: Sql, **values: Sql) -> Sql:
    """Add named columns to a SELECT."""
    added = sql.commas(sql.aliased(value, name) for name, value in values.items())
    return sql.text("select own.*, {added}\nfrom ({select}) as own", added=added, select=select)
