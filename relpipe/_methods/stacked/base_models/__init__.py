"""The base models of a stack. Each scores all rows once for each fold, from the labels that the fold leaves visible."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from relpipe._core.evidence import Floats
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.walks import Reach


class BaseScores(NamedTuple):
    """A base model's output, as (rows, folds, outputs). There is an output for each class, or one for a number."""

    scores: Floats
    votes: Floats | None = None  # the label counts behind the scores, scaled up as if all labels were known


class BaseModel(ABC):
    """One way to score a row. A subclass is a frozen dataclass, whose fields are what a model file keeps."""

    relation: int | None  # along which it looks, or None if it reads only the row itself
    reach: Reach  # how far it looks

    reads_labels: ClassVar[bool] = True  # of other rows, when it scores. Boosters read the scores of those that do
    passes_on_beliefs: ClassVar[bool] = False  # if so, it is tried again whenever the stack has learned more

    @abstractmethod
    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        """Score all rows in every fold. `beliefs` are the predictions of the stages before this model's."""

    @abstractmethod
    def reason(self, neighbors: str, prediction: str) -> str | None:
        """Say how it supports a prediction, given the words for its relation's neighbors and for the prediction.

        None stands for the neighbors' labels themselves, which are then counted for each row.
        """

    def fitted(self, inputs: FoldInputs) -> BaseModel:
        """Return a copy that has learned what it needs: once for each fold, and once from all known rows."""
        return self

    def without_folds(self) -> BaseModel:
        """Return a copy that keeps only what it learned from all known rows."""
        return self

    @property
    def may_tell_the_opposite(self) -> bool:
        """Whether its weight in a blend may be negative. Linked rows can tend to differ, as well as to agree."""
        return self.reads_labels and self.reach == "near"
