"""Grow a stack stage by stage, keeping only what lowers the loss on the held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._graph.deferred import kept
from relpipe._methods.rarity import has_rare_class
from relpipe._methods.stacked import budget, candidates
from relpipe._methods.stacked.base_models import BaseModel, BaseScores, texts
from relpipe._methods.stacked.blending import Blend, BlendInput, with_less_level
from relpipe._methods.stacked.candidates import StackRelations
from relpipe._methods.stacked.held_out import HeldOutRows
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.model import Stage

_FURTHER_ROUNDS = 2  # of passing beliefs to the neighbors, at most, after the stage of labels
# The final base models have seen the held-out period, and so have taken up a part of its level themselves.
_LEVEL_OF_ONE_PERIOD = 0.5
_MEASURED_ROWS = 5000  # on which the size of a base model's scores is measured, at most


@dataclass(frozen=True)
class GrowingStack:
    """A stack while it is trained. Each step returns a new one, so a step that gains nothing is just dropped."""

    inputs: FoldInputs
    held_out: HeldOutRows
    scores: Floats  # of the held-out rows, from the last blend
    stages: tuple[Stage, ...] = ()
    outputs: tuple[BaseScores, ...] = ()  # of each base model, for all rows and folds
    blend_inputs: tuple[BlendInput, ...] = ()  # of each base model and then of any learner, for the held-out rows

    @classmethod
    def empty(cls, inputs: FoldInputs, held_out: HeldOutRows) -> GrowingStack:
        return cls(inputs, held_out, np.zeros((held_out.count, len(inputs.prior))))

    @property
    def base_models(self) -> list[BaseModel]:
        return [model for stage in self.stages for model in stage.base_models]

    @property
    def is_solved(self) -> bool:
        return self.held_out.are_solved_by(self.scores)

    def improves_on(self, other: GrowingStack) -> bool:
        """Return whether its held-out loss is lower than another's by a worthwhile amount."""
        return self.held_out.gain_is_worthwhile(other.scores, self.scores)

    def with_stage(self, models: Sequence[BaseModel]) -> GrowingStack:
        """Fit and score some more base models, and blend them with all earlier ones."""
        inputs = self.inputs
        fitted = inputs.population.map(lambda model: model.fitted(inputs), models)
        beliefs = kept(self.stages[-1].beliefs(inputs, self.outputs)) if self.stages else inputs.prior
        outputs = inputs.population.map(lambda model: model.score(inputs, beliefs), fitted)
        blend_inputs = (*self.blend_inputs, *map(self._as_blend_input, fitted, outputs))
        blend, scores = self._blended(blend_inputs)
        stages = (*self.stages, Stage(tuple(fitted), blend))
        return replace(self, scores=scores, stages=stages, outputs=(*self.outputs, *outputs), blend_inputs=blend_inputs)

    def with_learner(self, predictions: Floats) -> GrowingStack:
        """Add a learner's predictions for the held-out rows to the last stage's blend."""
        objective = self.inputs.objective
        learned = objective.scores(predictions, self.inputs.prior)
        size = objective.size(learned[_evenly_spaced(len(learned))])
        blend_inputs = (
            *self.blend_inputs,
            BlendInput(learned, size, is_last_resort=has_rare_class(self.inputs.evidence)),
        )
        blend, scores = self._blended(blend_inputs)
        stages = (*self.stages[:-1], replace(self.stages[-1], blend=blend))
        return replace(self, scores=scores, stages=stages, blend_inputs=blend_inputs)

    def scores_of_unseen_rows(self) -> Floats:
        """Return the scores of each fold's rows from a last blend that is fitted without those rows."""
        held_out = self.held_out
        scores = np.empty_like(self.scores)
        for fold in range(len(self.inputs.folds)):
            in_fold = held_out.fold_numbers == fold
            is_other = ~np.isin(held_out.rows, held_out.rows[in_fold])  # several folds may test one row
            others = [column.of_rows(is_other) for column in self.blend_inputs]
            blend = self._fit_blend(others, is_other, level=0)
            of_fold = [column.scores[in_fold] for column in self.blend_inputs]
            scores[in_fold] = blend.scores(of_fold, scores[in_fold].shape)
        return scores

    def _as_blend_input(self, model: BaseModel, output: BaseScores) -> BlendInput:
        population = self.inputs.population
        scores = self.held_out.out_of_fold(population, output.scores)
        measured = population.fetch(output.scores, _evenly_spaced(len(self.inputs.evidence.labels)))
        return BlendInput(scores, self.inputs.objective.size(measured), model.may_tell_the_opposite)

    def _blended(self, blend_inputs: Sequence[BlendInput]) -> tuple[Blend, Floats]:
        """Fit a blend on the held-out rows, and return it with their scores."""
        blend = self._fit_blend(blend_inputs, np.ones(self.held_out.count, bool), _LEVEL_OF_ONE_PERIOD)
        return blend, blend.scores([column.scores for column in blend_inputs], self.scores.shape)

    def _fit_blend(self, blend_inputs: Sequence[BlendInput], rows: Mask, level: float) -> Blend:
        """Fit a blend on some held-out rows. If all are of one period, it keeps only a share of that one's `level`."""
        held_out, evidence, prior = self.held_out, self.inputs.evidence, self.inputs.prior
        blend = held_out.objective.fit_blend(blend_inputs, held_out.truth[rows], prior, held_out.weights[rows])
        if evidence.target.is_continuous and evidence.holdout.is_one_period and blend_inputs and rows.any():
            return with_less_level(blend, blend_inputs, prior, level)
        return blend


def grow(inputs: FoldInputs, held_out: HeldOutRows, relations: StackRelations) -> GrowingStack:
    """Stack the base models of content, then those of labels, and then those of texts."""
    inputs.prepare_for_threads()
    of_content = candidates.of_content(inputs, relations)
    of_labels = candidates.of_labels(inputs, relations)
    stack = GrowingStack.empty(inputs, held_out)
    if relations.link_count <= budget.MANY_LINKS:
        stack = _with_first_stages(stack, of_content, of_labels, relations)
    else:
        stack = _with_cheap_models_first(stack, of_content, of_labels, relations)
    if stack.is_solved:
        return stack
    of_beliefs = [model for model in of_labels if model.passes_on_beliefs]
    return _with_texts(stack, [] if relations.affords_only_cheap_models else of_beliefs)


def _with_first_stages(
    stack: GrowingStack, of_content: Sequence[BaseModel], of_labels: Sequence[BaseModel], relations: StackRelations
) -> GrowingStack:
    """Add a stage of content and one of labels, whatever they gain, and then further rounds of beliefs."""
    stack = stack.with_stage(of_content)
    if of_labels:
        stack = stack.with_stage(of_labels)
    return _with_rounds_of_beliefs(stack, relations)


def _with_cheap_models_first(
    stack: GrowingStack, of_content: Sequence[BaseModel], of_labels: Sequence[BaseModel], relations: StackRelations
) -> GrowingStack:
    """Stack the cheap base models, and try the others only if something is left to explain."""
    cheap_of_content = [model for model in of_content if relations.is_cheap(model)]
    cheap_of_labels = [model for model in of_labels if relations.is_cheap(model)]
    stack = _with_first_stages(stack, cheap_of_content, cheap_of_labels, relations)
    if stack.is_solved or relations.affords_only_cheap_models:
        return stack
    rest_of_content = [model for model in of_content if not relations.is_cheap(model)]
    rest_of_labels = [model for model in of_labels if model.passes_on_beliefs or not relations.is_cheap(model)]
    stack = _improved(stack, rest_of_content) or stack
    stack = _improved(stack, rest_of_labels) or stack
    return _with_rounds_of_beliefs(stack, relations)


def _with_rounds_of_beliefs(stack: GrowingStack, relations: StackRelations) -> GrowingStack:
    """Pass the latest beliefs to the neighbors, for as long as that gains."""
    of_beliefs = list(candidates.neighbor_beliefs(stack.inputs, relations))
    for _ in range(_FURTHER_ROUNDS):
        improved = _improved(stack, of_beliefs)
        if improved is None:
            break
        stack = improved
        if stack.is_solved:
            break
    return stack


def _with_texts(stack: GrowingStack, of_beliefs: Sequence[BaseModel]) -> GrowingStack:
    """Add the texts' n-grams if they tell more than all else has, and pass what they tell to the neighbors."""
    if not stack.held_out.count:
        return stack
    tried = [
        texts.fit_if_informative(text, stack.inputs, stack.held_out) for text in stack.inputs.evidence.features.texts
    ]
    with_texts = _improved(stack, [model for model in tried if model is not None])
    if with_texts is None:
        return stack
    return _improved(with_texts, of_beliefs) or with_texts


def _improved(stack: GrowingStack, models: Sequence[BaseModel]) -> GrowingStack | None:
    """Return the stack with a stage of these base models, or None if they gain nothing worthwhile."""
    if not models:
        return None
    grown = stack.with_stage(models)
    return grown if grown.improves_on(stack) else None


def _evenly_spaced(row_count: int) -> Ints:
    return np.arange(0, row_count, row_count // _MEASURED_ROWS + 1)
