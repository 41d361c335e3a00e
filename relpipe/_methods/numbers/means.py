"""The baseline and the neighbor votes for numbers, where a vote is a mean."""

from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import NOTHING, Evidence, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._methods import wvrn
from relpipe._methods.fitted import Fitted
from relpipe._methods.majority import Majority


def fit_constant(evidence: Evidence, options: MethodOptions) -> Majority:
    """Record the mean of the known values, or for the absolute error their median."""
    values = evidence.truth[evidence.known]
    constant, _ = evidence.target.best_constant(options.metric, values, np.ones(len(values)))
    return Majority(constant)


def known_sums(relation: int, evidence: Evidence, center: float, *, weighted: bool = True) -> Floats:
    """Return two columns for each row: the sum of its known neighbors' values less `center`, and their weight."""

    def deviation_and_count(values: Floats) -> Floats:
        return np.column_stack([np.nan_to_num(values - center), ~np.isnan(values)])

    population = population_of(evidence)
    return population.sums(relation, rowwise(deviation_and_count, population.values), weighted=weighted)


@dataclass(frozen=True)
class NeighborMean(Fitted):
    """Predicts the plain mean of the known direct neighbors, and without any the mean of all known rows."""

    mean: float

    def relations(self, evidence: Evidence) -> list[int]:
        """Return the positions of the direct paths."""
        return [relation for relation, kind in enumerate(evidence.kinds) if kind.direct and kind.is_path]

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        sums = [known_sums(relation, evidence, self.mean, weighted=False) for relation in self.relations(evidence)]
        return population.for_hidden(self._from_sums, population.labels, *sums)

    def _from_sums(self, labels: Ints, *sums: Floats) -> Floats:
        """Return the means, given the `known_sums` along each relation. The labels only say how many rows there are."""
        total, count = sum(sums, np.zeros((len(labels), 2))).T
        deviation = np.where(count > NOTHING, total / np.maximum(count, NOTHING), 0)
        return np.asarray(self.mean + deviation)[:, None]


def fit_drn(evidence: Evidence, options: MethodOptions) -> NeighborMean:
    """Record the mean of the known values."""
    return NeighborMean(_known_mean(evidence))


@dataclass(frozen=True)
class WeightedMean(Fitted):
    """Relaxation as in `wvrn`: from the mean, each hidden value moves toward the weighted mean of its neighbors'."""

    mean: float
    weights: dict[int, float]  # for each relation that is followed
    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        hidden = evidence.hidden
        of_known = np.zeros((len(hidden), 2))
        among_hidden = []
        for relation, weight in self.weights.items():
            of_known += weight * known_sums(relation, evidence, self.mean)[hidden]
            among_hidden.append((evidence.relations[relation].among(hidden), weight))
        known_total = of_known[:, :1]
        known_weight = of_known[:, 1:]
        ones = np.ones((len(hidden), 1))
        all_weight = sum((weight * links.totals(ones) for links, weight in among_hidden), known_weight)

        deviations = np.zeros((len(hidden), 1))  # from the mean
        for step in wvrn.DECAY ** np.arange(self.rounds):
            total = sum((weight * links.sums(deviations) for links, weight in among_hidden), known_total)
            of_neighbors = total / np.maximum(all_weight, NOTHING)
            deviations = deviations + step * np.where(all_weight > NOTHING, of_neighbors - deviations, 0)
        return self.mean + deviations


def fit_wvrn(evidence: Evidence, options: MethodOptions) -> WeightedMean:
    """Weigh the relations as `wvrn` does, by how their rows agree in the range of their values."""
    vote = wvrn.fit(evidence, options)
    return WeightedMean(_known_mean(evidence), vote.weights, vote.rounds)


def _known_mean(evidence: Evidence) -> float:
    return float(evidence.truth[evidence.known].mean())
