"""All rows of a task, as a method reads them: in memory, or in an engine when the evidence is only a sample of them.

Whatever has an entry for every row is an array in memory. In an engine it is a `Deferred`, which stands in for one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import HIDDEN, Evidence, Features, Floats, Ints, Links, Mask, Memberships, Relation

if TYPE_CHECKING:
    from relpipe._core.evidence.folds import Fold
    from relpipe._core.options import MethodOptions

_BLOCK_ROWS = 5000  # to which a function is applied at once

Item = TypeVar("Item")
Result = TypeVar("Result")
Rows = TypeVar("Rows")


class Spread(NamedTuple):
    """How a relation spreads over the rows."""

    degree: Floats  # (rows, 1): the weight of each row's neighbors
    unit: float  # a typical link's weight
    fan_out: float  # the neighbors of a typical row that has any


class Population(Protocol):
    """Every row, with the labels that one evidence may read. A relation is given by its place in that evidence."""

    @property
    def count(self) -> int: ...

    @property
    def known_count(self) -> int: ...

    @property
    def rows_to_score(self) -> int:
        """About how many rows a fitted model will have to predict."""

    @property
    def features(self) -> Features: ...

    @property
    def labels(self) -> Ints: ...

    @property
    def values(self) -> Floats:
        """The numbers that are to be learned, NaN where hidden."""

    @property
    def clock_facts(self) -> Floats:
        """The `facts` of the clock of rows that wait."""

    def visible(self, folds: Sequence[Fold]) -> tuple[Mask, Floats]:
        """Return the (rows, folds, 1) mask of the labels that each fold leaves, and their (folds, 1) shares."""

    def size(self, relation: int) -> int:
        """Return the number of a relation's links or memberships."""

    def is_timed(self, relation: int) -> bool:
        """Return whether it is one of shared entities, whose members see only earlier ones."""

    def spread(self, relation: int) -> Spread:
        """Return how a relation spreads over the rows."""

    def links_in_memory(self, relation: int) -> Relation | None:
        """Return a relation with all of its links, or None if they can be reached only through `sums`."""

    def sums(self, relation: int, values: Floats, *, weighted: bool = True) -> Floats:
        """Return for each row the sum of its neighbors' (rows, columns) values."""

    def totals_of_hidden(self, relation: Relation, values: Floats, *, weighted: bool = True) -> Floats:
        """Return the `sums` of values that are never negative, for the hidden rows of the evidence and in memory."""

    def latest(self, relation: int, values: Floats, counted: Mask) -> Floats:
        """Return `sums` over just the latest of each entity's earlier members that are `counted`."""

    def known_neighbors(self, relation: int) -> Floats:
        """Return the classes of each known row's known neighbors, as (known rows of the evidence, classes).

        Along a whole path they are summed by the links' weights, and along one direction of it they are counted.
        """

    def fit_in_engine(self, method: str, options: MethodOptions) -> Any:
        """Fit a method that has a form of its own where these rows lie. Return None for any other."""

    def predict(self, fitted: Any, rows: Ints) -> Floats:
        """Return what a fitted method predicts for some hidden rows of the evidence."""

    def fetch(self, values: Rows, rows: Ints) -> Rows:
        """Return the values of some rows of the evidence, in memory."""

    def of_hidden(self, inferred: Floats) -> Floats:
        """Return what a method inferred, for the hidden rows of the evidence and in memory."""

    def of_all(self, inferred: Floats) -> Floats:
        """Return what a method inferred, with an entry for every row. Those of the known rows mean nothing."""

    def for_hidden(self, function: Callable[..., Floats], *values: Any) -> Floats:
        """Apply a function, which treats each row by itself, to the values of the hidden rows."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Do work that reads the population, side by side where that is safe."""


class Remote(Protocol):
    """The rows and links that stay in an engine. Its evidence has a sample of the rows, and relations without links."""

    def population(self, evidence: Evidence) -> Population: ...

    def hiding(self, fold: Fold) -> Remote:
        """Hide the labels of a fold of the sample, and of the other rows that go with it."""

    def rescaled(self, forward: Callable[[Floats], Floats]) -> Remote:
        """Put the known numbers on another scale."""


def population_of(evidence: Evidence) -> Population:
    """Return all rows of an evidence's task."""
    return evidence.remote.population(evidence) if evidence.remote else _InMemory(evidence)


def taken(values: Rows, rows: Ints) -> Rows:
    """Return some rows of an array, a sparse matrix or `Features`."""
    return cast(Rows, values.take(rows) if isinstance(values, Features) else cast(Any, values)[rows])


def spread_of(relation: Relation) -> Spread:
    """Measure a relation that is in memory."""
    matrix = relation.matrix
    unit = np.float32(matrix.data.mean() if matrix.nnz else 1)
    if isinstance(relation, Links):
        degree = np.asarray(matrix.sum(axis=1))[:, None]
        link_count = matrix.nnz
    else:
        unit *= unit  # two members are linked with the product of their weights
        degree = relation.totals(np.ones((matrix.shape[0], 1)))
        link_count = degree.sum() / unit
    return Spread(degree, float(unit), link_count / max(np.count_nonzero(degree), 1))


def _unweighted(relation: Relation) -> Relation:
    return replace(relation, matrix=relation.matrix.sign())


@dataclass(frozen=True)
class _InMemory:
    evidence: Evidence

    fetch = staticmethod(taken)
    map = staticmethod(parallel.each)

    @property
    def count(self) -> int:
        return len(self.evidence.labels)

    @property
    def known_count(self) -> int:
        return len(self.evidence.known)

    @property
    def rows_to_score(self) -> int:
        return len(self.evidence.hidden)

    @property
    def features(self) -> Features:
        return self.evidence.features

    @property
    def labels(self) -> Ints:
        return self.evidence.labels

    @property
    def values(self) -> Floats:
        return self.evidence.truth

    @property
    def clock_facts(self) -> Floats:
        assert self.evidence.clock
        return self.evidence.clock.facts

    def visible(self, folds: Sequence[Fold]) -> tuple[Mask, Floats]:
        visible = np.repeat((self.labels != HIDDEN)[:, None, None], len(folds), axis=1)
        for number, fold in enumerate(folds):
            visible[fold.hidden, number] = False
        return visible, np.asarray(visible.mean(axis=0, dtype=np.float32))

    def size(self, relation: int) -> int:
        return int(self.evidence.relations[relation].matrix.nnz)

    def is_timed(self, relation: int) -> bool:
        along = self.evidence.relations[relation]
        return isinstance(along, Memberships) and along.times is not None

    def spread(self, relation: int) -> Spread:
        return spread_of(self.evidence.relations[relation])

    def links_in_memory(self, relation: int) -> Relation:
        return self.evidence.relations[relation]

    def sums(self, relation: int, values: Floats, *, weighted: bool = True) -> Floats:
        along = self.evidence.relations[relation]
        return (along if weighted else _unweighted(along)).sums(values)

    def totals_of_hidden(self, relation: Relation, values: Floats, *, weighted: bool = True) -> Floats:
        along = relation if weighted else _unweighted(relation)
        return along.totals(values)[self.evidence.hidden]

    def latest(self, relation: int, values: Floats, counted: Mask) -> Floats:
        return cast(Memberships, self.evidence.relations[relation]).latest(values, counted)

    def known_neighbors(self, relation: int) -> Floats:
        known = self.evidence.known
        among_known = self.evidence.relations[relation].among(known)
        if not self.evidence.kinds[relation].is_path:
            among_known = _unweighted(among_known)
        return among_known.totals(self.evidence.one_hot(self.labels[known]))

    def fit_in_engine(self, method: str, options: MethodOptions) -> None:
        """In memory, no method has another form."""

    def predict(self, fitted: Any, rows: Ints) -> Floats:
        inferred: Floats = fitted.infer(self.evidence)
        return inferred[self.evidence.hidden.searchsorted(rows)]

    def of_hidden(self, inferred: Floats) -> Floats:
        return inferred

    def of_all(self, inferred: Floats) -> Floats:
        of_all = np.zeros((self.count, inferred.shape[1]))
        of_all[self.evidence.hidden] = inferred
        return of_all

    def for_hidden(self, function: Callable[..., Floats], *values: Any) -> Floats:
        def of_block(block: slice) -> Floats:
            rows = self.evidence.hidden[block]
            return function(*(None if argument is None else taken(argument, rows) for argument in values))

        return np.concatenate(parallel.each(of_block, parallel.blocks(len(self.evidence.hidden), _BLOCK_ROWS)))
