"""The public data sets, as they come."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import protocol
import relpipe
from helpers import dataset_of, foreign_keys, rows

JOINT = ["gibbs", "cautious-ica", "lbp", "mean-field", "mln"]
# Each floor is at least .015 under the figure in docs/results.md, and two standard errors under it on a small set.
FLOORS = {
    "cora": {"ic": 0.745, "drn": 0.825, "ica": 0.86, "rdn": 0.83, "wvrn": 0.85} | dict.fromkeys(JOINT, 0.855),
    "citeseer": {"ic": 0.71, "drn": 0.67, "ica": 0.745, "wvrn": 0.695},
    "minesweeper": {"auto": 0.92},
    "chinook": {"auto": 0.965},
    "mutagenesis": {"auto": 0.81},
    "uw-cse": {"auto": 0.90},
}


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("name", FLOORS)
def test_accuracy_under_the_dense_protocol(name, data, tmp_path):
    scores = protocol.scores(name, list(FLOORS[name]), tmp_path, folds=1 if name == "chinook" else 5)
    assert {method: score for method, score in scores.items() if score < FLOORS[name][method]} == {}


@pytest.mark.parametrize(
    ("name", "split", "floor"),
    [("cora", "dense", 0.88), ("cora", "sparse", 0.81), ("citeseer", "sparse", 0.69), ("imdb-netkit", "dense", 0.83)],
)
def test_auto_is_accurate_and_calibrated_on_linked_rows(name, split, floor, data, tmp_path):
    [folds] = protocol.trials(name, ["auto"], tmp_path, split).values()
    assert protocol.score(name, folds) >= floor
    assert split == "sparse" or protocol.calibration_error(folds) < 0.05


def test_links_between_classes_do_little_harm(data, tmp_path):
    scores = protocol.scores("webkb-cornell", ["ic", "ic:rbc", "auto", "ica", "rdn", *JOINT], tmp_path)
    content = {method: scores["ic:rbc" if method == "rdn" else "ic"] for method in scores if ":" not in method}
    assert {method: scores[method] for method in content if scores[method] < content[method] - 0.04} == {}


def test_ica_beats_the_neighbor_vote_on_a_dense_real_graph(data, tmp_path):
    scores = protocol.scores("imdb-netkit", ["drn", "ica"], tmp_path)
    assert scores["ica"] > scores["drn"]


def test_citeseers_odd_links_are_reported(data):
    said = " ".join(relpipe.evaluate(data / "citeseer", "node.label", methods="drn").warnings)
    assert '17 of 4,732 rows of "cites"' in said and "124 self-links" in said


def test_coras_authors_join_it_as_an_indirect_path(data, tmp_path):
    for path in [*(data / "cora").iterdir(), data / "cora-authors" / "paper_author.csv"]:
        shutil.copyfile(path, tmp_path / path.name)
    relations = dataset_of(tmp_path, "node.label").evidence.relations
    assert [each.name for each in relations if not each.direct] == ["paper_author.author"]


def test_financial_has_its_seven_keys_and_no_other(data):
    assert foreign_keys(relpipe.schema(data / "financial")) == {
        *(f"{table}.account_id -> account.account_id" for table in ("disp", "loan", "order")),
        *(f"{table}.district_id -> district.A1" for table in ("account", "client")),
        "card.disp_id -> disp.disp_id",
        "disp.client_id -> client.client_id",
    }


def test_financials_dates_and_question_marks(data):
    sql = "select min(date)::varchar, (select count(A12) from district), min(issued)::varchar from loan, card"
    assert rows(data / "financial", sql) == [("1993-07-05", 76, "1993-11-07")]


def test_mutagenesis_has_its_three_keys(data):
    assert foreign_keys(relpipe.schema(data / "mutagenesis")) == {
        "atom.molecule_id -> molecule.molecule_id",
        "bond.atom1_id -> atom.atom_id",
        "bond.atom2_id -> atom.atom_id",
    }


def test_twitchs_links_join_new_id(data):
    assert foreign_keys(relpipe.schema(data / "twitch")) == {
        f"{column} -> ENGB_target.new_id" for column in ("ENGB_edges.from", "ENGB_edges.to", "ENGB_features.new_id")
    }


def test_chinooks_keys_are_found_again_in_plain_csv(data, tmp_path):
    path = data / "chinook" / "Chinook_Sqlite.sqlite"
    declared = set()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        for (table,) in connection.execute("select name from sqlite_master where type = 'table'").fetchall():
            pd.read_sql(f"select * from {table}", connection).to_csv(tmp_path / f"{table}.csv", index=False)
            declared |= {
                f"{table}.{key[3]} -> {key[2]}.{key[4]}"
                for key in connection.execute(f"pragma foreign_key_list({table})")
            }
    assert foreign_keys(relpipe.schema(path)) == declared and len(declared) == 11
    assert foreign_keys(relpipe.schema(tmp_path)) == declared


def test_uw_cse_warns_that_student_gives_professor_away(data):
    warnings = relpipe.evaluate(data / "uw-cse", "person.professor", methods="majority").warnings
    assert any('"person.student" predicts' in each and "--ignore person.student" in each for each in warnings)


@pytest.mark.parametrize("name", ["cora", "citeseer", "imdb-netkit"])
def test_links_are_found_to_help(name, data):
    found = relpipe.diagnose(data / name, protocol.TARGETS[name])
    assert found.verdict == "collective"
    assert name != "cora" or found.paths[0].pairs == 10_556


def test_coras_first_picks_are_those_of_pymrmr(data):
    picks = relpipe.select(data / "cora", "node.label", features="10%")["name"].str.extract(r"'(w\d+)'")[0]
    assert (picks[:5].tolist(), len(picks)) == (["w495", "w581", "w774", "w750", "w1263"], 143)


def test_a_random_link_table_is_dropped_from_cora(data):
    with relpipe.connect(data / "cora") as cora:
        tables = {name: relpipe.query(cora, f"from {name}") for name in ("node", "node_word", "cites")}
    ends = np.random.default_rng(0).choice(tables["node"]["id"], (2, 5429))
    noisy = tables | {"chance": pd.DataFrame({"source": ends[0], "target": ends[1]})}
    links = relpipe.select(noisy, "node.label", features="100%", select_links=True).attrs["links"]
    assert ({it["path"] for it in links}, {it["path"] for it in links if it["kept"]}) == (
        {"cites", "chance"},
        {"cites"},
    )
    clean = relpipe.evaluate(tables, "node.label", methods="ica").results[1]
    selected = relpipe.evaluate(noisy, "node.label", methods="ica", select_links=True).results[1]
    assert selected.accuracy == pytest.approx(clean.accuracy, abs=0.005)


@pytest.mark.parametrize("task", ["top3", "churn"])
def test_history_reaches_its_targets(task, data, tmp_path):
    """The other four take minutes, and are in benchmarks/forecasts.py."""
    assert protocol.forecast_score(task, tmp_path)[0] >= protocol.FORECASTS[task][2]


@pytest.mark.parametrize("name", protocol.SERIES)
def test_series_reach_their_targets(name, data, tmp_path):
    steps, most, _ = protocol.SERIES[name]
    source, kept, deleted = protocol.past_series(name, tmp_path)
    found = relpipe.forecast(source, "observation.series_id", steps=steps, metric="mae", **protocol.SERIES_QUESTION)
    mase, coverage = protocol.mase(found, kept, deleted)
    assert mase <= most and 0.85 <= coverage <= 0.95
