"""Reasons for a class of interest: the terms that moved a row's chance of it from the usual rate."""

from collections import Counter

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons.contributions import Contributions, toward
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._methods.fitted import Fitted
from relpipe._methods.reweighting import Reweighted

_FEWEST_LABELS = 30  # from which a rate is worth stating


class RateContributions(Contributions):
    """Collects what raises a row's chance of one class above the usual rate, or lowers it below.

    A rare class is seldom the prediction, even for the rows that are most at risk of it.
    """

    def __init__(self, evidence: Evidence, beliefs: Floats, wording: Wording, positive: int, rate: float) -> None:
        self._positive, self._rate = positive, rate
        super().__init__(evidence, beliefs, wording)

    def _aim(self, beliefs: Floats) -> None:
        is_above = beliefs[:, self._positive] > self._rate
        is_positive = np.arange(beliefs.shape[1]) == self._positive
        self.direction = np.where(is_above, 1, -1)[:, None] * toward(is_positive.astype(float), beliefs)
        self.predicted = np.where(is_above, self._positive, np.where(is_positive, -1, beliefs).argmax(axis=1))
        if len(is_positive) > 2:  # a term that lowers the one class need not favor the likeliest of the others
            name = self._names[self._positive]
            self._names = [name if is_it else f"a class other than {name}" for is_it in is_positive]

    def add_linear(self, inputs: Floats | sparse.sparray, weights: Floats, columns: Ints, direction: Floats) -> None:
        """Also credit the lack of a flag. Its input is 0, which is less than the usual row's by the flag's share."""
        super().add_linear(inputs, weights, columns, direction)
        features = self.evidence.features
        values = Counter(feature.attribute for feature in features.indicator_names if feature.aggregate == "equals")
        names = features.names
        flags = [
            place
            for place, column in enumerate(columns)
            if names[column].aggregate == "equals" and values[names[column].attribute] == 1
        ]
        if not flags or not len(direction):
            return
        flagged = sparse.csc_array(inputs[:, flags]).toarray()
        shares = features.indicators[:, columns[flags] - len(features.number_names)].mean(axis=0)
        lacking = -(shares * flagged.max(axis=0)) * (flagged == 0)
        self.add_features(lacking * (direction @ weights[flags].T), columns[flags])

    def reasons(self) -> list[str]:
        rate = f"the usual rate of {self._names[self._positive]}"
        sides = np.where(self.predicted[self.wanted] == self._positive, "above", "below")
        pairs = zip(self._terms_in_words(), sides, strict=True)
        return [f"{side} {rate}: {text}" if text else f"nothing beyond {rate}" for text, side in pairs]


def usual_rate(fitted: Fitted, evidence: Evidence, positive: int) -> float | None:
    """Return the probability of a class for a row of which nothing is known, after any class weights.

    A model of an earlier release lacks the shares of its fit. Today's labels stand in for them if there are enough,
    and otherwise the rate is unknown.
    """
    shares = evidence.target.shares
    if shares is None:
        if len(evidence.known) < _FEWEST_LABELS or not 0 < evidence.prior[positive] < 1:
            return None
        shares = evidence.prior
    for step in fitted.steps:
        if isinstance(step, Reweighted):
            shares = shares * step.weights
    return float(shares[positive] / shares.sum())
