"""Reasons, the terminal and the report speak of rows by name, and columns of one role share a path."""

import re

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import frames, rows, run, save

GENRES = ["Polka", "Zydeco", "Fado"]


def music():
    random = np.random.default_rng(0)
    album = np.arange(360) // 6
    genre = pd.Series(701 + random.integers(3, size=60)[album], dtype="Int64")
    return frames(
        genre={"genre_id": [701, 702, 703], "name": GENRES},
        album={"album_id": 5000 + np.arange(60), "title": [f"Suite {a}{b}" for a in "ABCDEF" for b in "abcdefghij"]},
        track={"track_id": range(360), "album_id": 5000 + album, "genre_id": genre.mask(genre.index % 6 == 0)},
    )


@pytest.mark.parametrize("method", ["wvrn", "ic", "ica"])
def test_reasons_give_names_while_the_columns_keep_the_key(method, tmp_path):
    relpipe.fit(music(), "track.genre_id", method=method, output=tmp_path / "model")
    found = relpipe.predict(music(), tmp_path / "model", explain=True)
    assert set(found["prediction"]) == {701, 702, 703} and "p_701" in found
    assert not found["reasons"].str.contains(r"_id|70\d|50\d\d").any()
    assert found["reasons"].str.contains("Suite" if method == "ic" else "|".join(GENRES)).all()


def test_the_terminal_and_the_report_name_the_classes(tmp_path):
    source = save(tmp_path / "music", music())
    shown, as_csv = (
        run("classify", source, "track.genre_id", "--method", "drn", "--format", it).stdout for it in ("table", "csv")
    )
    assert all(it in shown and it not in as_csv for it in GENRES)
    relpipe.report(source, "track.genre_id", method="drn", methods="drn").save(tmp_path / "page.html")
    confusion = re.search('id="confusion".*?</table>', (tmp_path / "page.html").read_text(), re.DOTALL)[0]
    assert all(it in confusion for it in GENRES)


def test_a_code_without_a_name_comes_with_its_column():
    paper = {"id": range(6), "grade": pd.Series([17, 17, 17, 4, 4, None], dtype="Int64")}
    tables = frames(paper=paper, cites={"citing": [5, 5, 5, 3], "cited": [0, 1, 2, 4]})
    [reason] = relpipe.classify(tables, "paper.grade", method="drn", explain=True)["reasons"]
    assert reason == "below the usual rate of grade 4: 3 of 3 papers linked by cites have grade 17"


def films():
    """Each actor is in one film of each billing, so only the pooled path joins any two films."""
    troupe, turn = np.arange(180) // 3, np.arange(180) % 3
    style = pd.Series(np.random.default_rng(0).choice(["noir", "farce"], 60)[troupe])
    cast = {f"actor_{at + 1}": 3 * troupe + (turn + at) % 3 for at in range(3)}
    film = {"id": range(180), **cast, "style": style.mask(turn == 0)}
    return frames(film=film, actor={"id": range(180)}), style[turn == 0].tolist()


def test_columns_of_one_role_also_give_one_path(tmp_path):
    tables, truth = films()
    schema = tmp_path / "keys.toml"
    keys = ", ".join(f'{{ columns = ["actor_{it}"], references = "actor" }}' for it in "123")
    schema.write_text(f"version = 1\n[tables.film]\nforeign_keys = [{keys}]")
    assert ("actor_*",) in rows(tables, "select distinct path from memberships", "film.style", schema=schema)
    relpipe.fit(tables, "film.style", method="wvrn", schema=schema, output=tmp_path / "model")
    found = relpipe.predict(tables, tmp_path / "model", explain=True)
    assert found["prediction"].tolist() == truth
    assert found["reasons"].str.contains("films that share its actor").all()
