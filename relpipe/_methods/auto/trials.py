"""Running the candidates of `auto` on held-out rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from relpipe import _methods
from relpipe._core import log
from relpipe._core.evidence import Evidence
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._learners import learner_name
from relpipe._methods import ic, validating
from relpipe._methods.auto.candidates import CANDIDATES
from relpipe._methods.fitted import Fitted
from relpipe._methods.stacked import content_learner, training
from relpipe._methods.stacked.averaging import Averaged
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.validated import Validated


class Trials(NamedTuple):
    """What the candidates did on the same held-out rows."""

    held_out: Mapping[str, Validated]  # of those that were worth a trial. It is empty if no label could be spared
    fitted: Mapping[str, Fitted]  # the fits made on the way that can serve as the final one
    favorite: str | None = None  # a candidate that has shown in another way that it should be presumed the best


class Runner(Protocol):
    """A way to run candidates, such as in Python or as SQL alone."""

    @property
    def methods(self) -> Collection[str]:
        """The candidates that it can run."""

    def validate(self, candidates: Sequence[str]) -> Trials:
        """Run some candidates on held-out rows."""

    def fit(self, candidate: str) -> Fitted:
        """Fit a candidate on all known rows."""


@dataclass(frozen=True)
class PythonRunner:
    """Runs candidates in Python, whether the rows are in memory or in an engine."""

    evidence: Evidence
    options: MethodOptions

    @property
    def methods(self) -> Collection[str]:
        return [name for name in CANDIDATES if name != "stacked" or self.options.stacks]

    def validate(self, candidates: Sequence[str]) -> Trials:
        if "stacked" in candidates and not self.options.selects:  # otherwise each fold must select for itself
            return self._on_the_folds_of_a_stack(candidates)
        folds = folds_to_compare(self.evidence, self.options.seed)
        return Trials(self._held_out(candidates, folds) if folds else {}, fitted={})

    def fit(self, candidate: str) -> Fitted:
        return _methods.fit_named(candidate, self.evidence, self.options)

    def _on_the_folds_of_a_stack(self, candidates: Sequence[str]) -> Trials:
        """Train a stack, which validates itself, and run the other candidates on its folds."""
        trained = training.train(self.evidence, self.options)
        stack = trained.model
        affords_ic = content_learner.reads_all_features(self.evidence, self.options)
        is_favorite = (
            trained.is_solved
            or trained.content_follows_links
            or isinstance(stack, Averaged)
            or not affords_ic
            or self.evidence.features.has_history
            or bool(stack.core.texts)  # which have shown that they say something, and which no other candidate reads
        )
        favorite = "stacked" if is_favorite else None
        if stack.validated is None:
            return Trials({}, {"stacked": stack}, favorite)

        rivals = ["majority"] if trained.is_solved else [name for name in candidates if name != "stacked"]
        of_content = [name for name in rivals if name.partition(":")[0] == "ic"]
        others = [name for name in rivals if name not in of_content]
        held_out = {"stacked": stack.validated, **self._held_out(others, stack.validated.folds)}
        if affords_ic:
            held_out |= {name: self._held_out_of_ic(name, trained, stack.validated) for name in of_content}
        in_order = {name: held_out[name] for name in candidates if name in held_out}
        return Trials(in_order, {"stacked": stack}, favorite)

    def _held_out_of_ic(self, candidate: str, trained: training.TrainedStack, of_stack: Validated) -> Validated:
        """Return what `ic` predicts for a stack's held-out rows. The stack has mostly tried its learner already."""
        [spec] = _methods.parse_methods([candidate], self.options)
        predictions = trained.learner_predictions.get(learner_name(spec.options.learner))
        if predictions is None:
            return ic.held_out(self.evidence, spec.options, of_stack.folds)
        return of_stack.predicting(predictions)

    def _held_out(self, candidates: Sequence[str], folds: Sequence[Fold]) -> dict[str, Validated]:
        return {
            name: validating.held_out(name, self.evidence, self.options, folds)
            for name in log.track(candidates, "Choosing a method")
        }
