"""The table of options, and all that is made from it. Run this file to write docs/options.md again."""

import inspect
import re
import sys
import typing
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

import relpipe
from helpers import ROOT, network, run, save
from relpipe._cli.main import main
from relpipe._core.option_table import OPTIONS, keywords_of

PAGE = ROOT / "docs" / "options.md"
FUNCTIONS = sorted({*main.commands, "connect"})
INTRODUCTION = """# Look up an option

Find here what an option does, and which commands take it. `relpipe COMMAND --help` lists those of one command.

```console
$ relpipe classify relpipe-demo paper.area --method ica --ignore author --max-paths 50 -o areas.csv
Predicted 284 rows from 616 known, with ica. Wrote areas.csv.
...
```

In Python, `--max-paths` is the keyword `max_paths`, and a repeatable option takes a list. Those marked * are for the
command line only. `connect` takes the options of `schema` except `workspace`. Below, "all" means the commands that read
a source, which leaves out `demo` and `reproduce`.

<!-- Made from relpipe/_core/options.toml by tests/core/test_options.py. -->
"""
WITHOUT_A_SOURCE = ("demo", "reproduce")


def commands_of(row):
    """Return the commands that take an option in words: those that do or, if they are fewer, those that do not."""
    taking = [name for name in sorted(main.commands) if row.is_for(name)]
    lacking = [name for name in sorted(main.commands) if name not in taking and name not in WITHOUT_A_SOURCE]
    if len(lacking) >= len(taking):
        return ", ".join(taking)
    words = f"all but {', '.join(lacking)}" if lacking else "all"
    others = [name for name in taking if name in WITHOUT_A_SOURCE]
    return f"{words}; also {', '.join(others)}" if others else words


def reference():
    lines = [INTRODUCTION]
    for heading, rows in OPTIONS.items():
        lines += [f"## {heading}", "", "| Option | Default | Meaning | Commands |", "|---|---|---|---|"]
        for row in rows:
            flags = ", ".join(f"`{flag}`" for flag in ["--" + row.name.replace("_", "-"), *row.aliases])
            default = ",".join(row.default) if isinstance(row.default, list) else row.default
            shown = "" if default is None or default is False or default == "" else f"`{default}`"
            choices = f" One of {', '.join(f'`{choice}`' for choice in row.choices)}." if row.choices else ""
            meaning = row.help + choices + " Repeatable." * row.repeatable
            lines.append(f"| {flags}{'' if row.keyword else ' *'} | {shown} | {meaning} | {commands_of(row)} |")
        lines.append("")
    return "\n".join(lines)


def test_the_reference_is_the_table():
    assert PAGE.read_text() == reference()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_the_keywords_and_defaults_of_the_table(name):
    table, keywords = keywords_of(name), set()
    for parameter in inspect.signature(getattr(relpipe, name)).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords |= set(typing.get_args(parameter.annotation)[0].__annotations__)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            keywords.add(parameter.name)
            default = list(parameter.default) if isinstance(parameter.default, tuple) else parameter.default
            assert default == table[parameter.name].default, parameter.name
    assert keywords == set(table)


def test_help_lists_everyday_options_first_and_each_option_once():
    text = run("classify", "--help").stdout
    headings = re.findall(r"(?m)^([A-Z][\w ]+):$", text)
    assert headings[0] == "Everyday" and {"Limits", "Machine"} <= set(headings) and "--folds" not in text
    assert text.index("--explain") < text.index("--learner") < text.index("--max-paths")
    flags = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text)
    declared = [max(each.opts, key=len) for each in main.commands["classify"].params[2:]]
    assert sorted(flags) == sorted([*declared, "--help"])


@pytest.mark.parametrize(
    ("command", "keywords", "flags", "named"),
    [
        ("classify", {"max_paths": -1}, "--max-paths -1", "max_paths"),
        ("classify", {"memory_limit": "little"}, "--memory-limit little", "memory_limit"),
        ("classify", {"replace": True}, "--replace", "into"),
        ("classify", {"ignore": "nothing"}, "--ignore nothing", "ignore"),
        ("classify", {"time": "never"}, "--time never", "time"),
        ("classify", {"max_classes": 2}, "--max-classes 2", "max_classes"),
        ("classify", {"method": "lbp", "max_collect": "1kB"}, "--method lbp --max-collect 1kB", "max_collect"),
        ("evaluate", {"split": "group"}, "--split group", "split_by"),
        ("evaluate", {"methods": "drn", "min_accuracy": 1}, "--methods drn --min-accuracy 1", "min_accuracy"),
    ],
)
def test_an_error_names_an_option_as_its_caller_spells_it(command, keywords, flags, named, tmp_path):
    source = save(tmp_path, network(60)[0])
    assert "--" + named.replace("_", "-") in run(command, source, "node.label", *flags.split()).stderr
    with pytest.raises(relpipe.RelpipeError, match=f"`{named}") as raised:
        getattr(relpipe, command)(source, "node.label", **keywords)
    assert "--" not in str(raised.value)


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match='Did you mean "max_paths"'):
        relpipe.classify("nowhere", "node.label", max_path=3)


if __name__ == "__main__":
    PAGE.write_text(reference())
