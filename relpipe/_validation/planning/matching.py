"""Changing folds until their tested rows have as few known neighbors as the rows to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from relpipe._core.differences import sampled, share_in_words, shares_differ
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold, effective_size
from relpipe._core.names import quoted
from relpipe._validation.planning import isolation, neighbors
from relpipe._validation.planning.isolation import Isolation
from relpipe._validation.planning.neighbors import Adjacency
from relpipe._validation.planning.periods import plain_names
from relpipe._validation.planning.weights import Trait

_LEAST_LACK = 0.05
_LEAST_SURPLUS = 0.15  # hiding a fifth of the labels gives up to .08 by itself
_MOST_WAYS, _MOST_TRIED, _MOST_WEIGHTED = 3, 6, 4
_WEIGHTS_SUFFICE = 0.3  # where periods have this share of the new rows that are wanted


class Lack(NamedTuple):
    """More rows to predict than tested rows have an exposure of at most `level` along an adjacency."""

    along: Adjacency
    level: float
    in_asked: float
    in_tested: float


@dataclass
class MatchedFolds:
    """Folds for some of the rows to predict, with the traits by which their tested rows are still to be weighted."""

    folds: list[Fold]
    ways: list[Isolation] = field(default_factory=list)
    lacks: list[Lack] = field(default_factory=list)  # that each way is there for
    traits: list[Trait] = field(default_factory=list)
    clusters: Ints | None = None

    def in_words(self, share: float) -> list[tuple[str, str]]:
        """Return which rows each way holds out, and why. `share` is of the rows to predict that these folds are for."""
        said = []
        for way, lack in zip(self.ways, self.lacks, strict=True):
            name, subject = quoted(plain_names([way.along.name])[0]), share_in_words(share * lack.in_asked)
            if not lack.along.is_partition:
                few = "few known neighbors" if lack.level else "no known neighbor"
                said.append((f"whole regions along {name}", f"{subject} have {few} along it"))
            elif lack.level:
                few = f"at most {lack.level:g} known" if lack.level > 1 else "at most one known"
                said.append((f"groups of {name} with few labels left", f"{subject} are in groups with {few}"))
            else:
                said.append((f"whole groups of {name}", f"{subject} are in groups with no known label"))
        return said


class Matcher:
    """Compares the known neighbors of some rows to predict with those of tested rows."""

    def __init__(self, evidence: Evidence, asked: Ints, parts: int, seed: int) -> None:
        self._evidence, self._parts, self._random = evidence, parts, np.random.default_rng(seed)
        self._asked, self._labeled = sampled(asked), evidence.labels != HIDDEN
        everything = [*neighbors.of_paths(evidence), *neighbors.of_values(evidence, asked)]
        self._exposures = {along: along.exposure(self._labeled, self._asked) for along in everything}

    def match(self, plain: Sequence[Fold]) -> MatchedFolds:
        """Add one way of isolating rows after another, each time the one that leaves the least difference."""
        known, by_period = self._evidence.known, plain[0].after is not None
        found = MatchedFolds(isolation.isolating(plain, [], known))
        screened = found.folds if by_period or len(known) < 5000 else found.folds[:1]
        exposures = {along: along.in_folds(self._labeled, screened) for along in self._exposures}
        suspects = lacks = self._lacks(exposures, len(self._asked))
        suspected = [lack.along for lack in suspects[: 2 * _MOST_TRIED]]
        while len(found.ways) < _MOST_WAYS:
            lacks = [it for it in lacks if not by_period or it.in_tested < _WEIGHTS_SUFFICE * it.in_asked]
            tried = [(lack, way) for lack in lacks[:_MOST_TRIED] for way in self._ways(lack, by_period)]
            trials = [isolation.isolating(plain, [*found.ways, way], known) for _, way in tried]
            distances = [self._distance(folds, suspected) for folds in (found.folds, *trials)]
            if not (best := int(np.argmin(np.round(distances, 9)))):
                break
            lack, way = tried[best - 1]
            found = MatchedFolds(
                trials[best - 1], [*found.ways, way], [*found.lacks, lack], [], self._clusters(found, way)
            )
            rest = [along for along in suspected if all(along is not it.along for it in found.lacks)]
            lacks = self._lacks({it: it.in_folds(self._labeled, found.folds) for it in rest}, self._worth(found))
        levels = [(it.along, it.level) for it in found.lacks]
        # Few rows to predict can differ from the tested ones by chance, and what they get depends on that too.
        levels += [(it.along, 0.0 if it.along.is_partition and found.ways else it.level) for it in suspects]
        levels = levels[: len(found.lacks) + _MOST_WEIGHTED] + self._surpluses(exposures)[:1]
        levels += [(it.along, level) for it in found.lacks for level in it.along.levels if level < it.level]
        for along, level in dict.fromkeys(levels):
            tested, share = (
                along.in_folds(self._labeled, found.folds) <= level,
                np.mean(self._exposures[along] <= level),
            )
            if not found.ways or along.is_partition or any(along is it.along for it in (*found.lacks, *lacks)):
                found.traits.append(Trait(along.name, tested, float(share)))
        return found

    def _lacks(self, exposures: dict[Adjacency, Floats], asked: float) -> list[Lack]:
        """Return where the rows to predict clearly see fewer labels than tested rows, the largest difference first."""
        found = []
        for along, tested in exposures.items():
            theirs, mine = (_up_to(it, along.levels) for it in (self._exposures[along], tested))
            clear = shares_differ(theirs, asked, mine, len(tested), len(exposures) * len(along.levels))
            sizes = (theirs - mine) * clear
            if sizes.max() >= _LEAST_LACK:
                at = int(np.argmax(sizes >= 0.9 * sizes.max()))
                found.append(Lack(along, float(along.levels[at]), float(theirs[at]), float(mine[at])))
        return sorted(found, key=lambda lack: round(lack.in_tested - lack.in_asked, 9))

    def _surpluses(self, exposures: dict[Adjacency, Floats]) -> list[tuple[Adjacency, float]]:
        """Return the paths along which the tested rows more often see no label at all."""
        shares = {it: (np.mean(found == 0), np.mean(self._exposures[it] == 0)) for it, found in exposures.items()}
        return [
            (along, 0.0)
            for along, (mine, theirs) in sorted(shares.items(), key=lambda it: it[1][1] - it[1][0])
            if along.name in self._evidence.paths
            and mine - theirs >= _LEAST_SURPLUS
            and shares_differ(mine, len(exposures[along]), theirs, len(self._asked), len(exposures))
        ]

    def _ways(self, lack: Lack, by_period: bool) -> list[Isolation]:
        share = 1.0 if by_period else (lack.in_asked - lack.in_tested) / (1 - lack.in_tested)
        share, exposures = 1.0 if share > 0.9 else max(share, 0.3), self._exposures[lack.along]
        low = exposures[exposures <= lack.level]
        return list(isolation.ways_to_isolate(lack.along, self._evidence, self._parts, self._random, share, low))

    def _distance(self, folds: Sequence[Fold], along: Sequence[Adjacency]) -> float:
        """Return the sum of the Kolmogorov distances between the exposures of tested rows and of rows to predict."""
        if len(folds) < 2 and along:
            return np.inf
        pairs = ((it.in_folds(self._labeled, folds), self._exposures[it], it.levels) for it in along)
        return float(sum(np.abs(_up_to(mine, levels) - _up_to(theirs, levels)).max() for mine, theirs, levels in pairs))

    def _clusters(self, found: MatchedFolds, way: Isolation) -> Ints | None:
        """Return the largest groups so far. Only the rows that see few labels share their group's fate."""
        if not way.along.is_partition:
            return found.clusters
        rows = np.arange(len(self._labeled))
        together = np.where(self._labeled, way.covered, way.along.exposure(self._labeled, rows) <= way.level)
        clusters = np.unique(np.where(together, way.along.groups, -1 - rows), return_inverse=True)[1]
        return clusters if found.clusters is None or clusters.max() < found.clusters.max() else found.clusters

    def _worth(self, found: MatchedFolds) -> float:
        """Return how many independent rows the rows to predict are worth."""
        if found.clusters is None:
            return len(self._asked) / 10  # neighbors in a region are alike too
        return effective_size(np.bincount(found.clusters[self._asked]))


def _up_to(exposures: Floats, levels: Floats) -> Floats:
    return np.asarray((exposures[:, None] <= levels).mean(axis=0))
