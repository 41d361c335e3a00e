"""The errors that a user can cause. Each message is one line: what, where, and what to do next."""

import re
from typing import Any


class RelpipeError(Exception):
    """Base class of every error that relpipe raises on purpose."""


class DataError(RelpipeError):
    """A problem in the source, the schema file, the target or an output file. The command line exits 1."""


class UsageError(RelpipeError, ValueError):
    """An option that makes no sense whatever the data. The command line exits 2."""


class QualityError(DataError):
    """A gate failed: `min_accuracy`, `min_score` or `strict`. `evaluation` has any scores."""

    def __init__(self, message: str, evaluation: Any = None) -> None:
        super().__init__(message)
        self.evaluation = evaluation


class EngineError(DataError):
    """A SQL statement failed. A caller that knows what the user asked for rewords it, using `detail`."""

    def __init__(self, detail: str) -> None:
        super().__init__(first_line(Exception(detail)) + ".")
        self.detail = detail

    @property
    def missing_table(self) -> str | None:
        """The table or view that the statement names and the engine lacks, in lower case, if that is the cause."""
        found = re.search(r"Table with name \W?(\w+)\W? does not exist", self.detail)
        return found[1].casefold() if found else None


def first_line(error: BaseException) -> str:
    """Return the part of a library's message that fits in one of ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def is_full_disk(error: BaseException) -> bool:
    """Return whether a write failed for lack of room. DuckDB gives the system's reason only as text."""
    said = error.detail if isinstance(error, EngineError) else str(error)
    return bool(re.search(r"No space left on device|Disk quota exceeded|File too large|not enough space on", said))
