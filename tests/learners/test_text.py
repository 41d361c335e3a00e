"""The n-grams and the support vector machine, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from products import products
from relpipe._core import parallel
from relpipe._learners.text import machine
from relpipe._learners.text.grams import HASHES, Cut
from relpipe._learners.text.weighting import Vocabulary

TEXTS = ["Organic  whole-milk, 2 l", "whole milk milk\nÉclair", "", "eclairs 🙂 AB-1234", "milk whole"]
WORDS = {"ngram_range": (1, 2), "token_pattern": r"\w+|🙂"}
CHARACTERS = {"analyzer": "char_wb", "ngram_range": (2, 5)}


def test_texts_share_the_n_grams_that_scikit_learn_finds():
    ours = Cut(TEXTS).counts()
    for half, options in ((ours[:, : HASHES // 2], WORDS), (ours[:, HASHES // 2 :], CHARACTERS)):
        theirs = CountVectorizer(**options).fit_transform(TEXTS)
        assert (half @ half.T).toarray().tolist() == (theirs @ theirs.T).toarray().tolist()


def test_the_weights_are_sublinear_tf_idf():
    ours = Vocabulary.of(Cut(TEXTS).counts(), 10**6).weighted(Cut(TEXTS).counts())
    halves = [TfidfVectorizer(sublinear_tf=True, **it).fit_transform(TEXTS) for it in (WORDS, CHARACTERS)]
    assert (ours @ ours.T).toarray() == pytest.approx(sum(it @ it.T for it in halves).toarray(), abs=1e-5)


def test_in_a_script_without_spaces_a_pair_of_characters_stands_for_a_word():
    assert Cut(["好评 ok", "质量很好"]).words_at(np.zeros(0, int))[0] == [
        *["好评"] * 2,
        "ok",
        *["质量"] * 2,
        "量很",
        "很好",
    ]


def test_the_machine_finds_the_optimum_that_scikit_learn_does():
    rows = products(300, 4)
    counts, labels = Cut(rows["name"]).counts(), rows["label"].factorize(sort=True)[0]
    matrix, every = Vocabulary.of(counts, 10**6).weighted(counts), np.arange(300)
    weights, intercepts = machine.solve(matrix, every, np.eye(4)[labels])
    theirs = LinearSVC(C=0.5, tol=1e-6).fit(matrix, labels).decision_function(matrix)
    assert matrix @ weights + intercepts == pytest.approx(theirs, abs=0.1)
    weights, intercepts = machine.solve(matrix, every, 100.0 * labels[:, None])
    theirs = Ridge(1.0).fit(matrix, 100.0 * labels).predict(matrix) - 100 * labels.mean()
    assert (matrix @ weights + intercepts)[:, 0] == pytest.approx(theirs, abs=10)


def test_the_machine_gives_the_same_weights_in_any_thread():
    rows = products(300, 4)
    counts = Cut(rows["name"]).counts()
    matrix = Vocabulary.of(counts, 10**6).weighted(counts)
    outputs = np.eye(4)[rows["label"].factorize(sort=True)[0]]

    def weights_from(count):
        return machine.solve(matrix, np.arange(count), outputs[:count])[0]

    sizes = range(293, 301)
    with parallel.limited(4):
        in_threads = parallel.each(weights_from, sizes)
    assert np.array_equal(in_threads, [weights_from(size) for size in sizes])
