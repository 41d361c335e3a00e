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
from relpipe._core.options import FilePath, LearningKeywords, SourceOptions
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset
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
    **options: Unpack[LearningKeywords],
) -> pd.DataFrame:
    """Learn from the rows whose target ("table.column") is known, and predict those where it is missing.

    Returns one row for each of them, in key order: its key, `prediction`, `probability`, `p_<class>` for each class
    and, with `explain`, `reasons`. `into` also writes them to a new table of the source. With `output`, or `into` a
    Spark catalog, they are written and the result has only its columns. `attrs["method"]` names the method that made
    them, `attrs["model"]` holds its rules or weighted clauses if it has any, and `attrs["warnings"]` lists what was
    odd in the data. docs/reference.md describes the options.
    """
    task_options, method_options = steps.checked(method, learner, seed, options)
    write_back.check_options(into, replace=replace)
    if explain and steps.is_foreign(method, learner):
        raise steps.unexplainable()
    reading = SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    obstacle, predictions = "--explain" if explain else methods.obstacle(method, method_options), None
    with log.recorded([]) as said:
        with opened(source, reading) as catalog:
            outputs, dataset = Outputs(catalog, output), Dataset(catalog, target, task_options)
            read = dataset.plan.database.tables if method_options.rules else dataset.plan.paths.tables
            outputs.add_table(into, read, replace=replace)
            keep_workspace(workspace, catalog, dataset)
            if not dataset.missing:
                predictions = steps.Unlabeled(dataset).nothing(method, explain=explain)
            elif in_sql.is_chosen(dataset, method, obstacle):
                in_sql.check_room(dataset, outputs)
                with to_learn_from(dataset, seed) as tables:
                    predictions = in_sql.predicted(
                        in_sql.learn(tables, method, method_options), tables, method, outputs
                    )
            else:
                rows, evidence = steps.Unlabeled(dataset), dataset.evidence_for([method], method_options)
        with parallel.limited(catalog.options.threads):
            if predictions is None:
                predictions = rows.predicted(
                    steps.learn(evidence, method, method_options), evidence, method, explain=explain
                )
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
    **options: Unpack[LearningKeywords],
) -> Model:
    """Learn as `classify` does, and return the model for `predict`. With `output`, also save it in that file.

    `sql` is a file for the query by which a warehouse can score its tables with this model, which must be linear.
    """
    task_options, method_options = steps.checked(method, learner, seed, options)
    foreign, path = steps.is_foreign(method, learner), None if output is None else Path(output).expanduser()
    name = learner if learner is None or isinstance(learner, str) else type(learner).__name__
    if path and foreign:
        raise foreign_refusal(str(name))
    if task_options.transform == "links-to-groups":
        raise UsageError("fit cannot keep --transform links-to-groups: new links change its groups. Use classify.")
    if query := None if sql is None else Path(sql).expanduser():
        in_sql.check_exportable(method, method_options)
    reading, fitted = SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect), None
    with log.recorded([]) as said:
        with opened(source, reading) as catalog:
            for each in filter(None, [path, query]):
                check_folder(each)
                catalog.refuse_to_overwrite(each)
            dataset = Dataset(catalog, target, task_options)
            keep_workspace(workspace, catalog, dataset)
            rules, known = dataset.rules_for([method], method_options), dataset.plan.target.table.rows - dataset.missing
            if in_sql.is_chosen(dataset, method, methods.obstacle(method, method_options)) or query:
                with to_learn_from(dataset, seed) as tables:
                    evidence, kinds = tables.sample.evidence, tables.graph.kinds
                    fitted = in_sql.learn(tables, method, method_options, linear=bool(query))
                    if query:
                        in_sql.export(fitted, tables, method_options, query)
            else:
                evidence, kinds = dataset.grounded(dataset.evidence, rules), dataset.evidence.kinds
            recipe = FeatureRecipe.of(dataset, evidence.features, kinds, task_options, rules)
        with parallel.limited(catalog.options.threads):
            fitted = fitted or steps.learn(evidence, method, method_options)
    chosen, paths = _methods.chosen(fitted), tuple(it.name for it in kinds if it.is_path)
    log.note(f"Fitted {chosen or method} on {counted(known, 'known row')}.")
    about = (dataset.name, method, chosen, name, evidence.classes, known, len(evidence.features.names), paths)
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
    reading = SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
    recipe, fitted, predictions = model._recipe, model._fitted, None
    obstacle = "--explain" if explain else None if methods.runs(fitted) else "this model"
    with log.recorded([]) as said:
        with opened(source, reading) as catalog, recipe.dataset(catalog, missing) as dataset:
            outputs = Outputs(catalog, output)
            outputs.add_table(into, dataset.plan.database.tables, replace=replace)
            keep_workspace(workspace, catalog, dataset)
            if not dataset.missing:
                predictions = steps.Unlabeled(dataset).nothing(model.chosen or model.method, explain=explain)
            elif in_sql.is_chosen(dataset, model.method, obstacle):
                in_sql.check_room(dataset, outputs)
                recipe.warn_unseen_categories(dataset)
                with to_predict(dataset, recipe.numbers, recipe.indicators, recipe.kinds) as tables:
                    predictions = in_sql.predicted(fitted, tables, model.method, outputs)
            else:
                rows, evidence = steps.Unlabeled(dataset), recipe.evidence(dataset)
        with parallel.limited(catalog.options.threads):
            if predictions is None:
                predictions = rows.predicted(fitted, evidence, model.method, explain=explain)
            predictions.attrs["warnings"] = list(log.warnings_in(said))
            return outputs.finish(predictions)
