"""Weighting tested rows, so that each trait is as common among them as among the rows to predict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.differences import sampled, shares_differ
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold, effective_size
from relpipe._validation.planning import neighbors

_FEWEST_ROWS = 15  # that may carry all the weight
_ROUNDS = 30
_NEGLIGIBLE = 0.02  # of the mean weight
_LEAST_SHIFT, _MOST_TRAITS = 0.08, 6
_MOST_COMPARED, _MOST_CELLS = 5000, 500_000
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class Trait(NamedTuple):
    """Something that a row has or lacks."""

    name: str
    tested: Mask  # fold after fold
    share: float  # of the rows to predict


def rake(traits: Sequence[Trait], start: Floats) -> tuple[Floats, float]:
    """Adjust weights by iterative proportional fitting. Return them, and the most by which a trait is still off."""
    weights, rows = start / start.mean(), len(start)
    for _ in range(_ROUNDS):
        for trait in traits:
            having = int(trait.tested.sum())
            wanted = np.clip(trait.share, 1 - (rows - having) / _FEWEST_ROWS, having / _FEWEST_ROWS)
            wanted, found = np.clip(wanted, 1e-4, 1 - 1e-4), np.average(trait.tested, weights=weights)
            if 0 < having < rows and rows >= 2 * _FEWEST_ROWS:
                weights *= np.where(trait.tested, wanted / max(found, 1e-12), (1 - wanted) / max(1 - found, 1e-12))
                weights = np.clip(weights / weights.mean(), 1e-9, rows / _FEWEST_ROWS)
    weights[weights < _NEGLIGIBLE] = 0
    off = (abs(np.average(trait.tested, weights=weights) - trait.share) for trait in traits)
    return weights / weights[weights > 0].mean(), float(max(off, default=0))


def weighted(folds: Sequence[Fold], weights: Floats) -> list[Fold]:
    """Give folds their weights. Rows that have none are not tested."""
    parts = np.split(weights, np.cumsum([len(fold.tested) for fold in folds])[:-1])
    return [replace(fold, weights=its).testing(its > 0) for fold, its in zip(folds, parts, strict=True) if its.any()]


def shifted_traits(evidence: Evidence, tested: Ints, asked: Ints) -> list[Trait]:
    """Return the few features and degrees in which the rows to predict differ the most from random known rows."""
    most = int(np.clip(_MOST_CELLS // (len(evidence.features.number_names) + 1), 1000, _MOST_COMPARED))
    places, asked = sampled(np.arange(len(tested)), most), sampled(asked, most)
    table = _Traits(evidence, asked)
    mine, wanted = table.of(tested[places]), table.of(asked).mean(axis=0)
    traits: list[Trait] = []
    picked: list[int] = []
    weights: Floats = np.ones(len(places))
    while len(picked) < _MOST_TRAITS and len(wanted):
        found = weights @ mine / weights.sum()
        differs = shares_differ(found, effective_size(weights), wanted, len(asked), len(wanted))
        shifts = np.abs(found - wanted) * differs
        shifts[picked] = 0
        if shifts.max() < _LEAST_SHIFT:
            break
        picked.append(at := int(shifts.argmax()))
        traits.append(Trait(table.names[at], mine[:, [at]].toarray().ravel() > 0, float(wanted[at])))
        weights = rake(traits, np.ones(len(places)))[0]
    if not traits or len(places) == len(tested):
        return traits
    whole = table.of(tested)[:, picked].toarray() > 0
    return [trait._replace(tested=column) for trait, column in zip(traits, whole.T, strict=True)]


class _Traits:
    """Each indicator, and whether each number and degree is past some quantiles of the rows to predict."""

    def __init__(self, evidence: Evidence, asked: Ints) -> None:
        self._features, self._paths = evidence.features, [it for it in neighbors.of_paths(evidence) if not it.shared]
        numbers = np.sort(np.nan_to_num(self._numbers(asked), nan=-np.inf), axis=0)
        self._cuts = numbers[[int(len(asked) * quantile) for quantile in _QUANTILES]]
        names = [*(it.attribute for it in self._features.number_names), *(it.name for it in self._paths)]
        self.names = [*names * len(_QUANTILES), *(it.attribute for it in self._features.indicator_names)]

    def of(self, rows: Ints) -> sparse.csr_array:
        numbers = self._numbers(rows)
        # With ties, the low cuts count the rows from them on and the high cuts those past them.
        past = [numbers >= cut if at < len(_QUANTILES) / 2 else numbers > cut for at, cut in enumerate(self._cuts)]
        blocks = [sparse.csr_array(np.hstack(past), dtype=np.float32), self._features.indicators[rows].sign()]
        return sparse.hstack(blocks, format="csr")

    def _numbers(self, rows: Ints) -> Floats:
        return np.column_stack([self._features.numbers[rows], *(path.degrees(rows) for path in self._paths)])
