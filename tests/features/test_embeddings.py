"""--embed, on the real model."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, features, save
from relpipe._features.embeddings.model import Embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
pytestmark = pytest.mark.usefixtures("embedding_cache")
needs_model = pytest.mark.needs("a model from the hub")
ANIMALS = (
    "dog cat horse cow sheep goat lion tiger bear wolf fox rabbit deer zebra monkey camel otter badger donkey moose"
)
FOODS = "pasta soup bread cheese pizza salad rice cake pie noodles stew butter yogurt ham egg taco sushi curry jam nut"
WORDS = [f"a small {it}" for it in f"{ANIMALS} {FOODS}".split()]
TRUTH = pd.Series(["animal"] * 20 + ["food"] * 20)
THINGS = {"thing": pd.DataFrame({"id": range(40), "name": WORDS, "label": TRUTH.mask(np.arange(40) % 4 == 0)})}


@pytest.fixture
def folder(tmp_path):
    from huggingface_hub import hf_hub_download

    (tmp_path / "model" / "onnx").mkdir(parents=True)
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        shutil.copyfile(hf_hub_download(MODEL, name), tmp_path / "model" / name)
    return tmp_path / "model"


@needs_model
def test_the_similarities_are_those_that_the_models_makers_give():
    """They are in the Quickstart of Sentence Transformers, for the model before it was quantized."""
    embedder = Embedder(MODEL)
    found = embedder.embed(["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."])
    assert (found @ found.T)[np.triu_indices(3)] == pytest.approx([1, 0.6660, 0.1046, 1, 0.1411, 1], abs=0.03)
    assert embedder.embed(["It's so sunny outside!"])[0].tolist() == found[1].tolist()


@needs_model
def test_meaning_carries_over_to_words_that_no_known_row_has(embedding_cache, monkeypatch):
    found = relpipe.classify(THINGS, "thing.label", embed=MODEL, explain=True)
    assert accuracy(found, TRUTH) >= 0.9 > accuracy(relpipe.classify(THINGS, "thing.label"), TRUTH)
    assert found["reasons"].str.contains(": the meaning of name points to").all()
    with closing(sqlite3.connect(next(embedding_cache.iterdir()))) as stored:
        assert stored.execute("select count(*) from embeddings").fetchone() == (40,)

    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    more = pd.DataFrame({"id": [40, 41], "name": "a small hamster"})
    relpipe.classify({"thing": pd.concat([THINGS["thing"], more])}, "thing.label", embed=MODEL)
    assert [it for it in embedded if it != "a"] == ["a small hamster"]


@needs_model
def test_the_vectors_of_children_and_of_neighbors_serve_a_row(engine):
    shop = THINGS["thing"].drop(columns="name")
    note = pd.DataFrame({"note_id": range(100, 140), "shop_id": range(40), "body": WORDS})
    note = pd.concat([note, note.assign(note_id=range(200, 240), body=[f"{it} here" for it in WORDS])])
    found = relpipe.classify({"shop": shop, "note": note}, "shop.label", embed=MODEL, engine=engine)
    assert accuracy(found, TRUTH) >= 0.9
    if engine == "duckdb":
        both = pd.concat([THINGS["thing"].assign(label=None), shop.assign(id=range(40, 80))])
        link = pd.DataFrame({"source": range(40), "target": range(40, 80)})
        found = relpipe.classify(
            {"node": both, "link": link}, "node.label", embed=MODEL, split="kfold", method="stacked"
        )
        assert accuracy(found[found["id"] >= 40], pd.concat([TRUTH, TRUTH], ignore_index=True)) >= 0.9


@needs_model
def test_a_model_file_names_its_embedding_model_and_refuses_another(folder, tmp_path):
    relpipe.fit(THINGS, "thing.label", embed=folder, output=(path := tmp_path / "saved"))
    expected = relpipe.classify(THINGS, "thing.label", embed=MODEL)
    assert relpipe.predict(THINGS, path).equals(expected)
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(relpipe.DataError, match=r"which is not there. Name a copy"):
        relpipe.predict(THINGS, path)
    assert relpipe.predict(THINGS, path, embed=moved).equals(expected)
    with (moved / "tokenizer.json").open("a") as file:
        file.write(" ")
    with pytest.raises(relpipe.DataError, match=r"has the checksum .* or fit again"):
        relpipe.predict(THINGS, path, embed=moved)


@needs_model
def test_a_folder_that_is_no_model_says_what_to_do(folder, embedding_cache):
    weights = (folder / "onnx" / "model_quantized.onnx").rename(folder / "onnx" / "model.onnx")
    assert not any("embedding" in name for _, name in features(THINGS, "thing.label")) and not embedding_cache.exists()
    assert accuracy(relpipe.classify(THINGS, "thing.label", embed=folder), TRUTH) >= 0.9
    weights.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(relpipe.DataError, match=r"cannot be run .* Copy it again"):
        relpipe.classify(THINGS, "thing.label", embed=folder)
    weights.unlink()
    with pytest.raises(
        relpipe.DataError, match=r"needs tokenizer.json, and onnx/model_quantized.onnx or onnx/model.onnx"
    ):
        relpipe.classify(THINGS, "thing.label", embed=folder)
    with pytest.raises(relpipe.UsageError, match="neither a folder nor a name on the model hub"):
        relpipe.classify(THINGS, "thing.label", embed=folder / "absent")


@needs_model
def test_without_a_network_only_a_model_that_is_not_yet_here_fails(folder, tmp_path):
    def offline(**environment):
        words = [sys.executable, "-m", "relpipe", "classify", save(tmp_path / "things", THINGS), "thing.label"]
        environment = os.environ | {"HF_HUB_OFFLINE": "1"} | environment
        return subprocess.run([*words, "--embed", MODEL], env=environment, capture_output=True, text=True, check=False)

    assert offline().returncode == 0
    failed = offline(HF_HUB_CACHE=str(tmp_path / "empty"))
    assert failed.returncode == 1 and failed.stderr.startswith("Error: cannot download the embedding model")
    assert "--embed FOLDER" in failed.stderr


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None if name == "onnxruntime" else find_spec(name))
    with pytest.raises(relpipe.UsageError, match=r'pip install "\.\[text\]"'):
        relpipe.classify(THINGS, "thing.label", embed=MODEL)


def test_a_model_without_embeddings_takes_none():
    with pytest.raises(relpipe.UsageError, match="fitted without"):
        relpipe.predict(THINGS, relpipe.fit(THINGS, "thing.label", method="ic"), embed=MODEL)
