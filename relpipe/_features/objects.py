"""Fetching the rows that each path reaches, with their values before any aggregation, for randomization tests."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from relpipe._core.evidence import Ints, Objects
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import NUMERIC_AGGREGATES, Attribute
from relpipe._features.content import long_values
from relpipe._features.matrices import sorted_matrix
from relpipe._features.plan import Plan
from relpipe._paths.joins import reached
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import NO_TIME

_MOST_JOINED = 2_000_000  # rows in the join of a to-many path
_FORMS = ("number", "date", "category", "items")


def fetch_objects(views: Namespace, plan: Plan) -> Iterator[Objects]:
    """Yield the objects of each to-one path, and of each to-many path that has attributes and is within the limit."""
    for path in (it for it in plan.paths.indirect if it.hops):
        members = [
            (at, it)
            for at, it in enumerate(plan.attributes)
            if it.path is path and path.many and it.form in _FORMS and it.content and not it.known_from
        ]
        if path.many and not members:
            continue
        most = _MOST_JOINED if path.many else plan.rows.count
        numbering = _numbering(plan, path, [it for _, it in members])
        select = views.step(
            "aggregates/reached_objects",
            id=sql.name(plan.rows.id_column),
            onward=plan.joined_on(path.hops[0])[0],
            time=plan.timing.of_target(plan.target.table.name),
            reached=reached(plan.timing, path.hops, [numbering]),
            most=most + 1,
        )
        found = views.engine.arrays(select)
        if 0 < len(found["object"]) <= most:
            numbers, place = np.unique(found["object"], return_inverse=True)
            reach = sorted_matrix(np.ones(len(place)), found["position"], place, (plan.rows.count, len(numbers)))
            yield Objects(reach, dict(_values(views, plan, members, numbering, numbers)) if members else {})


def _numbering(plan: Plan, path: JoinPath, attributes: list[Attribute]) -> Sql:
    """Return the SQL of a number for each row of the last table. Rows that tie in its order are interchangeable."""
    columns = map(sql.name, dict.fromkeys(it.column for it in attributes if it.column))
    composite = (it.category for it in attributes if not it.column)
    times = [plan.timing.moment(path.hops[-1])] * plan.timing.is_timed(path.hops[-1])
    order = sql.commas([plan.joined_on(path.hops[-1])[1], *times, *columns, *composite])
    return sql.text("row_number() over (order by {order})", order=order)


def _values(
    views: Namespace, plan: Plan, members: list[tuple[int, Attribute]], numbering: Sql, numbers: Ints
) -> Iterator[tuple[str, sparse.csr_array | np.ndarray]]:
    """Yield each attribute's name with its values in the objects that have these `numbers`."""
    path = members[0][1].path
    name = sql.name(distinct_names([*plan.database.tables[path.table].profiles, "_object"])[-1])
    select = (
        "(select * from (select *, {numbering} as {name} from {table} as its) as numbered where {name} in ({some}))"
    )
    with views.engine.registered(pd.DataFrame({"object": numbers})) as wanted:
        table = sql.text(
            select,
            numbering=numbering,
            name=name,
            table=plan.timing.relation(path.hops[-1]),
            some=sql.select_all(wanted),
        )
        values = long_values(views, members, table, name, NO_TIME)
        found = views.engine.arrays(views.step("aggregates/object_values", values=values))
    for at, attribute in members:
        mine = found["attribute"] == at
        place, category = numbers.searchsorted(found["object"][mine]), found["category"][mine]
        if attribute.form in NUMERIC_AGGREGATES:
            column = np.full(len(numbers), np.nan)
            column[place] = found["number"][mine]
            yield attribute.name, column
        else:
            shape = (len(numbers), int(category.max(initial=0)) + 1)
            yield attribute.name, sorted_matrix(np.ones(len(place)), place, category, shape)
