"""Codes that are new in the rows to predict, such as the serial numbers of new lots.

Their n-grams would name a held-out row's lot, and tell nothing of the rows to predict. No fold could imitate that.
"""

import os

import numpy as np

from relpipe._core.differences import MOST_COMPARED, sampled, shares_differ
from relpipe._core.evidence import Evidence, Ints, Text

_UNUSUAL, _LESS_OFTEN = 0.25, 0.9


def new_codes(evidence: Evidence, asked: Ints) -> list[str]:
    """Return the codes whose start or end is far less often like a known row's in the rows to predict, or is blank."""
    with_words = {it.attribute for it in evidence.features.names}
    codes = [it for it in evidence.features.texts if it.attribute not in with_words]
    mine, theirs, found = sampled(evidence.known, MOST_COMPARED), sampled(asked, MOST_COMPARED), []
    for text in codes if len(asked) and len(mine) else ():
        for step in (1, -1):
            of_known, of_asked = _shared(text, evidence.known, mine, theirs, step)
            usual = max(np.quantile(of_known, _UNUSUAL, method="lower"), 1)
            a, b = np.mean(of_known >= usual), np.mean(of_asked >= usual)
            if b < _LESS_OFTEN * a and shares_differ(float(a), len(mine), float(b), len(theirs), 2 * len(codes)):
                found.append(text.attribute)
                break
    return found


def _shared(text: Text, known: Ints, mine: Ints, theirs: Ints, step: int) -> tuple[Ints, Ints]:
    """Return how many first characters, or last, some rows share with the known row that is most like each."""
    values = np.array([*(it[::step] for it in text.values), ""], object)
    ordered = np.array(["", *sorted(values[text.of_row[known]]), "", ""], object)

    def lengths(rows: Ints, itself: int) -> Ints:
        codes = values[text.of_row[rows]]
        after = np.searchsorted(ordered[1:-2], codes) + 1
        sides = zip(codes, ordered[after - 1], ordered[after + itself], strict=True)
        return np.array([max(len(os.path.commonprefix([it, other])) for other in near) for it, *near in sides])  # noqa: RUF071

    return lengths(mine, 1), lengths(theirs, 0)
