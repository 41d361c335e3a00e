"""Which embedding model is read, and how: its external data, its pooling, its revision and its cache."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import save
from relpipe._features.embeddings import cache
from relpipe._features.embeddings.model import Embedder
from tiny_models import VOCABULARY, hub, in_folder, model_files, table_of

pytestmark = [pytest.mark.usefixtures("embedding_cache"), pytest.mark.needs('the extra "text"')]
TEXT = "red cat blue dog"
CLS = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}


def things(size=80):
    random = np.random.default_rng(0)
    names = pd.Series([" ".join(random.choice(VOCABULARY[2:], 6)) for _ in range(size)])
    label = names.str.match("red|cat").map({True: "one", False: "other"}).mask(np.arange(size) % 4 == 0)
    return {"thing": pd.DataFrame({"id": range(size), "name": names, "label": label})}


def outputs(seed=0):
    return table_of(seed)[[VOCABULARY.index(word) for word in TEXT.split()]]


def vector_of(folder):
    """As a task gets it, through the cache."""
    return cache.embeddings(Embedder(folder), [TEXT])[0]


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


def test_each_pooling_is_followed_and_has_its_own_cache(tmp_path):
    tokens = outputs()
    for pooling, expected in [
        (None, tokens.mean(axis=0)),
        (CLS, tokens[0]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_lasttoken": False}, tokens.mean(axis=0)),
        ({"pooling_mode_max_tokens": True}, tokens.max(axis=0)),
        ({"pooling_mode_lasttoken": True}, tokens[-1]),
        ({"pooling_mode": "cls"}, tokens[0]),
        ({"pooling_mode": ["lasttoken"]}, tokens[-1]),
    ]:
        assert vector_of(in_folder(tmp_path / "m", model_files(pooling=pooling, more=["Normalize"]))) == unit(expected)


def test_the_pooling_is_found_where_the_modules_say_or_else_in_its_usual_folder(tmp_path):
    files = model_files(pooling=CLS)
    moved = {name.replace("1_", "5_"): content.replace(b"1_Pooling", b"5_Pooling") for name, content in files.items()}
    assert vector_of(in_folder(tmp_path / "moved", moved)) == unit(outputs()[0])
    del files["modules.json"]
    assert vector_of(in_folder(tmp_path / "bare", files)) == unit(outputs()[0])


@pytest.mark.parametrize("stated", [{}, {"pooling": CLS, "more": ["Dense"]}])
def test_a_graph_that_pools_for_itself_is_believed(stated, tmp_path):
    assert vector_of(in_folder(tmp_path / "m", model_files(own_output=True, **stated))) == unit(outputs().min(axis=0))


def test_a_graph_that_asks_for_positions_gets_them(tmp_path):
    files = model_files(looks_up="position_ids", pooling={"pooling_mode_lasttoken": True})
    assert vector_of(in_folder(tmp_path / "m", files)) == unit(table_of(0)[3])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (model_files(pooling={"pooling_mode_weightedmean_tokens": True}), 'uses the pooling "weightedmean_tokens"'),
        (model_files(pooling=CLS | {"pooling_mode_max_tokens": True}), 'uses the pooling "cls", "max"'),
        (model_files(pooling=CLS, more=["Dense"]), 'uses the module "sentence_transformers.models.Dense"'),
        (model_files(pooling={}), "sets no mode"),
        (model_files(pooling=CLS) | {"modules.json": b"[{"}, "has a damaged modules.json"),
        (model_files() | {"modules.json": model_files(pooling=CLS)["modules.json"]}, 'needs "1_Pooling/config.json"'),
        (model_files() | {"onnx/model.onnx": model_files(data="w.bin")["onnx/model.onnx"]}, 'needs "onnx/w.bin"'),
        (model_files(data="../../w.bin"), "outside its folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_followed_is_refused_by_name(files, message, tmp_path):
    with pytest.raises(relpipe.DataError, match=message):
        relpipe.classify(things(), "thing.label", embed=in_folder(tmp_path / "m", files))


@pytest.mark.parametrize(
    "where", [{"data": "model.onnx_data"}, {"data": "parts/weights.bin"}, {"data": "w", "in_constant": True}], ids=str
)
def test_other_external_data_is_another_model(where, tmp_path):
    folder = in_folder(tmp_path / "m", model_files(**where))
    relpipe.fit(things(), "thing.label", method="ic", embed=folder, output=tmp_path / "saved")
    assert len(relpipe.predict(things(), tmp_path / "saved")) == 20
    assert vector_of(folder) == unit(outputs().mean(axis=0))
    in_folder(folder, model_files(1, **where))
    assert vector_of(folder) == unit(outputs(1).mean(axis=0))
    with pytest.raises(relpipe.DataError, match=f'another checksum for "{where["data"]}"'):
        relpipe.predict(things(), tmp_path / "saved")


def in_format_3(path, older):
    with zipfile.ZipFile(path) as new, zipfile.ZipFile(older, "w") as old:
        document = json.loads(new.read("model.json")) | {"version": 3}
        for field in ("external_data", "revision", "pooling"):
            del document["recipe"]["embedding"][field]
        for name in new.namelist():
            old.writestr(name, json.dumps(document) if name == "model.json" else new.read(name))
    return older


def test_a_saved_model_keeps_the_pooling_of_its_fit(tmp_path):
    folder = in_folder(tmp_path / "m", model_files(data="model.onnx_data"))
    model = relpipe.fit(things(), "thing.label", method="ic", embed=folder, output=tmp_path / "new")
    expected = relpipe.predict(things(), model)
    in_folder(folder, model_files(data="model.onnx_data", pooling=CLS))
    assert not relpipe.classify(things(), "thing.label", method="ic", embed=folder).equals(expected)
    assert relpipe.predict(things(), tmp_path / "new").equals(expected)
    found = relpipe.predict(things(), in_format_3(tmp_path / "new", tmp_path / "old"))
    assert found.equals(expected) and 'without the checksum of "model.onnx_data"' in found.attrs["warnings"][0]


def in_process(*words, **environment):
    unset = ("ORT_DISABLE_TELEMETRY", "CI", "XDG_CACHE_HOME", "HF_HUB_CACHE")
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    environment = inherited | {name: str(value) for name, value in environment.items()}
    done = subprocess.run([sys.executable, "-m", "relpipe", *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_nothing_but_the_cache_of_vectors_is_left_on_the_disk(tmp_path):
    source, folder, home = save(tmp_path / "in", things()), in_folder(tmp_path / "m", model_files()), tmp_path / "home"
    home.mkdir()
    in_process("classify", source, "thing.label", "--method", "ic", "--embed", folder, HOME=home)
    assert [path.parent for path in home.rglob("*") if path.is_file()] == [home / ".cache" / "relpipe" / "embeddings"]


def test_a_model_from_the_hub_is_fetched_whole_and_once_and_keeps_its_revision(tmp_path):
    source, saved = save(tmp_path / "in", things()), tmp_path / "saved"
    commits = {"a" * 40: model_files(data="parts/weights.bin", pooling=CLS)}
    words = [source, "thing.label", "--method", "ic", "--format", "csv", "--embed"]
    expected = in_process("classify", *words, in_folder(tmp_path / "copy", commits["a" * 40]))
    with hub(commits) as (url, requests):
        in_process("fit", *words, "maker/tiny", "-o", saved, HF_ENDPOINT=url, HF_HOME=tmp_path / "first")
        requests.clear()
        assert in_process("classify", *words, "maker/tiny", HF_ENDPOINT=url, HF_HOME=tmp_path / "first") == expected
        assert requests == []
        commits["b" * 40] = model_files(1, data="parts/weights.bin")
        elsewhere = {"HF_ENDPOINT": url, "HF_HOME": tmp_path / "second", "XDG_CACHE_HOME": tmp_path / "second"}
        assert in_process("predict", source, saved, "--format", "csv", **elsewhere) == expected
