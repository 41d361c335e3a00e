"""The lists that a method made in a trial, against the pairs that were to be found."""

import math
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._graph.pairs.products import Matrix
from relpipe._targets.rankings import NO_ITEM, Lists, scores_of_rows

_MOST_RISE = 1.8


@dataclass(frozen=True)
class CheckedLists:
    """Some rows' lists. Only the rows that have a true item are scored."""

    lists: Lists
    is_hit: Mask  # of each place in each list
    relevant: Ints  # how many true items each row has

    @classmethod
    def of(cls, lists: Lists, truth: Matrix, is_scored: Mask | None = None) -> "CheckedLists":
        own = truth[lists.rows]
        sizes, width = np.diff(own.indptr), truth.shape[1]
        places = np.arange(len(sizes), dtype=np.int64)
        is_hit = np.isin(places[:, None] * width + lists.items, np.repeat(places, sizes) * width + own.indices)
        return cls(
            lists, is_hit & (lists.items != NO_ITEM), sizes if is_scored is None else sizes * is_scored[lists.rows]
        )

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(self.relevant))

    def of_rows(self, metric: str) -> Floats:
        """Return the score of each row that is scored."""
        return scores_of_rows(metric, self.is_hit, self.relevant)[self.relevant > 0]

    def score(self, metric: str) -> float:
        return float(self.of_rows(metric).mean()) if self.scored else math.nan

    def standard_error(self, metric: str) -> float:
        return _standard_error(self.of_rows(metric))

    def gain_over(self, other: "CheckedLists", metric: str) -> tuple[float, float]:
        """Return by how much it beats other lists of the same rows, and the standard error of that."""
        differences = self.of_rows(metric) - other.of_rows(metric)
        return (float(differences.mean()) if self.scored else 0.0), _standard_error(differences)

    def with_probabilities(self, probabilities: Floats) -> "CheckedLists":
        return replace(self, lists=self.lists._replace(probabilities=probabilities))

    def rise_from(self, sparser: "CheckedLists | None", metric: str) -> float:
        """Return by what factor the question itself may score higher than this trial.

        Hiding pairs leaves less to go by, and the pairs that are really missing take places as if they were wrong.
        A trial that hides yet more shows by how much that lowers a score.
        """
        if not (sparser and self.scored and sparser.scored and sparser.score(metric) > 0):
            return 1.0
        return float(np.clip(self.score(metric) / sparser.score(metric), 1 / _MOST_RISE, _MOST_RISE))


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else math.inf
