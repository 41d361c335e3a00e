"""A target of classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats, Values
from relpipe._core.names import counted, listed, match_name, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines import columns, sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.respelling import same_meanings
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import (
    Computed,
    Output,
    OutputColumn,
    Target,
    find_column,
    listed_classes,
    select_labels,
)
from relpipe._targets.classes import reading
from relpipe._targets.classes.scoring import ClassScoring

_FEW_EXAMPLES = 10  # of a class, under which little can be learned of it
_SURE = 0.9  # the probability from which an audit counts a prediction as sure
_LEAST_LEAD = 0.03  # in accuracy over the commonest class, for an audit's order to mean much
_DOMINANT = 0.9  # where one class has this share, no model leads by much


@dataclass(frozen=True)
class ClassTarget(Target):
    """A column whose values are classes."""

    kind_name = "classes"
    one_label = "a class"
    command = "classify"
    objective = "classes"
    default_metric = "accuracy"
    own_options = (
        "min_accuracy",
        "balance",
        "aggregate",
        "hops",
        "exact_hops",
        "rules",
        "precision",
        "top",
        "positive",
        "flag",
    )
    outcome_families = ("text",)

    missing: tuple[str, ...] = ()  # the labels that stand for no label, as a blank does

    @classmethod
    def read(cls, database: StagedDatabase, table: str, column: str, options: TaskOptions) -> Self:
        staged, column = find_column(database, table, column)
        labels, missing, classes = reading.read_classes(database, staged, column, options)
        return cls(staged, column, labels, classes, ClassScoring(classes), given=False, missing=missing)

    @classmethod
    def read_for_model(
        cls, database: StagedDatabase, table: str, column: str, options: TaskOptions, classes: pd.DataFrame | None
    ) -> Self:
        assert classes is not None
        staged, column = find_column(database, table, column)
        labels, missing = reading.read_as_saved(database, staged, column, list(classes["label"]), options)
        return cls(staged, column, labels, classes, ClassScoring(classes), given=True, missing=missing)

    @classmethod
    def of_caller(cls, database: StagedDatabase, table: str, column: str, labels: Values) -> Self:
        staged, column = find_column(database, table, column)
        classes = pd.DataFrame({"label": [str(label) for label in np.unique(labels)]})
        blank = sql.text("cast(null as varchar)")
        return cls(staged, column, select_labels(staged, blank, blank), classes, ClassScoring(classes), given=True)

    @classmethod
    def computed(cls, engine: Engine, table: StagedTable, column: str, label: Sql, about: Computed) -> Self:
        labels = select_labels(table, label, label)
        classes = reading.count_classes(engine, labels, ()) if about.classes is None else about.classes
        if about.are_booleans:  # their values become booleans, while their text and their columns' names stay SQL's
            classes = classes.assign(value=classes["label"] == "true", spelling=classes["label"])
        return cls(table, column, labels, classes, ClassScoring(classes), given=about.is_model)

    def only_value(self) -> str | None:
        return quoted(self.classes["label"][0]) if len(self.classes) == 1 else None

    def check_computed(self, subject: str, options: TaskOptions) -> None:
        if len(self.classes) > options.max_classes:
            raise DataError(
                f"{subject} has {len(self.classes):,} classes, past the limit of {options.max_classes:,}. "
                f"Merge the rare ones, raise {option('max_classes')}, or list the likeliest with `relpipe recommend`."
            )
        rarest = self.classes.sort_values("members").iloc[0]
        if rarest["members"] < _FEW_EXAMPLES:
            log.warn(f"Only {counted(rarest['members'], 'example')} can show what leads to {quoted(rarest['label'])}.")

    def with_positive(self, label: str) -> Self:
        labels = list(self.classes["label"])
        spellings = dict(zip(self.classes.get("name", labels), labels, strict=True)) | {it: it for it in labels}
        found = spellings.get(match_name(label, list(spellings)) or "") or same_meanings({label: 1}, labels).get(label)
        if found is None:
            raise DataError(
                f"{option('positive')}: there is no class {quoted(label)}. Name one of {listed(labels, 12)}."
            )
        classes = self.classes.assign(is_positive=self.classes["label"] == found)
        return replace(self, classes=classes, type=ClassScoring(classes))

    def create_views(self, views: Namespace) -> None:
        missing = reading.as_list(self.missing)
        known = views.table("known", sql.step("task/known", labels=self.labels, missing=missing))
        views.view("_known_classes", sql.select_all(known))
        if self.given:
            views.table("_classes", listed_classes(list(self.classes["label"])))
        else:
            views.table("_classes", sql.step("task/classes", labels=self.labels, missing=missing))

    def select_known(self, views: Namespace) -> Sql:
        select = "select *, cast(0 as double) as value from ({numbered}) as numbered"
        return sql.text(select, numbered=views.step("task/label_numbers"))

    def numbers_to_learn(self, values: Floats) -> None:
        """Methods learn the classes."""

    def output(self, inferred: Sql, *, top: int | None = None, with_truth: bool = False) -> Output:
        count = len(self.classes)
        if top:
            relation, output = self._likeliest(inferred, min(top, count))
        else:
            relation, likeliest = self._likeliest(inferred, 1)
            spellings = self.classes.get("spelling", self.classes["value"]).astype("str")
            probabilities = zip(spellings, columns.each(count, "{c}"), strict=True)
            output = [*likeliest, *(OutputColumn(f"p_{spelling}", value) for spelling, value in probabilities)]
        if not with_truth:
            return Output(relation, output)
        label = OutputColumn("label", sql.name("truth"), self.classes["value"])
        cases = sql.joined(" ", columns.each(count, "when {k} then {c}"))
        label_probability = OutputColumn("label_probability", sql.text("case truth {cases} end", cases=cases))
        prediction, probability, *others = output
        return Output(relation, [label, prediction, probability, label_probability, *others])

    def _likeliest(self, inferred: Sql, top: int) -> Output:
        """Return prediction and probability, then prediction_2 and so on. The first class wins a tie."""
        count = len(self.classes)
        values = self.classes["value"]
        if top == 1:  # it needs no sorting
            first = [OutputColumn("prediction", sql.name("best"), values), OutputColumn("probability", sql.name("top"))]
            return Output(columns.best(count, inferred), first)
        output = []
        for rank in range(1, top + 1):
            ending = f"_{rank}" if rank > 1 else ""
            pair = sql.text("list_extract(ranked, {rank})", rank=rank)
            number = sql.text("cast(list_extract({pair}, 2) as integer)", pair=pair)
            output.append(OutputColumn(f"prediction{ending}", number, values))
            output.append(OutputColumn(f"probability{ending}", sql.text("-list_extract({pair}, 1)", pair=pair)))
        pairs = sql.commas(columns.each(count, "[-{c}, {k}]"))
        return Output(sql.step("predictions/ranked", inferred=inferred, pairs=pairs), output)

    def audit_finding(self, truth: Values, predictions: Floats) -> str:
        differs = predictions.argmax(axis=1) != truth
        surely_differs = differs & (predictions.max(axis=1) >= _SURE)
        commonest_share = np.bincount(truth).max() / len(truth)
        if 1 - differs.mean() < commonest_share + _LEAST_LEAD and commonest_share < _DOMINANT:
            log.warn("The predictions are hardly better than always the commonest class, so the order says little.")
        return (
            f"{differs.sum():,} get another class, {surely_differs.sum():,} with a probability of {_SURE} or more. "
            "The most suspect come first."
        )

    @classmethod
    def positive_among(cls, classes: pd.DataFrame) -> int | None:
        return ClassScoring(classes).positive

    @property
    def known_label(self) -> Sql:
        missing = reading.as_list(self.missing)
        return sql.text("case when {text} not in ({missing}) then {text} end", text=self.labels.text, missing=missing)

    @property
    def saved_classes(self) -> pd.DataFrame:
        return self.classes

    @property
    def names(self) -> dict[str, str]:
        pairs = zip(self.classes["label"], self.classes.get("name", self.classes["label"]), strict=True)
        return {label: name for label, name in pairs if name != label}

    @property
    def spells_booleans_as_sql(self) -> bool:
        return "spelling" in self.classes
