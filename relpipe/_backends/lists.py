"""Where a recommender runs: on all events in memory or, past the limit, on one part of the rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from relpipe._core import log
from relpipe._core.evidence import Ints
from relpipe._core.evidence.pairs import PairEvidence
from relpipe._core.names import in_bytes
from relpipe._engines.namespace import Namespace
from relpipe._features.pairs.fetching import PairFetcher
from relpipe._graph.pairs.candidates import CandidatePairs, Proposer
from relpipe._methods.ranking.model import Ranker, each_block, joined
from relpipe._predictions.inferred import Inferred
from relpipe._predictions.lists import ListsInEngine, ListTables
from relpipe._predictions.views import CANDIDATES, FEATURES
from relpipe._questions.pairs.parts import RowParts
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.pairs.trials import today

Explain = Callable[[Proposer], Callable[[CandidatePairs, Ints], list[str]]]  # the reasons of some candidates

_MOST_CANDIDATES = 5_000_000  # in the views


@dataclass
class FetchedPart:
    """The evidence of some rows, or of all."""

    evidence: PairEvidence
    in_whole: Ints  # the position of each row among all
    _proposers: dict[tuple[int, int], Proposer] = field(default_factory=dict)

    @property
    def asked(self) -> Ints:
        return np.flatnonzero(self.evidence.is_asked[0])

    def proposer(self, breadth: int, top: int) -> Proposer:
        """Return what makes the candidates of the question itself."""
        if (breadth, top) not in self._proposers:
            with log.working("Making candidates"):
                proposer = Proposer(today(self.evidence).snapshot(), breadth, top, self.evidence.is_offered)
            self._proposers = {(breadth, top): proposer}
        return self._proposers[breadth, top]

    def lists(self, rows: Ints, ranker: Ranker, top: int, explain: Explain | None) -> tuple[Lists, list[str]]:
        """Return the lists of some rows and, to `explain` them, the reasons of each place that is filled."""
        proposer = self.proposer(ranker.breadth_for(top), top)
        reasons_of = explain(proposer) if explain else None

        def of_block(candidates: CandidatePairs) -> tuple[Lists, list[str]]:
            places, inputs = ranker.ranked(candidates, top)
            reasons = reasons_of(candidates, places[places != NO_ITEM]) if reasons_of else []
            return ranker.lists(candidates, places, inputs), reasons

        with log.working("Predicting"):
            blocks = each_block(proposer, rows, of_block)
        return joined([lists for lists, _ in blocks]), [reason for _, reasons in blocks for reason in reasons]


@dataclass(frozen=True)
class Listed:
    """The lists of all rows that are asked about."""

    inferred: Inferred
    rows: int
    items: Ints  # the positions of those that any list has


class ListBackend:
    """Holds the first part, which is learned from. `windows` are the earlier ones that a forecast learns from."""

    def __init__(
        self, parts: RowParts, fetcher: PairFetcher, windows: Sequence[tuple[datetime, datetime]] = ()
    ) -> None:
        self._parts, self._fetcher, self._windows = parts, fetcher, windows
        self.uses_engine = parts.count > 1
        if self.uses_engine:
            log.note(
                f"The events and links take about {in_bytes(parts.size)}, past --max-collect "
                f"{in_bytes(parts.whole.engine.collect_limit)}, so the rows are taken in {parts.count:,} parts."
            )
        positions = parts.part(0)
        self._first: FetchedPart | None = FetchedPart(*fetcher.fetch(positions, windows))
        self.tables = ListTables.of(positions)  # of the first part

    @property
    def first(self) -> FetchedPart:
        if self._first is None:
            self._first = FetchedPart(*self._fetcher.fetch(self._parts.part(0), self._windows))
        return self._first

    def predict(self, ranker: Ranker, top: int, explain: Explain | None) -> Listed:
        """Make the lists. Those of several parts are gathered in the engine."""
        at = self._parts.whole.task.at
        if not self.uses_engine:
            lists, reasons = self.first.lists(self.first.asked, ranker, top, explain)
            inferred = self.tables.inferred(lists, at, reasons if explain else None)
            return Listed(inferred, len(lists.rows), _items_in(lists))
        gathered = ListsInEngine(self._parts.whole, top)
        rows, items = 0, np.zeros(0, int)
        for number in range(self._parts.count):
            with log.working(f"Part {number + 1:,} of {self._parts.count:,}"):
                part = FetchedPart(*self._fetcher.fetch(self._parts.part(number))) if number else self.first
                self._first = None
                if len(part.asked):
                    lists, reasons = part.lists(part.asked, ranker, top, explain)
                    gathered.add(lists._replace(rows=part.in_whole[lists.rows]), reasons if explain else None)
                    rows, items = rows + len(lists.rows), np.union1d(items, _items_in(lists))
                del part
        return Listed(gathered, rows, items)

    def store_candidates(self, views: Namespace, breadth: int, top: int) -> None:
        """Fill the views of the candidates and of their features."""
        proposer, count = self.first.proposer(breadth, top), 0
        blocks = proposer.blocks(self.first.asked)
        while blocks and count < _MOST_CANDIDATES:
            candidates = proposer.candidates(blocks.pop(0))
            frame = self.tables.features(candidates, self._parts.whole.task.at)
            views.add_rows(CANDIDATES, frame.iloc[:, : -len(candidates.features)])
            views.add_rows(FEATURES, frame)
            count += len(frame)
        if blocks or self.uses_engine:
            log.warn(f"The views of candidates hold only {count:,} pairs, of some of the rows.")


def _items_in(lists: Lists) -> Ints:
    return np.flatnonzero(np.bincount(lists.items[lists.items != NO_ITEM]))
