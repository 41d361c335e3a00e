"""Train a stack: grow its stages, add a content learner, and correct the result with boosters.

Rows with a history have a learner of their own, which stands alone unless the stack clearly beats it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._learners import ENSEMBLE
from relpipe._learners.base import column_support
from relpipe._learners.ensemble.quantiles import MOST_INDICATORS
from relpipe._methods import ic
from relpipe._methods.fitted import Fitted
from relpipe._methods.rarity import has_rare_class
from relpipe._methods.stacked import averaging, budget, content_learner
from relpipe._methods.stacked.base_models.attributes import is_of_own_attributes
from relpipe._methods.stacked.blending import Blend
from relpipe._methods.stacked.candidates import StackRelations
from relpipe._methods.stacked.content import ContentScaling
from relpipe._methods.stacked.corrections import Corrections, try_corrections
from relpipe._methods.stacked.growing import GrowingStack, grow
from relpipe._methods.stacked.held_out import HeldOutRows
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.model import Stacked, Stage
from relpipe._methods.stacked.objectives import sum_over_classes
from relpipe._validation.comparison import CLEAR, SURE, beats_luck, has_lower_loss
from relpipe._validation.validated import Validated

_FOR_BOTH_ENDS = math.sqrt(2)  # times the standard error, where each link is counted from both of its ends


class TrainedStack(NamedTuple):
    """A fitted stack, and what its training has shown."""

    model: Fitted  # its `validated` is None if no label could be spared
    learner_predictions: dict[str | None, Floats]  # for its held-out rows, by the name of each content learner tried
    is_solved: bool = False  # whether its held-out loss is next to nothing
    content_follows_links: bool = False  # whether linked rows have surely similar content, if it is not solved


def train(evidence: Evidence, options: MethodOptions) -> TrainedStack:
    """Train a stack on the known rows."""
    learns_from_history = ic.learns_from_history(evidence, options)
    folds = budget.folds(evidence, options.seed)
    relations = StackRelations.of(evidence, learns_from_history=learns_from_history)
    prior = evidence.outputs(evidence.known).mean(axis=0).astype(np.float32)
    # The learner of history reads a row's own history, which leaves the base models only that of its neighbors.
    scaling = ContentScaling.of(evidence.features, with_history=not learns_from_history or bool(relations.direct_paths))
    vectors = ContentScaling.of_vectors(evidence.features)
    inputs = FoldInputs(evidence, scaling, vectors, prior, relations.used, folds)
    if learns_from_history and _history_is_all_there_is(inputs):
        return _train_on_history_alone(inputs, options)

    with log.working("Stacking"):
        stack = grow(inputs, HeldOutRows.of(evidence, folds), relations)
        stack, learner, learner_predictions, learner_of_history = content_learner.try_learners(stack, options)
        corrections = try_corrections(stack, options.seed) if _may_boost(evidence, options, relations) else None
    validated = _validated(stack, corrections)
    model = _as_model(stack, learner, corrections, validated)
    if stack.held_out.are_solved_by(corrections.scores if corrections else stack.scores):
        return TrainedStack(model, learner_predictions, is_solved=True)

    if learns_from_history and validated is not None:
        # The learner of history bears change better than a blend does, so the stack must beat it clearly.
        of_history = validated.predicting(learner_predictions[ENSEMBLE])
        if not has_lower_loss(evidence.target.losses, validated, of_history, CLEAR):
            assert learner_of_history
            return TrainedStack(_learner_alone(inputs, learner_of_history, of_history), learner_predictions)
    trained = TrainedStack(model, learner_predictions, content_follows_links=_content_follows_links(stack, relations))
    if evidence.target.is_continuous and ic.tries_boosted_trees(evidence, options):
        return _with_trees(trained, evidence, replace(options, learner="boosted"))
    return trained


def _with_trees(trained: TrainedStack, evidence: Evidence, options: MethodOptions) -> TrainedStack:
    """Average a stack of numbers with boosted trees, unless those add nothing."""
    if (validated := trained.model.validated) is None:
        return trained
    with log.working("Growing trees"):
        trees, of_trees = ic.fit_and_hold_out(evidence, options, validated.folds)
    trained = trained._replace(learner_predictions={**trained.learner_predictions, "boosted": of_trees.predictions})
    if share := averaging.share_of_trees(evidence, validated, of_trees.predictions):
        model = averaging.averaged(trained.model, trees, share, of_trees.predictions)
        return trained._replace(model=model)
    return trained


def _history_is_all_there_is(inputs: FoldInputs) -> bool:
    """Return whether there are no links, long vectors or many indicators, which only base models would read."""
    repeated_indicators = np.count_nonzero(column_support(inputs.evidence.features.indicators) > 1)
    return not inputs.relations and not inputs.vectors and bool(repeated_indicators <= MOST_INDICATORS)


def _train_on_history_alone(inputs: FoldInputs, options: MethodOptions) -> TrainedStack:
    folds = [fold for fold in inputs.folds if len(fold.tested)]
    with log.working("Learning from history"):
        learner, validated = ic.fit_and_hold_out(inputs.evidence, replace(options, learner=ENSEMBLE), folds)
    return TrainedStack(_learner_alone(inputs, learner, validated if folds else None), {})


def _learner_alone(inputs: FoldInputs, learner: ic.Independent, validated: Validated | None) -> Stacked:
    """Return a stack of no base models, which passes on what a learner predicts."""
    bias = inputs.objective.scores_of_prior(inputs.prior).astype(np.float64)
    stage = Stage((), Blend(np.ones(1), {}, bias))
    return Stacked(inputs.scaling, inputs.prior, (), (stage,), learner, boosters=None, validated=validated)


def _may_boost(evidence: Evidence, options: MethodOptions, relations: StackRelations) -> bool:
    """Return whether to try boosters. The learner of history has trees already, so only direct links add to it."""
    if ic.learns_from_history(evidence, options) and not relations.direct_paths:
        return False
    return options.boosts and budget.can_boost(evidence, with_links=bool(relations.used))


def _as_model(
    stack: GrowingStack, learner: ic.Independent | None, corrections: Corrections | None, validated: Validated | None
) -> Stacked:
    """Return the fitted stack, without what its base models learned for the folds."""
    inputs = stack.inputs
    stages = tuple(
        Stage(tuple(model.without_folds() for model in stage.base_models), stage.blend) for stage in stack.stages
    )
    boosters = corrections.boosters if corrections else None
    return Stacked(inputs.scaling, inputs.prior, inputs.relations, stages, learner, boosters, inputs.vectors, validated)


def _validated(stack: GrowingStack, corrections: Corrections | None) -> Validated | None:
    """Return the stack's predictions for its held-out rows, or None if it has none."""
    if not stack.held_out.count:
        return None
    evidence = stack.inputs.evidence
    folds = stack.inputs.folds
    has_planned_folds = bool(evidence.holdout.folds)
    scores = (corrections.scores if corrections else stack.scores).astype(np.float64)
    if has_planned_folds or stack.held_out.count < budget.FEW_ROWS or has_rare_class(evidence):
        # A blend overfits rows that are few, as those of a rare class are, or that come in groups or periods.
        scores = scores - stack.scores + stack.scores_of_unseen_rows()
    if corrections and not has_planned_folds:
        # All boosters trained on the rows that none of them watched, so those rows cannot judge them.
        folds = _weighing_only(stack, corrections.watched)
    return Validated.of(evidence, folds, stack.inputs.objective.predictions(scores))


def _weighing_only(stack: GrowingStack, positions: Ints) -> list[Fold]:
    """Return the stack's folds with a weight of 1 for some of its held-out rows, and of 0 for the others."""
    weights = np.zeros(stack.held_out.count)
    weights[positions] = 1
    fold_numbers = stack.held_out.fold_numbers
    return [replace(fold, weights=weights[fold_numbers == number]) for number, fold in enumerate(stack.inputs.folds)]


def _content_follows_links(stack: GrowingStack, relations: StackRelations) -> bool:
    """Return whether linked rows get similar scores from their own attributes, a test that needs very few labels."""
    pairs = zip(stack.base_models, stack.outputs, strict=True)
    own_output = next((output for model, output in pairs if is_of_own_attributes(model)), None)
    if own_output is None or not relations.direct_paths:
        return False
    inputs = stack.inputs
    rows = np.arange(len(inputs.evidence.labels))
    scores = own_output.scores[:, 0]
    centered = scores - inputs.population.fetch(scores, rows).mean(axis=0)
    for relation in relations.direct_paths:
        of_neighbors = inputs.walk(relation).averaged("near", centered)
        agreement = inputs.population.fetch(sum_over_classes(centered * of_neighbors), rows)
        if beats_luck(agreement, SURE * _FOR_BOTH_ENDS):
            return True
    return False
