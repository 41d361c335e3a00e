"""How a DataFrame of predictions is shown to a person. What that takes travels in its `attrs`."""

from __future__ import annotations

import html
import json
import re
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from relpipe._targets.base import Target

_CLASS_NAMES = "_class_names"  # of classes that are keys, by their labels
_ITEM_NAMES = "_item_names"  # of items, by their column and their keys
_SPELLED_AS_SQL = "_spelled_as_sql"  # set where booleans are true and false in a text
_CLASS_COLUMN = re.compile(r"(label|prediction)(_\d+)*")


def marks_of_target(target: Target) -> dict[str, object]:
    """Return the `attrs` that say how the classes of some predictions are to be shown."""
    marks = {_CLASS_NAMES: target.names, _SPELLED_AS_SQL: target.spells_booleans_as_sql}
    return {name: value for name, value in marks.items() if value}


def marks_of_items(names: Mapping[str, Mapping[str, str]]) -> dict[str, object]:
    """Return the `attrs` that say what some items are called. pandas copies them at each step, so they are a text."""
    return {_ITEM_NAMES: json.dumps(names)} if names else {}


def show_in_notebooks(frame: pd.DataFrame, lines: Sequence[str]) -> None:
    """Make a notebook show some lines under this very DataFrame.

    It stays a plain DataFrame, which a subclass would not. The lines are true only of all its rows, so no copy or part
    of it shows them.
    """
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    reference = weakref.ref(frame)  # or the frame would hold itself, and outlive its last use

    def as_html() -> str | None:
        table = pd.DataFrame._repr_html_(reference())  # type: ignore[attr-defined,operator,unused-ignore]
        return table and f"{table}\n{paragraphs}"

    if lines:
        object.__setattr__(frame, "_repr_html_", as_html)


def spelled_for_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table as a CSV file or a terminal is to show it. Only a forecast's booleans change."""
    if not frame.attrs.get(_SPELLED_AS_SQL):
        return frame
    predicted = [str(name) for name in frame.select_dtypes(bool) if _CLASS_COLUMN.fullmatch(str(name))]
    return frame.assign(**{name: frame[name].map({True: "true", False: "false"}) for name in predicted})


def with_class_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Return predictions with the names of their classes or items in place of keys."""
    for column, of_items in json.loads(frame.attrs.get(_ITEM_NAMES, "{}")).items():
        keys = frame[column].astype("str")
        frame = frame.assign(**{column: keys.map(of_items).fillna(keys)})
    if not frame.attrs.get(_CLASS_NAMES):
        return frame
    names = {label.removesuffix(".0"): name for label, name in frame.attrs[_CLASS_NAMES].items()}

    def named(value: object) -> str:
        return str(names.get(str(value).removesuffix(".0"), value))

    def renamed(column: str) -> str:
        return f"p_{named(column.removeprefix('p_'))}" if column.startswith("p_") else column

    frame = frame.assign(
        **{column: frame[column].map(named) for column in frame.columns if _CLASS_COLUMN.fullmatch(column)}
    )
    return frame.rename(columns=renamed)
