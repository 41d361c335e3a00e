"""Finding the columns whose values are numbers in disguise: vectors and durations."""

from typing import Any

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, quoted
from relpipe._core.schema import ColumnKind
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._schema import durations, vectors, vocabulary
from relpipe._schema.profiles import MARKERS
from relpipe._schema.schema_file import column_line
from relpipe._schema.shapes import STRAY_SHARE
from relpipe._schema.staging import StagedTable

_LONGEST = 16_384
_FEW = 20  # times of day, or numbers in a list


def disguised_kind(engine: Engine, table: StagedTable, name: str) -> tuple[ColumnKind, str] | None:
    """Return the kind vector or duration with its reason, or None if the column is neither."""
    profile = table.profiles[name]
    if profile.distinct < 2:
        return None
    if profile.type == "INTERVAL":
        return "duration", "lengths of time"
    if profile.family == "text" and vocabulary.is_id(name):
        return None
    if profile.durations * 2 > profile.filled - profile.markers and _holds_durations(engine, table, name):
        return "duration", "lengths of time or times of day"
    if profile.is_float_list or profile.vectors >= (1 - STRAY_SHARE) * (profile.filled - profile.markers) > 0:
        found = _lengths(engine, table, name)
        fault, is_array = _fault(found), profile.is_float_list and not profile.type.endswith("[]")
        if not fault and (found.fractions or is_array):
            return "vector", f"lists of {counted(found.longest, 'number')}"
        if fault and ((found.fractions and found.longest > _FEW) or found.unread * 2 > profile.filled):
            log.warn(f"{quoted(f'{table.name}.{name}')} is not used: {fault}.")
            return "ignored", "lists of numbers that are no vectors"
    return None


def vector_length(engine: Engine, table: StagedTable, name: str) -> int:
    """Return how many numbers each cell of a vector column has, or 0 if all are blank."""
    if fault := _fault(found := _lengths(engine, table, name)):
        raise DataError(f"{quoted(f'{table.name}.{name}')} cannot be read as a vector: {fault}.")
    return found.longest


def _fault(found: vectors.Lengths) -> str | None:
    if found.unread:
        return (
            f'it has {counted(found.unread, "cell")} cut short with "...", or with something else than numbers. '
            "Save each as a whole list, as JSON does, or leave it blank"
        )
    if found.shortest < found.longest:
        return f"its lists have {found.shortest:,} to {found.longest:,} numbers. Give them one length"
    return f"its lists have more than {_LONGEST:,} numbers. Keep fewer" if found.longest > _LONGEST else None


def report_unread_durations(engine: Engine, table: StagedTable, name: str) -> None:
    """Warn of the values of a duration column that are read as missing."""
    profile = table.profiles[name]
    if profile.type == "VARCHAR" and profile.durations < profile.filled - profile.markers:
        found, line = _duration_profile(engine, table, name), column_line(table.name, name, '"category"')
        log.warn(
            f"{quoted(f'{table.name}.{name}')} has {counted(found['strays'], 'value')} unlike its lengths of time, "
            f"such as {quoted(found['example'][:40])}, read as missing. Correct the data, or write {line}."
        )


def _lengths(engine: Engine, table: StagedTable, name: str) -> vectors.Lengths:
    profile, column = table.profiles[name], sql.name(name)
    is_filled = sql.text("{it} is not null", it=column)
    if profile.family == "text":
        is_filled = sql.text("lower({it}) not in ('[]', {markers})", it=profile.as_text(column), markers=MARKERS)
    return vectors.lengths_of(engine, table.relation, profile.as_vector(column), is_filled)


def _duration_profile(engine: Engine, table: StagedTable, name: str) -> dict[str, Any]:
    given = {"table": table.relation, "column": sql.name(name), "markers": MARKERS}
    return engine.record(sql.step("columns/duration_profile", pattern=durations.PATTERN, **given))


def _holds_durations(engine: Engine, table: StagedTable, name: str) -> bool:
    """Rule out decades (1960s), meters (866m), a few fixed times of day, and those of which only some have seconds."""
    profile, found = table.profiles[name], _duration_profile(engine, table, name)
    count = found["durations"]
    are_slots = found["times_of_day"] == count and profile.distinct <= min(_FEW, count / 2)
    are_others = (
        count in (found["decades"], found["meters"]) or are_slots or (found["two_parts"] and found["late_hours"])
    )
    return bool(not are_others and found["strays"] <= STRAY_SHARE * count)
