"""The feature recipe: what a task decided from its data, kept so that other data gives the same columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from relpipe._core import log
from relpipe._core.clauses import Rules
from relpipe._core.errors import DataError, UsageError
from relpipe._core.evidence import Feature, Features, RelationKind
from relpipe._core.names import option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._features.alignment import Alignment
from relpipe._features.attributes import Attribute
from relpipe._features.column_sets import ColumnSet
from relpipe._features.embeddings import embedding_attributes
from relpipe._features.embeddings.model import Embedder, EmbeddingModel
from relpipe._features.history.series import Series
from relpipe._features.plan import Plan, attributes_of, history_attributes
from relpipe._paths.paths import Paths
from relpipe._paths.timing import TableDates, Timing
from relpipe._questions.outcomes import Outcomes
from relpipe._questions.task import SavedQuestion, SavedTask
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.saved_schema import Categories, SavedTable, save_table
from relpipe._targets.registry import kind_named

_ALL_FEATURES = 2**62
_FEWEST_ROWS_TO_JUDGE = 20


@dataclass(frozen=True)
class SavedClasses:
    """The classes of a model, in a form that a file can hold."""

    labels: Sequence[str]
    values: Sequence[Any]  # as predictions give them: JSON's own types, or text that `dtype` reads
    dtype: str
    names: Sequence[str] | None = None  # of the rows that classes refer to
    members: Sequence[int] | None = None  # of each class, at the fit
    positive: int | None = None  # the class of interest, if the user named one

    @classmethod
    def of(cls, classes: pd.DataFrame) -> "SavedClasses":
        values = [value if isinstance(value, bool | int | float) else str(value) for value in classes["value"].tolist()]
        names = tuple(classes["name"]) if "name" in classes else None
        members = tuple(classes["members"].tolist()) if "members" in classes else None
        positive = int(classes["is_positive"].argmax()) if "is_positive" in classes else None
        return cls(tuple(classes["label"]), tuple(values), str(classes["value"].dtype), names, members, positive)

    def frame(self) -> pd.DataFrame:
        values = pd.Series(self.values, dtype=object).astype(self.dtype)  # type: ignore[call-overload]
        frame = pd.DataFrame({"label": self.labels, "value": values, "name": self.names or self.labels})
        if self.members:
            frame["members"] = self.members
        if self.positive is not None:
            frame["is_positive"] = frame.index == self.positive
        return frame


@dataclass(frozen=True)
class FeatureRecipe:
    """How a fit read its tables, and which attributes, features and relations it made of them."""

    table: str
    column: str
    classes: SavedClasses | None  # None for a target that keeps none, as a number
    missing: Sequence[str] | None
    tables: Sequence[SavedTable]
    paths: Paths
    times: dict[str, str]  # the column of each table that has one
    transform: str | None
    attributes: Sequence[tuple[str, str]]  # each path and name
    numbers: tuple[Feature, ...]
    indicators: tuple[Feature, ...]
    relations: Sequence[RelationKind]
    rules: Rules | None
    dates: dict[str, TableDates]  # what each table's other dates mean
    history: Sequence[Series]
    question: SavedQuestion  # if it makes a table of examples, `table` is that one, and is not in `tables`
    embedding: EmbeddingModel | None
    target_kind: str
    column_sets: Sequence[ColumnSet]
    fingerprint: str | None  # of the question, as the `model_id` has it. An older model's has none

    @classmethod
    def of(
        cls, plan: Plan, features: Features, kinds: Sequence[RelationKind], options: TaskOptions, rules: Rules | None
    ) -> "FeatureRecipe":
        """Record the recipe of a plan, and of the features and relations that a method was fitted on."""
        target = plan.target
        needed = _needed(plan, everything=bool(rules and rules.text))
        keys = tuple(key for key in plan.paths.keys if key.table in needed and key.references in needed)
        target_column = plan.question.saved_column(target, plan.database.columns[target.table.name][target.column])
        return cls(
            table=target.table.name,
            column=target.column,
            classes=None if target.saved_classes is None else SavedClasses.of(target.saved_classes),
            missing=options.missing,
            tables=[
                save_table(plan.database, table, needed[name], target_column if table is target.table else None)
                for name, table in plan.database.tables.items()
                if name in needed and not table.is_derived
            ],
            paths=replace(plan.paths, keys=keys),
            times=dict(plan.timing.columns),
            transform=options.transform,
            attributes=[(attribute.path.name, attribute.name) for attribute in plan.attributes],
            numbers=features.number_names,
            indicators=features.indicator_names,
            relations=kinds,
            rules=rules,
            dates=dict(plan.timing.dates),
            history=plan.history,
            question=plan.question.saved(),
            embedding=plan.embedder.model if plan.embedder else None,
            target_kind=target.kind_name,
            column_sets=plan.column_sets,
            fingerprint=plan.question.fingerprint,
        )

    def options(self, today: TaskOptions) -> TaskOptions:
        """Return the options of the fit that still apply. No feature is cut, since `aligned` picks them."""
        self.question.check_options(today)
        if today.embed and not self.embedding:
            raise UsageError(f"this model was fitted without {option('embed')}. Leave it out, or fit again with it.")
        missing = self.missing if today.missing is None else today.missing
        return TaskOptions(
            missing, transform=self.transform, max_features=_ALL_FEATURES, at=today.at, embed=today.embed
        )

    @contextmanager
    def plan(self, catalog: Catalog, options: TaskOptions) -> Iterator[Plan]:
        """Read today's tables as the fit read its own, and give the same plan over them."""
        embedder = Embedder.of_saved(self.embedding, options.embed) if self.embedding else None
        with self._staged(catalog, self.tables) as database:
            with log.recorded([], silent=True) as messages:
                plan = self._plan(database, options, embedder)
            log.replay([*database.notes_on_reading(), *messages])
            yield plan

    @contextmanager
    def outcomes(self, catalog: Catalog, options: TaskOptions) -> Iterator[Outcomes]:
        """Read today's labels as the fit read its own. Where one table has them, nothing else is read."""
        tables = self.tables
        if columns := self.question.columns_of_labels:
            home = next(table for table in tables if table.name == self.question.table)
            tables = tables if home.nested_in else [home.only(columns)]
        with self._staged(catalog, tables) as database:
            with log.recorded([], silent=True):
                outcomes = self.question.outcomes_for_model(self._saved_task(database), options)
            yield outcomes

    def _staged(self, catalog: Catalog, tables: Sequence[SavedTable]) -> AbstractContextManager[StagedDatabase]:
        columns = {(table.name, column.name) for table in tables for column in table.columns}
        keys = [key for key in self.paths.keys if {key.table, key.references} <= {table.name for table in tables}]
        keys = [key for key in keys if all((key.table, column) in columns for column in key.columns)]
        categories = {column: known for column, known in self._categories().items() if column in columns}
        return catalog.stage_as_saved(tables, keys, (self.table, self.column), categories)

    def _saved_task(self, database: StagedDatabase) -> SavedTask:
        classes = self.classes.frame() if self.classes else None
        return SavedTask(kind_named(self.target_kind), classes, self.paths, Timing(database, self.times, self.dates))

    def _categories(self) -> Categories:
        """Return the categories that have features, for each column whose cells are each one category."""
        tables = {path.name: path.table for path in self.paths.indirect}
        categories = defaultdict(set)
        for feature in self.indicators:
            is_own = feature.path == self.paths.indirect[0].name
            column = feature.attribute if is_own else feature.attribute.removeprefix(f"{feature.path}.")
            categories[tables.get(feature.path), column].add(feature.category)
        for series in self.history:
            for statistic in series.statistics:
                categories[series.path.table, str(statistic.column)].add(statistic.category)
        return {
            (table.name, column.name): known
            for table in self.tables
            for column in table.columns
            if column.kind in ("boolean", "category", "entity", "group")
            and (known := {category for category in categories[table.name, column.name] if category is not None})
        }

    def unseen_attributes(self, views: Namespace) -> list[str]:
        """Return the attributes whose categories are all new, which means another spelling."""
        known = {(each.path, each.name) for each in self.indicators}
        spelled = (each for each in self.indicators if each.category is not None and not each.is_of_calendar)
        unseen = {each.attribute: 0 for each in spelled}
        for path, name, attribute, rows in views.engine.rows(views.step("aggregates/categories")):
            if (path, name) in known:
                unseen.pop(attribute, None)
            elif attribute in unseen:
                unseen[attribute] += rows
        return [name for name, count in unseen.items() if count >= _FEWEST_ROWS_TO_JUDGE]

    def _plan(self, database: StagedDatabase, options: TaskOptions, embedder: Embedder | None) -> Plan:
        home = self.question.source_table
        if not database.tables[home].rows:
            raise DataError(f"table {quoted(home)} has no rows. Check what filled it.")
        for table, column in self.times.items():
            profile = database.tables[table].profiles[column] if table in database.tables else None
            if profile and profile.filled and profile.family == "text":
                raise DataError(f"the time {quoted(f'{table}.{column}')} no longer holds dates or numbers. Correct it.")
        task = self.question.task_for_model(self._saved_task(database), options)
        wanted = set(self.attributes)
        counted = {(feature.path, feature.attribute) for feature in self.indicators if feature.aggregate == "count"}
        attributes = [
            replace(attribute, counted=(path.name, attribute.name) in counted)
            for path in self.paths.indirect
            for attribute in embedding_attributes(task, attributes_of(task, path, self.column_sets), embedder)
            if (path.name, attribute.name) in wanted
        ]
        # Whether a cycle recurs was settled at the fit. Today's rows may all have the same date.
        read = {(feature.path, feature.attribute) for feature in (*self.numbers, *self.indicators)}
        attributes = [
            replace(each, content=True) if (each.path.name, each.name) in read else each for each in attributes
        ]
        for vector in (attribute for attribute in attributes if attribute.form == "vector"):
            self._check_length(vector)
        attributes += history_attributes(task, self.history)
        return Plan(
            **vars(task), attributes=attributes, history=self.history, embedder=embedder, column_sets=self.column_sets
        )

    def _check_length(self, vector: Attribute) -> None:
        """Refuse a vector of another length than at the fit, since its numbers must then mean something else."""
        # The feature of each of a vector's numbers has its place, counted from 1, as its category.
        places = [int(feature.category or 0) for feature in self.numbers if feature.attribute == vector.name]
        if places and vector.per_row and vector.per_row != max(places):
            raise DataError(
                f"{quoted(f'{vector.path.table}.{vector.column}')} had {max(places):,} numbers in each cell at the "
                f"fit, and has {vector.per_row:,} now. Compute it as then, or fit again."
            )

    def aligned(self, found: Features) -> Features:
        """Return today's features as the columns of the fit."""
        return Alignment.of(found, self.numbers, self.indicators).applied(found)


def _needed(plan: Plan, *, everything: bool) -> dict[str, set[str]]:
    """Return the columns that a plan needs, by table. A user's rules may name any, which takes `everything`."""
    database = plan.database
    if everything:
        return {name: set(columns) for name, columns in database.columns.items()}
    paths = plan.paths
    compound_keys = [key for key in paths.keys if key.table in paths.tables and (len(key.columns) > 1 or key.where)]
    tables = [*plan.tables, *(key.references for key in compound_keys), *plan.timing.dates]
    needed = {name: set(database.tables[name].primary_key) for name in tables}
    for key in paths.keys:
        if key.table in needed and key.references in needed:
            needed[key.table] |= {*key.columns, *dict(key.where)}
            needed[key.references] |= set(key.referenced_columns)
    for table, time in plan.timing.columns.items():
        needed[table].add(time)
        needed[table] |= set(filter(None, [plan.timing.of(table).happened]))
    for attribute in plan.attributes:
        needed[attribute.path.table] |= set(filter(None, [attribute.column, *attribute.pooled, *attribute.also]))
        if attribute.times:
            needed[attribute.path.hops[-1].near[0]].add(attribute.times)
    for series in plan.history:
        _, key_columns = series.path.hops[-1].far
        needed[series.path.table] |= {*key_columns, *filter(None, [series.date, series.until])}
    for table, names in plan.question.reads.items():
        needed[table] |= set(names)
    if events := plan.question.events:
        needed[events.path.table] |= set(events.columns)
    for table, columns in needed.items():
        columns |= {date for name, date in plan.timing.of(table).revealed.items() if name in columns}
        columns |= {name for name, column in database.columns[table].items() if column.kind == "weight"}
    add_lists_of_records(database, needed)
    return needed


def add_lists_of_records(database: StagedDatabase, needed: dict[str, set[str]]) -> None:
    """Add the column that each needed table of records is made from, at any depth of nesting."""
    pending = list(needed)
    while pending:
        if nested_in := database.tables[pending.pop(0)].source.nested_in:
            parent, column = nested_in
            needed.setdefault(parent, set()).add(column)
            pending.append(parent)
