"""Reasons for a forecast that follows each row's own series: what moves it from the row's level."""

import numpy as np

from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.learners import credit_content
from relpipe._analysis.reasons.methods import credit_method
from relpipe._analysis.reasons.numbers import NumberContributions
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.names import in_figures
from relpipe._methods.numbers.own_scale import OwnScale
from relpipe._methods.rules_of_thumb import RepeatedClass, RepeatedNumber

_LEAST_EFFECT = 0.005  # of a row's size, that is worth naming


class SeriesContributions(NumberContributions):
    """Collects what each term adds to a row's level, or takes from it, in the unit of the target."""

    def __init__(self, evidence: Evidence, predicted: Floats, wording: Wording, method: OwnScale) -> None:
        features = evidence.features.take(evidence.hidden)
        self._levels = np.nan_to_num(features.numbers[:, method.scale.level], nan=method.scale.constant)
        self._least = _LEAST_EFFECT * method.scale.units(features)
        super().__init__(evidence, predicted, wording, evidence, self._levels)

    def add_amounts(self, subject: str, amounts: Floats) -> None:
        """Add a term that says how much it adds or takes off."""
        credit = amounts * self.direction[:, 0]
        rows = np.flatnonzero(credit > self._least)
        phrases = [
            f"{subject} {'adds' if amount > 0 else 'takes off'} {in_figures(abs(amount))}" for amount in amounts[rows]
        ]
        self.add_phrases(phrases, np.arange(len(rows)), credit[rows], rows)

    def pool_features(self, names: set[str], subject: str) -> None:
        """Name what some features have contributed by one phrase."""
        is_pooled = np.array([feature.attribute in names for feature in self.features.names])
        self.add_amounts(subject, self._of_features @ is_pooled.astype(float) * self.direction[:, 0])
        others = self._of_features.multiply(~is_pooled).tocsr()
        self._of_features = others.multiply(others.multiply(1 / self._least[:, None]) > 1).tocsr()

    def reasons(self) -> list[str]:
        texts = self._terms_in_words()
        sides = np.where(self.predicted[self.wanted], "above", "below")
        return [
            f"{side} its level of {in_figures(level)}: {text}" if text else f"near its level of {in_figures(level)}"
            for text, side, level in zip(texts, sides, self._levels[self.wanted].tolist(), strict=True)
        ]


@credit_method.register
def _of_own_scale(method: OwnScale, contributions: SeriesContributions) -> None:
    features = contributions.features
    question = contributions.wording.plan.question
    for column in method.scale.effects:
        effect = question.feature_in_words(features.number_names[column].name)
        subject = effect.removeprefix("the change expected from ")
        contributions.add_amounts(subject, np.nan_to_num(features.numbers[:, column]))
    if not (method.share and (series := question.series_features)):
        return
    contributions.features = method.scale.relative(features, method.dropped)
    credit_content(
        method.model, contributions, method.share * method.scale.units(features)[:, None] * contributions.direction
    )
    contributions.features = features  # reasons give the values as they are
    contributions.pool_features(
        {*series.of_smoothing, *series.outcomes, str(series.step)}, "the course of similar series"
    )


@credit_method.register
def _of_rule(method: RepeatedNumber | RepeatedClass, contributions: Contributions) -> None:
    contributions.add_phrase(f"it repeats {method.name}", np.ones(len(contributions.predicted)))
