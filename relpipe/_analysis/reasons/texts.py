"""Attribute the scores of a text's n-grams to the whole words in which they lie."""

import numpy as np
import pandas as pd
from scipy import sparse

from relpipe._analysis.reasons.contributions import Contributions
from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import quoted
from relpipe._learners.text.grams import Cut
from relpipe._methods.stacked.base_models.texts import Grams, blocks_of

_LONGEST_NAME = 80  # characters
_MOST_WORDS = 5  # of a row, which are more than its reasons have room for


def credit_words(model: Grams, contributions: Contributions, direction: Floats, scores: Floats) -> None:
    """Record what each word contributes. One that is also a feature adds to that feature's contribution."""
    text, features = model.text_in(contributions.features), contributions.features
    rows = contributions.wanted[text.of_row[contributions.wanted] >= 0]
    if contributions.wording.is_shared(model.attribute):
        rows = _credit_whole(model, contributions, direction, rows, scores)
    if not len(rows):
        return
    values = text.values[text.of_row[rows]]
    found = pd.concat(_by_word(model, values[block], rows[block], direction) for block in blocks_of(values))
    columns = {
        it.category: at
        for at, it in enumerate(features.names)
        if it.aggregate == "exists" and it.attribute in (model.attribute, f"pairs({model.attribute})")
    }
    column = np.array([columns.get(word, -1) for word in found["word"]], int)
    listed, others = found[column >= 0], found[column < 0]
    shape = (len(direction), len(features.names))
    cells = sparse.coo_array((listed["credit"], (listed["row"], column[column >= 0])), shape)
    contributions.add_features(cells, np.arange(shape[1]))
    which, words = pd.factorize(others["word"])
    phrases = [f"{contributions.wording.text(model.attribute)} has {quoted(word)}" for word in words]
    contributions.add_phrases(phrases, which, others["credit"].to_numpy(), others["row"].to_numpy())


def _credit_whole(model: Grams, contributions: Contributions, direction: Floats, rows: Ints, scores: Floats) -> Ints:
    """Quote the whole of a name that known rows share, which the model knows by heart. Return the other rows."""
    evidence = contributions.evidence
    text = model.text_in(evidence.features)
    value = text.of_row[evidence.hidden[rows]]
    is_short = np.array([len(it) <= _LONGEST_NAME for it in text.values[value]], bool)
    seen = np.isin(value, text.of_row[evidence.known]) & is_short
    names, which = np.unique(value[seen], return_inverse=True)
    credit = ((scores - model.intercepts) * direction).sum(axis=1)[rows[seen]]
    subject = contributions.wording.text(model.attribute)
    contributions.add_phrases([f"{subject} is {quoted(it)}" for it in text.values[names]], which, credit, rows[seen])
    return np.asarray(rows[~seen])


def _by_word(model: Grams, values: np.ndarray, rows: Ints, direction: Floats) -> pd.DataFrame:
    """Return the strongest words of some rows. An n-gram that a text has twice gives half to each place."""
    cut = Cut(values)
    counts = cut.counts()
    hashes, places = map(np.concatenate, zip(*cut.occurrences(), strict=True))
    words, word = cut.words_at(places)
    column = model.vocabulary.columns(hashes)
    text, hashes, word, column = (it[(column >= 0) & (word >= 0)] for it in (cut.text_of[places], hashes, word, column))
    credit = np.zeros(len(text))
    if len(text):
        share, row = model.vocabulary.weighted(counts)[text, column] / counts[text, hashes], rows[text]
        credit = share * sum(model.weights[column, at] * direction[row, at] for at in range(direction.shape[1]))
    spelled = np.array(words, object)
    used, first, which = np.unique(word, return_index=True, return_inverse=True)
    found = pd.DataFrame({"row": rows[text[first]], "word": spelled[used], "credit": np.bincount(which, credit)})
    summed = found.groupby(["row", "word"], as_index=False).sum()
    return summed.sort_values("credit", ascending=False, kind="stable").groupby("row").head(_MOST_WORDS)
