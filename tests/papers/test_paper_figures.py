"""Figures 2 to 5 of Dhurandhar and Dobra."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

import relpipe
from helpers import FIXTURES, foreign_keys, network, rows

AUTHOR1 = "exists(author.Name = 'author1')"


def cells(figure, condition):
    found = rows(FIXTURES / figure, f"select value, label, count from contingency where {condition}", "paper.area")
    return {(value, label): count for value, label, count in found}


def test_figure_2_has_title_as_its_key_and_paper_title_refers_to_it():
    schema = relpipe.schema(FIXTURES / "figure2")
    assert {table.name: table.primary_key for table in schema.tables} == {"author": (), "paper": ("Title",)}
    assert foreign_keys(schema) == {"author.Paper Title -> paper.Title"}


def test_figure_3c_is_the_literal_join():
    assert rows(FIXTURES / "figure3", "select Title, Area, Name from join_author order by all", "paper.area") == [
        ("paper1", "AI", "author1"),
        ("paper2", "AI", "author1"),
        ("paper3", "AI", "author1"),
        ("paper3", "AI", "author2"),
        ("paper4", "Graphics", "author2"),
        ("paper5", "Graphics", "author2"),
    ]


def test_exists_author1_is_true_for_paper1_and_false_for_paper4():
    found = dict(rows(FIXTURES / "figure3", f'select Title, "{AUTHOR1}" from universal', "paper.area"))
    assert found == {"paper1": True, "paper2": True, "paper3": True, "paper4": False, "paper5": False}


def test_figure_3d_counts():
    assert cells("figure3", f"feature = $${AUTHOR1}$$") == {("true", "AI"): 3, ("false", "Graphics"): 2}


def test_chi_square_of_figure_3d_counts_its_empty_cells():
    sql = f"select chi_square, coefficient from autocorrelation where feature = $${AUTHOR1}$$"
    expected = chi2_contingency([[3, 0], [0, 2]], correction=False).statistic
    [found] = rows(FIXTURES / "figure3", sql, "paper.area")
    assert found == pytest.approx((expected, math.sqrt(expected / (5 + expected))))


def test_in_figure_5_authors_say_nothing_and_citations_everything():
    assert set(cells("figure5", f"feature = $${AUTHOR1}$$").values()) == {1}
    assert cells("figure5", "path = 'cites' and feature is null") == {("AI", "AI"): 2, ("Graphics", "Graphics"): 2}
    assert cells("figure5", "path = 'author.Name' and feature is null") == {
        ("AI", "Graphics"): 2,
        ("Graphics", "AI"): 2,
    }


def test_every_chi_square_equals_scipys():
    tables, _ = network(120, homophily=1)  # links never join two classes, so their tables have empty cells
    with relpipe.connect(tables) as database:
        counts = relpipe.query(database, "select * from contingency", target="node.label").fillna({"feature": ""})
        found = relpipe.query(database, "select * from autocorrelation", target="node.label").fillna({"feature": ""})
    assert len(found) == 7  # x, three colors, and the links in each direction and in both
    for row in found.itertuples():
        mine = counts[(counts["path"] == row.path) & (counts["feature"] == row.feature)]
        expected = chi2_contingency(mine.pivot_table("count", "value", "label", fill_value=0), correction=False)
        assert (row.chi_square, row.degrees_of_freedom) == (pytest.approx(expected.statistic), expected.dof)


def test_a_number_is_counted_in_quintiles():
    node = pd.DataFrame({"id": range(100), "x": np.arange(100) / 2, "label": ["a"] * 40 + ["b"] * 60})
    assert rows({"node": node}, "select value, label, count from contingency order by all", "node.label") == [
        ("0.0 to 9.5", "a", 20),
        ("10.0 to 19.5", "a", 20),
        ("20.0 to 29.5", "b", 20),
        ("30.0 to 39.5", "b", 20),
        ("40.0 to 49.5", "b", 20),
    ]


def test_macros_agree_with_scipy_and_scikit_learn():
    table = pd.DataFrame({"first": list("aaabbbccccd"), "the second": list("xxyyyyzzxzz")})
    crossed = pd.crosstab(table["first"], table["the second"])
    arguments = "('t', 'FIRST', 'the second')"
    with relpipe.connect({"t": table}) as database:
        assert set(rows(database, f"from contingency_table{arguments}")) == {
            (*key, count) for key, count in crossed.stack().items() if count
        }
        [(statistic,)] = rows(database, f"select chi_square from chi_square{arguments}")
        [(information,)] = rows(database, f"from mutual_information{arguments}")
    assert statistic == pytest.approx(chi2_contingency(crossed, correction=False).statistic)
    assert information == pytest.approx(mutual_info_score(table["first"], table["the second"]))
