"""The question of a column that is partly known. Its examples are the rows of that column's table."""

from dataclasses import dataclass

from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.evidence import Values
from relpipe._core.names import option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.namespace import Namespace
from relpipe._paths.paths import Paths, find_paths
from relpipe._paths.time_columns import find_timing, own_time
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
class ColumnQuestion(Question):
    """What belongs in the blanks of "table.column"?"""

    database: StagedDatabase
    table: str
    column: str

    @classmethod
    def is_asked(cls, name: str, options: TaskOptions) -> bool:
        return True

    @classmethod
    def make_task(cls, catalog: Catalog, name: str, options: TaskOptions, labels: Values | None = None) -> Task:
        table, column = catalog.split_target(name)
        database = catalog.stage(table, options.depth)
        # Whatever can fail does so before anything is logged, so that an error stands alone but for its causes.
        with database.warning_on_error(table), log.recorded([], silent=True) as messages:
            if labels is None:
                target = read_target(database, table, column, options)
            else:
                target = kinds_for(options.task)[-1].of_caller(database, table, column, labels)
            paths = find_paths(database, target.table.name, target.column, depth=options.depth, most=options.max_paths)
            check_keys(database, paths)
            task = cls.task_of(target, paths, _timing(database, target, paths, options.time))
        report_task(task, options)
        log.replay(messages)
        return task

    @classmethod
    def task_of(cls, target: Target, paths: Paths, timing: Timing) -> Task:
        """Join the parts of a task, for a fit or for a saved model."""
        database = timing.database
        rows = TableRows(database, target.table, target.column, timing.of_target(target.table.name))
        return Task(database, target, rows, paths, timing, cls(database, target.table.name, target.column))

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"

    def open_views(self) -> Namespace:
        return Namespace(self.database.engine, f"{self.table}_{self.column}")

    def saved(self) -> SavedQuestion:
        return SavedColumnQuestion(self.table)

    def why_nothing_to_predict(self) -> str:
        return f"no value of {quoted(self.name)} is missing. `relpipe evaluate` scores methods on it"


@dataclass(frozen=True)
class SavedColumnQuestion(SavedQuestion):
    """The question of a column, as a model file keeps it."""

    table: str

    def check_options(self, today: TaskOptions) -> None:
        if today.at:
            raise UsageError(f"{option('at')} is for a forecast, and this model fills in a column. Leave it out.")

    def make_task(self, saved: SavedTask, options: TaskOptions) -> Task:
        database = saved.timing.database
        target = saved.kind.read_for_model(database, self.table, saved.column, options, saved.classes)
        check_keys(database, saved.paths)
        return ColumnQuestion.task_of(target, saved.paths, saved.timing)


def _timing(database: StagedDatabase, target: Target, paths: Paths, given: str | None) -> Timing:
    """Find when the rows of each table became known, if the target's own rows have a time."""
    time = own_time(target.table, target.column, given)
    if time is None:
        return Timing(database, {})
    timing = find_timing(database, paths, time)
    name = quoted(f"{target.table.name}.{time}")
    report_timing(timing, paths, f"Only what is earlier than {name} counts: neighbors' labels, and")
    return timing
