"""A fitted stack, and how it scores rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.folds import Fold
from relpipe._graph.deferred import kept, rowwise
from relpipe._learners.base import describe
from relpipe._methods import ic
from relpipe._methods.fitted import Fitted
from relpipe._methods.stacked.blending import Blend
from relpipe._methods.stacked.content import ContentScaling
from relpipe._methods.stacked.inputs import FoldInputs, ViewScores
from relpipe._methods.stacked.objectives import objective_for
from relpipe._methods.stacked.texts import Grams
from relpipe._methods.stacked.views import OfContent, View
from relpipe._validation.validated import Validated

if TYPE_CHECKING:
    from relpipe._methods.stacked.boosting import Boosters


@dataclass(frozen=True)
class Stage:
    """One level of a stack."""

    views: tuple[View, ...]  # the new ones, which may read the beliefs of the stage before
    blend: Blend  # of all views so far

    def beliefs(self, data: FoldInputs, outputs: Sequence[ViewScores | None]) -> Floats:
        """Return what the blend makes of these views' scores, for all rows and folds."""
        blend, objective = self.blend, objective_for(data.prior)
        scores = [output.scores if output and blend.uses(at) else None for at, output in enumerate(outputs)]
        return rowwise(lambda like, *views: objective.beliefs(blend.scores(views, like.shape)), data.labels, *scores)


@dataclass(frozen=True)
class Stacked(Fitted):
    """A fitted stack: stages of blended views, and optionally a content learner and boosted corrections."""

    recipe: ContentScaling
    prior: Floats  # the classes' shares, or the mean of a number
    relations: tuple[int, ...]
    stages: tuple[Stage, ...]
    learner: ic.Independent | None  # the last stage's blend then has a weight for it, after those of the views
    boosters: Boosters | None
    vectors: tuple[ContentScaling, ...] = ()
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        data = self.reading(evidence)
        outputs, blend, objective = self.score(data), self.stages[-1].blend, objective_for(self.prior)
        views = [it.scores[:, 0] if it and blend.uses(at) else None for at, it in enumerate(outputs)]
        scores = data.rows.for_hidden(lambda like, *found: blend.scores(found, like.shape), data.labels[:, 0], *views)
        if self.learner:
            learned = rowwise(objective.scores, self.learner.infer(evidence), self.prior)
            scores = scores + rowwise(blend.part, len(views), learned)
        if self.boosters:
            scores = scores + self.boosters.corrections(data, self.views, outputs)
        return rowwise(objective.predictions, scores)

    def reading(self, evidence: Evidence) -> FoldInputs:
        """Return the evidence as the views read it, with every known label visible."""
        return FoldInputs(
            evidence, self.recipe, self.prior, self.relations, [Fold.of(evidence.known[:0])], self.vectors
        )

    @property
    def texts(self) -> set[str]:
        """The texts whose n-grams it reads."""
        return {view.attribute for view in self.views if isinstance(view, Grams)}

    @property
    def views(self) -> list[View]:
        return [view for stage in self.stages for view in stage.views]

    @property
    def reads_labels(self) -> bool:
        """Whether a prediction depends on the labels of other rows."""
        return any(self._reads(at) for at, view in enumerate(self.views) if not isinstance(view, OfContent))

    def score(self, data: FoldInputs) -> list[ViewScores | None]:
        """Return each view's scores for all rows, or None for a view that nothing reads."""
        outputs: list[ViewScores | None] = []
        beliefs = self.prior
        for stage in self.stages:
            wanted = [view if self._reads(at) else None for at, view in enumerate(stage.views, len(outputs))]
            outputs += data.rows.each(lambda view, beliefs=beliefs: view and view.score(data, beliefs), wanted)  # type: ignore[misc]
            if stage is not self.stages[-1]:
                beliefs = kept(stage.beliefs(data, outputs))
        return outputs

    def _reads(self, at: int) -> bool:
        boosted = self.boosters is not None and not isinstance(self.views[at], OfContent)
        return boosted or any(stage.blend.uses(at) for stage in self.stages)

    def describe(self) -> list[str]:
        return describe(self.learner)
