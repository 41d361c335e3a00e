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
    return Majority(evidence.target.best_constant(options.metric, values, np.ones(len(values)))[0])


def known_sums(relation: int, evidence: Evidence, center: float, *, weighted: bool = True) -> Floats:
    """Return for each row the weighted sum of its known neighbors' values less `center`, and their weight."""
    rows = population_of(evidence)
    given = rowwise(lambda it: np.column_stack([np.nan_to_num(it - center), ~np.isnan(it)]), rows.values)
    return rows.sums(relation, given, weighted=weighted)


@dataclass(frozen=True)
class NeighborMean(Fitted):
    """Predicts the plain mean of the known direct neighbors, and without any the mean of all known rows."""

    mean: float

    def relations(self, evidence: Evidence) -> list[int]:
        return [at for at, kind in enumerate(evidence.kinds) if kind.direct and kind.is_path]

    def infer(self, evidence: Evidence) -> Floats:
        def mean(labels: Ints, *sums: Floats) -> Floats:
            total, count = sum(sums, np.zeros((len(labels), 2))).T
            return np.asarray(self.mean + np.where(count > NOTHING, total / np.maximum(count, NOTHING), 0))[:, None]

        rows = population_of(evidence)
        sums = (known_sums(at, evidence, self.mean, weighted=False) for at in self.relations(evidence))
        return rows.for_hidden(mean, rows.labels, *sums)


def fit_drn(evidence: Evidence, options: MethodOptions) -> NeighborMean:
    """Record the mean of the known values."""
    return NeighborMean(float(evidence.truth[evidence.known].mean()))


@dataclass(frozen=True)
class WeightedMean(Fitted):
    """Relaxation as in `wvrn`: from the mean, each hidden value moves toward the weighted mean of its neighbors'."""

    mean: float
    weights: dict[int, float]  # for each relation that is followed
    rounds: int

    def infer(self, evidence: Evidence) -> Floats:
        hidden, relations = evidence.hidden, [(evidence.relations[at], weight) for at, weight in self.weights.items()]
        values = np.zeros((len(hidden), 1))
        sums = sum(
            (it * known_sums(at, evidence, self.mean)[hidden] for at, it in self.weights.items()),
            np.zeros((len(hidden), 2)),
        )
        among_hidden = [(relation.among(hidden), weight) for relation, weight in relations]
        mass = sum((weight * relation.totals(values + 1) for relation, weight in among_hidden), sums[:, 1:])
        for step in wvrn.DECAY ** np.arange(self.rounds):
            votes = sum((weight * relation.sums(values) for relation, weight in among_hidden), sums[:, :1])
            values = values + step * np.where(mass > NOTHING, votes / np.maximum(mass, NOTHING) - values, 0)
        return self.mean + values


def fit_wvrn(evidence: Evidence, options: MethodOptions) -> WeightedMean:
    """Weigh the relations as `wvrn` does, by how their rows agree in the range of their values."""
    vote = wvrn.fit(evidence, options)
    return WeightedMean(fit_drn(evidence, options).mean, vote.weights, vote.rounds)
