"""Choosing the backend. It is done once for a call, and nothing later asks which one it is."""

from contextlib import AbstractContextManager, nullcontext

from relpipe._backends.base import Backend, Job
from relpipe._backends.memory.backend import open_in_memory
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import in_bytes, option
from relpipe._graph.dataset import Dataset

_ONLY_IN_MEMORY = {"report": "a report", "estimator": "a scikit-learn estimator", "audit": "an audit"}


def open_backend(dataset: Dataset, job: Job) -> AbstractContextManager[Backend]:
    """Fetch the dataset into memory if it fits, and otherwise leave it in the engine.

    On a cluster, a method that needs SQL alone is fitted and applied in the engine, except for `auto`, which has more
    to choose from in memory. A scoring query can only be exported from the engine.
    """
    engine = dataset.views.engine
    too_large = dataset.size > engine.collect_limit
    if not (too_large or engine.distributed or job.options.outputs.sql):
        return nullcontext(open_in_memory(dataset, job))

    # These two load every method that can run in an engine.
    from relpipe._backends.sql.abilities import needing_python, obstacle
    from relpipe._backends.sql.backend import open_in_sql

    hindrance = obstacle(job)
    prefers_engine = engine.distributed and job.goal in ("predictions", "model") and job.method != "auto"
    prefers_engine = prefers_engine and not needing_python(job) and job.options.evaluation.split in ("auto", "kfold")
    if too_large:
        if work := _ONLY_IN_MEMORY.get(job.goal):
            raise _too_large(dataset, work, f"take fewer with {option('ignore')} or {option('max_features')}")
        if hindrance:
            raise _too_large(dataset, hindrance, "do without it: auto, stacked, ic and drn also run in the engine")
        log.note(f"The {_excess(dataset, '--max-collect')}, so the rows stay in the engine.")
    in_sql = too_large or job.options.outputs.sql or (prefers_engine and not hindrance)
    return open_in_sql(dataset, job) if in_sql else nullcontext(open_in_memory(dataset, job))


def _excess(dataset: Dataset, flag: str) -> str:
    limit = dataset.views.engine.collect_limit
    return f"features and links take about {in_bytes(dataset.size)}, past {flag} {in_bytes(limit)}"


def _too_large(dataset: Dataset, what: str, advice: str) -> DataError:
    flag = option("max_collect")
    return DataError(f"{_excess(dataset, flag)}, and {what} needs them in memory. Raise {flag}, or {advice}.")
