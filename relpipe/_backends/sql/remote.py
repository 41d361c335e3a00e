"""The rows in the engine as a `Population`, so that `auto`, `stacked` and the methods of numbers run as in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from relpipe import _methods
from relpipe._backends.sql import methods
from relpipe._backends.sql.blocks.sources import Subset
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.scratch import Owned
from relpipe._core.evidence import HIDDEN, Evidence, Features, Floats, Ints, Mask, Relation
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import Population, Spread, taken
from relpipe._core.options import MethodOptions
from relpipe._features.alignment import Alignment
from relpipe._graph.deferred import Deferred, rowwise, side_by_side

Item = TypeVar("Item")
Result = TypeVar("Result")
Rows = TypeVar("Rows")


def evidence_of(tables: SqlEvidence) -> Evidence:
    """Return the sample's evidence, through which a method reaches all rows."""
    return replace(tables.sample.evidence, remote=_Remote(tables))


def infer(fitted: _methods.Fitted, tables: SqlEvidence) -> Owned:
    """Return a table of what a fitted method predicts for each hidden row, in the columns c0, c1, ..."""
    if methods.runs(fitted):
        return tables.scratch.owned("beliefs", methods.infer(fitted, tables))
    predicted = cast(Deferred, fitted.infer(evidence_of(tables)))
    return tables.sums.evaluator.table(predicted, Subset(tables.hidden, tables.hidden_count))


@dataclass(frozen=True)
class _Remote:
    """Most evidence with hidden labels only serves a learner on the sample, so no SQL runs until it is needed."""

    base: SqlEvidence
    folds: tuple[Fold, ...] = ()
    forward: Callable[[Floats], Floats] | None = None

    @cached_property
    def tables(self) -> SqlEvidence:
        tables = self.base
        for fold in self.folds:
            tables = tables.without(fold)
        return tables

    def population(self, evidence: Evidence) -> Population:
        return _InEngine(self, evidence)

    def hiding(self, fold: Fold) -> "_Remote":
        return replace(self, folds=(*self.folds, fold))

    def rescaled(self, forward: Callable[[Floats], Floats]) -> "_Remote":
        assert self.forward is None
        return replace(self, forward=forward)


@dataclass(frozen=True)
class _InEngine:
    remote: _Remote
    evidence: Evidence

    @property
    def count(self) -> int:
        return self.remote.base.dataset.plan.rows.count

    @property
    def known_count(self) -> int:
        return self.count - self.remote.tables.hidden_count

    @property
    def rows_to_score(self) -> int:
        return max(len(self.evidence.hidden), self.evidence.holdout.asked)

    @property
    def features(self) -> Features:
        base = self.remote.base
        wanted = self.evidence.features

        def aligned() -> Features:
            today = base.features.values
            numbers = wanted.number_names[: len(wanted.number_names) - len(wanted.combinations)]
            alignment = Alignment.of(cast(Deferred, today).example, numbers, wanted.indicator_names)
            today = rowwise(alignment.applied, today) if alignment.places else today
            if not wanted.combinations:
                return today
            return rowwise(partial(Features.with_combinations, combinations=wanted.combinations), today)

        return wanted.cached(base.features, aligned)

    @property
    def labels(self) -> Ints:
        return rowwise(lambda known: known[:, 0].astype(np.int32) + HIDDEN, self.remote.tables.known_columns)

    @property
    def values(self) -> Floats:
        values = rowwise(lambda known: np.where(known[:, 0] > 0, known[:, 1], np.nan), self.remote.tables.known_columns)
        return rowwise(self.remote.forward, values) if self.remote.forward else values

    @property
    def clock_facts(self) -> Floats:
        return self.remote.base.clock_facts

    def visible(self, folds: Sequence[Fold]) -> tuple[Mask, Floats]:
        left = [self.remote.tables.without(fold) for fold in folds]
        shares = np.array([[1 - tables.hidden_count / self.count] for tables in left], np.float32)
        return side_by_side(*(tables.known_columns[:, :1, None] for tables in left), axis=1) > 0, shares

    def size(self, relation: int) -> int:
        return self.remote.base.sums.size(self.evidence.kinds[relation])

    def is_timed(self, relation: int) -> bool:
        has_times = bool(self.remote.base.dataset.plan.timing.columns)
        return has_times and self.evidence.kinds[relation].direction == "shared"

    def spread(self, relation: int) -> Spread:
        return self.remote.base.sums.spread(self.evidence.kinds[relation])

    def links_in_memory(self, relation: int) -> None:
        """The links stay in the engine."""

    def sums(self, relation: int, values: Floats, *, weighted: bool = True) -> Floats:
        return self.remote.base.sums.along(self.evidence.kinds[relation], values, weighted=weighted)

    def totals_of_hidden(self, relation: Relation, values: Floats, *, weighted: bool = True) -> Floats:
        position = next(position for position, other in enumerate(self.evidence.relations) if other is relation)
        return self.fetch(self.sums(position, values, weighted=weighted), self.evidence.hidden)

    def latest(self, relation: int, values: Floats, counted: Mask) -> Floats:
        return self.remote.base.sums.latest(self.evidence.kinds[relation], values * counted[:, None])

    def fetch(self, values: Rows, rows: Ints) -> Rows:
        base = self.remote.base
        base.sample.rows.fetched[base.features] = base.sample.whole
        return cast(Rows, taken(base.sums.evaluator.fetched(cast(Deferred, values), base.sample.rows), rows))

    def known_neighbors(self, relation: int) -> Floats:
        tables = self.remote.tables
        return tables.known_neighbors(tables.graph.kinds.index(self.evidence.kinds[relation]))

    def fit_in_engine(self, method: str, options: MethodOptions) -> _methods.Fitted | None:
        if not methods.has_own_form(method, self.evidence.target.objective):
            return None
        return methods.fit(self.remote.tables, method, options)

    def predict(self, fitted: _methods.Fitted, rows: Ints) -> Floats:
        if not methods.runs(fitted) or not fitted.core.reads_labels:
            return self.fetch(fitted.infer(self.evidence), rows)
        tables = self.remote.tables
        ascending = np.sort(rows)
        wanted = tables.rows_at(tables.sample.positions[ascending])
        return tables.fetched(methods.infer(fitted, tables), wanted)[ascending.searchsorted(rows)]

    def of_hidden(self, inferred: Floats) -> Floats:
        return self.fetch(inferred, self.evidence.hidden)

    def of_all(self, inferred: Floats) -> Floats:
        return inferred

    def for_hidden(self, function: Callable[..., Floats], *values: Any) -> Floats:
        return rowwise(function, *values)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [work(item) for item in items]
