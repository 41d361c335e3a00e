"""What each command does where its question is one of pairs. Each takes the arguments of its public function."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from relpipe._analysis.evaluation.of_lists import compare_lists
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._api.pipeline.outputs import Outputs
from relpipe._api.pipeline.pairs import PairPipeline
from relpipe._api.pipeline.pairs.views import PairViews
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.names import counted, option
from relpipe._persistence.model import PairModel
from relpipe._reporting.destination import Destination
from relpipe._reporting.report.results import Report

Arguments = Mapping[str, Any]

_EXAMPLES = 6  # rows whose lists a report shows


def recommend(arguments: Arguments, model: PairModel | None = None) -> pd.DataFrame:
    """Run `recommend` or, with a model, `predict`."""
    with PairPipeline("predict" if model else "recommend", arguments) as pipeline:
        pipeline.refuse_spark()  # before opening the source starts a session
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        if model:
            for name in ("flag", "missing", "embed"):
                if pipeline.options.values[name] is not None:
                    raise UsageError(f"{option(name)} is not for a model that recommends items. Leave it out.")
            with model._applying():
                pipeline.ask_as_saved(model, strict=arguments["strict"])
        else:
            pipeline.ask(arguments["table"])
        outputs.check_table([*pipeline.task.routes.tables, *pipeline.task.timing.dates])
        views = _published(pipeline)
        if not model:
            pipeline.fit()
        frame = pipeline.predictions()
        if views:
            views.keep(lambda: frame)
        return pipeline.write(frame, outputs)


def fit(arguments: Arguments) -> PairModel:
    with PairPipeline("fit", arguments) as pipeline:
        path = pipeline.writable(arguments["output"])
        _fit(pipeline, arguments["target"])
        model = pipeline.model()
    if path:
        model.save(path)
    log.lead_with(f"Fitted {model.chosen} on {counted(model.known, 'pair')}.")
    if path:
        log.lead_with(f"Wrote {arguments['output']}.")
    return model


def evaluate(arguments: Arguments) -> Evaluation:
    with PairPipeline("evaluate", arguments) as pipeline:
        _fit(pipeline, arguments["target"])
        return _evaluation(pipeline)


def query(arguments: Arguments, model: PairModel | None = None) -> pd.DataFrame:
    with PairPipeline("query", arguments) as pipeline:
        pipeline.keeps_engine = True
        if model:
            with model._applying():
                pipeline.ask_as_saved(model)
            return PairViews(pipeline).query(arguments["sql"])
        pipeline.ask(arguments["target"])
        question = str(arguments["target"]), pipeline.options.task, pipeline.top
        return PairViews(pipeline, pipeline.catalog.answers.setdefault(question, {})).query(arguments["sql"])


def report(arguments: Arguments) -> Report:
    from relpipe._reporting.lists.page import findings_of, render  # it loads the templates

    with PairPipeline("report", arguments) as pipeline:
        path = pipeline.writable(arguments["output"])
        _fit(pipeline, arguments["target"])
        assert pipeline.fitted
        asked = pipeline.asked
        shown = asked[np.unique(np.linspace(0, len(asked) - 1, min(_EXAMPLES, len(asked))).astype(int))]
        lists, reasons = pipeline.lists(shown, explain=True)
        examples = pipeline.tables.predictions(lists, None, [("reasons", reasons)])
        findings = findings_of(
            pipeline.task, pipeline.fitted, _evaluation(pipeline), pipeline.expected, pipeline.messages
        )
        page = render(findings, pipeline.task, pipeline.fitted, examples, pipeline.tables)
    if path:
        Destination(path, "html").write(page)
    return replace(findings, html=page)


def _published(pipeline: PairPipeline) -> PairViews | None:
    if not pipeline.keeps_engine:
        return None
    views = PairViews(pipeline)
    views.publish()
    return views


def _fit(pipeline: PairPipeline, table: str) -> None:
    pipeline.ask(table)
    views = _published(pipeline)
    pipeline.fit()
    if views:
        views.keep(pipeline.predictions)


def _evaluation(pipeline: PairPipeline) -> Evaluation:
    assert pipeline.fitted
    evaluation = compare_lists(pipeline.task.terms.name, pipeline.fitted, pipeline.metric)
    return replace(evaluation, warnings=pipeline.warnings)
