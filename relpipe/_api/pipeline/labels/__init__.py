"""The pipeline's stages where a label answers the question: a class, a number or a date."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from relpipe import _methods
from relpipe._analysis.state.suspects import Origin, doubtful_attributes
from relpipe._api.call import Call as Call
from relpipe._api.pipeline import Pipeline
from relpipe._api.pipeline.labels.datasets import make_dataset
from relpipe._api.pipeline.labels.method_options import (
    check_flag,
    check_methods,
    check_own_options,
    learning_options,
    methods_for,
    with_open_rows,
)
from relpipe._api.pipeline.labels.saved import suited_to_rows
from relpipe._api.pipeline.outputs import Outputs as Outputs
from relpipe._backends.base import Backend, Explain, Goal, Job
from relpipe._core import log, parallel
from relpipe._core.evidence import Values
from relpipe._core.names import counted, option
from relpipe._core.options import TaskOptions
from relpipe._features.embeddings.model import Embedder
from relpipe._features.leaks import time_that_leaks
from relpipe._features.operands import operands_of
from relpipe._features.plan import Plan, plan_features
from relpipe._features.recipe import FeatureRecipe as FeatureRecipe
from relpipe._graph.dataset import Dataset
from relpipe._io.source import Keys
from relpipe._io.writers import write_back as write_back
from relpipe._persistence import workspace as workspace
from relpipe._predictions import decisions, display, views
from relpipe._predictions.inferred import Inferred, means_of, nothing_inferred
from relpipe._predictions.relation import Predictions
from relpipe._questions.registry import kind_of_question
from relpipe._schema.database import StagedDatabase
from relpipe._targets.registry import kind_named
from relpipe._validation.acceptance import Acceptance, acceptance_for
from relpipe._validation.expectation import Expected as Expected
from relpipe._validation.expectation import expect
from relpipe._validation.gains import Gains, gains_of
from relpipe._validation.validated import Validated

if TYPE_CHECKING:
    from relpipe._analysis.evaluation.results import Evaluation
    from relpipe._persistence.model import Model
    from relpipe._reporting.report.results import Report


class LabelPipeline(Pipeline[Dataset]):
    """A call that has a target."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        check_methods(self.options)
        self.methods: list[_methods.MethodSpec] = []  # once the task is known
        self.acceptance: Acceptance | None = None  # likewise, with a precision
        self.gains: Gains | None = None  # likewise, with a positive class
        self.held_out: Validated | None = None  # once a method is fitted, if it was validated
        self._backend: Backend | None = None  # once it is open
        self._fitted: _methods.Fitted | None = None  # that has made the predictions
        self.why_no_score: str | None = None  # if the predictions turn out unlike those of the backtest
        self._checks_predictions = False
        self._doubtful: Mapping[tuple[str, str], Origin] | None = None  # None if even the events are in doubt

    @property
    def method(self) -> str:
        """The method that predicts, if the call has one."""
        return self.saved.method if self.saved else str(self.options.values.get("method", ""))

    @property
    def metric(self) -> str:
        return self.options.learning.metric

    def ask(self, target: str, labels: Values | None = None) -> None:
        """With a caller's own `labels`, the source's are not read."""
        options = with_open_rows(self.options)
        embedder = Embedder(options.embed) if options.embed else None
        dataset = self._dataset(target, options, labels, embedder)
        compares_with_rows_to_predict = self.options.values.get("split", "kfold") != "kfold" and dataset.missing
        if compares_with_rows_to_predict and (time := time_that_leaks(dataset.views, dataset.plan)):
            dataset = self._dataset(target, replace(options, time=time), labels, embedder)
        self._checks_predictions = bool(dataset.plan.timing.dates) and labels is None and dataset.missing > 0
        if self._checks_predictions and not dataset.plan.question.doubts:
            self._doubtful = doubtful_attributes(dataset.plan, even_fixed=True)
        learning = learning_options(self.options, type(dataset.plan.target), dataset.plan.question.series_features)
        operands = operands_of(dataset.plan)
        self.options.learning = replace(learning, operands=operands)
        self.methods = [spec._replace(options=replace(spec.options, operands=operands)) for spec in self.methods]
        self.dataset = dataset

    def _dataset(self, target: str, options: TaskOptions, labels: Values | None, embedder: Embedder | None) -> Dataset:
        def make_plan(options: TaskOptions) -> Plan:
            task = kind_of_question(target, options).make_task(self.catalog, target, options, labels)
            self.methods = methods_for(self.options, task)  # before the features, so that a mistake costs little time
            if options.positive:
                task = replace(task, target=task.target.with_positive(options.positive))
            check_flag(self.options.outputs.flag, task.target.type)
            return plan_features(task, options, embedder)

        return make_dataset(self.catalog, make_plan, options)

    def take_model(self, model: "Model") -> None:
        outputs = self.options.outputs
        if outputs.explain:
            _methods.require(model.method, "reasons", model.learner)
        check_own_options(self.options, kind_named(model._recipe.target_kind))
        self.saved, self.options.outputs = model, replace(outputs, flag=outputs.flag or model._flag)

    def ask_as_saved(self) -> None:
        assert self.saved
        recipe = self.saved._recipe
        options = recipe.options(self.options.task)
        dataset = Dataset(self._engines.enter_context(recipe.plan(self.catalog, options)), options, recipe)
        self.saved, self.dataset = suited_to_rows(self.saved, dataset, self.options.task)
        check_flag(self.options.outputs.flag, dataset.plan.target.type)
        self.expected, self.acceptance, self.gains = self.saved.expected, self.saved._acceptance, self.saved._gains

    @property
    def database(self) -> StagedDatabase:
        return self.dataset.plan.database

    @property
    def tables_read(self) -> Collection[str]:
        may_read_any = self.saved or self.options.learning.rules  # a user's rules may name any table
        return self.database.tables if may_read_any else self.dataset.plan.tables

    def build_views(self, script: str | None = None) -> None:
        self.dataset.build_all_views()

    def changes_since_fit(self) -> list[str]:
        from relpipe._analysis.drift import find_drift  # a fit does without it

        assert self.saved
        if self.options.values.get("strict") and self.saved._profile is None:
            log.warn(
                f"This model has no profile of its data, since an earlier release saved it, so {option('strict')} can "
                "only check its categories. Fit it again."
            )
        return find_drift(self.dataset, self.saved._recipe, self.saved._profile, self.saved._fitted)

    def _repeat_promise(self, *, is_changed: bool) -> None:
        if not self.dataset.missing:
            return
        if is_changed and self.acceptance:
            log.warn(
                "The threshold of `accepted` was set on other data, so the accepted rows may be far less often right."
            )
        super()._repeat_promise(is_changed=is_changed)

    def backend(self, goal: Goal, **job: Any) -> Backend:
        """Choose the backend and open it. `job` has further fields of `Job`."""
        from relpipe._backends.choice import open_backend  # it loads the learners, which `schema` and `query` skip

        dataset = self.dataset
        self.keep_workspace()
        self.enter_context(parallel.single_threaded_blas())
        of_task: dict[str, Any] = {
            "objective": dataset.plan.target.objective,
            "has_open_rows": bool(dataset.clock_view),
        }
        job = {"methods": self.methods, "method": self.method, **of_task, **job}
        self.keeps_views |= goal in ("predictions", "model", "report") and self.options.outputs.workspace is not None
        if goal not in ("model", "statistics", "report"):
            job["when_fetched"] = self.close_engine
        backend = self._backend = self._engines.enter_context(open_backend(dataset, Job(goal, self.options, **job)))
        return backend

    def close_engine(self) -> None:
        """Close the engine unless its views are kept. The copies of the tables can be most of the memory."""
        if not self.keeps_views:
            self._engines.close()
            self.dataset.forget_evidence()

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
        positive_name = self.dataset.plan.target.positive_name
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
                options.precision, evidence.target, positive_name, held_out, evidence.holdout
            )
        if held_out:
            from relpipe._methods.rules_of_thumb import best_rule  # it loads the learners

            naive = best_rule(evidence, options, held_out)
            self.expected = expect(evidence.target, options.metric, held_out, evidence.holdout, naive)
            self.gains = gains_of(evidence.target, positive_name, held_out, evidence.holdout)
        if self.expected or self.method == "auto":
            log.close_with(str(self.expected or "Too few labels are known to say how right the predictions will be."))
        if self.gains and self.expected and self.expected._is_as_constant and not self.options.outputs.flag:
            log.add_to_close(self.gains.of_ranking())

    def report_flag(self) -> None:
        """Say what any flags would be worth, for a command that writes no predictions."""
        if flag := self.options.outputs.flag:
            rows = self.dataset.missing or self.dataset.plan.rows.count
            decisions.report_flagged(flag, rows, self.gains, "It would flag")

    def report_predicted(self, backend: Backend, fitted: _methods.Fitted) -> None:
        """Say how many rows were predicted, and how."""
        rows = counted(self.dataset.missing, "row") + self.dataset.plan.question.source_of_labels(backend.known)
        figure = f": {self.expected._in_short}" if self.expected and not self.saved else ""
        log.lead_with(f"Predicted {rows}, with {fitted.choice or self.method}{figure}.")

    def predict(self, *, fetches: bool) -> Predictions:
        dataset = self.dataset
        if dataset.missing or self.keeps_views:  # a query may still read the held-out rows
            predictions = self._predictions(self._infer(fetches=fetches))
        else:
            self.keep_workspace()
            log.warn(f"Nothing to predict: {dataset.plan.question.why_nothing_to_predict()}.")
            predictions = self.no_predictions()
        if self.acceptance:
            decisions.report_accepted(predictions, self.acceptance)
        if flag := self.options.outputs.flag:
            decisions.report_flagged(flag, dataset.missing, self.gains)
        return predictions

    def _infer(self, *, fetches: bool) -> Inferred:
        dataset, model = self.dataset, self.saved._fitted if self.saved else None
        explain = _explainer(dataset) if self.options.outputs.explain else None  # now, while the engine is open
        backend = self.backend("predictions", fitted=model, fetches=fetches)
        fitted = self._fitted = model or self._learn(backend)
        inferred = _inferred(dataset, backend, fitted, explain(fitted) if explain else None)
        if not model:
            self._state_score(backend, lambda: inferred)
        self.report_predicted(backend, fitted)
        return inferred

    def predict_for_workspace(self, backend: Backend, fitted: _methods.Fitted) -> None:
        """Give any workspace its predictions, in a command that writes none otherwise."""
        if self.options.outputs.workspace is not None:
            self.keep_predictions(self._predictions(_inferred(self.dataset, backend, fitted)))

    def no_predictions(self) -> Predictions:
        return self._predictions(nothing_inferred(self.dataset))

    def held_out_rows(self, *, empty: bool = False) -> Predictions | None:
        if empty:
            return views.no_held_out_rows(self.dataset)
        if not (self._backend and self.held_out):
            return None
        positions = self._backend.positions[self.held_out.rows]
        held_out = views.held_out_table(self.dataset, self.held_out, positions, self.options.outputs.top)
        return decisions.with_accepted(held_out, self.acceptance) if self.acceptance else held_out

    def _predictions(self, inferred: Inferred) -> Predictions:
        """Give what was inferred the columns that the options ask for, but for those of the run."""
        dataset, asked = self.dataset, self.options.outputs
        predictions = Predictions.of(dataset.plan, inferred, top=asked.top, reasons=asked.explain)
        precision = self.options.learning.precision
        if self.acceptance or precision:  # where nothing is fitted, there is no threshold
            predictions = decisions.with_accepted(predictions, self.acceptance or Acceptance(precision or 1, None))
        if asked.flag:
            predictions = decisions.with_flagged(predictions, asked.flag, dataset.plan.target.type.positive or 0)
        return predictions

    # Each of the next three loads only what its own command needs.

    def fit_model(self) -> tuple["Model", str]:
        from relpipe._api.pipeline.labels.fitting import fit_model

        return fit_model(self)

    def evaluate(self) -> "Evaluation":
        from relpipe._api.pipeline.labels.evaluating import evaluate

        return evaluate(self)

    def report(self) -> "Report":
        from relpipe._api.pipeline.labels.reporting import report

        return report(self)

    @property
    def default_methods(self) -> Sequence[str]:
        return self.dataset.plan.question.default_methods

    @property
    def _model(self) -> _methods.Fitted | None:
        """What predicts. Nothing is fitted where no row is to be predicted."""
        return self.saved._fitted if self.saved else self._fitted

    def model_id(self) -> str:
        from relpipe._persistence.identity import model_id  # it reads the model format

        if not (fitted := self._model):
            return ""
        fingerprint = (self.dataset.recipe or self.dataset.plan.question).fingerprint
        otherwise = f"{self.method} {self.options.learning.learner!r}"
        return str(model_id(self.dataset.plan.name, fingerprint, fitted, otherwise))

    def keys_of(self, predictions: Predictions) -> Keys:
        target, table = self.dataset.plan.target, self.dataset.plan.rows.origin
        primary = tuple(predictions.header[: len(predictions.key_names)])
        origins = dict(zip(primary, table.primary_key, strict=False))
        if any(key.columns == (target.column,) for key in target.table.source.foreign_keys):
            of_classes = (name for name, column in predictions.by_header.items() if column.classes is not None)
            origins |= dict.fromkeys(of_classes, target.column)
        return Keys(primary, table.source.qualified, origins, table.primary_key == table.source.primary_key)

    def facts(self) -> dict[str, Any]:
        return {
            "method": (self._model and self._model.choice) or self.method,
            "model": self._fitted.core.describe() if self._fitted else [],
            **display.marks_of_target(self.dataset.plan.target),
        }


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
