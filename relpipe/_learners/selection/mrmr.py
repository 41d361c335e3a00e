"""Minimum redundancy, maximum relevance (Ding and Peng), computed exactly from sparse counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._learners.selection.levels import Levels

_TIE = 1e-11
_LEAST_REDUNDANCY = 1e-4  # added to the quotient's divisor, as in Peng's own program
_MOST_PAIRS = 20_000_000_000


class FeatureRanking(NamedTuple):
    """The selected columns in the order of selection, with their relevance and redundancy."""

    columns: Ints
    relevance: Floats
    redundancy: Floats  # the mean mutual information with the earlier picks


def relevance_to(labels: Ints, levels: Levels) -> Floats:
    """Return each feature's mutual information with the labels."""
    order = np.argsort(labels, kind="stable")
    return levels.information(np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)[1:])


def rank(levels: Levels, relevance: Floats, names: Sequence[object], count: int, scheme: str) -> FeatureRanking:
    """Greedily pick `count` features, or all that vary if those are fewer. The first name wins a tie."""
    barred = np.where(levels.entropy > _TIE, 0, -np.inf)
    count = min(count, int(np.count_nonzero(barred == 0)))
    if count * levels.features > _MOST_PAIRS:
        raise DataError(
            f"picking {count:,} of {levels.features:,} features compares more than {_MOST_PAIRS:,} pairs. Pick fewer."
        )
    picks, redundancies, total = [], [], np.zeros(levels.features)
    for number in range(count):
        redundancy = total / max(number, 1)
        if scheme == "quotient" and number:
            score = relevance / (redundancy + _LEAST_REDUNDANCY) + barred
        else:
            score = relevance - (scheme == "difference") * redundancy + barred
        top = score.max()
        pick = min(np.flatnonzero(score >= top - _TIE * max(1, top)).tolist(), key=names.__getitem__)  # type: ignore[arg-type]
        picks.append(pick)
        redundancies.append(redundancy[pick])
        barred[pick] = -np.inf
        total += levels.information(levels.groups(pick))
    columns = np.array(picks, dtype=np.intp)
    return FeatureRanking(columns, relevance[columns], np.array(redundancies))


def rank_content(evidence: Evidence, count: int, scheme: str, relevance: Floats | None = None) -> FeatureRanking:
    """Rank the evidence's features, using the known rows only."""
    levels = Levels.of(evidence.features.take(evidence.known).matrix())
    if relevance is None:
        relevance = relevance_to(evidence.labels[evidence.known], levels)
    return rank(levels, relevance, [feature.name for feature in evidence.features.names], count, scheme)
