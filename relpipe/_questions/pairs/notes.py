"""The notes on how a question of pairs was read."""

from relpipe._core import log
from relpipe._core.durations import spelled
from relpipe._core.names import counted, listed, quoted
from relpipe._questions.pairs.task import PairTask
from relpipe._schema import schema_file


def report_pairs(task: PairTask, pairs: int, windows: int) -> None:
    """Log what the pairs are, and which tables are used beside them."""
    database, route = task.database, task.routes.pairs
    log.replay(database.notes)
    database.note_predictions()
    for table in task.routes.tables:
        log.replay(database.tables[table].notes)
    both_ways = ", each in both directions" * route.is_mutual
    log.note(f"Learning from {counted(pairs, 'pair')} along {quoted(route.name)}{both_ways}.")
    if task.at:
        times = [f"{table}.{column}" for table, column in task.timing.columns.items()]
        log.note(
            f"Forecasting at {spelled(task.at)}, with {counted(windows, 'earlier window')} to learn from. Only what is "
            f"earlier than each counts, by {listed(times)}."
        )
    items = task.terms.items.table
    if items in task.timing.columns and (later := task.source.tables[items].rows - database.tables[items].rows):
        log.warn(
            f"{counted(later, 'item')} of {quoted(items)} with a {quoted(task.timing.columns[items])} from the "
            f'cutoff on cannot be listed. If they are known ahead, set `time = ""` for that table in '
            f"{schema_file.FILE_NAME}."
        )
    used = {*task.routes.tables, *task.timing.dates}
    if unused := [name for name, table in database.tables.items() if table.rows and name not in used]:
        log.note(f"Not used: {listed(unused)}, not reached from the rows or the items.")
