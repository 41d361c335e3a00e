"""Text that only n-grams can read: codes, compounds, word order and scripts without spaces."""

import re

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, features, kinds, run, save

SIZE = 400
HIDDEN = np.arange(SIZE) % 4 == 0
TRUTH = pd.Series(np.random.default_rng(0).choice(["good", "bad"], SIZE))


def letters(random, count, alphabet="bcdfgklmnprstaeiou"):
    return "".join(random.choice(list(alphabet), count))


def column(sort):
    random = np.random.default_rng(1)

    def cell(good):
        if sort == "code":
            return f"{letters(random, 3)}{'QX' if good else 'ZW'}{random.integers(10**5)}".upper()
        if sort == "compound":
            return f"{letters(random, 5)}{'kuchen' if good else 'wurst'}{letters(random, 3)} {letters(random, 4)}"
        if sort == "emoji":
            return f"{letters(random, 2)} ok {'😀' if good else '😡'} {letters(random, 4)}"
        if sort == "order":
            return f"{letters(random, 5)} {'man bites dog' if good else 'dog bites man'} {letters(random, 5)}"
        filler = [letters(random, 2, "我们今天的东西快递包装商品颜色大小") for _ in range(6)]
        return "".join(random.permutation([*filler, "满意" if good else "意满"]))

    return [cell(it == "good") for it in TRUTH]


def table(text, **more):
    return {"item": pd.DataFrame({"id": range(SIZE), "body": text, **more, "label": TRUTH.mask(HIDDEN)})}


@pytest.mark.parametrize("sort", ["code", "compound", "order", "unspaced", "emoji"])
def test_n_grams_read_what_whole_words_cannot_and_reasons_quote_whole_words(sort):
    text = column(sort)
    found = relpipe.classify(table(text), "item.label", explain=True)
    assert accuracy(found, TRUTH) > 0.95 and found.attrs["expected"]["estimate"] > 0.93
    for row, reasons in zip(found["id"], found["reasons"], strict=True):
        words = re.findall(r'body has "(.*?)"', reasons)
        whole = text[row] if sort == "unspaced" else text[row].lower().split()
        assert words and all(word in whole for word in words)
    telling = {"compound": "kuchen|wurst", "unspaced": "满意|意满", "emoji": "😀|😡"}.get(sort, "")
    assert found["reasons"].str.split(";").str[0].str.contains(telling).mean() > 0.9


def test_a_script_without_spaces_gives_pairs_of_characters_to_every_method(engine):
    tables = table(column("unspaced"))
    assert kinds(relpipe.schema(tables), "item")["body"] == "text"
    text, found = tables["item"]["body"][0], features(tables, "item.label", engine=engine)
    pairs = {name for row, name in found if row == 0 and "pairs" in name}
    assert pairs == {f"exists(pairs(body) = '{text[at : at + 2]}')" for at in range(len(text) - 1)}
    assert accuracy(relpipe.classify(tables, "item.label", method="ic"), TRUTH) > 0.95


def test_the_views_list_no_n_gram():
    text = column("compound")
    names = {name for _, name in features(table(text), "item.label")}
    assert names == {f"exists(body = '{word}')" for cell in text for word in cell.split()}


def test_the_text_of_a_parent_serves_a_number():
    maker = pd.DataFrame({"maker_id": range(SIZE), "title": column("compound")})
    price = pd.Series(np.where(TRUTH == "good", 30.0, 10.0)) + np.random.default_rng(0).normal(size=SIZE)
    item = pd.DataFrame({"id": range(1000, 1000 + SIZE), "maker_id": range(SIZE), "price": price.mask(HIDDEN)})
    found = relpipe.regress({"item": item, "maker": maker}, "item.price", explain=True)
    assert np.abs(found["prediction"] - price[HIDDEN].to_numpy()).mean() < 3
    assert found["reasons"].str.contains("its maker's title has ").all()


@pytest.mark.parametrize("sort", ["code", "compound"])
def test_a_text_that_the_rows_to_predict_lack_is_not_counted_on(sort):
    found = relpipe.classify(table(pd.Series(column(sort)).mask(HIDDEN), size=np.arange(SIZE) % 7), "item.label")
    assert found.attrs["expected"]["estimate"] < 0.62
    assert sort == "code" or any("Not learned from" in it and '"body"' in it for it in found.attrs["warnings"])


@pytest.mark.parametrize("spelling", ["{lot}-{at}", "{at}-{lot}", "TK-{number:05}"])
@pytest.mark.slow
def test_the_codes_of_new_lots_are_not_counted_on(spelling):
    random = np.random.default_rng(3)
    lots, labels = [letters(random, 6) for _ in range(40)], np.repeat(random.choice(["good", "bad"], 40), 10)
    codes = [spelling.format(lot=lots[it // 10], at=it % 10, number=it) for it in range(SIZE)]
    item = pd.DataFrame({"serial": codes, "label": pd.Series(labels).mask(np.arange(SIZE) >= 320)})
    tables = {"item": item.sample(frac=1, random_state=0).assign(id=range(SIZE), size=random.random(SIZE))}
    assert relpipe.classify(tables, "item.label").attrs["expected"]["estimate"] < 0.7
    assert relpipe.evaluate(tables, "item.label", methods="auto").results[-1].accuracy < 0.7


def test_a_schema_that_is_written_and_read_again_still_reads_codes(tmp_path):
    source = save(tmp_path, table(column("code")))
    assert run("schema", source, "-o", source / "relpipe.toml").exit_code == 0
    assert accuracy(relpipe.classify(source, "item.label"), TRUTH) > 0.95


def test_a_saved_model_reads_new_texts_and_needs_no_code_that_told_it_nothing(tmp_path):
    random = np.random.default_rng(2)
    tables = table(column("code"), email=[f"{letters(random, 8)}@example.org" for _ in range(SIZE)])
    relpipe.fit(tables, "item.label", output=tmp_path / "model")
    expected = relpipe.classify(tables, "item.label")
    few = {"item": tables["item"][HIDDEN].drop(columns="email")}
    found = relpipe.predict(few, tmp_path / "model")
    assert found["p_good"].to_numpy() == pytest.approx(expected["p_good"], abs=1e-5) and not found.attrs["warnings"]


def test_an_id_a_declared_identifier_and_a_selection_are_not_spelled_out(tmp_path):
    tables = table(column("code"), size=np.arange(SIZE) % 7)
    (tmp_path / "schema.toml").write_text('version = 1\n[tables.item.columns]\nbody = "identifier"\n')
    for source, options in (
        ({"item": tables["item"].rename(columns={"body": "batch_id"})}, {}),
        (tables, {"schema": tmp_path / "schema.toml"}),
        (tables, {"features": 1}),
    ):
        assert accuracy(relpipe.classify(source, "item.label", **options), TRUTH) < 0.7


def test_a_target_of_lists_gets_a_warning_with_sql_that_asks_about_one_item():
    random = np.random.default_rng(0)
    genres = [
        "|".join(random.choice(["Music", "Musical", "Drama", "War"], 2, False, [0.5, 0.1, 0.2, 0.2])) for _ in TRUTH
    ]
    tables = {"film": pd.DataFrame({"id": range(SIZE), "genres": pd.Series(genres).mask(HIDDEN), "size": TRUTH})}
    [warning] = relpipe.classify(tables, "film.genres", method="ic").attrs["warnings"]
    assert f"each of its {tables['film']['genres'].nunique()} different lists of 4 items is a class" in warning
    shown = relpipe.query(
        tables, f"select {re.search('such as (.*), and leave', warning)[1]} as it from film order by id"
    )
    assert shown["it"].isna().tolist() == HIDDEN.tolist()
    assert shown["it"][~HIDDEN].tolist() == ["Music" in it.split("|") for it in np.array(genres)[~HIDDEN]]
