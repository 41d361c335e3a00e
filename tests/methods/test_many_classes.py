"""A stack of many classes: what it does without, and that it stays accurate and truthful."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import relpipe
from helpers import accuracy
from products import linked, products

pytestmark = pytest.mark.slow


def blanked(table):
    return table.assign(label=table["label"].mask(np.random.default_rng(1).random(len(table)) < 0.25))


def test_a_stack_of_many_linked_classes_has_nothing_of_their_square():
    tables = linked(2400, 120)
    source = tables | {"node": blanked(tables["node"])}
    model = relpipe.fit(source, "node.label")
    stack, real = model._fitted.fitted, accuracy(relpipe.predict(source, model), tables["node"]["label"])
    assert stack.boosters is None and not any(stage.blend.matrices for stage in stack.stages)
    assert real > 0.95 and model.expected["low"] <= real


def test_product_names_in_many_aisles_are_read_as_well_as_by_a_linear_svm():
    product = products(2400, 60)
    known, found = blanked(product).dropna(), relpipe.classify({"product": blanked(product)}, "product.label")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    script = make_pipeline(make_union(words, characters), LinearSVC(C=0.5)).fit(known["name"], known["label"])
    asked = product.loc[found["id"]]
    assert accuracy(found, product["label"]) > script.score(asked["name"], asked["label"]) - 0.015
