"""The views of a plan's history."""

from collections.abc import Iterator
from typing import NamedTuple

from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.history.queries import select_series, statistic_name
from relpipe._features.history.series import Series
from relpipe._features.plan import Plan

_BATCH_ROWS = 3_500_000  # of events and marks. A series with more is not stored, but computed a batch at a time


class Place(NamedTuple):
    """Where a feature stands: its number among the plan's attributes, and its column and span in its series."""

    name: str
    attribute: int
    statistic: int
    span: int


def build_history(views: Namespace, plan: Plan) -> list[Sql]:
    """Create a relation for each series, and return the SELECTs of their cells."""
    selects, stored = [], {}
    for number, series in enumerate(plan.history, start=1):
        name, select = f"_history_{number}", select_series(plan, series, views["_rows"])
        if _batches(plan, series) == 1:
            stored[name] = select
        else:
            views.view(name, select)
        cases = (sql.text("when {at} then {it}", at=at, it=statistic_name(at)) for at in range(len(series.statistics)))
        features = sql.values(place[1:] for place in _places(plan, series))
        selects.append(sql.step("history/cells", series=views[name], cases=sql.joined(" ", cases), features=features))
    views.tables(stored, are_small=plan.is_small, progress="Following histories")
    return selects


def each_series(views: Namespace, plan: Plan) -> Iterator[tuple[Series, Sql, list[Place]]]:
    """Yield each series with its relation and the places of its features."""
    for number, series in enumerate(plan.history, start=1):
        yield series, views[f"_history_{number}"], _places(plan, series)


def placed_history(views: Namespace, plan: Plan, index: Sql) -> Iterator[tuple[Sql, list[Place]]]:
    """Yield the SELECTs of the history of the rows to which `index` gives a position, each with its features."""
    for series, relation, places in each_series(views, plan):
        values = sql.commas(
            sql.text("coalesce({it}, cast('nan' as double)) as {it}", it=statistic_name(at))
            for at in range(len(series.statistics))
        )
        count = _batches(plan, series)
        batches = (sql.subquery(select_series(plan, series, views["_rows"], (at, count))) for at in range(count))
        for batch in batches if count > 1 else [relation]:
            select = 'select place.position, span, {values} from {it} as series join {index} as place using ("row")'
            yield sql.text(select, values=values, it=batch, index=index), places


def _places(plan: Plan, series: Series) -> list[Place]:
    numbers = {it.name: at for at, it in enumerate(plan.attributes) if it.form == "history"}
    spans, statistics = series.spans, series.statistics
    return [Place(name, numbers[name], statistics.index(it), spans.index(span)) for name, it, span in series.features()]


def _batches(plan: Plan, series: Series) -> int:
    """Return in how many batches a series is computed. A row of a linked one may have leads in several."""
    hops = series.path.hops[series.lead :]
    if series.is_linked or not hops or plan.database.engine.distributed:
        return 1
    events = max(plan.database.tables[hop.far[0]].rows for hop in hops)
    return (events + plan.rows.count * len(series.spans)) // _BATCH_ROWS + 1
