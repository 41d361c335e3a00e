"""The held-out rows, on which a stack fits its blends and judges every step that it could take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Evidence, Floats, Ints, Values
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import Population
from relpipe._methods.stacked import budget
from relpipe._methods.stacked.objectives import StackObjective, objective_of
from relpipe._validation.comparison import LIKELY, beats_luck
from relpipe._validation.validated import Validated

# Both are shares of the loss of knowing nothing, which is the classes' entropy or a number's variance.
_WORTHWHILE_GAIN = 0.002  # less than which does not pay for the time that a step adds to every prediction
_SOLVED_LOSS = 0.01  # less than which leaves too little for further steps to gain


@dataclass(frozen=True)
class HeldOutRows:
    """The tested rows of a stack's folds. Every array has an entry for each of them, fold after fold."""

    rows: Ints  # their positions in the evidence
    fold_numbers: Ints
    truth: Values
    weights: Floats
    clusters: Ints
    objective: StackObjective
    loss_of_prior: float

    @classmethod
    def of(cls, evidence: Evidence, folds: Sequence[Fold]) -> HeldOutRows:
        tested = Validated.of(evidence, folds, predictions=np.zeros(0))
        weights = tested.weights
        if evidence.holdout.split == "kfold":
            # These weights only mirror a shift in some column, and cost a model more in noise than they gain it.
            weights = np.ones(len(weights))
        objective = objective_of(evidence)
        loss_of_prior = objective.loss_of_prior(evidence)
        return cls(tested.rows, tested.fold_numbers, tested.truth, weights, tested.clusters, objective, loss_of_prior)

    @property
    def count(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> HeldOutRows:
        """Return some of these rows."""
        return HeldOutRows(
            self.rows[positions],
            self.fold_numbers[positions],
            self.truth[positions],
            self.weights[positions],
            self.clusters[positions],
            self.objective,
            self.loss_of_prior,
        )

    def out_of_fold(self, population: Population, values: Floats) -> Floats:
        """Pick from (all rows, folds, columns) values those of each held-out row in the fold that tests it."""
        return population.fetch(values, self.rows)[np.arange(self.count), self.fold_numbers]

    def loss(self, scores: Floats) -> float:
        """Return the mean loss of some scores."""
        return float(np.average(self.objective.losses(scores, self.truth), weights=self.weights))

    def are_solved_by(self, scores: Floats) -> bool:
        """Return whether the loss is so low that further steps would not be worth their time."""
        return self.count >= budget.FEW_ROWS and self.loss(scores) < _SOLVED_LOSS * self.loss_of_prior

    def gain_is_worthwhile(self, before: Floats, after: Floats) -> bool:
        """Return whether new scores lower the loss by enough to be kept."""
        return self.count > 0 and self.loss(before) - self.loss(after) > _WORTHWHILE_GAIN * self.loss_of_prior

    def gain_is_likely(self, before: Floats, after: Floats) -> bool:
        """Return whether new scores lower the loss by more than luck."""
        gains = self.objective.losses(before, self.truth) - self.objective.losses(after, self.truth)
        by_cluster = np.asarray(np.bincount(self.clusters, self.weights * gains), float)
        return beats_luck(by_cluster, LIKELY)
