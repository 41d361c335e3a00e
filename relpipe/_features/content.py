"""The views of content: each path aggregated on its own, then all of them in one long form."""

from collections.abc import Collection, Sequence
from typing import Any

from relpipe._core import log
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import NUMERIC_AGGREGATES, Attribute
from relpipe._features.embeddings import build_embeddings
from relpipe._features.history.views import build_history
from relpipe._features.plan import Plan
from relpipe._paths.paths import JoinPath
from relpipe._paths.timing import NO_TIME

_MANY_EVENTS = 2  # for each target row, from which it pays to sum up those that the same rows see


def build_content(views: Namespace, plan: Plan, max_features: int) -> dict[JoinPath, Sql]:
    """Create the views of all features, and return the summary table of each path that has attributes."""
    views.table("_attributes", _attribute_rows(plan.attributes))
    if plan.embedder:
        build_embeddings(views, plan, plan.attributes, plan.embedder)
    numbered = [(number, each) for number, each in enumerate(plan.attributes) if each.is_summarized]
    summaries: dict[JoinPath, Sql] = {}
    selects: dict[str, Sql] = {}
    for path in plan.paths.indirect:
        if members := [(number, each) for number, each in numbered if each.path is path]:
            name = f"_summary_{len(summaries) + 1}"
            summaries[path], selects[name] = views[name], _summary(views, plan, path, members)
    views.tables(selects, are_small=plan.is_small, progress="Aggregating paths")

    nothing = views.step("aggregates/nothing")
    everything = views.view("_summaries", sql.union([nothing, *map(sql.select_all, summaries.values())]))
    views.view("_single", _single(views, plan))
    views.view("_many", views.step("aggregates/many", summaries=everything))
    select = """select id as "row", attribute, 'component' as aggregate, category, number from ({it}) as own"""
    vectors = [sql.text(select, it=it) for it in own_vectors(views, plan).values()]
    cells = sql.union([aggregate(views["_single"], views["_many"]), *vectors])
    views.view("_cells", sql.union([cells, *build_history(views, plan)]))
    catalog = views.step("aggregates/catalog", cells=cells, rows=plan.rows.count, most=max_features)
    catalog = views.table("_catalog", catalog)
    views.view("_named_cells", views.step("aggregates/named_cells"))
    if cut := views.engine.count(sql.text("{it} where not kept", it=catalog)):
        log.warn(
            f"The {cut:,} rarest features are left out: past the limit of {max_features:,}. "
            "Raise --max-features to keep them."
        )
    return summaries


def cells_without(views: Namespace, plan: Plan, own_attributes: Collection[int]) -> Sql:
    """Return the SELECT of the view `_cells`, without history, the rows' own vectors and `own_attributes`."""
    return aggregate(sql.subquery(_single(views, plan, own_attributes)), views["_many"])


def own_vectors(views: Namespace, plan: Plan) -> dict[int, Sql]:
    """Return the SELECT of the numbers of each vector of the rows themselves, by the number of its attribute."""
    return {
        at: long_values(views, [(at, it)], views["_rows"], sql.name(plan.rows.id_column), NO_TIME)
        for at, it in enumerate(plan.attributes)
        if it.form == "vector" and not it.path.hops
    }


def aggregate(single: Sql, many: Sql, *, all_counts: bool = False) -> Sql:
    """Return every aggregate in long form. The learners' features and the view `universal` both come from this."""
    numeric = sql.values((form, name) for form, names in NUMERIC_AGGREGATES.items() for name in names)
    return sql.step("aggregates/cells", single=single, many=many, numeric=numeric, all_counts=all_counts)


def _single(views: Namespace, plan: Plan, left_out: Collection[int] = ()) -> Sql:
    selects = [views.step("aggregates/single", summaries=views["_summaries"])]
    plain = [(at, it) for at, it in enumerate(plan.attributes) if not (it.path.hops or it.many or it.form == "text")]
    if own := [(at, it) for at, it in plain if at not in left_out]:
        values = long_values(views, own, views["_rows"], sql.name(plan.rows.id_column), NO_TIME)
        selects.append(
            sql.text('select id as "row", attribute, category, number from ({values}) as own', values=values)
        )
    return sql.union(selects)


def _attribute_rows(attributes: Sequence[Attribute]) -> Sql:
    facts = ("name", "form", "many", "unit", "links", "direct", "weighted", "content", "flag", "counted")
    rows: list[tuple[Any, ...]] = [
        (at, each.path.name, *(getattr(each, fact) for fact in facts)) for at, each in enumerate(attributes)
    ]
    # It types the columns when there is no row.
    placeholder = (-1, "", "", "", False, 1.0, False, False, False, False, False, False)
    return sql.text(
        "select * from {rows} as listed (attribute, path, {facts}) where attribute >= 0",
        rows=sql.values([placeholder, *rows]),
        facts=sql.commas(map(sql.name, facts)),
    )


def long_values(views: Namespace, members: Sequence[tuple[int, Attribute]], table: Sql, key: Sql, time: Sql) -> Sql:
    """Return a SELECT of some attributes' values in a table, one value in each row."""
    cells = [
        sql.text(
            "{'attribute': {attribute}, 'category': cast({category} as varchar), 'number': cast({number} as double)}",
            attribute=number,
            category=each.category,
            number=each.number,
        )
        for number, each in members
        if each.form not in ("items", "vector")
    ]
    source = {"table": table, "id": key, "time": time}
    items = [
        sql.step("aggregates/items", attribute=number, items=each.category, **source)
        for number, each in members
        if each.form == "items"
    ]
    for number, each in (it for it in members if it[1].form == "vector"):
        if each.embedded:
            items.append(views.step("aggregates/embedded", attribute=number, text=each.category, **source))
        else:
            places = sql.values([at + 1] for at in range(max(int(each.per_row), 1)))
            items.append(
                sql.step("aggregates/components", attribute=number, numbers=each.number, places=places, **source)
            )
    return sql.union([sql.step("aggregates/values", cells=sql.commas(cells), **source), *items] if cells else items)


def _summary(views: Namespace, plan: Plan, path: JoinPath, members: Sequence[tuple[int, Attribute]]) -> Sql:
    """Aggregate at the path's last table, then carry the totals back to the target rows one hop at a time."""
    row = sql.name(plan.rows.id_column)
    joins = [plan.joined_on(hop) for hop in path.hops]
    timing, dates = plan.timing, dict.fromkeys(each.known_from for _, each in members)

    def summarized(some: Sequence[tuple[int, Attribute]]) -> Sql:
        if not path.hops:
            return views.step("aggregates/summarize", values=long_values(views, some, views["_rows"], row, NO_TIME))
        by_date = ((date, [it for it in some if it[1].known_from == date]) for date in dates)
        values = sql.union(timed_values(its, date) for date, its in by_date if its)
        return views.step("aggregates/summarize", values=values)

    def timed_values(some: Sequence[tuple[int, Attribute]], known_from: str | None) -> Sql:
        last = path.hops[-1]
        table, key, time = timing.relation(last), joins[-1][1], timing.moment(last, known_from=known_from)
        values = long_values(views, some, table, key, time)
        if not _has_many_events_for_a_row(plan, path):
            return values
        asked = _asking_moments(views, plan, path)
        return sql.step("aggregates/coarser_moments", values=values, asked=asked, table=table, id=key, time=time)

    def folded(far: Sql, at: int, quantity: str | None = None) -> Sql:
        near = path.hops[at - 1]
        table, time = timing.relation(near), timing.moment_of_step(near, path.hops[at])
        parts = {"far": far, "table": table, "id": joins[at - 1][1], "onward": joins[at][0], "time": time}
        if quantity is None:
            return sql.step("aggregates/fold", **parts)
        number = plan.database.tables[near.far[0]].profiles[quantity].as_number(sql.name(quantity))
        return sql.step("aggregates/fold_times", quantity=number, **parts)

    def carried_back(quantity: str | None) -> Sql:
        far = summarized([it for it in members if it[1].times == quantity])
        for at in reversed(range(1, len(path.hops))):
            far = folded(far, at, quantity if at == len(path.hops) - 1 else None)
        return far

    far = sql.union(map(carried_back, dict.fromkeys(each.times for _, each in members)))
    start = {"far": far, "id": row, "onward": joins[0][0] if joins else row}
    set_later = (timing.known_from(hop.near[0], hop.near[1][0]) for hop in path.hops[1:])
    if any(map(timing.is_timed, path.hops)) or any(dates) or any(set_later):
        arrived = views.step("aggregates/arrive_in_time", time=timing.of_target(plan.target.table.name), **start)
    else:
        arrived = views.step("aggregates/arrive", **start)
    from_list = bool(path.hops) and path.hops[0].forward and path.hops[0].many
    return sql.step("aggregates/merge_items", arrived=arrived) if from_list else arrived


def _has_many_events_for_a_row(plan: Plan, path: JoinPath) -> bool:
    """Return whether a path leads from the rows or their parents to a table of events that far outnumber the rows."""
    *to_parents, last = path.hops
    if not (last.many and plan.timing.is_timed(last)) or any(hop.many for hop in to_parents):
        return False
    return plan.database.tables[path.table].rows > _MANY_EVENTS * plan.rows.count


def _asking_moments(views: Namespace, plan: Plan, path: JoinPath) -> Sql:
    """Return a SELECT of each target row's moment, with its key across the last step of a path."""
    joins = [plan.joined_on(hop) for hop in path.hops]
    time = plan.timing.of_target(plan.target.table.name)
    asked = sql.text(
        "select {key} as id, {time} as moment from {rows}", key=joins[0][0], time=time, rows=views["_rows"]
    )
    for hop, (_, key), (onward, _) in zip(path.hops, joins, joins[1:], strict=False):
        asked = sql.step("aggregates/asked_onward", asked=asked, id=key, onward=onward, table=plan.timing.relation(hop))
    return asked
