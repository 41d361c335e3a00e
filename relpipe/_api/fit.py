"""`relpipe.fit`: learn a model for `predict`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from relpipe import _methods
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import pipeline_for
from relpipe._backends.sql.export import check_exportable
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.files import write_text_file
from relpipe._core.names import counted, option
from relpipe._core.options import FilePath, FitKeywords, Options
from relpipe._persistence.model import Model
from relpipe._persistence.replacing import undone_on_failure


@documented
def fit(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    sql: FilePath | None = None,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    task: str | None = None,
    coverage: float = 0.9,
    precision: float | None = None,
    flag: int | str | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[FitKeywords],
) -> Model:
    """Learn as `classify` or `regress` does, and return the model for `predict`.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `events`, the table to forecast for.
        sql: A file for the query by which a warehouse can score its tables with this model, of `ic` or `ica`.
        method: One of the methods of docs/methods.md. "auto" picks one by validation.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        The fitted `Model`.

    Examples:
        >>> import relpipe
        >>> model = relpipe.fit(relpipe.demo(), "paper.area", method="ica", output="area.relpipe")
        >>> model.classes
        ('Databases', 'Graphics', 'Learning', 'Systems')
    """
    with pipeline_for("fit", locals()) as pipeline:
        _check(method, pipeline.options)
        model_path, query_path = pipeline.writable(output), pipeline.writable(sql)
        if model_path and query_path and model_path.resolve() == query_path.resolve():
            raise UsageError(f"{option('output')} and {option('sql')} name the same file. Name two.")
        pipeline.ask(target)
        model, query = pipeline.fit_model()
    model = replace(model, warnings=pipeline.warnings)
    _write(model, model_path, query, query_path)
    if query_path:
        log.lead_with(f"Wrote {query_path}.")
    log.lead_with(f"Fitted {model.chosen or method} on {counted(model.known, f'known {model._example}')}.")
    if model_path:
        log.lead_with(f"Wrote {output}.")
    return model


def _write(model: Model, model_path: Path | None, query: str, query_path: Path | None) -> None:
    """Write the files that were asked for, all or none. The model is checked and written before either is replaced."""
    if model_path and query_path:
        with undone_on_failure(query_path), model._saving(model_path):
            write_text_file(query_path, query)
    elif model_path:
        model.save(model_path)
    elif query_path:
        write_text_file(query_path, query)


def _check(method: str, options: Options) -> None:
    """Refuse, before any work, a model that could not be saved, exported or applied to other data."""
    if options.outputs.output is not None:
        _methods.require(method, "saving", options.learning.learner)
    if options.task.transform == "links-to-groups":
        asked = option("transform", "links-to-groups")
        raise UsageError(f"fit cannot keep {asked}: new links change its groups. Use classify.")
    if options.outputs.sql is not None:
        if options.task.steps:
            raise UsageError(f"{option('sql')} cannot export {option('steps')}. Save the model, and use predict.")
        check_exportable(method, options.learning)
        if options.task.embed:
            raise UsageError(f"{option('sql')} cannot export {option('embed')}, since no query can run that model.")
