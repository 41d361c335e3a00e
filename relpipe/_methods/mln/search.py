"""Find the likeliest labeling by MaxWalkSAT (Kautz, Selman and Jiang), one connected component at a time."""

import numpy as np

from relpipe._core.compiled import compiled
from relpipe._core.evidence import Floats, Ints
from relpipe._methods.mln.sampling import Net, all_scores, enter, entered, holds

_NOISE = 0.5  # the share of random flips at the start of a try; it falls to none
_SMALL = 50  # rows; a smaller component gets further tries, which cost little
_MOST_DESCENTS = 100


@compiled
def max_walk_sat(net: Net, order: Ints, starts: Ints, labels: Ints, flips: int, random: np.random.Generator) -> None:
    """Improve `labels` in place. `order` lists the rows by component, and `flips` is the budget per row."""
    pulled, scores = entered(net, labels), np.empty(net.field.shape[1])
    for number in range(len(starts) - 1):
        block = order[starts[number] : starts[number + 1]]
        best, top, gain = labels[block], 0.0, 0.0
        steps, tries = flips * len(block), min(1 + _SMALL // len(block), len(block) - 1)
        for step in range(steps * tries):
            noise = _NOISE * max(1 - 1.25 * (step % steps) / steps, 0) ** 3
            gain += _flip(net, labels, pulled, block[random.integers(0, len(block))], noise, random, scores)
            if gain > top + 1e-9 and step % (1 + len(block) // _SMALL) == 0:  # a copy at every step would be quadratic
                best, top = labels[block], gain
        for at, row in enumerate(block):
            _set(net, labels, pulled, row, best[at])
        for _ in range(_MOST_DESCENTS):
            climbed = 0.0
            for row in block:
                _gains(net, labels, pulled, row, scores)
                climbed += scores.max()
                _set(net, labels, pulled, row, int(scores.argmax()))
            if climbed < 1e-9:
                break


@compiled
def _flip(
    net: Net, labels: Ints, pulled: Floats, row: int, noise: float, random: np.random.Generator, scores: Floats
) -> float:
    """Satisfy one broken clause of this row, and return the gain.

    The flip is of a random literal, or of the best one if that loses nothing. The row's clauses that concern no other
    row count as one, which any other class may satisfy.
    """
    rows, classes, positive, width = net.rows, net.classes, net.positive, net.rows.shape[1]
    clause, broken = -1, 1
    for place in net.literal[net.literal_start[row] : net.literal_start[row + 1]]:
        if holds(rows, classes, positive, labels, place // width) != (net.weight[place // width] > 0):
            broken += 1
            clause = place // width if random.random() * broken < 1 else clause
    at_random = random.random() < noise
    chosen, label, gain, top = row, labels[row], 0.0, -1.0 if at_random else 0.0
    for slot in range(width if clause >= 0 else 1):
        other = rows[clause, slot] if clause >= 0 else row
        if other < 0:
            continue
        _gains(net, labels, pulled, other, scores)
        for new in range(len(scores)):
            mends = clause < 0 or ((new == classes[clause, slot]) == positive[clause, slot]) == (net.weight[clause] > 0)
            merit = random.random() if at_random else scores[new]
            if new != labels[other] and mends and merit >= top:
                chosen, label, gain, top = other, new, scores[new], merit
    _set(net, labels, pulled, chosen, label)
    return gain


@compiled
def _gains(net: Net, labels: Ints, pulled: Floats, row: int, scores: Floats) -> None:
    """Write to `scores` what the row would gain by changing to each class."""
    enter(net, pulled, row, labels[row], -1.0)
    all_scores(net, labels, pulled, row, scores)
    enter(net, pulled, row, labels[row], 1.0)
    scores -= scores[labels[row]]


@compiled
def _set(net: Net, labels: Ints, pulled: Floats, row: int, label: int) -> None:
    enter(net, pulled, row, labels[row], -1.0)
    labels[row] = label
    enter(net, pulled, row, label, 1.0)
