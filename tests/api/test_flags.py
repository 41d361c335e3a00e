"""A class of interest, and flags on the rows that are likeliest to have it."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import relpipe
from helpers import run, save


def claims(seed=0, size=4000):
    """Return a source, and the class of each claim that has none in it."""
    rng = np.random.default_rng(seed)
    risk, is_hidden = rng.normal(size=size), rng.random(size) < 0.25
    fraud = np.where(rng.random(size) < 1 / (1 + np.exp(3.5 - 1.1 * risk)), "yes", "no")
    claim = pd.DataFrame({"claim_id": np.arange(size), "risk": risk, "fraud": np.where(is_hidden, None, fraud)})
    return {"claim": claim}, fraud[is_hidden]


@pytest.mark.parametrize(("flag", "count"), [(40, 40), ("5%", 52), (10**6, 1031)])
def test_the_likeliest_rows_of_the_rarer_class_are_flagged(flag, count, engine):
    source, _ = claims()
    for options in ({}, {"max_collect": 1000, "engine": engine}):
        found = relpipe.classify(source, "claim.fraud", flag=flag, method="ic", **options)
        assert len(found) == 1031 and found["flagged"].dtype == bool
        assert set(found.index[found["flagged"]]) == set(found.nlargest(count, "p_yes").index)


def test_the_stated_range_holds_the_flagged_rows_that_are_right(caplog):
    held = 0
    for seed in range(10):
        source, truth = claims(seed)
        with caplog.at_level(logging.INFO, "relpipe"):
            found = relpipe.classify(source, "claim.fraud", flag=100, method="ic")
        line = [message for message in caplog.messages if message.startswith("Flagged 100 of")][-1]
        low, high, by_chance = map(float, re.search(r'"yes" \((\d+) to (\d+)\), against ([\d.]+) by', line).groups())
        held += low <= np.sum(truth[found["flagged"]] == "yes") <= high
        assert high - low < 25 and by_chance == pytest.approx(4.8, abs=1.5)
    assert held >= 9


def test_a_model_keeps_its_class_and_its_flags_and_predict_can_flag_more(tmp_path):
    source, _ = claims()
    folder = save(tmp_path / "source", source)
    run("fit", folder, "claim.fraud", "--positive", "NO", "--flag", 30, "--precision", 0.97, "-o", tmp_path / "model")
    found = relpipe.predict(folder, tmp_path / "model", explain=True)
    assert list(found)[-3:] == ["reasons", "accepted", "flagged"]
    assert set(found.index[found["flagged"]]) == set(found.nlargest(30, "p_no").index)
    lines = run("predict", folder, tmp_path / "model", "--flag", "10%").stderr.splitlines()
    assert lines[-2].startswith("Flagged 103 of 1,031 rows.") and lines[-1].startswith("Expect average precision")


def test_a_named_class_among_many_is_ranked_and_alone_accepted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    kind = np.array(["low", "middle", "high"])[np.digitize(x + rng.normal(0, 0.4, 3000), [-0.3, 1.2])]
    source = {"item": pd.DataFrame({"x": x, "kind": np.where(np.arange(3000) % 3, kind, None)})}
    with pytest.raises(relpipe.UsageError, match="needs the class to look for"):
        relpipe.classify(source, "item.kind", flag=5)
    found = relpipe.classify(source, "item.kind", positive="high", precision=0.8)
    is_high, expected = kind[::3] == "high", found.attrs["expected"]
    assert expected["metric"] == "average-precision"
    assert expected["low"] <= average_precision_score(is_high, found["p_high"]) <= expected["high"]
    assert set(found["prediction"][found["accepted"]]) == {"high"} and is_high[found["accepted"]].mean() >= 0.8
    assert relpipe.evaluate(source, "item.kind", positive="high", methods="ic").positive_class == "high"


def test_the_output_says_what_a_ranking_is_worth_and_what_precision_would_pass(tmp_path):
    source, truth = claims()
    result = run(
        "classify", save(tmp_path / "source", source), "claim.fraud", "--precision", 0.9, "-o", tmp_path / "out.csv"
    )
    found = pd.read_csv(tmp_path / "out.csv")
    passed = int(re.search(r'passes about (\d+)% of the rows that are "yes"', result.stderr)[1])
    assert passed == pytest.approx(
        100 * (found["accepted"] & (found["prediction"] == "no"))[truth == "yes"].mean(), abs=10
    )
    in_top = int(re.search(r'likeliest tenth of the rows holds about (\d+)% of all "yes"', result.stderr)[1])
    assert in_top == pytest.approx(100 * (found["p_yes"].rank(pct=True) > 0.9)[truth == "yes"].mean(), abs=15)


def test_evaluate_and_the_report_say_what_flags_would_be_worth(caplog):
    source, _ = claims()
    with caplog.at_level(logging.INFO, "relpipe"):
        relpipe.evaluate(source, "claim.fraud", flag=50, methods="ic")
    [line] = [message for message in caplog.messages if message.startswith("It would flag 50 of 1,031 rows.")]
    assert line in relpipe.report(source, "claim.fraud", flag=50, method="ic", methods="ic").notes


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("claim.fraud", {"positive": "maybe"}, 'there is no class "maybe". Name one of "no", "yes"'),
        ("claim.fraud", {"flag": 0}, "takes a count such as 200"),
        ("claim.fraud", {"flag": 0.05}, "or a share such as 5%"),
        ("claim.risk", {"flag": 5}, "`flag` is not for numbers"),
        ("claim.risk", {"positive": 1}, "`positive` is not for numbers"),
    ],
)
def test_a_wrong_class_or_amount_is_refused(target, options, message):
    with pytest.raises(relpipe.RelpipeError, match=message):
        relpipe.fit(claims()[0], target, **options)
