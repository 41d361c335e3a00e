"""The way back from a number's scale, and its intervals, as SQL for an exported query."""

from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.export import expressions
from relpipe._backends.sql.export.expressions import adding, clipped, interpolated, number
from relpipe._backends.sql.export.learners import as_columns
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._methods.numbers.intervals import TIE_BREAK, Difficulty, WithIntervals
from relpipe._methods.numbers.scales import Rescaled, Scale


def restored(fitted: Rescaled, scaled: Sql) -> Sql:
    """Put a SELECT of predictions back into the target's unit."""
    value = plain = sql.name("plain")
    if len(fitted.predicted):
        curve, last = interpolated(plain, fitted.predicted, fitted.corrected), number(fitted.predicted[-1])
        value = sql.text(
            "{curve} + {slope} * greatest(plain - {last}, 0)", curve=curve, slope=number(fitted.slope), last=last
        )
    select = adding(scaled, plain=_back(fitted.scale, sql.name(columns.column(0))))
    return columns.beside_position(columns.named([value]), sql.subquery(select))


def with_intervals(fitted: WithIntervals, predictions: Sql, tables: SqlEvidence) -> Sql:
    """Add the low and the high bound to a SELECT of predictions."""
    floor, ceiling, predicted, place = (
        number(fitted.floor),
        number(fitted.ceiling),
        sql.name("predicted"),
        sql.name("place"),
    )
    select = adding(predictions, predicted=clipped(sql.name(columns.column(0)), floor, ceiling))
    select = adding(select, scaled=_forward(fitted.scale, predicted))
    select = _with_units(fitted.difficulty, select, tables) if fitted.difficulty else adding(select, units=number(1))
    select = adding(select, place=sql.text("scaled + {it} * ln(units)", it=number(TIE_BREAK)))
    select = adding(
        select,
        lowest=sql.text("scaled - units * {it}", it=interpolated(place, fitted.knots, fitted.below)),
        highest=sql.text("scaled + units * {it}", it=interpolated(place, fitted.knots, fitted.above)),
    )
    low, high = (_back(fitted.scale, sql.name(it)) for it in ("lowest", "highest"))
    low = sql.text(
        "case when place <= {bar} then {floor} else {it} end", bar=number(fitted.floored), floor=floor, it=low
    )
    bounded = [predicted, clipped(low, floor, predicted), clipped(high, predicted, ceiling)]
    return columns.beside_position(columns.named(bounded), sql.subquery(select))


def _with_units(difficulty: Difficulty, select: Sql, tables: SqlEvidence) -> Sql:
    """Add each row's difficulty. Its trees read the prediction as their first input, and then the features."""
    assert not difficulty.relations
    names = tables.sample.evidence.features
    features = [
        *(names.number_names[at] for at in difficulty.numbers),
        *(names.indicator_names[at] for at in difficulty.indicators),
    ]
    used = sorted({at for booster in difficulty.boosters for at in expressions.inputs_used(booster)} - {0})
    joined = sql.step(
        "export/joined",
        columns=sql.text(
            "other.*, predicted, scaled, {it} as x0", it=expressions.in_single_precision(sql.name("scaled"))
        ),
        own=select,
        other=as_columns({at: features[at - 1] for at in used}, tables, single=True),
    )
    sizes = [sql.text("exp({it})", it=expressions.tree_sums(it)[0]) for it in difficulty.boosters]
    return adding(joined, units=sql.text("{total} / {count}", total=columns.added(sizes), count=len(sizes)))


def _forward(scale: Scale, value: Sql) -> Sql:
    if scale.knee is not None:
        value = expressions.arcsinh(sql.text("{it} / {knee}", it=value, knee=number(scale.knee)))
    return sql.text("({it} - {center}) / {spread}", it=value, center=number(scale.center), spread=number(scale.spread))


def _back(scale: Scale, value: Sql) -> Sql:
    value = sql.text("({center} + {spread} * {it})", it=value, center=number(scale.center), spread=number(scale.spread))
    if scale.knee is None:
        return value
    value = clipped(value, number(-300), number(300))
    return sql.text("{knee} * (exp({it}) - exp(-{it})) / 2", knee=number(scale.knee), it=value)
