"""The labels that have been filled in since a table's own rows were predicted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import match_name, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._questions.examples import ROW_NUMBER, keys_as_written
from relpipe._questions.outcomes import Outcomes, PastRows, same_key
from relpipe._schema.database import StagedDatabase
from relpipe._schema.keys.primary import key_fault
from relpipe._targets.base import Target


@dataclass
class RowOutcomes(Outcomes):
    """The labels of one table, whose `condition` says which rows are to be scored."""

    database: StagedDatabase
    table: str
    name: str
    fingerprint: str | None
    read_target: Callable[[StagedDatabase, PastRows], Target]
    is_waiting: Callable[[], bool]
    has_cutoffs = False
    arrive_by_rule = False

    def __post_init__(self) -> None:
        self.engine: Engine = self.database.engine

    @cached_property
    def waits(self) -> bool:
        return self.is_waiting()

    def key_in(self, header: Sequence[str]) -> Sequence[str]:
        """The key that is found in today's rows need not be the one that was found then."""
        table = self.database.tables[self.table]
        if table.primary_key and all(match_name(column, header) for column in table.primary_key):
            return table.primary_key
        if (first := match_name(header[0], list(table.profiles))) and table.is_unique(first):
            return [first]
        return [ROW_NUMBER] if match_name(ROW_NUMBER, header) else table.primary_key or [ROW_NUMBER]

    def joined_to(self, past: PastRows, key: Sequence[str]) -> Sql:
        table = self.database.tables[self.table]
        is_numbered = ROW_NUMBER in key and ROW_NUMBER not in table.profiles
        if is_numbered:
            log.note(f"The rows of {quoted(table.name)} go by their numbers, so they must still be in their order.")
        elif fault := key_fault(self.engine, table, tuple(key)):
            raise DataError(fault)
        table = replace(table, primary_key=() if is_numbered else tuple(key))
        database = replace(self.database, tables={**self.database.tables, self.table: table})
        with log.recorded([], silent=True):  # a class that was never predicted is simply wrong
            target = self.read_target(database, past)
        keys = {f"key_{number}": value for number, value in enumerate(keys_as_written(database, table))}
        is_due = table.condition or sql.literal(True)
        values = {**keys, "is_due": is_due, "label": target.known_label, "origin": target.origin_of_label}
        rows = replace(table, condition=None).select_asked(values, as_written=True)
        on = same_key(self.engine, past.relation, rows, len(key))
        return sql.step("scores/with_labels", past=past.relation, rows=rows, on=on)

    def why_nothing_is_known(self) -> str:
        return f"none of their rows has a label in {quoted(self.name)} yet"
