"""`evaluate`, `diagnose`, `report` and `auto` validate on the same folds, so they give the same figures."""

import numpy as np
import pytest
from scipy import stats

import relpipe
from helpers import houses, network
from relpipe._validation.comparison import beats_luck


@pytest.mark.slow
def test_every_command_gives_the_same_scores_of_classes():
    tables, truth = network(300, known=1)
    tables["node"]["label"] = truth.mask(np.random.default_rng(0).permutation(300) < 100)
    evaluation = relpipe.evaluate(tables, "node.label", methods="ic,drn,ica")
    scores = {result.method: result.accuracy for result in evaluation.results}
    diagnosis = relpipe.diagnose(tables, "node.label")
    assert (diagnosis.gain.independent, diagnosis.gain.collective) == pytest.approx((scores["ic"], scores["ica"]))

    for method in ("auto", "drn"):
        report = relpipe.report(tables, "node.label", method=method)
        assert report.diagnosis.gain == diagnosis.gain
        assert {name: score.accuracy for score in report.evaluation.results if (name := score.method) in scores} == (
            pytest.approx(scores)
        )
    of_auto = relpipe.fit(tables, "node.label")._fitted.scores
    assert [of_auto[name] for name in ("majority", "ic", "drn")] == pytest.approx(
        [scores[name] for name in ("majority", "ic", "drn")]
    )


@pytest.mark.slow
def test_a_report_and_a_diagnosis_give_the_same_gain_for_numbers():
    tables = houses(300)[0]
    report = relpipe.report(tables, "house.price", methods="ic")
    assert report.diagnosis.gain == relpipe.diagnose(tables, "house.price").gain


@pytest.mark.parametrize("standard_errors", [1, 2])
def test_luck_passes_as_often_as_the_normal_distribution_says(standard_errors):
    gains = np.random.default_rng(0).laplace(size=(4000, 200))
    passed = np.mean([beats_luck(row, standard_errors) for row in gains])
    assert passed == pytest.approx(stats.norm.sf(standard_errors), rel=0.25)
