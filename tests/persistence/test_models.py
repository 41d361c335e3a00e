"""fit, predict and the model file."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import relpipe
from helpers import able_to, accuracy, network, run, save, shop
from relpipe._learners import LEARNERS

QUICK = {"samples": 20, "burn_in": 5}
CASES = [
    *({"method": method} for method in able_to("saving", "reasons")),
    *({"method": "ica", "learner": learner} for learner in able_to("saving", "reasons", among=LEARNERS)),
    {"method": "ica", "features": 8, "select_links": True, "balance": True, "hops": 2, "aggregate": "proportion"},
    {"method": "mln", "features": "50%"},
    {"method": "auto", "time": "joined"},
    {"method": "lbp", "transform": "entities-to-links"},
]
TARGET = "customer.segment"


def named(case):
    return "-".join(map(str, case.values()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("shop"), shop()[0])


@pytest.fixture(scope="module")
def saved(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "shop.relpipe"
    relpipe.fit(folder, TARGET, method="ica", output=path)
    return path


@pytest.mark.parametrize("case", [CASES[0], *(pytest.param(it, marks=pytest.mark.slow) for it in CASES[1:])], ids=named)
def test_a_saved_model_equals_classify_and_scores_new_rows(case, folder, tmp_path):
    relpipe.fit(folder, TARGET, output=tmp_path / "model", **case, **QUICK)
    expected = relpipe.classify(folder, TARGET, explain=True, **case, **QUICK)
    found = relpipe.predict(folder, tmp_path / "model", explain=True)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert found.attrs["model"] == expected.attrs["model"] and found["reasons"].str.len().min() > 0

    tables, truth = shop(seed=1)  # other rows, links and stores, and a color that is new
    tables["customer"].loc[::9, "color"] = "mauve"
    later = relpipe.predict(tables, tmp_path / "model")
    refitted = relpipe.classify(tables, TARGET, **case, **QUICK)
    assert accuracy(later, truth) > accuracy(refitted, truth) - 0.15


@pytest.mark.slow
@pytest.mark.parametrize("method", able_to("content", "saving"))
def test_a_model_of_selected_features_is_saved(method, folder, tmp_path):
    model = relpipe.fit(folder, TARGET, method=method, features=5, output=tmp_path / "model", **QUICK)
    pd.testing.assert_frame_equal(relpipe.predict(folder, tmp_path / "model"), relpipe.predict(folder, model))


def test_nothing_is_fitted_again():
    """Today x means the opposite, and a model that learned today would know."""
    tables, truth = network(400, signal=3)
    model = relpipe.fit(tables, "node.label", method="ic")
    tables["node"]["x"] = 6 - tables["node"]["x"]
    assert accuracy(relpipe.predict(tables, model), truth) < 0.5


@pytest.mark.parametrize("method", ["drn", "ica", "stacked", "mln"])
@pytest.mark.slow
def test_new_links_and_new_labels_are_used(method):
    tables, _ = network(400, homophily=0.9, signal=0.1)
    model = relpipe.fit(tables, "node.label", method=method)
    for label in "ac":
        fresh = pd.DataFrame({"id": range(1000, 1007), "x": 0.0, "color": "red", "label": [None, *[label] * 6]})
        links = pd.DataFrame({"source": 1000, "target": range(1001, 1007)})
        today = {"node": pd.concat([tables["node"], fresh]), "link": pd.concat([tables["link"], links])}
        assert relpipe.predict(today, model).set_index("id")["prediction"][1000] == label


@pytest.mark.parametrize("method", able_to("reasons"))
@pytest.mark.slow
def test_a_few_rows_without_labels_or_related_rows_are_predicted(method, folder, tmp_path):
    """Nothing could be discovered from so little, so this rests on the recipe."""
    model, tables = relpipe.fit(folder, TARGET, method=method, **QUICK), shop()[0]
    few = {name: frame.head(2 * (name == "customer")) for name, frame in tables.items()}
    few["customer"] = few["customer"].assign(segment=None)
    found = relpipe.predict(save(tmp_path, few), model, explain=True)
    assert found["id"].tolist() == [0, 1] and found.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1, 1])


def test_a_rows_content_scores_the_same_among_other_rows(folder, tmp_path):
    """In the small table no customer buys one thing twice, and no word, kind or key could be discovered."""
    model, tables = relpipe.fit(folder, TARGET, method="ic"), shop()[0]
    whole = relpipe.predict(folder, model).set_index("id")
    bought = tables["purchase"].groupby("customer_id")["item"].agg(lambda it: it.is_unique and len(it) > 1)
    key = next(each for each in whole.index if bought.get(each, False))
    tables["customer"], tables["purchase"] = (
        tables["customer"].query("id == @key"),
        tables["purchase"].query("customer_id == @key"),
    )
    tables["link"] = tables["link"].head(0)
    alone = relpipe.predict(save(tmp_path, tables), model).set_index("id")
    pd.testing.assert_frame_equal(alone, whole.loc[[key]])


def test_extra_columns_and_tables_and_another_case_and_order_change_nothing(folder, saved, tmp_path):
    tables = shop()[0]
    tables["customer"] = tables["customer"].assign(extra=1.5).rename(columns={"x": "X"}).iloc[::-1, ::-1]
    tables["note"] = pd.DataFrame({"customer_id": [1, 2], "mood": ["fine", "cross"]})
    pd.testing.assert_frame_equal(relpipe.predict(save(tmp_path, tables), saved), relpipe.predict(folder, saved))


def test_a_number_stays_a_number_and_its_decimal_mark_is_remembered(tmp_path):
    node = pd.DataFrame(
        {"id": range(60), "x": [f"{at // 20},{at:03}5" for at in range(60)], "label": ["a"] * 20 + ["b"] * 40}
    )
    model = relpipe.fit(save(tmp_path / "then", {"node": node}), "node.label", method="ic")
    today = pd.DataFrame({"id": [1, 2, 3], "x": ["0,005", "2,050", "soon"], "label": None})
    found = relpipe.predict(save(tmp_path / "now", {"rows": today}), model)
    assert found["prediction"].tolist()[:2] == ["a", "b"] and '"soon"' in found.attrs["warnings"][0]


@pytest.mark.parametrize(
    ("table", "column", "said"),
    [
        ("customer", "x", '"x", which table "customer"'),
        ("link", "target", '"target"'),
        ("purchase", None, 'table "purchase"'),
    ],
)
def test_what_is_missing_is_named(table, column, said, saved, tmp_path):
    tables = shop()[0]
    dropped = tables.pop(table)
    result = run("predict", save(tmp_path, tables | ({table: dropped.drop(columns=column)} if column else {})), saved)
    assert result.exit_code == 1 and said in result.stderr


def test_without_the_target_column_every_row_is_predicted(saved):
    tables = shop()[0]
    found = relpipe.predict(tables | {"customer": tables["customer"].drop(columns="segment")}, saved)
    assert len(found) == len(tables["customer"]) and 'no column "segment"' in found.attrs["warnings"][0]


def test_a_new_class_is_reported_and_its_rows_are_not_predicted(saved):
    tables = shop()[0]
    blank = tables["customer"]["segment"].isna()
    tables["customer"].loc[(~blank).idxmax(), "segment"] = "z"
    found = relpipe.predict(tables, saved, explain=True)
    assert found["id"].tolist() == blank.index[blank].tolist() and '"z" (1 row)' in found.attrs["warnings"][0]


def test_labels_that_an_export_respelled_are_the_same_classes():
    tables, _ = network()
    numbered = tables["node"]["label"].map({"a": 1, "b": 2, "c": 10})
    then, now = (tables | {"node": tables["node"].assign(label=numbered.astype(it))} for it in ("Int64", float))
    model = relpipe.fit(then, "node.label", method="drn")
    pd.testing.assert_frame_equal(relpipe.predict(now, model), relpipe.classify(then, "node.label", method="drn"))


def test_a_column_whose_values_are_all_new_is_reported(saved):
    tables = shop()[0]
    tables["customer"]["color"] = "dark " + tables["customer"]["color"]
    assert any('No value of "color"' in each for each in relpipe.predict(tables, saved).attrs["warnings"])


def test_a_table_that_came_empty_is_reported(saved):
    tables = shop()[0]
    found = relpipe.predict(tables | {"purchase": tables["purchase"].head(0)}, saved)
    assert any('"purchase", which the model reads, has no rows' in each for each in found.attrs["warnings"])


def test_a_fully_labeled_target_fits_and_leaves_only_a_header(tmp_path):
    source, output = save(tmp_path / "source", network(known=1)[0]), tmp_path / "source" / "out.csv"
    assert run("fit", source, "node.label", "-o", tmp_path / "model").exit_code == 0
    for _ in range(2):
        result = run("predict", source, tmp_path / "model", "-o", output)
        assert "Nothing to predict" in result.stderr and output.read_text() == "id,prediction,probability,p_a,p_b,p_c\n"


@pytest.mark.slow
def test_rules_are_kept_in_the_model(folder, tmp_path):
    rules = tmp_path / "own.mln"
    rules.write_text("link(x, y) ^ segment(x, c) => segment(y, c)\ncolor(x, +k) => segment(x, +c)\n")
    expected = relpipe.classify(folder, TARGET, method="mln", rules=rules, explain=True)
    relpipe.fit(folder, TARGET, method="mln", rules=rules, output=tmp_path / "model")
    rules.unlink()
    pd.testing.assert_frame_equal(relpipe.predict(folder, tmp_path / "model", explain=True), expected)
    assert expected["reasons"].str.contains("link(x, y)", regex=False).any()


@pytest.mark.slow
def test_a_very_deep_tree_is_saved(tmp_path):
    node = pd.DataFrame({"id": range(9000), "x": np.arange(9000) / 2, "label": np.tile(np.repeat(["a", "b"], 30), 150)})
    node.loc[::50, "label"] = None
    model = relpipe.fit({"node": node}, "node.label", method="ic", learner="c45", output=tmp_path / "model")
    assert max(rule.count(" and ") for rule in model._fitted.describe()) > 250
    pd.testing.assert_frame_equal(*(relpipe.predict({"node": node}, it) for it in (model, tmp_path / "model")))


def test_a_foreign_learner_predicts_and_is_not_saved(folder, tmp_path):
    with pytest.raises(relpipe.UsageError, match="LogisticRegression cannot be saved"):
        relpipe.fit(folder, TARGET, learner=LogisticRegression(), output=tmp_path / "model")
    options = {"method": "ic", "learner": DecisionTreeClassifier()}
    model = relpipe.fit(folder, TARGET, **options)
    pd.testing.assert_frame_equal(relpipe.predict(folder, model), relpipe.classify(folder, TARGET, **options))
    with pytest.raises(relpipe.UsageError, match="cannot be saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_neither_the_source_nor_the_model_is_written_over(folder, saved):
    assert "part of the source" in run("fit", folder, TARGET, "-o", folder / "link.csv").stderr
    assert "same file" in run("predict", folder, saved, "-o", saved, "--format", "csv").stderr
