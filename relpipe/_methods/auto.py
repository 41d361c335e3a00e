"""Choosing a method by validation inside the known rows."""

from dataclasses import dataclass

import numpy as np

from relpipe import _methods
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints, TargetType
from relpipe._core.options import MethodOptions
from relpipe._methods.stacked.training import Training
from relpipe._task.folds import validation_folds

_STANDARD_ERRORS, _TO_WIN = 2.0, 1.0
# Weights that are fitted on a handful of rows can lose more than links can add to content that is this accurate.
_HANDFUL, _LITTLE_TO_GAIN = 30, 0.8


@dataclass(frozen=True)
class Chosen:
    """The method that `auto` chose, fitted on all known rows."""

    chosen: str
    fitted: _methods.Fitted
    accuracies: dict[str, float]

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(evidence)

    def notes(self, evidence: Evidence) -> list[str]:
        """Say what was chosen, and why."""
        scores = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in self.accuracies.items())
        why = (
            f"Accuracy on held-out known rows: {scores}." if scores else "Too few labels are known to compare methods."
        )
        return [f"auto chose {self.chosen}. {why}"]


def fit(evidence: Evidence, options: MethodOptions) -> Chosen:
    """Validate the methods that apply to this evidence, and return the best one."""
    candidates = _candidates(evidence, options)
    if options.features == "auto":
        from relpipe._methods.selecting import resolve_feature_count

        options = resolve_feature_count("auto", evidence, options)
    fitted: dict[str, _methods.Fitted] = {}
    beliefs: dict[str, Floats] = {}
    trusted = False
    if options.selects or "stacked" not in candidates:  # each fold must select for itself
        folds = validation_folds(evidence, options.seed)
    else:  # stacking has validated itself, and ic on the way
        training = Training(evidence, options)
        fitted["stacked"], folds = training.model(), [each for each in training.folds if len(each)]
        trusted = training.solved or training.content_follows_links
        if folds:
            beliefs["stacked"] = training.validated()
        if training.solved:
            candidates = ["majority", "stacked"]
        elif folds and "ic" in candidates:
            beliefs["ic"] = training.independent
    chosen, accuracies = candidates[-1] if trusted else simplest(candidates), {}
    if folds:
        for name in log.track([name for name in candidates if name not in beliefs], "Choosing a method"):
            beliefs[name] = np.concatenate([_held_out(name, evidence, fold, options) for fold in folds])
        truth = evidence.labels[np.concatenate(folds)]
        accuracies = {name: float(np.mean(beliefs[name].argmax(axis=1) == truth)) for name in candidates}
        if len(truth) < _HANDFUL and accuracies.get("ic", 0) >= _LITTLE_TO_GAIN:
            chosen = "ic"
        fullest = "stacked" if evidence.relations else None
        chosen = best(evidence.target, {name: beliefs[name] for name in candidates}, truth, chosen, fullest)
    return Chosen(chosen, fitted.get(chosen) or _methods.fit(chosen, evidence, options), accuracies)


def _held_out(method: str, evidence: Evidence, fold: Ints, options: MethodOptions) -> Floats:
    trial = evidence.hiding(fold)
    return _methods.infer_rows(_methods.fit(method, trial, options), trial, fold)


def simplest(candidates: list[str]) -> str:
    """Return the candidate to presume before any validation."""
    return next(name for name in ("ic", "drn", "majority") if name in candidates)


def best(target: TargetType, beliefs: dict[str, Floats], truth: Ints, presumed: str, fullest: str | None) -> str:
    """Return the presumed method, unless another has a lower error or loss by more than luck.

    With links, the `fullest` method alone sees all the evidence, so it needs less to win than to lose.
    """
    wrong = {name: target.errors(truth, predictions) for name, predictions in beliefs.items()}
    losses = {name: target.losses(truth, predictions) for name, predictions in beliefs.items()}

    def wins(name: str) -> bool:
        errors = _TO_WIN if name == fullest else _STANDARD_ERRORS
        gains = (loss[presumed] - loss[name] for loss in (wrong, losses))
        return any(each.sum() > errors * np.sqrt(np.square(each).sum()) + 1e-9 for each in gains)

    return min(filter(wins, beliefs), key=lambda name: round(losses[name].mean(), 9), default=presumed)


def _candidates(evidence: Evidence, options: MethodOptions) -> list[str]:
    """Return the methods that have something to go by, simplest first."""
    content, linked = bool(evidence.features.names), bool(evidence.relations)
    applies = {
        "majority": True,
        "ic": content,
        "drn": any(relation.direct for relation in evidence.relations),
        "ica": linked and bool(options.aggregate or options.iterations or options.hops > 1),  # its options
        "stacked": content or linked,
    }
    return [name for name in applies if applies[name]]
