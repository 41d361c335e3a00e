"""Judging links by ROC AUC, for targets where one class has nearly all rows and accuracy can hardly move."""

import numpy as np
from scipy import special

from relpipe._analysis.diagnosis.results import RankingGain
from relpipe._core.evidence import Floats, Ints

_DOMINANT = 0.9
_LEAST_RARE = 3


def compare(truth: Ints, independent: Floats, collective: Floats) -> RankingGain | None:
    """Return both ROC AUCs of the commonest class against the rest, with DeLong's interval for the difference."""
    if not len(truth):
        return None
    common = np.bincount(truth).argmax()
    rare = truth != common
    if rare.mean() > 1 - _DOMINANT + 1e-9 or rare.sum() < _LEAST_RARE:
        return None
    (rare_before, common_before), (rare_after, common_after) = (
        (1 - _below(it[rare], it[~rare]), _below(it[~rare], it[rare]))
        for it in (independent[:, common].round(12), collective[:, common].round(12))
    )
    changes = rare_after - rare_before, common_after - common_before
    reach = special.stdtrit(rare.sum() - 1, 0.975) * np.sqrt(sum(each.var(ddof=1) / len(each) for each in changes))
    before, after = float(rare_before.mean()), float(rare_after.mean())
    return RankingGain(before, after, max(after - before - float(reach), -1), min(after - before + float(reach), 1))


def _below(scores: Floats, others: Floats) -> Floats:
    """Return for each score the share of the others that are lower. A tie counts half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))
