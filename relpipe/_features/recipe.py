"""The feature recipe: what a task decided from its data, kept so that other data gives the same columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from relpipe._core import log
from relpipe._core.clauses import Rules
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Feature, Features, Kind, Links, Memberships, Relation
from relpipe._core.names import listed, quoted
from relpipe._core.options import Scope
from relpipe._features.attributes import attributes_of
from relpipe._features.plan import Plan, check_keys
from relpipe._graph.dataset import Task
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import Survey
from relpipe._schema.saved_schema import PinnedTable, pin
from relpipe._task.paths import Paths
from relpipe._task.target import target_among
from relpipe._task.timing import Timing

_ALL_FEATURES = 2**62
_FEWEST_ROWS_TO_JUDGE = 20


@dataclass(frozen=True)
class Classes:
    labels: Sequence[str]
    values: Sequence[Any]  # as predictions give them: JSON's own types, or text that `dtype` reads
    dtype: str

    @classmethod
    def of(cls, classes: pd.DataFrame) -> "Classes":
        values = [it if isinstance(it, bool | int | float) else str(it) for it in classes["value"].tolist()]
        return cls(tuple(classes["label"]), tuple(values), str(classes["value"].dtype))

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({"label": self.labels, "value": pd.Series(self.values, dtype=object).astype(self.dtype)})  # type: ignore[call-overload]


@dataclass(frozen=True)
class Recipe:
    table: str
    column: str
    classes: Classes
    missing: Sequence[str] | None
    tables: Sequence[PinnedTable]
    paths: Paths
    times: dict[str, str]  # the column of each table that has one
    transform: str | None
    attributes: Sequence[tuple[str, str]]  # each path and name
    numbers: tuple[Feature, ...]
    marks: tuple[Feature, ...]
    relations: Sequence[tuple[str, str, bool]]  # each name, direction or "shared", and whether it is direct
    rules: Rules | None

    @classmethod
    def of(cls, task: Task, features: Features, kinds: Sequence[Kind], scope: Scope, rules: Rules | None) -> "Recipe":
        plan = task.plan
        survey, home, needed = plan.survey, plan.target.table, _needed(plan, everything=bool(rules and rules.text))
        keys = tuple(key for key in plan.paths.keys if key.table in needed and key.references in needed)
        return cls(
            home.name,
            plan.target.column,
            Classes.of(plan.target.classes),
            scope.missing,
            [
                pin(survey, it, needed[name], plan.target.column if it is home else None)
                for name, it in survey.tables.items()
                if name in needed
            ],
            replace(plan.paths, keys=keys),
            dict(plan.timing.columns),
            scope.transform,
            [(each.path.name, each.name) for each in plan.attributes],
            features.number_names,
            features.mark_names,
            [(each.name, each.direction, each.direct) for each in kinds],
            rules,
        )

    @property
    def kinds(self) -> list[Kind]:
        return [Kind(*each) for each in self.relations]

    @contextmanager
    def task(self, catalog: Catalog, missing: str | Sequence[str] | None) -> Iterator[Task]:
        """The same task on today's data."""
        missing = self.missing if missing is None else missing
        scope = Scope(missing, transform=self.transform, max_features=_ALL_FEATURES)
        with catalog.pinned(self.tables, self.paths.keys, (self.table, self.column)) as survey:
            with log.recorded([], silent=True) as said:
                plan = self._plan(survey, scope)
            log.replay([*survey.notes_on_reading(), *said])
            yield Task(catalog, plan, scope)

    def evidence(self, task: Task) -> Evidence:
        """With the columns and relations of the fit: those that are new are dropped, and those that are gone empty."""
        found = task.evidence
        present, rows = dict(zip(found.kinds, found.relations, strict=True)), len(found.labels)
        relations = tuple(present.get(it) or _empty(it, rows) for it in self.kinds)
        self.warn_of_strangers(task)
        return task.grounded(replace(found, features=self._features(found.features), relations=relations), self.rules)

    def warn_of_strangers(self, task: Task) -> None:
        """A few new categories are to be expected. Where all are new, the column is spelled or meant otherwise."""
        known = {(each.path, each.name) for each in self.marks}
        strangers = {each.attribute: 0 for each in self.marks if each.category is not None}
        for path, name, attribute, rows in task.categories():
            if (path, name) in known:
                strangers.pop(attribute, None)
            elif attribute in strangers:
                strangers[attribute] += rows
        if names := [name for name, count in strangers.items() if count >= _FEWEST_ROWS_TO_JUDGE]:
            log.warn(f"No value of {listed(names)} is one that the model knows. Check its spelling, or fit again.")

    def _plan(self, survey: Survey, scope: Scope) -> Plan:
        if not survey.tables[self.table].rows:
            raise DataError(f"table {quoted(self.table)} has no rows. Check what filled it.")
        target = target_among(survey, self.table, self.column, self.classes.frame(), scope)
        check_keys(survey, self.paths)
        for table, column in self.times.items():
            if (profile := survey.tables[table].profiles[column]).filled and profile.family == "text":
                raise DataError(f"the time {quoted(f'{table}.{column}')} no longer holds dates or numbers. Correct it.")
        wanted, counted = (
            set(self.attributes),
            {(it.path, it.attribute) for it in self.marks if it.aggregate == "count"},
        )
        attributes = [
            replace(each, counted=(path.name, each.name) in counted)
            for path in self.paths.indirect
            for each in attributes_of(survey, self.paths, path, self.column)
            if (path.name, each.name) in wanted
        ]
        return Plan.of(survey, target, self.paths, Timing(survey, self.times), attributes)

    def _features(self, found: Features) -> Features:
        if (found.number_names, found.mark_names) == (self.numbers, self.marks):
            return found
        places = {each: at for names in (found.number_names, found.mark_names) for at, each in enumerate(names)}
        numbers = np.empty((len(found), len(self.numbers)))
        for at, each in enumerate(self.numbers):
            numbers[:, at] = found.numbers[:, places[each]] if each in places else each.default
        marks = sparse.hstack([found.marks, sparse.csr_array((len(found), 1))], format="csr")
        marks = marks[:, [places.get(each, len(found.mark_names)) for each in self.marks]]
        marks.sort_indices()
        return Features(numbers, self.numbers, marks, self.marks)


def _needed(plan: Plan, *, everything: bool) -> dict[str, set[str]]:
    """The tables that a task reads, and the columns of each that it cannot do without. Rules may name any."""
    survey, paths = plan.survey, plan.paths
    if everything:
        return {name: set(columns) for name, columns in survey.columns.items()}
    composite = [key.references for key in paths.keys if key.table in paths.tables and len(key.columns) > 1]
    needed = {name: set(survey.tables[name].primary_key) for name in [*paths.tables, *composite]}
    for key in (each for each in paths.keys if each.table in needed and each.references in needed):
        needed[key.table] |= set(key.columns)
        needed[key.references] |= set(key.referenced_columns)
    for table, column in [*plan.timing.columns.items(), *((it.path.table, it.column) for it in plan.attributes)]:
        needed[table] |= {column} if column else set()
    for table, columns in needed.items():
        columns |= {name for name, column in survey.columns[table].items() if column.kind == "weight"}
    return needed


def _empty(identity: tuple[str, Any, bool], rows: int) -> Relation:
    name, direction, direct = identity
    if direction == "shared":
        return Memberships(name, sparse.csr_array((rows, 1)), direct)
    return Links(name, sparse.csr_array((rows, rows)), direction)
