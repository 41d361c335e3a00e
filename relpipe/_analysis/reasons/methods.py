"""Attribute each method's predictions to its parts, with the other rows held at their final beliefs."""

from functools import singledispatch

import numpy as np

from relpipe._analysis.reasons.contributions import Contributions, Neighborhood
from relpipe._analysis.reasons.learners import NeighborInputs, credit_content, credit_model
from relpipe._analysis.reasons.logic import credit_clauses
from relpipe._analysis.reasons.stacks import credit_stack
from relpipe._core.evidence import Links
from relpipe._core.evidence.population import population_of
from relpipe._graph.neighbors import aggregated
from relpipe._methods import collective, drn, ic, majority, mln, wvrn
from relpipe._methods.markov import network
from relpipe._methods.stacked.model import Stacked
from relpipe._methods.stacked.objectives import sum_over_classes


@singledispatch
def credit_method(method: object, contributions: Contributions) -> None:
    """Record what each part of a fitted method contributes to the hidden rows' predictions."""
    raise NotImplementedError(f"no function is registered with credit_method for {type(method)}")


credit_method.register(mln.MarkovLogic, credit_clauses)
credit_method.register(Stacked, credit_stack)


@credit_method.register
def _of_majority(method: majority.Majority, contributions: Contributions) -> None:
    """Record nothing, since the baseline reads nothing of a row."""


@credit_method.register
def _of_ic(method: ic.Independent, contributions: Contributions) -> None:
    credit_content(method.model, contributions, contributions.direction)


@credit_method.register
def _of_collective(method: collective.Method, contributions: Contributions) -> None:
    models, evidence, rows = method.models, contributions.evidence, population_of(contributions.evidence)
    relations = collective.relations_of(evidence, models.followed, models.far)
    shown = (
        contributions.known + collective.trust(rows.known_count, rows.count - rows.known_count) * contributions.guessed
    )
    totals = np.zeros((len(evidence.hidden), len(relations), len(evidence.classes)))
    for at, relation in enumerate(relations):
        totals[:, at] = contributions.around(relation, shown)
    neighbors = aggregated(totals, models.aggregate)
    credit_model(models.relational, contributions, NeighborInputs(contributions.direction, relations, neighbors))


@credit_method.register
def _of_votes(method: drn.NeighborVote, contributions: Contributions) -> None:
    """Credit the votes for the predicted class, however narrowly they won."""
    evidence, own = contributions.evidence, contributions.direction.clip(min=0)
    if method.hops > 1:
        votes, how = method.votes(evidence, evidence.hidden), "exactly" if method.exact_hops else "up to"
        who = f"labeled {contributions.wording.rows} {how} {method.hops} links away"
        contributions.add_neighborhood(who, Neighborhood(votes, np.zeros_like(votes), votes * own))
        return
    for relation in evidence.relations:
        if relation.direct and (not isinstance(relation, Links) or relation.direction == "both"):
            votes = contributions.around(relation, contributions.known, weighted=False)
            contributions.add_neighbors(relation, votes * own)


@credit_method.register
def _of_roles(method: drn.RoleVote, contributions: Contributions) -> None:
    relations = [contributions.evidence.relations[at] for at in method.directions]
    ones = sum_over_classes(contributions.beliefs)
    roles = np.hstack([contributions.around(it, ones, weighted=False) > 0 for it in relations])
    for role in method.counts:
        rows = np.flatnonzero((roles == role).all(axis=1))
        pairs = zip(role, relations, strict=True)
        kinds = " and ".join(f"{'' if has else 'no '}{contributions.wording.neighbors(it)}" for has, it in pairs)
        contributions.add_phrase(f"there are {kinds}", np.ones(len(rows)), rows)


@credit_method.register
def _of_weighted_votes(method: wvrn.WeightedVote, contributions: Contributions) -> None:
    evidence = contributions.evidence
    for at, weight in method.weights.items():
        relation = evidence.relations[at]
        votes = weight * contributions.around(relation, contributions.beliefs)
        contributions.add_neighbors(relation, votes * contributions.direction.clip(min=0))


@credit_method.register
def _of_network(method: network.PairwiseNetwork, contributions: Contributions) -> None:
    credit_content(method.local.model, contributions, method.temperature * contributions.direction)
    for path, matrix in zip(method.paths, method.matrices, strict=True):
        for at, oriented in zip(path, (matrix, matrix.T), strict=True):
            relation = contributions.evidence.relations[at]
            totals = network.weighted(relation).totals(contributions.beliefs)[contributions.evidence.hidden]
            contributions.add_neighbors(relation, totals * (contributions.direction @ oriented))
