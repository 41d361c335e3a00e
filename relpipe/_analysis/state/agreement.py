"""The first sign of today's state: a column agrees with today's history far better than it did with an earlier day's.

A total equals today's sum of the events, and no earlier sum. A fixed column agrees with each day's about equally well.
This needs no label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpipe._analysis.state.sample import StateSample
from relpipe._core.evidence import Floats

# History grows by a tenth between the two times, or by a half if it is as short as it may be. What it leaves
# unexplained of a fixed column then falls to two thirds at the least.
_MOST_LEFT = 0.65
_FEWEST_UNUSUAL = 10  # rows that differ from a column's commonest value
_STANDARD_ERRORS = 4.0
_RESAMPLES = 30


class Agreement(NamedTuple):
    """How well a doubtful feature follows the history, as a rank correlation that is 1 if no row is an exception."""

    history: str  # the name of the feature that it follows today
    today: float
    before: float


class HistoryRanks:
    """The ranks of the features of history that have passed, today and before."""

    def __init__(self, sample: StateSample) -> None:
        self._sample = sample
        self._rows = [np.flatnonzero(sample.is_today), np.flatnonzero(sample.is_before)]
        self._columns: list[tuple[int, float]] = []  # each with what stands for its blanks
        self._ranks = [np.zeros((len(rows), 0)) for rows in self._rows]

    def add(self, columns: Sequence[int]) -> None:
        """Trust some more features. One with blanks is ranked twice, with those first and with those last."""
        matrix = self._sample.inputs.matrix
        added = [(column, -np.inf) for column in columns]
        added += [(column, np.inf) for column in columns if np.isnan(matrix[:, column]).any()]
        values = self._values(added)
        self._columns += added
        self._ranks = [
            np.hstack([old, _ranks(values[rows])]) for old, rows in zip(self._ranks, self._rows, strict=True)
        ]

    def rise_in_agreement(self, columns: Sequence[int], least: float) -> Agreement | None:
        """Return the evidence, if a feature follows the history by at least `least` today, and far less before."""
        if not self._columns:
            return None
        values = self._values([(column, -np.inf) for column in columns])
        ranks = [_ranks(values[rows]) for rows in self._rows]
        today, before = (_correlations(own, history) for own, history in zip(ranks, self._ranks, strict=True))
        left = (1 - today.max(axis=1)) / np.maximum(1 - before.max(axis=1), 1e-9)
        is_varied = np.minimum(*(_unusual_rows(own) for own in ranks)) >= _FEWEST_UNUSUAL
        candidates = np.flatnonzero(is_varied & (today.max(axis=1) >= least) & (left <= _MOST_LEFT))
        rises = today.max(axis=1) - before.max(axis=1)
        for position in candidates[np.argsort(-rises[candidates], kind="stable")][:3]:
            followed = [int(today[position].argmax()), int(before[position].argmax())]
            name = self._sample.inputs.features[self._columns[followed[0]][0]].name
            variance = sum(
                _variance(own[:, position], history[:, column], is_shared=name in self._sample.shared)
                for own, history, column in zip(ranks, self._ranks, followed, strict=True)
            )
            if rises[position] > _STANDARD_ERRORS * np.sqrt(variance) + 1e-9:
                return Agreement(name, float(today[position].max()), float(before[position].max()))
        return None

    def _values(self, columns: Sequence[tuple[int, float]]) -> Floats:
        values = self._sample.inputs.matrix[:, [column for column, _ in columns]]
        return np.where(np.isnan(values), [blank for _, blank in columns], values)


def _ranks(values: Floats) -> Floats:
    """Return each column's ranks, less their mean. Ties share theirs."""
    return np.asarray(pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2)


def _correlations(own: Floats, others: Floats) -> Floats:
    """Return the size of each pair's rank correlation, as a share of the most that the ties of the first allow."""
    most = np.square(own).sum(axis=0)
    return np.asarray(np.abs(own.T @ others) / np.maximum(most, 1e-9)[:, None])


def _unusual_rows(ranks: Floats) -> Floats:
    return np.asarray((ranks != np.median(ranks, axis=0)).sum(axis=0))


def _variance(own: Floats, history: Floats, *, is_shared: bool) -> float:
    """Return the variance of one correlation, by the bootstrap. Rows that share a history are drawn together."""
    group_of_row = np.unique(history, return_inverse=True)[1] if is_shared else np.arange(len(own))
    groups = int(group_of_row.max()) + 1
    random = np.random.default_rng(0)
    correlations = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(random.integers(groups, size=groups), minlength=groups)
        rows = np.repeat(np.arange(len(own)), times_drawn[group_of_row])
        correlations.append(_correlations(_ranks(own[rows]), _ranks(history[rows]))[0, 0])
    return float(np.var(correlations))
