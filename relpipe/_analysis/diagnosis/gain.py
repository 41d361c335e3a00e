"""How much collective classification gains, measured on held-out known rows, and the verdict that follows."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe._analysis.diagnosis.results import Gain, RankingGain
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.options import MethodOptions
from relpipe._methods import collective, ica, selecting
from relpipe._task.folds import validation_folds

_WORTHWHILE = 0.015
_SWEEPS = 4  # later ones change few labels
_Z = 1.96


@dataclass(frozen=True)
class Validation:
    truth: Ints
    independent: Floats  # rows by classes, as is the next
    collective: Floats
    known: float
    method: str = "ica"

    def gain(self) -> Gain:
        if not len(self.truth):
            return Gain(None, None, None, self.known, None, None)
        alone, together = (each.argmax(axis=1) == self.truth for each in (self.independent, self.collective))
        estimate, rows = float(together.mean() - alone.mean()), len(alone)
        # Agresti and Min's interval for paired proportions, which stays honest when few rows differ.
        wins, losses = (together > alone).sum() + 0.5, (together < alone).sum() + 0.5
        center = (wins - losses) / (rows + 2)
        reach = _Z * np.sqrt(wins + losses - (wins - losses) ** 2 / (rows + 2)) / (rows + 2)
        low, high = float(max(center - reach, -1)), float(min(center + reach, 1))
        return Gain(estimate, low, high, self.known, float(alone.mean()), float(together.mean()), self.method)


def validate(evidence: Evidence, options: MethodOptions) -> Validation:
    """With all labels known, a fifth is held out. Otherwise a tenth of the known, to stay near their real share."""
    folds = validation_folds(evidence, options.seed, 10 if len(evidence.hidden) else 5)
    alone, together = [], []
    for fold in log.track(folds, "Validating"):
        trial = evidence.hiding(fold)
        selection = selecting.select("ica", trial, options)
        trial, places = selection.of(trial), np.searchsorted(trial.hidden, fold)
        models = collective.fit(trial, selection.options)
        alone.append(models.local.predict(trial, fold))
        fitted = ica.Iterative(models, options.iterations or _SWEEPS)
        together.append(fitted.infer(trial)[places] if models.followed else alone[-1])
    known = round(100 * (len(evidence.known) - (len(folds[0]) if folds else 0)) / len(evidence.labels), 1)
    rows, nothing = np.concatenate([np.zeros(0, int), *folds]), np.zeros((0, len(evidence.classes)))
    independent, joint = (np.concatenate([nothing, *each]) for each in (alone, together))
    return Validation(evidence.labels[rows], independent, joint, known)


def through_attributes(evidence: Evidence, options: MethodOptions) -> Validation | None:
    """Links may help by the neighbors' attributes, which `ica` cannot see. None unless a stack is sure of that."""
    from relpipe._methods.stacked.training import Training

    if options.selects or not evidence.features.names or not any(each.direct for each in evidence.relations):
        return None
    linked = Training(evidence, options)
    if not len(linked.rows):
        return None
    linked.model()
    truth = evidence.labels[linked.rows]
    known = round(100 * (len(evidence.known) - len(linked.folds[0])) / len(evidence.labels), 1)
    found = Validation(truth, linked.independent, linked.validated(), known, "stacked")
    if (found.gain().low or 0) < _WORTHWHILE:
        return None
    alone = Training(evidence.only(paths=()), options)  # or the trees' gain on content would be put down to links
    alone.model()
    found = min(found, replace(found, independent=alone.validated()), key=lambda each: each.gain().estimate or 0)
    return found if (found.gain().low or 0) >= _WORTHWHILE else None


def verdict(gain: Gain, ranking: RankingGain | None, expectation: str, linked: bool) -> tuple[str, str]:
    """The verdict, and a sentence that gives it."""
    by_rule = expectation == "better"
    if not linked:
        return "independent", "Links cannot help: no path joins the target's rows."
    if gain.estimate is None or gain.low is None or gain.high is None:
        answer = "may help" if by_rule else "are unlikely to help"
        return (
            "collective" if by_rule else "independent",
            f"Too few labels are known to measure a gain; by the paper's rule alone, links {answer}.",
        )
    helps = round(gain.estimate, 3) >= max(_WORTHWHILE, (gain.high - gain.low) / (2 * _Z))
    sure = gain.low > 0 if helps else gain.high < 2 * _WORTHWHILE
    if ranking and ranking.low > 0 and ranking.collective - ranking.independent >= _WORTHWHILE:
        helps = sure = True
    elif ranking and not helps:
        sure = sure and ranking.high < 2 * _WORTHWHILE
    answer = f"Links {'' if sure else 'probably '}{'help' if helps else 'do not help enough to matter'}"
    answer += " through the neighbors' attributes" if gain.method == "stacked" else ""
    figures = (
        f"with {gain.known:g}% of the labels known, accuracy goes from {gain.independent:.1%} to {gain.collective:.1%} "
        f"({100 * gain.estimate:+.1f} points, 95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    )
    if ranking:
        figures += f", and ROC AUC for the rare rows from {ranking.independent:.3f} to {ranking.collective:.3f}"
    against = (
        "" if helps == by_rule else f", although the paper's rule expects {'a' if by_rule else 'no clear'} gain here"
    )
    return "collective" if helps else "independent", f"{answer}: {figures}{against}."
