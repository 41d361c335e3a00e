"""The digest of a fit: the same whether or not it was saved in between, and in every later release."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

import numpy as np

from relpipe._methods import Fitted
from relpipe._persistence.encoding import encode
from relpipe._persistence.migrations import as_in_format_3
from relpipe._predictions.identity import ModelId

if TYPE_CHECKING:
    from relpipe._methods.ranking.model import Ranker


def model_id(target: str, fingerprint: str | None, fitted: Fitted | Ranker, otherwise: str = "") -> ModelId:
    """Return the id of a fitted method. One that no file can hold goes by `otherwise`."""
    arrays: list[np.ndarray] = []
    try:
        content = json.dumps(as_in_format_3(encode(fitted, arrays)))
    except TypeError:  # a scikit-learn learner
        content = otherwise
    digest = hashlib.sha256(json.dumps([target, content]).encode(errors="replace"))
    for array in arrays:
        digest.update(array.tobytes())
    return ModelId(target, fingerprint, digest.hexdigest()[:16])
