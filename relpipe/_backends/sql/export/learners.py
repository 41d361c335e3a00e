"""Boosted trees, ridge regression and the learner of history as SQL, for an exported query."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from relpipe._backends.sql import votes
from relpipe._backends.sql.content import feature_keys
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.export import expressions
from relpipe._backends.sql.export.expressions import number
from relpipe._core.evidence import Feature, Floats, Ints
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._learners import regressors
from relpipe._learners.base import Prior
from relpipe._learners.boosted import Boosted
from relpipe._learners.ensemble import Ensemble
from relpipe._learners.scaling import arcsinh_scale
from relpipe._methods.rules_of_thumb import RepeatedClass, RepeatedNumber

_BEYOND = 1e300  # the ends of every curve


def predicted(model: object, tables: SqlEvidence) -> Sql:
    """Return a SELECT of what a learner predicts for each hidden row, from content alone."""
    features = tables.sample.evidence.features
    match model:
        case Prior():
            return votes.constant(tables, model.shares)
        case regressors.Ridge():
            return _of_ridge(model, tables)
        case regressors.BoostedNumbers():
            return _of_trees(model.booster, features.names, tables, single=False)
        case Boosted():
            return _probabilities(_of_trees(model.booster, features.names, tables, single=False), model.present, tables)
    assert isinstance(model, Ensemble)
    inputs = [*features.number_names, *(features.indicator_names[at] for at in model.quantiles.indicators)]
    scores = columns.listed(len(model.intercept), "{share} * own.{c} + other.{c}", share=number(model.tree_share))
    select = sql.step(
        "export/joined",
        columns=sql.commas([sql.name("own", "position"), scores]),
        own=_of_trees(model.booster, inputs, tables, single=True),
        other=_of_quantiles(model, inputs, tables),
    )
    return _probabilities(select, model.present, tables) if len(model.present) else select


def repeated(rule: RepeatedNumber | RepeatedClass, tables: SqlEvidence) -> Sql:
    """Return a SELECT of what a rule of thumb says of each hidden row."""
    features = tables.sample.evidence.features
    names = features.number_names if isinstance(rule, RepeatedNumber) else features.indicator_names
    given = as_columns({column: names[column] for column in rule.columns.tolist()}, tables, single=False)
    inputs = [sql.name(f"x{column}") for column in rule.columns.tolist()]
    if isinstance(rule, RepeatedNumber):
        outputs = [
            sql.text("coalesce({inputs}, {constant})", inputs=sql.commas(inputs), constant=number(rule.constant))
        ]
    else:
        outputs = [_by_case(inputs, probabilities) for probabilities in rule.probabilities.T]
    return columns.beside_position(columns.named(outputs), sql.subquery(given))


def _by_case(indicators: Sequence[Sql], values: Floats) -> Sql:
    cases = (
        sql.text("when {it} > 0 then {value}", it=it, value=number(value))
        for it, value in zip(indicators, values, strict=False)
    )
    return sql.text("case {cases} else {otherwise} end", cases=sql.joined(" ", cases), otherwise=number(values[-1]))


def as_columns(features: Mapping[int, Feature], tables: SqlEvidence, *, single: bool) -> Sql:
    """Return a SELECT of the hidden rows with some features, each as the column x followed by its number."""
    if not features:
        return sql.select_all(tables.hidden)
    size, is_number = math.isqrt(len(features)), set(tables.sample.evidence.features.number_names)
    buckets, slots = np.divmod(np.arange(len(features)), size)
    listed = pd.DataFrame(
        {**feature_keys(tables.dataset.plan, list(features.values())), "bucket": buckets, "slot": slots}
    )
    gathered, inputs = [], []
    for (at, feature), bucket, slot in zip(features.items(), buckets.tolist(), slots.tolist(), strict=True):
        name, its = sql.name(f"x{at}"), sql.name(columns.column(slot))
        gathered.append(
            sql.text("max(case when bucket = {at} then {its} end) as {name}", at=bucket, its=its, name=name)
        )
        value = name if feature in is_number and feature.default != 0 else sql.text("coalesce({it}, 0)", it=name)
        inputs.append(sql.aliased(expressions.in_single_precision(value) if single else value, f"x{at}"))
    return tables.dataset.views.step(
        "export/inputs",
        rows=tables.hidden,
        features=tables.scratch.constants("inputs", listed),
        of_slots=columns.listed(size, "max(case when features.slot = {k} then cast(cells.value as double) end)"),
        of_buckets=sql.commas(gathered),
        inputs=sql.commas(inputs),
    )


def _of_trees(booster: object, inputs: Sequence[Feature], tables: SqlEvidence, *, single: bool) -> Sql:
    given = as_columns({at: inputs[at] for at in expressions.inputs_used(booster)}, tables, single=single)
    return columns.beside_position(columns.named(expressions.tree_sums(booster)), sql.subquery(given))


def _probabilities(scores: Sql, present: Ints, tables: SqlEvidence) -> Sql:
    """Turn the scores of the classes that were present into probabilities. Of two classes, the first has no score."""
    own = columns.each(len(present), "{c}") if len(present) > 2 else [number(0), sql.name(columns.column(0))]
    by_class = dict(zip(present.tolist(), own, strict=True))
    everything = columns.named(by_class.get(at, number(-1e4)) for at in range(tables.classes))
    return columns.softmax(tables.classes, sql.subquery(columns.beside_position(everything, sql.subquery(scores))))


def _of_quantiles(model: Ensemble, inputs: Sequence[Feature], tables: SqlEvidence) -> Sql:
    """Score the linear part, in which each input has a curve that is straight between its knots."""
    quantiles, count, numbers = model.quantiles, len(model.intercept), tables.sample.evidence.features.number_names
    if not model.weights.any():
        return votes.constant(tables, model.intercept)
    knots = np.sort(
        np.hstack([quantiles.knots, quantiles.ranges[:2].reshape(2, -1).T])
        if quantiles.ranges.size
        else quantiles.knots
    ).T
    absent = np.array([*(it.default for it in numbers), *np.zeros(len(inputs) - len(numbers))])

    def terms(values: Floats) -> Floats:
        products = quantiles.ranked(values.astype(np.float32))[..., None] * model.weights
        return np.asarray(products.reshape(len(values), -1, len(inputs), count).sum(axis=1))

    [without] = terms(absent[None])
    levels = (terms(knots) - without)[[0, *range(len(knots)), -1]]
    ends = np.full((1, len(inputs)), _BEYOND)
    points = pd.DataFrame(levels.reshape(-1, count)).rename(columns=columns.column)
    points = points.assign(number=np.tile(range(len(inputs)), len(levels)), x=np.vstack([-ends, knots, ends]).ravel())
    listed = pd.DataFrame({**feature_keys(tables.dataset.plan, inputs), "number": range(len(inputs))})
    segments = sql.step(
        "export/segments",
        points=tables.scratch.constants("points", points.drop_duplicates(["number", "x"]).sort_values(["number", "x"])),
        features=tables.scratch.constants("curves", listed),
        next=sql.commas(columns.each(count, "lead({c}) over (partition by number order by x) as next_{k}")),
    )
    value = expressions.in_single_precision(sql.name("cells", "value"))
    each = columns.each(count, "{c} + (next_{k} - {c}) * (({it} - x) / (next_x - x))", it=value)
    applies = sql.text("{it} >= x and {it} < next_x", it=value)
    return _summed(tables, sql.subquery(segments), each, applies, model.intercept + without.sum(axis=0))


def _of_ridge(model: regressors.Ridge, tables: SqlEvidence) -> Sql:
    scaling, names, count = model.scaling, tables.sample.evidence.features, len(model.scaling.numbers)
    numbers = [names.number_names[at] for at in scaling.numbers]
    features = [*numbers, *(names.indicator_names[at] for at in scaling.indicators)]
    bent, straight = (
        model.weights[: len(features), 0] * scaling.scale,
        model.weights[len(features) :, 0] * scaling.scale[:count],
    )
    absent = model.tamed(np.array([it.default for it in numbers]))
    without = bent[:count] * arcsinh_scale(absent, scaling.center, scaling.spread)
    without += straight * np.nan_to_num((absent - scaling.center) / scaling.spread)
    of_numbers = {
        "center": scaling.center,
        "spread": scaling.spread,
        "low": model.low,
        "high": model.high,
        "straight": straight,
        "absent": without,
    }
    listed = pd.DataFrame(
        {**feature_keys(tables.dataset.plan, features), "bent": bent, "is_number": np.arange(len(features)) < count}
    )
    listed = listed.assign(**{name: np.r_[its, np.zeros(len(features) - count)] for name, its in of_numbers.items()})
    value, within = (
        sql.name("cells", "value"),
        expressions.clipped(sql.name("cells", "value"), sql.name("low"), sql.name("high")),
    )
    scaled = sql.text(
        "(case when abs({it} - {within}) > {wild} * (high - low) then {within} else {it} end - center) / spread",
        it=value,
        within=within,
        wild=regressors.WILD,
    )
    term = sql.text(
        "case when is_number then bent * {bent} + straight * ({it}) - absent "
        "else bent * ln(1 + cells.value) / ln(2) end",
        bent=expressions.arcsinh(scaled),
        it=scaled,
    )
    intercept = np.array([model.intercept + without.sum() - bent[:count] @ scaling.offset])
    return _summed(tables, tables.scratch.constants("coefficients", listed), [term], sql.literal(True), intercept)


def _summed(tables: SqlEvidence, terms: Sql, each: Sequence[Sql], applies: Sql, intercept: Floats) -> Sql:
    return tables.dataset.views.step(
        "export/cell_sums",
        rows=tables.hidden,
        terms=terms,
        applies=applies,
        sums=columns.named(sql.text("sum({it})", it=columns.exact(sql.subquery(it))) for it in each),
        scores=columns.listed(len(each), "{value} + coalesce(sums.{c}, 0)", intercept),
    )
