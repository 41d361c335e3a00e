"""Snowball sampling, as Sen et al. use it to split a network."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from relpipe._core.evidence import HIDDEN, Evidence, Ints, Links, Relation


def snowball(evidence: Evidence, share: float, random: np.random.Generator) -> Ints:
    """Grow a sample from a random row until it holds a `share` of each class. Rows without a label count as a class.

    Each turn belongs to a class, and takes a random row of it that borders the sample. Where the border has run out of
    that class, the sample restarts anywhere.
    """
    labels = evidence.labels
    neighbors = _NeighborLists(followed_relations(evidence))
    turns = _turns(evidence, share)
    restarts = {label: iter(random.permutation(np.flatnonzero(labels == label))) for label in np.unique(turns)}
    border: dict[int, list[int]] = defaultdict(list)  # by class
    is_reached = np.zeros(len(labels), bool)  # in the sample or on its border
    sample = []
    for label in random.permutation(turns).tolist():
        if border[label]:
            row = _pop_at_random(border[label], random)
        else:
            row = next(start for start in restarts[label] if not is_reached[start])
        sample.append(row)
        is_reached[row] = True
        for adjacent in neighbors.of(row):
            newly_reached = adjacent[~is_reached[adjacent]]
            is_reached[newly_reached] = True
            for neighbor, neighbor_label in zip(newly_reached.tolist(), labels[newly_reached].tolist(), strict=True):
                border[neighbor_label].append(neighbor)
    return np.sort(sample)


def followed_relations(evidence: Evidence) -> list[Relation]:
    """Return what a snowball grows along: the direct paths, or shared entities where there are none."""
    relations = [evidence.relations[positions[0]] for positions in evidence.paths.values()]
    return [relation for relation in relations if relation.direct] or relations


def _turns(evidence: Evidence, share: float) -> Ints:
    """Return a class for each row that the sample is to have. At least one of them is that of a known row."""
    class_sizes = np.bincount(evidence.labels[evidence.known], minlength=len(evidence.classes))
    counts = np.round(share * class_sizes).astype(int)
    counts[class_sizes.argmax()] = max(counts.max(), 1)
    return np.repeat([*range(len(class_sizes)), HIDDEN], [*counts, round(share * len(evidence.hidden))])


def _pop_at_random(rows: list[int], random: np.random.Generator) -> int:
    """Remove a random row from a list and return it. The last row takes its place."""
    position = random.integers(len(rows))
    row = rows[position]
    rows[position] = rows[-1]
    rows.pop()
    return row


class _NeighborLists:
    """Lists the neighbors of one row after another, along links in either direction and through shared entities."""

    def __init__(self, relations: list[Relation]) -> None:
        self._links = [relation.matrix + relation.matrix.T for relation in relations if isinstance(relation, Links)]
        self._entities_of_row = [relation.matrix for relation in relations if not isinstance(relation, Links)]
        self._rows_of_entity = [matrix.T.tocsr() for matrix in self._entities_of_row]
        self._listed_entities: set[tuple[int, int]] = set()

    def of(self, row: int) -> Iterator[Ints]:
        """Yield a row's neighbors. An entity's members are given only the first time that it is met."""
        for matrix in self._links:
            yield _columns_in(matrix, row)
        for path, entities_of_row in enumerate(self._entities_of_row):
            for entity in _columns_in(entities_of_row, row).tolist():
                if (path, entity) not in self._listed_entities:
                    self._listed_entities.add((path, entity))
                    yield _columns_in(self._rows_of_entity[path], entity)


def _columns_in(matrix: sparse.csr_array, row: int) -> Ints:
    return np.asarray(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]])
