"""Scoring each run of some past predictions."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from relpipe._core import log
from relpipe._core.durations import spelled
from relpipe._core.errors import DataError, UsageError
from relpipe._core.names import counted, listed, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._engines.sql import Sql
from relpipe._predictions.identity import ModelId
from relpipe._predictions.scores.classes import Classes, ClassMeasures
from relpipe._predictions.scores.lists import measure_lists
from relpipe._predictions.scores.measured import Measured
from relpipe._predictions.scores.numbers import measure_numbers
from relpipe._predictions.scores.past import Past, PastRun
from relpipe._questions.outcomes import Outcomes, PastRows, of_another_question
from relpipe._targets import rankings
from relpipe._targets.base import Target
from relpipe._targets.metrics import METRICS
from relpipe._validation.acceptance import Acceptance
from relpipe._validation.expectation import Expected

_NEARLY_ALL = 0.9  # of the rows that wait, which must have ended before their labels are taken for a fair sample


class Promise(NamedTuple):
    """What a saved model says of its own predictions."""

    ids: Collection[ModelId]
    kind: type[Target] | None  # None for lists of items
    classes: pd.DataFrame | None
    expected: Expected | None
    acceptance: Acceptance | None
    top: int | None = None  # the length of its lists


class ScoredRun(NamedTuple):
    """One run, with what was stated of it if its model is at hand."""

    run: PastRun
    measured: Measured
    stated: Expected | None
    precision: float | None  # that its accepted rows were to have
    is_of_other_model: bool

    @property
    def has_score(self) -> bool:
        return not math.isnan(self.measured.score)


@dataclass(frozen=True)
class RunScores:
    """All runs of one question, the oldest first."""

    target: str
    metric: str
    runs: Sequence[ScoredRun]
    positive: str | None  # the class that `flagged` looks for
    why_none: str  # why no run has a label, if none has
    baseline: str = "the same answer to every row"

    @property
    def latest(self) -> ScoredRun | None:
        """The latest run that has a score."""
        return next((run for run in reversed(self.runs) if run.has_score), None)

    def table(self) -> pd.DataFrame:
        """Return what `relpipe.score` does."""
        rows = [
            (*run, it.scored, self.metric, it.score, it.baseline, *_band(stated), it.coverage)
            for run, it, stated, *_ in self.runs
        ]
        types = {"as_of": "datetime64[us]", "run_at": "datetime64[us]", "model_id": "str", "rows": "int64"}
        types |= {"scored": "int64", "metric": "str"}
        types |= dict.fromkeys(["score", "baseline", "stated", "low", "high", "coverage"], "float64")
        return pd.DataFrame(rows, columns=list(types)).astype(types)


def _band(stated: Expected | None) -> tuple[float, float, float]:
    return (stated.estimate, stated.low, stated.high) if stated else (math.nan,) * 3


def score_runs(
    past: Past, outcomes: Outcomes, promise: Promise | None, options: TaskOptions, metric: str | None
) -> RunScores:
    """Score the runs that answer the question of the outcomes, in a metric or in the one that suits them."""
    past = past.only(_runs_at(_runs_of_question(past.runs, outcomes), options.at))
    if outcomes.item_key:
        return _score_lists(past, outcomes, promise, metric)
    kind = past.kind
    if promise and promise.kind and promise.kind is not kind:
        raise of_another_question(f"each is {kind.one_label}, and the model predicts {promise.kind.kind_name}")
    if options.task not in (None, kind.command):
        raise of_another_question(f"each is {kind.one_label}, unlike those of {option('task', options.task)}")
    if metric and METRICS[metric].objective != kind.objective:
        raise UsageError(f"the metric {metric} is not for {kind.kind_name}. Leave it out, or name another.")
    stated = promise and promise.expected
    is_named = options.positive or (promise and promise.classes is not None and "is_positive" in promise.classes)
    usual = stated.metric if stated else "average-precision" if is_named else kind.default_metric

    positive = None
    with log.working("Scoring"):
        if kind.objective == "classes":
            metric, positive, measures = _of_classes(past, outcomes, promise, options.positive, metric, usual)
        else:
            metric = metric or (stated.metric if stated else kind.default_metric)
            measures = measure_numbers(past.engine, _joined(past, outcomes, None), metric)
    return _with_promise(past, outcomes, promise, measures, metric, positive)


def _score_lists(past: Past, outcomes: Outcomes, promise: Promise | None, metric: str | None) -> RunScores:
    """Without a window, nothing says which pairs are new but those that were listed. So only precision is known."""
    if metric and (METRICS[metric].objective != "rankings" or not outcomes.has_cutoffs):
        raise UsageError(f"these lists cannot be scored by {metric}. Leave out {option('metric')}.")
    stated = promise and promise.expected
    metric = metric or (stated.metric if stated else rankings.DEFAULT_METRIC) if outcomes.has_cutoffs else "precision"
    with log.working("Scoring"):
        measures, tops = measure_lists(past.engine, _joined(past, outcomes, None), metric)
    scores = _with_promise(past, outcomes, promise, measures, metric, None)
    runs = [
        run if promise and tops[at] == promise.top else run._replace(stated=None) for at, run in enumerate(scores.runs)
    ]
    return replace(scores, runs=runs, baseline="the most popular items")


def _with_promise(
    past: Past,
    outcomes: Outcomes,
    promise: Promise | None,
    measures: Mapping[int, Measured],
    metric: str,
    positive: str | None,
) -> RunScores:
    """Give each run what its model stated."""
    stated = promise and promise.expected
    if not any(it.found for it in measures.values()):
        raise of_another_question(f"no row of the source has any of their {listed(past.key)}")

    runs = []
    for number, run in enumerate(past.runs):
        is_own = promise is not None and (run.model_id is None or _is_among(run.model_id, promise.ids))
        rule = promise.acceptance if promise and is_own else None
        precision = rule.precision if rule and rule.threshold is not None else None
        promised = stated if stated and is_own and stated.metric == metric else None
        runs.append(
            ScoredRun(
                run,
                _with_true_bias(measures[number], outcomes),
                promised,
                precision,
                promise is not None and not is_own,
            )
        )
    return RunScores(outcomes.name, metric, runs, positive, outcomes.why_nothing_is_known())


def _joined(past: Past, outcomes: Outcomes, classes: pd.DataFrame | None) -> Sql:
    return outcomes.joined_to(PastRows(past.numbered(), past.kind, classes), past.key)


def _of_classes(
    past: Past, outcomes: Outcomes, promise: Promise | None, named: str | None, metric: str | None, usual: str
) -> tuple[str, str | None, dict[int, Measured]]:
    """Return the metric, the name of the positive class, and each run's measures."""
    classes = saved = promise.classes if promise else None
    if classes is None:
        names = Classes.of([], past.spellings, past.predicted_classes()).names
        classes = pd.DataFrame({"label": names, "value": names})
    measures = ClassMeasures(past, _joined(past, outcomes, classes), saved)
    positive = measures.classes.find(named) if named else measures.positive
    if not measures.can_give(metric or usual):
        lack = (
            f"{METRICS[metric or usual].words} needs the probability of each class, and some are left out, "
            f"as {option('top')} leaves them"
        )
        if metric:
            raise DataError(f"{lack}. Name another {option('metric')}.")
        log.warn(f"The runs are scored by accuracy, since {lack}.")
        usual = "accuracy"
    metric = metric or usual
    return metric, None if positive is None else measures.classes.names[positive], measures.measure(metric, positive)


def _is_among(text: str, ids: Collection[ModelId]) -> bool:
    model_id = ModelId.read(text)
    return model_id is not None and model_id.digest in {known.digest for known in ids}


def _runs_of_question(runs: Sequence[PastRun], outcomes: Outcomes) -> list[PastRun]:
    """Leave out the runs whose `model_id` shows that they answer another question."""
    if not runs:
        raise DataError("the predictions have no rows. Check what wrote them.")

    def is_of_another(run: PastRun) -> bool:
        found = ModelId.read(run.model_id or "")
        if found is None:
            return False
        differs = found.fingerprint is not None and found.fingerprint != outcomes.fingerprint
        return differs or found.target.casefold() != outcomes.name.casefold()

    kept = [run for run in runs if not is_of_another(run)]
    if not kept:
        found = ModelId.read(runs[-1].model_id or "")
        assert found
        if found.target.casefold() == outcomes.name.casefold():
            raise of_another_question("their model_id shows another outcome, window or table of events")
        raise of_another_question(f"they are of {quoted(found.target)}, and not of {quoted(outcomes.name)}")
    if len(kept) < len(runs):
        log.note(f"Passed over {counted(len(runs) - len(kept), 'run')} whose model_id shows another question.")
    return kept


def _runs_at(runs: Sequence[PastRun], at: datetime | None) -> Sequence[PastRun]:
    if at is None:
        return runs
    if kept := [run for run in runs if run.as_of == at]:
        return kept
    raise DataError(f"no run has the as_of {spelled(at)}. Leave out {option('at')} to score all.")


def _with_true_bias(measured: Measured, outcomes: Outcomes) -> Measured:
    """Let the question say how labels arrive. Where a rule gives them, validation lacked the same ones."""
    if outcomes.arrive_by_rule:
        return replace(measured, bias=None)
    if 0 < measured.scored < _NEARLY_ALL * measured.due and outcomes.waits:
        return replace(measured, bias="they are the quick ones, and the slow ones are still open")
    return measured
