"""The view `universal`: the aggregates that the learners get in long form, as one column each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import NUMERIC_AGGREGATES, Attribute
from relpipe._features.content import aggregate
from relpipe._features.history.queries import statistic_name
from relpipe._features.history.views import each_series
from relpipe._features.plan import Plan
from relpipe._paths.paths import JoinPath
from relpipe._schema.numbers.codes import FEW_VALUES

_VALUE, _CATEGORY, _COUNT = sql.text("max(value)"), sql.text("max(category)"), sql.text("max(cast(value as bigint))")
_TRUE, _FALSE, _ZERO = sql.text("max(true)"), sql.literal(False), sql.literal(0)


class _Pivoted(NamedTuple):
    name: str
    value: Sql  # over the cells of one row
    default: Sql = sql.NULL  # where the row has no such cell


def universal(views: Namespace, plan: Plan, summaries: Mapping[JoinPath, Sql]) -> Sql:
    """Return the SELECT of the view. Each path is pivoted on its own, and then joined to the rows."""
    exists: dict[int, dict[str, str]] = defaultdict(dict)
    for number, category, feature in views.engine.rows(views.step("aggregates/exists_features")):
        exists[number][category] = feature
    columns, joins, row = own_columns(plan, "own"), [], sql.name("own", plan.rows.id_column)
    for alias, (path, summary) in ((f"p{at}", pair) for at, pair in enumerate(summaries.items()) if pair[0].hops):
        members = [
            (number, it)
            for number, it in enumerate(plan.attributes)
            if it.path is path and it.form not in ("history", "text")
        ]
        pivoted = [column for number, attribute in members for column in _pivot(number, attribute, exists[number])]
        if not pivoted:
            continue
        single, many = (
            views.step("aggregates/single", summaries=summary),
            views.step("aggregates/many", summaries=summary),
        )
        cells = aggregate(sql.subquery(single), sql.subquery(many), all_counts=True)
        values = sql.commas(sql.aliased(column.value, f"c{at}") for at, column in enumerate(pivoted))
        joins.append(sql.step("aggregates/pivot", values=values, cells=cells, alias=sql.name(alias), id=row))
        for at, column in enumerate(pivoted):
            value = sql.text("coalesce({value}, {default})", value=sql.name(alias, f"c{at}"), default=column.default)
            columns.append((value, column.name))
    for number, (_, relation, places) in enumerate(each_series(views, plan)):
        cell, alias = "max({it}) filter (where span = {span})", f"h{number}"
        cells_of = (sql.text(cell, it=statistic_name(it.statistic), span=it.span) for it in places)
        values = sql.commas(sql.aliased(value, f"c{at}") for at, value in enumerate(cells_of))
        joins.append(
            sql.step("aggregates/pivot", values=values, cells=sql.select_all(relation), alias=sql.name(alias), id=row)
        )
        columns += [(sql.name(alias, f"c{at}"), place.name) for at, place in enumerate(places)]
    return views.step("aggregates/universal", columns=select_list(columns), joins=sql.joined("\n", joins))


def own_columns(plan: Plan, alias: str) -> list[tuple[Sql, str]]:
    """Return a row's id and its own columns, each as SQL with the name to give it."""
    return [
        (sql.name(alias, plan.rows.id_column), "row"),
        *((sql.name(alias, name), name) for name in [*plan.shown_columns, *plan.added]),
    ]


def select_list(columns: Sequence[tuple[Sql, str]]) -> Sql:
    """Return a select list in which no name repeats."""
    return sql.commas(map(sql.aliased, (value for value, _ in columns), distinct_names(name for _, name in columns)))


def _pivot(number: int, attribute: Attribute, exists: Mapping[str, str]) -> Iterator[_Pivoted]:
    """Yield an attribute's columns. `exists` names its Exists feature for each category."""

    def cell(function: Sql, aggregate: str, category: str | None = None) -> Sql:
        wanted: dict[str, str | int | None] = {"attribute": number, "aggregate": aggregate, "category": category}
        tests = (Sql(f"{column} = {sql.literal(value)}") for column, value in wanted.items() if value is not None)
        return sql.text("{function} filter (where {tests})", function=function, tests=sql.joined(" and ", tests))

    name = attribute.name
    if attribute.form == "rows":
        yield _Pivoted(f"exists({name})", cell(_TRUE, "rows"), _FALSE)
        yield _Pivoted(f"count({name})", cell(_COUNT, "rows"), _ZERO)
    elif attribute.form == "vector":  # the view `features` has the numbers of a long one
        for place in range(1, int(attribute.per_row) + 1) if attribute.per_row <= FEW_VALUES else ():
            yield _Pivoted(f"{name}[{place}]", cell(_VALUE, "component", str(place)))
    elif not attribute.many:
        yield _Pivoted(name, cell(_CATEGORY, "equals") if attribute.form == "category" else cell(_VALUE, "value"))
    elif attribute.form in NUMERIC_AGGREGATES:
        for function in NUMERIC_AGGREGATES[attribute.form]:
            yield _Pivoted(f"{function}({name})", cell(_VALUE, function), _ZERO if function == "sum" else sql.NULL)
    else:
        yield _Pivoted(f"mode({name})", cell(_CATEGORY, "mode"))
        if len(exists) > FEW_VALUES:
            items = sql.text("list_sort({items})", items=cell(sql.text("array_agg(category)"), "exists"))
            yield _Pivoted(f"list({name})", items, sql.text("[]"))
            return
        for category, feature in exists.items():
            yield _Pivoted(feature, cell(_TRUE, "exists", category), _FALSE)
            yield _Pivoted("count" + feature.removeprefix("exists"), cell(_COUNT, "count", category), _ZERO)
