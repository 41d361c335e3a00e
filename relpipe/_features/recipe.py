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
from relpipe._core.evidence import Evidence, Feature, Features, Links, Memberships, Relation, RelationKind
from relpipe._core.names import listed, quoted
from relpipe._core.options import TaskOptions
from relpipe._features.attributes import attributes_of
from relpipe._features.plan import Plan, check_keys
from relpipe._graph.dataset import Dataset
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.saved_schema import SavedTable, save_table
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
class FeatureRecipe:
    table: str
    column: str
    classes: Classes
    missing: Sequence[str] | None
    tables: Sequence[SavedTable]
    paths: Paths
    times: dict[str, str]  # the column of each table that has one
    transform: str | None
    attributes: Sequence[tuple[str, str]]  # each path and name
    numbers: tuple[Feature, ...]
    indicators: tuple[Feature, ...]
    relations: Sequence[tuple[str, str, bool]]  # each name, direction or "shared", and whether it is direct
    rules: Rules | None

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        features: Features,
        kinds: Sequence[RelationKind],
        options: TaskOptions,
        rules: Rules | None,
    ) -> "FeatureRecipe":
        plan = dataset.plan
        database, home, needed = plan.database, plan.target.table, _needed(plan, everything=bool(rules and rules.text))
        keys = tuple(key for key in plan.paths.keys if key.table in needed and key.references in needed)
        return cls(
            home.name,
            plan.target.column,
            Classes.of(plan.target.classes),
            options.missing,
            [
                save_table(database, it, needed[name], plan.target.column if it is home else None)
                for name, it in database.tables.items()
                if name in needed
            ],
            replace(plan.paths, keys=keys),
            dict(plan.timing.columns),
            options.transform,
            [(each.path.name, each.name) for each in plan.attributes],
            features.number_names,
            features.indicator_names,
            [(each.name, each.direction, each.direct) for each in kinds],
            rules,
        )

    @property
    def kinds(self) -> list[RelationKind]:
        return [RelationKind(*each) for each in self.relations]

    @contextmanager
    def dataset(self, catalog: Catalog, missing: str | Sequence[str] | None) -> Iterator[Dataset]:
        """The same task on today's data."""
        missing = self.missing if missing is None else missing
        options = TaskOptions(missing, transform=self.transform, max_features=_ALL_FEATURES)
        with catalog.stage_as_saved(self.tables, self.paths.keys, (self.table, self.column)) as database:
            with log.recorded([], silent=True) as said:
                plan = self._plan(database, options)
            log.replay([*database.notes_on_reading(), *said])
            yield Dataset(catalog, plan, options)

    def evidence(self, dataset: Dataset) -> Evidence:
        """With the columns and relations of the fit: those that are new are dropped, and those that are gone empty."""
        found = dataset.evidence
        present, rows = dict(zip(found.kinds, found.relations, strict=True)), len(found.labels)
        relations = tuple(present.get(it) or _empty(it, rows) for it in self.kinds)
        self.warn_unseen_categories(dataset)
        return dataset.grounded(
            replace(found, features=self._features(found.features), relations=relations), self.rules
        )

    def warn_unseen_categories(self, dataset: Dataset) -> None:
        """A few new categories are to be expected. Where all are new, the column is spelled or meant otherwise."""
        known = {(each.path, each.name) for each in self.indicators}
        unseen = {each.attribute: 0 for each in self.indicators if each.category is not None}
        for path, name, attribute, rows in dataset.categories():
            if (path, name) in known:
                unseen.pop(attribute, None)
            elif attribute in unseen:
                unseen[attribute] += rows
        if names := [name for name, count in unseen.items() if count >= _FEWEST_ROWS_TO_JUDGE]:
            log.warn(f"No value of {listed(names)} is one that the model knows. Check its spelling, or fit again.")

    def _plan(self, database: StagedDatabase, options: TaskOptions) -> Plan:
        if not database.tables[self.table].rows:
            raise DataError(f"table {quoted(self.table)} has no rows. Check what filled it.")
        target = target_among(database, self.table, self.column, self.classes.frame(), options)
        check_keys(database, self.paths)
        for table, column in self.times.items():
            if (profile := database.tables[table].profiles[column]).filled and profile.family == "text":
                raise DataError(f"the time {quoted(f'{table}.{column}')} no longer holds dates or numbers. Correct it.")
        wanted, counted = (
            set(self.attributes),
            {(it.path, it.attribute) for it in self.indicators if it.aggregate == "count"},
        )
        attributes = [
            replace(each, counted=(path.name, each.name) in counted)
            for path in self.paths.indirect
            for each in attributes_of(database, self.paths, path, self.column)
            if (path.name, each.name) in wanted
        ]
        return Plan.of(database, target, self.paths, Timing(database, self.times), attributes)

    def _features(self, found: Features) -> Features:
        if (found.number_names, found.indicator_names) == (self.numbers, self.indicators):
            return found
        places = {each: at for names in (found.number_names, found.indicator_names) for at, each in enumerate(names)}
        numbers = np.empty((len(found), len(self.numbers)))
        for at, each in enumerate(self.numbers):
            numbers[:, at] = found.numbers[:, places[each]] if each in places else each.default
        indicators = sparse.hstack([found.indicators, sparse.csr_array((len(found), 1))], format="csr")
        indicators = indicators[:, [places.get(each, len(found.indicator_names)) for each in self.indicators]]
        indicators.sort_indices()
        return Features(numbers, self.numbers, indicators, self.indicators)


def _needed(plan: Plan, *, everything: bool) -> dict[str, set[str]]:
    """The tables that a task reads, and the columns of each that it cannot do without. Rules may name any."""
    database, paths = plan.database, plan.paths
    if everything:
        return {name: set(columns) for name, columns in database.columns.items()}
    composite = [key.references for key in paths.keys if key.table in paths.tables and len(key.columns) > 1]
    needed = {name: set(database.tables[name].primary_key) for name in [*paths.tables, *composite]}
    for key in (each for each in paths.keys if each.table in needed and each.references in needed):
        needed[key.table] |= set(key.columns)
        needed[key.references] |= set(key.referenced_columns)
    for table, column in [*plan.timing.columns.items(), *((it.path.table, it.column) for it in plan.attributes)]:
        needed[table] |= {column} if column else set()
    for table, columns in needed.items():
        columns |= {name for name, column in database.columns[table].items() if column.kind == "weight"}
    return needed


def _empty(identity: tuple[str, Any, bool], rows: int) -> Relation:
    name, direction, direct = identity
    if direction == "shared":
        return Memberships(name, sparse.csr_array((rows, 1)), direct)
    return Links(name, sparse.csr_array((rows, rows)), direction)
