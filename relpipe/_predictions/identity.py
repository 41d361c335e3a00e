"""The `model_id` of appended predictions."""

import re
from typing import NamedTuple


class ModelId(NamedTuple):
    """Which fit made a run, and for which question."""

    target: str
    fingerprint: str | None  # of the question, if the target does not say all of it
    digest: str  # of the fit

    @classmethod
    def read(cls, text: str) -> "ModelId | None":
        """Return None for a text that relpipe did not write."""
        found = re.fullmatch(r"(?s)(.*?)(?::([0-9a-f]{6}))?:([0-9a-f]{16})", text)
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return ":".join(filter(None, self))
