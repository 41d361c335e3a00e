"""`relpipe.score`: hold past predictions against what is known by now."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from relpipe._analysis.scoring.finding import finding_of
from relpipe._analysis.scoring.runs import Promise, score_runs
from relpipe._api.call import Call
from relpipe._api.call.docstrings import documented
from relpipe._core import log
from relpipe._core.errors import DataError, QualityError, UsageError
from relpipe._core.files import is_url
from relpipe._core.names import option, quoted, suggestion
from relpipe._core.options import FilePath, QueryKeywords
from relpipe._io.opening import open_source
from relpipe._io.source import Layout, SourceTable
from relpipe._predictions.display import show_in_notebooks
from relpipe._predictions.scores.past import read_past
from relpipe._questions.outcomes import Outcomes
from relpipe._questions.outcomes.of_pairs import PairOutcomes
from relpipe._questions.pairs.task import read_pairs
from relpipe._questions.registry import kind_of_question
from relpipe._reporting.destination import Destination
from relpipe._schema.catalog import Catalog
from relpipe._targets.rankings import DEFAULT_TOP
from relpipe._targets.registry import kind_named

if TYPE_CHECKING:
    from relpipe._persistence.model import Model


@documented
def score(
    source: object,
    predictions: FilePath | pd.DataFrame,
    *,
    model: "Model | FilePath | None" = None,
    target: str | None = None,
    strict: bool = False,
    metric: str | None = None,
    output: FilePath | None = None,
    task: str | None = None,
    schema: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[QueryKeywords],
) -> pd.DataFrame:
    """Score past predictions against the labels that have been filled in since, or the windows that have ended.

    It fits nothing, and only reads the source.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        predictions: A file or a DataFrame that relpipe made, or the name of such a table of the source.

    Returns:
        One row for each run, the oldest first: `as_of`, `run_at`, `model_id`, `rows`, `scored`, `metric`, `score`,
        `baseline`, `stated`, `low`, `high` and `coverage`. What does not apply is null. `attrs["summary"]` says the
        finding, and `attrs["warnings"]` lists what was odd.

    Raises:
        QualityError: With `strict`, if the latest scored run is clearly worse than was stated. Its `evaluation` is
            that table.

    Examples:
        >>> import relpipe
        >>> shop = relpipe.demo("shop", kind="shop")
        >>> question = {"events": "invoice", "outcome": "count(*) = 0", "within": "60d"}
        >>> churn = relpipe.forecast(shop, "customer", at="2025-04-01", method="ic", **question)
        >>> scores = relpipe.score(shop, churn, target="customer", **question)
        >>> bool(scores["score"][0] > scores["baseline"][0])
        True
    """
    if model is not None:
        model = _loaded(model)
    with Call("score", locals()) as call:
        if model is None and target is None:
            raise UsageError(f"say what was predicted, with {option('model', 'FILE')} or {option('target', 'TARGET')}.")
        if strict:
            _check_gate(model, metric)
        destination = None if output is None else Destination.of(output, None, ".html", ".htm")
        call.writable(destination)
        table, layout = _table_of(predictions, call.catalog, destination)
        question = call.options.task
        outcomes, promise = _of_model(call, model) if model else (_of_target(call, str(target)), None)
        with read_past(table, layout, outcomes) as past:
            scores = score_runs(past, outcomes, promise, question, metric)

        finding = finding_of(scores)
        fails = strict and finding.is_worse
        if finding.warning:
            log.warn(finding.warning)
        if not fails:
            log.lead_with(finding.headline)
        for line in finding.details:
            log.note(line)
        frame = scores.table()
        frame.attrs.update(summary=" ".join([finding.headline, *finding.details]), warnings=list(call.warnings))
        if destination and destination.form in ("html", "htm"):
            from relpipe._reporting.scores.page import render  # it loads the templates

            destination.write(render(scores, finding, call.warnings))
        elif destination:
            destination.write(frame)
    if fails:
        raise QualityError(finding.headline, frame)
    show_in_notebooks(frame, [frame.attrs["summary"]])
    return frame


def _loaded(model: "Model | FilePath") -> "Model":
    from relpipe._persistence.model import loaded  # it loads the learners

    return loaded(model)


def _check_gate(model: "Model | None", metric: str | None) -> None:
    """Refuse a gate that could never fail."""
    gate = option("strict")
    if model is None:
        raise UsageError(f"{gate} holds the runs against what was stated, so it needs {option('model', 'FILE')}.")
    if model.expected is None:
        raise DataError(f"this model states no score, so {gate} has none to hold it to. Fit it with the method auto.")
    if metric not in (None, model.expected.metric):
        raise UsageError(
            f"the model stated its {model.expected.metric}, so {gate} needs that. Leave out {option('metric')}."
        )


def _table_of(predictions: object, catalog: Catalog, output: Destination | None) -> tuple[SourceTable, Layout]:
    """Find the predictions: in a DataFrame, in a file, or in a table of the source."""
    layout = Layout(encoding=catalog.options.encoding)
    if not isinstance(predictions, str | os.PathLike):
        return open_source({"predictions": predictions}, None, catalog.session).tables[0], layout
    name, path = os.fspath(predictions), Path(predictions).expanduser()
    if not path.is_file() and (found := catalog.table_of(name)):
        return found
    if not (is_url(name) or path.exists()):
        raise DataError(f"there is no file or table {quoted(name)}. {suggestion(name, catalog.tables)}")
    if output and output.path and output.path.exists() and path.exists() and path.samefile(output.path):
        raise UsageError(f"{option('output')} names the predictions, which are only read. Name another file.")
    if path.suffix.lower() == ".relpipe":
        raise DataError(f"{path.name} is a model, which goes after {option('model')}. Name its predictions here.")
    if path.suffix.lower() == ".txt" and "─" in path.read_text(encoding="utf-8", errors="replace")[:100_000]:
        raise DataError(
            f"{path.name} is a table for people to read, whose values are rounded. Write a .csv file instead."
        )
    tables = open_source(name, catalog.options.encoding, catalog.session).tables
    if len(tables) != 1:
        raise DataError(f"{quoted(name)} holds {len(tables)} tables. Name one file, or a table of the source.")
    return tables[0], layout


def _of_target(call: Call, target: str) -> Outcomes:
    question = call.options.task
    if not question.items:
        return kind_of_question(target, question).read_outcomes(call.catalog, target, question)
    return PairOutcomes(read_pairs(call.catalog, target, question, DEFAULT_TOP, as_it_is=True))


def _of_model(call: Call, model: "Model") -> tuple[Outcomes, Promise]:
    from relpipe._persistence.identity import model_id
    from relpipe._persistence.model import PairModel

    if isinstance(model, PairModel):
        terms = model._recipe.terms
        if call.options.values["strict"] and not terms.within:
            raise UsageError(
                f"lists of missing pairs have no score that was stated, so {option('strict')} could not fail."
            )
        task = call.enter_context(model._recipe.task(call.catalog, None, as_it_is=True))
        ids = [model_id(model.target, terms.fingerprint, model._fitted)]
        return PairOutcomes(task), Promise(ids, None, None, model.expected, None, terms.top)
    recipe = model._recipe
    outcomes = call.enter_context(recipe.outcomes(call.catalog, recipe.options(call.options.task)))
    ids = [model_id(it.target, recipe.fingerprint, it._fitted) for it in (model, model._alone) if it]
    classes = recipe.classes.frame() if recipe.classes else None
    return outcomes, Promise(ids, kind_named(recipe.target_kind), classes, model.expected, model._acceptance)
