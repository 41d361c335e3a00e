"""The report: its figures, and its page in a real browser."""

import json

import numpy as np
import pandas as pd
import pytest

import relpipe
from browser import browser
from helpers import dataset_of, houses, network, rows, run, save, shop
from relpipe._analysis.evaluation import curve
from relpipe._analysis.evaluation.of_runs import scored_predictions
from relpipe._analysis.evaluation.sample import linked_sample
from relpipe._core.evidence.folds import Fold
from relpipe._methods import auto
from relpipe._validation import folds
from relpipe._validation.validated import Validated

SECTIONS = [
    "verdict",
    "gain",
    "schema",
    "map",
    "contingency",
    "methods",
    "curve",
    "confusion",
    "precision",
    "calibration",
    "features",
    "weak",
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
    diagnosis = relpipe.diagnose(database, target)
    assert (found.diagnosis.verdict, found.diagnosis.paths) == (diagnosis.verdict, diagnosis.paths)
    assert diagnosis.gain.low < found.diagnosis.gain.high and found.diagnosis.gain.low < diagnosis.gain.high
    scores = relpipe.evaluate(database, target, methods="ic,drn,lbp").results
    assert [each.accuracy for each in found.evaluation.results] == [each.accuracy for each in scores]
    assert {label: sum(line.values()) for label, line in found.confusion.items()} == found.classes
    right = sum(found.confusion[label][label] for label in found.classes)
    assert right / found.evaluation.rows == pytest.approx(scores[-1].accuracy, abs=0.003)
    doubtful = relpipe.classify(database, target, method="lbp", explain=True).nsmallest(10, "probability")
    assert [(it.key, it.prediction, it.reasons) for it in found.least_certain] == list(
        zip(doubtful["id"].astype(str), doubtful["prediction"], doubtful["reasons"], strict=True)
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


def test_one_fit_of_auto_gives_the_estimate_the_comparison_and_the_gain(monkeypatch):
    tables, fits, fit = network(120)[0], [], auto.fit
    monkeypatch.setattr(auto, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    found = relpipe.report(tables, "node.label")
    scores, counts = {it.method: it.accuracy for it in found.evaluation.results}, tables["node"]["label"].value_counts()
    assert len(fits) == 1 and list(scores) == ["majority", "ic", "drn", "ica", "auto"]
    assert {label: sum(line.values()) for label, line in found.confusion.items()} == counts.to_dict()
    right = sum(found.confusion[label][label] for label in counts.index) / counts.sum()
    assert (scores["auto"], found.expected.estimate) == pytest.approx((right, right), abs=0.003)
    assert scores["majority"] == pytest.approx(counts.max() / counts.sum(), abs=0.003)
    assert found.diagnosis.gain.estimate == pytest.approx(scores["ica"] - scores["ic"], abs=0.005)
    assert [(it.known, it.method) for it in found.curve] == [(a, b) for a in (5, 10, 20, 40, 80) for b in scores]
    assert "from a sample" not in found.html


def test_a_large_source_is_scored_on_some_folds_and_its_curve_on_a_sample(monkeypatch):
    for module, name, value in [(folds, "_CHEAP_TO_RUN", 0), (curve, "_LEAST_ROWS", 0), (curve, "_WANTED_KNOWN", 0)]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(folds, "_ENOUGH_TESTED", 1)
    monkeypatch.setattr(folds, "_ENOUGH_UNCOMMON", 1)
    tables = network(1000, known=1)[0]
    found = relpipe.report(tables, "node.label", method="drn", methods="ic")
    assert sum(sum(line.values()) for line in found.confusion.values()) == 1000 / 5
    assert "the same 200 known rows" in found.html and "from a sample of" in found.html and len(found.curve) == 15
    assert found.evaluation.folds == 5 and all(0 < it.standard_error < 0.1 for it in found.evaluation.results)


def test_a_sample_keeps_the_degrees_the_known_share_and_the_homophily():
    tables, truth = network(3000, degree=10)
    evidence, ends = dataset_of(tables, "node.label").evidence, truth.to_numpy()[tables["link"].to_numpy()]
    beliefs = pd.get_dummies(truth).to_numpy(float)[evidence.hidden]
    sample = linked_sample(evidence, beliefs, 500, np.random.default_rng(0))
    a, b = sample.labels[np.array(sample.relations[0].matrix.nonzero())]
    assert len(sample.labels) == pytest.approx(500, abs=10) and not sample.relations[0].matrix.diagonal().any()
    assert len(a) / len(sample.labels) == pytest.approx(2 * len(ends) / 3000, rel=0.07)
    assert np.mean(b >= 0) == pytest.approx(tables["node"]["label"].notna().mean(), abs=0.04)
    assert np.mean((a == b)[(a >= 0) & (b >= 0)]) == pytest.approx(np.mean(ends[:, 0] == ends[:, 1]), abs=0.04)


def test_an_interval_is_scored_as_the_other_folds_would_have_stretched_it():
    evidence = dataset_of(houses(200)[0], "house.price").evidence
    folds = [Fold.of(rows) for rows in evidence.known[:100].reshape(5, 20)]
    # All intervals reach 8 either way, which only the first fold needs.
    middle = evidence.values[evidence.known[:100]] + np.repeat([7.5, 1, 1, 1, 1], 20)
    found = Validated.of(evidence, folds, middle[:, None] + [0, -8, 8])
    assert scored_predictions(evidence, found)[:, 2] - middle == pytest.approx(np.repeat([1, 7.5, 7.5, 7.5, 7.5], 20))


@pytest.mark.parametrize("method", ["auto", "ic"])
def test_a_report_on_too_few_labels_promises_no_score(method):
    tables, truth = network(40)
    tables["node"]["label"] = truth.where(truth.index < 8)
    report = relpipe.report(tables, "node.label", method=method, methods="drn")
    assert report.expected is None and "to expect of" not in report.html


def test_top_features_that_would_read_the_same_keep_their_ids():
    team = np.arange(120) % 6
    player = pd.DataFrame({"id": range(120), "team_id": team + 100, "level": np.where(team % 2, "high", "low")})
    tables = {"player": player, "team": pd.DataFrame({"team_id": range(100, 106)})}
    assert relpipe.report(tables, "player.level", method="ic", methods="ic").html.count("which team it has") < 2
