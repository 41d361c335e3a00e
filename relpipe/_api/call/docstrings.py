"""Completing a public function's docstring from the table of options."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from relpipe._core.option_table import keywords_of

Function = TypeVar("Function", bound=Callable[..., Any])


def documented(function: Function) -> Function:
    """Add each option that the docstring's "Args" do not describe, just before "Returns"."""
    before, returns, after = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns:")
    for name, row in keywords_of(function.__name__).items():
        if f"\n    {name}:" not in before:
            choices = f" One of {', '.join(row.choices)}." if row.choices else ""
            default = "" if row.default in (None, []) else f" By default, {row.default!r}."
            line = f"    {name}: {row.help}{choices}{default}"
            before += "\n" + textwrap.fill(line, 116, subsequent_indent=" " * 8)
    function.__doc__ = before + returns + after
    return function
