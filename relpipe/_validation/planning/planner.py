"""The one entry to planning. It gives the folds of a fit, of an evaluation and of an audit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold, Holdout, Order, effective_size
from relpipe._core.names import option
from relpipe._core.options import EvaluationOptions
from relpipe._validation.folds import FOLDS, can_validate, random_folds
from relpipe._validation.planning.automatic import AutomaticSplit
from relpipe._validation.planning.blanks import Blanks, find_blanks
from relpipe._validation.planning.copies import find_copies
from relpipe._validation.planning.open_rows import replayed_holdout
from relpipe._validation.planning.periods import FEWEST_TO_AUDIT, expanding_folds
from relpipe._validation.planning.replays import Replay
from relpipe._validation.planning.splits import NamedSplit

_MOST_CELLS = 10_000_000  # rows times folds times classes, which stacking holds for each base model
_FOLDS_WITH_HISTORY = 3  # periods. Each costs a large fit, and older ones say less of the rows to predict
_SEEDS = 2**32  # the number of different seeds


@dataclass(frozen=True)
class EvaluationFolds:
    """The folds on which an evaluation scores every method."""

    split: str
    folds: Sequence[Fold]  # repeat after repeat, equally many of each
    repeats: int
    are_matched: bool = False  # to the rows to predict, by the split `auto`. Only then do their weights count

    @property
    def are_random(self) -> bool:
        return self.split == "kfold" and not self.are_matched


@dataclass(frozen=True)
class Planner:
    """Plans which known rows to hold out as the options ask, for any labels on the same rows."""

    options: EvaluationOptions
    seed: int = 0
    time: Order | None = None  # that of the option `time`
    split_values: Floats | None = None  # each row's value of the option `split_by`, as a number or NaN
    made_alike: bool = False  # whether all rows were made by one rule, so that none can lack what the others have
    replay: Replay | None = None  # of a forecast with steps or seasons
    blanked_names: tuple[str, ...] = ()  # these two are set by `find_blanks`, as in `Blanks`
    blanked_rows: Mask | None = None

    def among(self, rows: Ints) -> "Planner":
        """Return the planner for some of the rows, which are numbered anew."""
        return replace(
            self,
            time=None if self.time is None else replace(self.time, values=self.time.values[rows]),
            split_values=None if self.split_values is None else self.split_values[rows],
            replay=self.replay and self.replay.among(rows),
            blanked_rows=None if self.blanked_rows is None else self.blanked_rows[rows],
        )

    def find_blanks(self, evidence: Evidence, to_predict: Ints, *, can_blank: bool = True) -> tuple[Blanks, "Planner"]:
        """Return what the rows to predict lack, and a planner that knows of it. The split `kfold` turns this off."""
        if self.options.split == "kfold" or self.made_alike or evidence.clock or not len(to_predict):
            blanks = Blanks(evidence, evidence)
        else:
            blanks = find_blanks(evidence, to_predict, self.seed, self.time, can_blank=can_blank)
        return blanks, replace(self, blanked_names=blanks.names, blanked_rows=blanks.blanked_rows)

    def with_holdout(self, evidence: Evidence, to_predict: Ints, most_folds: int | None = None) -> Evidence:
        """Return the evidence with the holdout on which a fit for these rows to predict validates itself."""
        most_folds = most_folds or self._affordable_folds(evidence)
        holdout = Holdout(asked=len(to_predict), asked_clusters=len(to_predict) or math.inf)
        if evidence.clock:
            return replace(evidence, holdout=replayed_holdout(evidence.clock))
        if self.options.split != "auto":
            holdout = self._named_holdout(evidence, to_predict, holdout, most_folds)
            return replace(evidence, holdout=holdout)
        if (
            self.replay
            and len(to_predict)
            and (replayed := self.replay.holdout(evidence.known, to_predict, most_folds))
        ):
            return replace(evidence, holdout=replayed)
        copies = find_copies(evidence, to_predict) if can_validate(evidence) and not self.made_alike else None
        split = AutomaticSplit(evidence, to_predict, self.options.folds, most_folds, self.seed, copies)
        if len(to_predict) and can_validate(evidence):
            holdout = split.holdout(self.time, self.blanked_names, self.blanked_rows)
        elif copies is not None:
            holdout = split.holdout_of_copies()
        elif not len(to_predict):
            holdout = replace(holdout, reason="Checked on known rows held out at random, because no label is missing.")
        return replace(evidence, holdout=holdout)

    def evaluation_folds(self, evidence: Evidence) -> EvaluationFolds:
        """Return the folds of every repeat of an evaluation. `auto` becomes `kfold` where random folds will do."""
        options = self.options
        seeds = [(self.seed + repeat) % _SEEDS for repeat in range(options.repeats)]
        if options.split == "auto":
            planners = [replace(self, seed=seed) for seed in seeds]
            holdouts = [planner.with_holdout(evidence, evidence.hidden, options.folds).holdout for planner in planners]
            if fold_count := min(len(holdout.folds) for holdout in holdouts):
                log.note(holdouts[0].reason)
                folds = [fold for holdout in holdouts for fold in holdout.folds[:fold_count]]
                return EvaluationFolds(holdouts[0].split, folds, options.repeats, are_matched=True)
            options = replace(options, split="kfold")
        split = NamedSplit(evidence, options, self.split_values)
        folds = [fold for seed in seeds for fold in split.folds(seed)]
        if options.split_by and options.repeats > 1 and not options.known:
            log.note(f"Every repeat has the same {options.split} splits, so without --known it adds nothing.")
        return EvaluationFolds(options.split, folds, options.repeats)

    def with_inner_holdout(self, training: Evidence, fold: Fold) -> Evidence:
        """Return what a fold of an evaluation leaves, with a holdout that looks like the rows that the fold tests."""
        if fold.sides:
            to_predict = fold.sides.test
        else:  # a draw by weight
            draws = np.random.default_rng(0).random(len(fold.tested))
            to_predict = fold.tested[draws * fold.weights.max() <= fold.weights]
        return replace(self, options=EvaluationOptions("auto"), split_values=None).with_holdout(training, to_predict)

    def audit_folds(self, evidence: Evidence) -> list[Fold]:
        """Return folds that test every known row exactly once.

        They follow a split that was named, or else any time. The rows that such a split never tests get random folds.
        """
        known = evidence.known
        if len(known) < FEWEST_TO_AUDIT:
            raise DataError(f"an audit needs at least {FEWEST_TO_AUDIT} known rows, and there are {len(known)}.")
        if self.options.split == "auto" and self.time:
            return expanding_folds(evidence, self.time.values, self.seed)
        folds = []
        is_tested = np.zeros(len(evidence.labels), bool)
        if self.options.split not in ("auto", "kfold"):
            split = NamedSplit(evidence, replace(self.options, folds=FOLDS), self.split_values)
            for fold in split.folds(self.seed):
                folds.append(fold.on_all_rows(known).testing(~is_tested[fold.tested]))  # snowballs may overlap
                is_tested[fold.tested] = True
        for fold in random_folds(evidence, FOLDS, self.seed):
            folds.append(Fold.of(fold.tested[~is_tested[fold.tested]]))
        return [fold for fold in folds if len(fold.tested)]

    def _affordable_folds(self, evidence: Evidence) -> int:
        """Return how many folds a fit can run within its time and memory, and at least two."""
        wanted = _FOLDS_WITH_HISTORY if evidence.features.has_history else self.options.folds
        cells_per_fold = len(evidence.labels) * len(evidence.classes)
        return int(np.clip(_MOST_CELLS // cells_per_fold, 2, wanted))

    def _named_holdout(self, evidence: Evidence, to_predict: Ints, holdout: Holdout, most_folds: int) -> Holdout:
        """Fill in a holdout with the split that the user named."""
        split = self.options.split
        because = f"because {option('split', split)} asks for that"
        if split == "kfold" or not can_validate(evidence):
            reason = f"Checked on known rows held out at random, {because}."
            if len(to_predict):
                reason += " That holds only if the rows to predict look like them."
            return replace(holdout, reason=reason)
        named = NamedSplit(evidence, self.options, self.split_values)
        folds, held_out = named.folds_of_a_fit(to_predict, most_folds, self.seed)
        holdout = replace(
            holdout, split=split, reason=f"Checked by holding out {held_out}, {because}.", folds=tuple(folds)
        )
        if split != "group":
            return replace(holdout, by_fold=True)
        group_count = effective_size(np.bincount(named.groups[to_predict]))
        return replace(holdout, clusters=named.groups, asked_clusters=group_count or math.inf)
