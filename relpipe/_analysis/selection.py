"""Ranking a task's features by mRMR, and its paths by what their neighbors' labels say."""

from typing import Any

import numpy as np
import pandas as pd

from relpipe._analysis import statistics
from relpipe._core import log
from relpipe._core.checks import feature_count
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._learners.selection.mrmr import rank_content
from relpipe._methods import problem_of, selecting


def rank_features(dataset: Dataset, evidence: Evidence, options: MethodOptions) -> pd.DataFrame:
    """Return what `relpipe.select` does. Relevance is over all known rows, and redundancy over those of `evidence`."""
    information, names = statistics.relevance(dataset), [feature.name for feature in evidence.features.names]
    with log.working("Selecting"):
        options = selecting.resolve_feature_count("ica", evidence, options)
        count, relevance = feature_count(options.features or "100%", len(names)), [information[name] for name in names]
        ranking = rank_content(evidence, count, options.selection, np.array(relevance))
        links = _rank_links(evidence, options) if options.select_links else []
    if not len(ranking.columns):
        log.warn(selecting.NOTHING_TO_PICK)
    picked = pd.Series([names[at] for at in ranking.columns], dtype="str")
    result = pd.DataFrame({"name": picked, "relevance": ranking.relevance, "redundancy": ranking.redundancy})
    result.attrs["links"] = links
    return result


def _rank_links(evidence: Evidence, options: MethodOptions) -> list[dict[str, Any]]:
    selection = selecting.select("ica", evidence, options)
    usual = problem_of(evidence).usual_aggregate
    kept = {(path, selection.options.aggregate or usual) for path in selection.paths or ()}
    return [
        {"path": path, "aggregate": aggregate, "relevance": value, "kept": (path, aggregate) in kept}
        for (path, aggregate), value in selecting.rank_links(evidence).items()
    ]
