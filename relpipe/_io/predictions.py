"""Recognizing a table of relpipe's own predictions, which must never become evidence for the next run."""

import re
from collections.abc import Sequence

_LAST = ("reasons", "accepted", "run_at", "model_id")


def holds_predictions(columns: Sequence[str]) -> bool:
    """Return whether these are the columns that `classify`, `regress`, `forecast`, `predict` or `audit` write."""
    if {"prediction", "probability"} <= set(columns) and sum(name.startswith("p_") for name in columns) >= 2:
        return True
    own = [it for it in columns if it not in _LAST and not re.fullmatch(r"(prediction|probability)_\d+", it)]
    endings = (["prediction", "low", "high"], ["prediction", "probability"], ["probability", "label_probability"])
    return "prediction" in own and any(own[-len(it) :] == it for it in endings)
