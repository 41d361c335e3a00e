"""The view of a text column: a linear model of its words, word pairs and character n-grams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Evidence, Features, Floats, Ints, Text
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import kept, rowwise
from relpipe._learners.text.grams import Cut
from relpipe._learners.text.weighting import Vocabulary
from relpipe._methods.stacked.inputs import FoldInputs, ViewScores

_MOST_WEIGHTS, _FEWEST_GRAMS = 12_000_000, 20_000  # n-grams times classes, unless that leaves fewer
_MOST_CHARACTERS, _MOST_STEPS = 8_000_000, 800_000_000  # to learn from: alone, and times the classes
_ON_TRIAL = 400_000  # characters, from which a far longer column must first show that it says anything
_BLOCK = 250_000  # characters that are cut at once
_LEAST_Z = 2.0


@dataclass(frozen=True)
class Grams:
    """A fitted view of one text."""

    attribute: str
    vocabulary: Vocabulary
    weights: Floats  # (n-grams, classes)
    intercepts: Floats
    by_fold: Floats | None = field(default=None, repr=False)  # the scores of all rows, while a stack is trained
    relation = None
    reach = "own"

    def text_in(self, features: Features) -> Text:
        return _text_in(features, self.attribute)

    def keeping(self, models: slice) -> "Grams":
        """Return a copy that scores by its model of all known rows."""
        return replace(self, by_fold=None)

    def score(self, data: FoldInputs, beliefs: Floats) -> ViewScores:
        if self.by_fold is not None:
            return ViewScores(self.by_fold)
        return ViewScores(_of_all(data.evidence, self.attribute, self.vocabulary, [(self.weights, self.intercepts)]))


def text_views(evidence: Evidence, folds: Sequence[Fold]) -> Iterator[Grams]:
    """Yield a view of each text that says something of the held-out rows."""
    tested = np.concatenate([fold.tested for fold in folds])
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.tested) for fold in folds])
    for text in evidence.features.texts if len(tested) else ():
        classes = evidence.outputs(tested[:1]).shape[1]
        rows = _within(text, evidence.known, min(_MOST_CHARACTERS, _MOST_STEPS // classes))
        if _lengths(text)[rows].sum() > 5 * _ON_TRIAL and not _passes_trial(evidence, text):
            continue
        vocabulary, models = _fit(evidence, text, rows, [*(fold.hidden for fold in folds), rows[:0]])
        scores = _of_all(evidence, text.attribute, vocabulary, models[:-1])
        if _agree(
            population_of(evidence).at(scores, tested)[np.arange(len(tested)), fold_of], evidence.outputs(tested)
        ):
            yield Grams(text.attribute, vocabulary, *models[-1], scores)


def blocks_of(texts: np.ndarray) -> list[slice]:
    """Cut some texts into runs that are short enough to hold the n-grams of at once."""
    return parallel.blocks(len(texts), max(_BLOCK * len(texts) // (sum(map(len, texts)) + 1), 1))


def _passes_trial(evidence: Evidence, text: Text) -> bool:
    rows = _within(text, evidence.known, 2 * _ON_TRIAL)
    vocabulary, models = _fit(evidence, text, rows[::2], [rows[:0]])
    return _agree(_scores(text.take(rows[1::2]), vocabulary, models)[:, 0], evidence.outputs(rows[1::2]))


def _lengths(text: Text) -> Ints:
    return text.cached("lengths", lambda: np.array([*map(len, text.values), 0])[text.of_row] + 3)


def _within(text: Text, rows: Ints, characters: int) -> Ints:
    """Return the rows or, if their texts are longer than this together, a random part of them."""
    shuffled = np.random.default_rng(0).permutation(rows)
    return np.sort(shuffled[np.cumsum(_lengths(text)[shuffled]) <= characters])


def _distinct(text: Text, rows: Ints | slice) -> tuple[np.ndarray, Ints]:
    """Return the different texts of some rows, with a blank as an empty one, and each row's place among them."""
    used, places = np.unique(text.of_row[rows], return_inverse=True)
    return np.append(text.values, "")[used], places


def _fit(
    evidence: Evidence, text: Text, rows: Ints, hidden: Sequence[Ints]
) -> tuple[Vocabulary, list[tuple[Floats, Floats]]]:
    """Fit a model on some rows for each set of them that is to be hidden."""
    from relpipe._learners.text import machine  # it loads numba

    (values, places), outputs = _distinct(text, rows), evidence.outputs(rows).astype(np.float32)
    counts = parallel.each(lambda block: Cut(values[block]).counts(), blocks_of(values))
    counts = sparse.vstack(counts, format="csr")
    vocabulary = Vocabulary.of(counts, max(_MOST_WEIGHTS // outputs.shape[1], _FEWEST_GRAMS))
    matrix, masks = vocabulary.weighted(counts), [~np.isin(rows, each) for each in hidden]
    return vocabulary, parallel.each(lambda seen: machine.solve(matrix, places[seen], outputs[seen]), masks)


def _text_in(features: Features, attribute: str) -> Text:
    return {each.attribute: each for each in features.texts}[attribute]


def _of_all(
    evidence: Evidence, attribute: str, vocabulary: Vocabulary, models: Sequence[tuple[Floats, Floats]]
) -> Floats:
    text = rowwise(_text_in, population_of(evidence).features, attribute)
    return kept(rowwise(_scores, text, vocabulary, models))


def _scores(text: Text, vocabulary: Vocabulary, models: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Return each model's scores of all rows, as (rows, models, classes)."""
    values, places = _distinct(text, slice(None))

    def of_block(block: slice) -> Floats:
        matrix = vocabulary.weighted(Cut(values[block]).counts())
        return np.stack([matrix @ weights + intercepts for weights, intercepts in models], axis=1)

    return np.asarray(np.concatenate(parallel.each(of_block, blocks_of(values)))[places])


def _agree(scores: Floats, outputs: Floats) -> bool:
    """Return whether scores go with the truth by more than luck."""
    products = ((scores - scores.mean(axis=0)) * (outputs - outputs.mean(axis=0))).sum(axis=1)
    return bool(products.sum() > _LEAST_Z * np.linalg.norm(products) + 1e-9)
