"""A method is one module and one registration, and is refused what it does not support."""

import pytest

import relpipe
from helpers import network
from relpipe._core.registry import Registration
from relpipe._methods import METHODS


@pytest.fixture
def bare(monkeypatch):
    monkeypatch.setitem(METHODS, "bare", Registration("majority"))
    return network(60)[0]


def test_a_registration_is_all_that_it_takes_to_classify_and_evaluate(bare):
    assert len(relpipe.classify(bare, "node.label", method="bare")) == bare["node"]["label"].isna().sum()
    baseline, ours = relpipe.evaluate(bare, "node.label", methods="bare").results
    assert (ours.method, ours.accuracy) == ("bare", baseline.accuracy)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        ("classify", {"explain": True}, "the method bare does not say"),
        ("classify", {"max_collect": "1kB"}, "the method bare needs them in memory"),
        ("fit", {"output": "never-written"}, "the method bare cannot be saved"),
        ("fit", {"sql": "never-written"}, "cannot export the method bare"),
    ],
)
def test_an_ability_that_it_lacks_is_refused(function, keywords, message, bare):
    with pytest.raises(relpipe.RelpipeError, match=message):
        getattr(relpipe, function)(bare, "node.label", method="bare", **keywords)
