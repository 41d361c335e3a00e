import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import relpipe
from helpers import network, run, save
from relpipe._validation.folds import stratified_folds


@pytest.mark.slow
def test_scores_are_those_of_classifying_each_blanked_fold():
    tables, truth = network(200, shares=(0.7, 0.3), known=1)
    expected, accuracies = [], {"ic": [], "majority": []}
    folds = stratified_folds(pd.factorize(truth, sort=True)[0], 4, 0)
    assert sorted(np.concatenate(folds)) == list(range(200))
    assert np.ptp([(truth[test] == "b").sum() for test in folds]) <= 1
    for test in folds:
        blanked = tables | {"node": tables["node"].assign(label=truth.mask(truth.index.isin(test)))}
        found, actual = relpipe.classify(blanked, "node.label", method="ic"), truth[test].to_numpy()
        expected.append(
            [
                metrics.accuracy_score(actual, found["prediction"]),
                metrics.f1_score(actual, found["prediction"], average="macro"),
                metrics.log_loss(actual, found[["p_a", "p_b"]]),
                metrics.roc_auc_score(actual == "b", found["p_b"]),
                metrics.average_precision_score(actual == "b", found["p_b"]),
            ]
        )
        accuracies["ic"].append(expected[-1][0])
        accuracies["majority"].append(np.mean(actual == "a"))

    evaluation = relpipe.evaluate(tables, "node.label", methods="ic", folds=4)
    baseline, ic = evaluation.results
    assert (baseline.method, baseline.accuracy, ic.known) == ("majority", pytest.approx((truth == "a").mean()), 75)
    assert [ic.accuracy, ic.macro_f1, ic.log_loss, ic.roc_auc, ic.average_precision] == pytest.approx(
        np.mean(expected, axis=0)
    )
    differences = np.subtract(accuracies["ic"], accuracies["majority"])
    t = differences.mean() / math.sqrt((1 / 4 + 1 / 3) * differences.var(ddof=1))  # Nadeau and Bengio
    [comparison] = evaluation.comparisons
    assert (comparison.difference, comparison.p_value) == pytest.approx((differences.mean(), 2 * stats.t.sf(abs(t), 3)))


def test_json_has_the_promised_keys_and_echoes_entries_as_typed(tmp_path):
    result = run(
        "evaluate", save(tmp_path, network()[0]), "node.label", "--methods", "auto, ic:logistic", "--format", "json"
    )
    found = json.loads(result.stdout)
    assert [(each["method"], each["chosen"]) for each in found["results"]] in (
        [("majority", None), ("auto", chosen), ("ic:logistic", None)] for chosen in ("stacked", "drn")
    )
    assert set(found["results"][0]) >= {"method", "chosen", "known", "accuracy", "macro_f1", "log_loss", "seconds"}
    assert found["results"][0]["roc_auc"] is None
    assert set(found["comparisons"][0]) >= {"method", "against", "known", "difference", "p_value"}


@pytest.mark.parametrize(
    ("settings", "acceptable"),
    [({"homophily": 0, "signal": 2}, {"ic", "stacked"}), ({"homophily": 0.9, "signal": 0}, {"drn", "stacked"})],
)
@pytest.mark.slow
def test_auto_picks_a_method_that_sees_the_signal_and_says_so(settings, acceptable, tmp_path):
    result = run("classify", save(tmp_path, network(400, **settings)[0]), "node.label")
    assert any(f"auto chose {method}." in result.stderr for method in acceptable)


def test_auto_does_not_trust_content_that_is_noise():
    random = np.random.default_rng(0)
    node = (
        pd.DataFrame(random.normal(size=(200, 40)))
        .add_prefix("x")
        .assign(id=range(200), label=["a", "a", "a", "b"] * 50)
    )
    node.loc[:19, "label"] = None
    assert relpipe.classify({"node": node}, "node.label").attrs["method"] == "majority"


def test_classes_with_fewer_rows_than_folds_are_scored_and_reported():
    node = pd.DataFrame({"id": range(9), "x": np.arange(9) / 2, "label": list("aaaabbbbc")})
    evaluation = relpipe.evaluate({"node": node}, "node.label")
    assert all(math.isfinite(result.log_loss) for result in evaluation.results)
    assert "Fewer rows than folds" in evaluation.warnings[0]


def test_balancing_leaves_the_baseline_as_it_is():
    tables = network(200, shares=(0.7, 0.2, 0.1))[0]
    baseline = relpipe.evaluate(tables, "node.label", methods="ic", balance=True).results[0]
    assert baseline.accuracy == pytest.approx(tables["node"]["label"].value_counts(normalize=True).max(), abs=0.005)
