"""The `model_id` of appended predictions: the same for the same fit, whether or not it was saved in between."""

import hashlib
import json

import numpy as np

from relpipe import _methods
from relpipe._persistence.encoding import encode


def model_id(target: str, fitted: _methods.Fitted, otherwise: str) -> str:
    """Return the target and a digest of a fitted method. One that no file can hold goes by `otherwise`."""
    arrays: list[np.ndarray] = []
    try:
        content = json.dumps(encode(fitted, arrays))
    except TypeError:  # a scikit-learn learner
        content = otherwise
    digest = hashlib.sha256(json.dumps([target, content]).encode(errors="replace"))
    for array in arrays:
        digest.update(array.tobytes())
    return f"{target}:{digest.hexdigest()[:16]}"
