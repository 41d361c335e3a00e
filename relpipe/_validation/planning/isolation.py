"""Hiding whole groups or regions, so that tested rows have as few known neighbors as the rows to predict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from relpipe._core.differences import sampled
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._validation.planning.neighbors import Adjacency
from relpipe._validation.planning.periods import LEAST_VISIBLE

_MOST_TESTED = 10_000  # in one fold
_STEPS, _ONWARD = 12, 0.9  # of the diffusion that grows a region
_MOST_OF_A_CLASS = 0.7  # in one region


@dataclass(frozen=True, eq=False)
class Isolation:
    """The rows that each fold hides along one adjacency."""

    along: Adjacency
    hides: Mask  # (folds, rows)
    covered: Mask  # the rows that are not to be hidden one by one
    level: float  # the exposure that the hidden rows are meant to stay within


def whole_groups(
    along: Adjacency, known: Ints, parts: int, random: np.random.Generator, share: float, kept: Floats
) -> Isolation:
    """Deal a share of the groups to the folds. Each leaves as many of its members visible as a draw from `kept`."""
    known = random.permutation(known)
    _, group, sizes = np.unique(along.groups[known], return_inverse=True, return_counts=True)
    order = random.permutation(len(sizes))
    before = np.cumsum(sizes[order]) - sizes[order]
    taken = order[(before < share * len(known)) | (np.arange(len(order)) < parts)]
    taken = taken[np.argsort(-sizes[taken], kind="stable")]
    fold, turn = np.full(len(sizes), -1), np.arange(len(taken))
    fold[taken] = np.where(turn // parts % 2, -1 - turn, turn) % parts  # back and forth, so that sizes even out
    by_group = np.argsort(group, kind="stable")
    place = np.empty(len(known), int)
    place[by_group] = np.arange(len(known)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    left = np.minimum(random.choice(kept, len(sizes)), sizes - 1)
    hides, covered = np.zeros((parts, len(along.groups)), bool), np.zeros(len(along.groups), bool)
    hides[:, known] = (fold[group] == np.arange(parts)[:, None]) & (place >= left[group])
    covered[known] = fold[group] >= 0
    return Isolation(along, hides, covered, float(kept.max()))


def regions(
    along: Adjacency, evidence: Evidence, parts: int, random: np.random.Generator, share: float, starts: float
) -> Isolation:
    """Give each fold the known rows around some random starts, as far as a diffusion from them reaches first."""
    known, rows = evidence.known, len(evidence.labels)
    degrees, hides = along.degrees() + 1, np.zeros((parts, rows), bool)
    room = np.ceil(_MOST_OF_A_CLASS * evidence.prior * len(known))
    for hidden in hides:
        fresh = random.permutation(known[~hides[:, known].any(axis=0)])
        start = np.zeros(rows)
        start[fresh] = (1 + np.arange(len(fresh)) / starts) ** -12.0  # later rows start once earlier ones run dry
        reached = start
        for _ in range(_STEPS):
            reached = _ONWARD * (along.sums(reached) + reached) / degrees + (1 - _ONWARD) * start
        nearest = known[np.argsort(-reached[known], kind="stable")]
        for label, most in enumerate(room):
            nearest = np.delete(nearest, np.flatnonzero(evidence.labels[nearest] == label)[int(most) :])
        hidden[nearest[: max(round(share * len(known) / parts), 1)]] = True
    return Isolation(along, hides, np.asarray(hides.any(axis=0) | (share == 1)), 1.0)


def ways_to_isolate(
    along: Adjacency, evidence: Evidence, parts: int, random: np.random.Generator, share: float, exposures: Floats
) -> Iterator[Isolation]:
    """Yield the ways that might give a share of the tested rows these exposures."""
    if along.is_partition:
        yield whole_groups(along, evidence.known, parts, random, share, exposures)
        return
    graph = along.matrix if not along.shared else None
    if graph is not None:
        parts_of_graph = Adjacency.of_groups(along.name, connected_components(graph, directed=False)[1])
        yield whole_groups(parts_of_graph, evidence.known, parts, random, share, np.zeros(1))
    size = len(evidence.known) / parts
    for starts in sorted({1.0, *(max(size / each, 1.0) for each in (20, 2))}):
        yield regions(along, evidence, parts, random, 1.0, starts)
    yield regions(along, evidence, parts, random, 0.5, 1.0)


def isolating(folds: Sequence[Fold], ways: Sequence[Isolation], known: Ints) -> list[Fold]:
    """Return random folds, or those of periods, with the rows of some isolations hidden as well."""
    result = []
    for at, fold in enumerate(folds):
        if ways:
            hides = [way.hides[at % len(way.hides)] for way in ways]
            apart = np.flatnonzero(np.any(hides, axis=0))
            if fold.after is None:
                hidden = tested = np.union1d(apart, fold.hidden[~np.any([it.covered[fold.hidden] for it in ways], 0)])
            else:
                hidden, tested = np.union1d(apart, fold.hidden), fold.tested
            isolated = {way.along.name: np.flatnonzero(rows) for way, rows in zip(ways, hides, strict=True)}
            fold = Fold(hidden, tested, np.full(len(tested), fold.weights[0]), fold.after, isolated)
        least = LEAST_VISIBLE * len(known) if ways and fold.after is None else 1
        if len(tested := sampled(fold.tested, _MOST_TESTED)) and len(known) - len(fold.hidden) >= least:
            result.append(replace(fold, tested=tested, weights=np.full(len(tested), fold.weights[0])))
    return result
