"""Recognizing a table of relpipe's own predictions, which must never become evidence for the next run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from relpipe._core.names import quoted
from relpipe._io.source import SourceTable

_LAST = ("reasons", "accepted", "run_at", "model_id")


def holds_predictions(columns: Sequence[str]) -> bool:
    """Return whether these are the columns that `classify`, `regress`, `forecast`, `predict` or `audit` write."""
    if {"prediction", "probability"} <= set(columns) and sum(name.startswith("p_") for name in columns) >= 2:
        return True
    own = [it for it in columns if it not in _LAST and not re.fullmatch(r"(prediction|probability)_\d+", it)]
    endings = (["prediction", "low", "high"], ["prediction", "probability"], ["probability", "label_probability"])
    return "prediction" in own and any(own[-len(it) :] == it for it in endings)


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
