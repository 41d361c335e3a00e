"""Packing relations for the compiled loops."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints, Links, Memberships, Relation
from relpipe._graph import kernels


def packed(relations: Sequence[Relation], rows: int, trust: float = 1.0) -> kernels.PackedGraph:
    """Pack relations into the flat arrays that the compiled kernels read."""
    empty = sparse.csr_array((rows, rows))
    links = [relation.matrix if isinstance(relation, Links) else empty for relation in relations]
    members = [relation.matrix if isinstance(relation, Memberships) else empty for relation in relations]
    first, size, slot = [], [], []
    slots, timed = 0, False
    for relation in (relation for relation in relations if isinstance(relation, Memberships)):
        of_membership, first_of_entity = relation.slots
        entity = relation.matrix.indices
        first.append(slots + first_of_entity[entity])
        size.append(np.diff(first_of_entity)[entity])
        slot.append(of_membership - first_of_entity[entity] + 1)
        slots, timed = slots + int(first_of_entity[-1]), relation.times is not None

    def joined(parts: Sequence[Ints], dtype: type = np.int64) -> Ints:
        return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)

    def starts(matrices: Sequence[sparse.csr_array]) -> Ints:
        return np.cumsum(joined([np.zeros(1, np.int64), *(np.diff(matrix.indptr) for matrix in matrices)]))

    def weights(matrices: Sequence[sparse.csr_array]) -> Floats:
        return np.concatenate([np.zeros(0), *(matrix.data for matrix in matrices)])

    return kernels.PackedGraph(
        starts(links),
        joined([matrix.indices for matrix in links], np.int32),
        weights(links),
        starts(members),
        joined(first),
        joined(size),
        joined(slot),
        weights(members),
        slots,
        timed,
        float(trust),
    )
