"""Aggregates of neighbors' labels: for all rows at once, and for hidden rows one at a time."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Evidence, Floats, Ints, Links, Memberships, Relation
from relpipe._core.options import AGGREGATES
from relpipe._graph import kernels
from relpipe._learners.base import Conditional, Linear, logarithm

_NO_DRAWS = np.zeros(0)


def label_totals(relations: Sequence[Relation], beliefs: Floats, rows: Ints) -> Floats:
    """The given rows by relations by classes."""
    totals = np.empty((len(rows), len(relations), beliefs.shape[1]))
    for at, relation in enumerate(relations):
        totals[:, at] = relation.totals(beliefs)[rows]
    return totals


def aggregated(totals: Floats, aggregate: str) -> Floats:
    """Count, Mode, Exists or proportion. The first class wins a tie for Mode."""
    result = np.array(totals, dtype=np.float64, order="C")
    kernels.reduce_all(result, AGGREGATES.index(aggregate))
    return result


class Sweeper:
    """Updates the hidden rows one after another, each seeing the labels that the earlier ones just got."""

    def __init__(
        self,
        evidence: Evidence,
        relations: Sequence[Relation],
        aggregate: str,
        conditional: Conditional,
        trust: float = 1.0,
    ) -> None:
        self.fixed = label_totals(relations, evidence.one_hot(), evidence.hidden)
        self._graph = stacked([relation.among(evidence.hidden) for relation in relations], len(evidence.hidden), trust)
        self._how = AGGREGATES.index(aggregate)
        self._conditional = conditional
        self._seen = np.empty_like(self.fixed)
        # For a model that is not linear: the aggregates under which each row's scores were last computed.
        self._assumed = np.full_like(self.fixed, np.nan)
        self._scores = np.zeros((len(self.fixed), len(evidence.classes)))
        self._no_tilt = np.zeros_like(self._scores)

    def sweep(
        self, labels: Ints, order: Ints, *, draws: Floats = _NO_DRAWS, tilt: Floats | None = None, relabel: bool = True
    ) -> tuple[Ints, Floats]:
        """The labels after visiting the rows in `order`, and the probabilities that each had at its turn.

        With `tilt` added to its log-probabilities, a row takes its likeliest class, or the one that its draw picks.
        """
        order, beliefs = order.astype(np.int64), np.zeros_like(self._scores)

        def visit(base: Floats, weights: Floats) -> Ints:
            updated = labels.astype(np.int64)
            choice = kernels.Choice(relabel, draws, self._no_tilt if tilt is None else tilt)
            base, weights = np.ascontiguousarray(base), np.ascontiguousarray(weights)
            kernels.sweep(
                self._graph, updated, order, choice, self.fixed, self._how, base, weights, self._seen, beliefs
            )
            return updated

        if isinstance(self._conditional, Linear):
            return visit(self._conditional.base, self._conditional.weights), beliefs
        # Any other model is asked in batches. Each replay of the visits settles at least the first row whose
        # aggregates were not the assumed ones, so this ends, and with exactly the row-by-row result.
        while True:
            updated = visit(self._scores, np.zeros((0, 0)))
            stale = order[(self._seen[order] != self._assumed[order]).any(axis=(1, 2))]
            if not len(stale):
                return updated, beliefs
            self._assumed[stale] = self._seen[stale]
            self._scores[stale] = logarithm(self._conditional(stale, self._seen[stale]))


def stacked(relations: Sequence[Relation], rows: int, trust: float = 1.0) -> kernels.Graph:
    empty = sparse.csr_array((rows, rows))
    links = [each.matrix if isinstance(each, Links) else empty for each in relations]
    members = [each.matrix if isinstance(each, Memberships) else empty for each in relations]
    first, size, slot = [], [], []
    slots, timed = 0, False
    for relation in (each for each in relations if isinstance(each, Memberships)):
        of_membership, first_of_entity = relation.slots
        entity = relation.matrix.indices
        first.append(slots + first_of_entity[entity])
        size.append(np.diff(first_of_entity)[entity])
        slot.append(of_membership - first_of_entity[entity] + 1)
        slots, timed = slots + int(first_of_entity[-1]), relation.times is not None

    def whole(parts: Sequence[Ints], dtype: type = np.int64) -> Ints:
        return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)

    def starts(matrices: Sequence[sparse.csr_array]) -> Ints:
        return np.cumsum(whole([np.zeros(1, np.int64), *(np.diff(each.indptr) for each in matrices)]))

    def weights(matrices: Sequence[sparse.csr_array]) -> Floats:
        return np.concatenate([np.zeros(0), *(each.data for each in matrices)])

    return kernels.Graph(
        starts(links),
        whole([each.indices for each in links], np.int32),
        weights(links),
        starts(members),
        whole(first),
        whole(size),
        whole(slot),
        weights(members),
        slots,
        timed,
        float(trust),
    )
