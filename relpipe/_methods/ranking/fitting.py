"""Fitting a recommender: one boosted ranker over the candidates, unless a rule of thumb is as good."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from relpipe._core import log
from relpipe._core.evidence import Floats, Ints
from relpipe._core.evidence.pairs import PairEvidence
from relpipe._graph.pairs.candidates import CandidatePairs, Proposer
from relpipe._graph.pairs.products import Matrix
from relpipe._graph.pairs.sources import FAVORITES, POPULAR, TOGETHER, neighbors_name
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.lightgbm_wrapper import TreeExamples, TreeSettings
from relpipe._methods.ranking.calibration import fit_calibration, probabilities, with_odds_of_rows_with_items
from relpipe._methods.ranking.examples import PairExamples
from relpipe._methods.ranking.model import Ranker, each_block, joined
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.pairs.checked import CheckedLists
from relpipe._validation.pairs.trials import Check, PairTrial, PairTrials

if TYPE_CHECKING:
    from lightgbm import Booster

RANKER = "ranker"
MOST_POPULAR = "majority"

_PROBE = "probe"
_WIDEST, _NARROWEST = 100, 20
_MOST_CANDIDATES = 20_000_000  # of all rows, from which the breadth narrows
_MOST_ROWS = 2500  # with a true item, that one trial is learned from
_MOST_CHECKED = 10_000
_MOST_IDLE = 10  # times as many rows as have a true item
_ENOUGH_ROWS = 4000  # with a true item, in all trials
_MANY_EVENTS = 2_000_000  # from which each further trial costs more than it brings
_FEWEST_TRUE = 30  # candidates, to grow any tree from
_FEWEST_TO_CHOOSE = 30  # rows with a true item
_CLEARLY = 1.0  # standard errors, by which the ranker or a rule must beat what is simpler
_CLEARLY_OVER_POPULAR = 2.0
# Where whole rows lack their items, the others are mostly complete. They are taken to lack a twentieth, not a fifth.
_WHERE_ROWS_ARE_MISSING = 0.25
_ROUNDS = 80
_FURTHER_SHARE = 0.25  # of those, that are added for the latest window


@dataclass(frozen=True)
class FittedRanking:
    """A recommender, with the lists that it and its rivals made in the trial that they were checked on."""

    ranker: Ranker
    choice: str
    checked: Mapping[str, CheckedLists]  # by the name of the method
    sparser: CheckedLists | None  # of the choice, where yet more pairs are hidden
    earlier: Sequence[CheckedLists]  # of one simple rule in the trials, which show how periods differ
    check: Check
    seconds: float


class _Tried(NamedTuple):
    """What some rivals made of one trial, by their names."""

    checked: Mapping[str, CheckedLists]
    inputs: Mapping[str, Floats]  # of the calibration
    examples: PairExamples | None


def fit_ranking(evidence: PairEvidence, top: int, metric: str, seed: int) -> FittedRanking:
    """Learn from some trials, and choose on another."""
    return _Fit(evidence, breadth_for(evidence, top), top, metric, seed).run(time.perf_counter())


def breadth_for(evidence: PairEvidence, top: int) -> int:
    """Return about how many candidates a row is to get. Very many rows get fewer."""
    rows = max(evidence.asked_in_all, 1)
    return max(int(np.clip(_MOST_CANDIDATES // rows, _NARROWEST, _WIDEST)), 2 * top)


class _Fit:
    def __init__(self, evidence: PairEvidence, breadth: int, top: int, metric: str, seed: int) -> None:
        self._evidence, self._breadth, self._top, self._metric, self._seed = evidence, breadth, top, metric, seed
        self._trials = PairTrials(evidence, seed)
        self._names: list[str] = []
        self._probe = Ranker(breadth, (), (), TOGETHER if evidence.only_new else FAVORITES)
        self._rules = {MOST_POPULAR: POPULAR} | ({} if evidence.only_new else {"favorites": FAVORITES})
        for links in [evidence.events] * evidence.are_rows or evidence.rows.links[:1]:
            self._rules["neighbors"] = neighbors_name(links.name)

    def run(self, began: float) -> FittedRanking:
        examples, earlier = self._examples()
        rivals = {name: Ranker(self._breadth, (), (), rule) for name, rule in self._rules.items()}
        if examples and (booster := self._boosted(examples, None)):
            rivals[RANKER] = Ranker(self._breadth, self._names, [booster])
        del examples
        with log.working("Validating"):
            trial = self._check(self._trials.to_check(), rivals | {_PROBE: self._probe})
            is_filtered = not np.array_equal(self._evidence.is_asked, self._evidence.is_active)
            if is_filtered and trial.checked[_PROBE].scored < _FEWEST_TO_CHOOSE:
                self._trials.checks_all = True
                trial = self._check(self._trials.to_check(), rivals | {_PROBE: self._probe})
            checked = dict(trial.checked)
            earlier.insert(0, checked.pop(_PROBE))
            choice = self._choose(checked)
            ranker, lists, inputs = rivals[choice], checked[choice], trial.inputs[choice]
            sparser = None
            if once_more := self._trials.sparser():
                sparser = self._check(once_more, {choice: ranker}, with_idle=False).checked[choice]

        is_filled = lists.lists.items != NO_ITEM
        calibration = fit_calibration(inputs[is_filled], lists.is_hit[is_filled])
        checked[choice] = lists.with_probabilities(probabilities(inputs, calibration))
        calibration[-1] += math.log(lists.rise_from(sparser, "precision"))
        if self._trials.split == "rows":
            calibration = with_odds_of_rows_with_items(calibration, _WHERE_ROWS_ARE_MISSING)
        ranker = replace(ranker, calibration=calibration)
        if trial.examples and not ranker.rule:  # the latest window says most of the next
            further = self._boosted(trial.examples, ranker.scores(trial.examples.inputs)[0])
            ranker = replace(ranker, boosters=[*ranker.boosters, further]) if further else ranker
        return FittedRanking(ranker, choice, checked, sparser, earlier, self._trials.check, time.perf_counter() - began)

    def _open(self, trial: PairTrial, most: int, *, with_idle: bool) -> tuple[Proposer, Matrix, Ints]:
        """Return a trial's proposer and truth, with a sample of its rows of which about so many have a true item."""
        snapshot = trial.snapshot()
        truth = trial.truth(snapshot)
        with_truth = trial.rows[np.diff(truth.indptr)[trial.rows] > 0]
        rows = trial.rows if with_idle else with_truth
        share = min(most / max(len(with_truth), 1), _MOST_IDLE * most / max(len(rows), 1))
        rows = rows[np.random.default_rng([self._seed, len(with_truth)]).random(len(rows)) < share]
        return Proposer(snapshot, self._breadth, self._top, trial.is_offered), truth, rows

    def _examples(self) -> tuple[PairExamples | None, list[CheckedLists]]:
        """Gather examples from trial after trial, until there are enough."""
        parts: list[PairExamples] = []
        earlier: list[CheckedLists] = []
        is_large = len(self._evidence.events.first) > _MANY_EVENTS
        with log.working("Making candidates"):
            for trial in self._trials.to_learn():
                found = self._check(trial, {_PROBE: self._probe}, _ENOUGH_ROWS if is_large else _MOST_ROWS)
                parts += [found.examples] if found.examples else []
                earlier.append(found.checked[_PROBE])
                if sum(it.scored for it in earlier) >= (0.9 if is_large else 1) * _ENOUGH_ROWS:
                    break
        return (PairExamples.joined(parts) if parts else None), earlier

    def _boosted(self, examples: PairExamples, start: Floats | None) -> "Booster | None":
        """Return a booster that adds to the scores at the `start`, or None if too few of the candidates are true."""
        true = int(examples.is_true.sum())
        if true < _FEWEST_TRUE:
            return None
        settings = TreeSettings(
            lightgbm_wrapper.LAMBDA_RANK,
            self._seed,
            learning_rate=0.08,
            leaves=int(np.clip(math.sqrt(true) / 6, 4, 15)),
            rows_per_leaf=int(np.clip(len(examples.is_true) // 500, 10, 100)),
            penalty=5,
            column_share=0.4,
            bins=63,
            rows_to_find_bins=30_000,
            is_dense=True,
        )
        pairs = max(self._evidence.asked_in_all, 1) * min(self._breadth, self._evidence.items.count)
        rounds = min(_ROUNDS, lightgbm_wrapper.affordable_trees(pairs)) * (1 if start is None else _FURTHER_SHARE)
        grouped = TreeExamples(examples.inputs, examples.is_true.astype(int), None, start, examples.sizes)
        with log.working("Learning"):
            return lightgbm_wrapper.train(grouped, settings, round(rounds))

    def _check(
        self, trial: PairTrial, rivals: Mapping[str, Ranker], to_learn: int = 0, *, with_idle: bool = True
    ) -> _Tried:
        """Return each rival's lists in a trial. One that is for so many rows `to_learn` from has no others."""
        proposer, truth, rows = self._open(trial, to_learn or _MOST_CHECKED, with_idle=with_idle and not to_learn)
        if to_learn and len(rows):
            self._names = self._names or list(proposer.candidates(rows[:1]).features)
        learns = bool(self._names) and bool(to_learn or self._evidence.has_time)

        def of_block(candidates: CandidatePairs) -> tuple[PairExamples | None, dict[str, tuple[Lists, Floats]]]:
            made = {}
            for name, ranker in rivals.items():
                places, inputs = ranker.ranked(candidates, self._top)
                made[name] = ranker.lists(candidates, places, inputs), inputs
            return (PairExamples.of(candidates, truth, self._names, [self._seed]) if learns else None), made

        blocks = each_block(proposer, rows, of_block)
        return _Tried(
            {
                name: CheckedLists.of(joined([made[name][0] for _, made in blocks]), truth, trial.is_scored)
                for name in rivals
            },
            {name: np.concatenate([made[name][1] for _, made in blocks]) for name in rivals},
            PairExamples.joined([examples for examples, _ in blocks if examples]) if learns else None,
        )

    def _choose(self, checked: Mapping[str, CheckedLists]) -> str:
        """Start from the most popular items, and take a rival only where it is clearly better."""
        best = MOST_POPULAR
        for name in checked:
            bar = _CLEARLY_OVER_POPULAR if best == MOST_POPULAR else -_CLEARLY if name == RANKER else 0
            gain, standard_error = checked[name].gain_over(checked[best], self._metric)
            is_ahead = checked[name].score(self._metric) > checked[MOST_POPULAR].score(self._metric)
            best = name if is_ahead and gain > bar * standard_error else best
        return best
