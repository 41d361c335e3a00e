"""The views that people explore: literal joins, neighbors and statistics."""

from collections.abc import Iterator, Mapping, Sequence

from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.operands import select_combinations
from relpipe._features.plan import Plan
from relpipe._features.universal import own_columns, select_list
from relpipe._graph.links import ListedPath, into_links, to_target
from relpipe._graph.nearby import NearbyPath
from relpipe._paths.paths import Hop, view_names


def build_join_views(views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql]) -> None:
    """Create a view of the literal join along each path."""
    columns = [sql.name("own", plan.rows.id_column)] + [
        sql.aliased(sql.name("known", "label") if name == plan.label_column else sql.name("own", name), name)
        for name in [*plan.shown_columns, *plan.added]
    ]
    views.view("_labeled", views.step("task/labeled", columns=sql.commas(columns), id=sql.name(plan.rows.id_column)))
    routes = dict(_routes(plan))
    joins = [_literal_join(views, plan, hops) for hops in routes.values()]
    nearby = {
        path.name: _join_of_nearest(views, plan, it) for path, it in pairs.items() if isinstance(path, NearbyPath)
    }
    for name, join in zip(view_names([*routes, *nearby]), [*joins, *nearby.values()], strict=True):
        views.view(name, join)


def build_statistics_views(views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql]) -> None:
    """Create the views of features, links, neighbors' labels, contingency tables and autocorrelation."""
    views.view("features", sql.union([views.step("aggregates/features"), *select_combinations(views, plan)]))

    views.view("links", listed_links(views, pairs))
    views.view("neighbor_count", views.step("graph/neighbor_count", timed=bool(plan.timing.columns)))
    views.view("neighbor_exists", views.step("graph/neighbor_exists"))
    views.view("neighbor_mode", views.step("graph/neighbor_mode"))
    cells = views.view(
        "contingency", sql.union([views.step("statistics/feature_cells"), views.step("statistics/pair_cells")])
    )
    margins = sql.step("statistics/margins", contingency=sql.select_all(cells))
    views.view("autocorrelation", sql.step("statistics/chi_square", margins=margins))


def listed_links(views: Namespace, pairs: Mapping[ListedPath, Sql]) -> Sql:
    """Return the SELECT of the view `links`."""
    listed = [
        views.step("graph/links", pairs=it, both=path.name, forward=path.forward, backward=path.backward)
        for path, it in pairs.items()
    ]
    return sql.union(listed or [views.step("graph/no_links")])


def _routes(plan: Plan) -> Iterator[tuple[str, Sequence[Hop]]]:
    for direct in plan.paths.direct:
        entering = [into_links(direct.source)] if direct.source else []
        yield direct.name, [*entering, to_target(direct.target)]
    for path in plan.paths.indirect[1:]:
        yield path.name, path.hops


def _join_of_nearest(views: Namespace, plan: Plan, pairs: Sql) -> Sql:
    of_neighbor = [(value, f"neighbor_{name}") for value, name in own_columns(plan, "t1")]
    columns = select_list([*own_columns(plan, "t0"), *of_neighbor])
    return views.step("graph/join_nearby", columns=columns, pairs=pairs, id=sql.name(plan.rows.id_column))


def _literal_join(views: Namespace, plan: Plan, hops: Sequence[Hop]) -> Sql:
    home = plan.target.table.name
    columns, joins, cutoff = own_columns(plan, "t0"), [], plan.timing.of_target(home, "t0")
    for at, hop in enumerate(hops, start=1):
        table, arrived_by = hop.far
        alias = f"t{at}"
        near, far = plan.joined_on(hop, f"t{at - 1}", alias)
        if hop.forward and hop.key.list:
            near, items = sql.name(f"items{at}", "item"), near
            joins.append(sql.text("cross join {items} as {alias} (item)", items=items, alias=sql.name(f"items{at}")))
        relation = views["_labeled"] if table == home else plan.timing.relation(hop)
        joins.append(
            sql.text("join {it} as {alias} on {far} = {near}", it=relation, alias=sql.name(alias), far=far, near=near)
        )
        if plan.timing.is_timed(hop):
            joins.append(sql.text("    and {it} < {own}", it=plan.timing.moment(hop, alias), own=cutoff))
        taken = {name.casefold() for _, name in columns}
        for name in (each for each in plan.database.tables[table].profiles if each not in arrived_by):
            prefix = "neighbor_" if table == home else f"{table}_" * (name.casefold() in taken)
            value = sql.name(alias, name)
            if date := plan.timing.known_from(table, name):
                known = plan.timing.moment(hop, alias, date)
                value = sql.text("case when {it} < {own} then {value} end", it=known, own=cutoff, value=value)
            columns.append((value, prefix + name))
    return views.step("graph/join", columns=select_list(columns), joins=sql.joined("\n", joins))
