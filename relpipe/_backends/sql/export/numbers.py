"""The way back from a number's scale, and its intervals, as SQL for an exported query."""

from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.export import expressions
from relpipe._backends.sql.export.expressions import adding, clipped, interpolated, number
from relpipe._backends.sql.export.learners import as_columns
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._methods.numbers.difficulty import Difficulty
from relpipe._methods.numbers.intervals import TIE_BREAK, WithIntervals
from relpipe._methods.numbers.scales import LARGEST_EXPONENT, Rescaled, Scale


def restored(fitted: Rescaled, scaled: Sql) -> Sql:
    """Put a SELECT of predictions back into the target's unit."""
    value = sql.name("plain")
    if len(fitted.predicted):
        value = sql.text(
            "{curve} + {slope} * greatest(plain - {last}, 0)",
            curve=interpolated(value, fitted.predicted, fitted.corrected),
            slope=number(fitted.slope),
            last=number(fitted.predicted[-1]),
        )
    select = adding(scaled, plain=_back(fitted.scale, sql.name(columns.column(0))))
    return columns.beside_position(columns.named([value]), sql.subquery(select))


def with_intervals(fitted: WithIntervals, predictions: Sql, tables: SqlEvidence) -> Sql:
    """Add the low and the high bound to a SELECT of predictions."""
    floor = number(fitted.floor)
    ceiling = number(fitted.ceiling)
    predicted = sql.name("predicted")
    place = sql.name("place")
    select = adding(predictions, predicted=clipped(sql.name(columns.column(0)), floor, ceiling))
    select = adding(select, scaled=_forward(fitted.scale, predicted))
    select = _with_units(fitted.difficulty, select, tables) if fitted.difficulty else adding(select, units=number(1))
    select = adding(select, place=sql.text("scaled + {weight} * ln(units)", weight=number(TIE_BREAK)))
    select = adding(
        select,
        lowest=sql.text("scaled - units * {below}", below=interpolated(place, fitted.knots, fitted.below)),
        highest=sql.text("scaled + units * {above}", above=interpolated(place, fitted.knots, fitted.above)),
    )
    low = sql.text(
        "case when place <= {floored} then {floor} else {low} end",
        floored=number(fitted.floored),
        floor=floor,
        low=_back(fitted.scale, sql.name("lowest")),
    )
    high = _back(fitted.scale, sql.name("highest"))
    bounded = [predicted, clipped(low, floor, predicted), clipped(high, predicted, ceiling)]
    return columns.beside_position(columns.named(bounded), sql.subquery(select))


def _with_units(difficulty: Difficulty, select: Sql, tables: SqlEvidence) -> Sql:
    """Add each row's difficulty. Its trees read the prediction as their first input, and then the features."""
    assert not difficulty.relations
    all_features = tables.sample.evidence.features
    features = [
        *(all_features.number_names[column] for column in difficulty.numbers),
        *(all_features.indicator_names[column] for column in difficulty.indicators),
    ]
    used = {position for booster in difficulty.boosters for position in expressions.inputs_used(booster)}
    used_features = {position: features[position - 1] for position in sorted(used - {0})}
    first_input = expressions.in_single_precision(sql.name("scaled"))
    joined = sql.step(
        "export/joined",
        columns=sql.text("other.*, predicted, scaled, {first_input} as x0", first_input=first_input),
        own=select,
        other=as_columns(used_features, tables, single=True),
    )
    sizes = [sql.text("exp({score})", score=expressions.tree_sums(booster)[0]) for booster in difficulty.boosters]
    return adding(joined, units=sql.text("{total} / {count}", total=columns.added(sizes), count=len(sizes)))


def _forward(scale: Scale, value: Sql) -> Sql:
    if scale.knee is not None:
        value = expressions.arcsinh(sql.text("{value} / {knee}", value=value, knee=number(scale.knee)))
    center = number(scale.center)
    return sql.text("({value} - {center}) / {spread}", value=value, center=center, spread=number(scale.spread))


def _back(scale: Scale, value: Sql) -> Sql:
    center = number(scale.center)
    value = sql.text("({center} + {spread} * {value})", value=value, center=center, spread=number(scale.spread))
    if scale.knee is None:
        return value
    value = clipped(value, number(-LARGEST_EXPONENT), number(LARGEST_EXPONENT))
    return sql.text("{knee} * (exp({value}) - exp(-{value})) / 2", knee=number(scale.knee), value=value)
