"""Loopy belief propagation (sum-product) on the pairwise Markov network. On a tree its marginals are exact.

Rows that share an entity exchange mean-field messages, which is what sum-product tends to in a large clique and
needs no list of pairs.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from relpipe._core.compiled import compiled
from relpipe._core.evidence import Evidence, Floats, Ints, Links
from relpipe._core.options import MethodOptions
from relpipe._learners.base import logarithm, softmax
from relpipe._methods.markov import network

_DAMPING = 0.5
_SETTLED = 1e-6


def propagate(field: network.Field, rounds: int, believe: Callable[[Floats], Floats] = softmax) -> Floats:
    """Pass damped messages for at most `rounds` rounds, and return the marginals (rows, classes)."""
    listed = [coupling for coupling in field.couplings if isinstance(coupling.relation, Links)]
    shared = [coupling for coupling in field.couplings if not isinstance(coupling.relation, Links)]
    rows, classes = field.own.shape
    receiver, sender, reverse, kind, potentials = _edges(listed, rows, classes)
    edges = len(receiver)
    inbox = sparse.csr_array((np.ones(edges), (receiver, np.arange(edges))), shape=(rows, edges))
    messages, beliefs = np.zeros((edges, classes)), field.start
    for _ in range(rounds):
        fresh = _messages(logarithm(beliefs), messages, sender, reverse, kind, potentials)
        messages += (1 - _DAMPING) * (fresh - messages)
        target = believe(field.own + inbox @ messages + field.pull(beliefs, shared))
        change = max(np.abs(target - beliefs).max(), np.abs(fresh - messages).max(initial=0))
        beliefs = beliefs + (1 - _DAMPING) * (target - beliefs) if shared else target
        if change < _SETTLED:
            break
    return beliefs


def fit(evidence: Evidence, options: MethodOptions) -> network.PairwiseNetwork:
    """Fit a pairwise Markov network that infers by belief propagation."""
    return network.fit(evidence, options, propagate)


def _edges(listed: Sequence[network.Coupling], rows: int, classes: int) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Make one edge for each row and neighbor, however many paths join the two, since two edges would be a loop.

    Returns each edge's receiver, sender, opposite edge (-1 where time hides it) and kind, and each kind's potential.
    """
    cells = [coupling.relation.matrix.tocoo() for coupling in listed]
    codes = [coo.row.astype(np.int64) * rows + coo.col for coo in cells]
    edges = np.unique(np.concatenate([np.zeros(0, np.int64), *codes]))
    weights = np.zeros((len(edges), len(listed) + 1))
    for at, (coo, code) in enumerate(zip(cells, codes, strict=True)):
        weights[np.searchsorted(edges, code), at] = coo.data
    kinds, kind = np.unique(weights, axis=0, return_inverse=True)
    logs = np.tensordot(kinds, np.array([*(each.matrix for each in listed), np.zeros((classes, classes))]), axes=1)
    receiver, sender = np.divmod(edges, rows)
    flipped = sender * rows + receiver
    opposite = np.searchsorted(edges, flipped).clip(max=max(len(edges) - 1, 0))
    reverse = np.where(edges[opposite] == flipped, opposite, -1)
    return receiver, sender, reverse, kind, np.exp(logs - logs.max(axis=(1, 2), keepdims=True))


@compiled
def _messages(beliefs: Floats, messages: Floats, sender: Ints, reverse: Ints, kind: Ints, potentials: Floats) -> Floats:
    """Compute every edge's new message. Beliefs and messages are logarithms.

    A message is the sender's belief, less what it got from the receiver, summed through the potential.
    """
    fresh, classes = np.empty_like(messages), messages.shape[1]
    cavity = np.empty(classes)
    for edge in range(len(messages)):
        top = -np.inf
        for label in range(classes):
            received = messages[reverse[edge], label] if reverse[edge] >= 0 else 0.0
            cavity[label] = beliefs[sender[edge], label] - received
            top = max(top, cavity[label])
        for label in range(classes):
            cavity[label] = np.exp(cavity[label] - top)
        for label in range(classes):
            total = 1e-300
            for other in range(classes):
                total += potentials[kind[edge], label, other] * cavity[other]
            fresh[edge, label] = np.log(total)
    return fresh
