"""The question of an expression over a row's own columns, which is predicted where it is NULL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._questions.checks import check_computed_labels
from relpipe._questions.column import ColumnQuestion
from relpipe._questions.expressions.rows import RowExpression
from relpipe._questions.giveaways import set_along_with
from relpipe._questions.outcomes import fingerprint_of, of_another_question
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._schema.profiles import Profile
from relpipe._targets.base import Computed, Target
from relpipe._targets.registry import kind_of_outcome

_OFTEN = 0.5  # of the blank outcomes, in which a column is blank if it is one that they wait for


@dataclass(frozen=True)
class RowOutcome(ColumnQuestion):
    """What will an outcome come to? Its `column` is the one that it most often waits for."""

    outcome: str

    @classmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        return bool(options.outcome)

    @classmethod
    def parse(cls, catalog: Catalog, name: str, options: TaskOptions) -> Self:
        assert options.outcome
        table, column = catalog.find_rows(name)
        if column is not None:
            raise DataError(
                f"{option('outcome')} is the target, so name only its table, as in {table}. For a forecast of each "
                f"value of a column, pass {option('within')} too."
            )
        return cls(table, "", options.outcome)

    def target(self, database: StagedDatabase, options: TaskOptions) -> Target:
        if self.table in database.passed_over:
            raise database.passed_over[self.table]
        engine = database.engine
        expression = RowExpression.read("outcome", self.outcome, database.tables[self.table])
        if not expression.columns:
            raise DataError(f"{option('outcome')} reads no column of {quoted(self.table)}, so it never varies.")
        profile = expression.profile(engine)
        family = _family_of_labels(profile, options.task)
        if profile.type == "INTERVAL":
            log.note(f"{option('outcome')} is a length of time, which is predicted in days.")
        about = Computed(are_booleans=profile.family == "boolean")
        column = _awaited(engine, expression)[0]
        target = kind_of_outcome(family).computed(
            engine, expression.table, column, _label(expression, profile, family), about
        )
        check_computed_labels(engine, target, options, option("outcome"), "Change it, or add rows that have ended.")
        return target

    def target_as(
        self, database: StagedDatabase, kind: type[Target], classes: pd.DataFrame | None, options: TaskOptions
    ) -> Target:
        engine = database.engine
        expression = RowExpression.read("outcome", self.outcome, database.tables[self.table])
        profile = expression.profile(engine)
        family = _family_of_labels(profile, kind.command)
        if profile.filled and (found := kind_of_outcome(family)) is not kind:
            raise of_another_question(f"each is {kind.one_label}, and {option('outcome')} is {found.one_label}")
        about = Computed(True, classes, profile.family == "boolean")
        return kind.computed(engine, expression.table, self.column, _label(expression, profile, family), about)

    def columns_of_outcome(self, target: Target) -> Sequence[str]:
        return RowExpression.read("outcome", self.outcome, target.table).columns

    def giveaways_of(self, database: StagedDatabase, target: Target) -> set[str]:
        expression = RowExpression.read("outcome", self.outcome, target.table)
        awaited = _awaited(database.engine, expression)
        return {*awaited, *(other for column in awaited for other in set_along_with(database, target.table, column))}

    def saved_column(self, target: Target, column: Column) -> Column:
        """It keeps its kind even on a day when it is all blank."""
        keeps_kind = column.kind in ("date", "number", "boolean", "category")
        return replace(column, origin="declared") if keeps_kind else column

    @property
    def name(self) -> str:
        return self.table

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.outcome)

    @property
    def label_column(self) -> str:
        return "outcome"

    @property
    def label_noun(self) -> str:
        return "outcome"

    @property
    def flags(self) -> Mapping[str, str]:
        return {"outcome": self.outcome, **super().flags}

    def why_nothing_to_predict(self) -> str:
        return (
            f"{option('outcome')} is NULL in no row of {quoted(self.table)}. It must be where it is not yet known, "
            "which the ELSE of a CASE prevents. `relpipe evaluate` scores methods on it"
        )


def _family_of_labels(profile: Profile, command: str | None) -> str:
    """Return the family of SQL types that an outcome's values are read as. Whole numbers can be classes."""
    if profile.type == "INTERVAL":
        return "real"
    if profile.family in ("list", "other") or profile.type in ("TIME", "TIME WITH TIME ZONE"):
        raise DataError(
            f"{option('outcome')} is of type {profile.type}. Make it true or false, a text, a number or a date."
        )
    is_class = profile.family == "boolean" or (profile.family == "whole" and command == "classify")
    return "text" if is_class else profile.family


def _label(expression: RowExpression, profile: Profile, family: str) -> Sql:
    value = expression.over_typed
    if family == "text":
        return sql.text("nullif(cast({value} as varchar), '')", value=value)
    if profile.type == "INTERVAL":
        return sql.text("epoch({value}) / 86400", value=value)
    return value if family == "date" else profile.as_number(value)


def _awaited(engine: Engine, expression: RowExpression) -> list[str]:
    """Return the columns that are blank where the outcome is, most often first. If none is, any may give it away."""
    values = {"is_blank": sql.text("{it} is null", it=expression.over_typed)}
    values |= {f"value_{number}": sql.name("typed", column) for number, column in enumerate(expression.columns)}
    counts = sql.commas(sql.text("count(*) - count({it})", it=sql.name(name)) for name in list(values)[1:])
    select = "select count(*), {counts} from ({rows}) as own where is_blank"
    [(blanks, *of_columns)] = engine.rows(sql.text(select, counts=counts, rows=expression.table.select_asked(values)))
    by_blanks = sorted(zip(expression.columns, of_columns, strict=True), key=lambda pair: -pair[1])
    return [column for column, count in by_blanks if count > _OFTEN * blanks] or [column for column, _ in by_blanks]
