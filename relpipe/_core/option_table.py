"""The table of all options, read from options.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relpipe._core import checks

_TABLE = tomllib.loads(Path(__file__).with_name("options.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Option:
    """One row of the table. `max_paths` is a keyword of the functions, and the flag `--max-paths` of the commands."""

    name: str
    commands: Sequence[str]  # and groups of them
    help: str
    default: Any = None  # false makes it a switch
    metavar: str | None = None  # N is a whole number, SHARE and X any number, and FILE a path
    choices: Sequence[str] = ()
    check: str | None = None  # "whole" for `checks.check_whole`, and so on
    bounds: Sequence[int | str] = ()  # the further arguments of that check
    repeatable: bool = False
    aliases: Sequence[str] = ()
    keyword: bool = True  # false for an option of the command line only

    def is_for(self, command: str) -> bool:
        """Return whether a command takes this option."""
        return command in _members(self.commands)

    def checked(self, value: Any) -> Any:
        """Return the value in the form that the code reads, or raise a UsageError."""
        if value is None and (self.default is None or self.repeatable):
            return None
        if self.default is False:
            return bool(value)
        if self.choices:
            return checks.check_choice(self.name, value, self.choices)
        if self.repeatable:
            return checks.as_tuple(value if self.default is None else value or ())
        return getattr(checks, f"check_{self.check}")(self.name, value, *self.bounds) if self.check else value


OPTIONS = {heading: [Option(**row) for row in rows] for heading, rows in _TABLE["headings"].items()}
_ROWS = [row for rows in OPTIONS.values() for row in rows]
DEFAULTS = {row.name: row.default for row in _ROWS}
_CHOICES = {row.name: row.choices for row in _ROWS}
AGGREGATES, SELECTIONS = _CHOICES["aggregate"], _CHOICES["selection"]


def keywords_of(command: str) -> dict[str, Option]:
    """Return the options that a command's function takes, by name."""
    return {row.name: row for row in _ROWS if row.keyword and row.is_for(command)}


def _members(names: Sequence[str]) -> set[str]:
    return {command for name in names for command in _members(_TABLE["groups"].get(name, ()))} | set(names)
