"""The direct relational neighbor classifier (Dhurandhar and Dobra): the most numerous class among known neighbors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from relpipe._evidence import Evidence, Floats, Links, Memberships, Relation
from relpipe._options import Settings


@dataclass(frozen=True)
class NeighborVote:
    prior: Floats
    hops: int
    exact_hops: bool

    def infer(self, evidence: Evidence) -> Floats:
        # The prior is worth less than one vote: it decides ties and rows without a known neighbor, and nothing else.
        votes = self.votes(evidence) + 0.9 * self.prior
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def votes(self, evidence: Evidence) -> Floats:
        relations = _direct(evidence)
        if not relations:
            return np.zeros((len(evidence.hidden), len(evidence.classes)))
        if self.hops == 1:
            return np.asarray(sum(relation.totals(evidence.one_hot())[evidence.hidden] for relation in relations))
        return _votes_within(evidence, relations, self.hops, exact=self.exact_hops)


def fit(evidence: Evidence, settings: Settings) -> NeighborVote:
    return NeighborVote(evidence.prior, settings.hops, settings.exact_hops)


def _direct(evidence: Evidence) -> list[Relation]:
    """One unweighted relation for all listed links, so that a neighbor votes once; and each direct group."""
    listed = [each.matrix for each in evidence.relations if isinstance(each, Links) and each.direction == "both"]
    groups = [each for each in evidence.relations if isinstance(each, Memberships) and each.direct]
    together: list[Relation] = [Links("direct", reduce(lambda a, b: a + b, listed))] if listed else []
    return [replace(each, matrix=each.matrix.sign()) for each in together + groups]


def _votes_within(evidence: Evidence, relations: Sequence[Relation], hops: int, *, exact: bool) -> Floats:
    from relpipe._methods import kernels, neighbors  # one hop needs no compiler

    rows = len(evidence.labels)
    graph = neighbors.stacked(relations, rows)
    member_rows = np.repeat(np.arange(len(graph.member_start) - 1) % rows, np.diff(graph.member_start))
    by_entity = sparse.csr_array(
        (graph.member_slot.astype(float), (graph.member_first, member_rows)), shape=(graph.slots, rows)
    )
    votes = np.zeros((len(evidence.hidden), len(evidence.classes)))
    members = neighbors.stacked([Links("members", by_entity)], graph.slots)
    kernels.vote_within(graph, members, evidence.labels.astype(np.int64), evidence.hidden, hops, exact, votes)
    return votes
