"""What methods and validation know of a target. `_targets` has the kinds that there are."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from relpipe._core.evidence.arrays import Floats, Ints, Values
from relpipe._core.registry import Objective


class Answer(NamedTuple):
    """One prediction, as a person reads it. What does not apply to its target is None."""

    prediction: str
    probability: float | None = None
    runner_up: str | None = None
    runner_up_probability: float | None = None
    low: float | None = None
    high: float | None = None


class TargetType(Protocol):
    """How predictions of one type of target are judged.

    `predictions` is always what a fitted method infers, with one row for each value of `truth`.
    """

    @property
    def objective(self) -> Objective:
        """What methods learn for it."""

    @property
    def output_count(self) -> int:
        """How many values a learner gives for each row: one for each class, or the number."""

    @property
    def prediction_width(self) -> int:
        """How many values a whole model gives for each row: one for each class, or the number and its bounds."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, in the order of their numbers. Folds and contingency tables go by them."""

    @property
    def is_continuous(self) -> bool:
        """Whether its values lie on a scale, so that its classes are only ranges of that scale."""

    @property
    def plain_metric(self) -> str:
        """The metric that people know best, of those that are a share of a perfect score."""

    @property
    def positive(self) -> int | None:
        """The class that a ranking looks for: the one that the user named, or else the rarer of two."""

    @property
    def is_positive_named(self) -> bool:
        """Whether the user named that class."""

    @property
    def shares(self) -> Floats | None:
        """The share of each class among the labels of the fit, unless that is unknown or it has no classes."""

    def metric_of_gains(self, metric: str) -> str:
        """Return the metric in which a gain is stated, if methods are chosen by this one. It has no unit."""

    def classes_of(self, truth: Values) -> Ints:
        """Return the number of each value's class."""

    def predicted_classes(self, predictions: Floats) -> Ints:
        """Return the number of each prediction's class."""

    def drawn_classes(self, predictions: Floats, random: np.random.Generator) -> Ints:
        """Draw a class for each row, as likely as its prediction says."""

    def errors(self, truth: Values, predictions: Floats) -> Floats:
        """Return each row's error as a user would count it."""

    def losses(self, truth: Values, predictions: Floats) -> Floats:
        """Return each row's loss. It is smoother than the error, so methods and features are chosen by it."""

    def score(self, metric: str, truth: Values, predictions: Floats, weights: Floats) -> float:
        """Return one metric of weighted rows, or NaN where they do not define it."""

    def scores(self, truth: Values, predictions: Floats, weights: Floats) -> dict[str, float]:
        """Return the scores that `evaluate` reports for one fold, by name."""

    def best_constant(self, metric: str, truth: Values, weights: Floats) -> tuple[Floats, str]:
        """Return the one prediction that scores best for all of these rows, and how a sentence names it."""

    def calibrated_apart(self, truth: Values, predictions: Floats, weights: Floats, parts: Ints) -> Floats:
        """Redo for each part of some rows, from the other parts, whatever was calibrated on those very rows."""

    def certainty(self, predictions: Floats) -> Floats:
        """Return a number for each row that is higher the surer its prediction is."""

    def plausibility(self, truth: Values, predictions: Floats) -> Floats:
        """Return a number for each row that is lower the more its prediction speaks against its label."""

    def answer(self, prediction: Floats) -> Answer:
        """Put one row's prediction in words and figures."""
