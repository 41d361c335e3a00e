"""The segments of the held-out rows in which a method errs clearly more than in the rest."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.names import in_figures, quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._validation.validated import Validated

_MOST_SEGMENTS = 5
_MOST_COLUMNS = 1000
_FEWEST_ROWS = 20  # in a segment, and outside it
_MOST_VALUES = 200  # of a column, the commonest first
_FALSE_ALARMS = 0.01  # the share of the tasks in which noise alone may give a segment
_LEAST_RATIO = 1.25  # of a segment's error to that of the rest
_RANGES = ((0, 0.1), (0, 0.25), (0, 0.5), (0.5, 1), (0.75, 1), (0.9, 1), (0.2, 0.4), (0.4, 0.6), (0.6, 0.8))
_NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL")
_FEW_NUMBERS = 10  # different ones, each of which is then a segment
_MOST_DAYS = 100_000  # from 1970, in a date that can be written


class Segment(NamedTuple):
    """Some held-out rows, with their mean error and that of all others."""

    words: str
    condition: Sql  # over the view `universal`
    rows: int
    error: float
    error_of_rest: float


class _Candidate(NamedTuple):
    words: str
    condition: Sql
    rows: Ints


def weak_segments(dataset: Dataset, held_out: Validated, positions: Ints) -> list[Segment]:
    """Return the clearest segments, by a column of the rows or of a parent. The rows have these positions in the task.

    Each is judged without the rows of those before it, so that one weakness is not listed under several names.
    """
    errors = dataset.plan.target.type.errors(held_out.truth, held_out.predictions)
    candidates = [
        it for it in _candidates(dataset, positions) if _FEWEST_ROWS <= len(it.rows) <= len(errors) - _FEWEST_ROWS
    ]
    if not candidates:
        return []
    starts = np.cumsum([0, *(len(it.rows) for it in candidates)])
    rows = np.concatenate([it.rows for it in candidates])
    members = sparse.csr_array((np.ones(len(rows)), rows, starts), (len(candidates), len(errors)))
    weights = held_out.weights.astype(float)
    segments: list[Segment] = []
    while len(segments) < _MOST_SEGMENTS and weights.any():
        chances = _chances(members, errors, weights, held_out.clusters)
        if chances.min() > np.log(_FALSE_ALARMS / len(candidates)):
            break
        best = candidates[int(chances.argmin())]
        inside = np.isin(np.arange(len(errors)), best.rows)
        means = (float(np.average(errors[side], weights=held_out.weights[side])) for side in (inside, ~inside))
        segment = Segment(best.words, best.condition, int(np.count_nonzero(held_out.weights[inside])), *means)
        if segment.error <= segment.error_of_rest:
            break
        segments.append(segment)
        weights[inside] = 0
    return segments


def _chances(members: sparse.csr_array, errors: Floats, weights: Floats, clusters: Ints) -> Floats:
    """Return the logarithm of the chance that noise would make each segment so much worse than the other rows."""
    in_cluster = sparse.csr_array((weights, (np.arange(len(errors)), clusters)))
    sizes = members @ in_cluster  # (segments, clusters)
    sums = members @ in_cluster.multiply(errors[:, None]).tocsr()
    mean = np.average(errors, weights=weights)
    size, total = sizes.sum(axis=1), sums.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = np.nan_to_num(total / size)
        outside = (weights @ errors - total) / (weights.sum() - size)
        # Of the variance within the segment and that of all rows, the larger counts, since either can be low by luck.
        own = (sums - sizes.multiply(inside[:, None])).power(2).sum(axis=1) / size**2
        pooled = np.average(np.square(errors - mean), weights=weights) * (members @ weights**2) / size**2
        of_rest = np.square(in_cluster.T @ (errors - mean)).sum() / weights.sum() / (weights.sum() - size)
        t = (inside - outside) / np.sqrt(np.maximum(own, pooled) + of_rest)
        degrees_of_freedom = size**2 / sizes.power(2).sum(axis=1) - 1
        # Far in the tail the chance is too small for a number, and t breaks the tie.
        chances = np.log(special.stdtr(degrees_of_freedom, -t) + 1e-300) - 1e-6 * t
    rows = members @ (weights > 0).astype(float)
    is_large = (rows >= _FEWEST_ROWS) & (np.count_nonzero(weights) - rows >= _FEWEST_ROWS)
    return np.where(is_large & (inside >= _LEAST_RATIO * outside) & np.isfinite(chances), chances, 0.0)


def _candidates(dataset: Dataset, positions: Ints) -> Iterator[_Candidate]:
    dataset.build_universal()
    views, plan = dataset.views, dataset.plan
    types = views.engine.columns(views["universal"])
    forms: dict[str, str] = {}
    for attribute in plan.attributes:
        is_own = not attribute.path.hops
        name = attribute.column if is_own else attribute.name
        is_plain = attribute.form in ("category", "number", "date") and not (attribute.many or attribute.cycle)
        if (
            name
            and is_plain
            and name in types
            and not (is_own and plan.target.table.is_derived)
            and len(forms) < _MOST_COLUMNS
        ):
            forms[name] = attribute.form
    if not forms:
        return
    values = {name: _value(name, types[name], form) for name, form in forms.items()}
    columns = sql.commas(sql.aliased(value, f"value_{number}") for number, value in enumerate(values.values()))
    with views.engine.registered(pd.DataFrame({"position": np.unique(positions)})) as wanted:
        select = views.step("report/held_out_values", columns=columns, wanted=wanted)
        found = views.engine.frame(select).set_index("position").loc[positions]
    for (name, form), (_, column) in zip(forms.items(), found.items(), strict=True):
        blanks = np.flatnonzero(column.isna())
        yield _Candidate(f"{name} is blank", sql.text("{it} is null", it=sql.name("universal", name)), blanks)
        if pd.api.types.is_float_dtype(column):
            yield from _ranges(name, values[name], column.to_numpy(float), are_days=form == "date")
        else:
            yield from _categories(name, values[name], column)


def _value(name: str, kind: str, form: str) -> Sql:
    """Return a column as text, or as a number to cut into ranges. A date counts the days since 1970."""
    column = sql.name("universal", name)
    if kind.startswith(("DATE", "TIMESTAMP")):
        return sql.text("epoch(cast({it} as timestamp)) / 86400", it=column)
    if form != "category" and kind.startswith(_NUMBER_TYPES):
        return column if kind == "DOUBLE" else sql.text("cast({it} as double)", it=column)
    return column if kind == "VARCHAR" else sql.text("cast({it} as varchar)", it=column)


def _categories(name: str, value: Sql, column: "pd.Series[Any]") -> Iterator[_Candidate]:
    codes, categories = pd.factorize(column, sort=True)
    sizes = np.bincount(codes[codes >= 0], minlength=len(categories))
    for code in np.argsort(-sizes, kind="stable")[:_MOST_VALUES]:
        category = str(categories[code])
        condition = sql.text("{value} = {category}", value=value, category=category)
        yield _Candidate(f"{name} is {quoted(category)}", condition, np.flatnonzero(codes == code))


def _ranges(name: str, value: Sql, numbers: Floats, *, are_days: bool) -> Iterator[_Candidate]:
    known = numbers[np.isfinite(numbers)]
    distinct = np.unique(known)
    if len(distinct) < 2:
        return
    are_days = are_days and np.abs(distinct).max() < _MOST_DAYS

    def spelled(number: float) -> str:
        return str(np.datetime64(int(number), "D")) if are_days else in_figures(number, 6)

    def bound(share: float) -> float | None:
        quantile = float(np.quantile(known, share, method="higher"))
        digits = 3 + int(math.log10(max(abs(quantile) / float(np.ptp(distinct)), 1)))  # a year keeps all of its own
        return None if share in (0, 1) else float(np.floor(quantile)) if are_days else float(f"{quantile:.{digits}g}")

    if len(distinct) <= _FEW_NUMBERS and not are_days:
        for number in distinct.tolist():
            condition = sql.text("{value} = {number}", value=value, number=Sql(repr(number)))
            yield _Candidate(f"{name} is {spelled(number)}", condition, np.flatnonzero(numbers == number))
    for low, high in dict.fromkeys((bound(first), bound(last)) for first, last in _RANGES):
        yield _range(name, value, numbers, [(">=", low), ("<", high)], spelled, are_days=are_days)


def _range(
    name: str,
    value: Sql,
    numbers: Floats,
    bounds: Sequence[tuple[str, float | None]],
    spelled: Callable[[float], str],
    *,
    are_days: bool,
) -> _Candidate:
    phrases = {">=": "from {}", "<": "before {}"} if are_days else {">=": "at least {}", "<": "under {}"}
    inside: Mask = np.ones(len(numbers), bool)
    words, conditions = [], []
    for sign, number in bounds:
        if number is not None:
            inside &= numbers >= number if sign == ">=" else numbers < number
            words.append(phrases[sign].format(spelled(number)))
            conditions.append(sql.joined(" ", [value, Sql(sign), Sql(repr(number))]))
    return _Candidate(f"{name} is {' and '.join(words)}", sql.joined(" and ", conditions), np.flatnonzero(inside))
