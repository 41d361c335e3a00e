"""The pipeline's stages for a question of pairs: open, schema, task, features, fit, predict, write."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from relpipe._analysis.reasons.pairs import PairReasons
from relpipe._api.call import Call
from relpipe._api.pipeline.outputs import Outputs
from relpipe._core import log, parallel
from relpipe._core.durations import from_day, spelled
from relpipe._core.errors import DataError, QualityError, UsageError
from relpipe._core.evidence import Ints
from relpipe._core.evidence.pairs import PairEvidence
from relpipe._core.names import counted, option, plural, quoted
from relpipe._features.pairs.fetching import PairFetcher
from relpipe._features.pairs.recipe import PairRecipe
from relpipe._graph.pairs.candidates import CandidatePairs, Proposer
from relpipe._io.source import Keys, RunColumns
from relpipe._io.writers import write_back
from relpipe._methods.ranking import FittedRanking, breadth_for, fit_ranking
from relpipe._methods.ranking.model import Ranker, each_block, joined
from relpipe._persistence.identity import model_id
from relpipe._persistence.model import PairModel
from relpipe._predictions import display
from relpipe._predictions.lists import ListTables
from relpipe._questions.pairs.notes import report_pairs
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.task import PairTask, read_pairs
from relpipe._questions.pairs.wording import PairWords
from relpipe._targets import rankings
from relpipe._targets.metrics import METRICS
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.pairs.expectation import ExpectedLists, ListWords, expect_of_lists
from relpipe._validation.pairs.trials import today

_FEWEST_PAIRS = 50
_MOST_NAMED = 20_000  # items, whose names travel with the predictions
_LEAST_KEPT = 0.5  # of the pairs of the fit


class PairPipeline(Call):
    """A call that asks for items."""

    task: PairTask  # these four are set once the question is put
    evidence: PairEvidence
    recipe: PairRecipe
    tables: ListTables

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        super().__init__(command, arguments)
        write_back.check_options(self.options.outputs)
        self.metric = self.options.values.get("metric") or rankings.DEFAULT_METRIC
        if METRICS[self.metric].objective != "rankings":
            raise UsageError(f"the metric {self.metric} is not for lists of items. Use map, ndcg or recall.")
        self.top = self.options.outputs.top or rankings.DEFAULT_TOP
        if self.top > rankings.MOST_TOP:
            raise UsageError(f"{option('top')} is at most {rankings.MOST_TOP:,} for lists of items.")
        self.keeps_engine = self.options.outputs.workspace is not None
        self.fitted: FittedRanking | None = None
        self.ranker: Ranker | None = None
        self.expected: ExpectedLists | None = None
        self._choice = ""

    def ask(self, table: str) -> None:
        """Work out the schema and the task, and fetch its evidence."""
        self.refuse_spark()
        self.task = read_pairs(self.catalog, table, self.options.task, self.top)
        windows, positions = self.task.earlier_windows(), Positions(self.task)
        fetched = PairFetcher(positions).fetch(windows)
        self._take(fetched.evidence, positions)
        if self.pairs < _FEWEST_PAIRS:
            raise DataError(
                f"too few pairs: {quoted(self.task.routes.pairs.table)} has {self.pairs:,} between rows and items that "
                f"exist, and it takes {_FEWEST_PAIRS} to learn from. Add more, or check its keys with `relpipe schema`."
            )
        self.recipe = PairRecipe.of(self.task, fetched, self.pairs)
        report_pairs(self.task, self.pairs, len(windows))

    def ask_as_saved(self, model: PairModel, *, strict: bool = False) -> None:
        """Put a model's question to today's tables, and take its ranker."""
        self.refuse_spark()
        self.recipe, self.ranker, self._choice = model._recipe, model._fitted, str(model.chosen)
        self.top = self.options.outputs.top or self.recipe.terms.top
        self.task = self._engines.enter_context(self.recipe.task(self.catalog, self.options.task.at))
        positions = Positions(self.task)
        self._take(PairFetcher(positions, self.recipe.left_out).fetch().evidence, positions)
        if self.task.at and not self.options.task.at:
            log.note(f"Forecasting at {spelled(self.task.at)}.")
        changes = [thinning] if self.task.flow and (thinning := self.task.flow.thinning()) else []
        if self.pairs < _LEAST_KEPT * self.recipe.pairs:
            changes.append(
                f"There are {self.pairs:,} pairs, where the fit had {self.recipe.pairs:,}. Check what filled them."
            )
        if strict and changes:
            raise QualityError(
                f"today's data is unlike the fit's, so {option('strict')} wrote nothing. {' '.join(changes)}"
            )
        for change in changes:
            log.warn(change)
        if model.expected and self.top == self.recipe.terms.top:
            self.expected = model.expected
            doubt = ", and today's data is unlike it, so do not rely on this" if changes else ""
            log.close_with(f"{model.expected} That was at the fit{doubt}.")

    def _take(self, evidence: PairEvidence, positions: Positions) -> None:
        self.enter_context(parallel.single_threaded_blas())
        self.evidence, self.tables = evidence, ListTables.of(positions)
        events = evidence.events
        is_other = (np.diff(events.first) != 0) | (np.diff(events.second) != 0)
        self.pairs = (int(is_other.sum()) + bool(len(events.first))) // (1 + evidence.is_mutual)

    def release(self) -> None:
        """Close the engine unless views are to be kept. The copies of the tables can be most of the memory."""
        if not self.keeps_engine:
            self._engines.close()

    @cached_property
    def words(self) -> PairWords:
        return PairWords.of(self.task)

    def fit(self) -> FittedRanking:
        """Fit the recommender, and work out what to expect of it."""
        self.release()
        fitted = self.fitted = fit_ranking(self.evidence, self.top, self.metric, self.options.learning.seed)
        self.ranker, self._choice = fitted.ranker, fitted.choice
        trials, lists = fitted.trials, fitted.checked[fitted.choice]
        asked = trials.empty_rows if trials.split == "rows" else int(np.count_nonzero(self.evidence.is_asked[0]))
        words = ListWords("bought" if self.words.is_bought else "right", self.words.rules)
        split = trials.split, self._reason(fitted)
        self.expected = expect_of_lists(
            self.metric, fitted.checked, fitted.choice, fitted.sparser, fitted.earlier, words, split, asked
        )
        if lists.scored:
            scores = ", ".join(f"{name} {its.score(self.metric):.3f}" for name, its in fitted.checked.items())
            log.note(
                f"auto chose {fitted.choice}. {METRICS[self.metric].words} at {self.top} on held-out pairs: {scores}."
            )
        too_few = "pairs can be held out"
        if trials.checks_all:
            self.expected, too_few = None, f"rows that meet {option('where')} have a past to check on"
        log.close_with(str(self.expected or f"Too few {too_few} to say how right the lists will be."))
        return fitted

    def _reason(self, fitted: FittedRanking) -> str:
        rows, lists = plural(self.words.row), fitted.checked[fitted.choice]
        if fitted.trials.split == "rows":
            return (
                f"That is for the {fitted.trials.empty_rows:,} {rows} that have no item yet. Checked by hiding all "
                f"items of other {rows}."
            )
        if fitted.trials.split == "pairs":
            return (
                f"That is for the {rows} that lack any, if a fifth of all pairs are missing. "
                "Checked by hiding pairs at random."
            )
        share = lists.scored / max(len(lists.relevant), 1)
        anything = ("buy anything" if self.words.is_bought else "get anything") + " new" * self.evidence.only_new
        return (
            f"That is for the {rows} that {anything}, which {share:.0%} did in the {self.task.terms.within} "
            f"from {spelled(from_day(self.evidence.cutoffs[1]))}, on which it was checked."
        )

    @cached_property
    def proposer(self) -> Proposer:
        """Makes the candidates of the question itself."""
        breadth = max(self.ranker.breadth, 2 * self.top) if self.ranker else breadth_for(self.evidence, self.top)
        with log.working("Making candidates"):
            return Proposer(today(self.evidence).snapshot(), breadth, self.top, self.evidence.is_offered)

    @property
    def asked(self) -> Ints:
        return np.flatnonzero(self.evidence.is_asked[0])

    def lists(self, rows: Ints, *, explain: bool) -> tuple[Lists, list[str]]:
        """Return the lists of some rows and, to `explain` them, the reasons of each place that is filled."""
        ranker, proposer = self.ranker, self.proposer
        assert ranker
        reasons = PairReasons(proposer, ranker, self.words, self.tables.spelled_items()) if explain else None

        def of_block(candidates: CandidatePairs) -> tuple[Lists, list[str]]:
            places, inputs = ranker.ranked(candidates, self.top)
            lists = ranker.lists(candidates, places, inputs)
            explanations = reasons.of(candidates, places[places != NO_ITEM]) if reasons else []
            return lists, explanations

        with log.working("Predicting"):
            blocks = each_block(proposer, rows, of_block)
        return joined([lists for lists, _ in blocks]), [reason for _, reasons in blocks for reason in reasons]

    def predictions(self) -> pd.DataFrame:
        """Return the lists of all rows that are asked about, with the columns that the options ask for."""
        asked, terms = self.options.outputs, self.recipe.terms
        self.release()
        lists, reasons = self.lists(self.asked, explain=asked.explain)
        further: list[tuple[str, object]] = [("reasons", pd.array(reasons, "str"))] if asked.explain else []
        if asked.append:
            assert self.ranker
            now = np.datetime64(datetime.now(UTC).replace(tzinfo=None), "us")
            further += [("run_at", now), ("model_id", str(model_id(terms.name, terms.fingerprint, self.ranker)))]
        return self.tables.predictions(lists, self.task.at, further)

    def write(self, frame: pd.DataFrame, outputs: Outputs) -> pd.DataFrame:
        """Say what was made, and write it."""
        if len(self.asked):
            rows = self.words.row if len(self.asked) == 1 else plural(self.words.row)
            figure = f": {self.expected._in_short}" if self.expected and self.fitted else ""
            items = counted(self.top, "item")
            log.lead_with(f"Recommended {items} each to {len(self.asked):,} {rows}, with {self._choice}{figure}.")
        else:
            log.warn(f"Nothing to predict: no row of {quoted(self.task.terms.name)} is active.")
        frame.attrs.update(
            method=self._choice, model=[], warnings=list(self.warnings), expected=self.expected and dict(self.expected)
        )
        display.mark_names(frame, self.tables.names_in(frame, _MOST_NAMED))
        written = outputs.write_rows(frame, self._keys(frame))
        display.show_in_notebooks(written, [message.text for message in self.messages if message.place == "last"])
        return written

    def _keys(self, frame: pd.DataFrame) -> Keys:
        table = self.task.source.tables[self.task.terms.rows.table]
        primary = tuple(frame.columns[: self.tables.rows.shape[1] + bool(self.task.at) + 1])
        origins = dict(zip(primary, table.primary_key, strict=False))
        keys = Keys(primary, table.source.qualified, origins, table.primary_key == table.source.primary_key)
        return replace(keys, run=RunColumns(*frame.columns[-2:])) if self.options.outputs.append else keys

    def model(self) -> PairModel:
        """Return what was fitted, for `predict`."""
        assert self.ranker
        routes = self.task.routes
        return PairModel(
            target=self.task.terms.name,
            method="auto",
            chosen=self._choice,
            learner=None,
            classes=(),
            known=self.pairs,
            features=len(self.ranker.features),
            paths=tuple(route.name for route in (routes.pairs, *routes.others, *routes.links[0], *routes.links[1])),
            warnings=self.warnings,
            expected=self.expected,
            _recipe=self.recipe,
            _fitted=self.ranker,
        )
