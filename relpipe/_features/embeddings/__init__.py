"""Sentence embeddings of text columns, as vectors that the views aggregate like any other."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._features.attributes import Attribute
from relpipe._features.embeddings import cache
from relpipe._features.embeddings.model import Embedder
from relpipe._questions.task import Task

_MOST_CHARACTERS = 4000  # which is more than a model reads


def embedding_attributes(task: Task, attributes: Iterable[Attribute], embedder: Embedder | None) -> Iterator[Attribute]:
    """Yield the attributes and, with an embedder, the embedding of each whose items are the words of a text."""
    for each in attributes:
        yield each
        column = task.database.columns[each.path.table].get(each.column or "")
        if embedder and column and column.kind == "text" and each.form == "items" and not each.for_unspaced:
            text = task.database.tables[each.path.table].profiles[column.name].as_text(sql.name(column.name))
            yield replace(
                each,
                name=f"embedding({each.name})",
                form="vector",
                category=sql.text("left({text}, {most})", text=text, most=_MOST_CHARACTERS),
                distinct=embedder.length,
                per_row=embedder.length,
                embedded=True,
            )


def build_embeddings(views: Namespace, task: Task, attributes: Iterable[Attribute], embedder: Embedder) -> None:
    """Create `_embedded`, which numbers the distinct texts, and `_embeddings`, which has their vectors in long form."""
    selects = [
        sql.text(
            "select {text} as text from {table}", text=it.category, table=task.database.tables[it.path.table].relation
        )
        for it in attributes
        if it.embedded
    ]
    distinct = sql.text("select distinct text from ({cells}) as cells where text <> ''", cells=sql.union(selects))
    texts = sorted(text for (text,) in views.engine.rows(distinct))
    vectors, serial = cache.embeddings(embedder, texts), np.arange(len(texts), dtype=np.int32)
    places = np.tile(np.arange(1, embedder.length + 1, dtype=np.int16), len(texts))
    tables = {
        "_embedded": {"serial": serial, "text": pd.Series(texts, dtype="str")},
        "_embeddings": {"serial": np.repeat(serial, embedder.length), "place": places, "number": vectors.ravel()},
    }
    for name, columns in tables.items():
        with views.engine.registered(pd.DataFrame(columns, copy=False)) as rows:
            views.table(name, sql.select_all(rows))
