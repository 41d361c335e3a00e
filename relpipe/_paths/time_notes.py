"""The note on how the times of related tables were read, and on what in them may tell of the future."""

from collections.abc import Collection, Iterator

from relpipe._core import log
from relpipe._core.names import listed, quoted
from relpipe._core.schema import ForeignKey
from relpipe._paths.later_columns import plain_columns
from relpipe._paths.paths import Hop, Paths
from relpipe._paths.timing import Timing
from relpipe._schema import schema_file, vocabulary

_MOST_NAMED = 12  # tables in a sentence; more than in other notes, since each one may leak the future


def report_timing(timing: Timing, paths: Paths, start: str, planned: Collection[str] = ()) -> None:
    """Log how the related tables' times were read, unless there is nothing to say of them.

    `start` is the beginning of the first sentence, which goes on with the columns that are the tables' times.
    The tables that are `planned` have a note of their own on their later dates.
    """
    related = paths.tables[1:]
    time_columns = [f"{table}.{timing.columns[table]}" for table in related if table in timing.columns]
    parent_keys = _keys_that_give_a_time(timing, paths)
    details = [
        *(f"Rows of {quoted(key.table)} take the time of their {quoted(key.references)}." for key in parent_keys),
        *_on_later_values(timing, [table for table in related if table not in planned]),
        *_on_undated_links(timing, paths, parent_keys),
    ]
    could_change = any(_could_take_another_time(timing, paths, table) for table in related)
    if not (time_columns or details or could_change):
        return

    if time_columns:
        opening = f"{start} rows by {listed(time_columns, _MOST_NAMED)}."
    else:
        opening = start.removesuffix(", and").removesuffix(":") + "."
    if could_change:
        details.append(f"Set `time` for a table in {schema_file.FILE_NAME} to change that.")
    log.note(" ".join([opening, *details]))


def warn_of_overwritten_dates(timing: Timing, known: Collection[tuple[str, str]]) -> None:
    """Name the dates that are overwritten, and what changes with them, unless that is `known` on other evidence."""
    for table, dates in timing.dates.items():
        for column in dates.overwritten:
            if (table, column) in known:
                continue
            if not timing.is_date(table, column):
                evidence = "it tells which rows have been changed since their time"
            elif vocabulary.mentions(column, vocabulary.UPDATE):
                evidence = "it is named as the date of a last change, and its values do not say otherwise"
            else:
                evidence = (
                    "it lies long after the time of older rows, yet is neither blank nor in the future in the newest"
                )
            log.warn(f"{quoted(f'{table}.{column}')} holds today's state, and is left out: {evidence}.")


def caution_of_todays_state(timing: Timing, paths: Paths) -> None:
    """Name the tables that may hold today's state, where the rows are too few to tell whether they do."""
    if cautions := list(_on_todays_state(timing, paths, _keys_that_give_a_time(timing, paths))):
        log.note(" ".join(["Too few rows are recent to tell which columns are overwritten.", *cautions]))


def _keys_that_give_a_time(timing: Timing, paths: Paths) -> list[ForeignKey]:
    """Return the keys by which related tables take a parent's time, where that time limits the rows that count."""
    keys = []
    for table in paths.tables[1:]:
        key = timing.of(table).parent
        if key is None:
            continue
        is_inherited = any(timing.inherits(hop) for hop in _hops_into(paths, table))
        if is_inherited or _holds_events(paths, key.references):
            keys.append(key)
    return keys


def _on_later_values(timing: Timing, tables: list[str]) -> Iterator[str]:
    """Yield a sentence on each sort of column that is set after its row's time."""
    version_ends = []
    set_later = []
    recorded_late = []
    for table in tables:
        dates = timing.of(table)
        if dates.valid_to:
            version_ends.append(f"{table}.{dates.valid_to}")
        set_later += [f"{table}.{column}" for column in (*dates.later, *dates.revealed) if column != dates.valid_to]
        if dates.happened:
            recorded_late.append(table)
    for table in recorded_late:
        yield (
            f"Rows of {quoted(table)} arrive after their {quoted(timing.of(table).happened)}, so each counts from its "
            f"{quoted(timing.columns[table])}."
        )
    if version_ends:
        yield f"Versions end at {listed(version_ends)}."
    if set_later:
        yield f"Blank until their date has passed: {listed(set_later)}."


def _on_undated_links(timing: Timing, paths: Paths, parent_keys: list[ForeignKey]) -> Iterator[str]:
    """Yield a caution about tables of links that have no time. They are no features, so their values are not judged."""
    tables = dict.fromkeys(path.table for path in paths.direct if timing.database.tables[path.table].rows)
    dated = {*timing.columns, *(key.table for key in parent_keys)}
    if undated := [table for table in tables if table not in dated]:
        yield f"All links of {listed(undated, _MOST_NAMED)} count: with no time, some may be newer than a row."


def _on_todays_state(timing: Timing, paths: Paths, parent_keys: list[ForeignKey]) -> Iterator[str]:
    """Yield the cautions about tables whose values or rows may be newer than a cutoff."""
    tables_with_parents_time = {key.table for key in parent_keys}
    with_current_values = []
    without_time = []
    for table in paths.tables[1:]:
        has_values = _has_values_that_may_change(timing, paths, table)
        if table in timing.columns:
            may_be_updated = bool(timing.of(table).overwritten) or not _holds_events(paths, table)
            if may_be_updated and has_values:
                with_current_values.append(table)
        elif table not in tables_with_parents_time and (has_values or _has_rows_that_count(timing, paths, table)):
            without_time.append(table)
    if with_current_values:
        yield f"The other columns of {listed(with_current_values, _MOST_NAMED)} are as they stand today."
    if without_time:
        yield f"All rows of {listed(without_time, _MOST_NAMED)} count: with no time, they may hold today's state."


def _has_values_that_may_change(timing: Timing, paths: Paths, table: str) -> bool:
    """Return whether a table has a column that is used as it stands, other than those that identify its rows."""
    dates = timing.of(table)
    guarded = {timing.columns.get(table), *dates.later, *dates.revealed, *dates.overwritten}
    identifying = set(timing.database.tables[table].primary_key)
    for hop in _hops_into(paths, table):
        _, joined_columns = hop.far
        identifying.update(joined_columns)
    return bool(set(plain_columns(timing, table)) - guarded - identifying)


def _has_rows_that_count(timing: Timing, paths: Paths, table: str) -> bool:
    """Return whether it tells something that a table's rows exist, as it does of children but not of parents."""
    is_child = any(hop.many or not hop.forward for hop in _hops_into(paths, table))
    return timing.database.tables[table].rows > 0 and is_child


def _could_take_another_time(timing: Timing, paths: Paths, table: str) -> bool:
    """Return whether a table's time was left to relpipe, and a column that was not chosen could be it."""
    if timing.database.tables[table].rules.time is not None:
        return False
    home = paths.tables[0]
    if timing.is_date(home, timing.columns[home]):
        candidates = set(timing.of(table).spellings)
    else:
        candidates = {column.name for column in timing.database.columns[table].values() if column.kind == "number"}
    return bool(candidates - {timing.columns.get(table)})


def _holds_events(paths: Paths, table: str) -> bool:
    """Return whether some path reaches several rows of a table from one row."""
    return any(hop.many for hop in _hops_into(paths, table))


def _hops_into(paths: Paths, table: str) -> list[Hop]:
    return [hop for path in paths.indirect for hop in path.hops if hop.far[0] == table]
