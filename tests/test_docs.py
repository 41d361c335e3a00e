"""The docs' examples run and print what the docs show, and the docs name everything that is public."""

import re
import shlex
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest

import relpipe
from helpers import ROOT, rows, run
from relpipe._cli.main import main
from relpipe._core.schema import KINDS
from relpipe._features.macros import MACROS
from relpipe._learners import LEARNERS
from relpipe._methods import METHODS

FILES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
PAGES = {name: path.read_text() for name, path in FILES.items()}
# A block that opens as ```csv file=orders.csv is a file that the page asks its reader to save.
BLOCK = r"(?s)```(console|python|toml|csv)(?: file=(\S+))?\n(.*?)```"
FRACTION = r"(-?\d+\.\d+)"
CUT = "..."


def folded(text):
    """Return the lines that are not blank, with white space and rules folded and the column `seconds` masked."""
    lines, timed = [], None
    for line in text.splitlines():
        words = re.sub("─+", "─", line).split()
        cells = re.split(r"\s{2,}", line.strip())
        if not words:
            timed = None
            continue
        if "seconds" in cells:
            timed = cells.index("seconds") - len(cells)  # from the right, since cells on the left may be empty
        elif timed and len(words) > -timed:
            words[timed] = "<seconds>"
        lines.append(" ".join(words))
    return lines


def same_line(shown, printed):
    """Compare two lines, allowing a fraction to differ by one in its last digit or by 0.002, as between machines."""
    ours, theirs = re.split(FRACTION, shown), re.split(FRACTION, printed)
    return ours[::2] == theirs[::2] and all(
        abs(Decimal(one) - Decimal(other)) <= max(Decimal(1).scaleb(Decimal(one).as_tuple().exponent), Decimal("0.002"))
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )


def shows(shown, printed):
    """Say whether `shown` is all of `printed`, in order, but for the lines that a cut stands for."""
    printed, places = folded(printed), {0}
    for line in folded(shown):
        if line == CUT:
            places = set(range(min(places), len(printed) + 1))
        else:
            places = {place + 1 for place in places if place < len(printed) and same_line(line, printed[place])}
        if not places:
            return False
    return len(printed) in places


def without_close_calls(text):
    """Mask the figures and the items of some lists. A processor's last digits decide between two alike items."""
    return re.sub(FRACTION, "<figure>", re.sub(r"(?m)^(\S+ +\d+) .* \d\.\d{3}\b.*", r"\1 <item>", text))


def check_command(command, shown):
    """Run a command of a console block. It must fail just if an error is shown, and print any output that is shown."""
    program, *arguments = shlex.split(command)
    if program == "relpipe":
        result = run(*arguments)
        status, printed = result.exit_code, result.output
    else:
        program = sys.executable if program == "python3" else program
        result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
        status, printed = result.returncode, result.stdout + result.stderr
    message = f"$ {command}\n{printed}"
    assert (status != 0) == bool(re.search(r"(?m)^Error: ", shown)), message
    if arguments[:1] == ["recommend"]:
        shown, printed = without_close_calls(shown), without_close_calls(printed)
    assert not shown.strip() or shows(shown, printed), message


def check_examples(page, folder, capsys):
    for language, name, block in re.findall(BLOCK, PAGES[page]):
        if name:
            (folder / name).write_text(block)
        elif language == "python":
            capsys.readouterr()
            exec(block, {})
            shown = "\n".join(re.findall(r"(?m)^print\(.*\)  # (.*)", block))
            printed = capsys.readouterr().out
            assert not shown or shows(shown, printed), printed
        elif language == "toml":
            (folder / "example.toml").write_text(block)
            assert len(relpipe.classify("relpipe-demo", "paper.area", method="drn", schema="example.toml"))
        elif language == "console":
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
                check_command(command, shown)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(name, marks=() if name == "README.md" else pytest.mark.slow)
        for name, text in PAGES.items()
        if re.search(BLOCK, text) and name != "tutorial.md"
    ],
)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    relpipe.demo()
    check_examples(page, tmp_path, capsys)


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_is_shown(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(data / "chinook" / "Chinook_Sqlite.sqlite", "Chinook_Sqlite.sqlite")
    check_examples("tutorial.md", tmp_path, capsys)


@pytest.mark.parametrize(
    ("shown", "accepted"),
    [
        ("5 folds\nmethod  accuracy  seconds\nic  0.588  0.123\nica  0.865  0.257", True),
        ("...\nmethod  accuracy  seconds\n...\nica  0.866  9.999", True),
        ("...\nmethod  accuracy  seconds\n...\nica  0.868  0.257", False),
        ("5 folds\n...", True),
        ("6 folds\n...", False),
        ("5 folds", False),
        ("5 folds\nmethod  accuracy  seconds\nica  0.865  0.257", False),
        ("...\nmethod  accuracy  seconds\n...\n5 folds\n...", False),
    ],
)
def test_shown_output_may_differ_only_in_cuts_timings_and_last_digits(shown, accepted):
    printed = "5 folds\nmethod   accuracy   seconds\nic          0.588     0.123\nica         0.865     0.257\n"
    assert shows(shown, printed) == accepted


def test_every_command_option_and_public_name_is_in_the_reference():
    options = {
        max(each.opts, key=len)
        for command in main.commands.values()
        for each in command.params
        if each.opts[0][0] == "-"
    }
    wanted = [*(f"`relpipe {name}" for name in main.commands), *(f"`{name}" for name in relpipe.__all__)]
    assert [each for each in wanted if each not in PAGES["reference.md"]] == []
    assert [name for name in options if f"`{name}`" not in PAGES["options.md"]] == []


def test_every_method_learner_kind_and_view_is_described(demo):
    listing = "select table_name from information_schema.tables where table_schema = 'paper_area'"
    views = [name for (name,) in rows(demo, listing, "paper.area") if not name.startswith(("_", "join_"))]
    assert "universal" in views
    assert [name for name in MACROS if f"`{name}" not in PAGES["views.md"]] == []
    for page, names in (("methods.md", [*METHODS, *LEARNERS]), ("schema.md", KINDS), ("views.md", views)):
        assert [name for name in names if f"`{name}`" not in PAGES[page]] == []


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if name != "README.md" and f"(docs/{name})" not in PAGES["README.md"]] == []


def test_links_between_pages_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            path = FILES[name].parent / target if target else FILES[name]
            assert path.exists(), f"{name} links to {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{name} links to {target}#{anchor}"
