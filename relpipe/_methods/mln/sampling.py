"""Gibbs sampling and MC-SAT (Poon and Domingos) on a ground network, compiled."""

from typing import NamedTuple

import numpy as np

from relpipe._core.compiled import compiled, inlined
from relpipe._core.evidence import Floats, Ints
from relpipe._graph.kernels import drawn, softmax_into

_UNSET = -1
_MOST_SOLUTIONS = 32


class Net(NamedTuple):
    """A weighted ground network as flat arrays that numba can read."""

    field: Floats  # (rows, classes): the weight of the clauses that concern one row alone
    rows: Ints  # (clauses, literals), as are the next two
    classes: Ints
    positive: np.ndarray
    weight: Floats
    literal_start: Ints
    literal: Ints  # each row's literals, as places in the flattened clauses
    member_start: Ints
    member_entity: Ints
    entity_path: Ints
    member_weight: Floats
    pulls: Floats  # for each path, what two classes gain by sharing an entity


@inlined
def enter(net: Net, pulled: Floats, row: int, label: int, sign: float) -> None:
    """Add a row's label to its entities, or remove it with a `sign` of -1. `pulled` is (entities, classes): the score
    that the members added so far give each class of one more member.
    """
    for member in range(net.member_start[row], net.member_start[row + 1]):
        entity = net.member_entity[member]
        for other in range(pulled.shape[1]):
            pulled[entity, other] += sign * net.member_weight[member] * net.pulls[net.entity_path[entity], label, other]


@compiled
def entered(net: Net, labels: Ints) -> Floats:
    """Return the entities' scores (entities, classes) with every row's label added."""
    pulled = np.zeros((len(net.entity_path), net.field.shape[1]))
    for row in range(len(labels)):
        enter(net, pulled, row, labels[row], 1.0)
    return pulled


@inlined
def own_scores(net: Net, field: Floats, pulled: Floats, row: int, scores: Floats) -> None:
    """Write a row's class scores from the field and its entities, from which it must have been removed."""
    for label in range(len(scores)):
        scores[label] = field[row, label]
    for member in range(net.member_start[row], net.member_start[row + 1]):
        for label in range(len(scores)):
            scores[label] += net.member_weight[member] * pulled[net.member_entity[member], label]


@inlined
def all_scores(net: Net, labels: Ints, pulled: Floats, row: int, scores: Floats) -> None:
    """Write a row's class scores given all other labels: `own_scores` plus the clauses that it decides."""
    own_scores(net, net.field, pulled, row, scores)
    rows, classes, positive, width = net.rows, net.classes, net.positive, net.rows.shape[1]
    for place in net.literal[net.literal_start[row] : net.literal_start[row + 1]]:
        clause, deciding = place // width, True
        for slot in range(width):
            other = rows[clause, slot]
            if other >= 0 and other != row and (labels[other] == classes[clause, slot]) == positive[clause, slot]:
                deciding = False
        if deciding:
            slot = place - clause * width
            scores[classes[clause, slot]] += net.weight[clause] if positive[clause, slot] else -net.weight[clause]


@inlined
def holds(rows: Ints, classes: Ints, positive: np.ndarray, labels: Ints, clause: int) -> bool:
    """Return whether a clause is true, or still may be because a label is unset."""
    for slot in range(rows.shape[1]):
        row = rows[clause, slot]
        if row >= 0 and (labels[row] == _UNSET or (labels[row] == classes[clause, slot]) == positive[clause, slot]):
            return True
    return False


@compiled
def add_conditionals(net: Net, labels: Ints, total: Floats) -> None:
    """Add each row's probabilities given all other labels to `total`.

    Their mean over samples estimates the marginal with less noise than counting labels does.
    """
    pulled, scores = entered(net, labels), np.empty(total.shape[1])
    for row in range(len(labels)):
        enter(net, pulled, row, labels[row], -1.0)
        all_scores(net, labels, pulled, row, scores)
        enter(net, pulled, row, labels[row], 1.0)
        softmax_into(scores, scores)
        for label in range(len(scores)):
            total[row, label] += scores[label]


@compiled
def gibbs(net: Net, labels: Ints, burn_in: int, samples: int, random: np.random.Generator, total: Floats) -> None:
    """Run Gibbs sampling on `labels` in place, adding each row's probabilities to `total` after the burn-in."""
    pulled, scores = entered(net, labels), np.empty(total.shape[1])
    for number in range(burn_in + samples):
        for row in range(len(labels)):
            enter(net, pulled, row, labels[row], -1.0)
            all_scores(net, labels, pulled, row, scores)
            softmax_into(scores, scores)
            labels[row] = drawn(scores, random.random())
            enter(net, pulled, row, labels[row], 1.0)
            for label in range(len(scores) if number >= burn_in else 0):
                total[row, label] += scores[label]


@compiled
def mc_sat(net: Net, labels: Ints, burn_in: int, samples: int, random: np.random.Generator, total: Floats) -> None:
    """Run MC-SAT on `labels` in place, adding each row's probabilities to `total` after the burn-in.

    Each clause that the labels agree with becomes a constraint, with probability 1 - exp(-|weight|); then new labels
    are drawn among those that keep the constraints. Clauses on one row, and lifted ones, weigh that draw directly.
    """
    rows, classes, positive = net.rows, net.classes, net.positive
    chance, kept = -np.expm1(-np.abs(net.weight)), np.zeros(len(net.weight), np.bool_)
    block, scores = np.empty(len(labels), np.int64), np.empty(total.shape[1])
    for number in range(burn_in + samples):
        field, pulled = net.field.copy(), entered(net, labels)
        for clause in range(len(kept)):
            wanted = net.weight[clause] > 0
            chosen = holds(rows, classes, positive, labels, clause) == wanted and random.random() < chance[clause]
            kept[clause] = chosen and wanted
            for slot in range(rows.shape[1] if chosen and not wanted else 0):  # it stays false: so does each literal
                for label in range(len(scores) if rows[clause, slot] >= 0 else 0):
                    if (label == classes[clause, slot]) == positive[clause, slot]:
                        field[rows[clause, slot], label] = -np.inf
        reached = np.zeros(len(labels), np.bool_)
        for start in range(len(labels)):
            if not reached[start]:
                size = _gather(net, kept, start, reached, block)
                if size == 1 or not _draw_together(net, field, kept, block[:size], labels, pulled, random):
                    for row in block[:size]:
                        enter(net, pulled, row, labels[row], -1.0)
                        _allowed_scores(net, field, kept, labels, pulled, row, scores)
                        softmax_into(scores, scores)
                        labels[row] = drawn(scores, random.random())
                        enter(net, pulled, row, labels[row], 1.0)
        if number >= burn_in:
            add_conditionals(net, labels, total)


@inlined
def _gather(net: Net, kept: np.ndarray, start: int, reached: np.ndarray, block: Ints) -> int:
    """Write to `block` the rows that constraints tie to `start`, and return how many there are."""
    rows, width = net.rows, net.rows.shape[1]
    block[0], reached[start], done, size = start, True, 0, 1
    while done < size:
        for place in net.literal[net.literal_start[block[done]] : net.literal_start[block[done] + 1]]:
            for slot in range(width if kept[place // width] else 0):
                other = rows[place // width, slot]
                if other >= 0 and not reached[other]:
                    block[size], reached[other], size = other, True, size + 1
        done += 1
    return size


@inlined
def _allowed_scores(
    net: Net, field: Floats, kept: np.ndarray, labels: Ints, pulled: Floats, row: int, scores: Floats
) -> None:
    """Write a row's `own_scores`, with minus infinity for a class that would break a constraint."""
    own_scores(net, field, pulled, row, scores)
    rows, classes, positive, width, before = net.rows, net.classes, net.positive, net.rows.shape[1], labels[row]
    for place in net.literal[net.literal_start[row] : net.literal_start[row + 1]]:
        for label in range(len(scores) if kept[place // width] else 0):
            labels[row] = label
            if scores[label] > -np.inf and not holds(rows, classes, positive, labels, place // width):
                scores[label] = -np.inf
    labels[row] = before


@compiled
def _draw_together(
    net: Net, field: Floats, kept: np.ndarray, block: Ints, labels: Ints, pulled: Floats, random: np.random.Generator
) -> bool:
    """Draw a block's labels exactly, by backtracking through all labelings that keep the constraints.

    If those are many, or hard to find, leave the labels unchanged and return False. Whether that happens does not
    depend on the labels, so the chain stays valid.
    """
    size, classes = len(block), field.shape[1]
    before, best, top = labels[block], labels[block], -np.inf
    for row in block:
        enter(net, pulled, row, labels[row], -1.0)
        labels[row] = _UNSET
    scores, so_far = np.empty((size, classes)), np.zeros(size + 1)
    depth, solutions, steps = 0, 0, 0
    _allowed_scores(net, field, kept, labels, pulled, block[0], scores[0])
    while depth >= 0 and solutions <= _MOST_SOLUTIONS + classes and steps <= classes * size + 4 * _MOST_SOLUTIONS:
        row = block[depth]
        if labels[row] != _UNSET:
            enter(net, pulled, row, labels[row], -1.0)
        labels[row] += 1
        while labels[row] < classes and scores[depth, labels[row]] == -np.inf:
            labels[row] += 1
        if labels[row] == classes:
            labels[row], depth = _UNSET, depth - 1
            continue
        enter(net, pulled, row, labels[row], 1.0)
        so_far[depth + 1] = so_far[depth] + scores[depth, labels[row]]
        if depth + 1 < size:
            depth, steps = depth + 1, steps + 1
            _allowed_scores(net, field, kept, labels, pulled, block[depth], scores[depth])
        else:
            perturbed, solutions = so_far[size] - np.log(random.standard_exponential()), solutions + 1
            if perturbed > top:  # with Gumbel noise, the largest is a draw in proportion
                best, top = labels[block], perturbed
    for at, row in enumerate(block):
        if labels[row] != _UNSET:
            enter(net, pulled, row, labels[row], -1.0)
        labels[row] = best[at] if depth < 0 else before[at]
        enter(net, pulled, row, labels[row], 1.0)
    return depth < 0
