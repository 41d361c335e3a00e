"""Learn the weights of clauses from the known rows, under a Gaussian prior.

Generative learning maximizes the pseudo-likelihood of their labels. Discriminative learning goes on from there to
their joint likelihood given the evidence, by contrastive divergence with Newton steps (Lowd and Domingos, "Efficient
Weight Learning for Markov Logic Networks"). A hidden neighbor is held at the beliefs that its own clauses give.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.sparse import linalg
from scipy.special import logsumexp

from relpipe._core.clauses import ABSENT, Logic
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._learners.base import softmax
from relpipe._methods.mln import sampling
from relpipe._methods.mln.network import HARD, GroundNetwork, literal_matrix, stated_weights

_VARIANCE = 3.0  # of what one formula adds to a row's score
_HARD_IN_LEARNING = 30.0
_STEPS, _CHAINS, _MOST_CHAINS = 10, 12, 100
_CHAIN_VISITS = 300_000  # to clauses and rows: a small network affords more chains, which forget their start
_NOISE_ALLOWED = 1.5


def learn(evidence: Evidence, followed: Sequence[int], discriminative: bool, seed: int) -> Floats:
    """Return all weights: the stated ones as they are, and the others learned."""
    assert evidence.logic is not None
    logic, known, beliefs = evidence.logic, evidence.known, evidence.one_hot()
    stated, labels = stated_weights(logic), evidence.labels[known].astype(np.int64)
    fixed = np.nan_to_num(np.where(stated == HARD, _HARD_IN_LEARNING, stated))
    single = (logic.listed.rows != ABSENT).sum(axis=1) == 1
    if len(evidence.hidden) and (followed or not single.all()):
        alone = replace(evidence, logic=replace(logic, listed=logic.listed.take(single)))
        problem = _Problem(GroundNetwork.over(known, alone, beliefs, ()), labels, logic, fixed)
        own = GroundNetwork.over(evidence.hidden, alone, beliefs, ()).weighted(problem.weights(problem.maximize()))
        beliefs[evidence.hidden] = softmax(own.field)
    network = GroundNetwork.over(known, evidence, beliefs, followed)
    problem = _Problem(network, labels, logic, fixed)
    position = problem.maximize()
    if discriminative and (len(network.clauses.rows) or network.cliques):  # else the two likelihoods are one
        position = problem.contrast(position, np.random.default_rng(seed))
    return np.where(np.isnan(stated), problem.weights(position), stated)


class _Problem:
    """The optimization of the weights on one ground network.

    A position holds the weights in units of their prior's standard deviation, which is zero for a stated weight.
    """

    def __init__(self, network: GroundNetwork, labels: Ints, logic: Logic, fixed: Floats) -> None:
        self._network, self._labels, self._fixed = network, labels, fixed
        self._truth = np.eye(network.shape[1])[labels]
        clauses, true = network.clauses, network.clauses.true_literals(labels)
        deciding = clauses.rows != ABSENT
        for slot in range(true.shape[1]):
            deciding &= ~true[:, [slot]] | (clauses.rows == clauses.rows[:, [slot]])
        self._design = network.units + literal_matrix(clauses, deciding, network.shape, len(fixed))
        # Each path's cliques, with the label totals of every row's neighbors in them.
        self._cliques = [(path, path.fixed + path.members.totals(self._truth)) for path in network.cliques]

        energy = self._design.power(2).sum(axis=0)
        for path, around in self._cliques:
            energy += path.table.power(2).T @ np.tile(np.square(around).sum(axis=0), network.shape[1])
        template = np.repeat(np.arange(len(logic.templates)), [len(formula.constants) for formula in logic.templates])
        per_cell = np.bincount(template, energy)[template] / self._truth.size
        learned = np.isnan(stated_weights(logic))
        self._deviation = np.sqrt(_VARIANCE / np.maximum(per_cell, 0.25)) * learned * (energy > 0)

    def weights(self, position: Floats) -> Floats:
        return np.asarray(self._fixed + self._deviation * position)

    def maximize(self) -> Floats:
        """Return the position that maximizes the pseudo-likelihood under the prior."""

        def loss(position: Floats) -> tuple[float, Floats]:
            scores = self._scores(self.weights(position))
            log_loss = logsumexp(scores, axis=1).sum() - (scores * self._truth).sum()
            return float(log_loss + position @ position / 2), self._slopes(softmax(scores) - self._truth) + position

        start = np.zeros(len(self._fixed))
        if not self._deviation.any():
            return start
        options = {"maxiter": 300, "ftol": 1e-7}
        return np.asarray(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)

    def contrast(self, position: Floats, random: np.random.Generator) -> Floats:
        """Refine a position by contrastive divergence.

        Each step's direction comes from the pseudo-likelihood's curvature, and its length from the samples'. Where
        links amplify a change, that can overshoot, so a step after which the gradient is steeper is taken back.
        """
        observed, curvature = self._counts(self._labels), self._curvature(position)
        visited: list[Floats] = []
        least, longest, step = np.inf, 1.0, np.zeros(len(position))
        for _ in range(_STEPS):
            counts = self._sampled_counts(position + step, random)
            gradient = observed - counts.mean(axis=0) - (position + step)
            direction = linalg.cg(curvature, gradient, rtol=0.05, maxiter=25)[0]
            steepness = gradient @ direction
            if steepness > _NOISE_ALLOWED * (least + 2):
                longest, step = longest / 3, step / 3
                continue
            position, least, longest = position + step, min(least, steepness), longest * 1.5
            visited.append(position)
            bend = 2 * np.var(counts @ direction, ddof=1) + direction @ direction
            step = direction * min(steepness / max(bend, 1e-300), longest)
        return np.asarray(np.mean(visited[2 * len(visited) // 3 :], axis=0))

    def _sampled_counts(self, position: Floats, random: np.random.Generator) -> Floats:
        """Return sampled counts of true groundings, as (chains, weights). Each chain starts at the true labels."""
        net, counts = self._network.weighted(self.weights(position)), []
        visits = len(net.weight) + 10 * len(self._labels)
        sweeps = int(np.clip(_CHAIN_VISITS // visits, 2, 12))
        for _ in range(int(np.clip(_CHAINS * _CHAIN_VISITS // (visits * sweeps), _CHAINS, _MOST_CHAINS))):
            labels = self._labels.copy()
            sampling.gibbs(net, labels, sweeps, 0, random, np.zeros(self._network.shape))
            counts.append(self._counts(labels))
        return np.array(counts)

    def _scores(self, weights: Floats) -> Floats:
        """Return the scores (rows, classes) of each row while the other rows keep their labels."""
        scores = np.reshape(self._design @ weights, self._network.shape)
        for path, around in self._cliques:
            scores += around @ path.matrix(weights)
        return scores

    def _slopes(self, by_score: Floats) -> Floats:
        """Turn a gradient with respect to the scores into one with respect to the position."""
        slopes = self._design.T @ by_score.ravel()
        for path, around in self._cliques:
            slopes += path.table.T @ (around.T @ by_score).ravel()
        return np.asarray(self._deviation * slopes)

    def _curvature(self, position: Floats) -> linalg.LinearOperator:
        """Return the Hessian of the pseudo-likelihood loss as a linear operator."""
        beliefs = softmax(self._scores(self.weights(position)))

        def times(vector: Floats) -> Floats:
            moved = beliefs * self._scores(self._deviation * vector)
            return self._slopes(moved - beliefs * moved.sum(axis=1, keepdims=True)) + vector

        return linalg.LinearOperator((len(position),) * 2, times, dtype=float)

    def _counts(self, labels: Ints) -> Floats:
        """Count the true groundings of each weight, up to a constant and in a position's units."""
        network, chosen = self._network, np.eye(self._network.shape[1])[labels]
        clauses = network.clauses
        counts = network.units.T @ chosen.ravel()
        counts += np.bincount(clauses.weight, clauses.count * clauses.true_literals(labels).any(axis=1), len(counts))
        for clique in network.cliques:
            counts += clique.table.T @ (chosen.T @ (clique.fixed + clique.members.totals(chosen) / 2)).ravel()
        return np.asarray(self._deviation * counts)
