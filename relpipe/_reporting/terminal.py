"""Tables for people to read."""

import re
from typing import Any, TextIO

import numpy as np
import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from relpipe._core.results import Section

_SCREEN_ROWS = 40
_MOST_WRAPPED_ROWS = 1000  # rich lays out a few thousand cells a second
_UNBOUNDED = 100_000


def plain(value: object) -> str:
    """Escape control characters, so that data can never steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(value))


def show(sections: list[Section], stream: TextIO, most_rows: int | None = None) -> None:
    """Print sections. A terminal gets what fits and is told of the rest, while a pipe or a file gets everything."""
    on_screen = stream.isatty()
    console = Console(file=stream, width=None if on_screen else _UNBOUNDED, highlight=False)
    for number, section in enumerate(sections):
        frame = section.frame.head(
            most_rows or (_SCREEN_ROWS if on_screen and not section.title else len(section.frame))
        )
        cells = [[plain(name), *(_cell(value, section.decimals) for value in column)] for name, column in frame.items()]
        shown = _fitting(cells, console.width) if not section.title else len(cells)
        if number:
            console.print()
        if section.title:
            console.print(Text(plain(section.title), style="bold"))
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        if cells and on_screen and len(frame) <= _MOST_WRAPPED_ROWS:
            console.print(_wrapped(cells[:shown], numeric))
        elif cells:
            stream.write(_unwrapped(cells, numeric, rule="-" if console.options.ascii_only else "─"))
        left = {"rows": len(section.frame) - len(frame), "columns": len(cells) - shown}
        if any(left.values()):
            more = " and ".join(f"{count:,} more {what}" for what, count in left.items() if count)
            console.print(Text(f"{more}: -o FILE or --format csv gives all.", style="dim"))
        if section.remark:
            for line in section.remark.split("\n"):
                console.print(Text(plain(line), style="dim" if cells else ""))


def _cell(value: Any, decimals: int | None) -> str:
    if isinstance(value, np.ndarray):
        return plain(value.tolist())
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float):
        if decimals is not None and 0 < value < 0.5 * 10**-decimals:
            return f"<{10**-decimals:.{decimals}f}"
        return f"{value:.10g}" if decimals is None else f"{value:z.{decimals}f}"
    return plain(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else plain(value)


def _fitting(cells: list[list[str]], width: int) -> int:
    """Return how many columns fit, if long texts wrap."""
    ends = np.cumsum([min(max(map(cell_len, column)), 40) + 3 for column in cells])
    return max(int(np.searchsorted(ends, width + 3, side="right")), 1) if width < _UNBOUNDED else len(cells)


def _wrapped(cells: list[list[str]], numeric: list[bool]) -> Table:
    """Return a table whose long texts wrap to fit the screen."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, is_number in zip(cells, numeric, strict=False):
        table.add_column(Text(column[0]), justify="right" if is_number else "left", overflow="fold")
    for row in zip(*(column[1:] for column in cells), strict=True):
        table.add_row(*map(Text, row))
    return table


def _unwrapped(cells: list[list[str]], numeric: list[bool], rule: str) -> str:
    """Return a table of the same look, with one line for each row. This is far quicker to lay out."""
    columns = [_padded(column, to_the_right=is_number) for column, is_number in zip(cells, numeric, strict=True)]
    header, *rows = map("   ".join, zip(*columns, strict=True))
    return "".join(f"{line.rstrip()}\n" for line in (header, rule * cell_len(header), *rows))


def _padded(column: list[str], *, to_the_right: bool) -> list[str]:
    """Pad a column's cells to one width on the screen, where a Chinese character takes two places."""
    width = max(map(cell_len, column))
    gaps = (" " * (width - cell_len(cell)) for cell in column)
    return [gap + cell if to_the_right else cell + gap for cell, gap in zip(column, gaps, strict=True)]
