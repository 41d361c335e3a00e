"""The views over a table that is replaced, which must work afterwards as they did before."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.names import listed, option, quoted
from relpipe._io.source import Contents, DependentView, Place, mentions_table
from relpipe._io.writers.stored_types import converted, is_boolean, kind_of


def views_that_name(table: Place, columns: Collection[str], contents: Contents) -> list[DependentView]:
    """Return the views over a table, directly or not, in a database that knows only their text.

    Any name that occurs in a definition counts, which errs on the safe side.
    """
    views: dict[Place, DependentView] = {}
    pending = [table]
    while pending:
        _, name = pending.pop()
        for place, definition in contents.objects.items():
            if definition and place not in views and mentions_table(definition, name):
                named = frozenset(column for column in columns if mentions_table(definition, column))
                views[place] = DependentView(place, named)
                pending.append(place)
    return list(views.values())


def check_columns(frame: pd.DataFrame, table: str, types: Mapping[str, str], views: Sequence[DependentView]) -> None:
    """Raise unless predictions like these have every column that a view uses, with values that it can show."""
    for view in views:
        problem = f"{option('into')}: the view {quoted(view.place[1])} uses"
        fix = "Nothing was changed. Change the view, or name another table."
        if lacking := sorted(view.columns - set(frame.columns)):
            if any(name.startswith("p_") for name in lacking):
                fix += f" With {option('top', 'N')}, the columns do not depend on the classes."
            raise DataError(f"{problem} {listed(lacking)} of {quoted(table)}, which this run does not write. {fix}")
        for name in sorted(view.columns) if view.fixes_types else ():
            if converted(frame[name], kind_of(types[name])) is None:
                raise DataError(
                    f"{problem} {quoted(name)} of {quoted(table)} as {types[name]}, which cannot hold this run's "
                    f"values. {fix}"
                )


def kept_types(frame: pd.DataFrame, types: Mapping[str, str], views: Sequence[DependentView]) -> dict[str, str]:
    """Return the types that stay as they are for the views' sake.

    Yes or no stays text in any database where it was, or a view's `prediction = 'true'` would match the wrong rows.
    """
    return {
        name: types[name]
        for view in views
        for name in view.columns
        if view.fixes_types or (kind_of(types[name]) == "text" and is_boolean(frame[name]))
    }


@contextmanager
def still_working(views: Sequence[DependentView], works: Callable[[Place], bool], table: str) -> Iterator[None]:
    """Raise if a view that worked before the block fails after it, as one that counts on the number of columns may."""
    working = [view.place for view in views if works(view.place)]
    yield
    for place in working:
        if not works(place):
            raise DataError(
                f"{option('into')}: the view {quoted(place[1])} would fail with this run's columns in {quoted(table)}. "
                "Nothing was changed. Change the view, or name another table."
            )
