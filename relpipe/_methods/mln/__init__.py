"""Markov logic networks (Richardson and Domingos): a labeling is as likely as the exponential of the weights of the
ground clauses that it satisfies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relpipe._core import log
from relpipe._core.clauses import Template
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._graph.neighbors import label_totals
from relpipe._learners.base import logarithm, softmax, with_prior
from relpipe._methods.balance import bias_for, collapsed
from relpipe._methods.fitted import Fitted
from relpipe._methods.mln import chains, sampling, search
from relpipe._methods.mln.flooding import unflooded
from relpipe._methods.mln.network import HARD, GroundNetwork, stated_weights
from relpipe._methods.mln.weights import learn
from relpipe._methods.relevance import relevant_relations

_FLIPS_PER_ROW = 200
_RANDOM_STARTS = 3  # beside the one from content and known neighbors


@dataclass(frozen=True)
class MarkovLogic(Fitted):
    """A fitted Markov logic network: its formulas, their weights and the options for inference."""

    templates: Sequence[Template]
    generated: bool
    followed: tuple[int, ...]  # the relations of the lifted clauses in use
    weights: Floats
    prior: Floats
    options: MethodOptions

    def infer(self, evidence: Evidence) -> Floats:
        network = GroundNetwork.over(evidence.hidden, evidence, evidence.one_hot(), self.followed)
        options, random = self.options, np.random.default_rng(self.options.seed)
        weights = self.weights_of(evidence)
        net, hard = network.weighted(weights), weights == HARD
        leaning = self._leaning(evidence, network, weights)
        starts = [random.choice(len(self.prior), len(net.field), p=self.prior)]
        if options.inference != "map":
            starts += [random.choice(len(self.prior), len(net.field), p=self.prior) for _ in range(_RANDOM_STARTS - 1)]
            starts.append(np.where(leaning.any(axis=1, keepdims=True), leaning, net.field).argmax(axis=1))
        if options.inference == "map" or hard.any():
            for labels in starts:
                search.max_walk_sat(net, *network.components(), labels, options.iterations or _FLIPS_PER_ROW, random)
        if options.inference == "map":
            sampling.add_conditionals(net, starts[0], beliefs := np.zeros_like(net.field))
        else:
            sample = sampling.mc_sat if options.inference == "mc-sat" else sampling.gibbs
            running = chains.Chains(network, net, sample, leaning, random)
            beliefs = running.marginals(starts, options.burn_in, options.samples)
            if self.generated:
                beliefs = unflooded(beliefs, evidence, self.prior, net, sample, options, random)
        if hard.any():
            _check_hard_clauses(evidence, starts[0], hard)
        if self.generated and collapsed(beliefs, self.prior):
            log.warn("mln gave nearly all rows one class, as it can on a dense graph with few labels. Try lbp or ica.")
        return beliefs

    def _leaning(self, evidence: Evidence, network: GroundNetwork, weights: Floats) -> Floats:
        """Return log-probabilities that do not depend on other hidden rows, or zeros where a row has none.

        They come from the known members of a row's entities or, if it has no known neighbor at all, from its content.
        Weights are learned from how a label depends on those around it. That leaves it to chance which class scores
        best when a whole group takes it, so generated rules also consult these. A user's rules are taken as they are.
        """
        if not self.generated:
            return np.zeros(network.shape)
        scores = np.reshape(network.units @ weights, network.shape)
        content = softmax(scores + bias_for(softmax(scores), self.prior))
        totals = label_totals(evidence.relations, evidence.one_hot(), evidence.hidden)
        members = totals[:, list(self.followed)].sum(axis=1)
        leaning = logarithm(with_prior(members, self.prior)) * members.any(axis=1, keepdims=True)
        return np.where(totals.sum(axis=(1, 2))[:, None] > 0, leaning, logarithm(content))

    def weights_of(self, evidence: Evidence) -> Floats:
        """Return the weights in the order of this evidence's clauses.

        A clause about a constant that was absent in training gets its stated weight, or zero.
        """
        assert evidence.logic is not None
        if evidence.logic.templates is self.templates:
            return self.weights
        learned = dict(zip(_clauses_of(self.templates), self.weights, strict=True))
        stated = zip(_clauses_of(evidence.logic.templates), np.nan_to_num(stated_weights(evidence.logic)), strict=True)
        return np.array([learned.get(clause, weight) for clause, weight in stated])

    def describe(self) -> list[str]:
        """Return the lines of a rules file: the most general formulas first, each with its largest weights first."""
        ends = np.cumsum([len(template.constants) for template in self.templates])
        lines = []
        for template, weights in sorted(
            zip(self.templates, np.split(self.weights, ends[:-1]), strict=True), key=lambda pair: len(pair[1])
        ):
            for at in np.argsort(-np.abs(weights), kind="stable"):
                text = template.text.format(*template.constants[at])
                if template.weight == math.inf:
                    lines.append(f"{text}.")
                elif weights[at] or not self.generated:
                    lines.append(f"{weights[at]:9.5f}  {text}")
        return lines


def fit(evidence: Evidence, options: MethodOptions) -> MarkovLogic:
    """Learn the weights that the rules do not state."""
    logic = evidence.logic
    assert logic is not None
    candidates = relevant_relations(evidence) if logic.generated else logic.lifted
    followed = tuple(at for at in candidates if at in logic.lifted)
    weights = stated_weights(logic)
    if np.isnan(weights).any():
        weights = learn(evidence, followed, options.weight_learning == "discriminative", options.seed)
    return MarkovLogic(logic.templates, logic.generated, followed, weights, evidence.prior, options)


def _clauses_of(templates: Sequence[Template]) -> list[tuple[int, tuple[str, ...]]]:
    return [(at, constants) for at, template in enumerate(templates) for constants in template.constants]


def _check_hard_clauses(evidence: Evidence, guesses: np.ndarray, hard: np.ndarray) -> None:
    """Warn if the known labels and the guesses together break a hard clause."""
    assert evidence.logic is not None
    clauses, labels = evidence.logic.listed.take(hard[evidence.logic.listed.weight]), evidence.labels.copy()
    labels[evidence.hidden] = guesses
    if broken := int((~clauses.true_literals(labels).any(axis=1)).sum()):
        log.warn(
            f"Hard rules are broken in {broken:,} of their groundings, by known labels or because no labeling was "
            "found that keeps them. Give such a rule a weight instead of a period."
        )
