"""Whatever `fit` can save is read back and predicts the same, and a fit that fails replaces nothing."""

import errno
import itertools
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import relpipe
from helpers import able_to, houses, run, save, shop, store
from relpipe._learners import LEARNERS
from relpipe._methods import supports
from relpipe._persistence.model_format import PARTS

QUICK = {"samples": 20, "burn_in": 5}
FORECAST = {"target": "customer", "events": "line", "within": "30d"}
QUESTIONS = {
    "classes": {"target": "customer.segment"},
    "booleans": {"target": "customer.member"},
    "numbers": {"target": "house.price"},
    "classes-in-time": {"target": "customer.segment", "time": "joined"},
    "booleans-in-time": {"target": "customer.member", "time": "joined"},
    "numbers-in-time": {"target": "house.price", "time": "sold"},
    "forecast-of-classes": FORECAST | {"outcome": "mode(aisle)"},
    "forecast-of-booleans": FORECAST | {"outcome": "count(*) = 0"},
    "forecast-of-numbers": FORECAST | {"outcome": "coalesce(sum(quantity * price), 0)"},
}
WAYS = {"memory": None, "engine": "sql", "exported": "export"}  # the ability that each way takes


def tables_of(question):
    if question.startswith("forecast"):
        return store(size=30)
    if question.startswith("numbers"):
        tables = houses(150)[0]
        house = tables["house"]
        house["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(house["id"] * 37 % 150, "D")
        return tables
    tables = shop(120)[0]
    customer = tables["customer"]
    if question.startswith("booleans"):
        customer["member"] = customer["member"].astype("boolean").mask(customer.pop("segment").isna())
    return tables


def can_fit(question, way, method, learner):
    """Whether the registrations, and the documented limits, allow a combination."""
    is_number = "numbers" in question
    if learner and not supports(method, "learner"):
        return False
    if is_number and not supports(method, "numbers", learner):
        return False
    if method == "mln" and ("time" in question or "forecast" in question):  # it refuses a task with a time
        return False
    if way == "memory":
        return True
    if method == "ica" and learner and "linear" not in LEARNERS[learner].abilities:
        return False
    return supports(method, WAYS[way], learner) and not (is_number and method == "wvrn")


def cases():
    """Each method and each learner for every question and way. For classes in memory, and numbers, all pairs."""
    methods, learners = able_to("saving"), [None, *able_to("saving", among=LEARNERS)]
    for question, way, method, learner in itertools.product(QUESTIONS, WAYS, methods, learners):
        has_all_pairs = "numbers" in question or (question, way) == ("classes", "memory")
        if can_fit(question, way, method, learner) and (learner is None or method == "ic" or has_all_pairs):
            yield question, way, method, learner


@pytest.fixture(scope="module")
def staged():
    """A function that opens a question's tables once for all of its cases, since staging is half of a small fit."""
    with ExitStack() as databases:

        @cache
        def database_of(question, max_collect):
            return databases.enter_context(relpipe.connect(tables_of(question), max_collect=max_collect))

        yield database_of


@pytest.mark.slow
@pytest.mark.parametrize(("question", "way", "method", "learner"), list(cases()))
def test_every_model_is_saved_and_loaded_and_predicts_the_same(question, way, method, learner, staged, tmp_path):
    database = staged(question, "1kB" if way == "engine" else None)
    query = tmp_path / "query.sql" if way == "exported" else None
    model = relpipe.fit(
        database, **QUESTIONS[question], method=method, learner=learner, output=tmp_path / "model", sql=query, **QUICK
    )
    loaded = relpipe.Model.load(tmp_path / "model")
    assert loaded.to_dict() == model.to_dict()
    assert loaded.to_dict()["backend"] == ("memory" if way == "memory" else "sql")
    tables = tables_of(question)
    expected = relpipe.predict(tables, model)
    assert len(expected) > 20
    pd.testing.assert_frame_equal(relpipe.predict(tables, loaded), expected, check_exact=True)


@pytest.fixture
def old_files(tmp_path):
    """The source, and the model and the query of an earlier fit."""
    (tmp_path / "out").mkdir()
    model, query = tmp_path / "out" / "model", tmp_path / "out" / "query.sql"
    model.write_text("the old model")
    query.write_text("the old query")
    return save(tmp_path / "shop", {"customer": shop(60)[0]["customer"]}), model, query


def fit_fails(source, model, query):
    result = run("fit", source, "customer.segment", "--method", "ic", "-o", model, "--sql", query)
    assert result.exit_code == 1 and "Wrote" not in result.stderr
    return result.stderr


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_a_model_that_could_not_be_loaded_replaces_nothing(old_files, monkeypatch):
    source, model, query = old_files
    monkeypatch.setitem(PARTS, "ic", replace(PARTS["ic"], fields={"model": "tree"}))
    assert 'could not be read back (the field "model" of "ic" is not tree)' in fit_fails(source, model, query)
    with pytest.raises(relpipe.DataError, match="could not be read back"):
        relpipe.fit(source, "customer.segment", method="ic").save(model)
    assert contents(model.parent) == {"model": "the old model", "query.sql": "the old query"}


@pytest.mark.parametrize("blocked", ["model", "query.sql"])
def test_a_file_that_cannot_be_written_keeps_the_other_as_it_was(blocked, old_files):
    source, model, query = old_files
    (model.parent / blocked).unlink()
    (model.parent / blocked).mkdir()
    before = contents(model.parent)
    with pytest.raises(relpipe.DataError, match=f'cannot write ".*{blocked}"'):
        relpipe.fit(source, "customer.segment", method="ic", output=model, sql=query)
    assert contents(model.parent) == before


@pytest.mark.parametrize("had_query", [True, False])
def test_a_model_that_cannot_take_its_place_brings_the_old_query_back(had_query, old_files, monkeypatch):
    """A file that is mounted into a container can be neither renamed nor replaced."""
    source, model, query = old_files
    if not had_query:
        query.unlink()
    before, rename = contents(model.parent), Path.replace

    def rename_unless_mounted(path, destination):
        if destination == model:
            raise OSError(errno.EBUSY, "Device or resource busy")
        return rename(path, destination)

    monkeypatch.setattr(Path, "replace", rename_unless_mounted)
    assert "Device or resource busy" in fit_fails(source, model, query)
    assert contents(model.parent) == before


def test_the_model_and_the_query_cannot_share_a_file(old_files):
    source, model, _ = old_files
    with pytest.raises(relpipe.UsageError, match="name the same file"):
        relpipe.fit(source, "customer.segment", output=model, sql=model)
