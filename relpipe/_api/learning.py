"""The main job: learning from the known rows and predicting the others, in one step or in two."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from relpipe import _methods, _notes, _parallel
from relpipe._api import steps
from relpipe._api.calls import keep_workspace, opened
from relpipe._drafts import check_folder
from relpipe._errors import UsageError
from relpipe._models.model import Model, foreign_refusal
from relpipe._models.recipe import Recipe
from relpipe._names import counted
from relpipe._options import FilePath, LearningOptions, Reading
from relpipe._sources import write_back
from relpipe._views.task import Task


def classify(
    source: object,
    target: str,
    *,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    explain: bool = False,
    into: str | None = None,
    replace: bool = False,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> pd.DataFrame:
    """Learn from the rows whose target ("table.column") is known, and predict those where it is missing.

    Returns one row for each of them, in key order: its key, `prediction`, `probability`, `p_<class>` for each class
    and, with `explain`, `reasons`. `into` also writes them to a new table of the source. `attrs["method"]` names the
    method that made them, `attrs["model"]` holds its rules or weighted clauses if it has any, and `attrs["warnings"]`
    lists what was odd in the data. docs/reference.md describes the options.
    """
    scope, settings = steps.checked(method, learner, seed, options)
    write_back.check_options(into, replace=replace)
    if explain and steps.is_foreign(method, learner):
        raise steps.unexplainable()
    with _notes.recorded([]) as said:
        with opened(source, Reading(schema, ignore, encoding, engine, threads, memory_limit)) as catalog:
            task = Task(catalog, target, scope)
            read = task.plan.survey.tables if settings.rules else task.plan.paths.tables
            writer = write_back.plan_write_back(catalog.source, into, read, replace=replace)
            keep_workspace(workspace, catalog, task)
            rows = steps.Unlabeled(task)
            evidence = None if rows.keys.empty else task.evidence_for([method], settings)
        with _parallel.limited(catalog.reading.threads):
            if evidence is None:
                predictions = rows.nothing(method, explain=explain)
            else:
                predictions = rows.predicted(steps.learn(evidence, method, settings), evidence, method, explain=explain)
        if writer:
            writer.write(predictions)
    predictions.attrs["warnings"] = list(_notes.warnings_in(said))
    return predictions


def fit(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> Model:
    """Learn as `classify` does, and return the model for `predict`. With `output`, also save it in that file."""
    scope, settings = steps.checked(method, learner, seed, options)
    foreign, path = steps.is_foreign(method, learner), None if output is None else Path(output).expanduser()
    name = learner if learner is None or isinstance(learner, str) else type(learner).__name__
    if path and foreign:
        raise foreign_refusal(str(name))
    if scope.transform == "links-to-groups":
        raise UsageError("fit cannot keep --transform links-to-groups: new links change its groups. Use classify.")
    with _notes.recorded([]) as said:
        with opened(source, Reading(schema, ignore, encoding, engine, threads, memory_limit)) as catalog:
            if path:
                check_folder(path)
                catalog.refuse_to_overwrite(path)
            task = Task(catalog, target, scope)
            keep_workspace(workspace, catalog, task)
            rules = task.rules_for([method], settings)
            recipe, evidence = Recipe.of(task, scope, rules), task.grounded(task.evidence, rules)
        with _parallel.limited(catalog.reading.threads):
            fitted = steps.learn(evidence, method, settings)
    chosen, known, features = _methods.chosen(fitted), len(evidence.known), len(evidence.features.names)
    _notes.note(f"Fitted {chosen or method} on {counted(known, 'known row')}.")
    about = (task.name, method, chosen, name, evidence.classes, known, features, tuple(evidence.paths))
    model = Model(*about, _notes.warnings_in(said), recipe, fitted, foreign)
    if path:
        model.save(path)
        _notes.note(f"Wrote {output}.")
    return model


def predict(
    source: object,
    model: Model | FilePath,
    *,
    explain: bool = False,
    into: str | None = None,
    replace: bool = False,
    missing: str | Sequence[str] | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
) -> pd.DataFrame:
    """Predict the rows whose target is missing today, by a model of `fit` or its file. Nothing is fitted again.

    Features are computed from today's rows and links, and every label that is known by now is used. The result is
    that of `classify`.
    """
    write_back.check_options(into, replace=replace)
    model = model if isinstance(model, Model) else Model.load(model)
    if explain and model._foreign:
        raise steps.unexplainable()
    recipe = model._recipe
    with _notes.recorded([]) as said:
        with (
            opened(source, Reading(schema, ignore, encoding, engine, threads, memory_limit)) as catalog,
            recipe.task(catalog, missing) as task,
        ):
            writer = write_back.plan_write_back(catalog.source, into, task.plan.survey.tables, replace=replace)
            keep_workspace(workspace, catalog, task)
            rows = steps.Unlabeled(task)
            evidence = None if rows.keys.empty else recipe.evidence(task)
        with _parallel.limited(catalog.reading.threads):
            if evidence is None:
                predictions = rows.nothing(model.chosen or model.method, explain=explain)
            else:
                predictions = rows.predicted(model._fitted, evidence, model.method, explain=explain)
        if writer:
            writer.write(predictions)
    predictions.attrs["warnings"] = list(_notes.warnings_in(said))
    return predictions
