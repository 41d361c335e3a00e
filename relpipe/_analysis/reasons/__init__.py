"""Reasons for predictions: the terms of the fitted model that did the most for each row's prediction, in words."""

from collections.abc import Callable

from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.durations import DurationContributions
from relpipe._analysis.reasons.learners import credit_content
from relpipe._analysis.reasons.methods import credit_method
from relpipe._analysis.reasons.numbers import NumberContributions
from relpipe._analysis.reasons.rates import RateContributions, usual_rate
from relpipe._analysis.reasons.series import SeriesContributions
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats, Ints, Objective
from relpipe._core.evidence.population import population_of
from relpipe._methods.fitted import Fitted
from relpipe._methods.numbers.intervals import WithIntervals
from relpipe._methods.numbers.own_scale import OwnScale
from relpipe._methods.stacked.averaging import Averaged
from relpipe._methods.survival.model import Survival

__all__ = ["Wording", "reasons"]


def reasons(
    fitted: Fitted, evidence: Evidence, beliefs: Floats, wording: Wording, wanted: Ints | None = None
) -> list[str]:
    """Return the reasons for each hidden row, or for those at some `wanted` places, given the inferred `beliefs`.

    If the evidence is a sample, `beliefs` are those of all rows in the engine.
    """
    if isinstance(fitted, Survival):
        contributions: Contributions = DurationContributions(evidence, beliefs, wording, fitted)
    else:
        contributions = _COLLECTORS[evidence.target.objective](fitted, evidence, beliefs, wording)
    if wanted is not None:
        contributions.keep_to(wanted)
    credit_method(fitted.core, contributions)
    for step in (step for step in fitted.steps if isinstance(step, Averaged)):
        credit_content(step.trees.model, contributions, step.share / (1 - step.share) * contributions.direction)
    return contributions.reasons()


def _as_the_core_reads_it(fitted: Fitted, evidence: Evidence) -> Evidence:
    for step in fitted.steps:
        evidence = step.inner_evidence(evidence)
    return evidence


def _for_classes(fitted: Fitted, evidence: Evidence, beliefs: Floats, wording: Wording) -> Contributions:
    inner, positive = _as_the_core_reads_it(fitted, evidence), evidence.target.positive
    if positive is None or (rate := usual_rate(fitted, evidence, positive)) is None:
        return Contributions(inner, beliefs, wording)
    return RateContributions(inner, beliefs, wording, positive, rate)


def _for_numbers(fitted: Fitted, evidence: Evidence, beliefs: Floats, wording: Wording) -> Contributions:
    inner = _as_the_core_reads_it(fitted, evidence)
    predicted = population_of(inner).of_hidden(beliefs)[:, 0]
    if isinstance(fitted.core, OwnScale):
        return SeriesContributions(inner, predicted, wording, fitted.core)
    average = next((step.average for step in fitted.steps if isinstance(step, WithIntervals)), 0.0)
    return NumberContributions(inner, predicted, wording, evidence, average)


_COLLECTORS: dict[Objective, Callable[[Fitted, Evidence, Floats, Wording], Contributions]] = {
    "classes": _for_classes,
    "numbers": _for_numbers,
}
