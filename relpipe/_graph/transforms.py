"""The two transformations of a data graph in section 6 of Dhurandhar and Dobra."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import distinct_names, option
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._features.attributes import Attribute
from relpipe._features.plan import Plan
from relpipe._graph.links import pairs


def transformed(views: Namespace, plan: Plan, transform: str) -> Plan:
    """Return the plan after a transformation, with a warning if that changes nothing."""
    changed = _links_to_groups(views, plan) if transform == "links-to-groups" else _entities_to_links(plan)
    if list(changed.attributes) == list(plan.attributes):
        log.warn(f"--transform {transform} changes nothing: the target has no such path.")
    return changed


def _entities_to_links(plan: Plan) -> Plan:
    """Link the rows that share an entity directly. Which entity it is stops being content."""
    return replace(plan, attributes=[replace(each, content=False) if each.links else each for each in plan.attributes])


def _links_to_groups(views: Namespace, plan: Plan) -> Plan:
    """Replace each direct path by a category: the connected component that a row is in."""
    asked = option("transform", "links-to-groups")
    if plan.timing.columns:
        raise UsageError(f"{asked} cannot keep to a time: later links join its groups. Drop one of them.")
    attributes = [replace(each, content=True, links=False) if each.direct else each for each in plan.attributes]
    rows, paths = plan.rows.count, plan.paths.direct
    if not paths:
        return replace(plan, attributes=attributes)
    if 16 * sum(plan.database.tables[it.table].rows for it in paths) > views.engine.collect_limit:
        raise DataError(f"{asked} needs all links in memory, past {option('max_collect')}. Raise it.")
    taken = [*plan.target.table.profiles, plan.rows.id_column]
    names = distinct_names([*taken, *(f"group({path.name})" for path in paths)])[len(taken) :]
    groups = {}
    for name, path in zip(names, paths, strict=True):
        ends = views.engine.arrays(sql.text("select source, target from ({it}) as pairs", it=pairs(views, plan, path)))
        links = sparse.csr_array((np.ones(len(ends["source"])), (ends["source"], ends["target"])), (rows, rows))
        groups[name] = connected_components(links, directed=False)[1] + 1
    columns = sql.commas(sql.name("groups", name) for name in names)
    with views.engine.registered(pd.DataFrame({"position": np.arange(rows), **groups})) as frame:
        select = views.step("graph/grouped_rows", columns=columns, id=sql.name(plan.rows.id_column), groups=frame)
        views.table("_grouped", select)
    del views.made["_rows"]  # it is now made after the table that it reads
    views.view("_rows", sql.select_all(views["_grouped"]))
    home = plan.paths.indirect[0]
    added = [
        Attribute(name, home, "category", None, category=sql.name(name), distinct=groups[name].max()) for name in names
    ]
    return replace(plan, attributes=[*added, *attributes], paths=replace(plan.paths, direct=()), added=names)
