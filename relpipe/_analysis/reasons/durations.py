"""Reasons for a row that is still open: how long it has waited, and what makes such a row slow or quick."""

import numpy as np

from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.learners import credit_content
from relpipe._analysis.reasons.methods import credit_method
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.clock import ANCHOR, EARLIEST, START
from relpipe._core.evidence.population import population_of
from relpipe._core.names import counted
from relpipe._methods.survival import location
from relpipe._methods.survival.hazards import in_phase
from relpipe._methods.survival.model import Remaining, Survival, tree_inputs

_OVERDUE = 100.0  # the credit of a deadline that has passed, beside which nothing else counts
_LEAST_EFFECT = 0.03  # on the logarithm of a duration, that a wait or a deadline needs to be named


class DurationContributions(Contributions):
    """Collects what lengthens a row's duration or shortens it, whichever its prediction rests on."""

    def __init__(self, evidence: Evidence, beliefs: Floats, wording: Wording, model: Survival) -> None:
        assert evidence.clock
        population = population_of(evidence)
        self.dial = evidence.clock.dial
        self.facts = evidence.clock.facts[evidence.hidden]
        features = evidence.features.take(evidence.hidden)
        halves = np.full(len(self.facts), 0.5)
        at_start = np.where(np.arange(self.facts.shape[1]) == EARLIEST, 0, self.facts)
        # These are the logarithms of the rows' medians, today and at their start.
        self.today, self.unwaited = (
            np.log(Remaining(model, features, facts).quantile(halves) + model.shift) for facts in (self.facts, at_start)
        )
        is_long = self.today >= model.typical
        self._openings = np.where(is_long, "longer than usual", "shorter than usual")
        if model.readout and model.readout.gives_classes:
            predicted = population.of_hidden(beliefs).argmax(axis=1)
            is_long = predicted != model.readout.values[0]
            self._openings = np.array([f"{name} is likely" for name in wording.classes])[predicted]
        self._start(evidence, wording, ("a short wait", "a long wait"), is_long.astype(int))
        self.direction = np.where(is_long, 1.0, -1.0)[:, None]

    def add_lengths(self, template: str, days: Floats, effects: Floats) -> None:
        """Add a term that names a length of time, given what it adds to the logarithm of each duration."""
        credit = effects * self.direction[:, 0]
        rows = np.flatnonzero(credit > _LEAST_EFFECT)
        lengths, which = np.unique(days[rows], return_inverse=True)
        self.add_phrases([template.format(_length(length)) for length in lengths], which, credit[rows], rows)

    def reasons(self) -> list[str]:
        pairs = zip(self._openings[self.wanted].tolist(), self._terms_in_words(), strict=True)
        return [f"{opening}: {text}" if text else f"{opening}, as such rows go" for opening, text in pairs]


@credit_method.register
def _of_survival(method: Survival, contributions: DurationContributions) -> None:
    features, facts, dial = contributions.features, contributions.facts, contributions.dial
    for model in method.usual:
        credit_content(model, contributions, contributions.direction)
    if (booster := method.hazards.booster) is not None:
        inputs = tree_inputs(features, location.predict(method.usual, features), facts)
        phases = np.unique(method.hazards.phases)
        # A higher hazard shortens a duration, by about its logarithm over the slope of the cumulative hazard's.
        direction = -contributions.direction * method.hazards.spread / len(phases)
        for phase in phases:
            credit = credit_inputs(booster, in_phase(inputs, phase), direction)
            contributions.add_features(credit[:, : len(features.names)], np.arange(len(features.names)))
    waited = dial.end - facts[:, START]
    contributions.add_lengths("open for {}", waited, contributions.today - contributions.unwaited)
    if method.readout and method.readout.gives_classes and len(method.readout.knots):
        allowed = facts[:, ANCHOR] + method.readout.knots[0]
        left = (np.floor(allowed) if method.step else allowed) * dial.unit - waited
        is_overdue = facts[:, EARLIEST] > allowed
        contributions.add_lengths("still open {} after its deadline", np.maximum(-left, 0), _OVERDUE * is_overdue)
        tightness = method.typical - np.log(np.maximum(allowed, 0) + method.shift)
        contributions.add_lengths("its deadline is in {}", left, tightness * ~is_overdue)


def _length(days: float) -> str:
    """Give a length of time in whole days, hours or minutes."""
    for unit, per_day in (("day", 1), ("hour", 24), ("minute", 1440)):
        if count := int(days * per_day + 1e-6):
            return counted(count, unit)
    return "less than a day"
