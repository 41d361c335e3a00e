"""The trials that a recommender learns from and is checked on. Each sees some events, and must find the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from relpipe._core.evidence import Floats, Ints, Mask
from relpipe._core.evidence.pairs import TODAY, PairEvidence
from relpipe._graph.pairs.products import Matrix
from relpipe._graph.pairs.snapshot import Snapshot

Split = Literal["temporal", "pairs", "rows"]

HIDDEN_SHARE = 0.2  # of the pairs or of the rows. Probabilities and scores are those of so many being missing

_NEW_ROWS = 0.05  # of the rows, that a trial to learn from makes new by hiding all their events
_NEW_ITEMS = 0.02  # the same, of the items
_FEWEST_EMPTY = 0.1  # of the rows, which must have no pair for them to be what the question is about
_FOLDS = round(1 / HIDDEN_SHARE)


@dataclass(frozen=True)
class PairTrial:
    """The events that are visible at a cutoff, and those that are to be found."""

    evidence: PairEvidence
    cutoff: float
    visible: Mask
    wanted: Mask
    rows: Ints  # that get a list
    is_offered: Mask
    is_scored: Mask | None = None  # of each row, if the others only show how likely their items are

    def snapshot(self) -> Snapshot:
        evidence, visible = self.evidence, self.visible
        if evidence.are_rows and evidence.parts > 1:
            # A part has the links of its rows' neighbors. Those of a hidden neighbor would give it away.
            first, second, is_own = evidence.events.first, evidence.events.second, evidence.is_own
            is_near = np.bincount(second[visible & is_own[first]], minlength=len(is_own)) > 0
            visible = visible & ((is_own | is_near)[first] | is_own[second])
        return Snapshot(evidence, self.cutoff, visible)

    def truth(self, snapshot: Snapshot) -> Matrix:
        """Return the pairs to find, as a matrix of ones. An item that is not known yet counts too, as a miss."""
        evidence = self.evidence
        truth = evidence.events.matrix(self.wanted & evidence.is_offered[evidence.events.second], evidence.shape)
        if evidence.only_new:
            truth = truth - truth.multiply(snapshot.pairs)
            truth.eliminate_zeros()
        return truth


class Check(NamedTuple):
    """What is said of the trial that a recommender was checked on."""

    split: Split
    cutoff: float | None
    only_new: bool
    asked: int  # about how many rows its score is for, counting those that will have no true item
    is_unlike: bool  # whether it took all active rows, since too few that meet the filter have a past


def today(evidence: PairEvidence) -> PairTrial:
    """Return the question itself, which sees all events."""
    every = np.ones(len(evidence.events.first), bool)
    rows = np.flatnonzero(evidence.is_asked[0])
    return PairTrial(evidence, evidence.cutoffs[0], every, ~every, rows, evidence.is_offered)


class PairTrials:
    """Plans the trials of some evidence."""

    def __init__(self, evidence: PairEvidence, seed: int) -> None:
        self._evidence, self._seed = evidence, seed
        self.checks_all = False  # whether the check takes all active rows, and not only those that meet the filter
        self._empty_rows = 0
        self.split: Split = "temporal"
        if not evidence.has_time:
            sizes = today(evidence).snapshot().row_sizes[evidence.is_asked[0]]
            self._empty_rows = int(np.count_nonzero(sizes == 0))
            # Losing pairs at random empties some rows too. More than that are rows that have yet to get any.
            by_chance = np.mean(HIDDEN_SHARE ** sizes[sizes > 0]) if sizes.any() else 0
            self.split = "rows" if self._empty_rows > max(by_chance, _FEWEST_EMPTY) * len(sizes) else "pairs"

    @property
    def check(self) -> Check:
        evidence = self._evidence
        asked = evidence.parts * self._empty_rows if self.split == "rows" else evidence.asked_in_all
        cutoff = evidence.cutoffs[1] if evidence.has_time else None
        # Rows without any pair are always checked by way of others.
        return Check(self.split, cutoff, evidence.only_new, asked, self.checks_all and self.split != "rows")

    def to_check(self) -> PairTrial:
        """Return the trial that is most like the question."""
        return self._at_cutoff(1, None) if self._evidence.has_time else self._hiding(0, self.split)

    def sparser(self) -> PairTrial | None:
        """Return a trial that is to `to_check` as that is to the question, by losing yet more pairs."""
        return None if self._evidence.has_time else self._hiding(0, self.split, lost=_FOLDS - 1)

    def to_learn(self) -> Iterator[PairTrial]:
        """Yield other trials, the most useful first. None has to find what `to_check` is scored on."""
        evidence = self._evidence
        for number in range(2, len(evidence.cutoffs)) if evidence.has_time else range(1, _FOLDS):
            random = np.random.default_rng([self._seed, number])
            yield self._at_cutoff(number, random) if evidence.has_time else self._hiding(number, self.split, random)

    def _rows_at(self, number: int, *, learns: bool) -> Mask:
        return (self._evidence.is_active if learns or self.checks_all else self._evidence.is_asked)[number]

    def _at_cutoff(self, number: int, random: np.random.Generator | None) -> PairTrial:
        evidence, events = self._evidence, self._evidence.events
        cutoff = evidence.cutoffs[number]
        visible = events.moments < cutoff
        wanted = ~visible & (events.moments < evidence.ends[number])
        # Without a time of its own, a row or an item is in today's table perhaps only because of what came later.
        rows, items = (
            (side.since < cutoff) | (np.bincount(positions[visible], minlength=side.count) > 0)
            for side, positions in ((evidence.rows, events.first), (evidence.items, events.second))
        )
        if random:
            visible = visible & ~self._of_new(random)
        asked = np.flatnonzero(rows & self._rows_at(number, learns=bool(random)))
        return PairTrial(evidence, cutoff, visible, wanted, asked, items & evidence.is_offered)

    def _hiding(
        self, fold: int, split: Split, random: np.random.Generator | None = None, lost: int | None = None
    ) -> PairTrial:
        evidence, events = self._evidence, self._evidence.events
        row_folds = np.random.default_rng(self._seed).permutation(evidence.rows.count) % _FOLDS
        pair_folds = (self._draws() * _FOLDS).astype(int)
        asked, is_scored = self._rows_at(0, learns=bool(random)), None
        wanted = pair_folds == fold
        if split == "rows":  # rows that have items get lists too, so some of them lose a few
            is_scored, is_thinned = row_folds == fold, row_folds == fold % (_FOLDS - 1) + 1
            wanted = self._of_rows(is_scored) | (wanted & self._of_rows(is_thinned))
            # A row without any pair says nothing of which it lacks.
            asked = asked & (is_scored | is_thinned) & (np.bincount(events.first, minlength=len(asked)) > 0)
        visible = ~wanted
        if lost is not None:
            is_lost = self._of_rows(row_folds == lost) if split == "rows" else pair_folds == lost
            # As large a share of what is left is hidden as in `to_check`.
            wanted = wanted & ~is_lost & (split == "rows" or self._draws() * _FOLDS % 1 >= HIDDEN_SHARE)
            visible = ~wanted & ~is_lost
        if random:
            visible = visible & ~self._of_new(random)
        return PairTrial(evidence, TODAY, visible, wanted, np.flatnonzero(asked), evidence.is_offered, is_scored)

    def _draws(self) -> Floats:
        """Draw a number from 0 to 1 for each event, which is the same for all events of a pair."""
        evidence = self._evidence
        first, second = evidence.events.first.astype(np.uint64), evidence.events.second.astype(np.uint64)
        if evidence.is_mutual:
            first, second = np.minimum(first, second), np.maximum(first, second)
        mixed = first * np.uint64(evidence.items.count) + second + np.uint64(self._seed * 0x9E3779B1)
        for _ in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
        return (mixed >> np.uint64(11)) / 2.0**53

    def _of_rows(self, is_picked: Mask) -> Mask:
        """Return which events are of some rows, at either end if they count for both."""
        events = self._evidence.events
        return (
            is_picked[events.first] | is_picked[events.second] if self._evidence.is_mutual else is_picked[events.first]
        )

    def _of_new(self, random: np.random.Generator) -> Mask:
        """Return the events of a few rows and items, which then stand for new ones. Those need content or links."""
        evidence = self._evidence
        rows, items = (
            random.random(side.count) < share * bool(side.vocabulary or side.links or side.numbers)
            for side, share in ((evidence.rows, _NEW_ROWS), (evidence.items, _NEW_ITEMS))
        )
        return (
            self._of_rows(items) if evidence.is_mutual else rows[evidence.events.first] | items[evidence.events.second]
        )
