"""The question of a column that is partly known. Its examples are the rows of that column's table."""

from dataclasses import dataclass, replace
from typing import Self

from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.evidence import Values
from relpipe._core.names import option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.base import Engine
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import Paths, find_paths
from relpipe._paths.time_columns import Hindsight, find_timing, own_time
from relpipe._paths.time_notes import report_timing
from relpipe._paths.timing import Timing
from relpipe._questions.checks import check_keys
from relpipe._questions.examples import TableRows
from relpipe._questions.notes import report_task
from relpipe._questions.task import Question, SavedQuestion, SavedTask, Task
from relpipe._schema.catalog import Catalog
from relpipe._schema.database import StagedDatabase
from relpipe._targets.base import Target
from relpipe._targets.registry import kinds_for, read_target


@dataclass(frozen=True)
class ColumnQuestion(Question, SavedQuestion):
    """What belongs in the blanks of "table.column"? It holds nothing of a database, so a model keeps it as it is.

    A question of a table's own rows can be a subclass that overrides `is_asked`, `parse`, `name` and the two targets.
    """

    table: str
    column: str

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

    def target_for_model(self, saved: SavedTask, options: TaskOptions) -> Target:
        """Read today's labels for a saved model."""
        return saved.kind.read_for_model(saved.timing.database, self.table, self.column, options, saved.classes)

    @classmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        question = cls.parse(catalog, name, options)
        database = catalog.stage(question.table, options.depth)
        # Whatever can fail does so before anything is logged, so that an error stands alone but for its causes.
        with database.warning_on_error(question.table), log.recorded([], silent=True) as messages:
            if labels is None:
                target = question.target(database, options)
            else:
                target = kinds_for(options.task)[-1].of_caller(database, question.table, question.column, labels)
            paths = find_paths(database, target.table.name, target.column, depth=options.depth, most=options.max_paths)
            paths = paths.without(options.overwritten_tables)
            check_keys(database, paths)
            as_spelled = replace(question, table=target.table.name, column=target.column)
            task = as_spelled._task(target, paths, _timing(database, target, paths, options))
        report_task(task, options)
        log.replay(messages)
        return task

    def check_options(self, today: TaskOptions) -> None:
        if today.at:
            raise UsageError(f"{option('at')} is for a forecast, and this model fills in a column. Leave it out.")

    def task_for_model(self, saved: SavedTask, options: TaskOptions) -> Task:
        target = self.target_for_model(saved, options)
        check_keys(saved.timing.database, saved.paths)
        return self._task(target, saved.paths, saved.timing)

    def _task(self, target: Target, paths: Paths, timing: Timing) -> Task:
        rows = TableRows(timing.database, target.table, target.column, timing.of_target(target.table.name))
        return Task(timing.database, target, rows, paths, timing, self)

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"

    def open_views(self, engine: Engine) -> Namespace:
        return Namespace(engine, f"{self.table}_{self.column}")

    def saved(self) -> SavedQuestion:
        return self

    def why_nothing_to_predict(self) -> str:
        return f"no value of {quoted(self.name)} is missing. `relpipe evaluate` scores methods on it"


def _timing(database: StagedDatabase, target: Target, paths: Paths, options: TaskOptions) -> Timing:
    """Find when the rows of each table became known, if the target's own rows have a time."""
    time = own_time(target.table, target.column, options.time)
    if time is None:
        return Timing(database, {})
    timing = find_timing(database, paths, time, Hindsight(options.overwritten_columns))
    name = quoted(f"{target.table.name}.{time}")
    report_timing(timing, paths, f"Only what is earlier than {name} counts: neighbors' labels, and")
    return timing
