"""The pipeline's stages where a list of items answers the question."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from relpipe._analysis.evaluation.of_lists import compare_lists
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._analysis.reasons.pairs import PairReasons
from relpipe._api.pipeline import Pipeline
from relpipe._backends.lists import Explain, ListBackend
from relpipe._core import log, parallel
from relpipe._core.durations import from_day, spelled
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import counted, option, plural, quoted
from relpipe._engines.namespace import Namespace
from relpipe._features.pairs.fetching import PairFetcher
from relpipe._features.pairs.recipe import PairRecipe
from relpipe._io.source import Keys, mentions_table
from relpipe._methods.ranking.fitting import FittedRanking, breadth_for, fit_ranking
from relpipe._methods.ranking.model import Ranker
from relpipe._persistence.identity import model_id
from relpipe._persistence.model import Model, PairModel
from relpipe._predictions import display
from relpipe._predictions.lists import list_predictions, no_lists
from relpipe._predictions.relation import Predictions
from relpipe._predictions.views import CANDIDATES, FEATURES
from relpipe._questions.pairs.notes import report_pairs
from relpipe._questions.pairs.parts import RowParts
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.task import PairTask, read_pairs
from relpipe._questions.pairs.wording import PairWords
from relpipe._reporting.report.results import Report
from relpipe._schema.catalog import LISTING
from relpipe._schema.database import StagedDatabase
from relpipe._targets import rankings
from relpipe._targets.metrics import METRICS
from relpipe._validation.pairs.checked import CheckedLists
from relpipe._validation.pairs.expectation import ListWords, expect_of_lists

_FEWEST_PAIRS = 50
_LEAST_KEPT = 0.5  # of the pairs of the fit
_EXAMPLES = 6  # rows whose lists a report shows


@dataclass(frozen=True)
class PairDataset:
    """A question of pairs on today's tables."""

    positions: Positions
    backend: ListBackend
    recipe: PairRecipe
    pairs: int  # how many there are
    views: Namespace

    @property
    def task(self) -> PairTask:
        return self.positions.task

    @property
    def is_intact(self) -> bool:
        return self.views.is_intact and self.positions.views.is_intact


class ListPipeline(Pipeline[PairDataset]):
    """A call that asks for items."""

    saved: PairModel | None

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        if METRICS[self.metric].objective != "rankings":
            raise UsageError(f"the metric {self.metric} is not for lists of items. Use map, ndcg or recall.")
        self._top = self.options.outputs.top or rankings.DEFAULT_TOP
        if self._top > rankings.MOST_TOP:
            raise UsageError(f"{option('top')} is at most {rankings.MOST_TOP:,} for lists of items.")
        self._fitted: FittedRanking | None = None
        self._names_of_items: Mapping[str, Mapping[str, str]] = {}

    @property
    def metric(self) -> str:
        return self.options.values.get("metric") or rankings.DEFAULT_METRIC

    def ask(self, target: str) -> None:
        task = read_pairs(self.catalog, target, self.options.task, self._top)
        windows, positions = task.earlier_windows(), Positions(task)
        if (pairs := positions.count_pairs()) < _FEWEST_PAIRS:
            raise DataError(
                f"too few pairs: {quoted(task.routes.pairs.table)} has {pairs:,} between rows and items that exist, "
                f"and it takes {_FEWEST_PAIRS} to learn from. Add more, or check its keys with `relpipe schema`."
            )
        parts = RowParts(positions)
        fetcher = PairFetcher(parts)
        backend = ListBackend(parts, fetcher, windows)
        self._take(positions, backend, PairRecipe.of(task, fetcher, pairs), pairs)
        report_pairs(task, pairs, len(windows))

    def take_model(self, model: Model) -> None:
        for name in ("flag", "missing", "embed"):
            if self.options.values.get(name) is not None:
                raise UsageError(f"{option(name)} is not for a model that recommends items. Leave it out.")
        self.saved = cast(PairModel, model)
        fitted_top = self.saved._recipe.terms.top
        self._top = self.options.outputs.top or fitted_top
        self.expected = model.expected if self._top == fitted_top else None

    def ask_as_saved(self) -> None:
        assert self.saved
        recipe = self.saved._recipe
        task = self._engines.enter_context(recipe.task(self.catalog, self.options.task.at))
        parts = RowParts(Positions(task))
        self._take(
            parts.whole, ListBackend(parts, PairFetcher(parts, recipe.left_out)), recipe, parts.whole.count_pairs()
        )
        if task.at and not self.options.task.at:
            log.note(f"Forecasting at {spelled(task.at)}.")

    def _take(self, positions: Positions, backend: ListBackend, recipe: PairRecipe, pairs: int) -> None:
        views = Namespace(positions.engine, positions.task.schema_name)
        self.dataset = PairDataset(positions, backend, recipe, pairs, views)
        self.enter_context(parallel.single_threaded_blas())

    @property
    def database(self) -> StagedDatabase:
        return self.dataset.task.source

    @property
    def tables_read(self) -> Collection[str]:
        return [*self.dataset.task.routes.tables, *self.dataset.task.timing.dates]

    def build_views(self, script: str | None = None) -> None:
        is_listing = script is None or re.fullmatch(LISTING, script)
        is_wanted = is_listing or any(mentions_table(str(script), name) for name in (CANDIDATES, FEATURES))
        if is_wanted and CANDIDATES not in self.dataset.views.made:
            backend, top = self.dataset.backend, self._top
            breadth = self.saved._fitted.breadth_for(top) if self.saved else breadth_for(backend.first.evidence, top)
            backend.store_candidates(self.dataset.views, breadth, top)

    def changes_since_fit(self) -> list[str]:
        flow, today, then = self.dataset.task.flow, self.dataset.pairs, self.dataset.recipe.pairs
        changes = [thinning] if flow and (thinning := flow.thinning()) else []
        if today < _LEAST_KEPT * then:
            changes.append(f"There are {today:,} pairs, where the fit had {then:,}. Check what filled them.")
        return changes

    def _begin(self) -> None:
        """Publish the tables before any fit, so that a mistake costs no time. Then close the engine if that may be."""
        self.keep_workspace()
        self.keeps_views |= self.options.outputs.workspace is not None
        if not (self.keeps_views or self.dataset.backend.uses_engine):
            self._engines.close()  # the copies of the tables can be most of the memory

    def _fit(self) -> FittedRanking:
        """Fit the recommender, and work out what to expect of it."""
        evidence, metric = self.dataset.backend.first.evidence, self.metric
        fitted = self._fitted = fit_ranking(evidence, self._top, metric, self.options.learning.seed)
        if fitted.checked[fitted.choice].scored:
            scores = ", ".join(f"{name} {its.score(metric):.3f}" for name, its in fitted.checked.items())
            log.note(f"auto chose {fitted.choice}. {METRICS[metric].words} at {self._top} on held-out pairs: {scores}.")
        why_none = (
            f"Too few rows that meet {option('where')} have a past to say how right their lists will be. Without it, "
            "the score of all rows is stated."
        )
        if not fitted.check.is_unlike:
            words = PairWords.of(self.dataset.task)
            why_none = "Too few pairs can be held out to say how right the lists will be."
            in_words = ListWords(words.row, words.is_bought, words.rules, str(self.dataset.task.terms.within))
            self.expected = expect_of_lists(
                metric, fitted.checked, fitted.choice, fitted.sparser, fitted.earlier, fitted.check, in_words
            )
        log.close_with(str(self.expected or why_none))
        return fitted

    def _fit_alone(self) -> FittedRanking:
        """Fit, in a command that writes no predictions but those of any workspace."""
        self._begin()
        fitted = self._fit()
        if self.options.outputs.workspace is not None:
            self.keep_predictions(self._lists(explain=False)[0])
        return fitted

    @property
    def _chosen(self) -> tuple[str, Ranker]:
        """The name of what orders the candidates, and that itself."""
        if self.saved:
            return str(self.saved.chosen), self.saved._fitted
        assert self._fitted
        return self._fitted.choice, self._fitted.ranker

    def _explainer(self) -> Explain:
        ranker, words = self._chosen[1], PairWords.of(self.dataset.task)
        names = self.dataset.backend.tables.spelled_items()
        return lambda proposer: PairReasons(proposer, ranker, words, names).of

    def _lists(self, *, explain: bool) -> tuple[Predictions, int]:
        """Return the predictions, and how many rows they are for."""
        backend = self.dataset.backend
        listed = backend.predict(self._chosen[1], self._top, self._explainer() if explain else None)
        self._names_of_items = backend.tables.names_of(listed.items)
        return list_predictions(self.dataset.task, listed.inferred, reasons=explain), listed.rows

    def predict(self, *, fetches: bool) -> Predictions:
        self._begin()
        if not self.saved:
            self._fit()
        predictions, rows = self._lists(explain=self.options.outputs.explain)
        if rows:
            noun = PairWords.of(self.dataset.task).row
            whom = f"{rows:,} {noun if rows == 1 else plural(noun)}"
            figure = ""
            if self.expected and not self.saved:
                figure = f": {self.expected._in_short}"
                if self.expected.split == "rows":
                    figure += " for those that have none yet"
            log.lead_with(f"Recommended {counted(self._top, 'item')} each to {whom}, with {self._chosen[0]}{figure}.")
        else:
            log.warn(f"Nothing to predict: no row of {quoted(self.dataset.task.terms.name)} is active.")
        return predictions

    def no_predictions(self) -> Predictions:
        task = self.dataset.task
        inferred = self.dataset.backend.tables.inferred(no_lists(self._top), task.at, [])
        return list_predictions(task, inferred, reasons=self.options.outputs.explain)

    def held_out_rows(self, *, empty: bool = False) -> pd.DataFrame | None:
        tables = self.dataset.backend.tables
        if empty:
            lists = no_lists(self._top)
            return tables.held_out(CheckedLists(lists, lists.items > 0, lists.rows), self.dataset.task.at)
        if not (fitted := self._fitted):
            return None
        cutoff = fitted.check.cutoff
        return tables.held_out(fitted.checked[fitted.choice], None if cutoff is None else from_day(cutoff))

    def fit_model(self) -> tuple[Model, str]:
        fitted, routes = self._fit_alone(), self.dataset.task.routes
        model = PairModel(
            target=self.dataset.task.terms.name,
            method="auto",
            chosen=fitted.choice,
            learner=None,
            classes=(),
            known=self.dataset.pairs,
            features=len(fitted.ranker.features),
            paths=tuple(route.name for route in (routes.pairs, *routes.others, *routes.links[0], *routes.links[1])),
            warnings=(),
            expected=self.expected,
            _recipe=self.dataset.recipe,
            _fitted=fitted.ranker,
            _backend="sql" if self.dataset.backend.uses_engine else "memory",
        )
        return model, ""

    def evaluate(self) -> Evaluation:
        return self._compared(self._fit_alone())

    def _compared(self, fitted: FittedRanking) -> Evaluation:
        return replace(compare_lists(self.dataset.task.terms.name, fitted, self.metric), warnings=self.warnings)

    def report(self) -> Report:
        from relpipe._reporting.lists.page import findings_of, render  # it loads the templates

        fitted, task = self._fit_alone(), self.dataset.task
        part, tables = self.dataset.backend.first, self.dataset.backend.tables
        places = np.linspace(0, len(part.asked) - 1, min(_EXAMPLES, len(part.asked))).astype(int)
        examples = part.lists(part.asked[np.unique(places)], fitted.ranker, self._top, self._explainer())
        findings = findings_of(task, fitted, self._compared(fitted), self.expected, self.messages)
        return replace(findings, html=render(findings, task, fitted, *examples, tables))

    def model_id(self) -> str:
        terms = self.dataset.recipe.terms
        return str(model_id(terms.name, terms.fingerprint, self._chosen[1]))

    def keys_of(self, predictions: Predictions) -> Keys:
        task = self.dataset.task
        table = task.source.tables[task.terms.rows.table]
        primary = tuple(predictions.header[: len(predictions.key_names) - len(task.key_names[1])])  # up to the rank
        origins = dict(zip(primary, table.primary_key, strict=False))
        return Keys(primary, table.source.qualified, origins, table.primary_key == table.source.primary_key)

    def facts(self) -> dict[str, Any]:
        return {"method": self._chosen[0], "model": [], **display.marks_of_items(self._names_of_items)}
