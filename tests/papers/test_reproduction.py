"""The first paper's generator and transformations, and the experiments of both papers."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, floor, frames, rows, run
from relpipe._papers.generator import SETTINGS, probabilities

# AD and AID as the appendix gives them. The text lacks a row of VII's table, so its AD cannot come back.
PUBLISHED = {
    "VI": (0.67, 0.67),
    "VIII": (0.42, 0.67),
    "IX": (0, 0.67),
    "X": (0.67, 0.3),
    "XI": (0.71, 0.5),
    "XII": (0.45, 0.45),
    "XIII": (0.12, 0.45),
    "XIV": (0.75, 0.15),
    "XV": (0.64, 0.15),
    "XVI": (0.45, 0.16),
    "XVII": (0.06, 0.06),
}
CELLS = dict(zip(PUBLISHED, ["HH", "MH", "LH", "HM", "HM", "MM", "LM", "HL", "HL", "ML", "LL"], strict=True))


@pytest.mark.parametrize("setting", PUBLISHED)
@pytest.mark.slow
def test_exact_cell_counts_give_the_published_autocorrelation_and_cell(setting):
    tables, cells = relpipe.synthetic(setting, rows=1, paired=True), probabilities(setting)
    x, y, clique, area = np.unravel_index(
        np.repeat(range(48), np.round(cells.ravel() * 30_000).astype(int)), cells.shape
    )
    names = np.array(list("pqrstuvw"))
    paper = pd.DataFrame(
        {"paper_id": range(len(x)), "pair": names[2 * x + y], "clique": names[clique], "area": names[area]}
    )
    paper.attrs = tables["paper"].attrs
    found = relpipe.diagnose({"paper": paper}, "paper.area", null="uniform")
    assert (found.direct.coefficient, found.indirect.coefficient) == pytest.approx(PUBLISHED[setting], abs=0.015)
    assert found.cell == CELLS[setting]


def test_the_cells_are_those_of_the_appendix(data):
    appendix = pd.read_csv(data.parent / "papers" / "appendix.csv").sort_values(["x", "y", "l"])
    assert set(appendix["table"]) == set(SETTINGS)
    for setting, part in appendix.groupby("table"):
        cells = part[["c1", "c2"]].to_numpy()
        assert probabilities(setting).reshape(24, 2) == pytest.approx(cells / cells.sum())


def test_the_generator_draws_its_cells_into_related_tables():
    tables = relpipe.synthetic("VIII", rows=40_000)
    counts = "select count(*) from paper join author using (paper_id) join journal using (paper_id) group by "
    order = "name, association, clique, area order by name, association desc, clique, area"
    drawn = np.ravel(rows(tables, counts + order)).astype(float) / 40_000
    assert drawn == pytest.approx(probabilities("VIII").ravel(), abs=0.004)
    sizes = "select (select count(*) from links), count(*) from memberships where path = 'clique'"
    assert rows(tables, sizes, "paper.area") == [(0, 40_000)]


def test_links_become_a_group_attribute():
    tables = frames(
        node={"id": range(7), "label": [*"aaabb", None, None]},
        link={"source": [0, 1, 3, 5, 6], "target": [1, 2, 4, 2, 3]},
    )
    options = {"transform": "links-to-groups"}
    groups = rows(tables, 'select list(id order by id) from universal group by "group(link)"', "node.label", **options)
    assert sorted(list(each) for (each,) in groups) == [[0, 1, 2, 5], [3, 4, 6]]
    assert not dataset_of(tables, "node.label", **options).evidence.relations
    assert relpipe.classify(tables, "node.label", method="ic", **options)["prediction"].tolist() == ["a", "b"]


def test_shared_entities_become_direct_links():
    tables = frames(
        node={"id": range(7), "team_id": [1, 1, 1, 2, 2, 1, 2], "label": [*"aaabb", None, None]}, team={"id": [1, 2]}
    )
    before, after = (
        relpipe.classify(tables, "node.label", method="drn", transform=each)["prediction"].tolist()
        for each in (None, "entities-to-links")
    )
    assert (before, after) == (["a", "a"], ["a", "b"])
    evidence = dataset_of(tables, "node.label", transform="entities-to-links").evidence
    assert not [each for each in evidence.features.names if each.attribute == "team_id"]


@pytest.mark.slow
def test_the_synthetic_experiment_reaches_the_floors(tmp_path):
    """Two repeats score 1,400 rows at 30% known, so 0.04 is three standard errors or more."""
    result = run("reproduce", "synthetic", "--repeats", 2, "--format", "json", "--figure", tmp_path / "map.png")
    found = json.loads(result.stdout)
    errors = [each for each in found["rows"] if each["measure"] == "error"]
    assert len(errors) == 12 * 4 * 3 and len(found["map"]) == 12
    for row in (each for each in errors if each["known"] == 30):
        least, published = floor(row["setting"], row["method"]), row["published"] * (row["method"] in ("mln", "rdn"))
        assert least - 0.04 < row["measured"] < max(least, published) + 0.05, row
    unknown = {(each["setting"], each["method"]): each["measured"] for each in errors if each["known"] == 0}
    assert unknown["VII", "mln"] <= 0.12
    for setting, method in itertools.product(SETTINGS, ["mln", "rdn"]):
        assert unknown[setting, method] <= unknown[setting, "ic"] + 0.05, (setting, method)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_transformation_moves_the_signal_from_one_method_to_the_other():
    found = relpipe.reproduce("transformations", repeats=2).rows
    error = {(each.setting, each.variant, each.method): each.measured for each in found}
    best, blind = pytest.approx(0.05, abs=0.03), pytest.approx(0.46, abs=0.08)
    for setting, transform, before, after in (
        ("XIV", "links-to-groups", "drn", "ic"),
        ("IX", "entities-to-links", "ic", "drn"),
    ):
        assert [error[setting, f"before {transform}", each] for each in (before, after)] == [best, blind]
        assert [error[setting, f"after {transform}", each] for each in (after, before)] == [best, blind]


@pytest.mark.slow
def test_uninformative_attributes_hurt_all_but_the_vote():
    found = relpipe.reproduce("attributes", repeats=6).rows
    ic, drn = ([each.measured for each in found if each.method == method] for method in ("ic", "drn"))
    assert ic[-1] > ic[0] + 0.03 and len(set(drn)) == 1


def test_the_second_papers_k_fold_accuracies(data, tmp_path):
    result = run("reproduce", "selection", "--data", data, "--format", "json", "--figure", tmp_path / "weights.svg")
    found = json.loads(result.stdout)
    cells = [each for each in found["rows"] if each["measure"] == "accuracy" and each["split"] == "kfold"]
    assert len(cells) == 24 and [each for each in cells if each["measured"] < each["published"] - 0.03] == []
    assert all(max(it["neighbors"], key=it["neighbors"].get) == it["label"] for it in found["weights"])
    assert len(found["weights"]) == 7 + 6 and "<svg" in (tmp_path / "weights.svg").read_text()


def test_mln_does_not_flood_the_dense_links_of_imdb(data):
    """Always the commoner class errs .43, and the paper's vote of the neighbors .24."""
    options = {"methods": "mln", "split": "kfold", "folds": 2, "known": [30], "samples": 200}
    results = relpipe.evaluate(data / "imdb-netkit", "entity.class", **options).results
    [error] = [1 - result.accuracy for result in results if result.method == "mln"]
    assert error < 0.26


def test_the_trees_of_rdn_find_the_professors_of_uw_cse(data):
    """Three of the 278 people are professors who have no position and teach once, as some students do."""
    options = {"methods": "rdn:rpt", "split": "group", "split_by": "source", "known": [0, 30], "samples": 200}
    results = relpipe.evaluate(data / "uw-cse", "person.professor", ignore="person.student", **options).results
    errors = [1 - result.accuracy for result in results if result.method == "rdn:rpt"]
    assert len(errors) == 2 and max(errors) < 0.035


def test_missing_data_is_named(tmp_path):
    assert "needs --data" in run("reproduce", "real").stderr
    (tmp_path / "cora").mkdir()
    assert 'has no folder "citeseer"' in run("reproduce", "selection", "--data", tmp_path).stderr
