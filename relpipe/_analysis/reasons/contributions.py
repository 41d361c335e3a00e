"""Adding up what each term contributes to each hidden row's prediction, and naming the largest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons.wording import Wording
from relpipe._core.evidence import Evidence, Floats, Ints, Relation
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import rowwise
from relpipe._learners.scaling import group_numbers

ITS_CLASS = "\0"  # in a phrase, stands for the row's prediction
_MOST_REASONS = 3
_LEAST_SHARE = 0.1  # of the strongest reason
_NOTHING = 1e-9


@dataclass
class Neighborhood:
    """Counts of known and guessed neighbors, and their contribution. Each has the shape (hidden rows, classes)."""

    known: Floats
    guessed: Floats
    credit: Floats


class Contributions:
    """Collects what each term of a model contributes to each hidden row's predicted class.

    A term with class scores s contributes `s @ direction`: its score for the predicted class, less its mean for the
    others by their probabilities. That is how fast the term moves the log-odds of the prediction.
    """

    def __init__(self, evidence: Evidence, beliefs: Floats, wording: Wording) -> None:
        population = population_of(evidence)
        inferred = population.of_all(beliefs)
        beliefs = population.of_hidden(beliefs)
        self._start(evidence, wording, wording.classes, beliefs.argmax(axis=1))
        # These three are of all rows.
        self.known = (population.labels[:, None] == np.arange(beliefs.shape[1])).astype(float)
        self.guessed = rowwise(_likeliest, inferred)
        self.beliefs = self.known + inferred
        self._aim(beliefs)

    def _aim(self, beliefs: Floats) -> None:
        """Set the direction in which terms count, given the beliefs of the hidden rows."""
        self.direction = toward(self.evidence.one_hot(self.predicted), beliefs)

    def _start(self, evidence: Evidence, wording: Wording, names: Sequence[str], predicted: Ints) -> None:
        """`predicted` has the place in `names` of what each hidden row is said to be."""
        self.evidence = evidence
        self.wording = wording
        self._names = names
        self.predicted = predicted
        self.wanted: Ints = np.arange(len(predicted))  # the places of the hidden rows whose reasons are put in words
        self.features = evidence.features.take(evidence.hidden)
        self._of_features = sparse.csr_array((len(predicted), len(evidence.features.names)))
        self._neighborhoods: dict[str, Neighborhood] = {}
        self._phrases: dict[str, int] = {}
        self._of_phrases: list[tuple[Floats, Ints, Ints]] = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]

    def keep_to(self, wanted: Ints) -> None:
        """Ask for the reasons of only some hidden rows. The others get no direction, so trees can pass over them."""
        self.wanted = wanted
        self.direction = self.direction * np.isin(np.arange(len(self.direction)), wanted)[:, None]

    def add_features(self, credit: Floats | sparse.sparray, columns: Ints | Sequence[int]) -> None:
        """Add the contributions of some feature columns, of shape (hidden rows, columns)."""
        cells = sparse.coo_array(credit)
        places = (cells.row, np.asarray(columns, int)[cells.col])
        self._of_features += sparse.csr_array((cells.data, places), self._of_features.shape)

    def add_linear(self, inputs: Floats | sparse.sparray, weights: Floats, columns: Ints, direction: Floats) -> None:
        """Add the contributions to the scores `inputs @ weights`, where each input is made from one feature.

        `inputs` is of the hidden rows, `columns` has each input's place in `features.names`, and `direction` is
        usually `self.direction`.
        """
        cells = sparse.coo_array(inputs)
        cells.data = cells.data * sum(
            weights[cells.col, at] * direction[cells.row, at] for at in range(weights.shape[1])
        )
        self.add_features(cells, columns)

    def around(self, relation: Relation, values: Floats, *, weighted: bool = True) -> Floats:
        """Return for each hidden row the sum of its neighbors' values, which are of all rows and not negative."""
        return population_of(self.evidence).totals_of_hidden(relation, values, weighted=weighted)

    def add_neighbors(self, relation: Relation, credit: Floats) -> None:
        """Add the contribution of a relation's neighbors, of shape (hidden rows, the neighbors' classes)."""
        if (who := self.wording.neighbors(relation)) not in self._neighborhoods:
            known, guessed = (self.around(relation, it, weighted=False).round() for it in (self.known, self.guessed))
            self.add_neighborhood(who, Neighborhood(known, guessed, np.zeros_like(known)))
        self._neighborhoods[who].credit += credit

    def add_neighborhood(self, who: str, neighborhood: Neighborhood) -> None:
        self._neighborhoods[who] = neighborhood

    def add_phrase(self, phrase: str, credit: Floats, rows: Ints | None = None) -> None:
        """Add the contribution of a term that has its own words, for all hidden rows or for some."""
        rows = np.arange(len(credit)) if rows is None else rows
        self.add_phrases([phrase], np.zeros(len(rows), int), credit, rows)

    def add_phrases(self, phrases: Sequence[str], which: Ints, credit: Floats, rows: Ints) -> None:
        """Add a contribution to each of some rows, under the phrase that `which` picks for it."""
        numbers = np.array([self._phrases.setdefault(each, len(self._phrases)) for each in phrases], int)
        self._of_phrases.append((credit, rows, numbers[which]))

    def reasons(self) -> list[str]:
        """Return each wanted row's reasons."""
        pairs = zip(self._terms_in_words(), self.predicted[self.wanted], strict=True)
        return [text or f"nothing beyond how common {self._names[label]} is" for text, label in pairs]

    def _terms_in_words(self) -> list[str]:
        """Return each wanted row's strongest terms in words, or an empty text if no term counts for it."""
        self._pool_vectors()
        self._pool_categories()
        count, (credit, rows, numbers) = len(self.predicted), map(np.concatenate, zip(*self._of_phrases, strict=True))
        phrases = np.array(list(self._phrases), object)
        said = np.array([self.wording.is_said(it) for it in self.features.names], float)
        groups: list[tuple[sparse.csr_array, Callable[[Ints, Ints], Sequence[str]]]] = [
            (self._of_features @ sparse.diags_array(said, format="csr"), self._feature_words),
            (sparse.csr_array((credit, (rows, numbers)), (count, len(phrases))), self._phrase_words(phrases)),
            *(
                (sparse.csr_array(it.credit.sum(axis=1, keepdims=True)), self._neighbor_words(who, it))
                for who, it in self._neighborhoods.items()
            ),
        ]
        places, terms = _strongest(sparse.hstack([credit[self.wanted] for credit, _ in groups], format="coo"))
        rows, words, start = self.wanted[places], np.empty(len(places), object), 0
        for credit, worded in groups:
            mine = (terms >= start) & (terms < start + credit.shape[1])
            if mine.any():
                words[mine] = worded(rows[mine], terms[mine] - start)
            start += credit.shape[1]
        ends, listed = np.searchsorted(places, np.arange(len(self.wanted) + 1)).tolist(), words.tolist()
        return ["; ".join(dict.fromkeys(listed[first:last])) for first, last in pairwise(ends)]

    def _pool_vectors(self) -> None:
        """Give the contributions of each vector's numbers, which mean nothing one by one, to one phrase."""
        vectors = np.array([it.attribute if it.aggregate == "component" else "" for it in self.features.names], str)
        for name in filter(None, np.unique(vectors).tolist()):
            phrase = f"{self.wording.vector(name)} points to {ITS_CLASS}"
            self.add_phrase(phrase, self._of_features @ (vectors == name).astype(float))

    def _pool_categories(self) -> None:
        """Give the contributions of the categories that a row lacks to the one that it has, which says more."""
        features, cells = self.features, self._of_features.tocoo()
        first = len(features.number_names)
        is_category = np.array([it.aggregate == "equals" for it in features.names], bool)
        attribute = group_numbers([(it.path, it.attribute) for it in features.names])
        moved = is_category[cells.col]
        if not moved.any():
            return
        had = features.indicators.tocoo()
        rows, columns = (it[is_category[first + had.col]] for it in (had.row, first + had.col))
        own = sparse.csr_array((columns + 1, (rows, attribute[columns])), (len(features), attribute.max() + 1))
        places = own[cells.row[moved], attribute[cells.col[moved]]] - 1
        pooled = cells.col.copy()
        pooled[moved] = np.where(places >= 0, places, pooled[moved])
        self._of_features = sparse.csr_array((cells.data, (cells.row, pooled)), cells.shape)

    def _feature_words(self, rows: Ints, columns: Ints) -> list[str]:
        features, split = self.features, len(self.features.number_names)
        values, numeric, names = np.zeros(len(rows)), columns < split, features.names
        values[numeric] = features.numbers[rows[numeric], columns[numeric]]
        if not numeric.all():
            values[~numeric] = features.indicators[rows[~numeric], columns[~numeric] - split]
        # A saved forecast has no earlier examples to compare with, and must give the same reasons.
        compared = features if self.wording.plan.question.cutoff_column else self.evidence.features
        usual = {at: _middle_half(compared.numbers[:, at]) for at in set(columns[numeric].tolist())}
        places = {feature.name: place for place, feature in enumerate(features.number_names)}

        def number_of(row: int, name: str) -> float | None:
            return float(features.numbers[row, places[name]]) if name in places else None

        combinations = {combination.name: combination for combination in features.combinations}

        def in_words(row: int, at: int, value: float) -> str:
            if names[at].aggregate == "combination":
                return self.wording.combination(combinations[names[at].name], value, usual.get(at))
            return self.wording.feature(names[at], value, usual.get(at), partial(number_of, row))

        return list(map(in_words, rows.tolist(), columns.tolist(), values.tolist()))

    def _phrase_words(self, phrases: np.ndarray) -> Callable[[Ints, Ints], list[str]]:
        return lambda rows, numbers: [
            phrase.replace(ITS_CLASS, self._names[label])
            for phrase, label in zip(phrases[numbers], self.predicted[rows], strict=True)
        ]

    def _neighbor_words(self, who: str, around: Neighborhood) -> Callable[[Ints, Ints], list[str]]:
        def worded(rows: Ints, _: Ints) -> list[str]:
            """Speak of the predicted class if most neighbors have it, and else of the one that contributed most."""
            known, guessed, credit = around.known[rows], around.guessed[rows], around.credit[rows]
            present = np.where(known + guessed > 0, credit, 0)
            label = np.where(present.max(axis=1) > 0, present.argmax(axis=1), credit.argmax(axis=1))
            seen, own = np.where(known.any(axis=1, keepdims=True), known, guessed), self.predicted[rows]
            label = np.where((seen[np.arange(len(rows)), own] == seen.max(axis=1)) & seen.any(axis=1), own, label)
            pairs = (np.column_stack([it[np.arange(len(rows)), label], it.sum(axis=1)]) for it in (known, guessed))
            cases, case = np.unique(np.column_stack([label, *pairs]).astype(int), axis=0, return_inverse=True)
            texts = [self.wording.share(who, at, (a, b), (c, d)) for at, a, b, c, d in cases]
            return [texts[at] for at in case]

        return worded


def toward(own: Floats, beliefs: Floats) -> Floats:
    """Return the direction that favors each row's one-hot class `own` over the others, by their probabilities."""
    rivals = (1 - own) * (beliefs + 1e-300)
    return np.asarray(own - rivals / rivals.sum(axis=1, keepdims=True))


def _likeliest(beliefs: Floats) -> Floats:
    """Return each row's likeliest class as one-hot, or zeros for a row without any belief."""
    one_hot = np.eye(beliefs.shape[1])[beliefs.argmax(axis=1)]
    return np.where(beliefs.any(axis=1, keepdims=True), one_hot, 0.0)


def _middle_half(values: Floats) -> tuple[float, float]:
    present = values[~np.isnan(values)]
    low, high = np.quantile(present, [0.25, 0.75]) if len(present) else (0, 0)
    return float(low), float(high)


def _strongest(credit: sparse.coo_array) -> tuple[Ints, Ints]:
    """Return the rows and terms of the reasons, ordered by row and then by strength."""
    useful = credit.data > _NOTHING
    rows, terms, values = credit.row[useful], credit.col[useful], credit.data[useful]
    order = np.lexsort((terms, -values.round(9), rows))
    rows, terms, values = rows[order], terms[order], values[order]
    first = np.searchsorted(rows, rows)
    kept = (np.arange(len(rows)) - first < _MOST_REASONS) & (values >= _LEAST_SHARE * values[first])
    return rows[kept], terms[kept]
