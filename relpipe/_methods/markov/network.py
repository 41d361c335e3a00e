"""A pairwise Markov network over the target's rows, learned by pseudo-likelihood.

A row's own potential is the local learner's probability, tempered. Each direct path has a class-by-class matrix of
log-compatibilities from a link's source to its target, so that direction and opposite classes can both be learned.
Rows that share an entity of size n are all linked, each pair with weight 1 / (n - 1).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from relpipe._core.evidence import Evidence, Floats, Links, Memberships, Relation
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._learners.base import column_support, logarithm, softmax
from relpipe._methods import ic
from relpipe._methods.balance import Anchor
from relpipe._methods.fitted import Fitted
from relpipe._methods.relevance import relevant_relations
from relpipe._validation.folds import random_folds
from relpipe._validation.out_of_fold import out_of_fold

_FOLDS = 4
_ROUNDS = 200
_FLOOR = -30.0  # an overconfident learner's log-probabilities are cut here before they are tempered
_SAME_CLASS_VARIANCE, _CELL_VARIANCE = 4.0, 0.15  # of the priors, for a path whose rows have one neighbor


@dataclass(frozen=True)
class Coupling:
    """The pairwise potential along one relation. Row i scores `relation.totals(beliefs)[i] @ matrix.T`."""

    relation: Relation
    matrix: Floats  # (the row's classes, the neighbor's classes)


@dataclass(frozen=True)
class Field:
    """The network over the hidden rows alone. `own` holds their unary scores, which include known neighbors."""

    own: Floats
    couplings: Sequence[Coupling]
    start: Floats

    def pull(self, beliefs: Floats, couplings: Sequence[Coupling] | None = None) -> Floats:
        """Return each row's expected log-compatibility with its neighbors, as (rows, classes)."""
        chosen = self.couplings if couplings is None else couplings
        return sum((each.relation.totals(beliefs) @ each.matrix.T for each in chosen), np.zeros_like(beliefs))


# Takes a field, a limit on rounds and a function from scores to beliefs; returns the marginals.
Inference = Callable[[Field, int, Callable[[Floats], Floats]], Floats]


@dataclass(frozen=True)
class PairwiseNetwork(Fitted):
    """A fitted pairwise Markov network, with the inference to run on it."""

    local: ic.Independent
    temperature: float
    bias: Floats
    paths: Sequence[tuple[int, int]]  # the relations along which a row is a link's source, and its target
    matrices: Floats
    inference: Inference
    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        hidden, content = evidence.hidden, self.local.infer(evidence)
        own = self.temperature * _scores(content) + self.bias
        couplings = []
        for path, matrix in zip(self.paths, self.matrices, strict=True):
            for at, oriented in zip(path, (matrix, matrix.T), strict=True):
                relation = weighted(evidence.relations[at])
                own += relation.totals(evidence.one_hot())[hidden] @ oriented.T
                couplings.append(Coupling(relation.among(hidden), oriented))
        field = Field(own, couplings, content)
        return self.inference(field, self.rounds, Anchor(softmax(own + field.pull(content))).beliefs)


def fit(evidence: Evidence, options: MethodOptions, inference: Inference) -> PairwiseNetwork:
    """Fit the local learner, and then its temperature, a class bias and each path's compatibility matrix."""
    relations, local = evidence.relations, ic.fit(evidence, options)
    paths = [(places[1], places[2]) for places in evidence.paths.values() if len(places) > 1]
    paths += [(at, at) for at in relevant_relations(evidence) if isinstance(relations[at], Memberships)]
    classes = len(evidence.classes)
    if not paths:
        return PairwiseNetwork(local, 1.0, np.zeros(classes), paths, np.zeros((0, classes, classes)), inference, 1)
    beliefs = evidence.one_hot()
    truth = beliefs[evidence.known]
    if len(evidence.hidden):
        beliefs[evidence.hidden] = local.infer(evidence)
    around = np.array([[weighted(relations[at]).totals(beliefs)[evidence.known] for at in path] for path in paths])
    content = _scores(_out_of_fold(evidence, options, local))
    temperature, bias, matrices = _maximize_pseudo_likelihood(content, around, truth)
    return PairwiseNetwork(local, temperature, bias, paths, matrices, inference, options.iterations or _ROUNDS)


def _scores(beliefs: Floats) -> Floats:
    return np.maximum(logarithm(beliefs), _FLOOR)


def weighted(relation: Relation) -> Relation:
    """Weight each pair that shares an entity of size n by 1 / (n - 1). Listed links are returned unchanged."""
    if isinstance(relation, Links):
        return relation
    others = np.maximum(column_support(relation.matrix) - 1, 1)
    return replace(relation, matrix=relation.matrix.multiply(1 / np.sqrt(others)).tocsr())


def _out_of_fold(evidence: Evidence, options: MethodOptions, local: ic.Independent) -> Floats:
    """Return out-of-fold content predictions for the known rows.

    In-sample ones would seem to leave links nothing to add.
    """
    if len(evidence.known) < _FOLDS * len(evidence.classes):
        return local.predict(evidence, evidence.known)

    def predict(training: Evidence, fold: Fold) -> Floats:
        return ic.fit(training, options).predict(evidence, fold.tested)

    held_out = out_of_fold(evidence, random_folds(evidence, _FOLDS, options.seed), predict)
    return held_out.predictions[np.argsort(held_out.rows)]


def _maximize_pseudo_likelihood(content: Floats, around: Floats, truth: Floats) -> tuple[float, Floats, Floats]:
    """Return the temperature, bias and matrices that maximize the penalized pseudo-likelihood.

    `around` holds the neighbors' totals as (paths, 2, rows, classes), with the row as source and then as target.
    """
    paths, classes = len(around), truth.shape[1]
    totals = around.sum(axis=1)
    # In these units every parameter has a standard normal prior, which also suits the optimizer.
    size = np.sqrt(np.maximum(np.square(totals - totals.mean(axis=1, keepdims=True)).sum(axis=2).mean(axis=1), 1e-3))
    cell, same = (np.sqrt(variance) / size[:, None, None] for variance in (_CELL_VARIANCE, _SAME_CLASS_VARIANCE))
    spread = max(float(content.std(axis=1).mean()), 1.0)

    def unpack(packed: Floats) -> tuple[float, Floats, Floats]:
        scale, bias, diagonal, cells = np.split(packed, np.cumsum([1, classes, paths]))
        matrices = cell * cells.reshape(paths, classes, classes) + same * diagonal[:, None, None] * np.eye(classes)
        return 1 / spread + scale[0] / spread, 3 * bias, matrices

    def loss(packed: Floats) -> tuple[float, Floats]:
        temperature, bias, matrices = unpack(packed)
        links = (around[:, 0] @ matrices.transpose(0, 2, 1) + around[:, 1] @ matrices).sum(axis=0)
        beliefs = softmax(temperature * content + bias + links)
        error = beliefs - truth
        slopes = error.T @ around[:, 0] + around[:, 1].transpose(0, 2, 1) @ error
        gradient = [
            [(error * content).sum() / spread],
            3 * error.sum(axis=0),
            np.trace(same * slopes, axis1=1, axis2=2),
            (cell * slopes).ravel(),
        ]
        return float(packed @ packed / 2 - (truth * logarithm(beliefs)).sum()), np.concatenate(gradient) + packed

    count = 1 + classes + paths * (1 + classes**2)
    bounds = [(-1.0, None), *[(None, None)] * (count - 1)]  # content never counts against itself
    start, options = np.zeros(count), {"maxiter": 200}
    return unpack(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
