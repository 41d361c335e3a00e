"""The reasons for a recommendation: facts of the tables, by how much the ranker would lose without each."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import counted, plural, quoted
from relpipe._graph.pairs.candidates import CandidatePairs, Proposer
from relpipe._graph.pairs.products import Matrix, transposed
from relpipe._graph.pairs.sources import BY_TOKEN, TOGETHER, Basis
from relpipe._methods.ranking.model import Ranker
from relpipe._questions.pairs.wording import PairWords

_MOST_REASONS = 2
_LEAST_SHARE = 0.2  # of the largest loss, for a second reason
_OFTEN = 3  # rows that have two items, from which those go together

Facts = list[str | None]


class PairReasons:
    """Explains the lists of one proposer."""

    def __init__(self, proposer: Proposer, ranker: Ranker, words: PairWords, item_names: Sequence[str]) -> None:
        self._proposer, self._ranker, self._words, self._names = proposer, ranker, words, item_names
        self._snapshot, self._evidence = proposer.snapshot, proposer.snapshot.evidence
        self._sources = {source.name: source for source in proposer.sources.all}
        self._at_least = "at least " * (self._evidence.parts > 1)  # a part does not count the others' pairs
        self._by_item: dict[str, Matrix] = {}

    def of(self, candidates: CandidatePairs, places: Ints) -> list[str]:
        """Return the reasons of the candidates at some places."""
        if not len(places):
            return []
        rows, items = candidates.rows[places], candidates.items[places]
        tellers: dict[Basis, Callable[[], Facts]] = {
            "own": lambda: self._own(candidates, places),
            "other": lambda: self._other(candidates, places),
            "together": lambda: self._together(rows, items),
            "linked rows": lambda: self._linked_rows(rows, items),
            "linked items": lambda: self._through_item("linked items", "linked to", rows, items),
            "like items": lambda: self._through_item("like items", "similar to", rows, items),
            "like rows": lambda: self._like_rows(rows, items),
        }
        losses = self._losses(list(tellers), candidates, places)
        facts = {basis: tellers[basis]() for basis in losses}
        reasons = []
        for at, item in enumerate(items.tolist()):
            true = sorted(
                ((loss[at], fact) for basis, loss in losses.items() if (fact := facts[basis][at])), reverse=True
            )
            told: dict[str, str] = {}  # by what each speaks of, so that no other item is named twice
            for loss, fact in true:
                if loss > 0 and loss >= _LEAST_SHARE * true[0][0] and len(told) < _MOST_REASONS:
                    told.setdefault(_subject_of(fact), fact)
            reasons.append("; ".join(told.values()) or self._popular(item))
        return reasons

    def _losses(self, bases: Sequence[Basis], candidates: CandidatePairs, places: Ints) -> dict[Basis, Floats]:
        """For each kind of evidence that the ranker reads, return how much lower each pair scores without it."""
        ranker, basis_of = self._ranker, self._proposer.basis_of
        if ranker.rule:
            return {basis: np.ones(len(places)) for basis in bases if basis == basis_of(ranker.rule)}
        inputs = candidates.matrix(ranker.features, places)
        whole = ranker.scores(inputs).sum(axis=0)
        absent = np.array([np.nan if name.startswith("pair: ") else 0 for name in ranker.features], np.float32)
        losses = {}
        for basis in bases:
            is_of_basis = np.array([basis_of(name) == basis for name in ranker.features])
            if is_of_basis.any():
                losses[basis] = whole - ranker.scores(np.where(is_of_basis, absent, inputs)).sum(axis=0)
        return losses

    def _own(self, candidates: CandidatePairs, places: Ints) -> Facts:
        def fact(count: float, days: float) -> str | None:
            if np.isnan(count):
                return None
            ago = f"{counted(int(days), 'day')} ago" if days >= 1 else "less than a day ago"
            return (
                f"{self._words.had} once, {ago}" if count == 1 else f"{self._words.had} {count:,.0f} times, last {ago}"
            )

        return [fact(*pair) for pair in candidates.matrix(["pair: count", "pair: days since last"], places).tolist()]

    def _other(self, candidates: CandidatePairs, places: Ints) -> Facts:
        names = [name for name, source in self._sources.items() if source.basis == "other"]
        own = {pairs.name for pairs in self._evidence.others}
        facts = [
            f"paired with it in {quoted(name.partition('.')[0])}"
            if name in own
            else "it has this link the other way round"
            for name in names
        ]
        return [facts[int(np.argmax(row))] if row.max() > 0 else None for row in candidates.matrix(names, places)]

    def _together(self, rows: Ints, items: Ints) -> Facts:
        partners = self._strongest(TOGETHER, rows, items)
        owners = self._owners
        both = owners[np.maximum(partners, 0)].multiply(owners[items]).sum(axis=1)
        often = "often bought with {}" if self._words.is_bought else "often goes with {}"
        return [
            often.format(quoted(self._names[partner])) if partner >= 0 and count >= _OFTEN else None
            for partner, count in zip(partners.tolist(), both.tolist(), strict=True)
        ]

    def _linked_rows(self, rows: Ints, items: Ints) -> Facts:
        snapshot, side = self._snapshot, self._evidence.rows
        graphs = {self._words.links[links.name]: snapshot.links(side, links) for links in side.links}
        facts: Facts = [None] * len(rows)
        for noun, graph in reversed((graphs or {"neighbors": snapshot.pairs}).items()):
            neighbors = graph[rows]
            having = neighbors.multiply(self._owners[items]).sum(axis=1).astype(int)
            for at, (count, total) in enumerate(zip(having.tolist(), np.diff(neighbors.indptr).tolist(), strict=True)):
                if count:
                    facts[at] = (
                        f"{self._at_least}{count:,} of its {total:,} {noun} {'has' if count == 1 else 'have'} it"
                    )
        return facts

    def _through_item(self, basis: Basis, relation: str, rows: Ints, items: Ints) -> Facts:
        name = next((source.name for source in self._sources.values() if source.basis == basis), "")
        own = "which it bought" if self._words.is_bought else "which it has"
        partners = self._strongest(name, rows, items)
        return [None if partner < 0 else f"{relation} {quoted(self._names[partner])}, {own}" for partner in partners]

    def _like_rows(self, rows: Ints, items: Ints) -> Facts:
        vocabulary = self._evidence.rows.vocabulary
        if not self._evidence.are_rows:
            tokens = self._strongest(BY_TOKEN, rows, items)
            phrase = f"{self._words.had} by others with"
        else:
            content = self._snapshot.content(self._evidence.rows)
            tokens = _largest_cells(content[rows].multiply(content[items]))
            phrase = "both have"
        return [None if token < 0 else f"{phrase} {vocabulary[token]}" for token in tokens.tolist()]

    def _popular(self, item: int) -> str:
        count = int(self._snapshot.item_sizes[item])
        if not count:
            return "nothing speaks for another item"
        rows = self._words.row if count == 1 else plural(self._words.row)
        return f"{self._words.had} by {self._at_least}{count:,} {rows}"

    @cached_property
    def _owners(self) -> Matrix:
        return transposed(self._snapshot.pairs)

    def _strongest(self, name: str, rows: Ints, items: Ints) -> Ints:
        """Return the item or token of each row that adds most to one source's score of a pair, or -1."""
        if name not in self._sources:
            return np.full(len(rows), -1)
        source = self._sources[name]
        if name not in self._by_item:
            self._by_item[name] = transposed(source.right)
        return _largest_cells(source.left(rows).multiply(self._by_item[name][items]))


def _subject_of(fact: str) -> str:
    """Return the name that a fact quotes or, if it quotes none, the whole fact."""
    return fact[fact.find('"') : fact.rfind('"')] or fact


def _largest_cells(matrix: Matrix) -> Ints:
    if not matrix.nnz:
        return np.full(matrix.shape[0], -1)
    return np.where(matrix.sum(axis=1) > 0, matrix.tocsr().argmax(axis=1), -1)
