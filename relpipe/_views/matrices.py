"""Fetching a task's views as the arrays on which methods iterate."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._evidence import HIDDEN, Evidence, Feature, Features, Floats, Ints, Links, Memberships, Relation
from relpipe._views.namespace import Namespace
from relpipe._views.paths import DirectPath
from relpipe._views.plan import Plan


def fetch_evidence(views: Namespace, plan: Plan, pairs: Mapping[DirectPath, Sql]) -> Evidence:
    rows = plan.target.table.rows
    known = views.engine.arrays(
        sql.step("graph/label_numbers", known=views["known"], classes=views["_classes"], index=views["_index"])
    )
    labels = np.full(rows, HIDDEN, dtype=np.int32)
    labels[known["position"]] = known["class"]
    relations: tuple[Relation, ...] = (
        *(each for path, relation in pairs.items() for each in _links(views, path, relation, rows)),
        *_memberships(views, plan, rows),
    )
    return Evidence(_features(views, plan), relations, labels, tuple(plan.target.classes["label"]))


def _matrix(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """With sorted columns in each row, so that sums run in one order however the engine returned the cells."""
    matrix = sparse.csr_array((values, (rows, columns)), shape=shape, dtype=np.float64)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _features(views: Namespace, plan: Plan) -> Features:
    rows = plan.target.table.rows
    own = sql.literal(sum(not each.path.hops for each in plan.attributes))  # they come first
    catalog = views.engine.rows(sql.step("aggregates/feature_list", catalog=views["_catalog"], own=own))
    numeric = [entry for entry in catalog if entry[0]]
    marked = [entry for entry in catalog if not entry[0]]
    column = np.zeros(max((entry[1] for entry in catalog), default=0) + 1, dtype=np.int32)
    is_number = np.zeros(len(column), dtype=bool)
    for block in (numeric, marked):
        column[[entry[1] for entry in block]] = np.arange(len(block))
    is_number[[entry[1] for entry in numeric]] = True
    number_names, mark_names = (tuple(Feature(*entry[2:]) for entry in block) for block in (numeric, marked))

    cells = views.engine.arrays(
        sql.step("aggregates/placed_cells", named_cells=views["_named_cells"], index=views["_index"])
    )
    position, serial, value = cells["position"], cells["serial"], cells["value"]
    numbers = np.empty((rows, len(numeric)))
    numbers[:] = [0.0 if each.aggregate in ("rows", "sum") else np.nan for each in number_names]
    dense = is_number[serial]
    numbers[position[dense], column[serial[dense]]] = value[dense]
    marks = _matrix(value[~dense], position[~dense], column[serial[~dense]], (rows, len(marked)))
    return Features(numbers, number_names, marks, mark_names)


def _links(views: Namespace, path: DirectPath, pairs: Sql, rows: int) -> Iterator[Links]:
    found = views.engine.arrays(
        sql.text(
            "select source, target, coalesce(forward, 0) as forward, coalesce(backward, 0) as backward from "
            "{it} where source <> target",
            it=pairs,
        )
    )
    forward = _matrix(found["forward"], found["source"], found["target"], (rows, rows))
    backward = _matrix(found["backward"], found["target"], found["source"], (rows, rows))
    if forward.nnz or backward.nnz:
        yield Links(path.name, forward.maximum(backward), "both")
        yield Links(path.forward, forward, "forward")
        yield Links(path.backward, backward, "backward")


def _memberships(views: Namespace, plan: Plan, rows: int) -> Iterator[Memberships]:
    linking = sorted((each for each in plan.attributes if each.links), key=lambda each: each.name)
    if not linking:
        return
    times = None
    if plan.timing.columns:
        times = views.engine.arrays(
            sql.text("select coalesce(moment, 0) as moment from {it} order by position", it=views["_index"])
        )["moment"]
    found = views.engine.arrays(
        sql.step(
            "graph/placed_memberships",
            memberships=views["memberships"],
            index=views["_index"],
            attributes=views["_attributes"],
            timed=sql.literal(times is not None),
        )
    )
    for attribute in linking:
        mine = found["attribute"] == plan.attributes.index(attribute)
        if mine.any():
            entity = found["entity"][mine]
            matrix = _matrix(found["weight"][mine], found["position"][mine], entity, (rows, int(entity.max()) + 1))
            yield Memberships(attribute.name, matrix, direct=not attribute.content, times=times)
