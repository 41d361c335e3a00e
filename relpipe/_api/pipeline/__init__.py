"""The pipeline that every command runs a part of: open, schema, task, features, fit, predict, write."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from relpipe import _methods
from relpipe._analysis.state.suspects import Origin, doubtful_attributes
from relpipe._api.call import Call
from relpipe._api.pipeline.datasets import make_dataset
from relpipe._api.pipeline.method_options import (
    check_flag,
    check_methods,
    learning_options,
    methods_for,
    with_open_rows,
)
from relpipe._api.pipeline.outputs import Outputs
from relpipe._backends.base import Backend, Explain, Goal, Job
from relpipe._core import log, parallel
from relpipe._core.evidence import Values
from relpipe._core.names import counted
from relpipe._core.options import TaskOptions
from relpipe._features.embeddings.model import Embedder
from relpipe._features.leaks import time_that_leaks
from relpipe._features.operands import operands_of
from relpipe._features.plan import Plan, plan_features
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset
from relpipe._io.writers import write_back
from relpipe._persistence import workspace
from relpipe._persistence.identity import model_id
from relpipe._predictions import decisions, display, views
from relpipe._predictions.inferred import Inferred, means_of, nothing_inferred
from relpipe._predictions.relation import Predictions
from relpipe._questions.registry import kind_of_question
from relpipe._validation.acceptance import Acceptance, acceptance_for
from relpipe._validation.expectation import Expected, expect
from relpipe._validation.gains import Gains, gains_of
from relpipe._validation.validated import Validated


class Pipeline(Call):
    """A call that has a target."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        check_methods(self.options)
        write_back.check_options(self.options.outputs)
        self.method: str = self.options.values.get("method", "")
        self.methods: list[_methods.MethodSpec] = []  # once the task is known
        self.expected: Expected | None = None  # once a method is fitted, or a model is given
        self.acceptance: Acceptance | None = None  # likewise, with a precision
        self.gains: Gains | None = None  # likewise, with a positive class
        self.held_out: Validated | None = None  # once a method is fitted, if it was validated
        self.keeps_views = False  # whether the predictions are to become views, for which the engine stays open
        self._positive_name = ""
        self.why_no_score: str | None = None  # if the predictions turn out unlike those of the backtest
        self._checks_predictions = False
        self._doubtful: Mapping[tuple[str, str], Origin] | None = None  # None if even the events are in doubt

    def features(self, target: str, labels: Values | None = None) -> Dataset:
        """Work out the schema and the task, and create the views of its features and links.

        With a caller's own `labels`, the source's are not read.
        """
        options = with_open_rows(self.options)
        embedder = Embedder(options.embed) if options.embed else None
        dataset = self._dataset(target, options, labels, embedder)
        compares_with_rows_to_predict = self.options.values.get("split", "kfold") != "kfold" and dataset.missing
        if compares_with_rows_to_predict and (time := time_that_leaks(dataset.views, dataset.plan)):
            dataset = self._dataset(target, replace(options, time=time), labels, embedder)
        self._checks_predictions = bool(dataset.plan.timing.dates) and labels is None and dataset.missing > 0
        if self._checks_predictions and not dataset.plan.question.doubts:
            self._doubtful = doubtful_attributes(dataset.plan, even_fixed=True)
        self._positive_name = dataset.plan.target.positive_name
        learning = learning_options(self.options, type(dataset.plan.target), dataset.plan.question.series_features)
        operands = operands_of(dataset.plan)
        self.options.learning = replace(learning, operands=operands)
        self.methods = [spec._replace(options=replace(spec.options, operands=operands)) for spec in self.methods]
        return dataset

    def _dataset(self, target: str, options: TaskOptions, labels: Values | None, embedder: Embedder | None) -> Dataset:
        def make_plan(options: TaskOptions) -> Plan:
            task = kind_of_question(target, options).make_task(self.catalog, target, options, labels)
            self.methods = methods_for(self.options, task)  # before the features, so that a mistake costs little time
            if options.positive:
                task = replace(task, target=task.target.with_positive(options.positive))
            check_flag(self.options.outputs.flag, task.target.type)
            return plan_features(task, options, embedder)

        return make_dataset(self.catalog, make_plan, options)

    def saved_features(self, recipe: FeatureRecipe) -> Dataset:
        """Create the views that a model was fitted on, over today's tables."""
        options = recipe.options(self.options.task)
        return Dataset(self._engines.enter_context(recipe.plan(self.catalog, options)), options, recipe)

    def keep_workspace(self, dataset: Dataset) -> None:
        """Copy the tables and all of a dataset's views to the workspace, if one was asked for."""
        if self.options.outputs.workspace is not None:
            dataset.build_all_views()
            self.keep_tables(dataset.plan.database, dataset.views)

    def backend(self, dataset: Dataset, goal: Goal, **job: Any) -> Backend:
        """Choose the backend and open it. `job` has further fields of `Job`."""
        from relpipe._backends.choice import open_backend  # it loads the learners, which `schema` and `query` skip

        self.keep_workspace(dataset)
        self.enter_context(parallel.single_threaded_blas())
        of_task: dict[str, Any] = {
            "objective": dataset.plan.target.objective,
            "has_open_rows": bool(dataset.clock_view),
        }
        job = {"methods": self.methods, "method": self.method, **of_task, **job}
        backend = self._engines.enter_context(open_backend(dataset, Job(goal, self.options, **job)))
        self.keeps_views |= goal in ("predictions", "model", "report") and self.options.outputs.workspace is not None
        if goal not in ("model", "statistics", "report"):
            self.release(backend)
        return backend

    def release(self, backend: Backend) -> None:
        """Close the engine unless the backend runs in it. The copies of the tables can be most of the memory."""
        if not (backend.uses_engine or self.keeps_views):
            self._engines.close()

    def fit(self, backend: Backend) -> _methods.Fitted:
        """Fit the call's method, and log what it chose. Work out what to expect of it."""
        fitted = self._learn(backend)
        self._state_score(backend, lambda: backend.predict(fitted, None))
        return fitted

    def _learn(self, backend: Backend) -> _methods.Fitted:
        """Fit the method. Validate it too, if it does not do that itself and a decision or a view needs it."""
        options = self.options.learning
        note_if_idle(backend, self.method, options.learner)
        with log.working("Learning"):
            fitted = backend.fit(self.method, options)
        for step in fitted.steps:
            for line in step.notes(backend.evidence):
                log.note(line)
        self.held_out = fitted.validated
        if (options.precision or self.options.outputs.flag or self.keeps_views) and not self.held_out:
            with log.working("Validating"), log.recorded([], silent=True):
                self.held_out = backend.held_out([self.method], options)[self.method].held_out
        return fitted

    def _state_score(self, backend: Backend, predict: Callable[[], Inferred]) -> None:
        """Work out what to expect and to accept, unless later rows get predictions that are unlike the backtest's."""
        options = self.options.learning
        evidence, held_out = backend.evidence, self.held_out
        if held_out and len(held_out.truth) and self._checks_predictions and evidence.holdout.order:
            from relpipe._analysis.state.plausibility import why_implausible  # it loads the learners

            means = means_of(predict(), evidence.target.output_count)
            self.why_no_score = why_implausible(evidence, held_out, means, self._doubtful)
        if self.why_no_score:
            log.warn(self.why_no_score)
            self.acceptance = Acceptance(options.precision, None, is_doubted=True) if options.precision else None
            return
        if held_out and options.precision:
            self.acceptance = acceptance_for(
                options.precision, evidence.target, self._positive_name, held_out, evidence.holdout
            )
        if held_out:
            from relpipe._methods.rules_of_thumb import best_rule  # it loads the learners

            naive = best_rule(evidence, options, held_out)
            self.expected = expect(evidence.target, options.metric, held_out, evidence.holdout, naive)
            self.gains = gains_of(evidence.target, self._positive_name, held_out, evidence.holdout)
        if self.expected or self.method == "auto":
            log.close_with(str(self.expected or "Too few labels are known to say how right the predictions will be."))
        if self.gains and self.expected and self.expected._is_as_constant and not self.options.outputs.flag:
            log.add_to_close(self.gains.of_ranking())

    def report_flag(self, dataset: Dataset) -> None:
        """Say what any flags would be worth, for a command that writes no predictions."""
        if flag := self.options.outputs.flag:
            decisions.report_flagged(flag, dataset.missing or dataset.plan.rows.count, self.gains, "It would flag")

    def report_predicted(self, dataset: Dataset, backend: Backend, fitted: _methods.Fitted) -> None:
        """Say how many rows were predicted, and how."""
        rows = counted(dataset.missing, "row") + dataset.plan.question.source_of_labels(backend.known)
        was_fitted_here = "method" in self.options.values
        figure = f": {self.expected._in_short}" if self.expected and was_fitted_here else ""
        log.lead_with(f"Predicted {rows}, with {fitted.choice or self.method}{figure}.")

    def fill_in(self, dataset: Dataset, outputs: Outputs, fitted: _methods.Fitted | None = None) -> pd.DataFrame:
        """Run the last three stages: fit unless a model is given, predict, and write."""
        if outputs.checks_columns:
            outputs.check_columns(self.predictions(dataset, nothing_inferred(dataset)))
        backend = None
        if dataset.missing:
            backend, fitted, inferred = self.infer(dataset, fitted, fetches=outputs.need_rows(dataset.views.engine))
        else:
            self.keep_workspace(dataset)
            log.warn(f"Nothing to predict: {dataset.plan.question.why_nothing_to_predict()}.")
            inferred = nothing_inferred(dataset)
        predictions = self.predictions(dataset, inferred)
        if self.acceptance:
            decisions.report_accepted(predictions, self.acceptance)
        if flag := self.options.outputs.flag:
            decisions.report_flagged(flag, dataset.missing, self.gains)
        if self.options.outputs.append:
            predictions = decisions.with_run(predictions, self._model_id(dataset, fitted))
        self._keep_predictions(dataset, backend, predictions)
        facts = {
            "method": (fitted and fitted.choice) or self.method,
            "model": fitted.core.describe() if fitted and dataset.missing else [],
            "warnings": list(self.warnings),
            "expected": self.expected and dict(self.expected),
        }
        frame = outputs.write(predictions, dataset, facts)
        display.show_in_notebooks(
            frame, [message.text for message in self.messages if message.place in ("late", "last")]
        )
        return frame

    def infer(
        self, dataset: Dataset, model: _methods.Fitted | None, *, fetches: bool
    ) -> tuple[Backend, _methods.Fitted, Inferred]:
        """Fit unless a model is given, and predict. Rows that nobody `fetches` may stay in the engine."""
        explain = _explainer(dataset) if self.options.outputs.explain else None  # now, while the engine is open
        backend = self.backend(dataset, "predictions", fitted=model, fetches=fetches)
        fitted = model or self._learn(backend)
        inferred = _inferred(dataset, backend, fitted, explain(fitted) if explain else None)
        if not model:
            self._state_score(backend, lambda: inferred)
        self.report_predicted(dataset, backend, fitted)
        return backend, fitted, inferred

    def predict_for_workspace(self, dataset: Dataset, backend: Backend, fitted: _methods.Fitted) -> None:
        """Give any workspace its predictions, in a command that writes none otherwise."""
        if self.options.outputs.workspace is not None:
            self._keep_predictions(dataset, backend, self.predictions(dataset, _inferred(dataset, backend, fitted)))

    def _keep_predictions(self, dataset: Dataset, backend: Backend | None, predictions: Predictions) -> None:
        if (path := self.options.outputs.workspace) is not None:
            stored = self.store_views(dataset, backend, predictions)
            workspace.add_tables(Path(path).expanduser(), dataset.views, stored)
            views.drop(dataset.views.engine, stored)

    def store_views(self, dataset: Dataset, backend: Backend | None, predictions: Predictions) -> views.Stored:
        """Store the predictions in the engine, with the held-out rows if this call has any."""
        tables = {views.PREDICTIONS: predictions}
        if backend and self.held_out:
            positions = backend.positions[self.held_out.rows]
            held_out = views.held_out_table(dataset, self.held_out, positions, self.options.outputs.top)
            tables[views.HELD_OUT] = decisions.with_accepted(held_out, self.acceptance) if self.acceptance else held_out
        return views.store(dataset.views.engine, tables)

    def predictions(self, dataset: Dataset, inferred: Inferred) -> Predictions:
        """Give what was inferred the columns that the options ask for, but for those of the run."""
        asked = self.options.outputs
        predictions = Predictions.of(dataset.plan, inferred, top=asked.top, reasons=asked.explain)
        precision = self.options.learning.precision
        if self.acceptance or precision:  # where nothing is fitted, there is no threshold
            predictions = decisions.with_accepted(predictions, self.acceptance or Acceptance(precision or 1, None))
        if asked.flag:
            predictions = decisions.with_flagged(predictions, asked.flag, dataset.plan.target.type.positive or 0)
        return predictions

    def _model_id(self, dataset: Dataset, fitted: _methods.Fitted | None) -> str:
        if fitted is None:
            return ""
        fingerprint = (dataset.recipe or dataset.plan.question).fingerprint
        otherwise = f"{self.method} {self.options.learning.learner!r}"
        return str(model_id(dataset.plan.name, fingerprint, fitted, otherwise))


def _inferred(dataset: Dataset, backend: Backend, fitted: _methods.Fitted, explain: Explain | None = None) -> Inferred:
    if not dataset.missing:
        return nothing_inferred(dataset)
    with log.working("Predicting"):
        return backend.predict(fitted, explain)


def note_if_idle(backend: Backend, method: str, learner: object) -> None:
    """Log it if a method ignores the learner that was asked for, or has nothing to go by in this data."""
    if learner is not None and method != "majority" and not _methods.supports(method, "learner"):
        log.note(f"{method} has no learner, so --learner does not change it.")
    if method == "drn" and not any(kind.direct for kind in backend.kinds):
        log.note("No direct link joins the target's rows, so drn gives every row the same answer.")
    if method == "wvrn" and not backend.kinds:
        log.note("No path joins the target's rows, so wvrn gives every row the same answer.")
    if method == "ic" and not backend.evidence.features.names:
        log.note("The target's rows have no content features, so ic gives every row the same answer.")


def _explainer(dataset: Dataset) -> Callable[[_methods.Fitted], Explain]:
    """Read the names that reasons need, and return what gives the reasons of any fitted method."""
    from relpipe._analysis.reasons import Wording, reasons  # it loads every method

    wording = Wording.of(dataset.plan)
    return lambda fitted: partial(reasons, fitted, wording=wording)
