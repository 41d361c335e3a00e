"""The main job: learning from the known rows and predicting the others, in one step or in two."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from relpipe import _methods
from relpipe._api import in_sql, steps
from relpipe._api.calls import keep_workspace, opened
from relpipe._api.outputs import Outputs
from relpipe._backends.sql import methods
from relpipe._backends.sql.evidence import to_learn_from, to_predict
from relpipe._core import log, parallel
from relpipe._core.errors import UsageError
from relpipe._core.files import check_folder
from relpipe._core.names import counted
from relpipe._core.options import FilePath, LearningOptions, Reading
from relpipe._features.recipe import Recipe
from relpipe._graph.dataset import Task
from relpipe._io.writers import write_back
from relpipe._persistence.model import Model, foreign_refusal


def classify(
    source: object,
    target: str,
    *,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    explain: bool = False,
    output: FilePath | None = None,
    into: str | None = None,
    replace: bool = False,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> pd.DataFrame:
    """Learn from the rows whose target ("table.column") is known, and predict those where it is missing.

    Returns one row for each of them, in key order: its key, `prediction`, `probability`, `p_<class>` for each class
    and, with `explain`, `reasons`. `into` also writes them to a new table of the source. With `output`, or `into` a
    Spark catalog, they are written and the result has only its columns. `attrs["method"]` names the method that made
    them, `attrs["model"]` holds its rules or weighted clauses if it has any, and `attrs["warnings"]` lists what was
    odd in the data. docs/reference.md describes the options.
    """
    scope, settings = steps.checked(method, learner, seed, options)
    write_back.check_options(into, replace=replace)
    if explain and steps.is_foreign(method, learner):
        raise steps.unexplainable()
    reading = Reading(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    obstacle, predictions = "--explain" if explain else methods.obstacle(method, settings), None
    with log.recorded([]) as said:
        with opened(source, reading) as catalog:
            outputs, task = Outputs(catalog, output), Task(catalog, target, scope)
            read = task.plan.survey.tables if settings.rules else task.plan.paths.tables
            outputs.add_table(into, read, replace=replace)
            keep_workspace(workspace, catalog, task)
            if not task.missing:
                predictions = steps.Unlabeled(task).nothing(method, explain=explain)
            elif in_sql.is_chosen(task, method, obstacle):
                in_sql.check_room(task, outputs)
                with to_learn_from(task, seed) as tables:
                    predictions = in_sql.predicted(in_sql.learn(tables, method, settings), tables, method, outputs)
            else:
                rows, evidence = steps.Unlabeled(task), task.evidence_for([method], settings)
        with parallel.limited(catalog.reading.threads):
            if predictions is None:
                predictions = rows.predicted(steps.learn(evidence, method, settings), evidence, method, explain=explain)
            predictions.attrs["warnings"] = list(log.warnings_in(said))
            return outputs.finish(predictions)


def fit(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    sql: FilePath | None = None,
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
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[LearningOptions],
) -> Model:
    """Learn as `classify` does, and return the model for `predict`. With `output`, also save it in that file.

    `sql` is a file for the query by which a warehouse can score its tables with this model, which must be linear.
    """
    scope, settings = steps.checked(method, learner, seed, options)
    foreign, path = steps.is_foreign(method, learner), None if output is None else Path(output).expanduser()
    name = learner if learner is None or isinstance(learner, str) else type(learner).__name__
    if path and foreign:
        raise foreign_refusal(str(name))
    if scope.transform == "links-to-groups":
        raise UsageError("fit cannot keep --transform links-to-groups: new links change its groups. Use classify.")
    if query := None if sql is None else Path(sql).expanduser():
        in_sql.check_exportable(method, settings)
    reading, fitted = Reading(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect), None
    with log.recorded([]) as said:
        with opened(source, reading) as catalog:
            for each in filter(None, [path, query]):
                check_folder(each)
                catalog.refuse_to_overwrite(each)
            task = Task(catalog, target, scope)
            keep_workspace(workspace, catalog, task)
            rules, known = task.rules_for([method], settings), task.plan.target.table.rows - task.missing
            if in_sql.is_chosen(task, method, methods.obstacle(method, settings)) or query:
                with to_learn_from(task, seed) as tables:
                    evidence, kinds = tables.sample.evidence, tables.graph.kinds
                    fitted = in_sql.learn(tables, method, settings, linear=bool(query))
                    if query:
                        in_sql.export(fitted, tables, settings, query)
            else:
                evidence, kinds = task.grounded(task.evidence, rules), task.evidence.kinds
            recipe = Recipe.of(task, evidence.features, kinds, scope, rules)
        with parallel.limited(catalog.reading.threads):
            fitted = fitted or steps.learn(evidence, method, settings)
    chosen, paths = _methods.chosen(fitted), tuple(it.name for it in kinds if it.is_path)
    log.note(f"Fitted {chosen or method} on {counted(known, 'known row')}.")
    about = (task.name, method, chosen, name, evidence.classes, known, len(evidence.features.names), paths)
    model = Model(*about, log.warnings_in(said), recipe, fitted, foreign)
    if path:
        model.save(path)
        log.note(f"Wrote {output}.")
    return model


def predict(
    source: object,
    model: Model | FilePath,
    *,
    explain: bool = False,
    output: FilePath | None = None,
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
    master: str | None = None,
    max_collect: int | str | None = None,
) -> pd.DataFrame:
    """Predict the rows whose target is missing today, by a model of `fit` or its file. Nothing is fitted again.

    Features are computed from today's rows and links, and every label that is known by now is used. The result is
    that of `classify`.
    """
    write_back.check_options(into, replace=replace)
    model = model if isinstance(model, Model) else Model.load(model)
    if explain and model._foreign:
        raise steps.unexplainable()
    reading = Reading(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    recipe, fitted, predictions = model._recipe, model._fitted, None
    obstacle = "--explain" if explain else None if methods.runs(fitted) else "this model"
    with log.recorded([]) as said:
        with opened(source, reading) as catalog, recipe.task(catalog, missing) as task:
            outputs = Outputs(catalog, output)
            outputs.add_table(into, task.plan.survey.tables, replace=replace)
            keep_workspace(workspace, catalog, task)
            if not task.missing:
                predictions = steps.Unlabeled(task).nothing(model.chosen or model.method, explain=explain)
            elif in_sql.is_chosen(task, model.method, obstacle):
                in_sql.check_room(task, outputs)
                recipe.warn_of_strangers(task)
                with to_predict(task, recipe.numbers, recipe.marks, recipe.kinds) as tables:
                    predictions = in_sql.predicted(fitted, tables, model.method, outputs)
            else:
                rows, evidence = steps.Unlabeled(task), recipe.evidence(task)
        with parallel.limited(catalog.reading.threads):
            if predictions is None:
                predictions = rows.predicted(fitted, evidence, model.method, explain=explain)
            predictions.attrs["warnings"] = list(log.warnings_in(said))
            return outputs.finish(predictions)
