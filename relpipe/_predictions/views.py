"""The views `predictions` and `held_out`, which hold what a fit has found."""

import uuid
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from relpipe._core.evidence import Ints
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._graph.dataset import Dataset
from relpipe._io.source import Place
from relpipe._predictions.inferred import InferredInMemory
from relpipe._predictions.relation import Predictions
from relpipe._targets.base import OutputColumn
from relpipe._validation.validated import Validated

PREDICTIONS = "predictions"
HELD_OUT = "held_out"
OF_A_FIT = (PREDICTIONS, HELD_OUT)
CANDIDATES = "candidates"  # this and the next are of a question of pairs
FEATURES = "features"

_SCHEMA = "_fitted"  # unlike a task's own schema, it outlasts the next task

Stored = Mapping[str, Place]  # the table in the engine that holds each view's rows


def held_out_table(dataset: Dataset, held_out: Validated, positions: Ints, top: int | None = None) -> Predictions:
    """Return the rows behind the stated estimate, which have these positions in the task.

    Folds that hide the same rows share a model, and so a number.
    """
    is_tested = held_out.weights > 0
    positions = positions[is_tested]
    predictions, truth = held_out.predictions[is_tested].astype(float), held_out.truth[is_tested]
    if (offsets := dataset.offsets()) is not None:
        predictions, truth = predictions + offsets[positions, None], truth + offsets[positions]
    folds = np.unique(held_out.periods[is_tested], return_inverse=True)[1] + 1
    weights = held_out.weights[is_tested].astype(float)
    inferred = InferredInMemory(dataset.keys_at(positions), predictions, truth=truth, fold=folds, weight=weights)
    plan = replace(dataset.plan, target=dataset.plan.target.unrounded())
    table = Predictions.of(plan, inferred, top=top, truth=True)
    first = OutputColumn("fold", sql.name("fold"), dtype="int64"), OutputColumn("weight", sql.name("weight"))
    return replace(table, columns=(*first, *(it for it in table.columns if it.name != "label_probability")))


def no_held_out_rows(dataset: Dataset) -> Predictions:
    """Return only the columns of `held_out_table`."""
    none = np.zeros(0, int)
    predictions = np.zeros((0, dataset.plan.target.type.prediction_width))
    return held_out_table(dataset, Validated(none, predictions, np.zeros(0), none, none), none)


def store(engine: Engine, tables: Mapping[str, Predictions | pd.DataFrame]) -> Stored:
    """Create a table in the engine for each view."""
    engine.run(sql.text("create schema if not exists {it}", it=sql.name(_SCHEMA)))
    stored = {name: (_SCHEMA, f"{name}_{uuid.uuid4().hex}") for name in tables}
    for name, table in tables.items():
        if isinstance(table, pd.DataFrame):
            engine.store(sql.name(*stored[name]), table)
        elif select := table.select():
            engine.materialize(sql.name(*stored[name]), select)
        else:
            engine.store(sql.name(*stored[name]), table.fetch())
    return stored


def drop(engine: Engine, stored: Stored) -> None:
    """Drop what `store` created."""
    for place in stored.values():
        engine.run(sql.text("drop table {it}", it=sql.name(*place)))
