"""The direct relational neighbor classifier (Dhurandhar and Dobra): the most numerous class among known neighbors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Evidence, Floats, Ints, Links, Memberships, Relation, RelationKind
from relpipe._core.options import MethodOptions
from relpipe._learners.attributes import count_combinations
from relpipe._learners.base import with_prior
from relpipe._methods.fitted import Fitted

_STANDARD_ERRORS = 1.65


@dataclass(frozen=True)
class NeighborVote(Fitted):
    """Predicts by an unweighted vote of the known rows within `hops` links, or exactly that far away."""

    prior: Floats
    hops: int
    exact_hops: bool

    def infer(self, evidence: Evidence) -> Floats:
        return with_prior(self.votes(evidence, evidence.hidden), self.prior)

    def votes(self, evidence: Evidence, rows: Ints) -> Floats:
        """Return the votes as (rows, classes). With more than one hop, `rows` must be the hidden rows."""
        relations = _direct(evidence)
        if not relations:
            return np.zeros((len(rows), len(evidence.classes)))
        if self.hops == 1:
            return np.asarray(sum(relation.totals(evidence.one_hot())[rows] for relation in relations))
        return _votes_within(evidence, relations, self.hops, exact=self.exact_hops)


@dataclass(frozen=True)
class RoleVote(Fitted):
    """Predicts the most common class of a row's role, the set of link directions that it takes part in.

    This is the paper's form for UW-CSE, where whoever advises somebody is a professor.
    """

    prior: Floats
    directions: dict[int, str]  # relations, and their names
    counts: dict[tuple[bool, ...], Floats]
    classes: tuple[str, ...]

    def infer(self, evidence: Evidence) -> Floats:
        roles, nothing = roles_of(evidence, self.directions)[evidence.hidden].tolist(), np.zeros(len(self.prior))
        return with_prior(np.array([self.counts.get(tuple(role), nothing) for role in roles]), self.prior)

    def describe(self) -> list[str]:
        return [
            f"if {self.condition(role)} then {self.classes[counts.argmax()]} ({counts.max():.0f} of "
            f"{counts.sum():.0f} rows)"
            for role, counts in sorted(self.counts.items(), key=lambda item: -item[1].sum())
        ]

    def condition(self, role: Sequence[bool]) -> str:
        """Return a role as text."""
        names = self.directions.values()
        return " and ".join(f"{'' if has else 'not '}exists({name})" for has, name in zip(role, names, strict=True))


def fit(evidence: Evidence, options: MethodOptions) -> NeighborVote | RoleVote:
    """Return the vote by role if it is clearly better on the known rows, and otherwise the neighbors' vote."""
    vote, known = NeighborVote(evidence.prior, options.hops, options.exact_hops), evidence.known
    if not directions_of(evidence.kinds) or options.hops > 1:
        return vote
    roles = roles_of(evidence, range(len(evidence.relations)))[known]
    return by_role(evidence.kinds, evidence.classes, evidence.labels[known], vote.votes(evidence, known), roles) or vote


def directions_of(kinds: Sequence[RelationKind]) -> dict[int, str]:
    """Return the names of the relations that are one direction of a path, by position."""
    return {at: kind.name for at, kind in enumerate(kinds) if not kind.is_path}


def by_role(
    kinds: Sequence[RelationKind], classes: tuple[str, ...], labels: Ints, votes: Floats, roles: np.ndarray
) -> RoleVote | None:
    """Fit a vote by role, or return None unless it clearly beats both alternatives on these known rows.

    The alternatives are the neighbors' `votes` and roles without direction. `roles` says which of the relations each
    row takes part in.
    """
    truth, directed = np.eye(len(classes))[labels], directions_of(kinds)
    prior = truth.sum(axis=0) / len(truth)

    undirected = [at for at, kind in enumerate(kinds) if kind.direction == "both"]
    counts, in_role = count_combinations(roles[:, list(directed)], truth)
    _, in_undirected_role = count_combinations(roles[:, undirected], truth)
    left_out = (in_role - truth, votes, in_undirected_role - truth)  # no row counts its own label
    right, *others = (with_prior(scores, prior).argmax(axis=1) == labels for scores in left_out)
    if all(right.sum() - other.sum() > _STANDARD_ERRORS * np.sqrt((right != other).sum()) for other in others):
        return RoleVote(prior, directed, counts, classes)
    return None


def roles_of(evidence: Evidence, relations: Iterable[int]) -> np.ndarray:
    """Return a (rows, relations) mask of the relations that each row takes part in."""
    return np.column_stack([np.diff(evidence.relations[at].matrix.indptr) > 0 for at in relations])


def _direct(evidence: Evidence) -> list[Relation]:
    """Return all listed links as one unweighted relation, so that a neighbor votes once, and each direct group."""
    listed = [each.matrix for each in evidence.relations if isinstance(each, Links) and each.direction == "both"]
    groups = [relation for relation in evidence.relations if isinstance(relation, Memberships) and relation.direct]
    together: list[Relation] = [Links("direct", sum(listed))] if listed else []
    return [replace(relation, matrix=relation.matrix.sign()) for relation in together + groups]


def _votes_within(evidence: Evidence, relations: Sequence[Relation], hops: int, *, exact: bool) -> Floats:
    """Count by class the known rows that are up to, or exactly, `hops` links from each hidden row."""
    from relpipe._graph import kernels, packing

    rows = len(evidence.labels)
    graph = packing.packed(relations, rows)
    member_rows = np.repeat(np.arange(len(graph.member_start) - 1) % rows, np.diff(graph.member_start))
    by_entity = sparse.csr_array(
        (graph.member_slot.astype(float), (graph.member_first, member_rows)), shape=(graph.slots, rows)
    )
    votes = np.zeros((len(evidence.hidden), len(evidence.classes)))
    members = packing.packed([Links("members", by_entity)], graph.slots)
    kernels.vote_within(graph, members, evidence.labels.astype(np.int64), evidence.hidden, hops, exact, votes)
    return votes
