"""Attribute a learner's predictions to its inputs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import Contributions
from relpipe._core.evidence import Features, Floats, Ints, Relation
from relpipe._learners import bayes, boosted, table
from relpipe._learners.attributes import Nominal
from relpipe._learners.base import Prior, no_neighbors, with_prior
from relpipe._learners.linear import LinearModel
from relpipe._learners.trees import UNKNOWN, Node, Test, Tree, branches


@dataclass(frozen=True)
class NeighborInputs:
    """The neighbor aggregates that a model read for the hidden rows, and the direction in which its scores count."""

    direction: Floats
    relations: Sequence[Relation]
    neighbors: Floats  # (rows, relations, classes)

    def add(self, contributions: Contributions, credit: Floats) -> None:
        """Record each relation's contribution. `credit` is shaped like `neighbors`, or is its flattened form."""
        for at, relation in enumerate(self.relations):
            contributions.add_neighbors(relation, credit.reshape(self.neighbors.shape)[:, at])

    def add_linear(self, contributions: Contributions, weights: Floats) -> None:
        """Record the contributions of the scores `flattened(neighbors) @ weights`."""
        self.add(contributions, self.neighbors * (self.direction @ weights.T).reshape(self.neighbors.shape))


def credit_content(model: object, contributions: Contributions, direction: Floats) -> None:
    """Record the contributions of a model that reads no neighbors."""
    credit_model(model, contributions, NeighborInputs(direction, (), no_neighbors(*direction.shape)))


@singledispatch
def credit_model(model: object, contributions: Contributions, inputs: NeighborInputs) -> None:
    """Record what each input of a fitted learner contributes to the hidden rows' predictions."""
    raise NotImplementedError(f"no function is registered with credit_model for {type(model)}")


@credit_model.register
def _of_prior(model: Prior, contributions: Contributions, inputs: NeighborInputs) -> None:
    """Record nothing, since the prior reads no input."""


@credit_model.register
def _of_linear(model: LinearModel, contributions: Contributions, inputs: NeighborInputs) -> None:
    features, scaling, scale = contributions.features, model.inputs.scaling, model.inputs.neighbor_scale
    columns = np.concatenate([scaling.numbers, len(features.number_names) + scaling.indicators])
    contributions.add_linear(scaling.apply(features), model.weights[: len(columns)], columns, inputs.direction)
    inputs.add_linear(contributions, model.weights[len(columns) :] * scale[:, None])


@credit_model.register
def _of_bayes(model: bayes.Bayes, contributions: Contributions, inputs: NeighborInputs) -> None:
    features = contributions.features
    for part in model.parts:
        if isinstance(part, bayes.Weighted):
            columns = len(features.number_names) + part.columns
            contributions.add_linear(features.indicators[:, part.columns], part.weights, columns, inputs.direction)
            continue
        credit = (part.scores(features) * inputs.direction).sum(axis=1)
        if isinstance(part, bayes.Categorical):
            _add_nominal(contributions, part.attribute, credit)
        elif isinstance(part, bayes.Gaussian):
            contributions.add_features(credit[:, None], [part.column])
    inputs.add_linear(contributions, model.neighbor_weights)


@credit_model.register
def _of_tree(model: Tree, contributions: Contributions, inputs: NeighborInputs) -> None:
    """Credit each test on a row's path with the change that it makes to the row's probabilities."""
    columns, count = model.recipe.columns(contributions.features, inputs.neighbors), len(inputs.direction)
    width = inputs.neighbors.shape[1] * inputs.neighbors.shape[2]
    by_class = columns.neighbors.shape[1] // max(width, 1) * width  # the columns that are about one class each
    by_neighbors, by_degree = np.zeros((count, width)), np.zeros((count, len(inputs.relations)))
    pending: list[tuple[Node, Ints, Floats]] = [(model.root, np.arange(count), np.ones(count))]
    while pending:
        node, rows, weights = pending.pop()
        if (test := node.test) is None:
            continue
        for outcome, going, parts in branches(columns.outcomes(test, rows), rows, weights, node.shares()):
            child = node.children[outcome]
            pending.append((child, going, parts))
            credit = parts * (inputs.direction[going] @ (model.belief(child) - model.belief(node)))
            credit *= columns.outcomes(test, going) != UNKNOWN
            if test.kind == "neighbors" and test.column < by_class:
                by_neighbors[going, test.column % width] += credit
            elif test.kind == "neighbors":
                by_degree[going, test.column - by_class] += credit
            elif (column := _tested_feature(model, test, outcome, contributions.features)) is not None:
                cells = (credit, (going, np.zeros(len(going), int)))
                contributions.add_features(sparse.coo_array(cells, (count, 1)), [column])
    inputs.add(contributions, by_neighbors)
    for relation, credit in zip(inputs.relations, by_degree.T, strict=True):
        if credit.any():
            _add_degree(contributions, relation, credit)


def _tested_feature(model: Tree, test: Test, outcome: int, features: Features) -> int | None:
    """Return the place in `features.names` of what a tree's test reads. A reason gives the row's own value of it."""
    first_indicator = len(features.number_names)
    if test.kind == "nominal":
        column = _indicator_of(model.recipe.nominals[test.column], outcome)
        return None if column is None else first_indicator + column
    if test.kind == "indicator":
        return first_indicator + test.column
    if test.column < first_indicator:
        return test.column
    counted = model.recipe.counted  # the counts of these come after the numbers, and then any proportions
    return first_indicator + int(counted[(test.column - first_indicator) % len(counted)])


def _indicator_of(nominal: Nominal, code: int) -> int | None:
    """Return the indicator that speaks for a code. That of a flag also does where the flag is false."""
    if code < len(nominal.values):
        return int(nominal.columns[code])
    return int(nominal.columns[-1]) if nominal.values[-1] in ("true", "1") else None


def _add_degree(contributions: Contributions, relation: Relation, credit: Floats) -> None:
    everyone = contributions.around(relation, contributions.known + contributions.guessed, weighted=False)
    degrees, which = np.unique(everyone.sum(axis=1).round(), return_inverse=True)
    who = contributions.wording.neighbors(relation)
    phrases = [f"the number of {who} is {degree:,.0f}" if degree else f"there are no {who}" for degree in degrees]
    contributions.add_phrases(phrases, which, credit, np.arange(len(credit)))


@credit_model.register
def _of_table(model: table.ContingencyTable, contributions: Contributions, inputs: NeighborInputs) -> None:
    """Credit each attribute with the change in the row's probabilities when the table is summed over it."""
    features, by_neighbors = contributions.features, np.zeros_like(inputs.neighbors)
    codes = table.codes_of(model.attributes, features, inputs.neighbors)
    lines, line = np.unique(table.stack_codes(codes, len(features)), axis=0, return_inverse=True)

    def beliefs(without: int) -> Floats:
        merged: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(len(model.prior)))
        for key, counts in model.lines.items():
            merged[key[:without] + key[without + 1 :]] += counts
        return with_prior(np.array([merged[(*it[:without], *it[without + 1 :])] for it in lines.tolist()]), model.prior)

    whole = beliefs(without=0)  # a line starts with a constant
    for at, attribute in enumerate(model.attributes):
        credit = ((whole - beliefs(without=at + 1))[line] * inputs.direction).sum(axis=1)
        if isinstance(attribute, table.NeighborMode):
            by_neighbors[np.arange(len(line)), attribute.relation, codes[at] % by_neighbors.shape[2]] = credit
        elif isinstance(attribute, Nominal):
            _add_nominal(contributions, attribute, credit)
        else:
            offset = len(features.number_names) * isinstance(attribute, table.Indicated)
            contributions.add_features(credit[:, None], [offset + attribute.column])
    inputs.add(contributions, by_neighbors)


@credit_model.register
def _of_boosted(model: boosted.Boosted, contributions: Contributions, inputs: NeighborInputs) -> None:
    features = contributions.features
    direction, content = inputs.direction[:, model.present], len(features.names)
    direction = direction if len(model.present) > 2 else np.diff(direction) / 2
    credit = credit_inputs(model.booster, boosted.inputs_of(features.matrix(), inputs.neighbors), direction)
    contributions.add_features(credit[:, :content], np.arange(content))
    of_aggregates, of_shares = np.hsplit(credit[:, content:].toarray(), 2)
    inputs.add(contributions, of_aggregates + of_shares)


def _add_nominal(contributions: Contributions, nominal: Nominal, credit: Floats) -> None:
    """Record a categorical attribute's contribution, except for categories that the model never saw."""
    features = contributions.features
    indicators = [_indicator_of(nominal, code) for code in range(len(nominal.values) + 1)]
    columns = [len(features.number_names) + column for column in indicators if column is not None]
    codes: Ints = nominal.codes(features)
    rows = np.flatnonzero(codes < len(columns))
    contributions.add_features(
        sparse.coo_array((credit[rows], (rows, codes[rows])), (len(codes), len(columns))), columns
    )
