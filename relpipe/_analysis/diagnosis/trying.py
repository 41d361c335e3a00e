"""What a diagnosis learns by trying classifiers and walking the graph: in memory, or where the rows stay in SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from relpipe._analysis.diagnosis import gain
from relpipe._backends.sql import methods
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Links, Relation
from relpipe._core.options import MethodOptions
from relpipe._methods import selecting
from relpipe._task.folds import validation_folds


@dataclass(frozen=True)
class Tried:
    content: Evidence  # for its features and labels, after any selection
    selected: bool
    # For each direct path that is followed: whether it is a group, one to a row; and the share of rows that it links.
    direct: dict[str, tuple[bool, float]]
    validation: gain.Validation
    linkage: float | None
    stacked: Callable[[], gain.Validation | None] = lambda: None


def in_memory(whole: Evidence, options: MethodOptions) -> Tried:
    options = selecting.settled("ica", whole, options)
    selection = selecting.select("ica", whole, options)
    for line in selection.notes(whole):
        log.note(line)
    evidence, direct = selection.of(whole), {}
    for relation in _direct(evidence):
        degrees = np.diff(relation.matrix.indptr)
        direct[relation.name] = not isinstance(relation, Links) and degrees.max() == 1, float(np.mean(degrees > 0))
    return Tried(
        evidence,
        len(evidence.features.names) < len(whole.features.names),
        direct,
        gain.validate(whole, options),
        linkage(_direct(whole), len(whole.labels)),
        lambda: gain.through_attributes(whole, options),
    )


def in_sql(tables: SqlEvidence, options: MethodOptions) -> Tried:
    """On one held-out part of the sample. Components would take a round for each step across the graph."""
    sample, rows, direct = tables.sample.evidence, tables.dataset.plan.target.table.rows, {}
    for at, kind in enumerate(tables.graph.kinds):
        if kind.direct and kind.is_path:
            linked, parts = tables.graph.coverage(at)
            direct[kind.name] = kind.direction == "shared" and linked == parts, linked / rows
    fold = next(iter(validation_folds(sample, options.seed)), np.zeros(0, int))
    beliefs: dict[str, Floats] = dict.fromkeys(methods.LINEAR, np.zeros((0, tables.classes)))
    if len(fold):
        beliefs = methods.validate(list(methods.LINEAR), tables, options, fold)[1]
    known = round(100 * float(tables.members.sum() - len(fold)) / rows, 1)
    return Tried(
        sample, False, direct, gain.Validation(sample.labels[fold], beliefs["ic"], beliefs["ica"], known), None
    )


def _direct(evidence: Evidence) -> list[Relation]:
    return [it for at, *_ in evidence.paths.values() if (it := evidence.relations[at]).direct]


def linkage(relations: Sequence[Relation], rows: int) -> float:
    """The paper's (N - k) / (N - 1), for N rows in k components."""
    if not relations:
        return 0.0
    links = [each.matrix for each in relations if isinstance(each, Links)] or [sparse.csr_array((rows, rows))]
    graph = sparse.hstack(
        [sum(links[1:], links[0]), *(each.matrix for each in relations if not isinstance(each, Links))], format="csr"
    )
    graph.resize((graph.shape[1],) * 2)
    components = len(np.unique(connected_components(graph, directed=False)[1][:rows]))
    return (rows - components) / (rows - 1)
