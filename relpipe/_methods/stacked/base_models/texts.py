"""The base model of a text column: a linear model of its words, word pairs and character n-grams."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Evidence, Features, Floats, Ints, Text
from relpipe._core.evidence.population import population_of
from relpipe._graph.deferred import kept, rowwise
from relpipe._learners.text.grams import Cut
from relpipe._learners.text.weighting import Vocabulary
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.held_out import HeldOutRows
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._validation.comparison import CLEAR, beats_luck

_MOST_WEIGHTS = 12_000_000  # n-grams times outputs, which bounds the size of a model
_FEWEST_GRAMS = 20_000  # that are kept however many outputs there are
_MOST_CHARACTERS = 8_000_000  # to learn from, which bounds the memory
_MOST_STEPS = 800_000_000  # characters times outputs, which bounds the time
_LONG_COLUMN = 2_000_000  # characters, past which a column must first show in a trial that it says anything
_TRIAL_CHARACTERS = 800_000  # half to learn from, and half to test on
_ROW_OVERHEAD = 3  # characters, that a row costs even if its text is empty
_BLOCK_CHARACTERS = 250_000  # that are cut into n-grams at once

_Linear = tuple[Floats, Floats]  # weights as (n-grams, outputs), and intercepts


@dataclass(frozen=True)
class Grams(BaseModel):
    """A fitted linear model of one text's n-grams."""

    attribute: str
    vocabulary: Vocabulary
    weights: Floats  # (n-grams, outputs)
    intercepts: Floats
    scores_by_fold: Floats | None = field(default=None, repr=False)  # of all rows, while a stack is trained

    relation = None
    reach = "own"
    reads_labels = False

    def text_in(self, features: Features) -> Text:
        """Return the text that it reads."""
        return _text_in(features, self.attribute)

    def without_folds(self) -> Grams:
        return replace(self, scores_by_fold=None)

    def score(self, inputs: FoldInputs, beliefs: Floats) -> BaseScores:
        if self.scores_by_fold is not None:
            return BaseScores(self.scores_by_fold)
        models = [(self.weights, self.intercepts)]
        return BaseScores(_score_all_rows(inputs.evidence, self.attribute, self.vocabulary, models))

    def reason(self, neighbors: str, prediction: str) -> str:
        return f"{self.attribute} points to {prediction}"


def fit_if_informative(text: Text, inputs: FoldInputs, held_out: HeldOutRows) -> Grams | None:
    """Return the base model of a text, or None if the text says nothing of the held-out rows."""
    evidence = inputs.evidence
    most_characters = min(_MOST_CHARACTERS, _MOST_STEPS // evidence.target.output_count)
    rows = _rows_within(text, evidence.known, most_characters)
    if _lengths(text)[rows].sum() > _LONG_COLUMN and not _passes_trial(evidence, text):
        return None
    hidden_by_folds = [fold.hidden for fold in inputs.folds]
    vocabulary, models = _fit(evidence, text, rows, [*hidden_by_folds, rows[:0]])
    *of_folds, (weights, intercepts) = models
    scores = _score_all_rows(evidence, text.attribute, vocabulary, of_folds)
    if not _go_with_truth(held_out.out_of_fold(inputs.population, scores), evidence.outputs(held_out.rows)):
        return None
    return Grams(text.attribute, vocabulary, weights, intercepts, scores)


def blocks_of(texts: np.ndarray) -> list[slice]:
    """Cut some texts into runs that are short enough to hold the n-grams of at once."""
    characters = sum(map(len, texts))
    texts_per_block = _BLOCK_CHARACTERS * len(texts) // (characters + 1)
    return parallel.blocks(len(texts), max(texts_per_block, 1))


def _passes_trial(evidence: Evidence, text: Text) -> bool:
    """Return whether a model of one half of a small sample says anything of the other half."""
    rows = _rows_within(text, evidence.known, _TRIAL_CHARACTERS)
    learned = rows[::2]
    tested = rows[1::2]
    vocabulary, models = _fit(evidence, text, learned, [rows[:0]])
    return _go_with_truth(_score(text.take(tested), vocabulary, models)[:, 0], evidence.outputs(tested))


def _lengths(text: Text) -> Ints:
    """Return the characters that each row costs."""

    def measure() -> Ints:
        of_values = np.array([*map(len, text.values), 0])  # the last is that of a blank
        return np.asarray(of_values[text.of_row] + _ROW_OVERHEAD)

    return text.cached("lengths", measure)


def _rows_within(text: Text, rows: Ints, characters: int) -> Ints:
    """Return the rows or, if their texts are longer than this together, a random part of them."""
    shuffled = np.random.default_rng(0).permutation(rows)
    return np.sort(shuffled[np.cumsum(_lengths(text)[shuffled]) <= characters])


def _distinct(text: Text, rows: Ints | slice) -> tuple[np.ndarray, Ints]:
    """Return the different texts of some rows, with a blank as an empty one, and each row's position among them."""
    used, positions = np.unique(text.of_row[rows], return_inverse=True)
    return np.append(text.values, "")[used], positions


def _fit(evidence: Evidence, text: Text, rows: Ints, left_out: Sequence[Ints]) -> tuple[Vocabulary, list[_Linear]]:
    """Fit one model on the rows for each set of them that is `left_out`. All share one matrix of n-grams."""
    from relpipe._learners.text import machine  # it loads numba

    values, value_of_row = _distinct(text, rows)
    outputs = evidence.outputs(rows).astype(np.float32)
    counts_by_block = parallel.each(lambda block: Cut(values[block]).counts(), blocks_of(values))
    counts = sparse.vstack(counts_by_block, format="csr")
    del counts_by_block  # it is as large as `counts`
    vocabulary = Vocabulary.of(counts, max(_MOST_WEIGHTS // outputs.shape[1], _FEWEST_GRAMS))
    matrix = vocabulary.weighted(counts)

    def fit_without(hidden: Ints) -> _Linear:
        is_used = ~np.isin(rows, hidden)
        return machine.solve(matrix, value_of_row[is_used], outputs[is_used])

    return vocabulary, parallel.each(fit_without, left_out)


def _text_in(features: Features, attribute: str) -> Text:
    return {text.attribute: text for text in features.texts}[attribute]


def _score_all_rows(evidence: Evidence, attribute: str, vocabulary: Vocabulary, models: Sequence[_Linear]) -> Floats:
    text = rowwise(_text_in, population_of(evidence).features, attribute)
    return kept(rowwise(_score, text, vocabulary, models))


def _score(text: Text, vocabulary: Vocabulary, models: Sequence[_Linear]) -> Floats:
    """Return each model's scores of a text's rows, as (rows, models, outputs)."""
    values, value_of_row = _distinct(text, slice(None))

    def score_block(block: slice) -> Floats:
        matrix = vocabulary.weighted(Cut(values[block]).counts())
        return np.stack([matrix @ weights + intercepts for weights, intercepts in models], axis=1)

    of_values = np.concatenate(parallel.each(score_block, blocks_of(values)))
    return np.asarray(of_values[value_of_row])


def _go_with_truth(scores: Floats, truth: Floats) -> bool:
    """Return whether scores covary with the true outputs by more than luck."""
    products = (scores - scores.mean(axis=0)) * (truth - truth.mean(axis=0))
    return beats_luck(products.sum(axis=1), CLEAR)
