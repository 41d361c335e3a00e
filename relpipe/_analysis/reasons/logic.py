"""Attribute the predictions of Markov logic to its clauses."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons.contributions import Contributions
from relpipe._core.clauses import ABSENT, places_of
from relpipe._core.evidence import Feature, Ints, Links
from relpipe._graph.logic.syntax import unwritten
from relpipe._methods.mln import MarkovLogic
from relpipe._methods.mln.network import GroundNetwork


def credit_clauses(method: MarkovLogic, contributions: Contributions) -> None:
    """Credit each clause with its weight, where the row's class decides whether the clause holds."""
    evidence, weights = contributions.evidence, method.weights_of(contributions.evidence)
    assert evidence.logic is not None
    templates, clauses = evidence.logic.templates, evidence.logic.listed
    believed = contributions.beliefs[clauses.rows, clauses.classes]
    false = np.where(clauses.rows == ABSENT, 1, np.where(clauses.positive, 1 - believed, believed))
    places = clauses.renumbered(places_of(evidence.hidden, len(evidence.labels))).rows
    clause, slot = np.nonzero(places != ABSENT)
    rows, numbers = places[clause, slot], clauses.weight[clause]
    deciding = np.where(places[clause] == rows[:, None], 1, false[clause]).prod(axis=1)
    sign = np.where(clauses.positive[clause, slot], 1, -1)
    credit = weights[numbers] * clauses.count[clause] * deciding * sign
    credit *= contributions.direction[rows, clauses.classes[clause, slot]]

    # The rules that relpipe wrote are put in the same words as the other methods' reasons.
    listed = {
        relation.name: evidence.relations[at - 1]
        for at, relation in enumerate(evidence.relations)
        if isinstance(relation, Links) and relation.direction == "forward"
    }
    first = 0
    for template in templates:
        mine = (numbers >= first) & (numbers < first + len(template.constants))
        path = next(iter(template.paths), "")
        if method.generated and path in listed:
            by_class = np.zeros_like(contributions.direction)
            other = np.argmax(places[clause[mine]] != rows[mine, None], axis=1)
            labels = contributions.beliefs[clauses.rows[clause[mine], other]].argmax(axis=1)
            np.add.at(by_class, (rows[mine], labels), credit[mine])
            contributions.add_neighbors(listed[path], by_class)
        elif method.generated and template.text.startswith("has_feature("):
            columns = _columns_of([unwritten(feature) for feature, _ in template.constants], evidence.features.names)
            mine[mine] = columns[numbers[mine] - first] >= 0
            cells = (credit[mine], (rows[mine], numbers[mine] - first))
            contributions.add_features(sparse.coo_array(cells, (len(evidence.hidden), len(columns))), columns)
        elif template.paths or not method.generated:
            texts = [template.text.format(*constants) for constants in template.constants]
            contributions.add_phrases(texts, numbers[mine] - first, credit[mine], rows[mine])
        first += len(template.constants)

    network = GroundNetwork.over(evidence.hidden, evidence, evidence.one_hot(), method.followed)
    for at, cliques in zip(method.followed, network.cliques, strict=True):
        totals = cliques.fixed + cliques.members.totals(contributions.beliefs[evidence.hidden])
        credit = totals * (contributions.direction @ cliques.matrix(weights).T)
        contributions.add_neighbors(evidence.relations[at], credit)


def _columns_of(constants: Sequence[str], features: Sequence[Feature]) -> Ints:
    """Return the place of the feature that each constant of `has_feature` is, or is a range of, and else -1."""
    places = {feature.name: place for place, feature in enumerate(features)}

    def place_of(constant: str) -> int:
        while constant and constant not in places:  # a range is the name of its number with some words after it
            constant = constant.rpartition(" ")[0]
        return places.get(constant, -1)

    return np.array([place_of(constant) for constant in constants], int)
