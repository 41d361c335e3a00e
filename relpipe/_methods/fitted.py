"""The shape of a fitted model: a core, which is one method, and steps around it.

A step changes what its core reads or what it predicts. A model of numbers, for one, is intervals around a change of
scale around `auto`'s choice around a stack.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relpipe._core.evidence import Evidence, Floats
    from relpipe._validation.validated import Validated


class Fitted(ABC):
    """A fitted method. It must give `infer`, and everything else has a default."""

    @abstractmethod
    def infer(self, evidence: Evidence) -> Floats:
        """Return the hidden rows' probabilities, or their numbers. Any evidence like the fit's will do."""

    @property
    def validated(self) -> Validated | None:
        """What it predicted for held-out rows while it was fitted, or None if it validates nothing."""
        return None

    @property
    def reads_labels(self) -> bool:
        """Whether a prediction depends on the labels of other rows."""
        return True

    @property
    def texts(self) -> Collection[str]:
        """The texts whose n-grams it reads."""
        return ()

    @property
    def choice(self) -> str | None:
        """The name of the method that `auto` picked, or None if `auto` had no part in it."""
        return None

    def describe(self) -> list[str]:
        """Return its rules or weighted clauses as lines of text, if it has any."""
        return []

    @property
    def steps(self) -> list[Step]:
        """The steps around the core, the outermost first."""
        return []

    @property
    def core(self) -> Fitted:
        """The method inside all steps."""
        return self

    def with_core(self, core: Fitted) -> Fitted:
        """Return the same steps around another core."""
        return core


@dataclass(frozen=True)
class Step(Fitted):
    """One step around a fitted method, which may be a step itself."""

    fitted: Fitted

    @property
    def reweights(self) -> bool:
        """Whether it changes the probabilities of the method inside it."""
        return False

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        """Return the evidence as the method inside this step reads it."""
        return evidence

    def notes(self, evidence: Evidence) -> list[str]:
        """Return what a user should hear of this step."""
        return []

    @property
    def choice(self) -> str | None:
        return self.fitted.choice

    @property
    def steps(self) -> list[Step]:
        return [self, *self.fitted.steps]

    @property
    def core(self) -> Fitted:
        return self.fitted.core

    def with_core(self, core: Fitted) -> Fitted:
        return replace(self, fitted=self.fitted.with_core(core))
