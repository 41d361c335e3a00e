"""A query over a question's views. Its predictions are made only if it reads them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pandas as pd

from relpipe._analysis.query import Query
from relpipe._api.pipeline import Pipeline
from relpipe._api.pipeline.saved import check_data, dataset_of_model
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.names import option
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted
from relpipe._persistence import workspace
from relpipe._persistence.model import Model
from relpipe._predictions import views
from relpipe._predictions.inferred import nothing_inferred


@dataclass
class _Answer:
    """What a `Database` keeps of a question that a query has put."""

    dataset: Dataset
    notes: list[log.Note]
    stored: views.Stored = field(default_factory=dict)
    notes_on_fit: list[log.Note] = field(default_factory=list)


def query_target(pipeline: Pipeline, target: str, script: str) -> pd.DataFrame:
    """Run a script over a target's views. A fit is that of `auto`."""
    pipeline.method = pipeline.options.values["method"] = "auto"
    answers, question = pipeline.catalog.answers, (str(target), pipeline.options.task)
    answer: _Answer | None = answers.get(question)
    if answer and answer.stored and answer.dataset.views.is_intact:
        log.replay(answer.notes)
    else:
        with log.recorded([]) as notes:
            dataset = pipeline.features(target)
        answer = answers[question] = replace(answer, dataset=dataset) if answer else _Answer(dataset, notes)

    def fit(needed: list[str]) -> views.Stored:
        if answer.stored:
            log.replay(answer.notes_on_fit)
        else:
            with log.recorded([]) as answer.notes_on_fit:
                answer.stored = _stored(pipeline, answer.dataset, None)
        return answer.stored

    return _run(pipeline, answer.dataset, script, fit)


def query_model(pipeline: Pipeline, model: Model, script: str) -> pd.DataFrame:
    """Run a script over the views of a saved model."""
    model, dataset = dataset_of_model(pipeline, model)

    def predict(needed: list[str]) -> views.Stored:
        refuse_held_out(needed)
        check_data(dataset, model, strict=False)
        return _stored(pipeline, dataset, model._fitted)

    return _run(pipeline, dataset, script, predict)


def refuse_held_out(needed: list[str]) -> None:
    """Raise if a script over a saved model reads `held_out`."""
    if views.HELD_OUT in needed:
        raise UsageError(
            f"a saved model has no {views.HELD_OUT}, since it does not keep the rows that it was validated on. "
            f"Pass {option('target')} to fit again, or fit with {option('workspace')}."
        )


def _run(pipeline: Pipeline, dataset: Dataset, script: str, make: Callable[[list[str]], views.Stored]) -> pd.DataFrame:
    """Run a script. `make` stores the views of a fit, given those that the script reads."""
    dataset.build_all_views()
    pipeline.keep_workspace(dataset)
    path = pipeline.options.outputs.workspace
    pipeline.options.outputs = replace(pipeline.options.outputs, workspace=None)  # it need not be copied again
    engine = dataset.views.engine

    @cache
    def empty() -> views.Stored:
        tables = {views.PREDICTIONS: pipeline.predictions(dataset, nothing_inferred(dataset))}
        stored = views.store(engine, tables | {views.HELD_OUT: views.no_held_out_rows(dataset)})
        pipeline.callback(views.drop, engine, stored)
        return stored

    query = Query(pipeline.catalog, dataset.plan.database, dataset.views, script)
    if dataset.recipe:
        query.on_columns = f" With {option('model')}, a table has only the columns that it had at the fit."
    found = query.run_or_find_needs(views.OF_A_FIT, lambda name: empty()[name])
    if isinstance(found, pd.DataFrame):
        return found
    stored = make(found)
    if path is not None:
        workspace.add_tables(Path(path).expanduser(), dataset.views, stored)
    return query.run({name: stored[name] for name in found})


def _stored(pipeline: Pipeline, dataset: Dataset, model: Fitted | None) -> views.Stored:
    pipeline.keeps_views = True
    with log.recorded([], silent=True) as messages:
        backend, _, inferred = pipeline.infer(dataset, model, fetches=False)
    log.replay(
        replace(it, place="between") if it.place == "first" else it for it in messages
    )  # the result is the SQL's
    return pipeline.store_views(dataset, backend, pipeline.predictions(dataset, inferred))
