"""The report, in a real browser."""

import json

import pandas as pd
import pytest

import relpipe
from browser import browser
from helpers import houses, network, rows, run, save, shop

SECTIONS = [
    "verdict",
    "gain",
    "schema",
    "map",
    "contingency",
    "methods",
    "curve",
    "confusion",
    "features",
    "uncertain",
    "warnings",
]
MARKUP = "<img src=x onerror=document.title=1></pre></title>\"'&amp;{{7*7}}"


@pytest.fixture(scope="module")
def chromium():
    with browser() as session:
        yield session


@pytest.fixture(scope="module")
def database():
    with relpipe.connect(shop()[0]) as opened:
        yield opened


@pytest.fixture(scope="module")
def found(database):
    return relpipe.report(database, "customer.segment", method="lbp", methods="ic,drn")


def show(chromium, report, path, width=1200):
    report.save(path)
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    chromium.get("about:blank")
    chromium.get_log("performance")
    chromium.get(path.as_uri())


def texts(chromium, selector):
    return chromium.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)", selector
    )


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_has_every_part_fits_the_window_and_loads_nothing(width, found, chromium, tmp_path):
    show(chromium, found, tmp_path / "report.html", width)
    boxes = chromium.execute_script(
        "return [...document.querySelectorAll('main > [id]')].map(it => [it.id, it.offsetTop, it.offsetHeight])"
    )
    assert [name for name, *_ in boxes] == SECTIONS and boxes[0][1] < 40 and min(height for *_, height in boxes) > 60
    assert texts(chromium, "h1") == ["Links help"]
    assert chromium.execute_script("return document.documentElement.scrollWidth") <= width
    events = [json.loads(each["message"])["message"] for each in chromium.get_log("performance")]
    asked = {it["params"]["request"]["url"] for it in events if it["method"] == "Network.requestWillBeSent"}
    assert {each for each in asked if not each.startswith(("data:", "chrome"))} == {(tmp_path / "report.html").as_uri()}
    assert chromium.get_log("browser") == []


def test_the_page_shows_the_reports_numbers(found, chromium, tmp_path):
    show(chromium, found, tmp_path / "report.html")
    classes = texts(chromium, "#confusion tbody th")
    assert texts(chromium, "#confusion td") == [str(found.confusion[a][b]) for a in classes for b in classes]
    assert texts(chromium, "#methods .number strong") == [f"{each.accuracy:.1%}" for each in found.evaluation.results]
    assert (texts(chromium, "rect.direct + text"), len(texts(chromium, "rect.indirect"))) == (["link"], 2)
    dot, cell = (chromium.find_element("css selector", f"#map {it}").rect for it in ("circle", "rect[stroke]"))
    assert 0 < dot["x"] + dot["width"] / 2 - cell["x"] < cell["width"]
    assert 0 < dot["y"] + dot["height"] / 2 - cell["y"] < cell["height"]
    assert set(texts(chromium, "pre")) == set(found.sql.values())


@pytest.mark.slow
def test_the_numbers_are_those_of_the_other_commands(found, database):
    target = "customer.segment"
    assert found.diagnosis.summary == relpipe.diagnose(database, target).summary
    scores = relpipe.evaluate(database, target, methods="ic,drn,lbp").results
    assert [each.accuracy for each in found.evaluation.results] == [each.accuracy for each in scores]
    assert {label: sum(line.values()) for label, line in found.confusion.items()} == found.classes
    right = sum(found.confusion[label][label] for label in found.classes)
    assert right / found.evaluation.rows == pytest.approx(scores[-1].accuracy, abs=0.003)
    doubtful = relpipe.classify(database, target, method="lbp").nsmallest(10, "probability")
    assert [(it.key, it.prediction) for it in found.least_certain] == list(
        zip(doubtful["id"].astype(str), doubtful["prediction"], strict=True)
    )
    votes = [each.accuracy for each in found.curve if each.method == "drn"]
    assert votes == sorted(votes) and len(votes) == 5


@pytest.mark.slow
def test_the_sql_runs_and_gives_the_numbers(found, database):
    results = {name: rows(database, sql, "customer.segment") for name, sql in found.sql.items()}
    assert all(results.values())
    assert dict(results["classes"]) == found.classes | {None: found.diagnosis.missing}
    assert dict(results["features"]) == pytest.approx({each.name: each.relevance for each in found.features})
    for path in found.diagnosis.paths:
        cells = {(a, b, count) for a, line in path.table.items() for b, count in line.items()}
        assert set(results[f"path {path.name}"]) == cells


def test_names_and_values_stay_text(chromium, tmp_path):
    tables, _ = network(150)
    node = tables["node"].assign(id=MARKUP + tables["node"]["id"].astype(str))
    node = node.assign(label=MARKUP + node["label"], color=node["color"] + "<b>").rename(columns={"x": MARKUP})
    link = (MARKUP + tables["link"].astype(str)).assign(target=lambda it: it["target"].mask(it.index == 0, MARKUP))
    (tmp_path / "schema.toml").write_text('version = 1\n[tables.node]\nprimary_key = ["id"]')
    report = relpipe.report(
        {"node": node, f"<i>{MARKUP}": link}, "node.label", method="ica", methods="drn", schema=tmp_path / "schema.toml"
    )
    show(chromium, report, tmp_path / "report.html", 360)
    assert texts(chromium, "img, script, #confusion b, #contingency b, #schema i") == [] and chromium.title.startswith(
        "node.label"
    )
    assert MARKUP + "a" in texts(chromium, "#confusion th") and MARKUP in texts(chromium, "#features code")
    assert f"<i>{MARKUP}" in texts(chromium, ".chip.direct") and "<i><img" in texts(chromium, "#warnings p")[0]
    assert chromium.execute_script("return document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("labels", ["ab  ", "aabbab", "abcdefghijklm" * 3 + " "])
def test_a_bare_table_gets_a_report_too(labels):
    node = pd.DataFrame({"id": range(len(labels)), "label": [each.strip() or None for each in labels]})
    html = relpipe.report({"node": node}, "node.label", methods="ic").html
    assert "Links cannot help" in html and "nan" not in html.split("</style>")[1].replace("Dhurandhar", "")


@pytest.mark.slow
def test_the_command_writes_a_page_or_json(tmp_path):
    command = ("report", save(tmp_path / "source", network(80)[0]), "node.label", "--method", "drn", "--methods", "ic")
    assert run(*command, "-o", tmp_path / "report.html").exit_code == 0
    page = (tmp_path / "report.html").read_text()
    assert page.startswith("<!doctype html>") and str(tmp_path) not in page and run(*command).stdout == page
    assert json.loads(run(*command, "--format", "json").stdout)["diagnosis"]["verdict"] == "collective"


def test_the_page_of_a_number_shows_predicted_against_true_and_the_residuals(chromium, tmp_path):
    tables = houses(300)[0]
    found = relpipe.report(tables, "house.price", method="ic", methods="drn")
    show(chromium, found, tmp_path / "report.html", 360)
    known, widths = tables["house"]["price"].count(), [it.high - it.low for it in found.least_certain]
    assert len(texts(chromium, "#predicted circle")) == known and not texts(chromium, "#confusion")
    assert sum(int(text.split()[0]) for text in texts(chromium, "#residuals title")) == known
    assert "Expect RMSE" in texts(chromium, "header")[0] and widths == sorted(widths, reverse=True)
    assert chromium.execute_script("return document.documentElement.scrollWidth") <= 360
    assert all(len(relpipe.query(tables, select, target="house.price")) for select in found.sql.values())
