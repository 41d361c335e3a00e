"""Rank correlations, scaled so that a flag or a tier can reach 1 too."""

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats

_RESAMPLES = 30
_BLENDED = 3  # columns, which are enough for a sum of products, or for a score of recency, frequency and spend
_LEAST_NEW = 1e-4  # of a column's variance, which the chosen ones must leave unexplained


def ranks_of(values: Floats) -> Floats:
    """Return each column's ranks, less their mean. Ties share theirs."""
    return np.asarray(pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2)


def correlations(own: Floats, others: Floats) -> Floats:
    """Return the size of each pair's rank correlation, as a share of the most that the ties of the first allow."""
    most = np.square(own).sum(axis=0)
    return np.asarray(np.abs(own.T @ others) / np.maximum(most, 1e-9)[:, None])


def variance_of_correlation(own: Floats, other: Floats, by_value: bool) -> float:
    """Return the variance of one correlation, by the bootstrap. With `by_value`, ties of `other` are drawn together."""
    group_of_row = np.unique(other, return_inverse=True)[1] if by_value else np.arange(len(own))
    groups = int(group_of_row.max()) + 1
    random = np.random.default_rng(0)
    resampled = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(random.integers(groups, size=groups), minlength=groups)
        rows = np.repeat(np.arange(len(own)), times_drawn[group_of_row])
        resampled.append(correlations(ranks_of(own[rows]), ranks_of(other[rows]))[0, 0])
    return float(np.var(resampled))


def best_blend(own: Floats, others: Floats) -> tuple[list[int], Floats]:
    """Choose the few columns that explain some ranks best, one at a time. Return them and the ranks of that fit."""
    least = _LEAST_NEW * np.square(others).sum(axis=0) + 1e-9
    members = []
    unexplained = own
    for _ in range(_BLENDED):
        sizes = np.square(others).sum(axis=0)
        gains = np.where(sizes > least, np.square(unexplained @ others) / np.maximum(sizes, least), 0)
        if not gains.any():
            break
        members.append(int(gains.argmax()))
        direction = others[:, members[-1]] / np.sqrt(sizes[members[-1]])
        unexplained = unexplained - direction * (direction @ unexplained)
        others = others - np.outer(direction, direction @ others)
    return members, ranks_of((own - unexplained).round(6))[:, 0]
