"""What differs between learning classes and learning numbers, for all methods alike.

A target names one of these two as its objective. A new kind of target reuses one of them.
"""

from abc import ABC, abstractmethod

import numpy as np

from relpipe import _methods
from relpipe._core.evidence import NOTHING, Evidence, Floats, Objective
from relpipe._core.option_table import AGGREGATES
from relpipe._core.options import MethodOptions
from relpipe._graph.neighbors import aggregated, label_totals
from relpipe._methods import numbers, survival
from relpipe._methods.fitted import Fitted
from relpipe._methods.numbers.means import known_sums
from relpipe._methods.rules_of_thumb import better_rule

_TREES_OF_A_NUMBER = 10  # that a round of boosting is worth in time, since a number takes many more rounds


class Problem(ABC):
    """A learning problem: classification or regression."""

    link_method: str  # the method that stands for all that use links, where one of them has to be tried
    usual_aggregate: str  # of the neighbors' labels

    @abstractmethod
    def fit_in_full(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        """Fit a method with all the steps that a user gets around it."""

    @abstractmethod
    def fit_to_score(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        """Fit a method without the steps that change no score."""

    @abstractmethod
    def validates_itself(self, method: str, options: MethodOptions) -> bool:
        """Return whether `fit_in_full` predicts held-out rows on the way."""

    @abstractmethod
    def judge_of_feature_counts(self, method: str) -> str:
        """Return the method that tries how many features to keep for another."""

    @abstractmethod
    def known_numbers(self, evidence: Evidence) -> Floats | None:
        """Return the numbers that a learner is to learn of the known rows, or None if it learns their labels."""

    @abstractmethod
    def trees_per_round(self, evidence: Evidence) -> int:
        """Return what boosting costs, as the trees of a round where a usual number of rounds are run."""

    @abstractmethod
    def neighbor_aggregates(self, evidence: Evidence, relation: int) -> dict[str, Floats]:
        """Return each aggregate of the known neighbors' labels along a relation, as columns of the known rows."""


class Classification(Problem):
    """Learning the probability of each class."""

    link_method = "ica"
    usual_aggregate = "count"

    def fit_in_full(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        fitted = _methods.fit(method, evidence, options)
        if method == "auto" and fitted.validated and not options.balance:
            return better_rule(evidence, options, fitted.validated) or fitted
        return fitted

    def fit_to_score(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        return _methods.fit(method, evidence, options)

    def validates_itself(self, method: str, options: MethodOptions) -> bool:
        # A stack that is fitted on selected features has seen, through them, the labels that it holds out.
        return method == "auto" or (method == "stacked" and not options.selects)

    def judge_of_feature_counts(self, method: str) -> str:
        return method

    def known_numbers(self, evidence: Evidence) -> None:
        return None

    def trees_per_round(self, evidence: Evidence) -> int:
        return len(evidence.classes)

    def neighbor_aggregates(self, evidence: Evidence, relation: int) -> dict[str, Floats]:
        totals = label_totals([evidence.relations[relation]], evidence.one_hot(), evidence.known)
        return {aggregate: aggregated(totals, aggregate)[:, 0] for aggregate in AGGREGATES}


class Regression(Problem):
    """Learning a number, on a scale that suits it and with an interval."""

    link_method = "stacked"
    usual_aggregate = "mean"

    def fit_in_full(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        return numbers.fit(method, evidence, options)

    def fit_to_score(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        return numbers.fit_without_intervals(method, evidence, options)

    def validates_itself(self, method: str, options: MethodOptions) -> bool:
        return True  # its intervals come from held-out rows

    def judge_of_feature_counts(self, method: str) -> str:
        return "ic"  # a stack for each count would take too long

    def known_numbers(self, evidence: Evidence) -> Floats:
        return evidence.truth[evidence.known]

    def trees_per_round(self, evidence: Evidence) -> int:
        return _TREES_OF_A_NUMBER

    def neighbor_aggregates(self, evidence: Evidence, relation: int) -> dict[str, Floats]:
        total, weight = known_sums(relation, evidence, 0.0)[evidence.known].T
        mean = total / np.where(weight > NOTHING, weight, np.nan)
        return {"mean": mean[:, None]}


class Durations(Regression):
    """Learning how long rows take, of which some are still open. Their number or their class follows from that."""

    def fit_in_full(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        return survival.fit(method, evidence, options)

    def fit_to_score(self, method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
        return survival.fit_at(method, evidence, None, options)


PROBLEMS: dict[Objective, Problem] = {"classes": Classification(), "numbers": Regression()}
