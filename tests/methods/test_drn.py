import pandas as pd
import pytest

import relpipe
from helpers import accuracy, frames, write

# 0 is the row to predict. One link away: 1 (a), 2 (a), 3 (b). Two away: 4, 5, 6 (b). 7 is alone, and 8 and 9 apart.
TABLES = frames(
    node={"id": range(10), "label": [None, "a", "a", "b", "b", "b", "b", None, "c", "c"]},
    link={"source": [0, 2, 0, 1, 5, 3, 1, 1, 0, 8], "target": [1, 0, 3, 4, 2, 6, 2, 0, 1, 9]},
)


def votes(source, row=0, **options):
    """Undoes the smoothing, in which the prior is worth 0.9 of a vote."""
    found = relpipe.classify(source, "node.label", method="drn", **options).set_index("id").loc[row]
    total = 0.9 * 0.25 / found["p_c"]
    return found["prediction"], (
        round(found["p_a"] * total - 0.9 * 0.25, 6),
        round(found["p_b"] * total - 0.9 * 0.5, 6),
    )


def test_each_known_neighbor_votes_once_whatever_the_direction_or_repeats():
    assert votes(TABLES) == ("a", (2, 1))


def test_up_to_two_hops():
    assert votes(TABLES, hops=2) == ("b", (2, 4))


def test_exactly_two_hops_leaves_out_rows_that_are_also_nearer():
    assert votes(TABLES, hops=2, exact_hops=True) == ("b", (0, 3))


def test_without_a_known_neighbor_it_gives_the_priors():
    alone = relpipe.classify(TABLES, "node.label", method="drn").set_index("id").loc[7]
    assert alone[["p_a", "p_b", "p_c"]].tolist() == pytest.approx([2 / 8, 4 / 8, 2 / 8])


def test_a_shared_entity_does_not_vote_but_a_direct_group_does(tmp_path):
    tables = {"node": TABLES["node"].assign(team_id=[1, 1, 1, 2, 2, 2, 2, 2, 3, 3])}
    assert votes(tables) == ("b", (0, 0))
    schema = write(tmp_path, s_toml='version = 1\n[tables.node.columns]\nteam_id = "group"') / "s.toml"
    assert votes(tables, schema=schema) == ("a", (2, 0))


def test_hops_cross_groups_and_links_alike(tmp_path):
    tables = frames(
        node={"id": range(10), "label": TABLES["node"]["label"], "team_id": [1, 1, 5, 2, 2, 2, 6, 7, 3, 3]},
        link={"source": [1, 8], "target": [3, 9]},
    )
    schema = write(tmp_path, s_toml='version = 1\n[tables.node.columns]\nteam_id = "group"') / "s.toml"
    assert votes(tables, schema=schema, hops=3) == ("b", (1, 3))
    assert votes(tables, schema=schema, hops=3, exact_hops=True) == ("b", (0, 2))


def test_where_direction_carries_the_label_it_classifies_by_role():
    """Advisers are professors. Each has three students, so a vote of neighbors would always be wrong."""
    truth = pd.Series(["professor"] * 20 + ["student"] * 60)
    tables = frames(
        person={"id": range(80), "role": truth.where(truth.index % 7 != 0)},
        advises={"source": list(range(20)) * 3, "target": range(20, 80)},
    )
    predictions = relpipe.classify(tables, "person.role", method="drn")
    assert accuracy(predictions, truth) == 1
    assert "if exists(advises.target) and not exists(advises.source) then professor" in predictions.attrs["model"][1]
