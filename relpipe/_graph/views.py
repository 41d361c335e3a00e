"""The views and macros that people explore: literal joins, the universal table, neighbors and statistics."""

from collections.abc import Iterator, Mapping, Sequence

from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.base import Engine, Macro
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import Attribute
from relpipe._features.plan import Plan
from relpipe._graph.links import to_target
from relpipe._schema.kinds import FEW_VALUES
from relpipe._task.paths import DirectPath, Hop, JoinPath, view_names

MACROS = ("contingency_table", "chi_square", "mutual_information")


def create_macros(engine: Engine) -> None:
    def counts(table: Sql, first: Sql, second: Sql) -> Sql:
        return sql.step("statistics/counts", value=first, label=second, table=table)

    def margins(*names: Sql) -> Sql:
        cells = sql.text("select null as path, null as feature, * from ({it}) as counts", it=counts(*names))
        return sql.step("statistics/margins", contingency=cells)

    def chi_square(*names: Sql) -> Sql:
        return sql.step("macros/chi_square", chi_square=sql.step("statistics/chi_square", margins=margins(*names)))

    def information(*names: Sql) -> Sql:
        return sql.step(
            "macros/mutual_information", relevance=sql.step("statistics/relevance", margins=margins(*names))
        )

    bodies: tuple[Macro, ...] = (counts, chi_square, information)
    for name, body in zip(MACROS, bodies, strict=True):
        engine.macro(name, body)


def build_views(
    views: Namespace, plan: Plan, summaries: Mapping[JoinPath, Sql], pairs: Mapping[DirectPath, Sql]
) -> None:
    known, index, target = views["known"], views["_index"], plan.target
    columns = [sql.name("own", plan.id_column)] + [
        sql.aliased(sql.name("known", "label") if name == target.column else sql.name("own", name), name)
        for name in [*target.table.profiles, *plan.added]
    ]
    views.view(
        "_labeled",
        sql.step(
            "graph/labeled", columns=sql.commas(columns), rows=views["_rows"], known=known, id=sql.name(plan.id_column)
        ),
    )
    routes = dict(_routes(plan))
    for name, hops in zip(view_names(list(routes)), routes.values(), strict=True):
        views.view(name, _literal_join(views, plan, hops))
    views.view("universal", _universal(views, plan, summaries))
    views.view("features", sql.step("aggregates/features", named_cells=views["_named_cells"]))

    links = views.view("links", listed_links(views, pairs))
    timed = sql.literal(bool(plan.timing.columns))
    counts = views.view(
        "neighbor_count",
        sql.step(
            "graph/neighbor_count", links=links, memberships=views["memberships"], known=known, index=index, timed=timed
        ),
    )
    views.view("neighbor_exists", sql.step("graph/neighbor_exists", neighbor_count=counts))
    views.view("neighbor_mode", sql.step("graph/neighbor_mode", neighbor_count=counts, classes=views["_classes"]))
    pair_cells = sql.step("statistics/pair_cells", neighbor_count=counts, known=known)
    cells = views.view("contingency", sql.union([feature_cells(views, known), pair_cells]))
    margins = sql.step("statistics/margins", contingency=sql.select_all(cells))
    views.view("autocorrelation", sql.step("statistics/chi_square", margins=margins))


def feature_cells(views: Namespace, known: Sql) -> Sql:
    return sql.step(
        "statistics/feature_cells", known=known, named_cells=views["_named_cells"], catalog=views["_catalog"]
    )


def listed_links(views: Namespace, pairs: Mapping[DirectPath, Sql]) -> Sql:
    index = views["_index"]
    listed = [
        sql.step(
            "graph/links",
            pairs=it,
            index=index,
            both=sql.literal(path.name),
            forward=sql.literal(path.forward),
            backward=sql.literal(path.backward),
        )
        for path, it in pairs.items()
    ]
    return sql.union(listed or [sql.step("graph/no_links", index=index)])


def _routes(plan: Plan) -> Iterator[tuple[str, Sequence[Hop]]]:
    for direct in plan.paths.direct:
        entering = [Hop(direct.source, forward=False, many=True, fan_out=1)] if direct.source else []
        yield direct.name, [*entering, to_target(direct.target)]
    for path in plan.paths.indirect[1:]:
        yield path.name, path.hops


def _own_columns(plan: Plan, alias: str) -> list[tuple[Sql, str]]:
    return [
        (sql.name(alias, plan.id_column), "row"),
        *((sql.name(alias, name), name) for name in [*plan.target.table.profiles, *plan.added]),
    ]


def _select_list(columns: Sequence[tuple[Sql, str]]) -> Sql:
    return sql.commas(map(sql.aliased, (value for value, _ in columns), distinct_names(name for _, name in columns)))


def _literal_join(views: Namespace, plan: Plan, hops: Sequence[Hop]) -> Sql:
    home = plan.target.table.name
    columns, joins = _own_columns(plan, "t0"), []
    for at, hop in enumerate(hops, start=1):
        table, arrived_by = hop.far
        alias = f"t{at}"
        near, far = plan.joined_on(hop, f"t{at - 1}", alias)
        relation = views["_labeled"] if table == home else sql.table(table)
        joins.append(
            sql.text("join {it} as {alias} on {far} = {near}", it=relation, alias=sql.name(alias), far=far, near=near)
        )
        if table in plan.timing.columns:
            earlier = sql.text(
                "    and {it} < {own}", it=plan.timing.of_related(table, alias), own=plan.timing.of_target(home, "t0")
            )
            joins.append(earlier)
        taken = {name.casefold() for _, name in columns}
        for name in (each for each in plan.database.tables[table].profiles if each not in arrived_by):
            prefix = "neighbor_" if table == home else f"{table}_" * (name.casefold() in taken)
            columns.append((sql.name(alias, name), prefix + name))
    return sql.step(
        "graph/join", columns=_select_list(columns), labeled=views["_labeled"], joins=sql.joined("\n", joins)
    )


def _universal(views: Namespace, plan: Plan, summaries: Mapping[JoinPath, Sql]) -> Sql:
    exists: list[dict[str, str]] = [{} for _ in plan.attributes]
    select = sql.text(
        "select attribute, category, feature from {it} where aggregate = 'exists' order by serial", it=views["_catalog"]
    )
    for number, category, feature in views.engine.rows(select):
        exists[number][category] = feature
    columns, joins = _own_columns(plan, "own"), []
    for at, (path, summary) in enumerate(each for each in summaries.items() if each[0].hops):
        spread = [
            column
            for number, attribute in enumerate(plan.attributes)
            if attribute.path is path
            for column in _spread(number, attribute, exists[number])
        ]
        alias = f"p{at}"
        inner = sql.step(
            "aggregates/spread",
            summary=summary,
            modes=sql.step("aggregates/modes", many=sql.select_all(summary)),
            columns=sql.commas(sql.aliased(value, f"c{number}") for number, (_, value, _) in enumerate(spread)),
        )
        joins.append(
            sql.text(
                'left join ({it}) as {alias} on {alias}."row" = {row}',
                it=inner,
                alias=sql.name(alias),
                row=sql.name("own", plan.id_column),
            )
        )
        for number, (name, _, otherwise) in enumerate(spread):
            columns.append(
                (sql.text("coalesce({it}, {otherwise})", it=sql.name(alias, f"c{number}"), otherwise=otherwise), name)
            )
    return sql.step(
        "aggregates/universal", columns=_select_list(columns), labeled=views["_labeled"], joins=sql.joined("\n", joins)
    )


def _spread(number: int, attribute: Attribute, exists: Mapping[str, str]) -> Iterator[tuple[str, Sql, Sql]]:
    """An attribute's columns in the universal table: name, aggregate over its summary, value where there is none."""
    mine = sql.text("summary.attribute = {it}", it=sql.literal(number))

    def pick(value: Sql, condition: Sql = mine) -> Sql:
        return sql.text("max({value}) filter (where {condition})", value=value, condition=condition)

    name, zero, count = attribute.name, sql.literal(0), sql.text("cast(summary.n as bigint)")
    if attribute.form == "rows":
        yield f"exists({name})", pick(sql.literal(True)), sql.literal(False)
        yield f"count({name})", pick(count), zero
    elif not attribute.many:
        yield name, pick(sql.name("summary", "category" if attribute.form == "category" else "low")), sql.NULL
    elif attribute.form in ("number", "date"):
        total = sql.text("cast(summary.total as double) * {unit}", unit=sql.literal(attribute.unit))
        if attribute.form == "number":
            yield f"sum({name})", pick(total), zero
        yield f"avg({name})", pick(sql.text("{total} / summary.n", total=total)), sql.NULL
        yield f"min({name})", pick(sql.name("summary", "low")), sql.NULL
        yield f"max({name})", pick(sql.name("summary", "high")), sql.NULL
    else:
        yield f"mode({name})", pick(sql.name("modes", "category")), sql.NULL
        if len(exists) > FEW_VALUES:
            yield (
                f"list({name})",
                sql.text("list_sort(array_agg(summary.category) filter (where {it}))", it=mine),
                sql.text("[]"),
            )
            return
        for category, feature in exists.items():
            condition = sql.text("{mine} and summary.category = {it}", mine=mine, it=sql.literal(category))
            yield feature, pick(sql.literal(True), condition), sql.literal(False)
            yield "count" + feature.removeprefix("exists"), pick(count, condition), zero
