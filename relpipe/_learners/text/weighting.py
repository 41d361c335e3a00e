"""Sublinear tf-idf. A text's words and its characters each get unit length."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Floats, Ints
from relpipe._learners.text.grams import HASHES


@dataclass(frozen=True)
class Vocabulary:
    """The n-grams that a model has weights for."""

    hashes: Ints  # ascending
    rarity: Floats
    unknown: float  # the rarity of any other n-gram, which still counts toward a text's length

    @classmethod
    def of(cls, counts: sparse.csr_array, most: int) -> "Vocabulary":
        """Keep the n-grams that the most texts have."""
        hashes, texts = np.unique(counts.indices, return_counts=True)
        kept, total = np.sort(np.argsort(-texts, kind="stable")[:most]), 1 + counts.shape[0]
        rarity = 1 + np.log(total / (1 + texts[kept]))
        return cls(hashes[kept].astype(np.int32), rarity.astype(np.float32), float(1 + np.log(total / 2)))

    def columns(self, hashes: Ints) -> Ints:
        """Return the column of each hash, or -1."""
        table = np.zeros(HASHES, np.int32)
        table[self.hashes] = np.arange(1, len(self.hashes) + 1)
        return table[hashes] - 1

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return the matrix of texts by the n-grams that are kept."""
        columns, texts = self.columns(counts.indices), counts.shape[0]
        values = (1 + np.log(counts.data)) * np.append(self.rarity, np.float32(self.unknown))[columns]
        half = np.repeat(np.arange(0, 2 * texts, 2, dtype=np.int32), np.diff(counts.indptr)) + (
            counts.indices >= HASHES // 2
        )
        values /= np.sqrt(np.bincount(half, np.square(values))).astype(np.float32)[half]
        values[columns < 0] = 0
        matrix = sparse.csr_array((values, columns.clip(0), counts.indptr.copy()), (texts, max(len(self.hashes), 1)))
        matrix.eliminate_zeros()
        return matrix
