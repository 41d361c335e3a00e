"""What the parts of each method contribute, with the other rows as the method left them."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from relpipe._analysis.reasons.contributions import Neighborhood, Tally
from relpipe._analysis.reasons.learners import Seen, credit_model
from relpipe._analysis.reasons.logic import credit_clauses
from relpipe._analysis.reasons.stacks import credit_stack
from relpipe._core.evidence import Links
from relpipe._methods import collective, drn, ic, majority, mln, wvrn
from relpipe._methods.markov import network
from relpipe._methods.neighbors import aggregated, label_totals
from relpipe._methods.stacked.model import Stacked


@singledispatch
def credit_method(method: object, tally: Tally) -> None:
    raise NotImplementedError(type(method))


credit_method.register(mln.MarkovLogic, credit_clauses)
credit_method.register(Stacked, credit_stack)


@credit_method.register
def _of_majority(method: majority.Majority, tally: Tally) -> None:
    """It reads nothing of a row."""


@credit_method.register
def _of_ic(method: ic.Independent, tally: Tally) -> None:
    credit_model(method.model, tally, Seen.alone(tally.direction))


@credit_method.register
def _of_collective(method: collective.Method, tally: Tally) -> None:
    models, evidence = method.models, tally.evidence
    relations = collective.relations_of(evidence, models.followed, models.far)
    totals = label_totals(relations, collective.filled_in(evidence, tally.predicted), evidence.hidden)
    credit_model(models.relational, tally, Seen(tally.direction, relations, aggregated(totals, models.aggregate)))


@credit_method.register
def _of_votes(method: drn.NeighborVote, tally: Tally) -> None:
    """The votes for the class are the reason, however narrowly they won."""
    evidence, own = tally.evidence, tally.direction.clip(min=0)
    if method.hops > 1:
        votes, how = method.votes(evidence, evidence.hidden), "exactly" if method.exact_hops else "up to"
        who = f"labeled {tally.wording.rows} {how} {method.hops} links away"
        tally.add_neighborhood(who, Neighborhood(votes, np.zeros_like(votes), votes * own))
        return
    for relation in evidence.relations:
        if relation.direct and (not isinstance(relation, Links) or relation.direction == "both"):
            votes = replace(relation, matrix=relation.matrix.sign()).totals(evidence.one_hot())[evidence.hidden]
            tally.add_neighbors(relation, votes * own)


@credit_method.register
def _of_roles(method: drn.RoleVote, tally: Tally) -> None:
    roles = drn.roles_of(tally.evidence, method.directions)[tally.evidence.hidden]
    for role in method.counts:
        rows = np.flatnonzero((roles == role).all(axis=1))
        tally.add_phrase(method.condition(role), np.ones(len(rows)), rows)


@credit_method.register
def _of_weighted_votes(method: wvrn.WeightedVote, tally: Tally) -> None:
    for at, weight in method.weights.items():
        relation = tally.evidence.relations[at]
        votes = weight * relation.totals(tally.beliefs)[tally.evidence.hidden]
        tally.add_neighbors(relation, votes * tally.direction.clip(min=0))


@credit_method.register
def _of_network(method: network.Network, tally: Tally) -> None:
    credit_model(method.local.model, tally, Seen.alone(method.temperature * tally.direction))
    for path, matrix in zip(method.paths, method.matrices, strict=True):
        for at, oriented in zip(path, (matrix, matrix.T), strict=True):
            relation = tally.evidence.relations[at]
            totals = network.weighted(relation).totals(tally.beliefs)[tally.evidence.hidden]
            tally.add_neighbors(relation, totals * (tally.direction @ oriented))
