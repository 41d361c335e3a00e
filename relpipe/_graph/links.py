"""The views of who is linked to whom: listed pairs, and memberships of shared entities."""

from relpipe._core import log
from relpipe._core.names import counted, quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._graph.nearby import NearbyPath, nearby_paths, store_pairs
from relpipe._paths.paths import DirectPath, Hop
from relpipe._paths.timing import NO_TIME

ListedPath = DirectPath | NearbyPath


def build_graph(views: Namespace, plan: Plan) -> dict[ListedPath, Sql]:
    """Create the view `memberships` and a table of pairs for each direct path. Return those tables."""
    tables: dict[ListedPath, Sql] = {}
    for number, path in enumerate(plan.paths.direct, start=1):
        tables[path] = views.table(f"_pairs_{number}", pairs(views, plan, path))
        found = views.engine.record(sql.step("graph/pair_counts", pairs=tables[path]))
        if found["loops"]:
            log.warn(
                f"{quoted(path.name)} has {counted(found['loops'], 'self-link')}, left out: "
                "a row is not its own neighbor."
            )
        if found["repeats"]:
            treatment = "their weights are added up" if _weight(plan, path) else "each pair counts once"
            log.warn(f"{quoted(path.name)} has {counted(found['repeats'], 'repeated link')}; {treatment}.")
    for nearby in nearby_paths(plan):
        tables[nearby] = store_pairs(views, plan, nearby, f"_pairs_{len(tables) + 1}")
    views.view("memberships", views.step("graph/memberships"))
    return tables


def directed(pairs: Sql, way: str) -> Sql:
    """Return the links of a path that a row follows in one direction, "forward" or "backward"."""
    near, far = ("source", "target") if way == "forward" else ("target", "source")
    return sql.step("graph/directed", pairs=pairs, way=sql.name(way), near=sql.name(near), far=sql.name(far))


def to_target(key: ForeignKey) -> Hop:
    """Return the hop along a key that refers to the target's table."""
    return Hop(key, forward=True, many=key.list, fan_out=1)


def into_links(key: ForeignKey) -> Hop:
    """Return the hop from the target's table to the links that start at its rows."""
    return Hop(key, forward=False, many=True, fan_out=1)


def _weight(plan: Plan, path: DirectPath) -> Sql | None:
    columns = plan.database.columns[path.table].values()
    for column in (each for each in columns if each.kind == "weight" and path.source):
        number = plan.database.tables[path.table].profiles[column.name].as_number(sql.name(column.name))
        return sql.text("cast(coalesce({it}, 1) as decimal(38, 15))", it=number)
    return None


def pairs(views: Namespace, plan: Plan, path: DirectPath) -> Sql:
    """Return a SELECT of the links of a direct path, by the positions of their ends."""
    row = sql.name(plan.rows.id_column)

    def end(key: ForeignKey | None) -> tuple[Sql, Sql]:
        """Return the value that names one end of a link: in the link's table, and in the target's."""
        return plan.joined_on(to_target(key), None, "own") if key else (row, sql.name("own", plan.rows.id_column))

    def sees(near: str, far: str) -> Sql:
        if not plan.timing.columns:
            return sql.literal(True)
        return sql.text(
            "greatest({far}.moment, link.moment) < {near}.moment and {far}.moment is not null",
            near=sql.name(near),
            far=sql.name(far),
        )

    (source, sources), (target, targets) = end(path.source), end(path.target)
    weight, entering = _weight(plan, path), path.source and into_links(path.source)
    return views.step(
        "graph/pairs",
        table=plan.timing.relation(entering) if entering else views["_rows"],
        id=row,
        source=source,
        sources=sources,
        target=target,
        targets=targets,
        weight=weight or 1,
        total=sql.text("sum" if weight else "max"),
        time=plan.timing.moment(entering) if entering else NO_TIME,
        sees_forward=sees("source", "target"),
        sees_backward=sees("target", "source"),
    )
