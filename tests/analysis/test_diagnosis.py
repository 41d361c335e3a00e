import json
import math
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import relpipe
from helpers import frames, houses, network, run, save, shop
from relpipe._analysis.diagnosis import ranking


def coefficient(table):
    chi_square = stats.chi2_contingency(table, correction=False).statistic
    return chi_square, math.sqrt(chi_square / (chi_square + np.sum(table)))


def opposites(size=400, known=0.7):
    """Every link joins an even row, of class a, to an odd one, of class b."""
    random = np.random.default_rng(0)
    ends = random.integers(size // 2, size=(2, 2 * size))
    truth = pd.Series(["a", "b"] * (size // 2))
    node = {"id": range(size), "x": random.normal(size=size), "label": truth.where(random.random(size) < known)}
    return frames(node=node, link={"source": 2 * ends[0], "target": 2 * ends[1] + 1})


def test_a_paths_table_counts_distinct_known_pairs_in_both_directions():
    tables, _ = network(120)
    link, label = tables["link"], tables["node"]["label"]
    backward = link.head(30).rename(columns={"source": "target", "target": "source"})
    tables["link"] = pd.concat([link, link.head(10), backward, pd.DataFrame({"source": range(9), "target": range(9)})])
    pairs = {pair for a, b in link.to_numpy() for pair in ((a, b), (b, a))}
    known = [(label[a], label[b]) for a, b in pairs if pd.notna(label[a]) and pd.notna(label[b])]
    table = pd.crosstab(*map(np.array, zip(*known, strict=True)))
    chi_square, pearson = coefficient(table.to_numpy())
    chance = ((table.sum() / len(known)) ** 2).sum()
    reached = {a for a, b in pairs if pd.isna(label[a]) and pd.notna(label[b])}

    [path] = relpipe.diagnose(tables, "node.label").paths
    assert (path.kind, path.pairs, path.table) == ("direct", len(known), table.to_dict())
    assert (path.chi_square, path.coefficient) == pytest.approx((chi_square, pearson))
    assert path.corrected == pytest.approx(pearson / math.sqrt(2 / 3))
    assert path.homophily == pytest.approx((np.trace(table) / len(known) - chance) / (1 - chance))
    assert path.reached == pytest.approx(len(reached) / label.isna().sum())


def test_rows_that_share_an_entity_are_counted_as_pairs():
    tables = frames(
        node={"id": range(7), "team_id": [1, 1, 1, 2, 2, 2, 3], "label": [*"aabbb", None, None]}, team={"id": [1, 2, 3]}
    )
    [path] = relpipe.diagnose(tables, "node.label").paths
    assert (path.kind, path.table, path.reached) == ("indirect", {"a": {"a": 2, "b": 2}, "b": {"a": 2, "b": 2}}, 0.5)


def test_an_attributes_table_is_against_the_class():
    node = network()[0]["node"]
    table = pd.crosstab(node["label"], node["color"])
    [color] = [each for each in relpipe.diagnose({"node": node}, "node.label").attributes if each.name == "color"]
    assert color.table == table.to_dict()
    assert (color.chi_square, color.coefficient) == pytest.approx(coefficient(table.to_numpy()))


def test_links_between_opposite_classes_show_their_sign_and_help():
    found = relpipe.diagnose(opposites(), "node.label")
    assert (found.paths[0].homophily, found.cell, found.baseline) == (pytest.approx(-1), "HL", "drn")
    assert (found.expectation, found.verdict) == ("better", "collective")
    assert found.gain.low < found.gain.estimate < found.gain.high and found.gain.low > 0.3


@pytest.mark.parametrize("shares", [(0.4, 0.35, 0.25), (0.98, 0.02)])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_labels_that_nothing_predicts_are_low_on_both_sides_however_skewed(shares, seed):
    found = relpipe.diagnose(network(1500, shares=shares, homophily=0, signal=0, seed=seed)[0], "node.label")
    assert (found.direct.level, found.indirect.level, found.verdict) == ("low", "low", "independent")


def test_the_papers_null_mistakes_imbalance_for_autocorrelation():
    tables = network(1500, shares=(0.98, 0.02), homophily=0, signal=0)[0]
    assert relpipe.diagnose(tables, "node.label", null="uniform").direct.level == "high"


def test_the_gain_is_in_the_metric_that_is_asked_for():
    found = relpipe.diagnose(network()[0], "node.label", metric="log-loss")
    assert found.verdict == "collective" and "log loss goes from" in found.summary
    assert 0 < found.gain.low < found.gain.estimate == pytest.approx(found.gain.independent - found.gain.collective)


def test_links_add_nothing_where_an_attribute_decides():
    tables, truth = network(600, homophily=0.9)
    tables["node"]["code"] = truth.str.upper()
    found = relpipe.diagnose(tables, "node.label")
    assert (found.cell, found.verdict) == ("HH", "independent")
    assert found.summary.startswith("The labels of linked rows") and "columns are used either way" in found.summary


@pytest.mark.parametrize(("crossed", "method"), [(False, "ic"), (True, "auto")])
def test_the_method_that_is_recommended_predicts_what_classify_does(crossed, method):
    """Only trees find the label in the product of two columns."""
    node = network(500, seed=1)[0]["node"]
    if crossed:
        node["y"] = np.random.default_rng(1).normal(size=500)
        node["label"] = ((node["x"] - 0.6) * node["y"] > 0).mask(node["label"].isna())
    assert relpipe.diagnose({"node": node}, "node.label").method == method
    assert relpipe.classify({"node": node}, "node.label").attrs["method"] == ("stacked" if crossed else "ic")


@pytest.mark.parametrize(("size", "features"), [(30, None), (30, 3), (600, None), (600, 3)])
@pytest.mark.slow
def test_many_values_small_samples_and_selection_inflate_nothing(size, features):
    """Each level rests on a test at 1%, so one in ten may be off by chance."""
    cells = ""
    for seed in range(5):
        random, tables = np.random.default_rng(seed + 9), network(size, homophily=0, signal=0, known=1, seed=seed)[0]
        noise = {f"code{at}": np.char.add("v", random.integers(size // 3, size=size).astype(str)) for at in range(8)}
        tables["node"] = tables["node"].assign(**noise)
        cells += relpipe.diagnose(tables, "node.label", features=features).cell
    assert cells.count("L") >= 9


def test_linkage_is_the_papers_estimator():
    tables = frames(node={"id": range(8), "label": list("abababab")}, link={"source": [0, 1, 3], "target": [1, 2, 4]})
    assert relpipe.diagnose(tables, "node.label").linkage == pytest.approx((8 - 5) / (8 - 1))


def test_the_gain_is_measured_at_the_share_of_labels_at_hand():
    assert relpipe.diagnose(network(known=1)[0], "node.label").gain.known == 80
    tables = network(1000, known=0.2)[0]
    four_fifths = 80 * tables["node"]["label"].notna().mean()
    assert relpipe.diagnose(tables, "node.label").gain.known == pytest.approx(four_fifths, abs=0.15)


def test_without_paths_or_labels_to_spare_the_sentence_says_so():
    tables = network(40)[0]
    assert "no path joins" in relpipe.diagnose({"node": tables["node"]}, "node.label").summary
    tables["node"]["label"] = ["a", "b", "a", *[None] * 37]
    found = relpipe.diagnose(tables, "node.label")
    assert found.gain.estimate is None and "Too few labels" in found.summary


def test_the_sentence_owns_up_to_disagreeing_with_the_papers_rule():
    found = relpipe.diagnose(network(600, homophily=0.9, signal=1.8)[0], "node.label")
    assert (found.expectation, found.verdict) == ("same", "collective")
    assert "although the paper's rule expects no clear gain" in found.summary


@pytest.mark.slow
def test_the_json_has_the_promised_keys_and_a_next_command_that_runs(tmp_path):
    source = save(tmp_path / "my data", network()[0])
    found = json.loads(run("diagnose", source, "node.label", "--ignore", "node.x", "--format", "json").stdout)
    assert set(found) >= {"expectation", "baseline", "linkage", "verdict", "warnings"}
    assert set(found["direct"]) == set(found["indirect"]) >= {"coefficient", "level"}
    assert set(found["paths"][0]) >= {"name", "kind", "pairs", "chi_square", "coefficient"}
    assert set(found["gain"]) >= {"estimate", "low", "high"}
    command = shlex.split(found["summary"].partition("Next: relpipe ")[2])
    assert command == ["classify", str(source), "node.label", "--ignore", "node.x"]
    assert run(*command).exit_code == 0
    assert "Verdict: collective" in run("diagnose", source, "node.label").stdout


@pytest.mark.parametrize("homophily, verdict", [(1, "collective"), (0, "independent")])
@pytest.mark.slow
def test_links_that_find_a_rare_class_help_although_accuracy_hardly_moves(homophily, verdict):
    found = relpipe.diagnose(network(6000, shares=(0.99, 0.01), homophily=homophily, signal=0)[0], "node.label")
    assert found.gain.estimate < 0.015 and found.verdict == verdict
    assert "ROC AUC" in found.summary


@pytest.mark.slow
def test_the_ranking_is_roc_auc_with_an_interval_like_the_bootstraps():
    random = np.random.default_rng(0)
    truth = (np.arange(1000) < 80).astype(int)
    scores = [(truth * lift + random.normal(size=1000)).round(1) for lift in (0.5, 1.5)]
    found = ranking.compare(truth, *(np.column_stack([-each, each]) for each in scores))
    assert [found.independent, found.collective] == pytest.approx([roc_auc_score(truth, each) for each in scores])
    draws = random.integers(1000, size=(300, 1000))
    rises = [roc_auc_score(truth[it], scores[1][it]) - roc_auc_score(truth[it], scores[0][it]) for it in draws]
    assert [found.low, found.high] == pytest.approx(np.quantile(rises, [0.025, 0.975]), abs=0.015)


@pytest.mark.parametrize(("make", "target"), [(shop, "customer.segment"), (houses, "house.price")])
def test_neither_row_order_nor_threads_change_a_digit(make, target):
    tables = make()[0]
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in tables.items()}
    assert relpipe.diagnose(shuffled, target, threads=1) == relpipe.diagnose(tables, target, threads=4)
    assert relpipe.select(shuffled, target, threads=1).equals(relpipe.select(tables, target, threads=4))
