"""A target of numbers."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Values
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import columns, sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import (
    Computed,
    LabelSelect,
    OtherKindOfTarget,
    Output,
    OutputColumn,
    Target,
    find_column,
    listed_classes,
    select_labels,
)
from relpipe._targets.numbers import reading
from relpipe._targets.numbers.scoring import NumberScoring


@dataclass(frozen=True)
class NumberTarget(Target):
    """A column of numbers. Its classes are ranges of them, and the value of each is the lowest number in it."""

    kind_name = "numbers"
    one_label = "a number"
    command = "regress"
    objective = "numbers"
    default_metric = "rmse"
    own_options = ("coverage",)
    outcome_families: ClassVar[tuple[str, ...]] = ("whole", "real")
    scoring: ClassVar[type[NumberScoring]] = NumberScoring

    @classmethod
    def of(cls, table: StagedTable, column: str, labels: LabelSelect, known: Floats, *, given: bool) -> Self:
        """Return the target with these labels. Its ranges are cut from some `known` values."""
        scoring = cls.scoring.of(known)
        ranges = pd.DataFrame({"label": scoring.classes, "value": scoring.starts})
        return cls(table, column, labels, ranges, scoring, given)

    @classmethod
    def text_and_number(cls, database: StagedDatabase, table: StagedTable, column: str) -> tuple[Sql, Sql]:
        """Return a cell as it was written and as the number to learn, or raise if the column does not suit."""
        return reading.as_text_and_number(database, table, column)

    @classmethod
    def _labels(cls, database: StagedDatabase, table: StagedTable, column: str, options: TaskOptions) -> LabelSelect:
        text, number = cls.text_and_number(database, table, column)
        return reading.read_numbers(database.engine, table, column, text, number, options.missing)

    @classmethod
    def read(cls, database: StagedDatabase, table: str, column: str, options: TaskOptions) -> Self:
        staged, column = find_column(database, table, column)
        labels = cls._labels(database, staged, column, options)
        known = reading.fetch_known(database.engine, labels)
        reading.check_learnable(database.engine, staged, column, labels, known)
        return cls.of(staged, column, labels, known, given=False)

    @classmethod
    def read_for_model(
        cls, database: StagedDatabase, table: str, column: str, options: TaskOptions, classes: pd.DataFrame | None
    ) -> Self:
        staged, column = find_column(database, table, column)
        try:
            labels = cls._labels(database, staged, column, options)
        except OtherKindOfTarget:
            if staged.profiles[column].filled:
                raise
            labels = _no_labels(staged)  # a column that is all blank looks like no kind
        return cls.of(staged, column, labels, reading.fetch_known(database.engine, labels), given=True)

    @classmethod
    def of_caller(cls, database: StagedDatabase, table: str, column: str, labels: Values) -> Self:
        staged, column = find_column(database, table, column)
        return cls.of(staged, column, _no_labels(staged), labels, given=True)

    @classmethod
    def computed(cls, engine: Engine, table: StagedTable, column: str, label: Sql, about: Computed) -> Self:
        labels = select_labels(table, sql.text("cast({label} as varchar)", label=label), label)
        return cls.of(table, column, labels, reading.fetch_known(engine, labels), given=about.is_model)

    def only_value(self) -> str | None:
        # Two different values always fall into two ranges.
        return self.spell(self.classes["value"][0]) if len(self.classes) == 1 else None

    def create_views(self, views: Namespace) -> None:
        known = views.table("known", sql.step("task/known_numbers", labels=self.labels))
        names = list(self.classes["label"])
        from_the_highest = reversed(list(zip(self.classes["value"].tolist(), names, strict=True)))
        cases = (
            sql.text("when label >= {start} then {name}", start=start, name=name) for start, name in from_the_highest
        )
        select = 'select "row", case {cases} else {lowest} end as label from {known}'
        views.view("_known_classes", sql.text(select, cases=sql.joined(" ", cases), lowest=names[0], known=known))
        views.table("_classes", listed_classes(names))

    def select_known(self, views: Namespace) -> Sql:
        ranges = views.step("task/label_numbers")
        return sql.step("inference/known_numbers", ranges=ranges, numbers=views.step("task/placed_numbers"))

    def numbers_to_learn(self, values: Floats) -> Floats:
        return values

    def output(self, inferred: Sql, *, top: int | None = None, with_truth: bool = False) -> Output:
        values = dict(zip(("prediction", "low", "high"), columns.each(3, "{c}"), strict=True))
        if with_truth:
            values = {"label": sql.name("truth"), **values}
        return Output(inferred, [OutputColumn(name, value) for name, value in values.items()])

    def audit_finding(self, truth: Values, predictions: Floats) -> str:
        _, low, high = predictions.T
        return f"{np.count_nonzero((truth < low) | (truth > high)):,} lie outside their intervals, the farthest first."

    def spell(self, value: float) -> str:
        return self.scoring.spell(value)

    def saved_column(self, column: Column) -> Column:
        """Later values are read with the decimal mark of these, even if they do not show one."""
        if column.kind in ("duration", "date"):
            return column
        return replace(column, kind="number", origin="declared", decimal=column.decimal or ".")


def _no_labels(table: StagedTable) -> LabelSelect:
    return select_labels(table, sql.text("cast(null as varchar)"), sql.text("cast(null as double)"))
