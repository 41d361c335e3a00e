"""How much collective classification gains, measured on held-out known rows."""

from dataclasses import replace
from typing import NamedTuple

from relpipe import _methods
from relpipe._analysis.diagnosis.results import Gain
from relpipe._analysis.runs import Runs
from relpipe._core import log
from relpipe._core.evidence import Evidence
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._validation.comparison import score_gain
from relpipe._validation.folds import can_validate
from relpipe._validation.out_of_fold import joined
from relpipe._validation.validated import Validated

WORTHWHILE = 0.015  # the least gain, as a share of a perfect score, for which links are said to help


class LinkTrial(NamedTuple):
    """What a method without links and a method with them predict for the same held-out rows."""

    independent: Validated
    collective: Validated
    method: str  # the one with links


def try_links(runs: Runs, options: MethodOptions) -> LinkTrial:
    """Set `ica` against `ic`. Where a stack stands for the methods with links, set it against a stack without them."""
    evidence = runs.evidence
    method = _methods.problem_of(evidence).link_method
    if not can_validate(evidence):
        no_rows = joined(evidence, [], [])
        return LinkTrial(no_rows, no_rows, method)
    options = _for_gains(options)
    if method == "ica":
        independent, collective = runs.together(["ic", "ica"], options)
    else:
        with log.recorded([], silent=True):
            independent = runs.without_links(method, options)
            collective = runs.of(method, options)
    return LinkTrial(independent.held_out, collective.held_out, method)


def through_attributes(runs: Runs, options: MethodOptions) -> LinkTrial | None:
    """Try whether links help through the neighbors' attributes, which `ica` cannot see. Return None unless sure.

    A stack must beat `ic` and then a stack without links, or the trees' gain on content would be put down to links.
    The trial with the smaller gain is returned.
    """
    evidence = runs.evidence
    has_direct_links = any(relation.direct for relation in evidence.relations)
    if options.selects or not evidence.features.names or not has_direct_links or not can_validate(evidence):
        return None
    options = _for_gains(options)
    stack = runs.of("stacked", options).held_out
    against_ic = LinkTrial(runs.of("ic", options).held_out, stack, "stacked")
    gain_over_ic = measure(against_ic, evidence, options.metric)
    if (gain_over_ic.low or 0) < WORTHWHILE:
        return None
    against_stack = LinkTrial(runs.without_links("stacked", options).held_out, stack, "stacked")
    gain_over_stack = measure(against_stack, evidence, options.metric)
    if (gain_over_stack.low or 0) < WORTHWHILE:
        return None
    return against_ic if (gain_over_ic.estimate or 0) <= (gain_over_stack.estimate or 0) else against_stack


def measure(trial: LinkTrial, evidence: Evidence, metric: str) -> Gain:
    """Return the collective method's gain in a metric, with its 95% interval."""
    everyone = population_of(evidence)
    folds = trial.collective.folds
    labels_seen = everyone.known_count - (len(folds[0].hidden) if folds else 0)
    known = round(100 * labels_seen / everyone.count, 1)
    gain = score_gain(evidence.target, metric, trial.independent, trial.collective)
    if gain is None:
        return Gain(None, None, None, known, None, None)
    return Gain(gain.estimate, gain.low, gain.high, known, gain.before, gain.after, trial.method)


def _for_gains(options: MethodOptions) -> MethodOptions:
    """Return the options without class weights, and for means and not medians, since a gain is judged by those."""
    return replace(options, balance=False, metric="rmse" if options.metric == "mae" else options.metric)
