"""Reasons for numbers: the terms that did the most to move a prediction from the average, in the way that it went."""

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.learners import NeighborInputs, credit_model
from relpipe._analysis.reasons.methods import credit_method
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats, Relation
from relpipe._core.evidence.population import population_of
from relpipe._core.names import in_figures
from relpipe._learners import regressors
from relpipe._methods.numbers import means


class NumberContributions(Contributions):
    """Collects what each term adds to a prediction above the average, or takes from one below it."""

    def __init__(
        self, evidence: Evidence, predicted: Floats, wording: Wording, in_unit: Evidence, average: float | Floats
    ) -> None:
        """`evidence` is as the method reads it. `in_unit` is the whole evidence, in the unit of the predictions."""
        is_high = predicted >= average
        self._start(evidence, wording, ("a low value", "a high value"), is_high.astype(int))
        self._in_unit = in_unit
        self.direction = np.where(is_high, 1.0, -1.0)[:, None]

    def add_neighbors(self, relation: Relation, credit: Floats) -> None:
        # A selection may have dropped other relations, so the position is looked up in the whole evidence.
        position = next(position for position, other in enumerate(self._in_unit.relations) if other is relation)
        sums = means.known_sums(position, self._in_unit, 0.0, weighted=False)
        totals, counts = population_of(self._in_unit).fetch(sums, self.evidence.hidden[self.wanted]).T
        cases, case_of_row = np.unique(np.column_stack([counts.round(), totals]), axis=0, return_inverse=True)
        who = self.wording.neighbors(relation)
        phrases = [
            f"{count:,.0f} known {who} average {in_figures(total / count)}" if count else f"what is predicted for {who}"
            for count, total in cases.tolist()
        ]
        self.add_phrases(phrases, case_of_row, credit[self.wanted].sum(axis=1), self.wanted)

    def reasons(self) -> list[str]:
        sides = ("below average: ", "above average: ")
        pairs = zip(self._terms_in_words(), self.predicted[self.wanted], strict=True)
        return [sides[side] + text if text else "nothing beyond the average" for text, side in pairs]


@credit_model.register
def _of_ridge(model: regressors.Ridge, contributions: Contributions, inputs: NeighborInputs) -> None:
    features = contributions.features
    scaling = model.scaling
    columns = np.concatenate([scaling.numbers, len(features.number_names) + scaling.indicators, scaling.numbers])
    contributions.add_linear(model.inputs(features), model.weights, columns, inputs.direction)


@credit_model.register
def _of_boosted(model: regressors.BoostedNumbers, contributions: Contributions, inputs: NeighborInputs) -> None:
    features = contributions.features
    credit = credit_inputs(model.booster, sparse.csr_matrix(features.matrix()), inputs.direction)
    contributions.add_features(credit, np.arange(len(features.names)))


@credit_method.register
def _of_mean(method: means.NeighborMean, contributions: Contributions) -> None:
    evidence = contributions.evidence
    for relation in method.relations(evidence):
        sums = means.known_sums(relation, evidence, method.mean, weighted=False)
        pull = population_of(evidence).fetch(sums, evidence.hidden)[:, :1]
        contributions.add_neighbors(evidence.relations[relation], pull * contributions.direction)


@credit_method.register
def _of_weighted_mean(method: means.WeightedMean, contributions: Contributions) -> None:
    evidence = contributions.evidence
    values = np.nan_to_num(evidence.truth)[:, None]
    values[evidence.hidden] = method.infer(evidence)
    for relation, weight in method.weights.items():
        pull = weight * evidence.relations[relation].sums(values - method.mean)[evidence.hidden]
        contributions.add_neighbors(evidence.relations[relation], pull * contributions.direction)
