"""Relabel hidden rows one at a time, each from its neighbors' current labels."""

from collections.abc import Sequence

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints, Relation
from relpipe._core.option_table import AGGREGATES
from relpipe._graph import kernels
from relpipe._graph.neighbors import label_totals
from relpipe._graph.packing import packed
from relpipe._learners.base import Conditional, Linear, logarithm

_NO_DRAWS = np.zeros(0)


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
        self._graph = packed([relation.among(evidence.hidden) for relation in relations], len(evidence.hidden), trust)
        self._how = AGGREGATES.index(aggregate)
        self._conditional = conditional
        self._inputs = np.empty_like(self.fixed)
        # For a model that is not linear: the aggregates under which each row's scores were last computed.
        self._assumed = np.full_like(self.fixed, np.nan)
        self._scores = np.zeros((len(self.fixed), len(evidence.classes)))
        if not relations:  # then no aggregate ever changes
            self._scores[:] = logarithm(conditional(np.arange(len(self.fixed)), self.fixed))
        self._no_tilt = np.zeros_like(self._scores)

    def sweep(
        self, labels: Ints, order: Ints, *, draws: Floats = _NO_DRAWS, tilt: Floats | None = None, relabel: bool = True
    ) -> tuple[Ints, Floats]:
        """Visit the rows in `order`, and return the new labels and the probabilities that each row had at its turn.

        With `tilt` added to its log-probabilities, a row takes its likeliest class, or the one that its draw picks.
        """
        order, beliefs = order.astype(np.int64), np.zeros_like(self._scores)

        def visit(base: Floats, weights: Floats) -> Ints:
            updated = labels.astype(np.int64)
            choice = kernels.Choice(relabel, draws, self._no_tilt if tilt is None else tilt)
            base, weights = np.ascontiguousarray(base), np.ascontiguousarray(weights)
            kernels.sweep(
                self._graph, updated, order, choice, self.fixed, self._how, base, weights, self._inputs, beliefs
            )
            return updated

        if isinstance(self._conditional, Linear):
            return visit(self._conditional.base, self._conditional.weights), beliefs
        # Any other model is asked in batches. Each replay of the visits settles at least the first row whose
        # aggregates were not the assumed ones, so this ends, and with exactly the row-by-row result.
        while True:
            updated = visit(self._scores, np.zeros((0, 0)))
            stale = order[(self._inputs[order] != self._assumed[order]).any(axis=(1, 2))]
            if not len(stale):
                return updated, beliefs
            self._assumed[stale] = self._inputs[stale]
            self._scores[stale] = logarithm(self._conditional(stale, self._inputs[stale]))
