"""Fetching a task's views as the arrays on which methods iterate."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import HIDDEN, Evidence, Feature, Features, Floats, Ints, Links, Memberships, Relation
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.content import named_cells_without
from relpipe._features.plan import Plan
from relpipe._task.paths import DirectPath

CELL_BYTES = 16  # as it is fetched
_FETCHED_CELLS = 10_000_000


def fetch_evidence(views: Namespace, plan: Plan, pairs: Mapping[DirectPath, Sql]) -> Evidence:
    rows = plan.target.table.rows
    known = views.engine.arrays(
        sql.step("graph/label_numbers", known=views["known"], classes=views["_classes"], index=views["_index"])
    )
    labels = np.full(rows, HIDDEN, dtype=np.int32)
    labels[known["position"]] = known["class"]
    relations: tuple[Relation, ...] = (
        *(each for path, relation in pairs.items() for each in _links(views, plan, path, relation)),
        *_memberships(views, plan, rows),
    )
    return Evidence(
        fetch_features(views, plan, views["_index"], rows), relations, labels, tuple(plan.target.classes["label"])
    )


def size_of(evidence: Evidence) -> int:
    """In bytes."""
    matrices = [evidence.features.indicators, *(each.matrix for each in evidence.relations)]
    return int(evidence.features.numbers.nbytes + sum(each.data.nbytes + each.indices.nbytes for each in matrices))


def _matrix(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """With sorted columns in each row, so that sums run in one order however the engine returned the cells."""
    matrix = sparse.csr_array((values, (rows, columns)), shape=shape, dtype=np.float64)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def feature_bytes(views: Namespace, plan: Plan) -> int:
    """What `fetch_features` would take for all rows."""
    found = views.engine.record(sql.step("aggregates/feature_sizes", catalog=views["_catalog"]))
    return int(8 * found["numbers"] * plan.target.table.rows + CELL_BYTES * found["cells"])


def relation_bytes(views: Namespace, plan: Plan, pairs: Mapping[DirectPath, Sql]) -> int:
    """A pair is held in each direction, and twice in both together."""
    members = views.engine.count(views["memberships"]) if any(each.links for each in plan.attributes) else 0
    return CELL_BYTES * (members + 3 * sum(map(views.engine.count, pairs.values())))


def fetch_features(views: Namespace, plan: Plan, index: Sql, rows: int) -> Features:
    """Of the rows to which `index` gives a position."""
    own = sql.literal(sum(not each.path.hops for each in plan.attributes))  # they come first
    catalog = views.engine.rows(sql.step("aggregates/feature_list", catalog=views["_catalog"], own=own))
    numeric = [entry for entry in catalog if entry[0]]
    indicated = [entry for entry in catalog if not entry[0]]
    column = np.zeros(max((entry[1] for entry in catalog), default=0) + 1, dtype=np.int32)
    is_number = np.zeros(len(column), dtype=bool)
    for block in (numeric, indicated):
        column[[entry[1] for entry in block]] = np.arange(len(block))
    is_number[[entry[1] for entry in numeric]] = True
    number_names, indicator_names = (tuple(Feature(*entry[3:]) for entry in block) for block in (numeric, indicated))
    numbers = np.empty((rows, len(numeric)), order="F")
    numbers[:] = [each.default for each in number_names]

    wide = {entry[2]: at for at, entry in enumerate(numeric) if not plan.attributes[entry[2]].path.hops}
    _fill_own_numbers(views, plan, index, wide, numbers)
    cells = views.engine.arrays(
        sql.step("aggregates/placed_cells", named_cells=named_cells_without(views, plan, wide), index=index)
    )
    position, serial, value = cells["position"], cells["serial"], cells["value"]
    dense = is_number[serial]
    numbers[position[dense], column[serial[dense]]] = value[dense]
    parts = [(value[~dense], position[~dense], column[serial[~dense]])]
    for at, entry in enumerate(indicated):
        if entry[2] in wide:  # the only mark of a number is that it is null
            blank = np.flatnonzero(np.isnan(numbers[:, wide[entry[2]]])).astype(np.int32)
            parts.append((np.ones(len(blank)), blank, np.full(len(blank), at, np.int32)))
    value, position, place = map(np.concatenate, zip(*parts, strict=True))
    indicators = _matrix(value, position, place, (rows, len(indicated)))
    return Features(np.ascontiguousarray(numbers), number_names, indicators, indicator_names)


def _fill_own_numbers(views: Namespace, plan: Plan, index: Sql, columns: Mapping[int, int], numbers: Floats) -> None:
    """`columns` has the column of `numbers` for each attribute."""
    attributes = list(columns)
    for block in parallel.blocks(len(attributes), max(_FETCHED_CELLS // len(numbers), 1)) if attributes else ():
        values = (
            sql.aliased(sql.text("coalesce(cast({it} as double), 'nan')", it=plan.attributes[at].number), str(at))
            for at in attributes[block]
        )
        sources = {"id": sql.name(plan.id_column), "rows": views["_rows"], "index": index}
        found = views.engine.arrays(sql.step("aggregates/placed_numbers", columns=sql.commas(values), **sources))
        for at in attributes[block]:
            numbers[:, columns[at]][found["position"]] = found[str(at)]


def _links(views: Namespace, plan: Plan, path: DirectPath, pairs: Sql) -> Iterator[Links]:
    """Without times, a link is seen alike from both of its ends."""

    def fetched(way: str, near: str, far: str) -> sparse.csr_array:
        select = "select source, target, {way} as weight from {it} where source <> target and {way} > 0"
        found = views.engine.arrays(sql.text(select, way=sql.name(way), it=pairs))
        return _matrix(found["weight"], found[near], found[far], (plan.target.table.rows,) * 2)

    forward = fetched("forward", "source", "target")
    backward = fetched("backward", "target", "source") if plan.timing.columns else forward.T.tocsr()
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
