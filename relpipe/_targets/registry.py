"""The registry of the kinds of target, and the choice of one for a column."""

from relpipe._core import log
from relpipe._core.options import TaskOptions
from relpipe._schema.database import StagedDatabase
from relpipe._targets.base import OtherKindOfTarget, Target
from relpipe._targets.classes.target import ClassTarget
from relpipe._targets.dates import DateTarget
from relpipe._targets.numbers.target import NumberTarget

# They are tried in this order, so a kind that takes only some columns goes before one that takes any.
TARGETS: tuple[type[Target], ...] = (ClassTarget, DateTarget, NumberTarget)


def kind_named(name: str) -> type[Target]:
    """Return the kind that a model file names."""
    return {kind.kind_name: kind for kind in TARGETS}[name]


def kinds_for(command: str | None) -> list[type[Target]]:
    """Return the kinds that `classify` or `regress` predicts, or all of them for None. The last takes any column."""
    return [kind for kind in TARGETS if command in (None, kind.command)]


def read_target(database: StagedDatabase, table: str, column: str, options: TaskOptions) -> Target:
    """Read a column as the first kind of target that it suits, of those that the option `task` allows."""
    *particular_kinds, last_kind = kinds_for(options.task)
    for kind in particular_kinds:
        try:
            with log.recorded([], silent=True) as messages:
                target = kind.read(database, table, column, options)
        except OtherKindOfTarget:
            continue
        log.replay(messages)
        return target
    return last_kind.read(database, table, column, options)


def kind_of_outcome(family: str) -> type[Target]:
    """Return the most general kind for the labels that a question computes, given the family of their SQL type."""
    return next(kind for kind in reversed(TARGETS) if family in kind.outcome_families)
