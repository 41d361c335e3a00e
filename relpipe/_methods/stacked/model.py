"""A fitted stack, and how it scores rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from relpipe._core.evidence import Evidence, Floats
from relpipe._graph.deferred import kept, rowwise
from relpipe._learners.base import describe
from relpipe._methods import ic
from relpipe._methods.fitted import Fitted
from relpipe._methods.stacked import budget
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.base_models.texts import Grams
from relpipe._methods.stacked.blending import Blend
from relpipe._methods.stacked.boosting import BoosterInputs, Boosters
from relpipe._methods.stacked.content import ContentScaling
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._validation.validated import Validated


@dataclass(frozen=True)
class Stage:
    """One level of a stack."""

    base_models: tuple[BaseModel, ...]  # the new ones, which may read the beliefs of the stage before
    blend: Blend  # of all base models so far

    def used_scores(self, outputs: Sequence[BaseScores | None]) -> list[Floats | None]:
        """Return the scores of each base model that the blend uses, and None for the others."""
        return [
            output.scores if output and self.blend.uses(position) else None for position, output in enumerate(outputs)
        ]

    def beliefs(self, inputs: FoldInputs, outputs: Sequence[BaseScores | None]) -> Floats:
        """Return what the blend makes of the base models' scores, for all rows and folds."""
        blend = self.blend  # executors get the function below, and so must not get `self` or `inputs` with it
        objective = inputs.objective

        def believe(labels: Floats, *scores: Floats | None) -> Floats:
            return objective.beliefs(blend.scores(scores, labels.shape))

        return rowwise(believe, inputs.labels, *self.used_scores(outputs))


@dataclass(frozen=True)
class Stacked(Fitted):
    """A fitted stack: stages of blended base models, and optionally a content learner and boosted corrections."""

    scaling: ContentScaling
    prior: Floats  # the classes' shares, or the mean of a number
    relations: tuple[int, ...]
    stages: tuple[Stage, ...]
    learner: ic.Independent | None  # the last stage's blend then has a weight for it, after those of the base models
    boosters: Boosters | None
    vectors: tuple[ContentScaling, ...] = ()
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        inputs = self.inputs_of(evidence)
        outputs = self.outputs(inputs)
        scores = self._blend_hidden_rows(inputs, outputs)
        if self.learner:
            learned = rowwise(inputs.objective.scores, self.learner.infer(evidence), self.prior)
            scores = scores + rowwise(self.stages[-1].blend.part, len(outputs), learned)
        if self.boosters:
            booster_inputs = BoosterInputs(inputs, self.base_models, outputs)
            scores = scores + self.boosters.corrections_of_hidden(inputs, booster_inputs)
        return rowwise(inputs.objective.predictions, scores)

    def inputs_of(self, evidence: Evidence) -> FoldInputs:
        """Return the evidence as the base models read it, in one fold that leaves every known label visible."""
        folds = [budget.empty_fold(evidence)]
        return FoldInputs(evidence, self.scaling, self.vectors, self.prior, self.relations, folds)

    def outputs(self, inputs: FoldInputs) -> list[BaseScores | None]:
        """Return each base model's scores for all rows, or None for one that nothing reads."""
        outputs: list[BaseScores | None] = []
        beliefs = self.prior
        for stage in self.stages:
            positions = range(len(outputs), len(outputs) + len(stage.base_models))
            outputs += inputs.population.map(partial(self._score_if_read, inputs, beliefs), positions)
            if stage is not self.stages[-1]:
                beliefs = kept(stage.beliefs(inputs, outputs))
        return outputs

    @property
    def base_models(self) -> list[BaseModel]:
        return [model for stage in self.stages for model in stage.base_models]

    @property
    def texts(self) -> set[str]:
        return {model.attribute for model in self.base_models if isinstance(model, Grams)}

    @property
    def reads_labels(self) -> bool:
        return any(model.reads_labels and self._is_read(position) for position, model in enumerate(self.base_models))

    def describe(self) -> list[str]:
        return describe(self.learner)

    def _blend_hidden_rows(self, inputs: FoldInputs, outputs: Sequence[BaseScores | None]) -> Floats:
        """Return the last blend of the base models' scores, for the hidden rows."""
        blend = self.stages[-1].blend

        def blended(labels: Floats, *scores: Floats | None) -> Floats:
            return blend.scores(scores, labels.shape)

        of_only_fold = [None if scores is None else scores[:, 0] for scores in self.stages[-1].used_scores(outputs)]
        return inputs.population.for_hidden(blended, inputs.labels[:, 0], *of_only_fold)

    def _score_if_read(self, inputs: FoldInputs, beliefs: Floats, position: int) -> BaseScores | None:
        return self.base_models[position].score(inputs, beliefs) if self._is_read(position) else None

    def _is_read(self, position: int) -> bool:
        """Return whether the boosters or any blend read the scores of the base model at this position."""
        if self.boosters is not None and self.base_models[position].reads_labels:
            return True
        return any(stage.blend.uses(position) for stage in self.stages)
