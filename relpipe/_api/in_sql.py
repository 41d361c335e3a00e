"""The steps of the main job where the rows stay in the engine, and the choice of that way."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from relpipe import _methods
from relpipe._api import steps
from relpipe._api.calls import single_threaded_blas
from relpipe._api.outputs import Outputs
from relpipe._backends.sql import methods, predictions
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.export import scoring_query
from relpipe._core import log
from relpipe._core.errors import DataError, UsageError
from relpipe._core.files import atomic_file
from relpipe._core.names import in_bytes
from relpipe._core.options import MethodOptions
from relpipe._engines import sql
from relpipe._engines.base import LEAST_RESULT
from relpipe._graph.dataset import Dataset
from relpipe._learners.base import describe

_INSTEAD = ", or use auto, drn, wvrn, or ic or ica with a linear learner, which also run as SQL"


def is_needed(dataset: Dataset, obstacle: str | None) -> bool:
    """Whether the data is too large to fetch. If something then needs it in memory, that is an error."""
    if dataset.fits:
        return False
    if obstacle:
        raise dataset.too_large(obstacle, _INSTEAD)
    log.note(f"The {dataset.excess}, so the rows stay in the engine.")
    return True


def is_chosen(dataset: Dataset, method: str, obstacle: str | None) -> bool:
    """A cluster keeps its rows wherever it can, except that auto would rather have all methods to choose from."""
    return is_needed(dataset, obstacle) or (dataset.views.engine.distributed and not obstacle and method != "auto")


def check_exportable(method: str, method_options: MethodOptions) -> None:
    if method not in ("auto", *methods.LINEAR) or methods.obstacle(method, method_options):
        what = methods.obstacle(method, method_options) or f"the method {method}"
        raise UsageError(f"--sql cannot export {what}. Use ic or ica, with the learner logistic or svm.")


def learn(tables: SqlEvidence, method: str, method_options: MethodOptions, *, linear: bool = False) -> _methods.Fitted:
    sample, among = tables.sample.evidence, methods.LINEAR if linear else methods.METHODS
    steps.note_if_idle(sample.features, tables.graph.kinds, method, method_options)
    note_limits(tables, among if method == "auto" else ())
    with single_threaded_blas(), log.working("Learning"):
        fitted = methods.fit(method, tables, method_options, among)
    steps.note_choices(fitted, sample)
    return fitted


def note_limits(tables: SqlEvidence, candidates: Sequence[str]) -> None:
    if candidates:
        log.note(
            f"auto chooses among the methods that run as SQL: {', '.join(candidates)}. Unlike stacked, none of them "
            "sees the neighbors' attributes."
        )
    if (sampled := len(tables.sample.positions)) < (known := tables.members.sum()):
        log.note(f"Fitting on {sampled:,} of the {known:,} known rows. Any scores are of that sample too.")


def check_room(dataset: Dataset, outputs: Outputs) -> None:
    engine, size = dataset.views.engine, 8 * dataset.missing * (len(dataset.plan.target.classes) + 2)
    if engine.distributed and outputs.need_rows(engine) and size > max(engine.collect_limit, LEAST_RESULT):
        raise DataError(
            f"the predictions take about {in_bytes(size)}, past --max-collect. Let the executors write them, with "
            "--into TABLE or -o and a URL such as s3a://bucket/predictions.parquet, or raise it."
        )


def predicted(fitted: _methods.Fitted, tables: SqlEvidence, method: str, outputs: Outputs) -> pd.DataFrame:
    """Without rows, if the engine has written them wherever they are wanted."""
    dataset, engine, method = tables.dataset, tables.scratch.engine, _methods.chosen(fitted) or method
    fetching = outputs.need_rows(engine)
    with log.working("Predicting"):
        beliefs = tables.scratch.table("beliefs", methods.infer(fitted, tables))
        beliefs = sql.select_all(beliefs)
        steps.note_predicted(dataset.missing, int(tables.members.sum()), method)
        outputs.write_from(engine, predictions.result(tables, beliefs), dataset.missing)
        found = tables.fetched(beliefs, sql.subquery(dataset.keys)) if fetching else np.zeros((0, tables.classes))
        return steps.Unlabeled(dataset, empty=not fetching).frame(found, None, method, describe(fitted))


def export(fitted: _methods.Fitted, tables: SqlEvidence, method_options: MethodOptions, path: Path) -> None:
    with log.working("Exporting"):
        query = scoring_query(fitted, tables, method_options.iterations)
    with atomic_file(path) as draft:
        draft.write_text(query, encoding="utf-8")
    log.note(f"Wrote {path}.")
