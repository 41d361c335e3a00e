"""Recognizing a table of relpipe's own predictions, which must never become evidence for the next run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from relpipe._core.names import quoted
from relpipe._io.source import SourceTable

_OPTIONAL = ("reasons", "accepted", "flagged", "run_at", "model_id")  # the columns that may follow the target's own
_ENDINGS = (["prediction", "low", "high"], ["prediction", "probability"], ["probability", "label_probability"])


def holds_predictions(columns: Sequence[str]) -> bool:
    """Return whether these are the columns that a command which predicts writes."""
    names = _without_numbers(columns)
    if "prediction" not in names:
        own = [name for name in names if name not in _OPTIONAL]
        return "rank" in own[1:] and own[-1] == "probability" and own.index("rank", 1) == len(own) - 3
    if "probability" in names and sum(name.startswith("p_") for name in names) >= 2:
        return True
    own = [name for name in names if name not in _OPTIONAL]
    return any(own[-len(ending) :] == ending for ending in _ENDINGS)


def _without_numbers(columns: Sequence[str]) -> list[str]:
    """Take the number off each name that repeats another, as prediction_2 does after a key or a likelier class."""
    present = {name.casefold() for name in columns}
    bare_names = (re.sub(r"(_\d+)+$", "", name) for name in columns)
    return [bare if bare in present else name for name, bare in zip(columns, bare_names, strict=True)]


def with_views_of_predictions_marked(tables: Sequence[SourceTable]) -> tuple[SourceTable, ...]:
    """Mark each view that reads predictions, directly or not, such as a dashboard's, as no data of its own."""
    origins = {table.name: table.name for table in tables if holds_predictions(table.columns)}
    pending = list(origins)
    while pending:
        name = pending.pop()
        readers = [table.name for table in tables if name in table.reads and table.name not in origins]
        origins |= dict.fromkeys(readers, origins[name])
        pending += readers
    return tuple(
        replace(table, repeats=f"made from the predictions in {quoted(origins[table.name])}")
        if origins.get(table.name, table.name) != table.name
        else table
        for table in tables
    )
