"""A fitted model of durations, which predicts each open row given how long it has waited."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Evidence, Features, Floats
from relpipe._core.evidence.clock import ANCHOR, EARLIEST, START, Readout
from relpipe._core.evidence.population import population_of
from relpipe._learners.base import Classifier
from relpipe._methods.fitted import Fitted
from relpipe._methods.survival import location
from relpipe._methods.survival.hazards import Hazards
from relpipe._validation.validated import Validated

_POINTS = 100  # quantiles, whose mean stands for that of a distribution
_LEAST_ROOM = 0.3  # on the logarithm of its wait, in which a row that may never end is taken to end if it does
_MOST_RESIDUAL = 30.0


@dataclass(frozen=True)
class Survival(Fitted):
    """A duration is log(duration + shift) = usual + residual. A whole one is that rounded down to a `step`."""

    usual: Sequence[Classifier]
    hazards: Hazards
    typical: float  # the median of that logarithm over all rows
    shift: float
    step: float
    readout: Readout | None
    width: int  # of a prediction
    gives_medians: bool = False
    low_share: float = 0.05  # of a row's distribution, that lies below its low bound
    high_share: float = 0.95
    is_chosen: bool = False  # whether `auto` was asked for
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it
    reads_labels = False

    @property
    def choice(self) -> str | None:
        return "survival" if self.is_chosen else None

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        return population.for_hidden(self.predict, population.features, population.clock_facts)

    def predict(self, features: Features, facts: Floats) -> Floats:
        """Return the probabilities of the classes, or a number with its bounds."""
        if not len(facts):
            return np.zeros((0, self.width))
        remaining = Remaining(self, features, facts)
        if self.readout and self.readout.gives_classes:
            beyond = [remaining.share_beyond(facts[:, ANCHOR] + knot) for knot in self.readout.knots]
            between = -np.diff(np.column_stack([np.ones(len(facts)), *beyond, np.zeros(len(facts))]), axis=1)
            return np.asarray(between @ np.eye(self.width)[self.readout.values.astype(int)])

        def outcome_at(share: float) -> Floats:
            return self.outcome_of(remaining.quantile(np.full(len(facts), share)), facts)

        shares = [0.5] if self.gives_medians else (np.arange(_POINTS) + 0.5) / _POINTS
        middle = np.mean([outcome_at(share) for share in shares], axis=0)
        candidates = [middle, outcome_at(self.low_share), outcome_at(self.high_share)]
        return np.column_stack([middle, np.min(candidates, axis=0), np.max(candidates, axis=0)])

    def outcome_of(self, durations: Floats, facts: Floats) -> Floats:
        return self.readout.of(durations - facts[:, ANCHOR]) if self.readout else durations


def tree_inputs(features: Features, usual: Floats, facts: Floats) -> sparse.csr_array:
    """Return what the trees of the hazards read. With the start, they can follow a change over time."""
    return sparse.csr_array(sparse.hstack([features.matrix(), np.column_stack([usual, facts[:, START]])]))


class Remaining:
    """The distribution of the durations of some rows, given that they are still open."""

    def __init__(self, model: Survival, features: Features, facts: Floats) -> None:
        self._model = model
        self._earliest = facts[:, EARLIEST]
        self._usual = location.predict(model.usual, features)
        self._curves = model.hazards.cumulative(tree_inputs(features, self._usual, facts))
        waited = self._residuals(self._earliest)
        self._so_far = self._curves.at(waited)
        self._last = np.full(len(facts), np.inf)  # the residual by which a row ends if it ever does
        self.share_that_ends = np.ones(len(facts))
        if model.hazards.is_endless:
            self._last = np.maximum(model.hazards.edges[-1], waited + _LEAST_ROOM)
            self.share_that_ends = -np.expm1(self._so_far - self._curves.at(self._last))

    def share_beyond(self, durations: Floats) -> Floats:
        """Return the probability of lasting longer than some durations, or for ever."""
        step = self._model.step
        first_beyond = (np.floor(durations / step) + 1) * step if step else durations
        residuals = np.minimum(self._residuals(first_beyond), self._last)
        return np.asarray(np.exp(np.minimum(self._so_far - self._curves.at(residuals), 0)))

    def quantile(self, shares: Floats) -> Floats:
        """Return the duration that so large a share of each row's does not pass, given that it ends."""
        residuals = self._curves.inverse(self._so_far - np.log1p(-shares * self.share_that_ends))
        durations = np.exp(self._usual + np.minimum(residuals, _MOST_RESIDUAL)) - self._model.shift
        if step := self._model.step:
            return np.asarray(np.maximum(np.floor(durations / step), np.ceil(self._earliest / step)) * step)
        return np.asarray(np.maximum(durations, self._earliest))

    def _residuals(self, durations: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(durations, 0) + self._model.shift) - self._usual)
