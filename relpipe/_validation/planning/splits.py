"""Which rows train and which are tested: k-fold, snowball, by period or by group."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints, Links
from relpipe._core.names import counted, quoted
from relpipe._core.options import EvaluationOptions
from relpipe._validation.folds import random_folds

_MOST_GROUPS = 20  # to leave out one at a time
_MOST_PERIODS = 100
_LEAST_PERIOD = 20  # labeled rows


@dataclass(frozen=True)
class Split:
    """The training and test rows of one fold. Each side may hold unlabeled rows, and a row on neither takes no part."""

    train: Ints
    test: Ints


def make_splits(evidence: Evidence, options: EvaluationOptions, by: Floats | None, seed: int) -> list[Split]:
    """Return the splits of one repeat. `by` holds each row's period or group as a number, or NaN."""
    if by is None:
        if options.split == "kfold":
            parts = [fold.tested for fold in random_folds(evidence, options.folds, seed)]
        else:
            random = np.random.default_rng(seed)
            parts = [snowball(evidence, 1 / options.folds, random) for _ in range(options.folds)]
        return [Split(np.delete(np.arange(len(evidence.labels)), part), part) for part in parts]
    placed = np.flatnonzero(~np.isnan(by))
    if blank := len(by) - len(placed):
        log.warn(f"Left out of the evaluation: {counted(blank, 'row')} where {quoted(options.split_by)} is blank.")
    value = np.unique(by[placed], return_inverse=True)[1]
    sizes = np.bincount(value, evidence.labels[placed] != HIDDEN)
    if np.count_nonzero(sizes) < 2:
        raise DataError(
            f"{quoted(options.split_by)} has fewer than two values among labeled rows. Split by another column."
        )
    if options.split == "temporal":
        period = _periods(sizes, options.folds)[value]
        return [Split(placed[period == at], placed[period == at + 1]) for at in range(period.max())]
    fold = _group_folds(sizes, options.folds)[value]
    return [Split(placed[fold != at], placed[fold == at]) for at in np.unique(fold[evidence.labels[placed] != HIDDEN])]


def _periods(sizes: Ints, folds: int) -> Ints:
    """Give each value its own period, unless it has too few labeled rows to learn from: then it joins the next."""
    least = sizes.sum() / (folds + 1)
    if np.count_nonzero(sizes) <= _MOST_PERIODS:
        least = min(least, _LEAST_PERIOD)
    period, number, held = np.zeros(len(sizes), int), 0, 0.0
    for at, remaining in enumerate(np.cumsum(sizes[::-1])[::-1]):
        if sizes[at] and held and (min(held, 2 * remaining) >= least or (not number and remaining == sizes[at])):
            number, held = number + 1, 0
        period[at], held = number, held + sizes[at]
    if number + 1 < np.count_nonzero(sizes):
        log.note(f"Joined {np.count_nonzero(sizes):,} values into {number + 1} periods, so that each has enough rows.")
    return period


def _group_folds(sizes: Ints, folds: int) -> Ints:
    if np.count_nonzero(sizes) <= max(_MOST_GROUPS, folds):
        return np.arange(len(sizes))
    fold, loads = np.zeros(len(sizes), int), np.zeros(folds)
    for group in np.argsort(-sizes, kind="stable"):
        fold[group] = loads.argmin()
        loads[fold[group]] += sizes[group]
    return fold


def snowball(evidence: Evidence, share: float, random: np.random.Generator) -> Ints:
    """Grow a sample from a random row until it holds a share of each class (Sen et al.).

    Each turn belongs to a class, and takes a random row of it that borders the sample. Where the border has run out of
    that class, the sample restarts anywhere. It follows direct paths, or shared entities where there are none. Rows
    without a label count as a class.
    """
    labels, neighbors = evidence.labels, _Neighbors(evidence)
    sizes = np.bincount(labels[evidence.known], minlength=len(evidence.classes))
    wanted = np.round(share * sizes).astype(int)
    wanted[sizes.argmax()] = max(wanted.max(), 1)
    turns = np.repeat([*range(len(sizes)), HIDDEN], [*wanted, round(share * len(evidence.hidden))])
    elsewhere = {label: iter(random.permutation(np.flatnonzero(labels == label))) for label in np.unique(turns)}
    border: dict[int, list[int]] = defaultdict(list)
    taken, seen = [], np.zeros(len(labels), bool)
    for label in random.permutation(turns).tolist():
        if waiting := border[label]:
            at = random.integers(len(waiting))
            waiting[at], waiting[-1] = waiting[-1], waiting[at]
            row = waiting.pop()
        else:
            row = next(each for each in elsewhere[label] if not seen[each])
        taken.append(row)
        seen[row] = True
        for near in neighbors.of(row):
            fresh = near[~seen[near]]
            seen[fresh] = True
            for other, its in zip(fresh.tolist(), labels[fresh].tolist(), strict=True):
                border[its].append(other)
    return np.sort(taken)


class _Neighbors:
    def __init__(self, evidence: Evidence) -> None:
        relations = [evidence.relations[places[0]] for places in evidence.paths.values()]
        relations = [each for each in relations if each.direct] or relations
        self._links = [each.matrix + each.matrix.T for each in relations if isinstance(each, Links)]
        self._members = [
            (each.matrix, each.matrix.T.tocsr(), set[int]()) for each in relations if not isinstance(each, Links)
        ]

    def of(self, row: int) -> Iterator[Ints]:
        """Yield a row's neighbors. An entity's members are given only the first time that it is met."""
        for matrix in self._links:
            yield _row(matrix, row)
        for entities, members, opened in self._members:
            for entity in _row(entities, row).tolist():
                if entity not in opened:
                    opened.add(entity)
                    yield _row(members, entity)


def _row(matrix: sparse.csr_array, row: int) -> Ints:
    return np.asarray(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]])
