"""The functions that say what is worth learning from: which features, and whether links."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from relpipe._analysis import statistics
from relpipe._analysis.diagnosis import diagnose as diagnosing
from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._api import in_sql
from relpipe._api.calls import keep_workspace, opened, single_threaded_blas
from relpipe._backends.sql import methods
from relpipe._backends.sql.evidence import to_learn_from
from relpipe._core import log
from relpipe._core.options import (
    NULLS,
    FilePath,
    MethodOptions,
    SelectionKeywords,
    SourceOptions,
    TaskOptions,
    check_choice,
    check_known,
    how_many,
    pick,
)
from relpipe._graph.dataset import Dataset
from relpipe._learners import check_learner
from relpipe._learners.selection.mrmr import rank_content
from relpipe._methods import selecting


def diagnose(
    source: object,
    target: str,
    *,
    null: str = "independence",
    features: int | str | None = None,
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[SelectionKeywords],
) -> Diagnosis:
    """Say whether the links between rows will help to predict the target ("table.column").

    Gives each path's autocorrelation, the answer of Dhurandhar and Dobra's rule, and a verdict that rests on the gain
    measured on held-out known rows. `null="uniform"` measures AD and AID as their appendix does.
    """
    check_known(options, SelectionKeywords.__annotations__)
    check_choice("null", null, NULLS)
    check_learner(learner)
    task_options = pick(TaskOptions, options)
    method_options = pick(MethodOptions, {**options, "features": features, "learner": learner, "seed": seed})
    with (
        log.recorded([]) as said,
        opened(
            source, SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
        ) as catalog,
    ):
        dataset = Dataset(catalog, target, task_options)
        keep_workspace(workspace, catalog, dataset)
        large = in_sql.is_needed(dataset, methods.obstacle("ica", method_options))
        with single_threaded_blas(), to_learn_from(dataset, seed) if large else nullcontext() as tables:
            diagnosis = diagnosing.diagnose(dataset, method_options, null, tables)
    return replace(diagnosis, warnings=log.warnings_in(said))


def select(
    source: object,
    target: str,
    *,
    features: int | str = 20,
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[SelectionKeywords],
) -> pd.DataFrame:
    """Rank the content features by mRMR. `features` is a count, a share such as "10%", or "auto".

    Returns one row for each pick, in order: `name`, `relevance` (its mutual information with the class, in nats) and
    `redundancy` (its mean with the earlier picks). With `select_links=True`, `attrs["links"]` ranks each path and
    aggregate, and says which are kept.
    """
    check_known(options, SelectionKeywords.__annotations__)
    check_learner(learner)
    task_options = pick(TaskOptions, options)
    method_options = pick(MethodOptions, {**options, "features": features, "learner": learner, "seed": seed})
    with (
        log.recorded([]) as said,
        opened(
            source, SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
        ) as catalog,
    ):
        dataset = Dataset(catalog, target, task_options)
        keep_workspace(workspace, catalog, dataset)
        trying = "--features auto" if features == "auto" else "--select-links" if method_options.select_links else None
        if in_sql.is_needed(dataset, trying):  # relevance is then of all known rows, and redundancy of a sample
            with to_learn_from(dataset, seed) as tables:
                evidence = tables.sample.evidence
        else:
            evidence = dataset.evidence
        information = statistics.relevance(dataset)
        names, links = [each.name for each in evidence.features.names], []
        with single_threaded_blas(), log.working("Selecting"):
            method_options = selecting.settled("ica", evidence, method_options)
            count, relevance = (
                how_many(method_options.features or "100%", len(names)),
                np.array([information[it] for it in names]),
            )
            ranking = rank_content(evidence, count, method_options.selection, relevance)
            if method_options.select_links:
                kept = selecting.select("ica", evidence, method_options)
                links = [
                    {
                        "path": path,
                        "aggregate": aggregate,
                        "relevance": value,
                        "kept": path in (kept.paths or ()) and aggregate == (kept.options.aggregate or "count"),
                    }
                    for (path, aggregate), value in selecting.rank_links(evidence).items()
                ]
        if not len(ranking.columns):
            log.warn(selecting.NOTHING_TO_PICK)
    picked = pd.Series([names[at] for at in ranking.columns], dtype="str")
    result = pd.DataFrame({"name": picked, "relevance": ranking.relevance, "redundancy": ranking.redundancy})
    result.attrs.update(links=links, warnings=list(log.warnings_in(said)))
    return result
