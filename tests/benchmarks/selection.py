"""mRMR beside mrmr-selection. Run from the project's root, with the extra `peers`:

python tests/benchmarks/selection.py
"""

import resource
import time

import numpy as np
import pandas as pd
from measuring import fastest, protocol, report
from scipy import sparse
from threadpoolctl import threadpool_limits

import relpipe
from helpers import dataset_of
from relpipe import _methods
from relpipe._core.options import MethodOptions


def large():
    """100 words in each row, their frequencies as in Zipf's law."""
    random, size = np.random.default_rng(0), 100_000
    label = random.integers(5, size=size)
    words = (size ** random.random((size, 100), np.float32) + label[:, None]).astype(np.int32) % size
    matrix = sparse.csr_array((np.ones(words.size, bool), words.ravel(), np.arange(size + 1) * 100), (size, size))
    matrix.sum_duplicates()
    report("100 picks from 100,000 by 100,000", fastest(lambda: relpipe.MRMR(100).fit(matrix, label), 1), 10, "s")
    report("the whole process's peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, 1000, "MB")


def cora():
    from mrmr import mrmr_classif

    evidence = dataset_of(protocol.DATA / "cora", "node.label").evidence
    words, labels = evidence.features.indicators, evidence.labels
    frame = pd.DataFrame(words.toarray()).add_prefix("w")
    began = time.perf_counter()
    mrmr_classif(frame, pd.Series(labels), 143, n_jobs=1, show_progress=False)
    peer = time.perf_counter() - began
    report("mrmr-selection, 143 of Cora's words", peer, unit="s")
    for name, given in (("a sparse matrix", words), ("the same DataFrame", frame)):
        ours = fastest(lambda given=given: relpipe.MRMR(143).fit(given, labels))
        report(f"relpipe.MRMR, from {name}: {peer / ours:,.0f} times faster", ours, peer / 300, "s")
    fold = evidence.hiding(np.arange(0, len(labels), 5))
    for share in ("100%", "35%", "20%", "10%", "5%", "1%"):
        settings = MethodOptions(features=share)
        seconds = fastest(lambda settings=settings: _methods.fit("ica", fold, settings).infer(fold))
        report(f"ica on one fold with {share} of the words, selection included", seconds, unit="s")


if __name__ == "__main__":
    with threadpool_limits(1):
        large()
        cora()
