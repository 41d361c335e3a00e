"""Mean-field inference on the pairwise Markov network: each row responds to its neighbors' expected labels."""

from collections.abc import Callable

import numpy as np

from relpipe._evidence import Evidence, Floats
from relpipe._learners.base import softmax
from relpipe._methods import markov
from relpipe._options import Settings

_DAMPING = 0.5  # all rows move at once, so undamped neighbors could swap labels for ever
_SETTLED = 1e-6


def relax(field: markov.Field, rounds: int, believe: Callable[[Floats], Floats] = softmax) -> Floats:
    beliefs = field.start
    for _ in range(rounds):
        target = believe(field.own + field.pull(beliefs))
        if np.abs(target - beliefs).max() < _SETTLED:
            break
        beliefs = beliefs + (1 - _DAMPING) * (target - beliefs)
    return believe(field.own + field.pull(beliefs))


def fit(evidence: Evidence, settings: Settings) -> markov.Network:
    return markov.fit(evidence, settings, relax)
