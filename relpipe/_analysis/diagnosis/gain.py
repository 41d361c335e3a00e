"""How much collective classification gains, measured on held-out known rows, and the verdict that follows."""

import numpy as np

from relpipe._analysis.diagnosis.results import Gain, RankingGain
from relpipe._backends.base import LinkTrial
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions

_WORTHWHILE = 0.015
_Z = 1.96


def measure(trial: LinkTrial) -> Gain:
    """Return the collective method's gain in accuracy, with its 95% interval."""
    if not len(trial.truth):
        return Gain(None, None, None, trial.known, None, None)
    alone, together = (each.argmax(axis=1) == trial.truth for each in (trial.independent, trial.collective))
    estimate, rows = float(together.mean() - alone.mean()), len(alone)
    # Agresti and Min's interval for paired proportions, which stays honest when few rows differ.
    wins, losses = (together > alone).sum() + 0.5, (together < alone).sum() + 0.5
    center = (wins - losses) / (rows + 2)
    reach = _Z * np.sqrt(wins + losses - (wins - losses) ** 2 / (rows + 2)) / (rows + 2)
    low, high = float(max(center - reach, -1)), float(min(center + reach, 1))
    return Gain(estimate, low, high, trial.known, float(alone.mean()), float(together.mean()), trial.method)


def through_attributes(evidence: Evidence, options: MethodOptions) -> LinkTrial | None:
    """Try whether links help through the neighbors' attributes, which `ica` cannot see. Return None unless sure."""
    from relpipe._methods.stacked.training import Training

    if options.selects or not evidence.features.names or not any(each.direct for each in evidence.relations):
        return None
    linked = Training(evidence, options)
    if not len(linked.rows):
        return None
    linked.model()
    truth = evidence.labels[linked.rows]
    known = round(100 * (len(evidence.known) - len(linked.folds[0])) / len(evidence.labels), 1)
    found = LinkTrial(truth, linked.independent, linked.validated(), known, "stacked")
    if (measure(found).low or 0) < _WORTHWHILE:
        return None
    alone = Training(evidence.only(paths=()), options)  # or the trees' gain on content would be put down to links
    alone.model()
    found = min(found, found._replace(independent=alone.validated()), key=lambda each: measure(each).estimate or 0)
    return found if (measure(found).low or 0) >= _WORTHWHILE else None


def verdict(gain: Gain, ranking: RankingGain | None, expectation: str, linked: bool) -> tuple[str, str]:
    """Return the verdict, and a sentence that gives it."""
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
