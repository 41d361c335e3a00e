"""A query over a question's views. Its predictions are made only if it reads them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe._analysis.query import Query
from relpipe._api.pipeline import Pipeline, WithViews
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.names import option
from relpipe._persistence import workspace
from relpipe._predictions import views


@dataclass
class _Answer:
    """What a `Database` keeps of a question that a query has put."""

    dataset: WithViews
    notes: list[log.Note]
    stored: views.Stored = field(default_factory=dict)
    notes_on_fit: list[log.Note] = field(default_factory=list)


def query_target(pipeline: Pipeline[Any], target: str, script: str) -> pd.DataFrame:
    """Run a script over a target's views. A fit is that of `auto`."""
    pipeline.options.values["method"] = "auto"
    pipeline.keeps_views = True
    answers = pipeline.catalog.answers
    question = str(target), pipeline.options.task, pipeline.options.outputs.top
    answer: _Answer | None = answers.get(question)
    if answer and answer.stored and answer.dataset.is_intact:
        log.replay(answer.notes)
        pipeline.dataset = answer.dataset
    else:
        with log.recorded([]) as notes:
            pipeline.ask(target)
        answer = replace(answer, dataset=pipeline.dataset) if answer else _Answer(pipeline.dataset, notes)
        answers[question] = answer

    def fit(needed: list[str]) -> views.Stored:
        if answer.stored:
            log.replay(answer.notes_on_fit)
        else:
            with log.recorded([]) as answer.notes_on_fit:
                answer.stored = _stored(pipeline)
        return answer.stored

    return _run(pipeline, script, fit)


def query_model(pipeline: Pipeline[Any], script: str) -> pd.DataFrame:
    """Run a script over the views of the saved model."""
    pipeline.keeps_views = True
    pipeline.ask_as_saved()

    def predict(needed: list[str]) -> views.Stored:
        if views.HELD_OUT in needed:
            raise UsageError(
                f"a saved model has no {views.HELD_OUT}, since it does not keep the rows that it was validated on. "
                f"Pass {option('target')} to fit again, or fit with {option('workspace')}."
            )
        pipeline.check_data(strict=False)
        return _stored(pipeline)

    return _run(pipeline, script, predict)


def _run(pipeline: Pipeline[Any], script: str, make: Callable[[list[str]], views.Stored]) -> pd.DataFrame:
    """Run a script. `make` stores the views of a fit, given those that the script reads."""
    pipeline.build_views(script)
    pipeline.keep_workspace()
    path = pipeline.options.outputs.workspace
    pipeline.options.outputs = replace(pipeline.options.outputs, workspace=None)  # it need not be copied again
    namespace = pipeline.dataset.views

    @cache
    def empty() -> views.Stored:
        stored = pipeline.store_views(pipeline.no_predictions(), empty=True)
        pipeline.callback(views.drop, namespace.engine, stored)
        return stored

    query = Query(pipeline.catalog, pipeline.database, namespace, script)
    if pipeline.saved:
        query.on_columns = f" With {option('model')}, a table has only the columns that it had at the fit."
    found = query.run_or_find_needs(views.OF_A_FIT, lambda name: empty()[name])
    if isinstance(found, pd.DataFrame):
        return found
    stored = make(found)
    if path is not None:
        workspace.add_tables(Path(path).expanduser(), namespace, stored)
    return query.run({name: stored[name] for name in found})


def _stored(pipeline: Pipeline[Any]) -> views.Stored:
    with log.recorded([], silent=True) as messages:
        predictions = pipeline.predict(fetches=False)
    for message in messages:
        leads = message.place == "first"  # none may, since the result is that of the SQL
        log.replay([replace(message, place="between") if leads else message])
    return pipeline.store_views(predictions)
