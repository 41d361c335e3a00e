"""The docs' examples run, and the docs name everything that is public."""

import re
import shlex

import pytest

import relpipe
from helpers import ROOT, rows, run
from relpipe._cli.main import main
from relpipe._core.schema import KINDS
from relpipe._features.macros import MACROS
from relpipe._learners import LEARNERS
from relpipe._methods import METHODS

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = r"(?s)```(console|python|toml)\n(.*?)```"


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if re.search(BLOCK, text)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relpipe.demo()
    for language, block in re.findall(BLOCK, PAGES[page]):
        if language == "python":
            exec(block, {})
        elif language == "toml":
            (tmp_path / "example.toml").write_text(block)
            assert len(relpipe.classify("relpipe-demo", "paper.area", method="drn", schema="example.toml"))
        else:
            for line in re.findall(r"(?m)^\$ relpipe (.*)", block):
                result = run(*shlex.split(line))
                assert result.exit_code == 0, result.stderr


def test_every_command_option_and_public_name_is_in_the_reference():
    options = {
        max(each.opts, key=len)
        for command in main.commands.values()
        for each in command.params
        if each.opts[0][0] == "-"
    }
    wanted = [*(f"`relpipe {name}" for name in main.commands), *(f"`{name}" for name in [*options, *relpipe.__all__])]
    assert [each for each in wanted if each not in PAGES["reference.md"] + PAGES["options.md"]] == []


def test_every_method_learner_kind_and_view_is_described(demo):
    listing = "select table_name from information_schema.tables where table_schema = 'paper_area'"
    views = [name for (name,) in rows(demo, listing, "paper.area") if not name.startswith(("_", "join_"))]
    assert "universal" in views
    assert [name for name in MACROS if f"`{name}" not in PAGES["views.md"]] == []
    for page, names in (("methods.md", [*METHODS, *LEARNERS]), ("schema.md", KINDS), ("views.md", views)):
        assert [name for name in names if f"`{name}`" not in PAGES[page]] == []


def test_links_between_pages_lead_somewhere():
    for text in PAGES.values():
        for page, anchor in re.findall(r"\]\((?:docs/)?([\w-]+\.md)(?:#([\w-]+))?\)", text):
            headings = [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                for each in re.findall(r"(?m)^#+ (.*)", PAGES[page])
            ]
            assert not anchor or anchor in headings
