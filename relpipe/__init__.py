"""Fill in a partly known column of a relational database, and learn whether the links between rows help."""

import importlib as _importlib
import typing as _typing

from relpipe._errors import DataError, RelpipeError, UsageError

if _typing.TYPE_CHECKING:
    from relpipe._api.learning import classify, evaluate
    from relpipe._api.looking import connect, demo, query, schema
    from relpipe._evaluation.results import Evaluation
    from relpipe._schema import Schema
    from relpipe._sources.database import Database

__all__ = [
    "DataError",
    "Database",
    "Evaluation",
    "RelpipeError",
    "Schema",
    "UsageError",
    "classify",
    "connect",
    "demo",
    "evaluate",
    "query",
    "schema",
]

# Imported on first use, so that `relpipe --help` loads no heavy package.
_HOMES = {
    "_api.learning": ("classify", "evaluate"),
    "_api.looking": ("connect", "demo", "query", "schema"),
    "_evaluation.results": ("Evaluation",),
    "_schema": ("Schema",),
    "_sources.database": ("Database",),
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(_importlib.import_module(f"relpipe.{module}"), name)
        raise AttributeError(f"module 'relpipe' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
