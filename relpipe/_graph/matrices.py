"""Fetching the labels and the links from their views, which with the features make the Evidence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import HIDDEN, Evidence, Links, Memberships, Relation, RelationKind, without_links
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.matrices import CELL_BYTES, fetch_features, sorted_matrix
from relpipe._features.plan import Plan
from relpipe._graph.links import ListedPath, directed


def fetch_evidence(views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql]) -> Evidence:
    """Fetch the labels, features and relations of all rows."""
    rows = plan.rows.count
    known = views.engine.arrays(plan.target.select_known(views))
    labels = np.full(rows, HIDDEN, dtype=np.int32)
    labels[known["position"]] = known["class"]
    values = np.full(rows, np.nan)
    values[known["position"]] = known["value"]
    fetched = [_fetch_pairs(views, plan, path, relation) for path, relation in pairs.items()]
    memberships = tuple(_memberships(views, plan, rows))
    with parallel.meanwhile(lambda: [links for path in fetched for links in path.links()]) as links:
        features = fetch_features(views, plan, views["_index"], rows)
    relations: tuple[Relation, ...] = (*links(), *memberships)
    return Evidence(features, relations, labels, plan.target.type, values=plan.target.numbers_to_learn(values))


def aligned_relations(evidence: Evidence, kinds: Sequence[RelationKind]) -> tuple[Relation, ...]:
    """Return the relations that a model was fitted on. New ones are dropped, and those that are gone link nobody."""
    present, rows = dict(zip(evidence.kinds, evidence.relations, strict=True)), len(evidence.labels)
    return tuple(present.get(kind) or without_links(kind, rows) for kind in kinds)


def size_of(evidence: Evidence) -> int:
    """Return the bytes of the evidence's matrices."""
    matrices = [evidence.features.indicators, *(each.matrix for each in evidence.relations)]
    return int(evidence.features.numbers.nbytes + sum(each.data.nbytes + each.indices.nbytes for each in matrices))


def relation_bytes(views: Namespace, plan: Plan, pairs: Mapping[ListedPath, Sql]) -> int:
    """Estimate the memory of the relations. A pair is held once in each direction, and twice in both together."""
    members = views.engine.count(views["memberships"]) if any(each.links for each in plan.attributes) else 0
    return CELL_BYTES * (members + 3 * sum(map(views.engine.count, pairs.values())))


class _FetchedPairs(NamedTuple):
    """The pairs of a direct path. Without times, the backward ones are the forward ones turned round."""

    path: ListedPath
    forward: sparse.csr_array
    backward: sparse.csr_array | None

    def links(self) -> Iterator[Links]:
        """Yield the path's three relations, unless it links no rows."""
        path, forward = self.path, self.forward
        backward = forward.T.tocsr() if self.backward is None else self.backward
        if forward.nnz or backward.nnz:
            yield Links(path.name, forward.maximum(backward), "both")
            yield Links(path.forward, forward, "forward")
            yield Links(path.backward, backward, "backward")


def _fetch_pairs(views: Namespace, plan: Plan, path: ListedPath, pairs: Sql) -> _FetchedPairs:
    def fetched(way: str) -> sparse.csr_array:
        found = views.engine.arrays(directed(pairs, way))
        return sorted_matrix(found["weight"], found["source"], found["target"], (plan.rows.count,) * 2)

    return _FetchedPairs(path, fetched("forward"), fetched("backward") if plan.timing.columns else None)


def _memberships(views: Namespace, plan: Plan, rows: int) -> Iterator[Memberships]:
    linking = sorted((each for each in plan.attributes if each.links), key=lambda each: each.name)
    if not linking:
        return
    times = None
    if plan.timing.columns:
        times = views.engine.arrays(
            sql.text("select coalesce(moment, 0) as moment from {it} order by position", it=views["_index"])
        )["moment"]
    found = views.engine.arrays(views.step("graph/placed_memberships", timed=times is not None))
    for attribute in linking:
        mine = found["attribute"] == plan.attributes.index(attribute)
        if mine.any():
            entity = found["entity"][mine]
            matrix = sorted_matrix(
                found["weight"][mine], found["position"][mine], entity, (rows, int(entity.max()) + 1)
            )
            yield Memberships(attribute.name, matrix, direct=attribute.direct, times=times)
