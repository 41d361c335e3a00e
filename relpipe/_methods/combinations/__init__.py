"""What columns say together. `auto` and `stacked` also learn from the few combinations of features that earn it."""

from collections.abc import Callable
from dataclasses import dataclass

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.evidence.combinations import Combination
from relpipe._core.names import listed
from relpipe._core.options import MethodOptions
from relpipe._methods.combinations.picking import pick
from relpipe._methods.fitted import Fitted, Step
from relpipe._validation.validated import Validated


@dataclass(frozen=True)
class Combined(Step):
    """A method that reads some combinations as further numbers."""

    combinations: tuple[Combination, ...]

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(self.inner_evidence(evidence))

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        return evidence.with_combinations(self.combinations)

    @property
    def validated(self) -> Validated | None:
        return self.fitted.validated

    def notes(self, evidence: Evidence) -> list[str]:
        return [f"Also learned from {listed(combination.name for combination in self.combinations)}."]


def fit_with_combinations(
    fit: Callable[[str, Evidence, MethodOptions], Fitted], method: str, evidence: Evidence, options: MethodOptions
) -> Fitted:
    """Pick combinations if the method is to make its own choices, and fit it with them."""
    is_directed = evidence.clock or options.selects or options.aggregate or options.iterations or options.hops > 1
    if method not in ("auto", "stacked") or is_directed or not (options.stacks and options.operands):
        return fit(method, evidence, options)
    if not (combinations := pick(evidence, options.operands, options.seed)):
        return fit(method, evidence, options)
    fitted = fit(method, evidence.with_combinations(combinations), options)
    return fitted if fitted.choice in ("majority", "drn", "wvrn") else Combined(fitted, combinations)
