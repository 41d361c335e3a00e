"""Choosing a method by validation inside the known rows."""

from dataclasses import dataclass

import numpy as np

from relpipe import _methods, _notes
from relpipe._evidence import Evidence, Floats
from relpipe._learners.base import describe
from relpipe._methods.folds import validation_folds
from relpipe._options import Settings


@dataclass(frozen=True)
class Chosen:
    chosen: str
    fitted: _methods.Fitted
    accuracies: dict[str, float]

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(evidence)

    def describe(self) -> list[str]:
        return describe(self.fitted)

    def reason(self) -> str:
        scores = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in self.accuracies.items())
        why = (
            f"Accuracy on held-out known rows: {scores}." if scores else "Too few labels are known to compare methods."
        )
        return f"auto chose {self.chosen}. {why}"


def fit(evidence: Evidence, settings: Settings) -> Chosen:
    candidates = _candidates(evidence)
    if settings.features == "auto":
        from relpipe._methods.selecting import settled

        settings = settled("auto", evidence, settings)
    folds = validation_folds(evidence, settings.seed)
    if not folds:  # take the method that uses the most
        return Chosen(candidates[-1], _methods.fit(candidates[-1], evidence, settings), {})
    beliefs: dict[str, list[Floats]] = {name: [] for name in candidates}
    for fold in _notes.track(folds, "Choosing a method"):
        trial = evidence.hiding(fold)
        for name in candidates:
            beliefs[name].append(_methods.fit(name, trial, settings).infer(trial)[np.searchsorted(trial.hidden, fold)])
    truth = evidence.one_hot(evidence.labels[np.concatenate(folds)])
    right = {name: np.concatenate(each).argmax(axis=1) == truth.argmax(axis=1) for name, each in beliefs.items()}
    brier = {name: np.square(np.concatenate(each) - truth).sum(axis=1).mean() for name, each in beliefs.items()}

    # Accuracy is noisy, and blind on rare classes: within one standard error of the best, better probabilities win.
    best = max(candidates, key=lambda name: right[name].sum())
    close = [
        name
        for name in candidates
        if right[best].sum() - right[name].sum() <= np.sqrt((right[best] != right[name]).sum())
    ]
    chosen = min(close, key=lambda name: round(brier[name], 9))
    return Chosen(
        chosen, _methods.fit(chosen, evidence, settings), {name: float(right[name].mean()) for name in candidates}
    )


def _candidates(evidence: Evidence) -> list[str]:
    """Simplest first, which also wins a tie."""
    applies = {
        "majority": True,
        "ic": bool(evidence.features.names),
        "drn": any(relation.direct for relation in evidence.relations),
        "ica": bool(evidence.relations),
    }
    return [name for name in applies if applies[name]]
