"""The content learner of a stack: the model of `ic`, whose predictions join the last blend."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._learners import ENSEMBLE, LARGE_TREES, SMALL_TREES, learner_name
from relpipe._methods import ic
from relpipe._methods.rarity import has_rare_class
from relpipe._methods.stacked import budget
from relpipe._methods.stacked.growing import GrowingStack


class LearnerTrial(NamedTuple):
    """The outcome of trying content learners in a stack."""

    stack: GrowingStack  # with the best learner in its last blend, or as it was
    learner: ic.Independent | None  # fitted on all known rows, if it is in the blend
    predictions: dict[str | None, Floats]  # for the held-out rows, by the name of each learner that was tried
    of_history: ic.Independent | None = None  # the learner of history, fitted on all known rows, if that was tried


def reads_all_features(evidence: Evidence, options: MethodOptions) -> bool:
    """Return whether the content learner reads all features, as that of `ic` does. A learner that was named does."""
    return options.learner is not None or budget.learner_reads_all(evidence)


def try_learners(stack: GrowingStack, options: MethodOptions) -> LearnerTrial:
    """Blend each learner's out-of-fold predictions with the base models, and keep the best learner if it helps."""
    evidence = stack.inputs.evidence
    if stack.is_solved or not evidence.features.names or not stack.held_out.count:
        return LearnerTrial(stack, None, {})
    if ic.learns_from_history(evidence, options):  # it is needed whether or not it helps the blend
        fitted, held_out = ic.fit_and_hold_out(evidence, replace(options, learner=ENSEMBLE), stack.inputs.folds)
        with_learner = stack.with_learner(held_out.predictions)
        if _learner_helps(stack, with_learner):
            return LearnerTrial(with_learner, fitted, {ENSEMBLE: held_out.predictions}, fitted)
        return LearnerTrial(stack, None, {ENSEMBLE: held_out.predictions}, fitted)
    if not reads_all_features(evidence, options):
        evidence = budget.without_rarest_indicators(evidence)
    predictions = {}
    blended: dict[str | None, GrowingStack] = {}
    learners = {learner_name(learner): learner for learner in _learners(stack.inputs.evidence, options)}
    for name, learner in learners.items():
        if name == LARGE_TREES and not _is_likely_better(blended[SMALL_TREES], blended[None]):
            continue  # they are slow, and there is no sign of anything that a linear model misses
        predictions[name] = ic.held_out(evidence, replace(options, learner=learner), stack.inputs.folds).predictions
        blended[name] = stack.with_learner(predictions[name])
    best = _best(blended)
    if not _learner_helps(stack, blended[best]):
        return LearnerTrial(stack, None, predictions)
    return LearnerTrial(blended[best], ic.fit(evidence, replace(options, learner=learners[best])), predictions)


def _learners(evidence: Evidence, options: MethodOptions) -> list[object]:
    """Return the learners of `ic`. For a number, the trees are averaged with the whole stack instead."""
    learners = ic.learners_to_try(evidence, options)
    return learners[:1] if evidence.target.is_continuous else learners


def _best(blended: Mapping[str | None, GrowingStack]) -> str | None:
    """Return the learner of the lowest loss. With a rare class that is partly luck, so small trees win a near tie."""
    best = min(blended, key=lambda name: blended[name].held_out.loss(blended[name].scores))
    if SMALL_TREES in blended and not _is_likely_better(blended[best], blended[SMALL_TREES]):
        return SMALL_TREES
    return best


def _is_likely_better(stack: GrowingStack, other: GrowingStack) -> bool:
    return stack.held_out.gain_is_likely(other.scores, stack.scores)


def _learner_helps(without: GrowingStack, with_learner: GrowingStack) -> bool:
    """Return whether the blend weighs the learner. On many rows its last fit is slow, so it must also gain enough."""
    position = len(without.blend_inputs)
    if not with_learner.stages[-1].blend.uses(position):
        return False
    if has_rare_class(without.inputs.evidence):  # its ranks can gain much while the loss gains little
        return True
    return without.held_out.count < budget.ENOUGH_ROWS or with_learner.improves_on(without)
