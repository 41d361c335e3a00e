"""The attributes that read a text whole for its n-grams, which no view lists."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.attributes import Attribute
from relpipe._questions.checks import has_telling_spelling
from relpipe._questions.task import Task
from relpipe._schema.profiles import Profile

MOST_TEXTS = 8
_MOST_CHARACTERS = 3000


def whole_text(plain: Attribute, column: Column, profile: Profile) -> Iterator[Attribute]:
    """Yield the column as a text, if a row has only one."""
    if not plain.path.many:
        text = profile.as_text(sql.name(column.name))
        yield replace(plain, name=f"text({plain.name})", form="text", category=text, content=False, distinct=1)


def is_worth_spelling(task: Task, attribute: Attribute) -> bool:
    """Return whether a column is free text, or holds the rows' own codes or one-word names, and no key."""
    column = task.database.columns[attribute.path.table][str(attribute.column)]
    return column.kind == "text" or (not attribute.path.hops and has_telling_spelling(task, column))


def placed_texts(views: Namespace, attributes: Sequence[Attribute], row: Sql, index: Sql) -> Iterator[tuple[str, Sql]]:
    """Yield each text's name, and its SELECT for the rows to which `index` gives a position. `row` is `_rows`' id."""
    for number, attribute in ((at, it) for at, it in enumerate(attributes) if it.form == "text"):
        if attribute.path.hops:
            select = 'select "row", category as text from {summaries} where attribute = {number}'
            texts = sql.text(select, summaries=views["_summaries"], number=number)
        else:
            select = 'select {row} as "row", {text} as text from {rows}'
            texts = sql.text(select, row=row, text=attribute.category, rows=views["_rows"])
        yield source_of(attribute), sql.step("aggregates/placed_texts", texts=texts, index=index, most=_MOST_CHARACTERS)


def source_of(attribute: Attribute) -> str:
    """Return the name of a text's column with its path, as the attribute of its words has it."""
    return f"{attribute.path.name}." * bool(attribute.path.hops) + str(attribute.column)
