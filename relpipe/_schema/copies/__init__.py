"""Rows that repeat with their id, as in two exports that overlap. Each counts once.

`ids` proposes what may be a table's id, `repeats` judges whether the rows that share one are copies, and `dropping`
leaves the copies out. Equal rows without an id are no copies: an invoice may have the same line twice.
"""

from collections.abc import Mapping, Sequence

from relpipe._core import log
from relpipe._core.schema import ForeignKey
from relpipe._engines.base import Engine
from relpipe._schema.copies.dropping import drop, drop_orphans
from relpipe._schema.copies.ids import possible_ids
from relpipe._schema.copies.repeats import Copies, find_copies
from relpipe._schema.staging import StagedTable


def drop_copies(
    engine: Engine, tables: Mapping[str, StagedTable], keys: Sequence[ForeignKey], nested: Sequence[ForeignKey]
) -> bool:
    """Leave the copies out of every table, with a warning, and return whether there were any.

    `nested` are the keys from the tables of records to those that held them, each before those within it.
    """
    shortened = set()
    for table in tables.values():
        if any(key.table == table.name for key in nested):
            continue
        record_numbers = {name for key in nested if key.references == table.name for name in key.referenced_columns}
        if copies := _copies_in(engine, table, tables, keys, record_numbers):
            with log.recorded(table.notes, silent=True):
                drop(engine, table, copies)
            shortened.add(table.name)
    for key in nested:
        if key.references in shortened:
            drop_orphans(engine, tables[key.table], tables[key.references], key)
            shortened.add(key.table)
    return bool(shortened)


def _copies_in(
    engine: Engine,
    table: StagedTable,
    tables: Mapping[str, StagedTable],
    keys: Sequence[ForeignKey],
    record_numbers: set[str],
) -> Copies | None:
    """Return the copies by the first id of which they leave one row, or else by the first that has any."""
    partial = None
    others = [other for other in tables.values() if other is not table]
    for row_id in possible_ids(engine, table, others, keys, record_numbers):
        copies = find_copies(engine, table, row_id, record_numbers)
        if copies and not copies.must_be_equal:
            return copies
        partial = partial or copies
    return partial
