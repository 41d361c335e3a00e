"""Mean-field inference on the pairwise Markov network: each row responds to its neighbors' expected labels."""

from collections.abc import Callable

import numpy as np

from relpipe._core.evidence import Evidence, Floats
from relpipe._core.options import MethodOptions
from relpipe._learners.base import softmax
from relpipe._methods.markov import network

_DAMPING = 0.5  # all rows move at once, so undamped neighbors could swap labels forever
_SETTLED = 1e-6


def relax(field: network.Field, rounds: int, believe: Callable[[Floats], Floats] = softmax) -> Floats:
    """Iterate the damped mean-field equations for at most `rounds` rounds, and return the marginals."""
    beliefs = field.start
    for _ in range(rounds):
        target = believe(field.own + field.pull(beliefs))
        if np.abs(target - beliefs).max() < _SETTLED:
            break
        beliefs = beliefs + (1 - _DAMPING) * (target - beliefs)
    return believe(field.own + field.pull(beliefs))


def fit(evidence: Evidence, options: MethodOptions) -> network.PairwiseNetwork:
    """Fit a pairwise Markov network that infers by mean field."""
    return network.fit(evidence, options, relax)
