"""The model file: its schema, its validation and its migrations."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import FIXTURES, run, save, shop
from relpipe._persistence import migrations
from relpipe._persistence.model_format import PARTS, VERSION

TARGET = "customer.segment"
OLDEST = FIXTURES / "models-1"  # it also holds the tables and the expected predictions of every version
EXPECTED = pd.read_csv(OLDEST / "expected.csv")
NAMES = sorted(set(EXPECTED["model"]))
# The saved mln draws 20 samples, too few for the single chain of its day. That chain gave these after 20,000.
MARGINALS = [0.08, 0, 0.01, 1, 0.98, 0.44, 1, 0, 0.03, 0, 0, 0.99, 1, 0.99, 0, 1, 0.99, 0.69, 0.96, 0.98, 0, 0.16]
THIRD = FIXTURES / "models-3"  # it holds the tables and the expected predictions of the models that began there


@pytest.fixture(params=[3, *(pytest.param(it, marks=pytest.mark.slow) for it in range(4, VERSION + 1))])
def models(request):
    """The folder of each format from the third on."""
    return FIXTURES / f"models-{request.param}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("shop"), shop()[0])


@pytest.fixture(scope="module")
def saved(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "shop.relpipe"
    relpipe.fit(folder, TARGET, method="ica", output=path)
    return path


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("version", [1, *(pytest.param(it, marks=pytest.mark.slow) for it in range(2, VERSION + 1))])
def test_the_files_of_every_format_version_still_predict_the_same(version):
    """fixtures/README.md says how they were made. They are never made again."""
    for name, expected in EXPECTED.groupby("model"):
        path = FIXTURES / f"models-{version}" / f"{name}.relpipe"
        assert json.loads(entries(path)["model.json"])["version"] == version
        found = relpipe.predict(OLDEST / "shop", path)
        wanted = pytest.approx(MARGINALS, abs=0.1) if name == "mln" else pytest.approx(expected["p_a"], abs=1e-4)
        assert found["p_a"].to_numpy() == wanted, name


def test_a_file_with_a_profile_and_an_estimate_keeps_both(models):
    model = relpipe.Model.load(models / "profiled.relpipe")
    found, expected = (
        relpipe.predict(OLDEST / "shop", model, strict=True),
        pd.read_csv(THIRD / "profiled.csv"),
    )
    assert found["p_a"].to_numpy() == pytest.approx(expected["p_a"], abs=1e-4)
    assert found.attrs["warnings"] == [] and found.attrs["expected"]["metric"] == "log-loss"


@pytest.mark.parametrize(("name", "expected"), list(pd.read_csv(THIRD / "numbers.csv").groupby("model")))
def test_the_files_of_numbers_still_predict_the_same(name, expected, models):
    found = relpipe.predict(THIRD / "homes", models / f"{name}.relpipe")
    assert found.to_numpy(float) == pytest.approx(expected.drop(columns="model").to_numpy(float), rel=1e-4)


def test_a_file_with_a_precision_still_accepts_the_same_rows(models):
    found = relpipe.predict(OLDEST / "shop", models / "precise.relpipe")
    assert found["accepted"].tolist() == pd.read_csv(THIRD / "precise.csv")["accepted"].tolist()


@pytest.mark.parametrize("name", ["churn", "spend", "snapshot", "spend-exported"])
def test_the_files_with_history_still_predict_the_same(name, models):
    found = relpipe.predict(THIRD / "store", models / f"{name}.relpipe")
    expected = pd.read_csv(THIRD / f"{name}.csv")
    assert found.iloc[:, -2:].to_numpy() == pytest.approx(expected.iloc[:, -2:].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("name", ["text", pytest.param("embedded", marks=pytest.mark.needs("a model from the hub"))])
def test_the_files_with_text_still_predict_the_same(name, models, embedding_cache):
    found = relpipe.predict(THIRD / "notes", models / f"{name}.relpipe")
    expected = pd.read_csv(THIRD / f"{name}.csv")["probability"]
    # A quantized model rounds otherwise on another processor.
    assert found["probability"].to_numpy() == pytest.approx(expected, abs=1e-4 if name == "text" else 0.05)


def test_the_file_with_late_rows_and_an_outage_still_predicts_the_same():
    fourth = FIXTURES / "models-4"
    found = relpipe.predict(fourth / "interrupted", fourth / "outage.relpipe")
    assert found["p_true"].to_numpy() == pytest.approx(pd.read_csv(fourth / "outage.csv")["p_true"], abs=1e-4)


@pytest.mark.parametrize(("name", "source"), [("demand", "stores"), ("rent", "rents"), ("band", "rents")])
def test_the_files_of_series_still_predict_the_same(name, source):
    fourth = FIXTURES / "models-4"
    found = relpipe.predict(fourth / source, fourth / f"{name}.relpipe").iloc[:, -3:]
    assert found.to_numpy() == pytest.approx(pd.read_csv(fourth / f"{name}.csv").iloc[:, -3:].to_numpy(), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "source"),
    [("late", "deliveries"), ("delivered", "deliveries"), ("ending", "subscriptions"), ("fare", "trips")],
)
def test_the_files_of_open_rows_endings_and_places_still_predict_the_same(name, source, tmp_path):
    fourth = FIXTURES / "models-4"
    relpipe.predict(fourth / source, fourth / f"{name}.relpipe", output=tmp_path / "found.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "found.csv"), pd.read_csv(fourth / f"{name}.csv"), atol=1e-4)


def test_the_file_with_records_and_a_sentinel_still_predicts_the_same():
    fourth = FIXTURES / "models-4"
    found = relpipe.predict(fourth / "orders", fourth / "records.relpipe")
    assert found["p_post"].to_numpy() == pytest.approx(pd.read_csv(fourth / "records.csv")["p_post"], abs=1e-4)


def test_every_older_version_has_a_migration():
    assert sorted(migrations.STEPS) == list(range(1, VERSION))


@pytest.mark.parametrize("name", sorted(path.stem for path in THIRD.glob("*.relpipe")))
def test_an_old_file_is_saved_as_the_current_fixture(name, tmp_path):
    """So no renaming in the code can change the format unnoticed. write_fixtures.py writes the current ones."""
    relpipe.Model.load((OLDEST if name in NAMES else THIRD) / f"{name}.relpipe").save(tmp_path / "model")
    found, expected = entries(tmp_path / "model"), entries(FIXTURES / f"models-{VERSION}" / f"{name}.relpipe")
    for files in (found, expected):  # LightGBM rewrites its own text a little from release to release
        files["model.json"] = json.loads(files["model.json"], object_hook=lambda it: it.get("$") == "lightgbm" or it)
    assert found == expected


def test_every_part_of_the_schema_is_in_a_fixture_that_loads():
    tags = {"model", "pair_model"}  # the document itself has no tag
    for path in (FIXTURES / f"models-{VERSION}").glob("*.relpipe"):
        relpipe.Model.load(path)
        json.loads(entries(path)["model.json"], object_hook=lambda each: tags.add(each.get("$")))
    assert set(PARTS) - tags == set()


def places(value, name=""):
    """Each container in a document, with each of its keys and that field's name. Of a list, the first item."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1)) if isinstance(value, list) else ()
    for key in keys:
        tag = value.get("$") if isinstance(value, dict) else None
        field = f"{name if tag in (None, 'vector', 'array', 'map') else tag}.{key}"
        yield value, key, field
        yield from places(value[key], field)


def damaged(files, document, tried):
    """The files of a model with one field null, or one array short. No field is damaged twice."""
    for container, key, field in places(document):
        value = container[key]
        if field in tried or value is None:
            continue
        tried.add(field)
        for change in [None, *([value[:-1]] if key == "values" and value else [])]:
            container[key] = change
            yield field, files | {"model.json": json.dumps(document)}
        container[key] = value
        if key == "number" and len(array := np.load(io.BytesIO(files[f"arrays/{value}.npy"]))):
            np.save(short := io.BytesIO(), array[:-1])
            yield field, files | {f"arrays/{value}.npy": short.getvalue()}


# Without these a model is another valid one, or only predicts worse.
HARMLESS = ("attribute_view.relation", "stacked.boosters", "binned.edges.values")


@pytest.mark.parametrize("version", [1, VERSION])  # the oldest passes through every migration
@pytest.mark.slow
def test_a_null_field_or_a_short_array_is_refused_or_changes_nothing(version, tmp_path):
    tried, path, refused = set(), tmp_path / "model", 0
    for name in NAMES:
        original = FIXTURES / f"models-{version}" / f"{name}.relpipe"
        files, expected = entries(original), EXPECTED.query("model == @name")["p_a"]
        for field, changed in damaged(files, json.loads(files["model.json"]), tried):
            with zipfile.ZipFile(path, "w") as archive:
                for entry, content in changed.items():
                    archive.writestr(entry, content)
            try:
                found = relpipe.predict(OLDEST / "shop", path)
            except relpipe.DataError as error:
                assert "damaged" in str(error), field
                refused += 1
            else:
                assert field.replace(" ", "_") in HARMLESS or np.allclose(found["p_a"], expected, atol=1e-4), field
    assert refused > 300


def test_a_wrong_field_is_named(saved, tmp_path):
    other = rewritten(saved, tmp_path / "other", lambda text: text.replace('"sweeps":20', '"sweeps":"many"'))
    with pytest.raises(relpipe.DataError, match='the field "sweeps" of "ica" is not positive'):
        relpipe.Model.load(other)


def test_the_file_is_json_and_arrays_and_always_the_same(folder, saved, tmp_path):
    with zipfile.ZipFile(saved) as archive:
        document = json.loads(archive.read("model.json"))
        arrays = [np.load(archive.open(name), allow_pickle=False) for name in archive.namelist()[1:]]
    assert (document["version"], document["about"]["classes"]) == (VERSION, ["a", "b", "c"]) and arrays
    assert run("fit", folder, TARGET, "--method", "ica", "-o", tmp_path / "again").exit_code == 0
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    assert (
        run("predict", folder, saved, "--format", "csv").stdout
        == run("classify", folder, TARGET, "--method", "ica", "--format", "csv").stdout
    )


def rewritten(saved, path, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name == "model.json" else old.read(name))
    return path


def test_a_newer_format_is_named(folder, saved, tmp_path):
    newer = rewritten(saved, tmp_path / "newer", lambda text: text.replace(f'"version":{VERSION}', '"version":99'))
    result = run("predict", folder, newer)
    assert result.exit_code == 1 and "format 99" in result.stderr and "Upgrade" in result.stderr


def test_damage_anywhere_is_named_or_harmless(saved, tmp_path):
    whole, path, refused = saved.read_bytes(), tmp_path / "model", 0
    flipped = (whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in range(0, len(whole), 23))
    for content in (b"", b"id,x\n", whole[: len(whole) // 2], *flipped):
        path.write_bytes(content)
        try:
            relpipe.Model.load(path).save(path)
            assert path.read_bytes() == whole
        except relpipe.DataError as error:
            refused += "is damaged" in str(error)
    assert refused > 0.8 * len(whole) / 23


def test_a_file_names_no_code_of_its_own_choice(saved, tmp_path):
    other = rewritten(saved, tmp_path / "other", lambda text: text.replace('"$":"ica"', '"$":"collections.Counter"'))
    with pytest.raises(relpipe.DataError, match="damaged"):
        relpipe.Model.load(other)


def test_a_switch_that_was_given_as_a_number_is_saved_and_loaded(folder, tmp_path):
    relpipe.fit(folder, TARGET, method="drn", hops=2, exact_hops=1, output=tmp_path / "new")
    old = rewritten(OLDEST / "drn.relpipe", tmp_path / "old", lambda it: it.replace('hops":false', 'hops":1'))
    assert [relpipe.Model.load(path)._fitted.exact_hops for path in (tmp_path / "new", old)] == [True, True]
