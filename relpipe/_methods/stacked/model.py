"""A fitted stack, and how it scores rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Evidence, Floats
from relpipe._learners.base import describe, softmax
from relpipe._methods import ic
from relpipe._methods.stacked.blending import Blend
from relpipe._methods.stacked.content import ContentScaling
from relpipe._methods.stacked.views import Attributes, FoldInputs, View, ViewScores, total

if TYPE_CHECKING:
    from relpipe._methods.stacked.boosting import BoosterInputs, Boosters

_DOUBT = 0.01  # of the prior, added to a learner's probabilities before their logarithm is taken


@dataclass(frozen=True)
class Stage:
    views: tuple[View, ...]  # the new ones, which may read the beliefs of the stage before
    blend: Blend  # of all views so far


@dataclass(frozen=True)
class Stacked:
    recipe: ContentScaling
    prior: Floats
    relations: tuple[int, ...]
    stages: tuple[Stage, ...]
    learner: ic.Independent | None  # the last stage's blend then has a weight for it, after those of the views
    boosters: Boosters | None

    def infer(self, evidence: Evidence) -> Floats:
        folded = FoldInputs(evidence, self.recipe, self.prior, self.relations, [evidence.known[:0]])
        hidden, scored = evidence.hidden, self.score(folded)
        scores = self.stages[-1].blend.scores(self.inputs(folded, scored), (len(hidden), len(self.prior)))
        if self.boosters:
            scores = scores + self.boosters.corrections(columns(folded, self.views, scored), hidden)
        return softmax(scores.astype(np.float64))

    @property
    def views(self) -> list[View]:
        return [view for stage in self.stages for view in stage.views]

    def score(self, folded: FoldInputs) -> list[ViewScores | None]:
        """Each view of all rows, or None if nothing reads it."""
        scored: list[ViewScores | None] = []
        beliefs = np.broadcast_to(self.prior, folded.labels.shape)
        for stage in self.stages:
            wanted = [view if self._reads(at) else None for at, view in enumerate(stage.views, len(scored))]
            scored += parallel.each(lambda view, beliefs=beliefs: view and view.score(folded, beliefs), wanted)  # type: ignore[misc]
            if stage is not self.stages[-1]:
                beliefs = believed(stage.blend.scores([each and each.scores for each in scored], beliefs.shape))
        return scored

    def inputs(self, folded: FoldInputs, scored: Sequence[ViewScores | None]) -> list[Floats | None]:
        """The last blend's, for the hidden rows."""
        inputs = [each and each.scores[folded.evidence.hidden, 0] for each in scored]
        return [*inputs, learner_scores(self.learner.infer(folded.evidence), self.prior)] if self.learner else inputs

    def _reads(self, at: int) -> bool:
        boosted = self.boosters is not None and not isinstance(self.views[at], Attributes)
        return boosted or any(stage.blend.uses(at) for stage in self.stages)

    def describe(self) -> list[str]:
        return describe(self.learner)


def columns(folded: FoldInputs, views: Sequence[View], scored: Sequence[ViewScores | None]) -> BoosterInputs:
    from relpipe._methods.stacked.boosting import BoosterInputs

    return BoosterInputs(
        folded, [(view, it) for view, it in zip(views, scored, strict=True) if it and not isinstance(view, Attributes)]
    )


def believed(scores: Floats) -> Floats:
    """The softmax, in place."""
    scores -= total(scores) / scores.shape[-1]
    np.exp(np.clip(scores, -60, 60, out=scores), out=scores)
    scores /= total(scores)
    return scores


def learner_scores(beliefs: Floats, prior: Floats) -> Floats:
    return np.log((beliefs + _DOUBT * prior + 1e-12) / (prior + 1e-12)).astype(np.float32)
