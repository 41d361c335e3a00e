"""The pipeline that every command runs a part of: open, schema, task, features, fit, predict, write."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relpipe import _methods
from relpipe._api.call import Call
from relpipe._api.pipeline import decisions
from relpipe._api.pipeline.method_options import check_methods
from relpipe._api.pipeline.outputs import Outputs
from relpipe._backends.base import Backend, Explain, Goal, Job, Predictions, as_frame
from relpipe._core import log, parallel
from relpipe._core.durations import spelled
from relpipe._core.names import counted, quoted
from relpipe._features.embeddings.model import Embedder
from relpipe._features.leaks import time_that_leaks
from relpipe._features.plan import plan_features
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset
from relpipe._io.writers import write_back
from relpipe._persistence.identity import model_id
from relpipe._questions.column import make_task
from relpipe._questions.forecast.task import make_forecast
from relpipe._questions.task import Given
from relpipe._validation.acceptance import Acceptance, acceptance_for
from relpipe._validation.expectation import Expected, expect

if TYPE_CHECKING:
    from relpipe._analysis.reasons import Wording


class Pipeline(Call):
    """A call that has a target."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        self.method: str = self.options.values.get("method", "")
        self.methods = check_methods(
            self.options, numbers={"classify": False, "regress": True}.get(self.options.task.task or "")
        )
        self.expected: Expected | None = None  # once a method is fitted, or a model is given
        self.acceptance: Acceptance | None = None  # likewise, with a precision
        write_back.check_options(self.options.outputs)

    def features(self, target: str, given: Given = None) -> Dataset:
        """Work out the schema and the task, and create the views of its features and links."""
        embedder = Embedder(self.options.task.embed) if self.options.task.embed else None
        if self.options.task.events:
            task = make_forecast(self.catalog, target, self.options.task)
        else:
            task = make_task(self.catalog, target, self.options.task, given)
        self.methods = check_methods(self.options, numbers=bool(task.target.numbers))
        dataset = Dataset(plan_features(task, self.options.task.max_cells, embedder), self.options.task)
        compares = self.options.values.get("split", "kfold") != "kfold" and dataset.missing
        if compares and (time := time_that_leaks(dataset.views, dataset.plan)):
            self.options.task = replace(self.options.task, time=time)
            return self.features(target, given)
        return dataset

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
        job = {"methods": self.methods, "method": self.method} | job
        job["numbers"] = bool(dataset.plan.target.numbers)
        backend = self._engines.enter_context(open_backend(dataset, Job(goal, self.options, **job)))
        if goal not in ("model", "statistics", "report"):
            self.release(backend)
        return backend

    def release(self, backend: Backend) -> None:
        """Close the engine unless the backend runs in it. The copies of the tables can be most of the memory."""
        if not backend.uses_engine:
            self._engines.close()

    def fit(self, backend: Backend) -> _methods.Fitted:
        """Fit the call's method, and log what it chose. Work out what to expect of it."""
        note_if_idle(backend, self.method, self.options.learning.learner)
        with log.working("Learning"):
            fitted = backend.fit(self.method, self.options.learning)
        for step in fitted.steps:
            for line in step.notes(backend.evidence):
                log.note(line)
        found, options, holdout = fitted.validated, self.options.learning, backend.evidence.holdout
        if options.precision:
            with log.working("Validating"), log.recorded([], silent=True):
                found = found or backend.held_out([self.method], options)[self.method].held_out
            self.acceptance = acceptance_for(options.precision, found, holdout)
        if found:
            self.expected = expect(backend.evidence.target, options.metric, found, holdout)
        if self.expected or self.method == "auto":
            log.close_with(str(self.expected or "Too few labels are known to say how right the predictions will be."))
        return fitted

    def predict(
        self, dataset: Dataset, backend: Backend, fitted: _methods.Fitted, wording: "Wording | None" = None
    ) -> Predictions:
        """Predict the rows that have no label. With a `wording`, give the reasons."""
        with log.working("Predicting"):
            predictions = backend.predict(fitted, _explainer(wording, fitted) if wording else None)
        method = fitted.choice or self.method
        known = f" from {backend.known:,} known" * (not dataset.plan.forecast)
        figure = f": {self.expected._in_short}" if self.expected and self.options.values.get("method") else ""
        log.lead_with(f"Predicted {counted(predictions.rows, 'row')}{known}, with {method}{figure}.")
        predictions.frame.attrs.update(method=method, model=fitted.core.describe())
        return predictions

    def fill_in(self, dataset: Dataset, outputs: Outputs, fitted: _methods.Fitted | None = None) -> pd.DataFrame:
        """Run the last three stages: fit unless a model is given, predict, and write."""
        asked = self.options.outputs
        outputs.check_columns(
            dataset, ["accepted"] if self.options.learning.precision or self.acceptance else [], asked.top
        )
        if dataset.missing:
            wording = _wording(dataset) if asked.explain else None  # now, while the engine is open
            backend = self.backend(
                dataset, "predictions", fitted=fitted, fetches=outputs.need_rows(dataset.views.engine)
            )
            fitted = fitted or self.fit(backend)
            predictions = self.predict(dataset, backend, fitted, wording)
        else:
            self.keep_workspace(dataset)
            predictions = _no_predictions(dataset, (fitted and fitted.choice) or self.method, asked.explain)
        if asked.top:
            predictions = decisions.with_top(predictions, dataset, asked.top)
        if precision := self.options.learning.precision or (self.acceptance and self.acceptance.precision):
            predictions = decisions.with_accepted(predictions, dataset, self.acceptance or Acceptance(precision, None))
        if asked.append:
            about = f"{self.method} {self.options.learning.learner!r}"
            predictions = decisions.with_run(predictions, model_id(dataset.plan.name, fitted, about) if fitted else "")
        predictions.frame.attrs.update(warnings=list(self.warnings), expected=self.expected and dict(self.expected))
        return outputs.write(predictions, dataset)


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


def _wording(dataset: Dataset) -> "Wording":
    from relpipe._analysis.reasons import Wording  # it loads every method

    return Wording.of(dataset.plan)


def _explainer(wording: "Wording", fitted: _methods.Fitted) -> Explain:
    from relpipe._analysis.reasons import reasons

    return lambda evidence, predicted: reasons(fitted, evidence, predicted, wording)


def _no_predictions(dataset: Dataset, method: str, explain: bool) -> Predictions:
    plan = dataset.plan
    why = f"no value of {quoted(plan.name)} is missing. `relpipe evaluate` scores methods on it"
    if plan.forecast:
        why = f"no row of {quoted(plan.name)} exists and is active at {spelled(plan.forecast.at)}"
    log.warn(f"Nothing to predict: {why}.")
    nothing = np.zeros((0, len(plan.target.classes)))
    frame = as_frame(dataset.hidden_keys(), plan.target.type, nothing, [] if explain else None)
    frame.attrs.update(method=method, model=[])
    return Predictions(frame, 0)
