"""The question of a column that is partly known. Its examples are the rows of that column's table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Self

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError
from relpipe._core.evidence import Values
from relpipe._core.names import listed, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import Paths, find_paths
from relpipe._paths.time_columns import Hindsight, find_timing, own_time
from relpipe._paths.time_notes import report_timing
from relpipe._paths.timing import Timing
from relpipe._questions.checks import check_keys
from relpipe._questions.examples import TableRows
from relpipe._questions.expressions.rows import RowExpression
from relpipe._questions.giveaways import set_along_with, set_while_waiting
from relpipe._questions.notes import report_task
from relpipe._questions.open_rows.finding import find_waiting
from relpipe._questions.open_rows.waiting import Waiting
from relpipe._questions.outcomes import Outcomes, PastRows
from relpipe._questions.outcomes.of_rows import RowOutcomes
from relpipe._questions.task import ClockView, Headline, Question, SavedQuestion, SavedTask, Task
from relpipe._schema import schema_file
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._targets.base import Target
from relpipe._targets.registry import kinds_for, read_target

_UNUSED = ("identifier", "ignored")  # kinds of column


@dataclass(frozen=True)
class ColumnQuestion(Question, SavedQuestion):
    """What belongs in the blanks of "table.column"? It holds nothing of a database, so a model keeps it as it is.

    A question of a table's own rows can be a subclass that overrides `is_asked`, `parse`, `name` and the two targets.
    """

    table: str
    column: str
    _: KW_ONLY
    where: str | None = None
    origin: str | None = None  # of its target
    waiting: Waiting | None = None  # if its blanks mean "not yet"
    needed: tuple[str, ...] = ()  # the columns that these and any outcome read
    giveaways: tuple[str, ...] = ()

    @classmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        return True

    @classmethod
    def parse(cls, catalog: Catalog, name: str, options: TaskOptions) -> Self:
        """Return the question that a command's TARGET puts."""
        return cls(*catalog.split_target(name))

    def target(self, database: StagedDatabase, options: TaskOptions) -> Target:
        """Read the labels for a fit."""
        return read_target(database, self.table, self.column, options)

    def target_as(
        self, database: StagedDatabase, kind: type[Target], classes: pd.DataFrame | None, options: TaskOptions
    ) -> Target:
        """Read today's labels as the kind of target, and with the classes, that a model or its predictions have."""
        return kind.read_for_model(database, self.table, self.column, options, classes)

    def columns_of_outcome(self, target: Target) -> Sequence[str] | None:
        """Return the columns that its labels are computed from, or None if they are a column's own values."""
        return None

    def giveaways_of(self, database: StagedDatabase, target: Target) -> set[str]:
        """Return the columns besides the target's that give the labels away, whatever the blanks mean."""
        return set()

    @classmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        question = replace(cls.parse(catalog, name, options), where=options.where)
        database = catalog.stage(question.table, options.depth)
        # Whatever can fail does so before anything is logged, so that an error stands alone but for its causes.
        with database.warning_on_error(question.table), log.recorded([], silent=True) as messages:
            database, filtering = question._narrowed(database)
            if labels is None:
                target = question.target(database, options)
            else:
                target = kinds_for(options.task)[-1].of_caller(database, question.table, question.column, labels)
            question = question._settled(database, target, filtering, options)
            paths = find_paths(database, target.table.name, target.column, depth=options.depth, most=options.max_paths)
            paths = paths.without(options.overwritten_tables)
            paths = replace(paths, direct=()) if question.waiting else paths
            check_keys(database, paths)
            task = question._task(target, paths, question._timing(database, target, paths, options))
            if question.where:
                log.note(f"{task.rows.count:,} of {target.table.rows:,} rows meet {option('where')}.")
        report_task(task, options)
        log.replay(messages)
        return task

    def _narrowed(self, database: StagedDatabase) -> tuple[StagedDatabase, Sequence[str]]:
        """Return the database in which only the rows that meet the filter are asked about, and the filter's columns."""
        if self.where is None or self.table in database.passed_over:
            return database, ()
        expression = RowExpression.read("where", self.where, database.tables[self.table])
        expression.check_condition(database.engine)
        table = replace(expression.table, condition=expression.over_typed)
        if not database.engine.count(sql.subquery(table.select_asked({"one": sql.literal(1)}))):
            raise expression.unmet(database.engine)
        if self.column and table.find(self.column) in expression.columns:
            raise _filter_on_target(self.column)
        return replace(database, tables={**database.tables, self.table: table}), expression.columns

    def _settled(
        self, database: StagedDatabase, target: Target, filtering: Sequence[str], options: TaskOptions
    ) -> Self:
        """Return the question with what its labels have shown: whether they wait, and what gives them away."""
        table = target.table
        if target.column in filtering:
            raise _filter_on_target(target.column)
        of_outcome = self.columns_of_outcome(target)
        waiting = None
        if options.finds_open_rows and not target.given:
            read = None if target.origin else of_outcome
            waiting = find_waiting(database.engine, target, read, options.obstacle_to_open_rows)
        giveaways = self.giveaways_of(database, target)
        if waiting:
            giveaways |= set_along_with(database, table, target.column)
            giveaways |= set_while_waiting(database, target, waiting, of_outcome or ())
        in_use = [name for name, column in database.columns[table.name].items() if column.kind not in _UNUSED]
        if named := [name for name in in_use if name in giveaways - {target.column}]:
            log.note(
                f"Not learned from, since they give away what is to be predicted: {listed(named, 12)}. If one is known "
                f"from the start, list it under `fixed` for its table in {schema_file.FILE_NAME}."
            )
        needed = [
            *filtering,
            *(of_outcome or ()),
            *filter(None, [target.origin]),
            *(waiting.columns if waiting else ()),
        ]
        return replace(
            self,
            table=table.name,
            column=target.column,
            origin=target.origin,
            waiting=waiting,
            needed=tuple(dict.fromkeys(needed)),
            giveaways=tuple(sorted(giveaways)),
        )

    def _timing(self, database: StagedDatabase, target: Target, paths: Paths, options: TaskOptions) -> Timing:
        """Find when the rows of each table became known, if the target's own rows have a time.

        A row that waits has one, since what has been added to an ended row would tell how long it took.
        """
        time = own_time(target.table, target.column, options.time) or (self.waiting and self.waiting.start)
        if not time:
            return Timing(database, {})
        timing = find_timing(database, paths, time, Hindsight(options.overwritten_columns))
        name = quoted(f"{target.table.name}.{time}")
        neighbors = " neighbors' labels, and" if self.links_examples else ""
        report_timing(timing, paths, f"Only what is earlier than {name} counts:{neighbors}")
        return timing

    def check_options(self, today: TaskOptions) -> None:
        if today.at:
            raise UsageError(f"{option('at')} is for a forecast, and this model fills in a column. Leave it out.")

    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        database, _ = self._narrowed(saved.timing.database)
        saved = saved._replace(timing=replace(saved.timing, database=database))
        target = self.target_as(database, saved.kind, saved.classes, options).counted_from(database.engine, self.origin)
        check_keys(database, saved.paths)
        waiting = self.waiting and self.waiting.brought_up_to_date(database.engine, target)
        return replace(self, waiting=waiting)._task(target, saved.paths, saved.timing)

    @classmethod
    def read_outcomes(cls, catalog: Catalog, name: str, options: TaskOptions) -> Outcomes:
        question = replace(cls.parse(catalog, name, options), where=options.where)
        database = catalog.stage_alone(question.table)
        if question.table in database.passed_over:
            raise database.passed_over[question.table]
        table = database.tables[question.table]
        log.replay(table.notes_on_file)
        question = replace(question, column=question.column and table.find(question.column))
        database, _ = question._narrowed(database)
        return question._outcomes(database, options, partial(question._has_open_rows, database, options))

    def _has_open_rows(self, database: StagedDatabase, options: TaskOptions) -> bool:
        """Return whether a fit would find today that the blanks mean "not yet"."""
        with suppress(DataError), log.recorded([], silent=True):
            target = self.target(database, options)
            return bool(self._settled(database, target, (), replace(options, finds_open_rows=True)).waiting)
        return False

    def outcomes_for_model(self, saved: SavedTask, options: TaskOptions) -> Outcomes:
        """The filter chose the rows when they were predicted, and is not put to their later values."""
        return self._outcomes(saved.timing.database, options, lambda: bool(self.waiting))

    def _outcomes(self, database: StagedDatabase, options: TaskOptions, is_waiting: Callable[[], bool]) -> Outcomes:
        def read_target(keyed: StagedDatabase, past: PastRows) -> Target:
            return self.target_as(keyed, past.kind, past.classes, options).counted_from(keyed.engine, self.origin)

        return RowOutcomes(database, self.table, self.name, self.fingerprint, read_target, is_waiting)

    @property
    def columns_of_labels(self) -> Collection[str]:
        return [self.column, *self.needed]

    def _task(self, target: Target, paths: Paths, timing: Timing) -> Task:
        rows = TableRows(timing.database, target.table, target.column, timing.of_target(target.table.name))
        return Task(timing.database, target, rows, paths, timing, self)

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def links_examples(self) -> bool:
        return self.waiting is None  # the known labels of a row's neighbors would be the quick ones

    @property
    def reads(self) -> Mapping[str, Collection[str]]:
        return {self.table: self.needed}

    @property
    def withheld(self) -> Collection[str]:
        return self.giveaways

    @property
    def flags(self) -> Mapping[str, str]:
        return {"where": self.where} if self.where else {}

    @property
    def headline(self) -> Headline | None:
        if self.waiting is None:
            return None
        return Headline(
            "the open rows", "Predicting the open rows of", "How each will end, given how long it has waited", ""
        )

    def clock(self, task: Task) -> ClockView | None:
        return self.waiting.clock(task.target) if self.waiting else None

    def open_views(self, engine: Engine) -> Namespace:
        return Namespace(engine, f"{self.table}_{self.label_column or self.column}")

    def saved(self) -> SavedQuestion:
        return self

    def why_nothing_to_predict(self) -> str:
        among = f" in the rows that meet {option('where')}" if self.where else ""
        return f"no value of {quoted(self.name)} is missing{among}. `relpipe evaluate` scores methods on it"


def _filter_on_target(column: str) -> DataError:
    return DataError(
        f"{option('where')} reads {quoted(column)}, which the rows to predict lack, so it cannot choose them as it "
        f"chooses the known rows. Filter by other columns, or pass the values to drop to {option('missing')}."
    )
