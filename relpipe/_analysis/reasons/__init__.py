"""Reasons for predictions: the terms of the fitted model that did the most for each row's class, in words."""

from relpipe import _methods
from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.methods import credit_method
from relpipe._analysis.reasons.numbers import NumberContributions
from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._methods.numbers.intervals import WithIntervals
from relpipe._methods.numbers.scales import Rescaled
from relpipe._methods.selecting import Selected

__all__ = ["Wording", "reasons"]


def reasons(
    fitted: _methods.Fitted, evidence: Evidence, beliefs: Floats, wording: Wording, wanted: Ints | None = None
) -> list[str]:
    """Return the reasons for each hidden row, or for those at some `wanted` places, given the inferred `beliefs`.

    If the evidence is a sample, `beliefs` are those of all rows in the engine.
    """
    in_unit, average = evidence, 0.0
    for layer in fitted.steps:
        if isinstance(layer, Selected):
            evidence, in_unit = layer.selection.of(evidence), layer.selection.of(in_unit)
        evidence = layer.scale.applied(evidence) if isinstance(layer, Rescaled) else evidence
        average = layer.average if isinstance(layer, WithIntervals) else average
    if in_unit.values is None:
        contributions = Contributions(evidence, beliefs, wording)
    else:
        contributions = NumberContributions(
            evidence, population_of(evidence).of_hidden(beliefs)[:, 0], wording, in_unit, average
        )
    if wanted is not None:
        contributions.keep_to(wanted)
    credit_method(fitted.core, contributions)
    return contributions.reasons()
