"""The loops that visit rows one at a time, compiled by numba and cached on disk.

A PackedGraph holds all relations in two stacked sparse matrices, whose row `relation * rows + row` lists one row's
links and one row's memberships. An entity's label totals sit in a Fenwick tree over its members' distinct times
(one slot without time), so that reading or updating them never depends on how many members it has.
"""

from typing import NamedTuple

import numpy as np

from relpipe._core.compiled import compiled, inlined
from relpipe._core.evidence import NOTHING, Floats, Ints

COUNT, MODE, EXISTS, PROPORTION = range(4)


class PackedGraph(NamedTuple):
    """All relations as flat arrays that numba can read."""

    link_start: Ints
    link_row: Ints
    link_weight: Floats
    member_start: Ints
    member_first: Ints  # the entity's first slot
    member_size: Ints  # how many slots the entity has
    member_slot: Ints  # the row's slot, counted from 1 within the entity
    member_weight: Floats
    slots: int
    timed: bool
    trust: float  # the weight of a label in this graph, where a known label has weight 1


class Choice(NamedTuple):
    """How a visited row picks its label."""

    relabel: bool  # False computes probabilities and keeps the labels
    draws: Floats  # for each row, the quantile of its probabilities to take; empty for the likeliest class
    tilt: Floats  # added to a row's scores when it picks


@inlined
def reduce_totals(totals: Floats, how: int) -> None:
    """Turn one row's label totals along one relation into the aggregate, in place."""
    whole, top = 0.0, 0
    for label in range(len(totals)):
        if totals[label] < NOTHING:
            totals[label] = 0.0
        whole += totals[label]
        if totals[label] > totals[top] + NOTHING:
            top = label
    if how != COUNT and whole > 0:
        for label in range(len(totals)):
            if how == PROPORTION:
                totals[label] /= whole
            else:
                totals[label] = label == top if how == MODE else totals[label] > 0


@inlined
def _enter(graph: PackedGraph, tree: Floats, rows: int, row: int, label: int, sign: float) -> None:
    """Add a row's label to the totals of its entities, or remove it with a `sign` of -1."""
    for at in range(row, len(graph.member_start) - 1, rows):
        for member in range(graph.member_start[at], graph.member_start[at + 1]):
            slot = graph.member_slot[member]
            while slot <= graph.member_size[member]:
                tree[graph.member_first[member] + slot - 1, label] += sign * graph.member_weight[member]
                slot += slot & -slot


@compiled
def sweep(
    graph: PackedGraph,
    labels: Ints,
    order: Ints,
    choice: Choice,
    fixed: Floats,
    how: int,
    base: Floats,
    weights: Floats,
    aggregates: Floats,
    beliefs: Floats,
) -> None:
    """Relabel each row in `order` from its neighbors' labels as they then stand.

    `fixed` holds the totals of the known neighbors, who are not in the graph; a label of -1 counts for nothing.
    Each row's neighbor aggregates are written to `aggregates`, and its probabilities to `beliefs`.
    """
    rows, relations, classes = fixed.shape
    tree = np.zeros((graph.slots, classes))
    for row in range(rows):
        if labels[row] >= 0:
            _enter(graph, tree, rows, row, labels[row], 1.0)
    scores = np.empty(classes)
    for row in order:
        if labels[row] >= 0:
            _enter(graph, tree, rows, row, labels[row], -1.0)
        for label in range(classes):
            scores[label] = base[row, label]
        for relation in range(relations):
            totals = aggregates[row, relation]
            for label in range(classes):
                totals[label] = fixed[row, relation, label]
            at = relation * rows + row
            for link in range(graph.link_start[at], graph.link_start[at + 1]):
                if labels[graph.link_row[link]] >= 0:
                    totals[labels[graph.link_row[link]]] += graph.trust * graph.link_weight[link]
            for member in range(graph.member_start[at], graph.member_start[at + 1]):
                slot = graph.member_slot[member] - graph.timed
                weight = graph.trust * graph.member_weight[member]
                while slot > 0:
                    for label in range(classes):
                        totals[label] += weight * tree[graph.member_first[member] + slot - 1, label]
                    slot -= slot & -slot
            reduce_totals(totals, how)
            if len(weights):
                for other in range(classes):
                    if totals[other] != 0:
                        for label in range(classes):
                            scores[label] += totals[other] * weights[relation * classes + other, label]
        softmax_into(scores, beliefs[row])
        if choice.relabel and len(choice.draws):
            for label in range(classes):
                scores[label] += choice.tilt[row, label]
            softmax_into(scores, scores)
            labels[row] = drawn(scores, choice.draws[row])
        elif choice.relabel:
            labels[row] = _best(scores, choice.tilt[row])
        if labels[row] >= 0:
            _enter(graph, tree, rows, row, labels[row], 1.0)


@inlined
def softmax_into(scores: Floats, belief: Floats) -> None:
    """Write the softmax of `scores` to `belief`, which may be the same array."""
    top, whole = scores[0], 0.0
    for score in scores:
        top = max(top, score)
    for label in range(len(scores)):
        belief[label] = np.exp(scores[label] - top)
        whole += belief[label]
    for label in range(len(scores)):
        belief[label] /= whole


@inlined
def _best(scores: Floats, tilt: Floats) -> int:
    best = 0
    for label in range(len(scores)):
        if scores[label] + tilt[label] > scores[best] + tilt[best]:
            best = label
    return best


@inlined
def drawn(belief: Floats, draw: float) -> int:
    """Return the class at the quantile `draw` of the probabilities."""
    for label in range(len(belief) - 1):
        draw -= belief[label]
        if draw < 0:
            return label
    return len(belief) - 1


@compiled
def vote_within(
    graph: PackedGraph, members: PackedGraph, labels: Ints, asking: Ints, hops: int, exact: bool, votes: Floats
) -> None:
    """Search breadth-first from each asking row, counting each known row once, at its shortest distance.

    `members` lists each entity's rows as the links of its first slot, with their slots as the weights.
    """
    rows = len(labels)
    visitor = np.full(rows, -1)
    queue = np.empty(rows, np.int64)
    opened_by, opened_to = np.full(graph.slots, -1), np.zeros(graph.slots, np.int64)
    for number, start in enumerate(asking):
        visitor[start], queue[0], head, tail = number, start, 0, 1
        for hop in range(1, hops + 1):
            level_end = tail
            for row in queue[head:level_end]:
                for at in range(row, len(graph.link_start) - 1, rows):
                    for other in graph.link_row[graph.link_start[at] : graph.link_start[at + 1]]:
                        if visitor[other] != number:
                            visitor[other], queue[tail], tail = number, other, tail + 1
                    for member in range(graph.member_start[at], graph.member_start[at + 1]):
                        entity, last = graph.member_first[member], graph.member_slot[member] - graph.timed
                        if opened_by[entity] == number and opened_to[entity] >= last:
                            continue
                        opened_by[entity], opened_to[entity] = number, last
                        for link in range(members.link_start[entity], members.link_start[entity + 1]):
                            other = members.link_row[link]
                            if members.link_weight[link] <= last and visitor[other] != number:
                                visitor[other], queue[tail], tail = number, other, tail + 1
            head = level_end
            if hop == hops or not exact:
                for other in queue[head:tail]:
                    if labels[other] >= 0:
                        votes[number, labels[other]] += 1
            if head == tail:
                break
