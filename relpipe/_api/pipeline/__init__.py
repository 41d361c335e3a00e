"""The pipeline that every command runs a part of: open, schema, task, features, fit, predict, write."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import pandas as pd

from relpipe._api.call import Call, asks_for_items
from relpipe._api.pipeline.outputs import Outputs
from relpipe._core import log
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._engines.namespace import Namespace
from relpipe._io.source import Keys
from relpipe._io.writers import write_back
from relpipe._persistence import workspace
from relpipe._predictions import decisions, display, views
from relpipe._predictions.relation import Predictions
from relpipe._schema.database import StagedDatabase
from relpipe._validation.expectation import Expected

if TYPE_CHECKING:
    from relpipe._analysis.evaluation.results import Evaluation
    from relpipe._persistence.model import Model
    from relpipe._reporting.report.results import Report


class WithViews(Protocol):
    """A question that has been put to a database."""

    @property
    def views(self) -> Namespace: ...

    @property
    def is_intact(self) -> bool:
        """Whether no later question has dropped what this one reads."""


Data = TypeVar("Data", bound=WithViews)


class Pipeline(Call, ABC, Generic[Data]):
    """A call that puts a question. The stages that depend on whether a label or a list answers it are a subclass's."""

    dataset: Data  # once the question is put

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        write_back.check_options(self.options.outputs)
        self.saved: Model | None = None  # if it takes the place of a fit
        self.expected: Expected | None = None  # once a method is fitted, or a model is given
        self.keeps_views = False  # whether the predictions are to become views, for which the engine stays open

    # ---- Schema, task and features ----

    @abstractmethod
    def ask(self, target: str) -> None:
        """Work out the schema and the task, and prepare its features."""

    @abstractmethod
    def take_model(self, model: "Model") -> None:
        """Check the call's options against a model, which becomes `saved`."""

    @abstractmethod
    def ask_as_saved(self) -> None:
        """Put the saved model's question to today's tables."""

    @property
    @abstractmethod
    def database(self) -> StagedDatabase:
        """The tables that a query or a workspace has."""

    @property
    @abstractmethod
    def tables_read(self) -> Collection[str]:
        """The tables that no predictions may replace."""

    @abstractmethod
    def build_views(self, script: str | None = None) -> None:
        """Create the documented views, or at least those that a script may read."""

    def keep_workspace(self) -> None:
        """Copy the tables and all views to the workspace, if one was asked for."""
        if self.options.outputs.workspace is not None:
            self.build_views()
            self.keep_tables(self.database, self.dataset.views)

    @abstractmethod
    def changes_since_fit(self) -> list[str]:
        """Return a sentence for each way in which today's data is unlike that of the saved model."""

    def check_data(self, *, strict: bool) -> None:
        """Warn, or fail, where today's data is unlike the fit's. Then say what can be expected."""
        with log.working("Checking the data"):
            changes = self.changes_since_fit()
        if strict and changes:
            raise QualityError(
                f"today's data is unlike the fit's, so {option('strict')} wrote nothing. {' '.join(changes)}"
            )
        for change in changes:
            log.warn(change)
        self._repeat_promise(is_changed=bool(changes))

    def _repeat_promise(self, *, is_changed: bool) -> None:
        if self.expected:
            doubt = ", and today's data is unlike it, so do not rely on this" if is_changed else ""
            log.close_with(f"{self.expected} That was at the fit{doubt}.")

    # ---- Fit and predict ----

    @property
    @abstractmethod
    def metric(self) -> str:
        """The metric that chooses and scores, once the question is put."""

    @abstractmethod
    def predict(self, *, fetches: bool) -> Predictions:
        """Fit unless a model is saved, and predict. Rows that nobody `fetches` may stay in the engine."""

    @abstractmethod
    def no_predictions(self) -> Predictions:
        """Return only the columns that `predict` gives."""

    @abstractmethod
    def held_out_rows(self, *, empty: bool = False) -> Predictions | pd.DataFrame | None:
        """Return the rows behind the stated estimate, if this call has any. If `empty`, return only their columns."""

    @abstractmethod
    def fit_model(self) -> tuple["Model", str]:
        """Return a fitted model, and the query that `sql` asks for."""

    @abstractmethod
    def evaluate(self) -> "Evaluation":
        """Score the methods side by side."""

    @abstractmethod
    def report(self) -> "Report":
        """Gather all findings, with their page."""

    @property
    def default_methods(self) -> Sequence[str]:
        """The methods that `evaluate` is about, where none is named."""
        return ("auto",)

    # ---- Write ----

    @abstractmethod
    def model_id(self) -> str:
        """Return the id of what made the predictions."""

    @abstractmethod
    def keys_of(self, predictions: Predictions) -> Keys:
        """Return the key of the predictions, and which of their columns hold keys of the source."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Return the `attrs` of the predictions that say what made them, and how they are shown."""

    def fill_in(self, outputs: Outputs) -> pd.DataFrame:
        """Run the last three stages: fit unless a model is given, predict, and write."""
        engine = self.dataset.views.engine
        outputs.check_table(self.tables_read)
        if outputs.checks_columns:
            outputs.check_columns(self.no_predictions())
        predictions = self.predict(fetches=outputs.need_rows(engine))
        if self.options.outputs.append:
            predictions = decisions.with_run(predictions, self.model_id())
        self.keep_predictions(predictions)
        facts = self.facts() | {"warnings": list(self.warnings), "expected": self.expected and dict(self.expected)}
        frame = outputs.write(predictions, engine, self.keys_of(predictions), facts)
        display.show_in_notebooks(
            frame, [message.text for message in self.messages if message.place in ("late", "last")]
        )
        return frame

    def keep_predictions(self, predictions: Predictions) -> None:
        """Add the views of the fit to any workspace."""
        if (path := self.options.outputs.workspace) is not None:
            stored = self.store_views(predictions)
            workspace.add_tables(Path(path).expanduser(), self.dataset.views, stored)
            views.drop(self.dataset.views.engine, stored)

    def store_views(self, predictions: Predictions, *, empty: bool = False) -> views.Stored:
        """Store the predictions in the engine, with the held-out rows if this call has any, or their `empty` table."""
        tables: dict[str, Predictions | pd.DataFrame] = {views.PREDICTIONS: predictions}
        if (held_out := self.held_out_rows(empty=empty)) is not None:
            tables[views.HELD_OUT] = held_out
        return views.store(self.dataset.views.engine, tables)


def pipeline_for(command: str, arguments: Mapping[str, Any]) -> Pipeline[Any]:
    """Return the pipeline of a call's question. Each is imported only here, since it loads its own learners."""
    if asks_for_items(command, arguments):
        from relpipe._api.pipeline.lists import ListPipeline

        return ListPipeline(command, arguments)
    from relpipe._api.pipeline.labels import LabelPipeline

    return LabelPipeline(command, arguments)


def answer(command: str, arguments: Mapping[str, Any], target: str) -> pd.DataFrame:
    """Run all stages, from the source to the written predictions."""
    with pipeline_for(command, arguments) as pipeline:
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        pipeline.ask(target)
        return pipeline.fill_in(outputs)
